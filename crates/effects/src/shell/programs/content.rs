//! Where a program puts the content that it reads.

use std::collections::HashSet;
use std::path::PathBuf;

use hookgate_core::{Access, Exposure};

use super::Invocation;
use crate::shell::exposure::Sources;

/// Subcommands with which a program that the table does not know sends files: `aws s3 cp`, `gh gist create`.
const SENDING: &[&str] = &["cp", "copy", "copyto", "scp", "upload", "gist", "s3"];

/// What one run has taken in.
#[derive(Default)]
pub struct Intake {
    /// Where the run's own touches start.
    pub first_touch: usize,
    /// It was given files, so it leaves standard input alone unless that is one of them.
    pub skips_input: bool,
    /// What has come through pipes that it names.
    pub piped: Sources,
    /// What it prints in any case: its arguments, or the output of programs that it starts.
    pub printed: Sources,
}

impl Invocation<'_, '_> {
    pub(super) fn exposure_by_table(&self) -> Exposure {
        let sends = || {
            let mut start = self.args.operands.iter().take(2);
            start.any(|word| SENDING.contains(&word.as_str())) || self.args.has(&["--body-file"])
        };
        match () {
            () if self.args.is("prints") => Exposure::Prints,
            () if self.args.is("copies") || (!self.args.line.is_listed && sends()) => {
                Exposure::Copies
            }
            () => Exposure::None,
        }
    }

    /// Notes a word that names where content comes from.
    pub(super) fn takes_from(&mut self, word: &str) {
        self.intake.skips_input = true;
        if ["-", "/dev/stdin", "/dev/fd/0"].contains(&word) {
            self.intake.piped.add(&self.input.stream.sources);
        } else if word.starts_with("/dev/fd/")
            && let Some(pipe) = self.shell.overlay.written(word.as_ref())
        {
            self.intake.piped.add(&pipe.sources);
        }
    }

    /// What `read` reads is only used, whatever the program does with other files.
    pub(super) fn only_uses(&mut self, read: impl FnOnce(&mut Self)) {
        let first = self.shell.effects.touches.len();
        read(self);
        self.shell.take_sources(first, Some(self.run), |_| false);
    }

    pub(super) fn written_paths(&self) -> HashSet<PathBuf> {
        self.shell.effects.touches[self.intake.first_touch..]
            .iter()
            .filter(|touch| touch.run == Some(self.run) && touch.access == Access::Write)
            .map(|touch| touch.path.clone())
            .collect()
    }

    /// Whether it keeps only what stands before each line's `=`, as in the usual ways to list a dotenv file's keys.
    fn drops_values(&self) -> bool {
        let args = &self.args;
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
    pub(super) fn deliver(&mut self) {
        let (exposure, written) = (self.exposure, self.written_paths());
        let mut sources =
            self.shell
                .take_sources(self.intake.first_touch, Some(self.run), |path| {
                    // A file that is edited in place keeps its content to itself.
                    exposure == Exposure::Copies
                        || (exposure == Exposure::Prints && !written.contains(path))
                });
        sources.add(&self.intake.piped);
        if !self.intake.skips_input {
            sources.add(&self.input.stream.sources);
        }
        if self.drops_values() {
            sources = self.shell.without_dotenv(&sources);
        }
        // A download stays one through `gunzip` and `tee`.
        if exposure != Exposure::None {
            self.intake.printed.add(&sources.without_reads());
        }
        match exposure {
            Exposure::None => {}
            Exposure::Prints if written.is_empty() => self.intake.printed.add(&sources),
            _ => self.shell.expose(&sources, Exposure::Copies),
        }
        self.output.sources = std::mem::take(&mut self.intake.printed);
    }
}
