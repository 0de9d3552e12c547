//! A program that a command would start.

use std::path::PathBuf;
use std::sync::Arc;

use crate::RunIds;

/// Programs that are known to answer `--help` and do nothing else. A team's own script may ignore the flag.
#[rustfmt::skip]
const WITH_HELP: &[&str] = &[
    "git", "gh", "glab", "npm", "npx", "cargo", "go", "uv", "pip", "poetry", "twine", "gem", "make",
    "docker", "podman", "kubectl", "helm", "terraform", "tofu", "pulumi", "gcloud", "az", "alembic",
    "prisma", "drizzle-kit", "flyway", "goose", "sqlx", "rails", "vercel", "netlify", "fly",
    "flyctl", "wrangler", "rm", "rsync",
];
/// The commands that are known to change nothing under `--dry-run`.
#[rustfmt::skip]
const WITH_DRY_RUN: &[&str] = &[
    "git:add", "git:clean", "git:commit", "git:fetch", "git:mv", "git:push", "git:rm",
    "npm:publish", "pnpm:publish", "bun:publish", "cargo:publish", "uv:publish", "poetry:publish",
    "kubectl:apply", "kubectl:create", "kubectl:delete", "helm:install", "helm:upgrade",
    "helm:uninstall", "wrangler:deploy", "make", "rsync",
];
/// With any of these options, a program is taken to succeed without doing its work.
#[rustfmt::skip]
const IDLE: &[&str] = &[
    "--help", "-help", "-?", "--no-run", "--dry-run", "--dryrun", "--collect-only", "--co",
    "--list", "--listTests",
];
/// Programs, and further options with which they succeed without doing their work.
#[rustfmt::skip]
const IDLE_FOR: &[(&[&str], &[&str])] = &[
    (&["cargo", "go", "jest", "vitest", "mocha", "rspec", "phpunit", "pytest", "tox", "mvn", "mvnw", "gradle",
       "gradlew", "ruff", "mypy", "eslint", "tsc"], &["-h", "--version"]),
    (&["pytest"], &["-V", "--fixtures", "--markers", "--setup-only", "--setup-plan"]),
    (&["make", "just", "rsync", "git:push", "git:add", "git:clean", "git:rm", "git:mv"], &["-n",
       "--just-print"]),
    (&["pg_dump", "pg_dumpall", "pg_restore", "psql", "mysql", "mysqldump"], &["-V"]),
];
/// For these programs, a bare `-h` is not help.
const HUMAN_READABLE: &[&str] = &["df", "du", "free", "ls", "rsync", "sort", "tar"];
#[rustfmt::skip]
const BYSTANDERS: &[&str] = &[
    "cd", "pushd", "popd", "export", "unset", "set", "source", ".", "mkdir", "echo", "printf",
    "true", "cat", "head", "tail", "tee",
];

#[derive(Clone, Default)]
pub struct Run {
    /// The program's name, without its folder.
    pub program: String,
    /// The program as it was written.
    pub path: String,
    pub arguments: Vec<String>,
    /// The run that starts this one from its own words: `npx` for `npx prisma`, `python` for `python manage.py`.
    pub runner: Option<Arc<Run>>,
    /// Whether the table of programs knows what the program does with its operands.
    pub is_listed: bool,
    pub cwd: PathBuf,
    /// The variables that the command's own text has set for the run.
    pub env: Vec<(String, String)>,
    /// Each option on its own, with any value: `-uf` is `-u` and `-f`.
    pub options: Vec<(String, Option<String>)>,
    /// How many of the options come before the subcommand.
    pub global_options: usize,
    /// Each operand, and whether a later one may be meant in its place. That holds for a file, and for a word that may
    /// be the value of the option before it.
    pub operands: Vec<(String, bool)>,
    /// How many of the operands after the subcommand come before `--`.
    pub dashes: Option<usize>,
    /// The folders that the run removes, or empties with a `*`.
    pub removes: Vec<PathBuf>,
    /// The run deletes or replaces something, or is a subcommand of git that can.
    pub may_discard: bool,
    /// The program or its code is text that the command has just downloaded.
    pub runs_download: bool,
    /// The program runs in a container or on another machine.
    pub is_remote: bool,
    /// What is known of the run's standard input and its `.sql` files, if the policy names the program.
    pub input: String,
    /// Runs of the same words in the same place of the text share an id, whichever branch of the script reaches them.
    pub id: usize,
    /// The runs that must have succeeded for this one to start.
    pub after: RunIds,
    /// Whether the run may change files that its command line does not name.
    pub is_opaque: bool,
}

/// Whether the program's arguments may be the very text that it writes.
pub fn writes_arguments(program: &str) -> bool {
    const WRITERS: &[&str] = &[
        "echo", "printf", "sed", "perl", "awk", "python", "python3", "node", "ruby", "sh", "bash",
        "zsh", "jq", "sd",
    ];
    WRITERS.contains(&program)
}

impl Run {
    pub fn program_at(path: &str) -> &str {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        name.trim_end_matches(".exe").trim_end_matches(".cmd")
    }

    /// Whether the run is of this program, or of this `program:subcommand`.
    pub fn is_named(&self, name: &str) -> bool {
        match name.split_once(':') {
            Some((program, subcommand)) => {
                program == self.program
                    && self
                        .operands
                        .first()
                        .is_some_and(|(word, _)| word == subcommand)
            }
            None => name == self.program,
        }
    }

    pub fn is_one_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.is_named(name))
    }

    /// Whether any of these words is an argument. Those after `--` count too, since it passes options on to a script.
    fn has_word(&self, words: &[&str]) -> bool {
        self.arguments
            .iter()
            .any(|argument| words.contains(&argument.as_str()))
    }

    fn has_option(&self, names: &[&str]) -> bool {
        self.options
            .iter()
            .any(|(name, value)| names.contains(&name.as_str()) && value.is_none())
    }

    /// Whether the run is known to change nothing, so that it needs no fact.
    pub fn is_harmless(&self) -> bool {
        let is_dry = (self.has_option(&["--dry-run"])
            && !self.has_word(&["--no-dry-run", "false", "none"]))
            || self.has_word(&["--dry-run=client", "--dry-run=server"]);
        // Another option may take it for a value.
        let is_help = self.has_option(&["--help"]) && self.options.len() == 1;
        (is_dry && self.is_one_of(WITH_DRY_RUN)) || (is_help && self.is_one_of(WITH_HELP))
    }

    /// Whether the run may succeed without doing its work.
    pub fn is_dry_run(&self) -> bool {
        let is_idle = |(index, word): (usize, &String)| {
            // `pg_dump -h HOST` and `helm upgrade --version 2` do their work.
            let is_bare = self
                .arguments
                .get(index + 1)
                .is_none_or(|next| next.starts_with('-'));
            match word.as_str() {
                "-h" => is_bare && !self.is_one_of(HUMAN_READABLE),
                "--version" => is_bare,
                _ => {
                    IDLE.contains(&word.as_str())
                        || word
                            .strip_prefix("--dry-run=")
                            .is_some_and(|how| !["none", "false"].contains(&how))
                }
            }
        };
        let mut runners =
            std::iter::successors(self.runner.as_deref(), |run| run.runner.as_deref());
        self.arguments.iter().enumerate().any(is_idle)
            || IDLE_FOR.iter().any(|(names, options)| {
                self.is_one_of(names) && (self.has_word(options) || self.has_option(options))
            })
            || runners
                .any(|runner| runner.is_listed && runner.has_option(&["-h", "--help", "--version"]))
    }

    /// The SQL statements in its arguments and its input.
    pub fn sql(&self) -> Vec<String> {
        // The value is attached in `--command=…` and `-e…`.
        let values = self.options.iter().filter_map(|(_, value)| value.as_ref());
        let values = values.filter(|value| !self.arguments.contains(value));
        let texts = self.arguments.iter().chain(values).chain([&self.input]);
        texts
            .flat_map(|text| crate::sql::statements(text))
            .collect()
    }

    /// Whether this run starts `inner`, as `uv run pytest` starts `pytest`.
    pub fn starts(&self, inner: &Self) -> bool {
        let before = self.arguments.strip_suffix(inner.arguments.as_slice());
        before
            .and_then(<[String]>::last)
            .is_some_and(|word| word.contains(&inner.program))
    }

    /// Whether the run only prepares for another command, or shows that command's output.
    pub fn is_bystander(&self) -> bool {
        BYSTANDERS.contains(&self.program.as_str())
    }

    /// Whether the run is a formatter or fixer, which finds by itself the files that it changes.
    pub fn rewrites_sources(&self) -> bool {
        let subcommand = self
            .operands
            .iter()
            .map(|(word, _)| word.as_str())
            .find(|word| *word != "run")
            .unwrap_or("");
        let formats = ["black", "isort", "rustfmt"].contains(&self.program.as_str())
            || ["fmt", "format", "fix", "lint:fix"].contains(&subcommand);
        self.has_word(&["--fix", "--write"]) || (formats && !self.has_word(&["--check", "--diff"]))
    }
}
