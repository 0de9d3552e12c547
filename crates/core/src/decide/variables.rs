//! The values of the names that expressions read.

use std::collections::{HashMap, HashSet};

use cel::Value;
use serde_json::Value as Json;

use super::{Question, Subject};
use crate::history::PastCall;
use crate::{Access, ToolId};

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

/// The value of a field that needs neither the ledger nor git. `run` is the index of the run that `command` is about.
pub(super) fn field(subject: &Subject, run: usize, variable: &str, field: &str) -> Option<Value> {
    let run = || &subject.effects.runs[run];
    Some(match (variable, field) {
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
        _ => return None,
    })
}

pub(super) fn paths(subject: &Subject, access: Access) -> Value {
    let mut seen = HashSet::new();
    let names = (subject.effects.touches.iter())
        .filter(|touch| touch.access == access)
        .flat_map(|touch| subject.files.names(&touch.path, touch.follows))
        .filter(|name| seen.insert(name.clone()));
    names.collect::<Vec<_>>().into()
}

pub(super) fn past_calls(calls: Vec<(ToolId, PastCall)>) -> Value {
    let call = |((tool, call), n): ((ToolId, PastCall), i64)| {
        HashMap::<&str, Value>::from([
            ("n", n.into()),
            ("tool", tool.name().into()),
            ("ok", call.ok.into()),
            ("stopped_by", call.stopped_by.into()),
        ])
        .into()
    };
    Vec::<Value>::from_iter(calls.into_iter().zip(1..).map(call)).into()
}
