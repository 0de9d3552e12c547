//! With HOOKGATE_RECORD set, a live session becomes a file of cases.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::gate::{Redactor, Ruling};
use crate::policy::Policy;
use crate::protocol::{Event, Kind};

const KEPT: [&str; 10] = [
    "hook_event_name",
    "session_id",
    "cwd",
    "tool_name",
    "tool_input",
    "tool_use_id",
    "tool_response",
    "error",
    "prompt",
    "source",
];

pub fn record(file: &Path, event: &Event, ruling: &Ruling, policy: &Policy, root: &Path) -> Result<()> {
    let mut record: Value = KEPT.iter().filter_map(|name| Some((*name, event.fields.get::<Value>(name)?))).collect();
    if let Kind::After(call, _) = &event.kind
        && !call.tool.is_mcp()
    {
        // A built-in tool's result holds files and output. Only how it ended counts.
        if let Some(Value::Object(response)) = record.get_mut("tool_response") {
            response.retain(|name, value| {
                value.is_boolean() || name == "backgroundTaskId" || name == "returnCodeInterpretation"
            });
        }
        record.get_mut("error").into_iter().for_each(|error| *error = "failed".into());
    }
    Redactor::new(&policy.log.mask).mask_only(&mut record);
    (record["at"], record["expect"]) = (json!(chrono::Utc::now()), json!(ruling.verdict));
    if !ruling.rule.is_empty() {
        record["rule"] = ruling.rule.as_str().into();
    }
    if ruling.used_grant {
        record["granted"] = true.into();
    }
    let mut line = record.to_string();
    for (folder, portable) in [(Some(root.to_owned()), "/repo"), (std::env::home_dir(), "~")] {
        let spelt =
            json!(folder.filter(|folder| folder.parent().is_some())).as_str().map(|folder| json!(folder).to_string());
        if let Some(folder) = spelt.as_deref().map(|spelt| spelt.trim_matches('"')) {
            line = ["/", "\"", " ", "\\"]
                .iter()
                .fold(line, |line, next| line.replace(&format!("{folder}{next}"), &format!("{portable}{next}")));
        }
    }
    let file = root.join(file);
    file.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = File::options().create(true).append(true).open(file)?;
    file.lock()?;
    Ok(file.write_all(format!("{line}\n").as_bytes())?)
}
