//! What programs do with their arguments: `table.txt`, and handlers for what a line there cannot say.

mod archive;
mod content;
mod copy;
mod edit;
mod find;

pub mod arguments;
mod interpreters;
pub mod names;
mod nested;
mod network;
mod output;
mod query;
mod remote;
mod roles;
mod runs;
pub mod search;
mod table;
mod wrappers;

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_core::{Access, Exposure, Extent, Run, Walk};

pub use edit::patched_files;
pub use output::printf_text as printf;
pub use runs::record_builtin;

use self::arguments::Arguments;
use self::content::Intake;
use super::budget::{STRING_BYTES, weight};
use super::files::Use;
use super::state::{ExitStatus, State};
use super::stream::{Input, Io, Stream};
use super::{RunIds, Shell, exposure, files, is_known, pattern};

/// What a run keeps beside its words: its record, its ids and its output.
const RUN_BYTES: usize = 1 << 10;
/// The handlers that match names or lines.
#[rustfmt::skip]
const MATCHERS: &[&str] = &[
    "diff", "fd", "find", "git", "grep", "ls", "rename", "ripgrep", "rsync", "sed", "tar", "unzip",
    "zip",
];
const REMOTE_HANDLERS: [&str; 10] = [
    "container",
    "curl",
    "echo",
    "lines",
    "printf",
    "python",
    "shell",
    "ssh",
    "wget",
    "xargs",
];

/// One run of a program, as its handler sees it.
pub struct Invocation<'s, 'a> {
    pub shell: &'s mut Shell<'a>,
    state: &'s State,
    program: &'s str,
    pub words: &'s [String],
    pub args: Arguments,
    pub run: usize,
    /// A copy of the run, which the programs that it starts keep as their runner.
    as_runner: Option<Arc<Run>>,
    pub cwd: PathBuf,
    input: Input<'a>,
    /// The output is unknown, unless the handler can tell it.
    pub output: Stream<'a>,
    status: ExitStatus,
    /// What becomes of the content that the program reads.
    pub exposure: Exposure,
    pub intake: Intake,
}

/// Notes what a program does, where its line in the table cannot say it.
pub type Handler = fn(&mut Invocation);

fn handler(name: &str, git: Handler) -> Option<Handler> {
    Some(match name {
        "awk" => edit::awk,
        "basename" => output::basename,
        "lines" => output::lines,
        "chmod" => edit::chmod,
        "compress" => archive::compress,
        "cmd" => interpreters::cmd,
        "container" => remote::container,
        "copy" => copy::copy,
        "curl" => network::curl,
        "cut" => output::cut,
        "detach" => wrappers::detach,
        "diff" => search::diff,
        "dirname" => output::dirname,
        "ditto" => wrappers::ditto,
        "echo" => output::echo,
        "fd" => find::fd,
        "find" => find::find,
        "flock" => wrappers::flock,
        "git" => git,
        "grep" => search::grep,
        "jq" => query::jq,
        "link" => copy::link,
        "ls" => output::ls,
        "mktemp" => output::mktemp,
        "move" => copy::relocate,
        "node" => interpreters::node,
        "parallel" => wrappers::parallel,
        "patch" => edit::patch,
        "perl" => interpreters::perl,
        "printf" => output::printf,
        "pwd" => output::pwd,
        "pwsh" => interpreters::pwsh,
        "python" => interpreters::python,
        "realpath" => output::realpath,
        "reconfigure" => edit::reconfigure,
        "rename" => copy::rename,
        "ripgrep" => search::ripgrep,
        "rsync" => copy::rsync,
        "sed" => edit::sed,
        "shell" => interpreters::shell,
        "sqlite" => interpreters::sqlite,
        "ssh" => remote::ssh,
        "tar" => archive::tar,
        "tee" => output::tee,
        "tr" => output::tr,
        "unzip" => archive::unzip,
        "watch" => wrappers::watch,
        "wget" => network::wget,
        "xargs" => wrappers::xargs,
        "yq" => query::yq,
        "zip" => archive::zip,
        _ => return None,
    })
}

pub(super) fn start<'a>(
    shell: &mut Shell<'a>,
    runner: Option<Arc<Run>>,
    words: &[String],
    state: &State,
    io: &mut Io<'a>,
) -> ExitStatus {
    let Some((path, arguments)) = words.split_first() else {
        return ExitStatus::success();
    };
    let program = Run::program_at(path);
    // Three copies of the words are kept, and the handler makes more.
    let budget = &shell.world.budget;
    let letters: usize = arguments.iter().map(|word| runs::option_weight(word)).sum();
    let _copies = budget.lease(4 * weight(words) + letters);
    budget.spend(RUN_BYTES + 3 * weight(words) + state.weight());
    if shell.world.has_ended() {
        return ExitStatus::open();
    }
    let mut args = Arguments::parse(program, arguments);
    budget.spend(if args.line.is_raw() {
        letters
    } else {
        2 * STRING_BYTES * args.options.len()
    });
    if MATCHERS.contains(&args.line.handler) {
        // Any long word may be compiled as a pattern or a regular expression.
        let weights = arguments
            .iter()
            .map(|word| pattern::weight(word))
            .filter(|weight| *weight > 16 * RUN_BYTES);
        if !budget.spend(weights.fold(0, usize::saturating_add).saturating_mul(4)) {
            return ExitStatus::open();
        }
    }
    let run = shell.effects.runs.len();
    let id = shell.record(
        Run {
            runner,
            runs_download: exposure::is_download(shell.world, path) && !path.contains('/'),
            ..runs::describe(path, arguments, &args)
        },
        words,
        state,
    );
    let commands = match args.uses().any(|(role, _)| role == "run") {
        true => Vec::new(),
        false => shell
            .world
            .context
            .protected
            .commands_in(&shell.effects.runs[run]),
    };
    if let Some(start) = commands.iter().max() {
        args = Arguments::parse(program, &arguments[..*start]);
    }
    let (cwd, input, output, status) = (
        state.env.cwd.clone(),
        io.input.clone(),
        Stream::unknown(),
        ExitStatus::open(),
    );
    let intake = Intake {
        first_touch: shell.effects.touches.len(),
        ..Intake::default()
    };
    // With no subcommand, yarn installs.
    shell.effects.is_opaque |=
        args.is("opaque") || (program == "yarn" && args.subcommand.is_none());
    let mut invocation = Invocation {
        shell,
        state,
        program,
        words: arguments,
        args,
        run,
        as_runner: None,
        cwd,
        input,
        output,
        status,
        exposure: Exposure::None,
        intake,
    };
    invocation.exposure = content::exposure_by_table(&invocation);
    runs::note_input(&mut invocation);
    roles::follow_table(&mut invocation);
    invocation.shell.effects.runs[run]
        .cwd
        .clone_from(&invocation.cwd);
    let name = invocation.args.line.handler;
    if invocation.shell.is_remote && !REMOTE_HANDLERS.contains(&name) {
        // Any other handler would look at this machine's files.
    } else if let Some(handler) = handler(name, invocation.shell.world.git) {
        handler(&mut invocation);
    } else if !invocation.args.line.is_listed {
        interpreters::unlisted(&mut invocation, path);
    }
    for start in commands {
        nested::may_run(&mut invocation, &arguments[start..]);
    }
    content::deliver(&mut invocation);
    io.output.append(invocation.output);
    invocation.status.proving(&RunIds::of(id))
}

impl<'a> Invocation<'_, 'a> {
    pub fn path(&self, word: &str) -> PathBuf {
        self.shell.overlay.locate(word, &self.cwd)
    }

    fn uses(&mut self, how: Use, word: &str) {
        // A word that only may be a file says nothing of standard input.
        let is_pipe = how == Use::Maybe && word.starts_with("/dev/fd/");
        if is_pipe || matches!(how, Use::Read | Use::ReadTree | Use::Edit) {
            self.takes_from(word);
        }
        files::use_path(self.shell, how, word, &self.cwd, Some(self.run));
    }

    pub fn uses_all(&mut self, how: Use, words: impl IntoIterator<Item = String>) {
        words.into_iter().for_each(|word| self.uses(how, &word));
    }

    /// Reads a file, or what a walk finds in a folder. `follows` is whether a link that is named is followed.
    fn reads_tree(&mut self, word: &str, walk: &Walk, follows: bool) {
        self.takes_from(word);
        let path = self.path(word);
        if !path.is_dir() && (follows || !path.is_symlink()) && path.symlink_metadata().is_ok()
            || word.contains('*')
        {
            self.uses(Use::Read, word);
        } else if word != "-"
            && (follows || !path.is_symlink() || word.ends_with('/') || word.ends_with("/."))
        {
            self.touch(Access::Read, word, Extent::Tree(walk.clone()), true);
        }
    }

    /// The content of these files, or else standard input.
    pub fn content(&self, files: &[String]) -> Stream<'a> {
        let mut content = if files.is_empty() {
            self.input.stream.clone()
        } else {
            Stream::default()
        };
        for file in files {
            let is_input = file == "-" || file == "/dev/stdin";
            content.append(if is_input {
                self.input.stream.clone()
            } else {
                self.shell.overlay.content(&self.path(file))
            });
        }
        content
    }

    /// The known lines of these files.
    pub fn lines_of(&self, files: &[String]) -> Vec<String> {
        let text = if files.is_empty() {
            String::new()
        } else {
            self.content(files).text(self.shell.world)
        };
        self.shell.world.budget.collect(
            text.lines()
                .filter(|line| is_known(line) && !line.is_empty()),
        )
    }

    pub fn prints(&mut self, text: String) {
        self.intake
            .printed
            .add(&exposure::sources_in(self.shell.world, &text));
        (self.output, self.status) = (Stream::of(text), ExitStatus::success());
    }

    /// Marks a program that may change files which its command line does not name.
    pub fn mark_opaque(&mut self) {
        self.shell.effects.runs[self.run].is_opaque = true;
        self.shell.overlay.is_stale = true;
    }

    /// Notes a word that names where content comes from.
    fn takes_from(&mut self, word: &str) {
        self.intake.skips_input = true;
        if ["-", "/dev/stdin", "/dev/fd/0"].contains(&word) {
            self.intake.piped.add(&self.input.stream.sources);
        } else if word.starts_with("/dev/fd/")
            && let Some(pipe) = self.shell.overlay.written(word.as_ref())
        {
            self.intake.piped.add(&pipe.sources);
        }
    }

    /// Notes that this run reads or writes the path that a word names.
    pub fn touch(&mut self, access: Access, word: &str, extent: Extent, follows: bool) {
        files::touch(
            self.shell,
            access,
            word,
            &self.cwd,
            extent,
            follows,
            Some(self.run),
        );
    }
}
