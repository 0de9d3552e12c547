//! One event in, one answer out: gathers what a decision needs, and stores what it asks for.

mod added;
mod after;
mod background;
mod before;
mod changes;
mod context;
mod deliveries;
mod delivery;
mod facts;
mod fault;
mod files;
mod git;
mod hiding;
mod implied;
mod news;
mod noticing;
mod own_files;
mod payments;
mod redact;
mod requests;
mod session;
mod snapshot;
mod stop;
mod stored;
mod tracked;
mod transaction;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use hookgate_core::policy::Policy;
use hookgate_core::{Answer, Call, Effects, Event, EventKind, Fields, Stage, Time};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use hookgate_ledger::{Caller, Ledger};

pub use fault::Fault;
pub use redact::Redactor;
pub use stored::QueueJudge;

use self::context::Context;
use self::files::ProjectFiles;
use crate::clients::Client;
use crate::secrets::Secrets;

pub struct Gate<'a> {
    agent: &'a dyn Client,
    policy: &'a Policy,
    project: &'a Project,
    files: ProjectFiles<'a>,
    /// Opened only when an event needs it.
    ledger: OnceCell<Rc<Ledger>>,
    /// The calls do not really run, so they change no file.
    is_replay: bool,
    /// Nothing that it judges meanwhile is stored.
    is_dry_run: Cell<bool>,
    /// The ids of the requests that it has put in the queue.
    queued: RefCell<Vec<i64>>,
    /// The time of a recorded event, in place of the clock.
    pub recorded_time: Option<Time>,
    /// A stop has no id, so each wiring counts its own blocks.
    pub wiring: Wiring,
    /// Those settings were written for another client.
    pub is_borrowed: bool,
}

/// Which settings started this process. Several may hold at once.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Wiring {
    #[default]
    Project,
    User,
    Plugin,
    /// Those of `hookgate settings`.
    Inline,
}

impl<'a> Gate<'a> {
    pub fn new(agent: &'a dyn Client, policy: &'a Policy, project: &'a Project) -> Self {
        let (ledger, is_replay, queued, recorded_time, wiring, is_borrowed) = Default::default();
        let files = ProjectFiles::new(agent, policy, project);
        Self {
            agent,
            policy,
            project,
            files,
            ledger,
            is_replay,
            is_dry_run: Cell::default(),
            is_borrowed,
            queued,
            recorded_time,
            wiring,
        }
    }

    /// A gate on a ledger that is open already.
    pub fn on(policy: &'a Policy, project: &'a Project, ledger: Rc<Ledger>) -> Self {
        Self {
            ledger: ledger.into(),
            ..Self::new(crate::clients::DEFAULT, policy, project)
        }
    }

    /// A gate for recorded events, which leaves the project's own ledger alone.
    pub fn for_replay(policy: &'a Policy, project: &'a Project, ledger: Ledger) -> Self {
        Self {
            is_replay: true,
            ..Self::on(policy, project, ledger.into())
        }
    }

    pub fn in_client(self, agent: &'a dyn Client) -> Self {
        Self { agent, ..self }
    }

    pub fn answer(&self, event: &Event) -> Answer {
        let mut context = Context::new(self, event);
        let (judged, observed) = match &event.kind {
            EventKind::Before(call) => (context.before(call), Answer::default()),
            EventKind::After(call, outcome) => {
                (Ok(context.after(call, outcome)), Answer::default())
            }
            EventKind::Prompt {
                is_typed,
                attachments,
                text,
                endings,
            } => {
                let typed = is_typed.then_some(text.as_str());
                let hiding = typed.map(|typed| context.start_hiding(Some(typed)));
                let noticed = context
                    .notice_at_prompt(*is_typed)
                    .and(hiding.unwrap_or_default());
                (context.prompt(attachments, typed, endings), noticed)
            }
            EventKind::Start => (Ok(Answer::default()), context.start()),
            EventKind::Resume => (context.resume(), context.start()),
            EventKind::Stop => (
                context.stop(false),
                context.notice_at_stop().and(context.stop_hiding()),
            ),
            EventKind::End => (context.stop(true), context.notice_at_end()),
            EventKind::Expansion | EventKind::SettingsChange(_) | EventKind::Other => {
                return Answer::default();
            }
        };
        let answer = judged
            .unwrap_or_else(|cause| self.fault(event, &cause))
            .and(observed);
        let (reason, notice) = (self.hide(&answer.reason), self.hide(&answer.notice));
        // If this fails, the filter goes by what was saved before, or refuses to run.
        let _ = (!self.is_replay).then(|| self.secrets().save());
        Answer {
            reason,
            notice,
            ..answer
        }
    }

    pub fn secrets(&self) -> &Secrets<'a> {
        &self.files.secrets
    }

    /// The text as a message, the log or a recording may have it.
    pub fn hide(&self, text: &str) -> String {
        self.secrets().hide(text)
    }

    /// Judges the stop rules as the session's end would, and leaves the session free to go on.
    pub fn finish(&self, session: &str) -> Result<()> {
        let event = Event {
            session: session.to_owned(),
            cwd: None,
            agent_type: String::new(),
            name: "",
            stage: Stage::End,
            kind: EventKind::End,
            fields: Fields::parse("{}")?,
        };
        Context::new(self, &event).stop(true).map(drop)
    }

    fn fault(&self, event: &Event, cause: &anyhow::Error) -> Answer {
        Fault::on(event, self.policy).answer(&format!("{cause:#}"))
    }

    pub fn rules_of(&self, file: &std::path::Path) -> Vec<&'a hookgate_core::policy::PathRule> {
        self.files.rules_of(file)
    }

    pub fn effects(&self, event: &Event, call: &Call) -> Result<Effects> {
        Context::new(self, event).effects_of(call)
    }

    /// `deadline` counts only if the ledger is not open yet.
    pub fn ledger(&self, deadline: Deadline) -> Result<&Rc<Ledger>> {
        match self.ledger.get() {
            Some(open) => Ok(open),
            None => Ledger::open(
                self.project,
                self.policy.ledger.as_deref(),
                Caller::Hook(deadline),
            )
            .map(|new| self.ledger.get_or_init(|| new.into())),
        }
    }

    /// If an event has needed it.
    pub fn used_ledger(&self) -> Option<&Rc<Ledger>> {
        self.ledger.get()
    }

    /// The requests that have been queued since the last call of this, all of them safely stored.
    pub fn take_queued(&self) -> Vec<i64> {
        self.queued.take()
    }
}
