//! Evaluates a policy's expressions for one event. Each name is fetched when an expression first reads it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cel::{Context, ExecutionError, ResolveResult, Value};
use serde_json::json;

use super::variables::{self, question};
use super::{State, Subject, amount, value};
use crate::policy::{
    self, Chooser, Compiled, Expr, Fact, Namespace, Piece, Reason, fields_of, split_name,
};
use crate::{Access, Record, Time, TooSlow, sql, text};

pub struct Evaluator<'a> {
    pub(super) state: &'a dyn State,
    pub(super) now: Time,
    pub(super) subject: Subject<'a>,
    context: Option<Context<'static, 'static>>,
    /// The run that `command` and `git` are about.
    pub(super) run: Option<usize>,
    pub(super) may_ask_git: bool,
    /// An expression has failed only because git or a walk took too long.
    pub(super) was_slow: bool,
    /// What the user has typed, while its facts are being earned.
    pub(super) prompt: Option<&'a str>,
    bound: Vec<String>,
    /// What has been fetched of each namespace's `session`, `command`, `git` and `agent`.
    fields: BTreeMap<String, HashMap<&'static str, Value>>,
    /// The facts looked up so far, held or not, by name, key and tree.
    facts: BTreeMap<(String, Option<String>, String), Option<Record>>,
    /// The facts whose keys are being evaluated, so that a key that names its own fact finds nothing and ends.
    keying: Vec<String>,
    /// The runs that will decide each fact, by the fact's name.
    pub(super) deciding: BTreeMap<String, Rc<[Deciding]>>,
    /// Text for placeholders that are a bare name, where a double would lose the amount's form.
    pub(super) spellings: Vec<(&'static str, String)>,
    fault: Option<anyhow::Error>,
}

/// A call, or one of its runs, that will earn or withdraw records of a fact.
#[derive(Clone)]
pub struct Deciding {
    pub run: Option<usize>,
    /// `None` for a call that lists records, which is about all of them.
    pub key: Option<String>,
    pub tree: String,
    /// Whether `when` holds already, whatever the outcome.
    pub(super) is_sure: bool,
}

/// The name of a fact's records in one tree.
pub(super) fn kept_as(fact: &Fact, tree: &str) -> String {
    match tree {
        "" => fact.name.clone(),
        tree => format!("{} in {tree}", fact.name),
    }
}

/// Why an expression has no value, as a sentence for the reason.
pub(super) type Evaluated<T> = std::result::Result<T, String>;

impl<'a> Evaluator<'a> {
    pub fn new(subject: Subject<'a>, state: &'a dyn State, now: Time) -> Self {
        let (bound, fields, facts, keying, deciding, spellings) = Default::default();
        Self {
            state,
            now,
            subject,
            context: None,
            run: None,
            may_ask_git: true,
            was_slow: false,
            prompt: None,
            bound,
            fields,
            facts,
            keying,
            deciding,
            spellings,
            fault: None,
        }
    }

    /// Fails if the state could not be read at some point, since what was decided then rests on a guess.
    pub fn finish(self) -> Result<()> {
        self.fault.map_or(Ok(()), Err)
    }

    pub(super) fn or_fault<T: Default>(&mut self, read: Result<T>) -> T {
        read.map_err(|fault| self.fault.get_or_insert(fault))
            .unwrap_or_default()
    }

    pub fn bind_json(&mut self, name: &str, json: serde_json::Value) {
        self.bind(name, value::from_json(json));
    }

    pub(super) fn bind(&mut self, name: &str, value: Value) {
        self.context().add_variable_from_value(name, value);
        if !self.bound.iter().any(|bound| bound == name) {
            self.bound.push(name.to_owned());
        }
    }

    fn unbind(&mut self, is_stale: impl Fn(&str) -> bool) {
        self.bound.retain(|name| !is_stale(name));
        self.fields.retain(|name, _| !is_stale(name));
        if let Some(Context::Root { variables, .. }) = &mut self.context {
            variables.retain(|name, _| !is_stale(name));
        }
    }

    fn context(&mut self) -> &mut Context<'static, 'static> {
        self.context.get_or_insert_with(|| {
            let mut context = policy::context(self.subject.is_late.clone());
            // Fails only for a name that is taken.
            let _ = context.add_function("sum", amount::sum);
            let _ = context.add_function("sql", |text: Arc<String>| -> ResolveResult {
                Ok(sql::statements(&text).into())
            });
            context
        })
    }

    /// Does the work with `command`, `git` and the facts as this run sees them.
    pub(super) fn on_run<T>(&mut self, run: Option<usize>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.turn_to(run);
        let done = work(self);
        self.turn_to(outer);
        done
    }

    fn turn_to(&mut self, run: Option<usize>) -> Option<usize> {
        if self.run != run {
            let policy = self.subject.policy;
            self.unbind(|name| match policy.fact(name) {
                Some(fact) => fact.key.is_some() || fact.while_unchanged.is_some(),
                None => matches!(split_name(name).1, "command" | "git"),
            });
            // `session.facts` depends on the tree.
            self.fields
                .values_mut()
                .for_each(|fields| _ = fields.remove("facts"));
        }
        std::mem::replace(&mut self.run, run)
    }

    /// The tree whose files the fact watches here. Empty for the root's, and for a fact that watches none.
    pub(super) fn tree_of(&self, fact: &Fact) -> String {
        if fact.while_unchanged.is_none() {
            return String::new();
        }
        let folder = self
            .run
            .map(|run| self.subject.effects.runs[run].cwd.as_path());
        self.subject.files.tree(folder)
    }

    pub(super) fn when(&mut self, chooser: &Chooser) -> Evaluated<bool> {
        chooser
            .when
            .as_ref()
            .map_or(Ok(true), |when| self.test(when))
    }

    pub(super) fn test(&mut self, expr: &Expr) -> Evaluated<bool> {
        match self.eval(expr)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(self.explain(
                expr,
                &format!("it gives a {}, not true or false", other.type_of()),
            )),
        }
    }

    pub(super) fn key(&mut self, expr: &Expr) -> Evaluated<String> {
        match self.eval(expr)? {
            Value::Null => Err("it is null".to_owned()),
            key => value::key(&key),
        }
        .map_err(|cause| self.explain(expr, &cause))
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> Evaluated<Value> {
        let compiled = expr
            .compiled()
            .map_err(|cause| self.explain(expr, &format!("{cause}; run `hookgate check`")))?;
        if self.run.is_some() && (self.subject.is_late)() {
            return Err(self.explain(expr, "it took too long"));
        }
        let mut unasked = self.bind_names(expr, compiled)?;
        // git is asked only for a field that the expression turns out to be unable to do without.
        loop {
            let error = match self.context().resolve(&compiled.tree) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if unasked.is_empty() {
                return Err(self.explain(expr, &self.cause(error)));
            }
            let missed = unasked.iter().position(
                |(_, field)| matches!(&error, ExecutionError::NoSuchKey(key) if key.as_str() == *field),
            );
            let (name, field) = unasked.remove(missed.unwrap_or(0));
            self.bind_field(expr, name, field)?;
        }
    }

    /// Binds all that the expression reads, but for the fields that git must be asked for. It returns those.
    fn bind_names<'e>(
        &mut self,
        expr: &Expr,
        compiled: &'e Compiled,
    ) -> Evaluated<Vec<(&'e str, &'static str)>> {
        let mut unasked = Vec::new();
        for name in &compiled.names {
            if let ("reads" | "writes", Some(doubt)) =
                (split_name(name).1, self.subject.effects.doubt)
            {
                self.was_slow = true;
                return Err(self.explain(expr, doubt));
            }
            if !self.bound.contains(name) {
                let Some(value) = self.fetch(name) else {
                    continue;
                };
                self.bind(name, value);
            }
            if self.subject.policy.fact(name).is_some() {
                continue;
            }
            let variable = split_name(name).1;
            for field in fields_of(variable) {
                let is_bound = self
                    .fields
                    .get(name)
                    .is_some_and(|fields| fields.contains_key(field));
                if is_bound || !compiled.reads_field(name, field) {
                    continue;
                } else if question(variable, field).is_some()
                    && !compiled.tolerates_missing(name, field)
                {
                    unasked.push((name.as_str(), *field));
                } else {
                    self.bind_field(expr, name, field)?;
                }
            }
        }
        Ok(unasked)
    }

    /// A variable with fixed fields starts with none of them.
    fn fetch(&mut self, name: &str) -> Option<Value> {
        if let Some(fact) = self.subject.policy.fact(name) {
            return self
                .held(fact)
                .map(|held| value::from_json(held.value.clone()));
        }
        let (call, caller) = (self.subject.call, self.subject.caller);
        Some(match split_name(name).1 {
            "input" => value::from_json(call?.input.to_json().ok()?),
            "tool" => call?.tool.name().into(),
            "reads" => variables::paths(&self.subject, Access::Read),
            "writes" => variables::paths(&self.subject, Access::Write),
            "added_text" => self.subject.files.added_text().into(),
            "prompt" => self.prompt?.into(),
            "now" => Value::Timestamp(self.now.fixed_offset()),
            "context" => {
                let context = caller.context.clone().map_err(|cause| anyhow!(cause));
                value::from_json(self.or_fault(context))
            }
            "command" if call.is_none() || self.subject.effects.runs.is_empty() => return None,
            "session" | "command" | "git" | "agent" => value::from_json(json!({})),
            _ => return None,
        })
    }

    fn bind_field(&mut self, expr: &Expr, name: &str, field: &'static str) -> Evaluated<()> {
        let variable = split_name(name).1;
        let value = match (variable, field) {
            ("session", "facts") => self.held_facts(&expr.namespace),
            ("session", _) => {
                variables::past_calls(self.or_fault(self.state.calls(field == "recent")))
            }
            _ => variables::field(&self.subject, self.run.unwrap_or(0), variable, field)
                .map_or_else(|| self.ask_git(expr, variable, field), Ok)?,
        };
        let fields = self.fields.entry(name.to_owned()).or_default();
        fields.insert(field, value);
        let fields = fields.clone();
        self.bind(name, fields.into());
        Ok(())
    }

    fn held_facts(&mut self, namespace: &Namespace) -> Value {
        let held = self.subject.policy.facts.iter().filter_map(|fact| {
            fact.name_in(namespace)
                .filter(|_| self.record(fact, None).is_some())
        });
        held.map(Value::from).collect::<Vec<Value>>().into()
    }

    fn ask_git(&mut self, expr: &Expr, variable: &str, field: &str) -> Evaluated<Value> {
        if !self.may_ask_git {
            return Err(self.explain(expr, "git was not asked"));
        }
        let question =
            question(variable, field).ok_or_else(|| self.explain(expr, "a field is unknown"))?;
        let answer = self.subject.git.answer(question, self.run);
        self.was_slow |= answer.as_ref().is_err_and(|cause| cause.is::<TooSlow>());
        let explain = |cause| self.explain(expr, format!("{cause:#}").trim_end_matches('.'));
        answer.map(value::from_json).map_err(explain)
    }

    fn cause(&self, error: ExecutionError) -> String {
        match error {
            _ if (self.subject.is_late)() => "it took too long".to_owned(),
            ExecutionError::NoSuchKey(name) => format!("`{name}` is missing"),
            ExecutionError::UndeclaredReference(name) => match split_name(&name).1 {
                fact if self.subject.policy.fact(&name).is_some() => {
                    format!("the fact `{fact}` is not held")
                }
                "result" => "the result is missing or too large".to_owned(),
                "command" => "no command is run".to_owned(),
                unknown => format!("`{unknown}` is unknown; run `hookgate check`"),
            },
            // The library's own words would quote the values, which may be ones that Claude must not see.
            ExecutionError::FunctionError { function, .. } => {
                format!("`{function}` cannot use that value")
            }
            ExecutionError::IndexOutOfBounds(_) => "a list is too short".to_owned(),
            ExecutionError::Overflow(..) | ExecutionError::DivisionByZero(_) => {
                "a number is out of range".to_owned()
            }
            _ => "a value has the wrong type".to_owned(),
        }
    }

    pub(super) fn explain(&self, expr: &Expr, cause: &str) -> String {
        let position = self.subject.policy.sources.short_position(&expr.span);
        format!("{position} could not be evaluated: {}.", text::brief(cause))
    }

    /// The key of the record that the call names.
    pub(super) fn key_of(&mut self, fact: &Fact) -> Option<String> {
        let Some(key) = &fact.key else {
            return Some(String::new());
        };
        if self.keying.contains(&fact.name) {
            return None;
        }
        self.keying.push(fact.name.clone());
        let key = self.key(key).ok();
        self.keying.pop();
        key
    }

    /// The record of this fact that the call names.
    pub(super) fn held(&mut self, fact: &Fact) -> Option<&Record> {
        let key = match (&fact.key, self.subject.call) {
            // With no call to name a record, the newest stands for the fact.
            (Some(_), None) => None,
            _ => Some(self.key_of(fact)?),
        };
        let place = (fact.name.clone(), key, self.tree_of(fact));
        if !self.facts.contains_key(&place) {
            let held = self.record(fact, place.1.as_deref());
            self.facts.insert(place.clone(), held);
        }
        self.facts.get(&place)?.as_ref()
    }

    pub(super) fn record(&mut self, fact: &Fact, key: Option<&str>) -> Option<Record> {
        let mut name = kept_as(fact, &self.tree_of(fact));
        // Until a worktree has a run of its own, the root's counts there, if the files are the same.
        if name != fact.name && !self.or_fault(self.state.has_decided(&name)) {
            name.clone_from(&fact.name);
        }
        self.or_fault(self.state.record(&name, key))
            .filter(|held| self.is_current(fact, held))
    }

    /// Whether a stored record has neither expired nor lapsed.
    pub fn is_current(&mut self, fact: &Fact, held: &Record) -> bool {
        fact.expires
            .is_none_or(|lifetime| self.now - held.earned_at < lifetime)
            && (fact.while_unchanged.is_none()
                || held.snapshot
                    == self.snapshot(fact, &self.tree_of(fact), held.snapshot.as_deref()))
    }

    /// The facts that were read and found held.
    pub fn relied_on(&self) -> impl Iterator<Item = (&str, &Record)> {
        self.facts
            .iter()
            .filter_map(|((name, ..), held)| Some((name.as_str(), held.as_ref()?)))
    }

    /// Reads every fact, for a person who needs the whole picture.
    pub fn recall_all(&mut self) {
        for fact in &self.subject.policy.facts {
            self.held(fact);
        }
    }

    pub fn without_call(mut self) -> Self {
        self.subject.call = None;
        self
    }

    /// The state of the files that a fact watches, if it watches any, in a form that compares with `earlier`.
    pub fn snapshot(&mut self, fact: &Fact, tree: &str, earlier: Option<&str>) -> Option<String> {
        fact.while_unchanged.as_ref()?;
        self.or_fault(self.subject.files.snapshot(fact, tree, earlier).map(Some))
    }

    /// A reason with its values put in. They are not read again for placeholders.
    pub(super) fn words(&mut self, reason: &Reason) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Words(words) => words.clone(),
            Piece::Value(expr) => {
                match self.spellings.iter().find(|(name, _)| *name == expr.source) {
                    Some((_, spelling)) => spelling.clone(),
                    None => self
                        .eval(expr)
                        .ok()
                        .and_then(|value| value::show(&value))
                        .unwrap_or_else(|| "?".into()),
                }
            }
        };
        reason.0.iter().map(piece).collect()
    }
}
