//! git's state, as a command's earlier steps would leave it. Nothing is asked until a policy reads it.

mod branches;
mod clean;
mod commits;
mod losses;
mod overwrite;
mod pathspec;
mod pushes;
mod replay;
mod repository;
mod status;
mod steps;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, ensure};
use hookgate_core::decide::Push;
use hookgate_core::{Effects, Run, Touch};
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{git, pathname};

use self::repository::Repository;
use super::ask::Git;
use crate::Protected;
use crate::git::command::GitCommand;
use crate::shell::UNKNOWN;

/// Gives those of the touched files that are too large to be kept.
pub type TooLarge = fn(&[&Touch], &Snapshot) -> Result<Vec<PathBuf>>;

/// Answers a policy's questions about git. Each answer is about the checkout that the run at an index acts in. Without
/// a run, it is about the checkout that the call starts in.
pub struct GitState<'a> {
    effects: Rc<Effects>,
    cwd: PathBuf,
    snapshot: &'a Snapshot<'a>,
    protected: &'a dyn Protected,
    too_large: TooLarge,
    git: Git,
    /// The runs of git, by their index.
    commands: OnceCell<BTreeMap<usize, LocatedCommand>>,
}

struct LocatedCommand {
    command: GitCommand,
    location: Location,
}

/// Where a run acts.
#[derive(Clone)]
struct Location {
    folder: PathBuf,
    /// The top of the checkout that holds the folder, if that checkout exists already.
    top: Option<PathBuf>,
}

/// A run of git.
struct GitStep<'a> {
    index: usize,
    command: &'a GitCommand,
    location: &'a Location,
    /// Whether this step is reached whenever the run that is asked about is.
    is_sure: bool,
}

/// One checkout, at the moment when one run starts.
struct Checkout<'a> {
    state: &'a GitState<'a>,
    repository: Repository<'a>,
    location: Location,
    run: Option<usize>,
}

impl Location {
    /// `may_be_new` is whether an earlier step makes a checkout.
    fn of(cwd: &Path, may_be_new: bool) -> Self {
        let is_known = |folder: &&Path| !folder.to_string_lossy().contains(UNKNOWN);
        let folder = pathname::real(cwd.ancestors().find(is_known).unwrap_or(cwd));
        let top = git::top(&folder).filter(|_| !may_be_new || folder.is_dir());
        Self {
            top: top.map(Path::to_owned),
            folder,
        }
    }
}

impl<'a> GitState<'a> {
    pub fn new(
        effects: Rc<Effects>,
        cwd: PathBuf,
        snapshot: &'a Snapshot<'a>,
        protected: &'a dyn Protected,
        too_large: TooLarge,
    ) -> Self {
        Self {
            effects,
            cwd,
            snapshot,
            protected,
            too_large,
            git: Git::new(snapshot.deadline),
            commands: OnceCell::new(),
        }
    }

    /// The branch's name is empty outside a repository, and if no branch is checked out.
    pub fn branch(&self, run: Option<usize>) -> Result<String> {
        Ok(branches::head(&self.checkout(run))?.branch)
    }

    pub fn default_branch(&self, run: Option<usize>) -> Result<String> {
        branches::default_branch(&self.checkout(run))
    }

    /// The staged files, as paths from the root. For a `git commit`, they are all that it would take in.
    pub fn staged(&self, run: Option<usize>) -> Result<Vec<String>> {
        let checkout = self.checkout(run);
        Ok(self.names_in(&checkout, replay::staged(&checkout)?))
    }

    /// All that differs from `HEAD`, and the untracked files that git does not ignore.
    pub fn changed(&self, run: Option<usize>) -> Result<Vec<String>> {
        let checkout = self.checkout(run);
        Ok(self.names_in(
            &checkout,
            replay::status_at_run(&checkout)?
                .files
                .into_keys()
                .collect(),
        ))
    }

    /// The work that the run would discard. Returns `None` if its program is not git.
    pub fn lost_work(&self, run: usize) -> Option<Result<Vec<PathBuf>>> {
        self.git_commands().get(&run)?;
        let checkout = self.checkout(Some(run));
        checkout
            .step()
            .map(|step| losses::lost_work(&checkout, &step))
    }

    /// The files of the checkout at `top` that hold uncommitted work when the run starts.
    pub fn uncommitted(&self, top: &Path, run: usize) -> Result<BTreeSet<PathBuf>> {
        let status = replay::status_at_run(&self.checkout_at(Location::of(top, false), Some(run)))?;
        let files = status.files.into_iter().filter(|(_, file)| file.has_work());
        Ok(files.map(|(path, _)| path).collect())
    }

    /// The commits that the run would leave on no branch, and that were never pushed.
    pub fn lost_commits(&self, run: usize) -> Result<Vec<String>> {
        let checkout = self.checkout(Some(run));
        checkout.step().map_or(Ok(Vec::new()), |step| {
            commits::lost_commits(&checkout, &step)
        })
    }

    pub fn pushes(&self, run: usize) -> Result<Vec<Push>> {
        let checkout = self.checkout(Some(run));
        let push = checkout.step().filter(|step| step.command.is(&["push"]));
        push.map_or(Ok(Vec::new()), |step| pushes::of(&checkout, step.command))
    }

    fn git_commands(&self) -> &BTreeMap<usize, LocatedCommand> {
        self.commands.get_or_init(|| {
            let mut may_be_new = false;
            let locate = |(index, run): (usize, &Run)| {
                let command = GitCommand::of(run)?;
                let location = Location::of(&run.cwd, may_be_new);
                may_be_new |= command.is(&["init", "clone", "worktree"]);
                Some((index, LocatedCommand { command, location }))
            };
            let runs = self.effects.runs.iter().enumerate();
            runs.filter_map(locate).collect()
        })
    }

    fn checkout(&self, run: Option<usize>) -> Checkout<'_> {
        let location = match run.map(|run| (self.git_commands().get(&run), &self.effects.runs[run]))
        {
            Some((Some(located), _)) => located.location.clone(),
            Some((None, run)) => Location::of(&run.cwd, false),
            None => Location::of(&self.cwd, false),
        };
        self.checkout_at(location, run)
    }

    fn checkout_at(&self, location: Location, run: Option<usize>) -> Checkout<'_> {
        Checkout {
            state: self,
            repository: Repository::new(self, location.top.clone()),
            location,
            run,
        }
    }

    /// The files that the command's commits would take in.
    pub fn committed_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for run in self.commits() {
            files.extend(replay::staged(&self.checkout(Some(run)))?);
        }
        Ok(files)
    }

    pub fn commits(&self) -> impl Iterator<Item = usize> {
        let commands = self.git_commands().iter();
        commands.filter_map(|(run, located)| located.command.is(&["commit"]).then_some(*run))
    }

    /// Names files from the project's root. A file beside the root, in the same repository, starts with `..`.
    fn names_in(&self, checkout: &Checkout, files: Vec<PathBuf>) -> Vec<String> {
        let top = checkout.repository.top();
        let mut checkouts = self.snapshot.project.checkouts.iter();
        let root = checkouts.find(|checkout| git::top(checkout) == Some(top));
        let root = root.map_or(top, PathBuf::as_path);
        let name = |file: &PathBuf| {
            let mut above = root.ancestors().enumerate();
            let (ups, rest) =
                above.find_map(|(ups, folder)| Some((ups, file.strip_prefix(folder).ok()?)))?;
            Some("../".repeat(ups) + &pathname::portable(rest))
        };
        files.iter().filter_map(name).collect()
    }
}

impl Checkout<'_> {
    /// The run that is asked about, if it is git.
    fn step(&self) -> Option<GitStep<'_>> {
        let index = self.run?;
        let LocatedCommand { command, location } = self.state.git_commands().get(&index)?;
        Some(GitStep {
            index,
            command,
            location,
            is_sure: true,
        })
    }

    /// The runs of git before the one that is asked about, in any checkout.
    fn all_earlier(&self) -> Result<Vec<GitStep<'_>>> {
        ensure!(
            !self.state.snapshot.deadline.is_over(),
            "the command has too many steps of git to check. Split it up."
        );
        let (runs, end) = (&self.state.effects.runs, self.run.unwrap_or(0));
        let commands = self.state.git_commands().range(..end);
        let steps = commands.map(|(&index, LocatedCommand { command, location })| GitStep {
            index,
            command,
            location,
            is_sure: runs[end].after.union(&runs[index].after) == runs[end].after,
        });
        Ok(steps.collect())
    }

    /// The earlier runs of git that act in this checkout.
    fn earlier(&self) -> Result<Vec<GitStep<'_>>> {
        let mut steps = self.all_earlier()?;
        steps.retain(|step| match &self.location.top {
            Some(top) => step.location.top.as_ref() == Some(top),
            None => step.location.folder == self.location.folder,
        });
        Ok(steps)
    }
}
