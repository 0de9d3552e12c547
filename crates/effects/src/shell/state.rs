//! One way that the shell may stand at some point of a command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hookgate_core::secret::is_credential;

use super::budget::{Budget, Lease, STRING_BYTES, weight};
use super::exposure::untagged;
use super::syntax::Node;
use super::{RunIds, UNKNOWN};

/// `$?` after a failure: unknown, but not 0.
pub const FAILED: &str = "\0failed";

/// Beyond this many states, those that differ only in their variables, or in folders that do not exist, are merged.
const MAX_STATES: usize = 24;

/// For success and for failure: whether it can happen, and which runs have then succeeded.
#[derive(Clone, PartialEq)]
pub struct ExitStatus {
    pub if_success: Option<RunIds>,
    pub if_failure: Option<RunIds>,
}

impl ExitStatus {
    pub fn open() -> Self {
        Self::known(None)
    }

    pub fn success() -> Self {
        Self::known(Some(true))
    }

    pub fn known(succeeds: Option<bool>) -> Self {
        let way = |wanted: bool| (succeeds != Some(!wanted)).then(RunIds::default);
        Self {
            if_success: way(true),
            if_failure: way(false),
        }
    }

    pub fn negated(self) -> Self {
        Self {
            if_success: self.if_failure,
            if_failure: self.if_success,
        }
    }

    /// Adds runs that must have succeeded if this status is success.
    pub fn proving(mut self, ids: &RunIds) -> Self {
        if let Some(known) = &mut self.if_success {
            *known = known.union(ids);
        }
        self
    }

    fn either(self, other: Self) -> Self {
        let common = |a: Option<RunIds>, b: Option<RunIds>| match (a, b) {
            (Some(a), Some(b)) => Some(a.intersection(&b)),
            (a, b) => a.or(b),
        };
        Self {
            if_success: common(self.if_success, other.if_success),
            if_failure: common(self.if_failure, other.if_failure),
        }
    }

    /// The status of a shell that ends in any of these states.
    pub fn of_all(states: Vec<State>) -> Self {
        states
            .iter()
            .map(State::whole_status)
            .reduce(Self::either)
            .unwrap_or_else(Self::open)
    }
}

/// Where control is headed.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Onward,
    Break(usize),
    Continue(usize),
    Return,
    Exit,
}

/// What a variable holds. States share it.
#[derive(Clone, PartialEq, Eq)]
pub struct Values(Rc<(Vec<String>, Lease)>);

impl std::ops::Deref for Values {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0.0
    }
}

/// Names and what they stand for. States share one until they change it, and then pay for the copy.
#[derive(Clone)]
pub struct Table<T>(Rc<(BTreeMap<String, T>, Lease)>);

impl<T: PartialEq> PartialEq for Table<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl<T: Clone> Table<T> {
    fn new(budget: &Budget) -> Self {
        Self(Rc::new((BTreeMap::new(), budget.lease(0))))
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.0.get(name)
    }

    pub fn insert(&mut self, name: &str, value: T) {
        let (entries, lease) = Rc::make_mut(&mut self.0);
        if entries.insert(name.to_owned(), value).is_none() {
            lease.grow(name.len() + 2 * STRING_BYTES);
        }
    }

    pub fn remove(&mut self, name: &str) {
        Rc::make_mut(&mut self.0).0.remove(name);
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.0.0.keys()
    }
}

/// Everything that a subshell would keep to itself.
#[derive(Clone, PartialEq)]
pub struct Environment {
    pub cwd: PathBuf,
    pub folder_stack: Vec<PathBuf>,
    /// Every variable is a list. The arguments are under `@`.
    variables: Table<Values>,
    /// The variables that programs get.
    exported: Table<()>,
    pub functions: Table<Arc<Node>>,
    /// The names of `set -o` and `shopt`.
    pub options: BTreeSet<String>,
}

#[derive(Clone)]
pub struct State {
    pub env: Environment,
    pub flow: Flow,
    pub status: ExitStatus,
    /// The runs that have succeeded on the way here.
    pub proved: RunIds,
    /// Inside a condition, `set -e` does not apply.
    pub in_condition: bool,
    pub budget: Budget,
}

impl State {
    pub fn new(cwd: &Path, budget: &Budget) -> Self {
        let (variables, functions, budget) =
            (Table::new(budget), Table::new(budget), budget.clone());
        let env = Environment {
            cwd: cwd.to_owned(),
            folder_stack: Vec::new(),
            variables,
            exported: Table::new(&budget),
            functions,
            options: BTreeSet::new(),
        };
        Self {
            env,
            flow: Flow::Onward,
            status: ExitStatus::success(),
            proved: RunIds::default(),
            in_condition: false,
            budget,
        }
    }

    /// The bytes that a clone does not share.
    pub fn weight(&self) -> usize {
        let folders = self
            .env
            .folder_stack
            .iter()
            .chain([&self.env.cwd])
            .map(|folder| folder.as_os_str().len());
        folders
            .chain(self.env.options.iter().map(String::len))
            .map(|length| length + STRING_BYTES)
            .sum()
    }

    /// The state after a further command with this status.
    pub fn with(mut self, status: ExitStatus) -> Self {
        if self.status.if_failure.is_none()
            && let Some(ids) = &self.status.if_success
        {
            self.proved = self.proved.union(ids);
        }
        Self { status, ..self }
    }

    /// This state, given that the last command succeeded or failed. `None` if it cannot have.
    pub fn given(&self, success: bool) -> Option<Self> {
        let ids = if success {
            &self.status.if_success
        } else {
            &self.status.if_failure
        }
        .as_ref()?;
        Some(Self {
            proved: self.proved.union(ids),
            status: ExitStatus::known(Some(success)),
            ..self.clone()
        })
    }

    fn whole_status(&self) -> ExitStatus {
        let all = |ids: &Option<RunIds>| ids.as_ref().map(|ids| ids.union(&self.proved));
        ExitStatus {
            if_success: all(&self.status.if_success),
            if_failure: all(&self.status.if_failure),
        }
    }

    /// The state that another shell process starts in, given its `$0` and its arguments.
    pub fn child(&self, arguments: &[String]) -> Self {
        let mut child = Self {
            proved: self.proved.clone(),
            ..Self::new(&self.env.cwd, &self.budget)
        };
        child.env.variables = self.env.variables.clone();
        child.env.exported = self.env.exported.clone();
        child.env.functions = self.env.functions.clone();
        child.set("0", arguments.iter().take(1).cloned().collect());
        child.set("@", arguments.iter().skip(1).cloned().collect());
        child
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.env.options.contains(name)
    }

    fn hold(&self, values: Vec<String>) -> Values {
        let lease = self.budget.lease(weight(&values));
        Values(Rc::new((
            if self.budget.is_overdrawn() {
                Vec::new()
            } else {
                values
            },
            lease,
        )))
    }

    pub fn set(&mut self, name: &str, values: Vec<String>) {
        self.restore(name, Some(self.hold(values)));
    }

    /// Puts back what [`Self::assigned`] gave.
    pub fn restore(&mut self, name: &str, values: Option<Values>) {
        match values {
            _ if self.budget.is_overdrawn() => {}
            Some(values) => self.env.variables.insert(name, values),
            None => self.env.variables.remove(name),
        }
    }

    /// Says whether programs get this variable, and returns whether they did.
    pub fn export(&mut self, name: &str, is_exported: bool) -> bool {
        let was_exported = self.env.exported.get(name).is_some();
        match (was_exported, is_exported) {
            (false, true) => self.env.exported.insert(name, ()),
            (true, false) => self.env.exported.remove(name),
            _ => {}
        }
        was_exported
    }

    pub fn export_nothing(&mut self) {
        self.env.exported = Table::new(&self.budget);
    }

    /// The variables that the command itself has set for a program that starts now.
    pub fn exports(&self) -> Vec<(String, String)> {
        let is_paid = |text: &str| self.budget.spend(text.len() + STRING_BYTES);
        let with_value = |name: &String| {
            let value = self.env.variables.get(name)?.first()?;
            is_paid(value).then(|| (name.clone(), untagged(value)))
        };
        let names = self.env.exported.names().take_while(|name| is_paid(name));
        names.filter_map(with_value).collect()
    }

    /// What the command itself has given a variable.
    pub fn assigned(&self, name: &str) -> Option<Values> {
        self.env
            .variables
            .get(name)
            .filter(|_| !self.budget.is_overdrawn())
            .cloned()
    }

    /// A variable's values, which are empty if it is known to be unset. Returns `None` if nothing here sets it, since
    /// the user's shell profile may.
    pub fn get(&self, name: &str) -> Option<Values> {
        let arguments = || self.assigned("@").unwrap_or_else(|| self.hold(Vec::new()));
        let one = |value: &str| self.hold(vec![value.to_owned()]);
        Some(match (name, name.parse::<usize>()) {
            ("@" | "*", _) => arguments(),
            (_, Ok(position @ 1..)) => {
                self.hold(arguments().get(position - 1).cloned().into_iter().collect())
            }
            ("#", _) => one(&arguments().len().to_string()),
            ("?", _) if self.status.if_failure.is_none() => one("0"),
            ("?", _) if self.status.if_success.is_none() => one(FAILED),
            ("PWD", _) => one(&self.env.cwd.to_string_lossy()),
            ("IFS", _) => self.assigned(name).unwrap_or_else(|| one(" \t\n")),
            // The gate's own values of these say nothing of the shell's.
            ("OLDPWD" | "_" | "0", _) => self.assigned(name)?,
            _ if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => one(UNKNOWN),
            _ => self
                .assigned(name)
                .or_else(|| Some(one(&inherited(name)?)))?,
        })
    }

    pub fn first(&self, name: &str) -> String {
        let Some(values) = self.get(name) else {
            return UNKNOWN.into();
        };
        values
            .first()
            .filter(|value| self.budget.admits(value.len()))
            .cloned()
            .unwrap_or_default()
    }

    fn absorb(&mut self, other: &Self) {
        self.status = self.whole_status().either(other.whole_status());
        self.proved = self.proved.intersection(&other.proved);
        if self.env.exported != other.env.exported {
            for name in other.env.exported.names() {
                self.export(name, true);
            }
        }
        if self.env.variables == other.env.variables {
            return;
        }
        let (ours, theirs) = (self.env.variables.clone(), &other.env.variables);
        for name in ours
            .names()
            .chain(theirs.names())
            .filter(|name| ours.get(name) != theirs.get(name))
        {
            self.set(name, vec![UNKNOWN.into()]);
        }
    }
}

/// A value from the gate's own environment. One that may be a secret stays unknown, and so out of reasons and the log.
fn inherited(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let is_sensitive = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "LEDGER"]
        .iter()
        .any(|word| name.contains(word))
        || value.contains("://")
        || is_credential(name, &value);
    // The name of a key's file is no secret, and says which file is read.
    let is_path = || value.contains(['/', '.']) && Path::new(&value).exists();
    Some(if is_sensitive && !is_path() {
        UNKNOWN.into()
    } else {
        value
    })
}

/// Joins the states that stand alike.
pub fn merge(states: Vec<State>) -> Vec<State> {
    let join = |states: Vec<State>, alike: fn(&State, &State) -> bool| {
        let mut joined: Vec<State> = Vec::new();
        for state in states {
            match joined
                .iter_mut()
                .find(|kept| kept.flow == state.flow && alike(kept, &state))
            {
                Some(kept) => kept.absorb(&state),
                None => joined.push(state),
            }
        }
        joined
    };
    let mut joined = join(states, |a, b| a.env == b.env);
    if joined.len() <= MAX_STATES {
        return joined;
    }
    joined
        .iter_mut()
        .filter(|state| !state.env.cwd.is_dir())
        .for_each(|state| state.env.cwd = format!("/{UNKNOWN}").into());
    join(joined, |a, b| a.env.cwd == b.env.cwd)
}
