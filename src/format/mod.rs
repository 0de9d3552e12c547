//! Formats a file with the formatter that its project already uses.

mod changes;
mod checks;
mod choose;
mod custom;
mod detect;
mod filter;
mod generated;
mod habit;
mod hook;
mod ignored;
mod launch;
mod line_ends;
mod rewrite;
mod rustfmt;
mod scope;
mod snapshot;
mod table;
mod templates;
mod touched;
mod turn;
mod words;
#[cfg(unix)]
mod worker;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use hookgate_core::policy::{Anchors, Policy, Untidy};
use hookgate_core::text;
use hookgate_host::project::Project;
use hookgate_host::{Deadline, git, pathname, policy_files};

pub use hook::on_event;
pub use rewrite::Trigger;

use self::choose::Choice;
use self::scope::Scope;

const MAX_FILE_BYTES: u64 = 8 << 20;
const GIT_TIMEOUT: Duration = Duration::from_secs(8);

pub enum Formatted {
    /// With the reason.
    Skipped(String),
    Unchanged,
    Changed {
        formatter: String,
        lines: String,
        /// Where the earlier text is, if some of it was deleted.
        copy: Option<PathBuf>,
    },
    Failed {
        formatter: String,
        cause: String,
    },
    /// `is_doubtful` if the project may not mean to use it.
    Missing {
        formatter: String,
        is_doubtful: bool,
    },
    /// It is installed, but not as the project needs it. With what to tell the user.
    Unusable(String),
}

pub struct Workspace {
    project: Project,
    /// Empty if the project has none.
    policy: Policy,
    anchors: Anchors,
    /// The top of the repository, and of each of its worktrees.
    repository: Project,
}

/// A file with its formatter, ready to run.
struct Job<'a> {
    file: PathBuf,
    top: PathBuf,
    choice: Choice<'a>,
    name: String,
    program: Option<PathBuf>,
}

impl Workspace {
    pub fn at(start: &Path) -> Result<Self> {
        let found = Project::find(start);
        let top = git::top(start);
        let project = found.unwrap_or_else(|| Project::at(top.unwrap_or(start)));
        let policy = policy_files::in_force(&project, &[])?;
        let repository = top
            .filter(|top| *top != project.root)
            .map_or_else(|| project.clone(), Project::at);
        Ok(Self {
            anchors: project.anchors(),
            project,
            policy,
            repository,
        })
    }

    fn top_of(&self, path: &Path) -> Option<&Path> {
        self.repository.checkout_of(path)
    }

    fn job(&self, file: &Path) -> Result<Job<'_>, String> {
        let file = pathname::real(file);
        let top = self.top_of(&file).ok_or("it is outside the repository")?;
        // A repository inside this one has its own style.
        let top = git::top(&file)
            .filter(|inner| inner.starts_with(top))
            .unwrap_or(top)
            .to_owned();
        let choice = self.choose(&file, &top)?;
        let (name, program) = match &choice {
            Choice::Known(known) => (
                known.formatter.name,
                known.program(&file, &top, self.repository.main()),
            ),
            Choice::Custom(custom) => (
                custom.name.as_str(),
                custom
                    .command
                    .first()
                    .and_then(|name| launch::custom_program(name, &file, &top, &self.project.root)),
            ),
        };
        Ok(Job {
            name: name.to_owned(),
            file,
            top,
            choice,
            program,
        })
    }

    /// Which formatter a file gets, and why.
    pub fn explain(&self, file: &Path) -> String {
        let explain = |job: Job| {
            if let Some(why) = self.unfit(&job, &choose::read(&job.file), true) {
                return format!("none, because {why}");
            }
            let why = match &job.choice {
                Choice::Known(known) => self.project.show(&known.config),
                Choice::Custom(custom) => format!("[formatters.{}]", custom.name),
            };
            let program = job
                .program
                .as_ref()
                .map_or("not installed".into(), |program| self.project.show(program));
            format!("{} ({program}), because of {why}", job.name)
        };
        self.job(file)
            .map_or_else(|why| format!("none, because {why}"), explain)
    }

    /// The formatter that the project clearly wants for a file, and whether it is installed.
    pub fn wanted_formatter(&self, file: &Path) -> Option<(String, bool)> {
        let job = self
            .job(file)
            .ok()
            .filter(|job| !matches!(&job.choice, Choice::Known(known) if known.is_doubtful()))?;
        Some((job.name, job.program.is_some()))
    }

    /// The text as this file's formatter would leave it, if that is installed and succeeds.
    pub fn tidied(&self, file: &Path, text: &str) -> Option<String> {
        let job = self.job(file).ok()?;
        let formatted = self.run(&job, text).ok()?;
        self.vet(&job, text, &formatted).ok().map(|_| formatted)
    }

    pub fn format(&self, file: &Path, trigger: &Trigger) -> Formatted {
        let job = match (self.job(file), file.metadata()) {
            (Err(why), _) => return Formatted::Skipped(why),
            (Ok(job), Ok(found))
                if found.is_file()
                    && !found.permissions().readonly()
                    && found.len() <= MAX_FILE_BYTES =>
            {
                job
            }
            _ => return Formatted::Skipped("it is not a writable file of at most 8 MiB".into()),
        };
        let (formatter, known) = (
            job.name.clone(),
            if let Choice::Known(known) = &job.choice {
                Some(known)
            } else {
                None
            },
        );
        if job.program.is_none() {
            return Formatted::Missing {
                formatter,
                is_doubtful: known.is_some_and(choose::Known::is_doubtful),
            };
        }
        self.rewrite(&job, trigger)
            .unwrap_or_else(|cause| match known {
                _ if cause.is::<filter::Unusable>() => Formatted::Unusable(cause.to_string()),
                Some(known) if known.only_declines(&cause, &job.file) => Formatted::Unchanged,
                _ => Formatted::Failed {
                    formatter,
                    cause: cause.to_string(),
                },
            })
    }

    /// Why a formatter that hookgate has found by itself is not for this text, whatever the file's name says.
    /// `follows_project` is false where a person has named the file.
    fn unfit(&self, job: &Job, text: &str, follows_project: bool) -> Option<String> {
        let Choice::Known(known) = &job.choice else {
            return None;
        };
        let unused = || match scope::of(known, &job.file, &job.top) {
            Scope::Outside(source) => {
                Some(format!("{source} runs {} only on other files", job.name))
            }
            Scope::Unstated
                if self.policy.format.untidy == Untidy::Changes
                    && job.program.is_some()
                    && self.leaves_type_untidy(job, known) =>
            {
                // Someone may have begun to format them.
                let committed = turn::committed(&job.file);
                let was_tidy =
                    committed.is_some_and(|old| self.run(job, &old).is_ok_and(|new| new == old));
                (!was_tidy).then(|| {
                    format!(
                        "the project's .{} files are not formatted with {}",
                        choose::extension(&job.file),
                        job.name
                    )
                })
            }
            _ => None,
        };
        templates::reason(job, known, text).or_else(|| follows_project.then(unused)?)
    }

    /// The formatted text.
    fn run(&self, job: &Job, text: &str) -> Result<String> {
        let (program, input) = (
            job.program.as_ref().context("it is not installed.")?,
            text.as_bytes(),
        );
        let timeout = self.policy.format.timeout.to_std().unwrap_or_default();
        let (output, config) = match &job.choice {
            Choice::Custom(custom) => {
                (self.run_custom(custom, program, job, input, timeout)?, None)
            }
            Choice::Known(known) => (
                known.run(program, &job.file, &job.top, input, timeout)?,
                Some(known.config.as_path()),
            ),
        };
        // That is how some say that they ignore a file.
        if output.trim_ascii().is_empty() && !input.trim_ascii().is_empty() {
            return Ok(text.to_owned());
        }
        String::from_utf8(line_ends::keep(&job.file, config, input, output))
            .ok()
            .context("its output is not UTF-8 text.")
    }

    pub fn describe(&self, file: &Path, formatted: &Formatted) -> String {
        let (real, shown) = (
            pathname::real(file),
            self.project.show(&pathname::tidy(file)),
        );
        match formatted {
            Formatted::Skipped(why) => format!("{shown} was left alone, because {why}."),
            Formatted::Unchanged => format!("{shown} needed no change."),
            Formatted::Changed {
                formatter,
                lines,
                copy,
            } => {
                let kept = copy.as_ref().map_or(String::new(), |copy| {
                    format!(
                        " It removed or merged imports. The earlier text is in {}",
                        copy.display()
                    )
                });
                format!("{formatter} reformatted {shown}: {lines}.{kept}")
            }
            Formatted::Unusable(advice) => advice.clone(),
            Formatted::Missing { formatter, .. } => {
                format!(
                    "This project uses {formatter}, which is not installed. Install it to have edits formatted."
                )
            }
            Formatted::Failed { formatter, cause } => {
                let names = [&real.to_string_lossy(), "<standard input>", "<stdin>"];
                let cause = names
                    .iter()
                    .fold(cause.clone(), |cause, name| cause.replace(name, &shown));
                let is_stack_frame = |line: &str| {
                    line.trim_start_matches("[error]")
                        .trim_start()
                        .starts_with("at ")
                };
                let lines: Vec<String> = cause
                    .lines()
                    .filter(|line| !line.trim().is_empty() && !is_stack_frame(line))
                    .take(12)
                    .map(text::brief)
                    .collect();
                format!(
                    "{formatter} could not format {shown}, which is unchanged: {}",
                    lines.join("\n")
                )
            }
        }
    }
}

/// What git prints, if it succeeds in time.
fn ask_git(folder: &Path, arguments: &[&str], input: &str) -> Option<Vec<u8>> {
    git::at(folder, Deadline::after(GIT_TIMEOUT)).ask(arguments, input.as_bytes())
}
