//! The record of each run, by which a policy chooses it.

use std::collections::BTreeSet;

use hookgate_core::Run;

use super::table::Arguments;
use super::{Invocation, RUN_BYTES, Use, path_use};
use crate::shell::budget::{STRING_BYTES, weight};
use crate::shell::exposure::untagged;
use crate::shell::state::{State, Status};
use crate::shell::{Shell, Sites};

impl Shell<'_> {
    /// Notes that a run of these words starts now, and returns its site.
    pub(in crate::shell) fn record(&mut self, run: Run, words: &[String], state: &State) -> usize {
        let sites = self.sites.len();
        let site = *self
            .sites
            .entry((self.place, words.to_vec()))
            .or_insert(sites);
        self.effects.runs.push(Run {
            site,
            after: state.clone().with(Status::open()).proved,
            env: state.exports(),
            cwd: state.env.cwd.clone(),
            is_remote: self.is_remote,
            ..run
        });
        site
    }

    /// A builtin counts as a run only for a policy that names it. Returns what its success proves.
    pub(in crate::shell) fn record_builtin(
        &mut self,
        name: &str,
        words: &[String],
        state: &State,
    ) -> Sites {
        let world = self.world;
        if !world.context.protected.names_program(name)
            || !world
                .budget
                .spend(RUN_BYTES + 3 * weight(words) + state.weight())
            || !world
                .budget
                .spend(words.iter().map(|word| option_weight(word)).sum())
        {
            return Sites::default();
        }
        // A declaration was assigned when its word was expanded, which left `NAME=`.
        let whole = |word: &String| match word.strip_suffix('=') {
            Some(variable) => format!("{word}{}", state.first(variable)),
            None => word.clone(),
        };
        let arguments: Vec<String> = words[1..].iter().map(whole).collect();
        if !world.budget.spend(3 * weight(&arguments)) {
            return Sites::default();
        }
        let run = describe(name, &arguments, &Arguments::parse(name, &arguments));
        Sites::of(self.record(run, words, state))
    }
}

impl Invocation<'_, '_> {
    /// Reading a pipe or a file takes time, so it is done only for a program that the policy names.
    pub(super) fn note_input(&mut self) {
        let world = self.shell.world;
        let values = self
            .args
            .options
            .iter()
            .filter_map(|given| given.value.as_ref());
        let scripts = self.words.iter().chain(values);
        let scripts = scripts.filter(|word| word.ends_with(".sql") && !self.shell.is_remote);
        let mut files = Vec::from_iter(scripts.cloned().collect::<BTreeSet<_>>());
        files.extend(self.input.is_given.then(|| "-".to_owned()));
        if !files.is_empty()
            && world
                .context
                .protected
                .reads_input_of(&self.shell.effects.runs[self.run])
        {
            let text = |file: String| self.content(&[file]).text(world) + "\n;\n";
            let text: String = files.into_iter().map(text).collect();
            self.shell.effects.runs[self.run].input = untagged(&text);
        }
    }
}

/// Each letter of `-abc` may be an option.
pub fn option_weight(word: &str) -> usize {
    let is_letters = word.starts_with('-') && !word.starts_with("--");
    if is_letters {
        2 * STRING_BYTES * word.len()
    } else {
        0
    }
}

pub fn describe(path: &str, arguments: &[String], args: &Arguments) -> Run {
    let (program, is_listed) = (Run::program_at(path), args.line.is_listed);
    let guessed = args
        .line
        .is_raw()
        .then(|| Arguments::parse_by(args.line.unlisted(), program, arguments));
    let args = guessed
        .as_ref()
        .filter(|_| args.operands.len() == arguments.len())
        .unwrap_or(args);
    let subcommand = args.subcommand.iter().map(|word| (untagged(word), false));
    let operands = args.operands.iter().enumerate().map(|(index, word)| {
        // Files come in any order.
        let is_file = path_use(args.role(index)).is_some_and(|how| how != Use::Maybe);
        (untagged(word), args.doubtful[index] || is_file)
    });
    let options = args.options.iter();
    Run {
        program: untagged(program),
        path: untagged(path),
        arguments: arguments.iter().map(|word| untagged(word)).collect(),
        options: options
            .map(|given| (untagged(&given.name), given.value.as_deref().map(untagged)))
            .collect(),
        global_options: args.global_options,
        operands: subcommand.chain(operands).collect(),
        is_listed,
        ..Run::default()
    }
}

/// Turns a package and its arguments into a command: `prisma@latest -- migrate` is `prisma migrate`.
pub fn name_program(command: &mut Vec<String>) {
    if command.get(1).is_some_and(|word| word == "--") {
        command.remove(1);
    }
    if let Some(package) = command
        .first_mut()
        .filter(|word| !word.starts_with(['.', '/']))
    {
        // A scope's `@` comes first.
        let mut marks = package
            .match_indices(['@', '[', '=', '<', '>', '~'])
            .map(|(at, _)| at);
        let end = marks.find(|at| *at > 0).unwrap_or(package.len());
        package.truncate(end);
    }
}
