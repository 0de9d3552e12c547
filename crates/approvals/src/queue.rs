//! What people and harnesses do with requests. The command line and the inbox both go through here.

use std::io::Write;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_core::policy::{Approvals, Policy};
use hookgate_core::{Expiry, Person, Request, RequestKind, Status, Step, StepKind};
use hookgate_host::project::Project;
use hookgate_ledger::Ledger;

use crate::announce::{self, NOTIFY, ON_DECISION};
use crate::{Handoff, Judge, Preview, change};

/// How many reminders one hook or command sends.
const MAX_REMINDERS: usize = 10;

/// All that a queue needs. A broken policy leaves requests readable, and open to a plain decision.
pub struct Opened {
    pub project: Project,
    pub policy: Result<Policy>,
    pub ledger: Rc<Ledger>,
    pub judge: &'static dyn Judge,
}

impl Opened {
    pub fn queue(&self) -> Queue<'_> {
        Queue {
            project: &self.project,
            policy: self.policy.as_ref(),
            ledger: &self.ledger,
            judge: self.judge,
        }
    }
}

pub struct Queue<'a> {
    pub project: &'a Project,
    pub policy: Result<&'a Policy, &'a anyhow::Error>,
    pub ledger: &'a Rc<Ledger>,
    pub judge: &'a dyn Judge,
}

/// The step that a person wants to take.
pub struct Choice {
    pub kind: StepKind,
    pub person: Person,
    pub note: String,
    /// The path of a field in the call's input, and its new value.
    pub set: Vec<(String, String)>,
    /// The [`Handoff::version`] that the person saw, if that is known.
    pub version: Option<String>,
}

impl Queue<'_> {
    pub fn working_policy(&self) -> Result<&Policy> {
        self.policy.map_err(|cause| anyhow!("{cause:#}"))
    }

    pub fn expiry(&self) -> Result<Expiry> {
        let now = self.ledger.now()?;
        Ok(self.policy.map_or_else(
            |_| Approvals::default().expiry(now),
            |policy| policy.approvals.expiry(now),
        ))
    }

    pub fn handoff(&self, request: &Request) -> Result<Handoff> {
        let expiry = self.expiry()?;
        Handoff::of(
            self.ledger,
            request,
            expiry,
            &self.inbox(),
            self.preview(request, expiry),
            self.judge.resume_command(request),
        )
    }

    fn inbox(&self) -> String {
        self.policy.map_or_else(
            |_| Approvals::default().inbox,
            |policy| policy.approvals.inbox.clone(),
        )
    }

    /// Returns `None` for a call that can no longer run, or cannot be judged here.
    fn preview(&self, request: &Request, expiry: Expiry) -> Option<Preview> {
        let state = request.state();
        let may_run = state.kind == RequestKind::Approval
            && matches!(state.status(expiry), Status::Open | Status::Approved);
        let input = may_run.then(|| request.call().whole_input())?;
        self.judge.preview(self, request, input).ok()
    }

    /// Of two people who choose at once, the second is judged by what the first has done.
    pub fn decide(&self, name: &str, choice: Choice) -> Result<Request> {
        let (ledger, kind) = (self.ledger, choice.kind);
        let request = ledger.requests().with_lock(name, |mut request| {
            hookgate_core::require_step(&request, kind, self.expiry()?)?;
            let step = self.step(&request, choice)?;
            hookgate_core::require_approver(&request, &step.person, kind, step.change.is_some())?;
            hookgate_ledger::record_decision(ledger, &mut request, step).map(|()| request)
        })?;
        // Nothing is to be resumed while an approver is lacking, or once the call has run.
        let state = request.state();
        if !state.is_open() && state.outcome.is_none() {
            let started = self.working_policy().and_then(|policy| {
                self.start(ON_DECISION, &policy.approvals.on_decision, &request, false)
            });
            if let Err(cause) = started {
                let _ = writeln!(
                    std::io::stderr(),
                    "The decision stands, but `on_decision` did not run: {cause:#}."
                );
            }
        }
        Ok(request)
    }

    fn step(&self, request: &Request, choice: Choice) -> Result<Step> {
        let mut step = Step {
            person: choice.person,
            note: choice.note,
            ..Step::new(choice.kind, self.ledger.now()?)
        };
        if let Some(version) = choice.version {
            let handoff = self.handoff(request)?;
            // Only an approval rests on the totals.
            let is_current = match choice.kind {
                StepKind::Approved => handoff.version() == version,
                _ => handoff.version().split('_').next() == version.split('_').next(),
            };
            ensure!(
                is_current,
                "{} has changed since you opened it. Look at it again, and then decide.",
                request.name()
            );
            step.shown = handoff
                .now
                .map(|now| now.held_by)
                .filter(|_| choice.kind == StepKind::Approved);
        }
        if !choice.set.is_empty() {
            step.change = change::check(self, request, &choice.set)?;
        }
        Ok(step)
    }

    /// Uses the grant for whoever will make the call. Gives the input to send too.
    pub fn claim(&self, name: &str, by: String) -> Result<(Request, serde_json::Value)> {
        let request = self.ledger.requests().named(name)?;
        self.working_policy()?;
        hookgate_core::require_step(&request, StepKind::Used, self.expiry()?)?;
        let answer = self.judge.claim(self, &request, by)?;
        ensure!(
            answer.used_grant,
            "the call of {} may not run: {}",
            request.name(),
            answer.reason
        );
        let input = answer
            .input
            .unwrap_or_else(|| request.call().whole_input().clone());
        Ok((request, input))
    }

    /// Sends new requests to `notify`. A failure is only logged, since the requests are safe in the queue.
    pub fn announce(&self, new: &[i64]) {
        new.iter().for_each(|id| drop(self.notify(*id, false)));
    }

    /// Sends what has waited past `remind` to `notify`, once for each wait.
    pub fn remind(&self) {
        let overdue = || {
            let approvals = &self.policy.ok()?.approvals;
            let wait = approvals.remind.filter(|_| !approvals.notify.is_empty())?;
            let cutoff = self.ledger.now().ok()?.checked_sub_signed(wait)?;
            self.ledger
                .requests()
                .take_overdue(cutoff, MAX_REMINDERS)
                .ok()
        };
        overdue()
            .into_iter()
            .flatten()
            .for_each(|id| drop(self.notify(id, true)));
    }

    fn notify(&self, id: i64, is_reminder: bool) -> Result<()> {
        let commands = &self
            .policy
            .ok()
            .context("the policy is broken")?
            .approvals
            .notify;
        if commands.is_empty() {
            return Ok(());
        }
        self.start(
            NOTIFY,
            commands,
            &self.ledger.requests().named(&Request::name_for(id))?,
            is_reminder,
        )
    }

    /// What goes to a chat or a harness is masked as the log is.
    fn start(
        &self,
        key: &str,
        commands: &[Vec<String>],
        request: &Request,
        reminder: bool,
    ) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let handoff = Handoff::of(
            self.ledger,
            &request.clone().masked(),
            self.expiry()?,
            &self.inbox(),
            None,
            self.judge.resume_command(request),
        )?;
        announce::start_all(
            key,
            commands,
            self.project,
            self.policy.ok().and_then(|policy| policy.ledger.as_deref()),
            &Handoff {
                reminder,
                ..handoff
            },
        )
    }
}
