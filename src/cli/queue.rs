//! Opens a project's ledger, with its policy, for the commands that read the log or decide requests.

use anyhow::Result;
use hookgate_approvals::Opened;
use hookgate_core::policy::Policy;
use hookgate_host::policy_files;
use hookgate_host::project::Project;
use hookgate_ledger::{Caller, Ledger};

use super::locate;

/// The project's policy, and the ledger that its gates use, which stays readable under a broken policy.
pub fn open(project: Project, caller: Caller) -> Result<Opened> {
    let policy = policy_files::in_force(&project, &[]);
    policy
        .as_ref()
        .map_or(Ok(()), hookgate_ledger::require_shared)?;
    let ledger = Ledger::open(
        &project,
        ledger_name(&project, policy.as_ref().ok()).as_deref(),
        caller,
    )?;
    if ledger.is_shared() {
        // This call fails if the database has been restored.
        ledger.origin().is_started()?;
    }
    let ledger = ledger.into();
    Ok(Opened {
        project,
        policy,
        ledger,
        judge: &crate::gate::QueueJudge,
    })
}

/// The project's ledger, without the entries that its policy no longer keeps.
pub fn open_pruned() -> Result<Opened> {
    let opened = open(locate::project_and_policy(None)?.0, Caller::Command)?;
    let Opened { policy, ledger, .. } = &opened;
    let now = ledger.now()?;
    // The log must stay readable under a broken policy, and to those who may not delete from it.
    if let Some(cutoff) = policy
        .as_ref()
        .ok()
        .and_then(|policy| policy.log.cutoff(now))
    {
        while hookgate_ledger::prune(ledger, cutoff).unwrap_or(false) {}
    }
    Ok(opened)
}

/// The policy's name for its ledger. `policy` is `None` if the policy is broken, and the name is then read from its
/// file.
pub fn ledger_name(project: &Project, policy: Option<&Policy>) -> Option<String> {
    policy.map_or_else(
        || policy_files::ledger_name(&project.policy_file()),
        |policy| policy.ledger.clone(),
    )
}
