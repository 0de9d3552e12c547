//! Works out what a shell command would do, from its text and the file system. It is never run.
//!
//! The text is interpreted on stand-in values. Where a condition cannot be decided, both ways are followed.

mod budget;
mod builtins;
mod conditions;
mod expand;
mod exposure;
pub mod files;
mod flow;
mod inline;
mod overlay;
mod pattern;
mod powershell;
pub mod programs;
mod simple;
mod state;
pub mod stream;
mod syntax;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::process::{Command, Output};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use hookgate_core::{Effects, Exposure, MAX_NESTING, Run, RunIds};
use hookgate_host::process;
use hookgate_host::walk::Unfinished;

pub(super) use self::programs::patched_files;

use self::budget::Budget;
use self::exposure::Sources;
use self::overlay::Overlay;
use self::programs::Handler;
use self::state::{ExitStatus, State};
use self::stream::Io;
use self::syntax::Node;
use super::Context;
use crate::is_or_holds_secret;

/// Stands for text that only running the command would tell. No real argument can hold it.
pub const UNKNOWN: &str = "\0";

const TOO_MANY_FILES: &str = "the folder holds too many files to list in time";

const MAX_COMMAND_BYTES: usize = 1 << 20;

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// What lazily computed output shares with the interpreter.
pub struct World<'a> {
    pub context: &'a Context<'a>,
    git: Handler,
    budget: Budget,
    /// Why the command cannot be judged.
    refusal: OnceCell<String>,
    /// Why some of the files that the command reaches may be unknown.
    doubt: OnceCell<&'static str>,
    /// What each tag on unknown text stands for.
    tags: RefCell<Vec<Sources>>,
    /// The names that walks have found, as opposed to those that the command gives.
    found: RefCell<HashSet<String>>,
}

impl World<'_> {
    fn give_up(&self) {
        let words = "the command reaches too many files or steps to check. Name a smaller folder, or split it up.";
        self.refusal.get_or_init(|| words.into());
    }

    pub fn refuse_walk(&self, cause: Unfinished) {
        match cause {
            Unfinished::OutOfTime => _ = self.doubt.get_or_init(|| TOO_MANY_FILES),
            Unfinished::Blocked(file) => {
                let shown = file
                    .strip_prefix(self.context.root)
                    .unwrap_or(&file)
                    .to_string_lossy();
                self.refusal.get_or_init(|| Unfinished::blocked(&shown));
            }
        }
    }

    fn refuse_syntax(&self, cause: &str) {
        self.refusal.get_or_init(|| {
            format!("the command cannot be parsed: {cause}. Fix its syntax, or split it up.")
        });
    }

    /// Runs a program that only lists files. If it cannot be started, the command is refused.
    fn ask(&self, lister: &mut Command, if_too_slow: &'static str) -> Option<Output> {
        let answer = process::stream(b"")
            .and_then(|input| process::run(lister, &input, self.context.deadline));
        self.answer_of(&lister.get_program().to_string_lossy(), answer, if_too_slow)
    }

    /// A program that is too slow leaves the files in doubt. One that cannot be started makes the command refused.
    pub fn answer_of<T>(
        &self,
        program: &str,
        answer: std::io::Result<T>,
        if_too_slow: &'static str,
    ) -> Option<T> {
        let refusal = match answer {
            Ok(answer) => return Some(answer),
            Err(cause) if matches!(cause.kind(), ErrorKind::TimedOut | ErrorKind::FileTooLarge) => {
                self.doubt.get_or_init(|| if_too_slow);
                return None;
            }
            Err(cause) => {
                format!(
                    "it needs {program} to check the command, and could not start it: {cause}. Ask the user to put {program} on PATH."
                )
            }
        };
        self.refusal.get_or_init(|| refusal);
        None
    }

    /// Whether a listing of files must stop. The rest of the command is still read, for the files that it names.
    fn stops_listing(&self) -> bool {
        let is_late = self.context.deadline.is_over();
        if is_late {
            self.refuse_walk(Unfinished::OutOfTime);
        }
        is_late || self.has_ended()
    }

    fn has_ended(&self) -> bool {
        if self.budget.is_overdrawn() || self.context.deadline.extended().is_over() {
            self.give_up();
        }
        self.refusal.get().is_some()
    }

    /// Notes what a walk or a wide glob has found. A secret among other files is not one that the command names.
    fn note_found(&self, names: &[String]) {
        let context = self.context;
        let is_plain =
            |name: &String| !is_or_holds_secret(context.protected, &context.cwd.join(name));
        if names.len() > 1 && names.iter().any(is_plain) {
            self.found.borrow_mut().extend(names.iter().cloned());
        }
    }
}

/// The interpreter, with the effects that it has found so far.
pub struct Shell<'a> {
    pub world: &'a World<'a>,
    pub effects: Effects,
    pub overlay: Overlay<'a>,
    /// The address of the simple command being run.
    address: usize,
    /// The id of each run, by its address and its words.
    run_ids: HashMap<(usize, Vec<String>), usize>,
    /// Parsed scripts are kept so that no two commands share an address.
    scripts: Vec<Arc<Node>>,
    active_functions: Vec<String>,
    depth: usize,
    /// A trap may set the exit status, which then proves nothing.
    hides_status: bool,
    /// What is being read runs in a container or on another machine.
    is_remote: bool,
}

/// What a command would do. The handler of `git` builds on this module, so the caller supplies it.
pub fn effects(
    language: hookgate_core::Shell,
    command: &str,
    context: &Context,
    git: Handler,
) -> Result<Effects> {
    ensure!(
        command.len() <= MAX_COMMAND_BYTES,
        "the command is longer than 1 MiB. Write long text with the Write tool."
    );
    ensure!(
        is_known(command),
        "the command holds a NUL character. Remove it."
    );
    let world = World {
        context,
        git,
        budget: Budget::default(),
        refusal: OnceCell::new(),
        doubt: OnceCell::new(),
        tags: RefCell::default(),
        found: RefCell::default(),
    };
    let mut shell = Shell {
        world: &world,
        effects: Effects {
            is_command: true,
            ..Effects::default()
        },
        overlay: Overlay::new(context.protected),
        address: 0,
        run_ids: HashMap::new(),
        scripts: Vec::new(),
        active_functions: Vec::new(),
        depth: 0,
        hides_status: false,
        is_remote: false,
    };
    let state = State::new(context.cwd, &world.budget);
    let status = match language {
        hookgate_core::Shell::Posix => ExitStatus::of_all(
            shell.with_visible_output(|shell, io| shell.text(command, state, io)),
        ),
        hookgate_core::Shell::PowerShell => powershell::run(&mut shell, command, state),
    };
    if world.budget.is_overdrawn() {
        world.give_up();
    }
    if let Some(refusal) = world.refusal.get() {
        bail!("{refusal}");
    }
    shell.effects.proved = status
        .if_success
        .filter(|_| !shell.hides_status)
        .unwrap_or_default();
    shell.effects.is_opaque |= shell.overlay.is_stale;
    shell.effects.doubt = world.doubt.get().copied();
    let Effects { touches, runs, .. } = &mut shell.effects;
    for run in touches
        .iter()
        .filter(|touch| touch.discards)
        .filter_map(|touch| touch.run)
    {
        runs[run].may_discard = true;
    }
    Ok(shell.effects)
}

impl<'a> Shell<'a> {
    /// Runs shell text: the command itself, or what it gives to `eval` or another shell.
    fn text(&mut self, text: &str, state: State, io: &mut Io<'a>) -> Vec<State> {
        match syntax::parse(text, &self.world.budget).map(Arc::new) {
            Ok(script) => {
                self.scripts.push(script.clone());
                self.run(&script, state, io)
            }
            Err(cause) => {
                match cause.as_str() {
                    syntax::TOO_LARGE => self.world.give_up(),
                    // The other side may have another kind of shell.
                    _ if self.is_remote => {}
                    _ => self.world.refuse_syntax(&cause),
                }
                vec![state.with(ExitStatus::open())]
            }
        }
    }

    /// Does work whose output the agent sees, as the output of the call.
    fn with_visible_output<T>(&mut self, work: impl FnOnce(&mut Self, &mut Io<'a>) -> T) -> T {
        let mut io = Io::default();
        let done = work(self, &mut io);
        exposure::expose(self, &io.output.sources, Exposure::Prints);
        done
    }

    /// Goes one level further in, unless that is too deep or too late.
    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        // A level of the text takes up to four levels of the tree.
        if self.depth > 4 * MAX_NESTING {
            self.world
                .refuse_syntax(&format!("it nests more than {MAX_NESTING} levels deep"));
        }
        if self.world.has_ended() {
            return None;
        }
        self.depth += 1;
        let done = work(self);
        self.depth -= 1;
        Some(done)
    }

    /// Runs one node of the tree. Words and functions hold further nodes, so they come back here.
    fn run(&mut self, node: &Node, state: State, io: &mut Io<'a>) -> Vec<State> {
        flow::run_node(self, node, state, io)
    }

    /// Runs an executable: `words` is its name and arguments.
    fn program(&mut self, words: &[String], state: &State, io: &mut Io<'a>) -> ExitStatus {
        programs::start(self, None, words, state, io)
    }

    /// Notes that a run of these words starts now, and returns its id.
    fn record(&mut self, run: Run, words: &[String], state: &State) -> usize {
        let next_id = self.run_ids.len();
        let id = *self
            .run_ids
            .entry((self.address, words.to_vec()))
            .or_insert(next_id);
        self.effects.runs.push(Run {
            id,
            after: state.clone().with(ExitStatus::open()).proved,
            env: state.exports(),
            cwd: state.env.cwd.clone(),
            is_remote: self.is_remote,
            ..run
        });
        id
    }
}
