//! The effects of Claude Code's own tools.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Access, Advice, Effects, Extent, Setting, Walk, looks_like_file, mcp, shell};
use crate::pathname;
use crate::protocol::Call;

/// Fails where the call cannot be judged.
pub fn of(call: &Call, setting: &Setting) -> Result<Effects> {
    let Setting { cwd, root, .. } = *setting;
    let text =
        |field: &str| call.input.text(field).with_context(|| format!("the call has no `{field}`. Send it as text."));
    let mut effects = Effects::default();
    let (field, accesses): (&str, &[Access]) = match call.tool.full_name() {
        "Read" => ("file_path", &[Access::Read]),
        "Write" => ("file_path", &[Access::Write]),
        // An edit shows Claude the text around it.
        "Edit" | "MultiEdit" => ("file_path", &[Access::Write, Access::Read]),
        "NotebookEdit" => ("notebook_path", &[Access::Write, Access::Read]),
        "Bash" => return shell::bash(&text("command")?, setting),
        // Monitor can also watch a socket, with no command.
        "Monitor" => return shell::bash(&text("command").unwrap_or_default(), setting),
        "PowerShell" => return shell::powershell(&text("command")?, setting),
        "Grep" => return Ok(grep(call, cwd)),
        _ if call.tool.is_mcp() => return Ok(mcp::effects(call, cwd, root)),
        // Glob is among these: listing a name is not reading.
        _ => return Ok(effects),
    };
    for path in spellings(&text(field)?, cwd) {
        accesses.iter().for_each(|access| effects.touch(*access, &path, Extent::File));
    }
    Ok(effects)
}

/// The files that a prompt attaches: `@path`, `@"a path"` and `@path#L10-20`.
pub fn mentions(prompt: &str, cwd: &Path) -> Effects {
    let mut effects = Effects::default();
    let starts_word =
        |at: &usize| prompt[..*at].chars().next_back().is_none_or(|c| !c.is_ascii_graphic() && !c.is_alphanumeric());
    for at in prompt.match_indices('@').map(|(at, _)| at).filter(starts_word) {
        let rest = &prompt[at + 1..];
        let word = rest
            .strip_prefix('"')
            .map_or_else(|| rest.split(char::is_whitespace).next(), |quoted| quoted.split('"').next());
        let word =
            word.and_then(|word| word.split('#').next()).unwrap_or("").trim_end_matches(|c: char| !c.is_alphanumeric());
        for path in spellings(word, cwd).iter().filter(|path| !word.is_empty() && looks_like_file(word, path)) {
            effects.touch(Access::Read, path, Extent::File);
        }
    }
    effects
}

/// The path, and what it would be on Windows. A server or a mounted drive may well read it that way.
pub(super) fn spellings(text: &str, cwd: &Path) -> Vec<PathBuf> {
    let mut paths = vec![pathname::absolute(text, cwd)];
    if text.contains('\\') && !cfg!(windows) {
        paths.push(pathname::absolute(&text.replace('\\', "/"), cwd));
    }
    paths
}

/// The client runs ripgrep with hidden files included. A `glob` overrides the ignore files.
fn grep(call: &Call, cwd: &Path) -> Effects {
    let globs = call.input.text("glob").unwrap_or_default();
    let globs = globs.split_whitespace().flat_map(|word| word.split(move |c| c == ',' && !word.contains('{')));
    let walk = Walk {
        obeys_git: true,
        obeys_dot_ignore: true,
        globs: globs.filter(|glob| !glob.is_empty()).chain(["!.git"]).map(str::to_owned).collect(),
        types: call.input.text("type").into_iter().collect(),
        advice: Advice::GrepTool,
        ..Walk::default()
    };
    let mut effects = Effects::default();
    for path in spellings(&call.input.text("path").unwrap_or_default(), cwd) {
        effects.touch(Access::Read, &path, Extent::Tree(walk.clone()));
    }
    effects
}
