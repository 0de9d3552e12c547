//! Whether a person may take a step on a request. Each error says why not.

use anyhow::{Result, bail, ensure};

use crate::text::{brief, name_of};
use crate::{Approvers, Expiry, Person, Request, RequestKind, Status, StepKind};

/// Fails unless a step of this kind can follow now.
pub fn require_step(request: &Request, kind: StepKind, expiry: Expiry) -> Result<()> {
    let (name, state) = (request.name(), request.state());
    let status = state.status(expiry);
    if state.allows(kind) && (kind, status) != (StepKind::Used, Status::Expired) {
        return Ok(());
    }
    let (what, only) = match (kind, request.decided()) {
        (StepKind::Approved | StepKind::Rejected, _) if request.kind == RequestKind::Payment => {
            bail!(
                "{name} has been let through already, and needs no decision. Settle it with how it ended."
            )
        }
        (StepKind::Approved, _) if status == Status::Expired => bail!(
            "the approval of {name} has expired. Resume the session to have the call asked for again."
        ),
        (StepKind::Approved | StepKind::Rejected, Some(decided)) => {
            let verb = if request.kind == RequestKind::Case {
                "closed".into()
            } else {
                name_of(decided.verdict)
            };
            bail!(
                "{name} was already {verb} by {}. Nothing changed.",
                brief(&decided.by)
            )
        }
        (StepKind::Approved | StepKind::Rejected, None) => {
            bail!(
                "{name} is closed ({}), and needs no decision.",
                name_of(status)
            )
        }
        (StepKind::Revoked, _) => ("revoked", "an approval that has not been used"),
        (StepKind::Used, _) => (
            "claimed",
            "an approval that has neither been used nor expired",
        ),
        _ => ("settled", "a call that has failed or is unconfirmed"),
    };
    let state = match state.outcome {
        _ if request.kind == RequestKind::Case => "a case".into(),
        Some(outcome) => format!("used ({})", name_of(outcome)),
        None => name_of(status),
    };
    bail!("{name} is {state}, and only {only} can be {what}. Nothing changed.")
}

/// Fails if the request's `approvers` keep this person from a step that would lead to a payment.
pub fn require_approver(
    request: &Request,
    person: &Person,
    kind: StepKind,
    changes_call: bool,
) -> Result<()> {
    let needed: Vec<Approvers> = match kind {
        StepKind::Approved if !changes_call => request.lacking(),
        StepKind::Approved | StepKind::NeverRan => {
            request.approvers().into_iter().cloned().collect()
        }
        _ => Vec::new(),
    };
    let Some(first) = needed.first() else {
        return Ok(());
    };
    let (name, who) = (request.name(), brief(&person.name));
    ensure!(
        person.roles.is_some(),
        "{name} needs {first}, and {who} has shown no token. Sign in with yours, or set HOOKGATE_TOKEN to it."
    );
    ensure!(
        needed.iter().any(|approvers| approvers.admit(person)),
        "{name} needs {first}, which the token of {who} lacks. Ask someone who has that role."
    );
    let has_approved = request
        .approvals()
        .iter()
        .any(|step| Person::is_same(&step.person.name, &person.name));
    ensure!(
        kind != StepKind::Approved || changes_call || !has_approved,
        "{who} has approved {name} already, and it still needs {first}. Ask someone else."
    );
    Ok(())
}
