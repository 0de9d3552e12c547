//! A command as a policy names it: the program, its subcommands in order, and flags in any place.

use std::cell::OnceCell;

use super::synonyms;
use crate::Run;
use crate::text::wildcard;

/// These two stand for whole kinds of programs. No pattern that is parsed holds a `|`.
const DISCARDING: &str = "|discarding";
const RUNNING_DOWNLOAD: &str = "|running-download";

pub struct CommandPattern {
    /// The program's name.
    program: String,
    /// What follows the program.
    rest: String,
    /// All the words, with the program first. They are split only for a run that may match.
    words: OnceCell<Vec<String>>,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let words = Vec::from_iter(text.split_whitespace());
        let has_program = words
            .first()
            .is_some_and(|program| !program.starts_with('-') && !program.contains('='));
        if !has_program
            || text.ends_with(":*")
            || text.contains(['|', ';', '&', '<', '>', '"', '\'', '(', '$'])
        {
            let help = "Write one program with its subcommands and flags, such as `git push --force`, and several as a list.";
            return Err((format!("`{text}` can match no command"), help));
        }
        let program = match Run::program_at(words[0]) {
            "." => "source",
            name => name,
        };
        Ok(Self::new(&format!("{program} {}", words[1..].join(" "))))
    }

    /// The text must be as [`Self::parse`] would leave it.
    pub(super) fn new(text: &str) -> Self {
        let (program, rest) = text.split_at(
            text.bytes()
                .position(|byte| byte == b' ')
                .unwrap_or(text.len()),
        );
        Self {
            program: program.into(),
            rest: rest.into(),
            words: OnceCell::new(),
        }
    }

    fn words(&self) -> &[String] {
        self.words.get_or_init(|| {
            [&*self.program]
                .into_iter()
                .chain(self.rest.split_whitespace())
                .map(str::to_owned)
                .collect()
        })
    }

    /// Matches the runs of any program that could break this `require`, if it is about nothing else.
    pub(super) fn breaking(require: &str) -> Option<Self> {
        let program = match require.trim() {
            "!command.loses_work" => DISCARDING,
            "!command.runs_download" => RUNNING_DOWNLOAD,
            _ => return None,
        };
        Some(Self::new(program))
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = &str> {
        alternatives(&self.program)
    }

    /// The words after the program that are not flags.
    pub(super) fn subcommands(&self) -> impl Iterator<Item = &String> {
        self.words()[1..].iter().filter(|word| !is_flag(word))
    }

    pub fn matches(&self, run: &Run) -> bool {
        match self.program.as_str() {
            DISCARDING => run.may_discard,
            RUNNING_DOWNLOAD => run.runs_download,
            _ if run.runner.is_none() && !self.programs().any(|wanted| is_program(wanted, run)) => {
                false
            }
            _ => matches(self.words(), run),
        }
    }

    /// Whether it names the run, or the runner of an unknown program. `dotenv` does not cover `dotenv -- cat`.
    pub fn covers(&self, run: &Run) -> bool {
        let mut runners = std::iter::successors(run.runner.as_deref(), |run| run.runner.as_deref());
        self.matches(run) || (!run.is_listed && runners.any(|runner| self.matches(runner)))
    }
}

pub(super) fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// The words of `{rm,prune}`, or else the word itself.
fn alternatives(word: &str) -> impl Iterator<Item = &str> {
    let list = word
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let list = list.filter(|list| list.contains(','));
    list.unwrap_or(word)
        .split(move |c| c == ',' && list.is_some())
}

pub(super) fn is_same_word(wanted: &str, word: &str) -> bool {
    let word = word.trim_start_matches("./");
    alternatives(wanted).any(|wanted| wildcard(wanted.trim_start_matches("./"), word))
}

/// The words name the run alone, or start with its runner: `uv run pytest -x`, `python manage.py migrate --fake`.
fn matches(words: &[String], run: &Run) -> bool {
    (0..words.len()).any(|start| {
        (start == 0 || run.runner.is_some())
            && alternatives(&words[start]).any(|wanted| is_program(wanted, run))
            && (start == 0
                || run
                    .runner
                    .as_ref()
                    .is_some_and(|runner| matches(&words[..start], runner)))
            && has_arguments(&words[start + 1..], run)
    })
}

fn is_program(wanted: &str, run: &Run) -> bool {
    let wanted = wanted.trim_start_matches("./");
    // `python` is also `python3.12`.
    let unversioned = run
        .program
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match wanted.contains('/') {
        true => is_same_word(wanted, &run.path) || wildcard(&format!("*/{wanted}"), &run.path),
        false => wildcard(wanted, &run.program) || wanted == unversioned,
    }
}

fn after_dashes(words: &[String]) -> (&[String], Option<&[String]>) {
    match words.iter().position(|word| word == "--") {
        Some(at) => (&words[..at], Some(&words[at + 1..])),
        None => (words, None),
    }
}

fn has_arguments(wanted: &[String], run: &Run) -> bool {
    let (wanted, wanted_last) = after_dashes(wanted);
    let last = after_dashes(&run.arguments).1;
    let mut operands = run.operands.iter().enumerate();
    // A subcommand is the next operand, past any that may be an option's value.
    let mut is_next = |wanted: &str, may_skip: bool| {
        operands.by_ref().find_map(|(index, (word, is_doubtful))| {
            let is_it = is_same_word(wanted, word)
                || (index == 0 && synonyms::is_same_subcommand(run, wanted, word));
            (is_it || !(*is_doubtful || may_skip)).then_some(is_it)
        }) == Some(true)
    };
    // In `git -C x branch`, `-C` is not the flag of `git branch`.
    let has_subcommand = wanted.iter().any(|word| !is_flag(word));
    let skipped = if run.program == "git" && has_subcommand {
        run.global_options
    } else {
        0
    };
    let options = run
        .options
        .iter()
        .enumerate()
        .filter(|(index, (name, _))| *index >= skipped || name.len() > 2);
    let mut given: Vec<&str> = options.map(|(_, (name, _))| name.as_str()).collect();
    // An unknown program may pass on what follows `--`, as `npm run` does.
    given.extend(
        last.into_iter()
            .flatten()
            .filter(|word| !run.is_listed && is_flag(word))
            .map(String::as_str),
    );

    let mut words = wanted.iter().peekable();
    while let Some(word) = words.next() {
        let is_there = match word.split_once('=') {
            _ if word == "**" => words
                .next_if(|next| !is_flag(next))
                .is_none_or(|next| is_next(next, true)),
            _ if !is_flag(word) => is_next(word, false),
            Some((flag, value)) => {
                has_value(run, flag, value)
                    || run.arguments.iter().any(|given| wildcard(word, given))
            }
            None if takes_value(run, word) && words.peek().is_some_and(|next| !is_flag(next)) => {
                words
                    .next()
                    .is_some_and(|value| has_value(run, word, value))
            }
            None => {
                words
                    .next_if(|next| !is_flag(next) && has_value(run, word, next))
                    .is_some()
                    || has_flag(run, word, &given)
            }
        };
        if !is_there {
            return false;
        }
    }
    wanted_last.is_none_or(|wanted| {
        last.is_some_and(|last| {
            wanted
                .iter()
                .all(|wanted| last.iter().any(|word| is_same_word(wanted, word)))
        })
    })
}

/// Whether the run gives this flag the next word for a value, so that the pattern must mean the same.
fn takes_value(run: &Run, flag: &str) -> bool {
    let mut options = run.options.iter().skip(run.global_options);
    let valued =
        options.find(|(name, value)| value.is_some() && has_synonym_in(run, flag, &[name]));
    valued.is_some_and(|(name, _)| run.arguments.contains(name))
}

/// Whether the option has this value, as in `--env prod`, `--env=prod` and `-eprod`.
fn has_value(run: &Run, flag: &str, wanted: &str) -> bool {
    let known = run
        .options
        .iter()
        .filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let adjacent = run.arguments.iter().zip(run.arguments.iter().skip(1));
    known
        .chain(adjacent)
        .any(|(name, value)| is_same_word(wanted, value) && has_synonym_in(run, flag, &[name]))
}

fn has_flag(run: &Run, flag: &str, given: &[&str]) -> bool {
    // A word with one dash is either letters, as in `rm -rf`, or one name, as in `find -delete`.
    let may_be_letters = flag.len() > 2 && !flag.starts_with("--");
    has_synonym_in(run, flag, given)
        || (may_be_letters
            && (after_dashes(&run.arguments)
                .0
                .iter()
                .any(|word| word == flag)
                || flag
                    .chars()
                    .skip(1)
                    .all(|letter| has_synonym_in(run, &format!("-{letter}"), given))))
}

fn has_synonym_in(run: &Run, flag: &str, given: &[&str]) -> bool {
    // Go's programs take `-auto-approve` and `--auto-approve` alike.
    let is_it = |word: &&str| {
        wildcard(flag, word)
            || (flag.len() > 3
                && is_flag(word)
                && word.trim_start_matches('-') == flag.trim_start_matches('-'))
    };
    given.iter().any(is_it) || synonyms::has_flag(run, flag, given)
}
