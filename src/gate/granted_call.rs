//! A request's stored call, judged with no client: to see how it stands now, or to hand it to a harness.

use anyhow::Result;
use hookgate_approvals::{Claim, Judge, Preview, Queue};
use hookgate_core::{Answer, Call, Event, Request, Verdict, decide};
use serde_json::Value;

use super::gathered::Gathered;
use super::{Gate, call, request, transaction};
use crate::clients::{self, claude::tools};
use crate::context::Context;

/// The gate, as the queue's commands and pages reach it.
pub struct QueueJudge;

impl Judge for QueueJudge {
    fn preview(&self, queue: &Queue, request: &Request, input: &Value) -> Result<Preview> {
        with_stored_call(queue, request, input, |gathered, call| {
            transaction::read(&gathered, |transaction| {
                let mut evaluator = transaction.evaluator();
                let decision = decide::call(&mut evaluator, &[]);
                let [fingerprint, _] = gathered.call_key(call).fingerprints;
                let call = request::held_call(&gathered, &decision);
                let hold = |violation| request::hold(&gathered, violation);
                let denials = decision
                    .violations
                    .iter()
                    .filter(|violation| violation.verdict > Verdict::Approve);
                evaluator.finish().map(|()| Preview {
                    fingerprint,
                    call,
                    held_by: decision.holds().map(hold).collect(),
                    denied_by: denials.map(hold).collect(),
                })
            })
        })
    }

    fn claim(&self, queue: &Queue, request: &Request, by: String) -> Result<Answer> {
        with_stored_call(
            queue,
            request,
            request.call().whole_input(),
            |mut gathered, call| {
                gathered.claim = Some(Claim {
                    request: request.id,
                    by,
                });
                let answer = call::judge(&gathered, call, &gathered.reached())?;
                queue.announce(&gathered.gate.queued.take());
                Ok(gathered.gate.without_secrets(answer))
            },
        )
    }

    fn resume_command(&self, request: &Request) -> Option<String> {
        let word = |path: &std::path::Path| {
            hookgate_core::text::quote(&path.to_string_lossy()).to_string()
        };
        let root = request.detail.inline_root.as_deref();
        // The settings are made in a step of their own, so that a failure keeps the client from starting.
        let wire = root.map_or(String::new(), |root| {
            format!("gate=$(hookgate settings --project {}) && ", word(root))
        });
        let resume = clients::of(&request.detail)
            .resume_command(&request.session, root.and(Some("\"$gate\"")))?;
        Some(format!(
            "{wire}cd {} && {resume}",
            word(&request.detail.project)
        ))
    }
}

fn with_stored_call<T>(
    queue: &Queue,
    request: &Request,
    input: &Value,
    work: impl FnOnce(Gathered, &Call) -> Result<T>,
) -> Result<T> {
    let detail = &request.detail;
    let call = || {
        anyhow::Ok(Call {
            id: Some(format!("claim-{}-{}", request.name(), request.steps.len())),
            ..tools::call(&detail.tool, input.to_string())?
        })
    };
    let folder = detail.folder.as_ref().unwrap_or(&detail.project);
    let event = Event {
        agent_type: detail.agent_type.clone(),
        ..Event::before(call()?, &request.session, folder)
    };
    let gate = Gate::new(clients::DEFAULT, queue.working_policy()?, queue.project)
        .with_ledger(queue.ledger.clone());
    let snapshot = gate.snapshot();
    let context = Context::new(&gate.files, &snapshot, &event, None);
    let call = call()?;
    let mut gathered = Gathered::of_call(&gate, &context, &call, context.cwd.clone())?;
    gathered.caller.context = Ok(detail
        .context
        .as_object()
        .cloned()
        .unwrap_or_default()
        .into());
    gathered.caller.client = clients::of(detail).id();
    work(gathered, &call)
}
