//! Judges an event by the policy and the ledger. Each kind of event has a file, in which data goes one way: gather what
//! the decision needs, decide, store, answer.

mod added;
mod background;
pub mod call;
mod facts;
mod fault;
mod files;
mod gathered;
mod git;
mod granted_call;
mod log;
mod payments;
pub mod prompt;
mod redact;
mod request;
pub mod result;
pub mod stop;
mod transaction;
mod watched;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use hookgate_approvals::Queue;
use hookgate_core::policy::Policy;
use hookgate_core::text::name_of;
use hookgate_core::{Answer, Time, Verdict};
use hookgate_host::Deadline;
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;
use hookgate_ledger::{Caller, Entry, EntryKind, Ledger};

pub use fault::Fault;
pub use gathered::Gathered;
pub use granted_call::QueueJudge;
pub use redact::Redactor;

use crate::clients::Client;
use crate::paths::ProjectFiles;
use crate::secrets::Secrets;

/// The name of the mark that a halted session has. The mark holds the rule's name and words.
const HALT: &str = "halt";

/// A policy in its project, with what outlasts one event.
pub struct Gate<'a> {
    pub files: ProjectFiles<'a>,
    pub secrets: Secrets<'a>,
    pub wiring: Wiring,
    /// The time of a recorded event, in place of the clock.
    pub recorded_time: Option<Time>,
    /// How many replayed calls would have changed the files that a fact watches, by the fact's name.
    pub simulated_writes: BTreeMap<String, u64>,
    /// The ledger is opened only when an event needs it.
    ledger: OnceCell<Rc<Ledger>>,
    /// The ids of the requests that are in the queue, and that nobody has been told of yet.
    queued: RefCell<Vec<i64>>,
}

/// Which hook started this process. Several may get the same event.
#[derive(Clone, Copy, Default)]
pub struct Wiring {
    pub scope: Scope,
    /// Copilot or Cursor is running a hook from Claude Code's settings.
    pub is_borrowed: bool,
}

/// Whose settings hold the hook.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Project,
    User,
    Plugin,
    /// The settings that `hookgate settings` prints.
    Inline,
}

impl Wiring {
    pub fn name(self) -> String {
        name_of(self.scope) + if self.is_borrowed { " borrowed" } else { "" }
    }
}

impl<'a> Gate<'a> {
    pub fn new(client: &'a dyn Client, policy: &'a Policy, project: &'a Project) -> Self {
        let (wiring, recorded_time, simulated_writes, ledger, queued) = Default::default();
        Self {
            files: ProjectFiles::new(client, policy, project),
            secrets: Secrets::new(policy, project),
            wiring,
            recorded_time,
            simulated_writes,
            ledger,
            queued,
        }
    }

    /// Uses a ledger that is open already.
    pub fn with_ledger(self, ledger: Rc<Ledger>) -> Self {
        Self {
            ledger: ledger.into(),
            ..self
        }
    }

    /// A new look at the project's tree, with the time that one event has.
    pub fn snapshot(&self) -> Snapshot<'a> {
        Snapshot::new(self.files.policy, self.files.project, Deadline::for_event())
    }

    /// `deadline` counts only if the ledger is not open yet.
    pub fn ledger(&self, deadline: Deadline) -> Result<&Rc<Ledger>> {
        if let Some(open) = self.ledger.get() {
            return Ok(open);
        }
        let new = Ledger::open(
            self.files.project,
            self.files.policy.ledger.as_deref(),
            Caller::Hook(deadline),
        )?;
        Ok(self.ledger.get_or_init(|| new.into()))
    }

    /// Hides secret values in the answer, since a reason may quote a command or a result.
    pub fn without_secrets(&self, answer: Answer) -> Answer {
        Answer {
            reason: self.secrets.hide(&answer.reason),
            notice: self.secrets.hide(&answer.notice),
            ..answer
        }
    }

    /// Tells people of the new requests and of those that have waited too long, and closes the ledger. A failure here
    /// changes no verdict, and the requests are safe in the queue.
    pub fn close(&mut self) {
        if let Some(ledger) = &self.ledger.take() {
            let queue = Queue {
                project: self.files.project,
                policy: Ok(self.files.policy),
                ledger,
                judge: &QueueJudge,
            };
            queue.announce(&self.queued.take());
            queue.remind();
        }
    }
}

/// Logs a change to files that the user has been told of. They are told even if it cannot be logged.
pub fn log_change(gathered: &Gathered, rule: String, words: &str) {
    let _ = transaction::commit(gathered, |transaction| {
        let entry = log::entry(gathered, EntryKind::Change, Verdict::Warn, transaction.now);
        // The entry gets no call id, so that it stays out of that call's history.
        transaction.ledger.log().record(&Entry {
            call_id: String::new(),
            rule,
            reason: gathered.redactor.text(words),
            ..entry
        })
    });
}

fn tell_model(lines: Vec<String>) -> Answer {
    if lines.is_empty() {
        Answer::default()
    } else {
        Answer::tell_model(format!("From hookgate:\n{}", lines.join("\n")))
    }
}
