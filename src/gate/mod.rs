//! One event in, one answer out: gathers what a decision needs, and stores what it asks for.

mod after;
mod approval;
mod before;
mod doors;
mod redact;
mod ruling;
mod session;
mod stop;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use doors::settings_change;
pub use redact::Redactor;
pub use ruling::{Ruling, Stakes};

use crate::decide::paths::Fences;
use crate::decide::{Scope, State, Subject, Time};
use crate::effects::{self, Deadline, Effects, Setting};
use crate::ledger::{Entry, Evidence, Kind as EntryKind, Ledger, Request, Verdict};
use crate::policy::Policy;
use crate::project::Project;
use crate::protocol::{Call, Event, Kind};
use crate::report::Handoff;
use crate::{announce, text};

pub struct Gate<'a> {
    policy: &'a Policy,
    project: &'a Project,
    fences: Fences<'a>,
    /// Opened only when an event needs it.
    ledger: OnceCell<Ledger>,
    /// Nobody is told of a rehearsal's requests.
    is_dry_run: bool,
    /// Requests to announce once they are on disk.
    queued: RefCell<Vec<i64>>,
    /// The time of a recorded event, in place of the clock.
    pub recorded_time: Option<Time>,
    /// Which of several wirings started this process. A Stop has no id, so each counts its own blocks.
    pub wiring: &'static str,
}

/// One event, with all that is worked out about it before the ledger is opened.
struct Occasion<'e> {
    event: &'e Event<'e>,
    call: Option<&'e Call<'e>>,
    effects: Effects,
    cwd: PathBuf,
    deadline: Deadline,
    redactor: Redactor<'e>,
}

impl<'a> Gate<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project) -> Self {
        let (ledger, is_dry_run, queued, recorded_time, wiring) = Default::default();
        Self {
            policy,
            project,
            fences: Fences::new(policy, project),
            ledger,
            is_dry_run,
            queued,
            recorded_time,
            wiring,
        }
    }

    /// A gate that leaves the project's own ledger alone.
    pub fn rehearsal(policy: &'a Policy, project: &'a Project, ledger: Ledger) -> Self {
        Self { ledger: ledger.into(), is_dry_run: true, ..Self::new(policy, project) }
    }

    pub fn rule_on(&self, event: &Event) -> Ruling {
        let occasion = Occasion {
            event,
            call: event.call(),
            effects: Effects::default(),
            cwd: self.cwd(event),
            deadline: Deadline::start(),
            redactor: Redactor::new(&self.policy.log.mask),
        };
        let ruling = match &event.kind {
            Kind::Before(call) => self.before(occasion, call),
            Kind::After(call, outcome) => self.after(occasion, call, outcome),
            Kind::Prompt { text, is_typed } => self.prompt(occasion, text, *is_typed),
            Kind::Resume => self.remind(&occasion),
            Kind::Stop => self.stop(&occasion, false),
            Kind::End => self.stop(&occasion, true),
            Kind::SettingsChange(_) | Kind::Other => Ok(Ruling::pass()),
        };
        ruling.unwrap_or_else(|cause| Ruling::fault(Stakes::of(event, self.policy), &format_args!("{cause:#}")))
    }

    pub fn ledger(&self) -> Result<&Ledger> {
        match self.ledger.get() {
            Some(open) => Ok(open),
            None => Ledger::open(self.project, true).map(|opened| self.ledger.get_or_init(|| opened)),
        }
    }

    /// Runs `work` as one transaction on the event's session.
    fn in_session<T>(&self, occasion: &Occasion, work: impl FnOnce(&Ledger, Time) -> Result<T>) -> Result<T> {
        let session = &occasion.event.session;
        ensure!(!session.is_empty(), "the event has no session_id. Send the whole event.");
        let ledger = self.ledger()?;
        let done = ledger.transaction(session, || {
            let now = self.recorded_time.map_or_else(|| ledger.now(), Ok)?;
            work(ledger, now).map(|value| (value, now))
        });
        let queued = self.queued.take();
        let (value, now) = done?;
        // What follows is best effort: the verdict stands, and the requests are safe in the queue.
        for id in queued.into_iter().filter(|_| !self.is_dry_run && !self.policy.approvals.notify.is_empty()) {
            let handoff = ledger.request(&Request::name_for(id)).and_then(|request| Handoff::of(ledger, request));
            let _ =
                handoff.and_then(|handoff| announce::send(&self.policy.approvals.notify, &self.project.root, &handoff));
        }
        if let Some(cutoff) = self.policy.log.cutoff(now) {
            let _ = ledger.prune(cutoff);
        }
        Ok(value)
    }

    /// Whether any fact, rule or limit is about this call.
    fn concerns(&self, call: &Call, effects: &Effects) -> bool {
        self.policy.choosers().any(|chooser| chooser.concerns(&call.tool, &effects.runs))
    }

    fn cwd(&self, event: &Event) -> PathBuf {
        self.project.root.join(event.cwd.as_ref().unwrap_or(&self.project.root))
    }

    pub fn effects(&self, event: &Event, call: &Call, deadline: Deadline) -> Result<Effects> {
        effects::of(
            call,
            &Setting { cwd: &self.cwd(event), root: &self.project.root, protected: &self.fences, deadline },
        )
    }

    fn scope<'s>(&'s self, occasion: &'s Occasion, state: &'s dyn State, now: Time) -> Scope<'s> {
        let Occasion { call, effects, cwd, deadline, .. } = occasion;
        Scope::new(
            self.policy,
            state,
            Subject { call: *call, effects, cwd, fences: &self.fences, deadline: *deadline },
            now,
        )
    }

    /// The start of a log entry for this event.
    fn entry(&self, occasion: &Occasion, kind: EntryKind, verdict: Verdict, now: Time) -> Entry {
        let mut entry = Entry::new(kind, verdict, &occasion.event.session, now);
        entry.policy = text::digest(&self.policy.source.text);
        if let Some(call) = occasion.call {
            entry.call_id = call.id.clone().unwrap_or_default();
            entry.tool = call.tool.full_name().to_owned();
            entry.fingerprint = call.fingerprint();
            entry.detail.input = occasion.redactor.input(call, &occasion.effects);
        }
        entry
    }
}

impl Occasion<'_> {
    /// The facts that a scope has relied on, as the log shows them.
    fn evidence(&self, scope: &Scope) -> Vec<Evidence> {
        scope.relied_on().for_each(|(_, held)| self.redactor.learn(&held.value));
        let evidence = scope.relied_on().map(|(name, held)| Evidence {
            name: name.to_owned(),
            key: serde_json::from_str(&self.redactor.text(&held.key)).unwrap_or_default(),
            value: held.summary.clone(),
            earned_at: held.earned_at,
            entry: held.entry,
        });
        evidence.collect()
    }
}
