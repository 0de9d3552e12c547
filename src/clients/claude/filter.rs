//! Has the client run a text before every command.

use std::fs::File;
use std::io::{Read, Write};

use anyhow::{Context, Result};
use hookgate_host::variable;

/// The client runs the text of this file in each command's own shell, before the command.
const FILE: &str = "CLAUDE_ENV_FILE";

pub fn install(text: &str) -> Result<()> {
    let path = variable(FILE).with_context(|| {
        format!("Claude Code has not set {FILE}. Update it, and start a new session.")
    })?;
    let append = || {
        let mut present = Vec::new();
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        file.read_to_end(&mut present)?;
        if String::from_utf8_lossy(&present).contains(text) {
            return Ok(());
        }
        let line_end: &[u8] = if present.last().is_none_or(|last| *last == b'\n') {
            b""
        } else {
            b"\n"
        };
        file.write_all(&[line_end, text.as_bytes()].concat())
    };
    append().with_context(|| format!("cannot write {}. Start a new session", path.display()))
}
