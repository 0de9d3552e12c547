//! What programs do with their arguments: `table.txt`, and handlers for what a line there cannot say.

mod archive;
mod content;
mod copy;
mod edit;
mod find;
mod git;
mod interpreters;
mod line;
mod names;
mod nested;
mod network;
mod output;
mod query;
mod remote;
mod runs;
mod search;
mod table;
mod wrappers;

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_core::{Access, Exposure, Extent, Run, Walk};

pub use edit::patched_files;
pub use git::git_command;
pub use output::printf_text as printf;

use self::content::Intake;
use self::table::Arguments;
use super::budget::{STRING_BYTES, weight};
use super::files::Use;
use super::state::{State, Status};
use super::stream::{Input, Io, Stream};
use super::{Shell, Sites, is_known, pattern};

/// What a run keeps beside its words: its record, its sites and its output.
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
    shell: &'s mut Shell<'a>,
    state: &'s State,
    program: &'s str,
    words: &'s [String],
    args: Arguments,
    run: usize,
    /// Its run, as the programs that it starts know it.
    as_runner: Option<Arc<Run>>,
    cwd: PathBuf,
    input: Input<'a>,
    /// Unknown, unless the handler can tell.
    output: Stream<'a>,
    status: Status,
    /// What becomes of the content that it reads.
    exposure: Exposure,
    intake: Intake,
}

fn path_use(role: &str) -> Option<Use> {
    Some(match role {
        "read" => Use::Read,
        "load" => Use::Load,
        "write" => Use::Write,
        "append" => Use::Append,
        "edit" => Use::Edit,
        "rewrite" => Use::Rewrite,
        "change" => Use::Change,
        "make" => Use::Make,
        "unlink" => Use::Unlink,
        "remove" => Use::Remove,
        "tree" => Use::ReadTree,
        "change-tree" => Use::ChangeTree,
        "maybe" => Use::Maybe,
        _ => return None,
    })
}

fn handler(name: &str) -> Option<fn(&mut Invocation)> {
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
        "git" => git::git,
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

impl<'a> Shell<'a> {
    /// Runs an executable: `words` is its name and arguments.
    pub(super) fn program(&mut self, words: &[String], state: &State, io: &mut Io<'a>) -> Status {
        self.started_by(None, words, state, io)
    }

    fn started_by(
        &mut self,
        runner: Option<Arc<Run>>,
        words: &[String],
        state: &State,
        io: &mut Io<'a>,
    ) -> Status {
        let Some((path, arguments)) = words.split_first() else {
            return Status::success();
        };
        let program = Run::program_at(path);
        // Three copies of the words are kept, and the handler makes more.
        let budget = &self.world.budget;
        let letters: usize = arguments.iter().map(|word| runs::option_weight(word)).sum();
        let _copies = budget.lease(4 * weight(words) + letters);
        budget.spend(RUN_BYTES + 3 * weight(words) + state.weight());
        if self.world.has_ended() {
            return Status::open();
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
                return Status::open();
            }
        }
        let run = self.effects.runs.len();
        let site = self.record(
            Run {
                runner,
                runs_download: self.world.is_download(path) && !path.contains('/'),
                ..runs::describe(path, arguments, &args)
            },
            words,
            state,
        );
        let commands = match args.uses().any(|(role, _)| role == "run") {
            true => Vec::new(),
            false => self
                .world
                .context
                .protected
                .commands_in(&self.effects.runs[run]),
        };
        if let Some(start) = commands.iter().max() {
            args = Arguments::parse(program, &arguments[..*start]);
        }
        let (cwd, input, output, status) = (
            state.env.cwd.clone(),
            io.input.clone(),
            Stream::unknown(),
            Status::open(),
        );
        let intake = Intake {
            first_touch: self.effects.touches.len(),
            ..Intake::default()
        };
        // With no subcommand, yarn installs.
        self.effects.is_opaque |=
            args.is("opaque") || (program == "yarn" && args.subcommand.is_none());
        let mut invocation = Invocation {
            shell: self,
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
        invocation.exposure = invocation.exposure_by_table();
        invocation.note_input();
        invocation.follow_table();
        invocation.shell.effects.runs[run]
            .cwd
            .clone_from(&invocation.cwd);
        let name = invocation.args.line.handler;
        if invocation.shell.is_remote && !REMOTE_HANDLERS.contains(&name) {
            // The others would look at this machine's files.
        } else if let Some(handler) = handler(name) {
            handler(&mut invocation);
        } else if !invocation.args.line.is_listed {
            interpreters::unlisted(&mut invocation, path);
        }
        for start in commands {
            invocation.may_run(&arguments[start..]);
        }
        invocation.deliver();
        io.output.append(invocation.output);
        invocation.status.proving(&Sites::of(site))
    }
}

impl<'a> Invocation<'_, 'a> {
    fn follow_table(&mut self) {
        // `gh -q .env` is a query, and what follows `docker exec` runs elsewhere, on other files.
        let is_container =
            ["docker", "docker-compose", "podman", "kubectl"].contains(&self.program);
        if (is_container && self.words.iter().any(|word| word == "exec"))
            || (self.program == "gh" && self.args.has(&["-q"]))
        {
            return self.uses_all(Use::Load, self.args.values(&["--env-file"]));
        }
        let mut command = Vec::new();
        let uses: Vec<(&str, String)> = self
            .args
            .uses()
            .map(|(role, word)| (role, word.to_owned()))
            .collect();
        for (role, word) in uses {
            if matches!(role, "data" | "message") {
                let sources = self.shell.world.sources_in(&word);
                self.shell.expose(&sources, Exposure::Copies);
            }
            match (role, path_use(role)) {
                (_, Some(Use::Maybe)) => {
                    // Such as `KEY=file`, `@file` and Docker's `file:/mount`.
                    let inner = word
                        .rsplit(['=', '@'])
                        .next()
                        .and_then(|rest| rest.split(':').next());
                    self.uses(Use::Maybe, &word);
                    if let Some(inner) =
                        inner.filter(|inner| *inner != word && self.path(inner).is_file())
                    {
                        self.uses(Use::Read, inner);
                    }
                }
                (_, Some(how)) => self.uses(how, &word),
                ("data" | "header", _) => {
                    let named = word
                        .split_once(['@', '<'])
                        .filter(|(name, _)| !name.contains([' ', '"', ':', '&']));
                    self.uses(
                        if role == "data" { Use::Read } else { Use::Load },
                        named
                            .and_then(|(_, file)| file.split(';').next())
                            .unwrap_or(""),
                    );
                }
                ("chdir", _) => self.cwd = self.path(&word),
                ("shell", _) => self.status = self.run_text(&word, &[]),
                ("run", _) => command.push(word),
                _ => {}
            }
        }
        if self.args.line.has_trait("package") {
            runs::name_program(&mut command);
        }
        if !command.is_empty() {
            self.status = self.run_words(&command);
        }
    }

    fn path(&self, word: &str) -> PathBuf {
        self.shell.overlay.locate(word, &self.cwd)
    }

    fn uses(&mut self, how: Use, word: &str) {
        // A word that only may be a file says nothing of standard input.
        let is_pipe = how == Use::Maybe && word.starts_with("/dev/fd/");
        if is_pipe || matches!(how, Use::Read | Use::ReadTree | Use::Edit) {
            self.takes_from(word);
        }
        self.shell.use_path(how, word, &self.cwd, Some(self.run));
    }

    fn uses_all(&mut self, how: Use, words: impl IntoIterator<Item = String>) {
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
            self.shell.touch(
                Access::Read,
                word,
                &self.cwd,
                Extent::Tree(walk.clone()),
                true,
                Some(self.run),
            );
        }
    }

    /// The content of these files, or else standard input.
    fn content(&self, files: &[String]) -> Stream<'a> {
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
    fn lines_of(&self, files: &[String]) -> Vec<String> {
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

    fn prints(&mut self, text: String) {
        self.intake.printed.add(&self.shell.world.sources_in(&text));
        (self.output, self.status) = (Stream::of(text), Status::success());
    }

    /// Marks a program that may change files which its command line does not name.
    fn is_opaque(&mut self) {
        self.shell.effects.runs[self.run].is_opaque = true;
        self.shell.overlay.is_stale = true;
    }
}
