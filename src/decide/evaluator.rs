//! Evaluates a policy's expressions for one event. Each name is fetched when an expression first reads it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use cel::{Context, ExecutionError, Value};

use super::{State, Subject, value};
use crate::model::history::PastCall;
use crate::model::{Record, Time, ToolId, text};
use crate::policy::{self, Chooser, Expr, Fact, Namespace, On, Piece, Reason, split_name};

pub struct Evaluator<'a> {
    pub(super) state: &'a dyn State,
    pub(super) now: Time,
    pub(super) subject: Subject<'a>,
    context: Option<Context<'static, 'static>>,
    bound: Vec<String>,
    /// The fields of each namespace's `session` that have been fetched.
    sessions: BTreeMap<String, HashMap<&'static str, Value>>,
    /// The facts looked up so far, held or not.
    facts: BTreeMap<String, Option<Record>>,
    /// Text for placeholders that are a bare name, where a double would lose the amount's form.
    pub(super) spellings: Vec<(&'static str, String)>,
    fault: Option<anyhow::Error>,
}

/// Why an expression has no value, as a sentence for the reason.
pub(super) type Evaluated<T> = std::result::Result<T, String>;

impl<'a> Evaluator<'a> {
    pub fn new(subject: Subject<'a>, state: &'a dyn State, now: Time) -> Self {
        let (bound, sessions, facts, spellings) = Default::default();
        Self {
            state,
            now,
            subject,
            context: None,
            bound,
            sessions,
            facts,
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

    fn context(&mut self) -> &mut Context<'static, 'static> {
        self.context
            .get_or_insert_with(|| policy::context(self.subject.is_late.clone()))
    }

    pub(super) fn concerns(&self, chooser: &Chooser) -> bool {
        self.subject
            .call
            .is_some_and(|call| chooser.concerns(&call.tool, &self.subject.effects.runs))
    }

    pub(super) fn chooses(&mut self, chooser: &Chooser) -> Evaluated<bool> {
        if !self.concerns(chooser) {
            return Ok(false);
        }
        chooser
            .when
            .as_ref()
            .map_or(Ok(true), |when| self.test(when))
    }

    /// Whether an obligation applies. With `tool`, only once such a call has been let through.
    pub(super) fn obliges(&mut self, chooser: &Chooser) -> Evaluated<bool> {
        let has_run = |(tool, call): (ToolId, PastCall)| {
            call.stopped_by.is_empty() && chooser.concerns(&tool, &[])
        };
        if !chooser.tools.is_empty()
            && !self
                .or_fault(self.state.calls(true))
                .into_iter()
                .any(has_run)
        {
            return Ok(false);
        }
        chooser
            .when
            .as_ref()
            .map_or(Ok(true), |when| self.test(when))
    }

    pub fn is_chosen_by_rule_or_limit(&mut self) -> bool {
        let policy = self.subject.policy;
        let obliges = policy
            .rules_on(On::Stop)
            .any(|rule| !rule.chooser.tools.is_empty() && self.concerns(&rule.chooser));
        let rules = policy
            .rules
            .iter()
            .filter(|rule| rule.on != On::Stop)
            .map(|rule| &rule.chooser);
        obliges
            || rules
                .chain(policy.limits.iter().map(|limit| &limit.chooser))
                .any(|chooser| self.chooses(chooser) != Ok(false))
    }

    /// Whether `when` could give another answer by the time that the call ends.
    pub(super) fn may_change(&self, chooser: &Chooser) -> bool {
        let reads_state = |name: &String| {
            split_name(name).1 == "session"
                || name == "now"
                || self.subject.policy.fact(name).is_some()
        };
        chooser
            .when
            .as_ref()
            .and_then(|when| when.compiled().ok())
            .is_some_and(|when| when.names.iter().any(reads_state))
    }

    pub fn may_be_chosen_later(&self) -> bool {
        self.subject
            .policy
            .choosers()
            .any(|chooser| self.concerns(chooser) && self.may_change(chooser))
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
        let session = expr.namespace.qualified("session");
        for field in ["facts", "calls", "recent"] {
            let is_fetched = self
                .sessions
                .get(&session)
                .is_some_and(|fields| fields.contains_key(field));
            if !is_fetched && compiled.reads_field(&session, field) {
                let value = self.session_field(field, &expr.namespace);
                let fields = self.sessions.entry(session.clone()).or_default();
                fields.insert(field, value);
                let fields = fields.clone();
                self.bind(&session, fields.into());
            }
        }
        for name in &compiled.names {
            if !self.bound.contains(name)
                && let Some(value) = self.fetch(name)
            {
                self.bind(name, value);
            }
        }
        self.context().resolve(&compiled.tree).map_err(|error| {
            let cause = match error {
                _ if (self.subject.is_late)() => "it took too long".to_owned(),
                ExecutionError::NoSuchKey(name) => format!("`{name}` is missing"),
                ExecutionError::UndeclaredReference(name)
                    if self.subject.policy.fact(&name).is_some() =>
                {
                    format!("the fact `{}` is not held", split_name(&name).1)
                }
                ExecutionError::UndeclaredReference(name) if *name == "result" => {
                    "the result is missing or too large".to_owned()
                }
                ExecutionError::UndeclaredReference(name) => {
                    format!("`{}` is unknown; run `hookgate check`", split_name(&name).1)
                }
                // The library's own words would quote the values, which may be ones that Claude must not see.
                ExecutionError::FunctionError { function, .. } => {
                    format!("`{function}` cannot use that value")
                }
                ExecutionError::IndexOutOfBounds(_) => "a list is too short".to_owned(),
                ExecutionError::Overflow(..) | ExecutionError::DivisionByZero(_) => {
                    "a number is out of range".to_owned()
                }
                _ => "a value has the wrong type".to_owned(),
            };
            self.explain(expr, &cause)
        })
    }

    pub(super) fn explain(&self, expr: &Expr, cause: &str) -> String {
        let position = self.subject.policy.sources.short_position(&expr.span);
        format!(
            "({position} could not be evaluated: {}.)",
            text::brief(cause)
        )
    }

    fn fetch(&mut self, name: &str) -> Option<Value> {
        if let Some(fact) = self.subject.policy.fact(name) {
            return self
                .held(fact)
                .map(|held| value::from_json(held.value.clone()));
        }
        match split_name(name).1 {
            "input" => self
                .subject
                .call?
                .input
                .to_json()
                .ok()
                .map(value::from_json),
            "tool" => Some(self.subject.call?.tool.name().into()),
            "now" => Some(Value::Timestamp(self.now.fixed_offset())),
            "session" => Some(HashMap::<&str, Value>::new().into()),
            _ => None,
        }
    }

    /// The record of this fact that the call names.
    pub(super) fn held(&mut self, fact: &Fact) -> Option<&Record> {
        if !self.facts.contains_key(&fact.name) {
            // Entered first, so that a key that names its own fact finds nothing and ends.
            self.facts.insert(fact.name.clone(), None);
            let key = match (&fact.key, self.subject.call) {
                (Some(key), Some(_)) => Some(self.key(key).ok()?),
                // With no call to name a record, the newest stands for the fact.
                (Some(_), None) => None,
                (None, _) => Some(String::new()),
            };
            let held = self.record(fact, key.as_deref());
            self.facts.insert(fact.name.clone(), held);
        }
        self.facts.get(&fact.name)?.as_ref()
    }

    fn record(&mut self, fact: &Fact, key: Option<&str>) -> Option<Record> {
        self.or_fault(self.state.record(&fact.name, key))
            .filter(|held| self.is_current(fact, held))
    }

    /// Whether a stored record has neither expired nor lapsed.
    pub fn is_current(&mut self, fact: &Fact, held: &Record) -> bool {
        fact.expires
            .is_none_or(|lifetime| self.now - held.earned_at < lifetime)
            && (fact.while_unchanged.is_none()
                || held.snapshot == self.snapshot(fact, held.snapshot.as_deref()))
    }

    /// The facts that were read and found held.
    pub fn relied_on(&self) -> impl Iterator<Item = (&str, &Record)> {
        self.facts
            .iter()
            .filter_map(|(name, held)| Some((name.as_str(), held.as_ref()?)))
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
    pub fn snapshot(&mut self, fact: &Fact, earlier: Option<&str>) -> Option<String> {
        fact.while_unchanged.as_ref()?;
        self.or_fault(self.subject.files.snapshot(fact, earlier).map(Some))
    }

    fn session_field(&mut self, field: &str, namespace: &Namespace) -> Value {
        if field == "facts" {
            let held = self.subject.policy.facts.iter().filter_map(|fact| {
                fact.name_in(namespace)
                    .filter(|_| self.record(fact, None).is_some())
            });
            return held.map(Value::from).collect::<Vec<Value>>().into();
        }
        let call = |((tool, call), n): ((ToolId, PastCall), i64)| {
            let (tool, ok, stopped_by) =
                (tool.name().into(), call.ok.into(), call.stopped_by.into());
            HashMap::<&str, Value>::from([
                ("n", n.into()),
                ("tool", tool),
                ("ok", ok),
                ("stopped_by", stopped_by),
            ])
            .into()
        };
        self.or_fault(self.state.calls(field == "recent"))
            .into_iter()
            .zip(1..)
            .map(call)
            .collect::<Vec<Value>>()
            .into()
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
