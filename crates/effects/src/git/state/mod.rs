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

/// Each answer is about the tree that the run at an index acts in. Without a run, it is about the tree that the call
/// starts in.
pub struct GitState<'a> {
    effects: Rc<Effects>,
    cwd: PathBuf,
    snapshot: &'a Snapshot<'a>,
    protected: &'a dyn Protected,
    too_large: TooLarge,
    git: Git,
    /// The runs of git, by their index.
    commands: OnceCell<BTreeMap<usize, Located>>,
}

struct Located {
    command: GitCommand,
    place: Place,
}

/// Where a run acts.
#[derive(Clone)]
struct Place {
    folder: PathBuf,
    /// Of its checkout, if it has one that is there already.
    top: Option<PathBuf>,
}

/// A run of git.
struct Step<'a> {
    index: usize,
    command: &'a GitCommand,
    place: &'a Place,
    /// Whether it is reached whenever the run that is asked about is.
    is_sure: bool,
}

/// One checkout, when one run starts.
struct Tree<'a> {
    state: &'a GitState<'a>,
    repository: Repository<'a>,
    place: Place,
    run: Option<usize>,
}

impl Place {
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

    /// Empty outside a repository, and on no branch.
    pub fn branch(&self, run: Option<usize>) -> Result<String> {
        Ok(branches::head(&self.tree(run))?.branch)
    }

    pub fn default_branch(&self, run: Option<usize>) -> Result<String> {
        branches::default_branch(&self.tree(run))
    }

    /// Paths from the root. For a `git commit`, all that it would take in.
    pub fn staged(&self, run: Option<usize>) -> Result<Vec<String>> {
        let tree = self.tree(run);
        Ok(self.names_in(&tree, replay::staged(&tree)?))
    }

    /// All that differs from `HEAD`, and the untracked files that git does not ignore.
    pub fn changed(&self, run: Option<usize>) -> Result<Vec<String>> {
        let tree = self.tree(run);
        Ok(self.names_in(
            &tree,
            replay::status_at_run(&tree)?.files.into_keys().collect(),
        ))
    }

    /// The work that the run would discard. `None` if its program is not git.
    pub fn lost_work(&self, run: usize) -> Option<Result<Vec<PathBuf>>> {
        self.git_commands().get(&run)?;
        let tree = self.tree(Some(run));
        tree.step().map(|step| losses::lost_work(&tree, &step))
    }

    /// The files of the checkout at `top` that hold uncommitted work when the run starts.
    pub fn uncommitted(&self, top: &Path, run: usize) -> Result<BTreeSet<PathBuf>> {
        let status = replay::status_at_run(&self.tree_at(Place::of(top, false), Some(run)))?;
        let files = status.files.into_iter().filter(|(_, file)| file.has_work());
        Ok(files.map(|(path, _)| path).collect())
    }

    /// The commits that the run would leave on no branch, and that were never pushed.
    pub fn lost_commits(&self, run: usize) -> Result<Vec<String>> {
        let tree = self.tree(Some(run));
        tree.step()
            .map_or(Ok(Vec::new()), |step| commits::lost_commits(&tree, &step))
    }

    pub fn pushes(&self, run: usize) -> Result<Vec<Push>> {
        let tree = self.tree(Some(run));
        let push = tree.step().filter(|step| step.command.is(&["push"]));
        push.map_or(Ok(Vec::new()), |step| pushes::of(&tree, step.command))
    }

    fn git_commands(&self) -> &BTreeMap<usize, Located> {
        self.commands.get_or_init(|| {
            let mut may_be_new = false;
            let locate = |(index, run): (usize, &Run)| {
                let command = GitCommand::of(run)?;
                let place = Place::of(&run.cwd, may_be_new);
                may_be_new |= command.is(&["init", "clone", "worktree"]);
                Some((index, Located { command, place }))
            };
            let runs = self.effects.runs.iter().enumerate();
            runs.filter_map(locate).collect()
        })
    }

    fn tree(&self, run: Option<usize>) -> Tree<'_> {
        let place = match run.map(|run| (self.git_commands().get(&run), &self.effects.runs[run])) {
            Some((Some(located), _)) => located.place.clone(),
            Some((None, run)) => Place::of(&run.cwd, false),
            None => Place::of(&self.cwd, false),
        };
        self.tree_at(place, run)
    }

    fn tree_at(&self, place: Place, run: Option<usize>) -> Tree<'_> {
        Tree {
            state: self,
            repository: Repository::new(self, place.top.clone()),
            place,
            run,
        }
    }

    /// The files that the command's commits would take in.
    pub fn committed_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for run in self.commits() {
            files.extend(replay::staged(&self.tree(Some(run)))?);
        }
        Ok(files)
    }

    pub fn commits(&self) -> impl Iterator<Item = usize> {
        let commands = self.git_commands().iter();
        commands.filter_map(|(run, located)| located.command.is(&["commit"]).then_some(*run))
    }

    /// A file beside the root, in the same repository, starts with `..`.
    fn names_in(&self, tree: &Tree, files: Vec<PathBuf>) -> Vec<String> {
        let top = tree.repository.top();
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

impl Tree<'_> {
    /// The run that is asked about, if it is git.
    fn step(&self) -> Option<Step<'_>> {
        let index = self.run?;
        let Located { command, place } = self.state.git_commands().get(&index)?;
        Some(Step {
            index,
            command,
            place,
            is_sure: true,
        })
    }

    /// The runs of git before it, in any checkout.
    fn all_earlier(&self) -> Result<Vec<Step<'_>>> {
        ensure!(
            !self.state.snapshot.deadline.is_over(),
            "the command has too many steps of git to check. Split it up."
        );
        let (runs, end) = (&self.state.effects.runs, self.run.unwrap_or(0));
        let commands = self.state.git_commands().range(..end);
        let steps = commands.map(|(&index, Located { command, place })| Step {
            index,
            command,
            place,
            is_sure: runs[end].after.union(&runs[index].after) == runs[end].after,
        });
        Ok(steps.collect())
    }

    /// Those in this one.
    fn earlier(&self) -> Result<Vec<Step<'_>>> {
        let mut steps = self.all_earlier()?;
        steps.retain(|step| match &self.place.top {
            Some(top) => step.place.top.as_ref() == Some(top),
            None => step.place.folder == self.place.folder,
        });
        Ok(steps)
    }
}
