//! Where a program puts the content that it reads.

use std::collections::HashSet;
use std::path::PathBuf;

use hookgate_core::{Access, Exposure};

use super::Invocation;
use crate::shell::exposure;
use crate::shell::exposure::Sources;

/// Subcommands with which a program that the table does not know sends files: `aws s3 cp`, `gh gist create`.
const SENDING: &[&str] = &["cp", "copy", "copyto", "scp", "upload", "gist", "s3"];

/// What one run has taken in.
#[derive(Default)]
pub struct Intake {
    /// Where the run's own touches start.
    pub first_touch: usize,
    /// The program was given files, so it leaves standard input alone unless that is one of them.
    pub skips_input: bool,
    /// What has come through the pipes that the program names.
    pub piped: Sources,
    /// What the program prints in any case: its arguments, or the output of programs that it starts.
    pub printed: Sources,
}

pub fn exposure_by_table(call: &Invocation) -> Exposure {
    let sends = || {
        let mut start = call.args.operands.iter().take(2);
        start.any(|word| SENDING.contains(&word.as_str())) || call.args.has(&["--body-file"])
    };
    match () {
        () if call.args.is("prints") => Exposure::Prints,
        () if call.args.is("copies") || (!call.args.line.is_listed && sends()) => Exposure::Copies,
        () => Exposure::None,
    }
}

/// What `read` reads is only used, whatever the program does with other files.
pub fn only_uses(call: &mut Invocation, read: impl FnOnce(&mut Invocation)) {
    let first = call.shell.effects.touches.len();
    read(call);
    exposure::take_sources(call.shell, first, Some(call.run), |_| false);
}

pub fn written_paths(call: &Invocation) -> HashSet<PathBuf> {
    call.shell.effects.touches[call.intake.first_touch..]
        .iter()
        .filter(|touch| touch.run == Some(call.run) && touch.access == Access::Write)
        .map(|touch| touch.path.clone())
        .collect()
}

/// Whether the program keeps only what stands before each line's `=`, as in the usual ways to list a dotenv file's
/// keys.
fn drops_values(call: &Invocation) -> bool {
    let args = &call.args;
    let is = |names, wanted: &str| args.value(names).is_some_and(|value| value == wanted);
    let script = args.operands.first().map_or("", String::as_str);
    match args.line.handler {
        "cut" => {
            is(&["-d", "--delimiter"], "=")
                && is(&["-f", "--fields"], "1")
                && !args.has(&["--complement"])
        }
        "awk" => {
            let action = script.split_once('{').map_or("", |(_, action)| action);
            is(&["-F", "--field-separator"], "=") && action.replace(' ', "") == "print$1}"
        }
        "sed" => {
            let rest = ["s/=.*/", "s/=.*$/"]
                .iter()
                .find_map(|start| script.strip_prefix(start));
            let text = rest.and_then(|rest| rest.trim_end_matches('g').strip_suffix('/'));
            !args.has(&["-e", "--expression", "-f", "--file"])
                && text.is_some_and(|text| !text.contains(['&', '\\', '/']))
        }
        "grep" => {
            let is_key = |c: char| c.is_ascii_alphanumeric() || "[]_-+*".contains(c);
            let key = script.trim_end_matches('=').strip_prefix('^');
            let key = key.map(|key| key.replace("[^=]", "").replace("[^#=]", ""));
            args.has(&["-o", "--only-matching"])
                && !args.has(&["-e", "--regexp", "-f", "--file"])
                && key.is_some_and(|key| {
                    key.replace("\\w", "")
                        .replace("\\+", "")
                        .chars()
                        .all(is_key)
                })
        }
        _ => false,
    }
}

/// Passes what was read on to the output, or notes that it has been copied.
pub fn deliver(call: &mut Invocation) {
    let (exposure, written) = (call.exposure, written_paths(call));
    let mut sources = exposure::take_sources(
        call.shell,
        call.intake.first_touch,
        Some(call.run),
        |path| {
            // A file that is edited in place keeps its content to itself.
            exposure == Exposure::Copies
                || (exposure == Exposure::Prints && !written.contains(path))
        },
    );
    sources.add(&call.intake.piped);
    if !call.intake.skips_input {
        sources.add(&call.input.stream.sources);
    }
    if drops_values(call) {
        sources = exposure::without_dotenv(call.shell, &sources);
    }
    // A download stays one through `gunzip` and `tee`.
    if exposure != Exposure::None {
        call.intake.printed.add(&sources.without_reads());
    }
    match exposure {
        Exposure::None => {}
        Exposure::Prints if written.is_empty() => call.intake.printed.add(&sources),
        _ => exposure::expose(call.shell, &sources, Exposure::Copies),
    }
    call.output.sources = std::mem::take(&mut call.intake.printed);
}
