//! Has the client pass the output of every command through a program.

use std::fs::File;
use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};

use crate::sys::variable;

/// The client runs the text of this file in each command's own shell, before the command.
const FILE: &str = "CLAUDE_ENV_FILE";

/// `command` filters the program that is named after a `--`, or else its input.
pub fn install(command: &[String]) -> Result<()> {
    ensure!(
        cfg!(unix),
        "output cannot be filtered on Windows. Use WSL to hide values."
    );
    let path = variable(FILE).with_context(|| {
        format!("Claude Code has not set {FILE}. Update it, and start a new session.")
    })?;
    let append = || {
        let (text, mut present) = (shell_text(command), Vec::new());
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        file.read_to_end(&mut present)?;
        if String::from_utf8_lossy(&present).contains(&text) {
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

/// The shell starts itself again under the filter, which leaves traps, `wait`, `$!` and `exec` to the command. The
/// variable keeps that second shell, and any further copy of this text, from doing so again. It is set anew so that
/// it is not exported to a client that the command starts.
fn shell_text(command: &[String]) -> String {
    let quote = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let words: Vec<String> = command.iter().map(|word| quote(word)).collect();
    let (program, filter) = (words.first().map_or("''", String::as_str), words.join(" "));
    // Left in the background, the filter is not among what `wait` waits for. `eval` spares other shells the syntax.
    let fallback = quote(&format!("exec > >({filter} <&0 &) 2>&1"));
    format!(
        r#"if [ -z "${{HOOKGATE_FILTERED-}}" ] && [ -x {program} ]; then
  export HOOKGATE_FILTERED=1
  if [ -n "${{BASH_EXECUTION_STRING-}}" ]; then
    if shopt -q login_shell; then set -- -l; else set --; fi
    exec {filter} -- "$BASH" "$@" -c "$BASH_EXECUTION_STRING" "$0"
  elif [ -n "${{ZSH_EXECUTION_STRING-}}" ]; then
    if [[ -o login ]]; then set -- -l; else set --; fi
    exec {filter} -- "${{ZSH_ARGZERO#-}}" "$@" -c "$ZSH_EXECUTION_STRING"
  fi
  eval {fallback}
fi
if [ -n "${{HOOKGATE_FILTERED-}}" ]; then unset HOOKGATE_FILTERED; HOOKGATE_FILTERED=1; fi
"#
    )
}
