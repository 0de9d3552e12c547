//! An MCP call that has been moved to the background: the notice that stands for its result, and the notification
//! that brings the real one.

use hookgate_core::{TaskEnding, ToolId, tool};

/// The id of the task, if the text is such a notice.
pub fn in_notice(text: &str) -> Option<&str> {
    let (_, rest) = (text.strip_prefix("MCP tool \"")?).split_once(" the background as task ")?;
    rest.split([' ', '.', ',', ';']).next()
}

/// Only the prompt's leading notifications count: any other may quote one.
pub fn endings(prompt: &str) -> Vec<TaskEnding> {
    let notifications = prompt.split("</task-notification>").map_while(|part| {
        let fields = part.trim_start().strip_prefix("<task-notification>")?;
        let summary = field(fields, "summary")?;
        Some((fields, summary.strip_prefix("MCP task ")?.to_owned()))
    });
    let ending = |(fields, summary): (&str, String)| {
        // `ID (SERVER/TOOL) completed.`
        let (server, name) = (summary.split_once('(')?.1.rsplit_once(')')?.0).rsplit_once('/')?;
        let text = field(fields, "result").unwrap_or_default();
        Some(TaskEnding {
            task: field(fields, "task-id")?,
            tool: ToolId::parse(&tool::full_name(&tool::spell(server), &tool::spell(name))),
            outcome: match field(fields, "status")?.as_str() {
                "completed" => Ok(text),
                "failed" => Err(text.trim_start_matches("Task failed: ").to_owned()),
                // A task that was stopped or lost may still have done its work.
                _ => return None,
            },
        })
    };
    notifications.filter_map(ending).collect()
}

fn field(fields: &str, name: &str) -> Option<String> {
    let (_, rest) = fields.split_once(&format!("<{name}>"))?;
    let text = rest.split_once(&format!("</{name}>"))?.0.trim_matches('\n');
    let text = text.replace("&lt;", "<").replace("&gt;", ">");
    Some(text.replace("&amp;", "&"))
}

/// A notification joins a result's blocks with line breaks. This parts the first that is JSON from the others.
pub fn blocks(text: &str) -> Vec<&str> {
    let mut starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let parts = starts
        .find(|at| text[*at..].starts_with(['{', '[']))
        .and_then(|start| {
            let (before, rest) = text.split_at(start);
            let mut values =
                serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
            values.next()?.ok()?;
            let (json, after) = rest.split_at(values.byte_offset());
            (after.is_empty() || after.starts_with('\n')).then_some([before, json, after])
        });
    parts.map_or(vec![text], Vec::from)
}
