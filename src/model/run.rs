//! A program that a command would start.

use std::path::PathBuf;

use super::Sites;
use super::text::among;

#[derive(Clone, Default)]
pub struct Run {
    /// Without its folder.
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    /// The variables that the command's own text has set for it.
    pub env: Vec<(String, String)>,
    /// Each option on its own, with any value: `-uf` is `-u` and `-f`.
    pub options: Vec<(String, Option<String>)>,
    /// With whether each may really be the value of the option before it.
    pub operands: Vec<(String, bool)>,
    /// Equal for runs of the same words in the same place of the text.
    pub site: usize,
    /// The sites that have succeeded whenever this starts.
    pub after: Sites,
    /// Whether it may change files that its command line does not name.
    pub is_opaque: bool,
}

impl Run {
    /// Also after `--`, which passes options on to a script.
    fn has_word(&self, words: &str) -> bool {
        self.arguments.iter().any(|argument| among(words, argument))
    }

    /// It is known to change nothing, so it needs no fact.
    pub fn is_harmless(&self) -> bool {
        matches!(self.arguments.as_slice(), [_, only] if only == "--help" || only == "--dry-run")
    }

    /// It succeeds without doing its work.
    pub fn is_dry_run(&self) -> bool {
        self.has_word(
            "-h --help --version --no-run --dry-run --collect-only --co --list --listTests",
        )
    }

    /// A formatter or fixer, which finds by itself the files that it changes.
    pub fn rewrites_sources(&self) -> bool {
        let subcommand = self
            .operands
            .iter()
            .map(|(word, _)| word.as_str())
            .find(|word| *word != "run")
            .unwrap_or("");
        let formats = among("black isort rustfmt", &self.program)
            || among("fmt format fix lint:fix", subcommand);
        self.has_word("--fix --write") || (formats && !self.has_word("--check --diff"))
    }
}
