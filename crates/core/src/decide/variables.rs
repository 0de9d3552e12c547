//! The values of the names that expressions read.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use cel::Value;
use serde_json::{Value as Json, json};

use super::evaluator::Evaluated;
use super::{Evaluator, Question, value};
use crate::history::PastCall;
use crate::policy::{Compiled, Expr, Namespace, fields_of, split_name};
use crate::{Access, TooSlow, ToolId};

/// Who makes the call.
pub struct Caller {
    pub client: &'static str,
    /// Empty outside a subagent.
    pub agent_type: String,
    /// The object from whoever started the run, or why it cannot be read.
    pub context: Result<Json, String>,
}

/// What git must be asked for this field, if anything.
pub(super) fn question(variable: &str, field: &str) -> Option<Question> {
    Some(match (variable, field) {
        ("git", "branch") => Question::Branch,
        ("git", "default_branch") => Question::DefaultBranch,
        ("git", "staged") => Question::Staged,
        ("git", "changed") => Question::Changed,
        ("command", "loses_work") => Question::LosesWork,
        ("command", "lost_work") => Question::LostWork,
        ("command", "loses_commits") => Question::LosesCommits,
        ("command", "lost_commits") => Question::LostCommits,
        ("command", "pushes") => Question::Pushes,
        _ => return None,
    })
}

impl Evaluator<'_> {
    /// Binds all that the expression reads, but for the fields that git must be asked for. It returns those.
    pub(super) fn bind_names<'e>(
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
            "reads" => self.paths(Access::Read),
            "writes" => self.paths(Access::Write),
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

    pub(super) fn bind_field(
        &mut self,
        expr: &Expr,
        name: &str,
        field: &'static str,
    ) -> Evaluated<()> {
        let subject = self.subject;
        let run = || &subject.effects.runs[self.run.unwrap_or(0)];
        let value = match (split_name(name).1, field) {
            ("session", "facts") => self.held_facts(&expr.namespace),
            ("session", _) => self.past_calls(field == "recent"),
            ("agent", "client") => subject.caller.client.into(),
            ("agent", _) => subject.caller.agent_type.as_str().into(),
            ("command", "program") => run().program.as_str().into(),
            ("command", "args") => run().arguments.clone().into(),
            ("command", "input") => run().input.as_str().into(),
            ("command", "sql") => run().sql().into(),
            ("command", "runs_download") => run().runs_download.into(),
            ("command", "env") => HashMap::<_, _>::from_iter(run().env.clone()).into(),
            ("command", "cwd") => {
                let [_, resolved] = subject.files.names(&run().cwd, true);
                resolved.into()
            }
            ("command", "removes") => subject.files.folders(&run().removes).into(),
            _ if !self.may_ask_git => return Err(self.explain(expr, "git was not asked")),
            (variable, _) => {
                let question = question(variable, field)
                    .ok_or_else(|| self.explain(expr, "a field is unknown"))?;
                let answer = subject.git.answer(question, self.run);
                self.was_slow |= answer.as_ref().is_err_and(|cause| cause.is::<TooSlow>());
                let explain =
                    |cause| self.explain(expr, format!("{cause:#}").trim_end_matches('.'));
                value::from_json(answer.map_err(explain)?)
            }
        };
        let fields = self.fields.entry(name.to_owned()).or_default();
        fields.insert(field, value);
        let fields = fields.clone();
        self.bind(name, fields.into());
        Ok(())
    }

    fn paths(&self, access: Access) -> Value {
        let mut seen = HashSet::new();
        let names = (self.subject.effects.touches.iter())
            .filter(|touch| touch.access == access)
            .flat_map(|touch| self.subject.files.names(&touch.path, touch.follows))
            .filter(|name| seen.insert(name.clone()));
        names.collect::<Vec<_>>().into()
    }

    fn held_facts(&mut self, namespace: &Namespace) -> Value {
        let held = self.subject.policy.facts.iter().filter_map(|fact| {
            fact.name_in(namespace)
                .filter(|_| self.record(fact, None).is_some())
        });
        held.map(Value::from).collect::<Vec<Value>>().into()
    }

    fn past_calls(&mut self, only_recent: bool) -> Value {
        let call = |((tool, call), n): ((ToolId, PastCall), i64)| {
            HashMap::<&str, Value>::from([
                ("n", n.into()),
                ("tool", tool.name().into()),
                ("ok", call.ok.into()),
                ("stopped_by", call.stopped_by.into()),
            ])
            .into()
        };
        self.or_fault(self.state.calls(only_recent))
            .into_iter()
            .zip(1..)
            .map(call)
            .collect::<Vec<Value>>()
            .into()
    }
}
