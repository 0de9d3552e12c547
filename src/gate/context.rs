//! One event, with all that is worked out about it outside the ledger's lock.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use hookgate_core::amount::KeptSum;
use hookgate_core::decide::paths::{self, Found, Guard, Reached, Skips};
use hookgate_core::decide::{
    self, Caller, Decision, Evaluator, Files, NewSession, Observed, Question, Subject,
};
use hookgate_core::policy::{Fact, IsLate, Patterns, Policy};
use hookgate_core::{
    Access, Advice, Answer, Call, Effects, Event, Evidence, Extent, Time, TooSlow, Touch, Verdict,
};
use hookgate_effects::{self as effects, Unset};
use hookgate_host::session::Session;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{self as sys, Deadline, index, pathname, project, variable};
use hookgate_ledger::{Entry, Kind, Place};
use serde_json::{Value, json};

use super::snapshot::{self, Method};
use super::stored::Claim;
use super::{Gate, Redactor, git};
use crate::secrets;

/// A fact's name, a tree, and how its files are compared.
type Watching = (String, String, Method);

pub struct Context<'a> {
    pub gate: &'a Gate<'a>,
    pub policy: &'a Policy,
    pub event: &'a Event<'a>,
    pub effects: Effects,
    pub observed: Observed,
    pub cwd: PathBuf,
    pub deadline: Deadline,
    pub redactor: Redactor<'a>,
    pub git: git::Asked,
    pub snapshot: Snapshot<'a>,
    pub caller: Caller,
    /// If the call is not Claude's own.
    pub claim: Option<Claim>,
    is_late: IsLate,
    /// By the name of each fact that watches files.
    watched_writes: OnceCell<BTreeMap<String, Vec<usize>>>,
    /// In these two, `None` is what a decision has asked for under the lock, and is yet to be found out.
    snapshots: RefCell<BTreeMap<Watching, Option<String>>>,
    answers: RefCell<BTreeMap<Question, Option<Result<Value>>>>,
    pub holds_lock: Cell<bool>,
    /// False if the ledger may stand where one with earlier totals was.
    pub is_started: Cell<bool>,
    pub sums: OnceCell<Vec<KeptSum>>,
}

impl<'a> Context<'a> {
    pub fn new(gate: &'a Gate<'a>, event: &'a Event<'a>) -> Self {
        let (root, deadline) = (&gate.project.root, Deadline::for_event());
        Self {
            gate,
            policy: gate.policy,
            event,
            effects: Effects::default(),
            observed: Observed::default(),
            cwd: root.join(event.cwd.as_ref().unwrap_or(root)),
            deadline,
            redactor: Redactor::new(gate),
            git: git::Asked::default(),
            snapshot: Snapshot::new(gate.policy, gate.project, deadline),
            caller: Caller {
                client: gate.agent.id(),
                agent_type: event.agent_type.clone(),
                context: read_context(),
            },
            claim: None,
            answers: RefCell::default(),
            is_late: Arc::new(move || deadline.extended().extended().is_over()),
            watched_writes: OnceCell::new(),
            snapshots: RefCell::default(),
            holds_lock: Cell::new(false),
            is_started: Cell::new(true),
            sums: OnceCell::new(),
        }
    }

    pub fn effects_of(&self, call: &Call) -> Result<Effects> {
        self.effects_if(call, Unset::Unknown)
    }

    pub fn effects_if(&self, call: &Call, unset: Unset) -> Result<Effects> {
        let (root, protected) = (&self.gate.project.root, &self.gate.files);
        let mut effects = effects::of(
            call,
            &effects::Context {
                cwd: &self.cwd,
                root,
                protected,
                deadline: self.deadline,
                unset,
            },
        )?;
        for touch in &mut effects.touches {
            if let Extent::Tree(walk) = &mut touch.extent
                && walk.advice == Advice::GrepTool
                && !self.gate.agent.abilities().excludes_files
            {
                walk.advice = Advice::Narrower;
            }
        }
        for touch in effects.touches.iter_mut().filter(|touch| touch.discards) {
            // Another worktree goes as by `git worktree remove`: its policy and its committed files live on in git.
            let top = pathname::real(&touch.path);
            let is_in_use = || {
                [root, &self.cwd]
                    .iter()
                    .any(|folder| pathname::real(folder).starts_with(&top))
            };
            touch.is_git_move |= self.gate.project.checkout_of(&top).is_some()
                && top.join(".git").is_file()
                && !is_in_use();
        }
        if self.policy.hides() {
            secrets::pass_harmless_copies(&mut effects, |file| self.is_hidden(file));
        }
        Ok(effects)
    }

    /// The index is kept only where this has succeeded.
    pub fn create_state(&self) {
        let state = self
            .gate
            .project
            .state()
            .ok()
            .filter(|_| !self.gate.is_replay);
        let _ = state.map(|state| project::create_private(&state));
    }

    pub fn checkouts(&self) -> Vec<PathBuf> {
        let folders = self.effects.runs.iter().map(|run| run.cwd.as_path());
        index::checkouts(self.gate.project, folders.chain([self.cwd.as_path()]))
    }

    /// `None` in a replay, where nothing runs, and without a place to keep it.
    pub fn session(&self) -> Option<Session> {
        let is_live = !self.gate.is_replay && !self.event.session.is_empty();
        is_live.then(|| Session::new(&self.event.session, &self.gate.project.root).ok())?
    }

    pub fn or_fault(&self, answer: Result<Answer>) -> Answer {
        answer.unwrap_or_else(|cause| self.gate.fault(self.event, &cause))
    }

    pub fn subject(&self) -> Subject<'_> {
        let (policy, effects, is_late) = (self.policy, &self.effects, &self.is_late);
        Subject {
            policy,
            call: self.event.call(),
            effects,
            files: self,
            git: self,
            observed: &self.observed,
            caller: &self.caller,
            is_late,
        }
    }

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

    /// The start of a log entry for this event.
    pub fn entry(&self, kind: Kind, verdict: Verdict, now: Time) -> Entry {
        let mut entry = Entry::new(kind, verdict, &self.event.session, now);
        entry.policy = self.policy.sources.digest();
        let root = &self.gate.project.root;
        entry.detail.place = Some(Place {
            client: self.caller.client.into(),
            user: sys::account(),
            host: whoami::hostname().unwrap_or_default(),
            repository: sys::git::origin(root).unwrap_or_else(|| pathname::portable(root)),
        });
        if let Ok(context) = &self.caller.context {
            entry.detail.context = self.redactor.context(context);
        }
        if let Some(call) = self.event.call() {
            entry.call_id = call.id.clone().unwrap_or_default();
            entry.tool = call.tool.full_name().to_owned();
            entry.fingerprint = self.fingerprint(call);
            entry.detail.input = self.redactor.input(call, &self.effects);
        }
        entry
    }

    pub fn entry_for(&self, kind: Kind, decision: &Decision, now: Time) -> Entry {
        let mut entry = self.entry(kind, decision.verdict(), now);
        entry.rule = decision
            .decisive()
            .map(|violation| violation.name.clone())
            .unwrap_or_default();
        entry.detail.would_be = decision.decisive().and_then(|violation| violation.would_be);
        entry.reason = self.redactor.text(&decision.reason());
        entry.detail.amounts.clone_from(&decision.sums);
        entry.detail.amount.clone_from(&decision.amount);
        entry.detail.title.clone_from(&decision.title);
        entry
    }

    /// The facts that a decision has relied on, as the log shows them.
    pub fn evidence(&self, evaluator: &Evaluator) -> Vec<Evidence> {
        evaluator
            .relied_on()
            .for_each(|(_, record)| self.redactor.learn(&record.value));
        let evidence = evaluator.relied_on().map(|(name, record)| Evidence {
            name: name.to_owned(),
            key: serde_json::from_str(&self.redactor.text(&record.key)).unwrap_or_default(),
            value: record.summary.clone(),
            earned_at: record.earned_at,
            entry: record.entry,
        });
        evidence.collect()
    }

    pub fn find_watched_writes(&self) -> &BTreeMap<String, Vec<usize>> {
        let of_fact = |fact: &Fact| {
            let watched = fact.while_unchanged.as_ref()?;
            let is_watched = |touch: &&Touch| {
                let mut no_advice = Skips::default();
                no_advice.is_futile = true;
                touch.access == Access::Write
                    && self.reach(touch, &[watched.into()], &mut no_advice)[0].is_some()
            };
            let writes = self
                .effects
                .touches
                .iter()
                .filter(is_watched)
                .map(|touch| touch.after_runs);
            Some((fact.name.clone(), writes.collect()))
        };
        self.watched_writes
            .get_or_init(|| self.policy.facts.iter().filter_map(of_fact).collect())
    }

    /// Under the lock: what git has said already. A new question is noted for `catch_up`.
    pub fn answer_of_git(&self, question: Question) -> Result<Value> {
        match self.answers.borrow_mut().entry(question).or_default() {
            Some(answer) => {
                answer
                    .as_ref()
                    .cloned()
                    .map_err(|cause| match self.deadline.is_over() {
                        true => TooSlow(format!("{cause:#}")).into(),
                        false => anyhow!("{cause:#}"),
                    })
            }
            None => bail!("git has not been asked yet"),
        }
    }

    /// Whether a decision has asked for something that is not found out under the lock.
    pub fn is_behind(&self) -> bool {
        self.snapshots.borrow().values().any(Option::is_none)
            || self.answers.borrow().values().any(Option::is_none)
    }

    pub fn catch_up(&self) -> Result<()> {
        for (question, answer) in self.answers.borrow_mut().iter_mut() {
            answer.get_or_insert_with(|| question.put_to(self));
        }
        for ((name, tree, method), digest) in self.snapshots.borrow_mut().iter_mut() {
            if let (None, Some(fact)) = (&digest, self.policy.fact(name)) {
                *digest = Some(self.take_snapshot(fact, tree, *method)?);
            }
        }
        Ok(())
    }

    fn take_snapshot(&self, fact: &Fact, tree: &str, method: Method) -> Result<String> {
        let checkout = self.gate.project.root.join(tree);
        snapshot::take(&self.gate.files, fact, &checkout, method, self.deadline)
    }
}

fn read_context() -> Result<Value, String> {
    let Some(text) = variable("HOOKGATE_CONTEXT") else {
        return Ok(json!({}));
    };
    let context = text
        .to_str()
        .and_then(|text| hookgate_core::json::parse(text.trim_start_matches('\u{feff}')).ok());
    context.filter(Value::is_object).ok_or_else(|| {
        r#"HOOKGATE_CONTEXT is not a JSON object. Set it to one, such as {"ticket": "T-1"}, or unset it."#.into()
    })
}

/// A decision as the client gets it, with nothing masked.
pub fn answer_to(decision: &Decision) -> Answer {
    let decisive = decision.decisive();
    Answer {
        rule: decisive
            .map(|violation| violation.name.clone())
            .unwrap_or_default(),
        span: decisive.and_then(|violation| violation.span.clone()),
        ..Answer::new(decision.verdict(), decision.reason())
    }
}

impl Files for Context<'_> {
    fn reach(&self, touch: &Touch, guards: &[Guard], skips: &mut Skips) -> Vec<Option<Found>> {
        self.gate.files.reach(touch, guards, skips, self.deadline)
    }

    fn own_files(&self, touch: &Touch) -> Option<&Patterns> {
        // A search of the home folder is not aimed at the ledger, and a database is no text to it.
        let is_aimed = touch.access == Access::Write
            || matches!(touch.extent, Extent::File)
            || !touch.path.is_dir();
        // The session keeps its policy and its hooks, wherever git moves.
        if touch.is_git_move {
            return self
                .effects
                .removes_launcher
                .then(|| self.gate.files.needed_by_wiring())?;
        } else if super::own_files::clears_packages(touch, &self.effects) {
            return Some(self.gate.files.unremovable());
        }
        is_aimed.then(|| self.gate.files.own_files(touch.access))
    }

    fn watched_writes(&self, fact: &Fact) -> &[usize] {
        self.find_watched_writes()
            .get(fact.name.as_str())
            .map_or(&[], Vec::as_slice)
    }

    fn tree(&self, folder: Option<&Path>) -> String {
        let project = self.gate.project;
        let checkout = |folder: &Path| {
            project
                .checkout_of(&pathname::real(folder))
                .map(pathname::real)
        };
        let tree = folder.and_then(checkout).or_else(|| checkout(&self.cwd));
        let other = tree.filter(|tree| *tree != pathname::real(&project.root));
        other.unwrap_or_default().to_string_lossy().into_owned()
    }

    fn snapshot(&self, fact: &Fact, tree: &str, earlier: Option<&str>) -> Result<String> {
        let method = Method::of(earlier);
        let mut snapshots = self.snapshots.borrow_mut();
        match snapshots
            .entry((fact.name.clone(), tree.to_owned(), method))
            .or_default()
        {
            Some(digest) => Ok(digest.clone()),
            None if self.holds_lock.get() => {
                bail!("the watched files have not been read yet. Retry.")
            }
            missing => Ok(missing
                .insert(self.take_snapshot(fact, tree, method)?)
                .clone()),
        }
    }

    fn names(&self, path: &Path, follows: bool) -> [String; 2] {
        let inside = |path: &Path| {
            let rest = path
                .strip_prefix(self.gate.project.checkout_of(path)?)
                .ok()?;
            Some(match rest.file_name() {
                Some(_) => rest
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/"),
                None => ".".to_owned(),
            })
        };
        let real = match (follows, path.parent(), path.file_name()) {
            (false, Some(folder), Some(name)) => pathname::real(folder).join(name),
            _ => pathname::real(path),
        };
        let resolved = inside(&real).unwrap_or_else(|| pathname::portable(&real));
        [
            inside(&pathname::tidy(path)).unwrap_or_else(|| resolved.clone()),
            resolved,
        ]
    }

    fn folders(&self, folders: &[PathBuf]) -> Vec<String> {
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| pathname::real(folder))
            .collect();
        let root = &self.gate.project.root;
        let wholes = [(".", Some(root.clone())), ("~", std::env::home_dir())];
        let wholes = wholes.into_iter().filter_map(|(name, whole)| {
            let whole = pathname::real(&whole?);
            let is_held = folders.iter().any(|folder| whole.starts_with(folder));
            is_held.then(|| name.to_owned())
        });
        let root = pathname::real(root);
        let parts = folders.iter().filter(|folder| **folder != root);
        let parts =
            parts.map(|folder| pathname::portable(folder.strip_prefix(&root).unwrap_or(folder)));
        wholes.chain(parts).collect()
    }

    fn added_text(&self) -> String {
        self.added_lines()
    }

    fn is_elsewhere(&self, folder: &Path) -> bool {
        let folder = pathname::real(folder);
        folder.is_dir() && self.gate.project.checkout_of(&folder).is_none()
    }
}
