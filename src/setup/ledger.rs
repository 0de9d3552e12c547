//! Finds a ledger that cannot be used, or that is not as hookgate wrote it.

use anyhow::{Context, Result, ensure};
use hookgate_core::decide::sums;
use hookgate_core::policy::Policy;
use hookgate_host::project::Project;
use hookgate_ledger::{Caller, Ledger, Lost, Unstarted, was_used};

use crate::clients::{Findings, Level};

/// Opens the ledger, and never makes one. Returns `None` if there is no ledger yet but one could be made.
pub fn open_existing(project: &Project, policy: &Policy) -> Result<Option<Ledger>> {
    if let Some(shared) = Ledger::shared(Caller::Command) {
        return shared.map(Some);
    }
    let file = hookgate_ledger::file(project, policy.ledger.as_deref())?;
    match file.ancestors().find(|place| place.exists()) {
        Some(folder) if !was_used(&file) => tempfile::tempfile_in(folder)
            .map(|_| None)
            .with_context(|| format!("no ledger can be made in {}", folder.display())),
        _ => Ledger::at(&file, Caller::Command).map(Some),
    }
}

/// Gives the places where the ledger is not as it was written.
fn verify(project: &Project, policy: &Policy) -> Result<Vec<String>> {
    hookgate_ledger::require_shared(policy)?;
    let Some(ledger) = open_existing(project, policy)? else {
        ensure!(!policy.has_totals(), Unstarted);
        return Ok(Vec::new());
    };
    ledger.examine()?;
    ensure!(
        ledger.origin().is_started()? || !policy.has_totals(),
        Unstarted
    );
    let kept = ledger.sums().kept()?;
    for limit in policy.limits.iter().filter(|limit| limit.spans_sessions()) {
        sums::kept_as(policy, &kept, limit)?;
    }
    Ok(hookgate_ledger::verify(&ledger, None)?.breaks)
}

pub fn examine(project: &Project, policy: &Policy, findings: &mut Findings) {
    match verify(project, policy).as_deref() {
        Ok([]) => findings.ok("The ledger works."),
        Ok([first, ..]) => findings.add(
            Level::Error,
            format!("The ledger is not as hookgate wrote it: {first}."),
            "Run `hookgate audit` for each place, and put a backup back.",
        ),
        Err(cause) => findings.add(
            Level::error_if(cause.is::<Lost>() || cause.is::<Unstarted>()),
            "The calls that need the ledger are denied.",
            format!("See to this: {cause:#}"),
        ),
    }
}
