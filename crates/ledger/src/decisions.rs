//! What a person's decision changes: the request, the log, the payment and the sums.

use anyhow::{Context, Result};
use hookgate_core::{Request, RequestKind, Step, StepKind};

use super::{Entry, EntryKind, Ledger};

/// The rule that a result is logged under when a person or a harness has given it.
const SETTLED: &str = "hookgate-settled";

/// Adds a person's step, and logs it.
pub fn record_decision(ledger: &Ledger, request: &mut Request, step: Step) -> Result<()> {
    let verdict = step
        .kind
        .verdict()
        .context("only the gate takes that step")?;
    let used = request
        .last_use()
        .filter(|_| request.state().outcome.is_some());
    let mut entry = match used
        .and_then(|used| used.entry)
        .map(|id| ledger.log().entry(id))
        .transpose()?
        .flatten()
    {
        Some(call) => {
            let was = ledger
                .log()
                .results_of(&call)?
                .pop()
                .map(|earlier| earlier.verdict);
            call.later_result(verdict, was, step.at)
        }
        None => Entry::new(EntryKind::Decision, verdict, &request.session, step.at),
    };
    (entry.tool, entry.rule, entry.reason) = (
        request.detail.tool.clone(),
        request.rule.clone(),
        step.note.clone(),
    );
    (entry.detail.request, entry.detail.person) =
        (Some(request.id), Some(step.person.name.clone()));
    if used.is_some() {
        (entry.kind, entry.rule) = (EntryKind::Result, SETTLED.into());
        entry.detail.result = Some(step.note.clone())
            .filter(|note| !note.is_empty())
            .into();
    }
    let kind = step.kind;
    match request.kind {
        RequestKind::Payment => request.steps.push(step),
        _ => ledger.requests().add_step(request, step, None)?,
    }
    entry.detail.input = request.call().input.clone();
    let id = ledger.log().record(&entry)?;
    let Some(call) = entry.start else {
        return Ok(());
    };
    ledger.payments().close(call)?;
    match kind {
        StepKind::NeverRan => ledger.sums().release(None, call),
        StepKind::Succeeded => ledger.sums().charge_again(call, id, entry.at),
        _ => Ok(()),
    }
}
