//! A command as a policy names it: the program, its subcommands in order, and flags in any place.

use crate::model::Run;
use crate::model::text::wildcard;

pub struct CommandPattern {
    program: String,
    subcommands: Vec<String>,
    flags: Vec<String>,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Result<Self, (String, &'static str)> {
        let mut words = text
            .split_whitespace()
            .filter(|word| *word != "--")
            .map(|word| word.trim_start_matches("./").to_owned());
        let program = words
            .next()
            .filter(|program| !program.starts_with('-') && !program.contains('='));
        let Some(program) = program.filter(|_| {
            !text.ends_with(":*") && !text.contains(['|', ';', '&', '<', '>', '"', '\'', '(', '$'])
        }) else {
            let help = "Write one program with its subcommands and flags, such as `git push --force`, and several as a list.";
            return Err((format!("`{text}` can match no command"), help));
        };
        let (flags, subcommands) = words.partition(|word| word.len() > 1 && word.starts_with('-'));
        let program = program
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or("")
            .trim_end_matches(".exe")
            .to_owned();
        Ok(Self {
            program,
            subcommands,
            flags,
        })
    }

    pub fn matches(&self, run: &Run) -> bool {
        let mut operands = run
            .operands
            .iter()
            .map(|(word, is_doubtful)| (word.trim_start_matches("./"), *is_doubtful));
        // A subcommand is the next operand, past any that may be an option's value.
        let mut is_next = |wanted: &String| {
            let next = operands.find(|(word, is_doubtful)| !is_doubtful || wildcard(wanted, word));
            next.is_some_and(|(word, _)| wildcard(wanted, word))
        };
        // In `python -m pytest`, the word after a flag is that flag's value.
        let is_value = |wanted: &String| {
            run.options
                .iter()
                .any(|(name, value)| self.flags.contains(name) && value.as_ref() == Some(wanted))
        };
        // `python` is also `python3.12`.
        let unversioned = run
            .program
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        (wildcard(&self.program, &run.program) || self.program == unversioned)
            && self
                .subcommands
                .iter()
                .all(|wanted| is_value(wanted) || is_next(wanted))
            && self.flags.iter().all(|flag| has_flag(run, flag))
    }
}

fn has_flag(run: &Run, flag: &str) -> bool {
    let has = |wanted: &str| run.options.iter().any(|(name, _)| wildcard(wanted, name));
    match flag.split_once('=') {
        Some((name, value)) => {
            run.arguments.iter().any(|word| wildcard(flag, word))
                || run
                    .arguments
                    .windows(2)
                    .any(|pair| pair[0] == name && wildcard(value, &pair[1]))
        }
        None if flag.starts_with("--") => has(flag),
        // Either letters, as in `rm -rf`, or one name, as in `find -delete`.
        None => {
            (flag.len() > 3 && run.arguments.iter().any(|word| word == flag))
                || flag
                    .chars()
                    .skip(1)
                    .all(|letter| has(&format!("-{letter}")))
        }
    }
}
