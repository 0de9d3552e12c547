//! A request's stored call, judged with no client: to see how it stands now, or to hand it to a harness.

use std::cell::RefCell;

use anyhow::{Context as _, Result};
use hookgate_core::{Answer, Call, Request, Verdict, decide};
use hookgate_queue::{Judge, Preview, Queue};
use serde_json::Value;

use super::transaction::Transaction;
use super::{Context, Gate};
use crate::clients::{self, claude::record};

/// Who is taking a request's call to run it.
pub struct Claim {
    pub request: i64,
    pub by: String,
}

impl Gate<'_> {
    /// It changes nothing.
    pub fn preview(&self, request: &Request, input: &Value) -> Result<Preview> {
        self.with_stored_call(request, input, |context, call| {
            let ledger = self.ledger(context.deadline)?;
            let transaction = Transaction {
                context: &context,
                ledger,
                session: &request.session,
                call_id: "",
                now: ledger.now()?,
                queued: &RefCell::default(),
            };
            let mut evaluator = transaction.evaluator();
            let decision = decide::call(&mut evaluator, &[]);
            let [fingerprint, _] = transaction.fingerprints(call);
            let call = transaction.held_call(&decision);
            let denials = decision
                .violations
                .iter()
                .filter(|violation| violation.verdict > Verdict::Approve);
            evaluator.finish().map(|()| Preview {
                fingerprint,
                call,
                held_by: decision
                    .holds()
                    .map(|hold| transaction.hold(hold))
                    .collect(),
                denied_by: denials.map(|denial| transaction.hold(denial)).collect(),
            })
        })
    }

    /// Judges and counts the granted call as a retry of it would be.
    pub fn claim(&self, request: &Request, by: String) -> Result<Answer> {
        self.with_stored_call(
            request,
            request.call().whole_input(),
            |mut context, call| {
                context.claim = Some(Claim {
                    request: request.id,
                    by,
                });
                context.judge(call, &context.reached())
            },
        )
    }

    fn with_stored_call<T>(
        &self,
        request: &Request,
        input: &Value,
        work: impl FnOnce(Context, &Call) -> Result<T>,
    ) -> Result<T> {
        let detail = &request.detail;
        let mut record = record::call(&detail.tool, input.clone());
        let call_id = format!("claim-{}-{}", request.name(), request.steps.len());
        let folder = detail.folder.as_ref().unwrap_or(&detail.project);
        record::place(&mut record, &request.session, folder, &call_id);
        let json = record.to_string();
        let mut event = record::parse(&json)?;
        event.agent_type.clone_from(&detail.agent_type);
        let call = event.call().context("the request holds no call")?;
        let mut context = Context::new(self, &event);
        context.caller.context = Ok(detail
            .context
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into());
        context.caller.client = clients::of(detail).id();
        context.effects = context.effects_of(call)?;
        work(context, call)
    }
}

/// The gate, as the queue's commands and pages reach it.
pub struct QueueJudge;

impl Judge for QueueJudge {
    fn preview(&self, queue: &Queue, request: &Request, input: &Value) -> Result<Preview> {
        Gate::on(queue.working_policy()?, queue.project, queue.ledger.clone())
            .preview(request, input)
    }

    fn claim(&self, queue: &Queue, request: &Request, by: String) -> Result<Answer> {
        let gate = Gate::on(queue.working_policy()?, queue.project, queue.ledger.clone());
        let answer = gate.claim(request, by)?;
        queue.announce(&gate.take_queued());
        Ok(Answer {
            reason: gate.hide(&answer.reason),
            ..answer
        })
    }

    fn resume_command(&self, request: &Request) -> String {
        let word = |path: &std::path::Path| {
            hookgate_core::text::quote(&path.to_string_lossy()).to_string()
        };
        let root = request.detail.inline_root.as_deref();
        // As a step of its own, so that its failure keeps the client from starting.
        let wire = root.map_or(String::new(), |root| {
            format!("gate=$(hookgate settings --project {}) && ", word(root))
        });
        let resume = clients::of(&request.detail)
            .resume_command(&request.session, root.and(Some("\"$gate\"")));
        format!("{wire}cd {} && {resume}", word(&request.detail.project))
    }
}
