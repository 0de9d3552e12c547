//! All that is found out about one event before the ledger is locked.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use hookgate_approvals::{CallKey, Claim};
use hookgate_core::decide::paths::{self, Reached};
use hookgate_core::decide::{self, Caller, Decision, Evaluator, NewSession, Risks, Subject};
use hookgate_core::policy::{IsLate, PathRule, Policy};
use hookgate_core::{Action, Call, Effects, Event};
use hookgate_effects::Unset;
use hookgate_host::{pathname, variable};
use serde_json::{Value, json};

use super::Gate;
use super::files::CallFiles;
use super::git::CallGit;
use super::redact::Redactor;
use crate::clients::claude::tools;
use crate::context::Context;
use crate::secrets;

pub struct Gathered<'a> {
    pub gate: &'a Gate<'a>,
    pub context: &'a Context<'a>,
    pub policy: &'a Policy,
    pub event: &'a Event<'a>,
    /// Where the call starts.
    pub cwd: PathBuf,
    pub effects: Rc<Effects>,
    pub risks: Risks,
    pub caller: Caller,
    /// A call has a claim only if a harness is to make it in Claude's place.
    pub claim: Option<Claim>,
    pub redactor: Redactor<'a>,
    pub files: CallFiles<'a>,
    pub git: CallGit<'a>,
    is_late: IsLate,
}

impl<'a> Gathered<'a> {
    /// Gathers an event that does nothing to any file.
    pub fn new(gate: &'a Gate, context: &'a Context) -> Self {
        Self::with_effects(gate, context, Effects::default(), context.cwd.clone())
    }

    pub fn of_call(
        gate: &'a Gate,
        context: &'a Context,
        call: &Call,
        cwd: PathBuf,
    ) -> Result<Self> {
        let mut effects = context.effects(call, &cwd, Unset::Unknown)?;
        if context.policy.hides() {
            secrets::pass_harmless_copies(&mut effects, |file| {
                context
                    .files
                    .rules_of(file)
                    .into_iter()
                    .any(PathRule::hides)
            });
        }
        Ok(Self::with_effects(gate, context, effects, cwd))
    }

    pub fn with_effects(
        gate: &'a Gate,
        context: &'a Context,
        effects: Effects,
        cwd: PathBuf,
    ) -> Self {
        let (effects, deadline) = (Rc::new(effects), context.deadline);
        Self {
            gate,
            context,
            policy: context.policy,
            event: context.event,
            risks: Risks::default(),
            caller: Caller {
                client: context.client.id(),
                agent_type: context.event.agent_type.clone(),
                context: read_context(),
            },
            claim: None,
            redactor: Redactor::new(&gate.secrets, context.policy),
            files: CallFiles::new(gate, context, effects.clone(), cwd.clone()),
            git: CallGit::new(context, effects.clone(), cwd.clone()),
            is_late: Arc::new(move || deadline.extended().extended().is_over()),
            cwd,
            effects,
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        let (policy, effects, is_late) = (self.policy, &*self.effects, &self.is_late);
        Subject {
            policy,
            call: self.event.call(),
            effects,
            files: &self.files,
            git: &self.git,
            risks: &self.risks,
            caller: &self.caller,
            is_late,
        }
    }

    /// The protected files that the call would reach.
    pub fn reached(&self) -> Vec<Reached<'_>> {
        paths::reached(self.subject())
    }

    /// Whether any fact, rule or limit is about this call.
    pub fn concerns(&self, call: &Call) -> bool {
        self.policy
            .choosers()
            .any(|chooser| chooser.concerns(&call.tool, &self.effects.runs))
    }

    /// Paths need no ledger, so they hold even when their stop cannot be logged.
    pub fn decide_paths(&self, reached: &[Reached]) -> Decision {
        decide::without_state(
            &mut Evaluator::new(self.subject(), &NewSession, chrono::Utc::now()),
            reached,
        )
    }

    /// The fields that the gate may write a key to. Calls are compared without them.
    pub fn key_fields(&self, call: &Call) -> Vec<&str> {
        let limits = self
            .policy
            .limits
            .iter()
            .filter(|limit| limit.chooser.concerns(&call.tool, &self.effects.runs));
        limits
            .filter_map(|limit| limit.idempotency_key.as_deref())
            .collect()
    }

    pub fn fingerprint(&self, call: &Call) -> String {
        call.fingerprint_without(&self.key_fields(call), None)
    }

    pub fn call_key(&self, call: &Call) -> CallKey {
        let incidental = [tools::incidental_fields(&call.tool), &self.key_fields(call)].concat();
        let of_request = call.fingerprint_without(&incidental, self.folder_of(call).as_deref());
        CallKey {
            fingerprints: [of_request, call.fingerprint()],
            is_mcp: call.tool.is_mcp(),
        }
    }

    /// The working folder, if the call would do something else in another.
    pub fn folder_of(&self, call: &Call) -> Option<PathBuf> {
        matches!(call.action, Action::Run(..) | Action::Search { .. })
            .then(|| pathname::real(&self.cwd))
    }

    /// The caller's `context` as a request keeps it.
    pub fn masked_context(&self) -> Value {
        let context = self
            .caller
            .context
            .iter()
            .find(|context| **context != json!({}));
        context
            .map(|context| self.redactor.whole(context.clone()))
            .unwrap_or_default()
    }
}

fn read_context() -> Result<Value, String> {
    let Some(text) = variable("HOOKGATE_CONTEXT") else {
        return Ok(json!({}));
    };
    let context = hookgate_core::json::parse(&hookgate_core::text::decode(
        text.as_os_str().as_encoded_bytes(),
    ))
    .ok();
    context.filter(Value::is_object).ok_or_else(|| {
        r#"HOOKGATE_CONTEXT is not a JSON object. Set it to one, such as {"ticket": "T-1"}, or unset it."#.into()
    })
}
