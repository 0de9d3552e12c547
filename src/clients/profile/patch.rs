//! The patches that GPT models write, as the calls that would make the same changes one file at a time.

use anyhow::{Result, ensure};
use hookgate_core::text::quote;
use serde_json::json;

use super::Tool;
use crate::clients::Unjudged;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Update,
    Delete,
    Move,
}

const HEADERS: [(&str, Operation); 4] = [
    ("*** Add File:", Operation::Add),
    ("*** Update File:", Operation::Update),
    ("*** Delete File:", Operation::Delete),
    ("*** Move to:", Operation::Move),
];

struct Section<'a> {
    kind: Operation,
    path: &'a str,
    lines: Vec<&'a str>,
}

impl Section<'_> {
    /// The lines of context and the lines with this mark, without their marks.
    fn text(&self, mark: char) -> String {
        let lines = self
            .lines
            .iter()
            .filter_map(|line| line.strip_prefix([' ', mark]));
        lines.flat_map(|line| [line, "\n"]).collect()
    }
}

pub fn tools(patch: &str) -> Result<Vec<Tool>> {
    let mut sections: Vec<Section> = Vec::new();
    for line in patch.lines() {
        // Some clients accept an indented header, so such a line is never passed over as context.
        let header = |(start, kind): (&str, Operation)| {
            Some((kind, line.trim().strip_prefix(start)?.trim()))
        };
        match (HEADERS.into_iter().find_map(header), sections.last_mut()) {
            (Some((kind, path)), _) => sections.push(Section {
                kind,
                path,
                lines: Vec::new(),
            }),
            (None, Some(section)) => section.lines.push(line),
            (None, None) => {}
        }
    }
    ensure!(
        !sections.is_empty(),
        Unjudged(
            "its patch names no file. Start each part with a line such as `*** Update File: PATH`."
        )
    );
    let (mut tools, mut source) = (Vec::new(), "");
    for section in &sections {
        let path = section.path;
        let edit = || {
            let input = json!({"file_path": path, "old_string": section.text('-'), "new_string": section.text('+')});
            Tool::new("Edit", input)
        };
        match section.kind {
            Operation::Add => tools.push(Tool::new(
                "Write",
                json!({"file_path": path, "content": section.text('+')}),
            )),
            Operation::Update => tools.push(edit()),
            Operation::Delete => tools.push(Tool::removal(path)),
            Operation::Move => tools.extend([
                Tool::command(&format!("mv -- {} {}", quote(source), quote(path))),
                edit(),
            ]),
        }
        source = path;
    }
    Ok(tools)
}
