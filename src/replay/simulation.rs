//! Judges events whose calls do not really run. It keeps no file and no session, and leaves the project's ledger alone.

use anyhow::Result;
use hookgate_core::decide::commands;
use hookgate_core::policy::Policy;
use hookgate_core::{
    Answer, Call, Effects, Event, EventKind, Outcome, Person, Request, RequestKind, Step, StepKind,
    Time, text,
};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use hookgate_ledger::Ledger;
use serde_json::Value;

use crate::clients::{self, Client};
use crate::context::Context;
use crate::gate::{self, Fault, Gate, Gathered};
use crate::secrets::Hiding;

pub struct Simulation<'a> {
    pub gate: Gate<'a>,
}

impl<'a> Simulation<'a> {
    /// The simulation starts with an empty ledger.
    pub fn new(client: &'a dyn Client, policy: &'a Policy, project: &'a Project) -> Result<Self> {
        Self::on(Gate::new(client, policy, project), Ledger::scratch()?)
    }

    pub fn on(gate: Gate<'a>, ledger: Ledger) -> Result<Self> {
        ledger.origin().start()?;
        Ok(Self {
            gate: gate.with_ledger(ledger.into()),
        })
    }

    /// Judges one recorded event, at its own time.
    pub fn play(&mut self, record: &Value) -> Result<(Event<'static>, Answer)> {
        if let Some(at) = record["at"].as_str() {
            self.gate.recorded_time = Some(text::time(at)?);
        }
        let event = clients::recorded_event(record)?;
        if record["granted"] == true {
            let ledger = self.gate.ledger(Deadline::for_event())?;
            for mut request in ledger.requests().of_session(&event.session)? {
                if request.state().is_open() && request.kind == RequestKind::Approval {
                    approve(ledger, &mut request, self.gate.recorded_time)?;
                }
            }
        }
        let answer = self.answer(&event);
        Ok((event, answer))
    }

    pub fn answer(&mut self, event: &Event) -> Answer {
        if let EventKind::After(call, Outcome::Success(_)) = &event.kind {
            self.simulate_writes(event, call);
        }
        self.in_context(event, |gate, context| {
            gate.without_secrets(Fault::or_answer(judge(gate, context), context))
        })
    }

    /// What a call would read, write and run.
    pub fn effects<T>(
        &self,
        event: &Event,
        call: &Call,
        read: impl FnOnce(&Effects) -> T,
    ) -> Result<T> {
        self.in_context(event, |gate, context| {
            Ok(read(
                &Gathered::of_call(gate, context, call, context.cwd.clone())?.effects,
            ))
        })
    }

    /// A replayed call writes no file, so the facts that it would have made lapse are noted instead.
    fn simulate_writes(&mut self, event: &Event, call: &Call) {
        let watching = self
            .gate
            .files
            .policy
            .facts
            .iter()
            .filter(|fact| fact.while_unchanged.is_some());
        for fact in watching {
            let is_changed = self.in_context(event, |gate, context| {
                let gathered = gate::result::gather(gate, context, call);
                commands::changes_watched(&gathered.subject(), fact, 0..usize::MAX)
            });
            if is_changed {
                *self
                    .gate
                    .simulated_writes
                    .entry(fact.name.clone())
                    .or_default() += 1;
            }
        }
    }

    fn in_context<T>(&self, event: &Event, work: impl FnOnce(&Gate, &Context) -> T) -> T {
        work(
            &self.gate,
            &Context::new(&self.gate.files, &self.gate.snapshot(), event, None),
        )
    }
}

/// Runs those of the hook's steps that need no session.
fn judge(gate: &Gate, context: &Context) -> Result<Answer> {
    let hiding = Hiding::of(&gate.secrets, context);
    match &context.event.kind {
        EventKind::Before(call) => {
            let mut gathered = gate::call::gather(gate, context, call)?;
            if let Some(hiding) = &hiding {
                gathered.risks = hiding.before_call(call, &gathered.effects, &gathered.git.state);
            }
            let answer = gate::call::judge(&gathered, call, &gathered.reached())?;
            if let Some(hiding) = hiding.filter(|_| answer.verdict.lets_run()) {
                hiding.note_input(call, &gathered.effects);
            }
            Ok(answer)
        }
        EventKind::After(call, outcome) => {
            let hidden = hiding.map(|hiding| {
                hiding
                    .after_call(call, outcome)
                    .and_then(|_| hiding.hide_result(call, outcome))
            });
            let judged =
                gate::result::judge(&gate::result::gather(gate, context, call), call, outcome)?;
            Ok(judged.and(hidden.transpose()?.unwrap_or_default()))
        }
        EventKind::Prompt {
            is_typed,
            attachments,
            text,
            endings,
        } => gate::prompt::judge(
            gate,
            context,
            attachments,
            is_typed.then_some(text),
            endings,
        ),
        EventKind::Resume => gate::prompt::resume(&Gathered::new(gate, context)),
        EventKind::Stop => gate::stop::judge(&Gathered::new(gate, context), false),
        EventKind::End => gate::stop::judge(&Gathered::new(gate, context), true),
        _ => Ok(Answer::default()),
    }
}

/// Has as many people approve the request as it needs.
fn approve(ledger: &Ledger, request: &mut Request, at: Option<Time>) -> Result<()> {
    let approvers = request.approvers();
    let roles: Vec<String> = approvers
        .iter()
        .filter_map(|needed| needed.role.clone())
        .collect();
    let count = approvers.iter().map(|needed| needed.count).max();
    let step = Step::new(StepKind::Approved, at.map_or_else(|| ledger.now(), Ok)?);
    ledger.transaction(&request.session.clone(), || {
        (1..=count.unwrap_or(1)).try_for_each(|number| {
            let name = if number == 1 {
                "the recording".into()
            } else {
                format!("approver {number}")
            };
            let person = Person {
                name,
                roles: Some(roles.clone()),
            };
            hookgate_ledger::record_decision(
                ledger,
                request,
                Step {
                    person,
                    ..step.clone()
                },
            )
        })
    })
}
