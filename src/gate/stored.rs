//! A request's stored call, judged with no client: to see how it stands now, or to hand it to a harness.

use std::cell::RefCell;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::transaction::Transaction;
use super::{Context, Gate};
use crate::agents::{self, claude::record};
use crate::decide;
use crate::model::{Answer, Call, HeldCall, Hold, Request, Verdict};

/// How a call would be judged now, if nobody had decided it.
pub struct Preview {
    pub fingerprint: String,
    pub call: HeldCall,
    pub held_by: Vec<Hold>,
    /// What no approval would waive.
    pub denied_by: Vec<Hold>,
}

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
        context.caller.client = agents::of(detail).id();
        context.effects = context.effects_of(call)?;
        work(context, call)
    }
}
