//! One event in, one answer out: gathers what a decision needs, and stores what it asks for.

mod after;
mod before;
mod doors;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use doors::settings_change;

use crate::decide::paths::Fences;
use crate::decide::{Subject, Time};
use crate::effects::{self, Effects, Patience, Setting};
use crate::ledger::{Entry, Ledger, Verdict};
use crate::policy::{Policy, Span};
use crate::project::Project;
use crate::protocol::{Answer, Call, Event, Kind, Moment};

pub struct Gate<'a> {
    policy: &'a Policy,
    project: &'a Project,
    fences: Fences<'a>,
    /// Opened only when an event needs it.
    ledger: OnceCell<Ledger>,
    /// The time of a recorded event, in place of the clock.
    pub recorded_time: Option<Time>,
}

/// An answer, and what `replay` shows of how it came about.
#[must_use]
pub struct Ruling {
    pub answer: Answer,
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    /// Where the policy says so.
    pub span: Option<Span>,
}

impl Ruling {
    fn pass() -> Self {
        Self { answer: Answer::Pass, verdict: Verdict::Pass, rule: String::new(), reason: String::new(), span: None }
    }

    fn of(entry: Entry, span: Option<Span>) -> Self {
        let answer = match entry.verdict {
            Verdict::Deny => Answer::Deny(entry.reason.clone()),
            Verdict::Ask => Answer::Ask(entry.reason.clone()),
            Verdict::Warn => Answer::tell_claude(entry.reason.clone()),
            Verdict::Pass | Verdict::Succeeded | Verdict::Failed => Answer::Pass,
        };
        Self { answer, verdict: entry.verdict, rule: entry.rule, reason: entry.reason, span }
    }

    /// The gate fails closed on a call. At any other moment it only says so, since blocking would trap the user.
    pub fn fault(moment: Moment, cause: &dyn std::fmt::Display) -> Self {
        let (verdict, reason, answer): (_, _, fn(String) -> Answer) = match moment {
            Moment::BeforeCall => (Verdict::Deny, format!("hookgate blocked this call because {cause}"), Answer::Deny),
            Moment::AfterSuccess | Moment::AfterFailure => {
                (Verdict::Warn, format!("hookgate could not record this result because {cause}"), Answer::tell_claude)
            }
            _ => (Verdict::Warn, format!("hookgate is not working because {cause}"), Answer::tell_user),
        };
        Self { answer: answer(reason.clone()), verdict, rule: String::new(), reason, span: None }
    }
}

impl<'a> Gate<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project) -> Self {
        Self { policy, project, fences: Fences::new(policy, project), ledger: OnceCell::new(), recorded_time: None }
    }

    /// A gate that leaves the project's own ledger alone.
    pub fn rehearsal(policy: &'a Policy, project: &'a Project) -> Result<Self> {
        Ok(Self { ledger: Ledger::scratch()?.into(), ..Self::new(policy, project) })
    }

    pub fn rule_on(&self, event: &Event) -> Ruling {
        let ruling = match &event.kind {
            Kind::Before(call) => self.before(event, call),
            Kind::After(call, outcome) => self.after(event, call, outcome),
            Kind::Prompt(prompt) => self.mentions(event, prompt),
            Kind::SettingsChange(_) | Kind::Other => Ok(Ruling::pass()),
        };
        ruling.unwrap_or_else(|cause| Ruling::fault(event.moment, &format_args!("{cause:#}")))
    }

    /// Runs `work` as one transaction on the event's session.
    fn in_session<T>(&self, event: &Event, work: impl FnOnce(&Ledger, Time) -> Result<T>) -> Result<T> {
        ensure!(!event.session.is_empty(), "the event has no session_id. Send the whole event.");
        let ledger = match self.ledger.get() {
            Some(open) => open,
            None => Ledger::open(self.project).map(|opened| self.ledger.get_or_init(|| opened))?,
        };
        ledger.transaction(&event.session, || work(ledger, self.now()))
    }

    fn now(&self) -> Time {
        self.recorded_time.unwrap_or_else(chrono::Utc::now)
    }

    /// Whether any fact, rule or limit is about this call.
    fn concerns(&self, call: &Call, effects: &Effects) -> bool {
        self.policy.choosers().any(|chooser| chooser.concerns(&call.tool, &effects.runs))
    }

    fn cwd(&self, event: &Event) -> PathBuf {
        self.project.root.join(event.cwd.as_ref().unwrap_or(&self.project.root))
    }

    pub fn effects(&self, event: &Event, call: &Call, patience: Patience) -> Result<Effects> {
        effects::of(
            call,
            &Setting { cwd: &self.cwd(event), root: &self.project.root, protected: &self.fences, patience },
        )
    }

    fn subject<'s>(
        &'s self,
        call: Option<&'s Call>,
        effects: &'s Effects,
        cwd: &'s Path,
        patience: Patience,
    ) -> Subject<'s> {
        Subject { call, effects, cwd, fences: &self.fences, patience }
    }
}

fn entry(event: &Event, call: &Call, verdict: Verdict) -> Entry {
    Entry {
        id: 0,
        session: event.session.clone(),
        call_id: call.id.clone().unwrap_or_default(),
        tool: call.tool.full_name().to_owned(),
        fingerprint: call.fingerprint(),
        verdict,
        rule: String::new(),
        reason: String::new(),
        detail: Default::default(),
    }
}
