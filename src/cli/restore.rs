//! `hookgate restore`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::say;
use crate::agents;
use crate::observe::kept::{Kept, KeptChange};
use crate::sys::pathname;
use crate::sys::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders that hold them [default: all that have changed]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only list the changes
    #[arg(long)]
    list: bool,
    /// Leave the files as they are, and remove the copies of their earlier content
    #[arg(long, conflicts_with = "list")]
    forget: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // The policy itself may be what has gone.
    let start = pathname::tidy(&agents::DEFAULT.start_folder(None)?);
    let mut above = start.ancestors().map(Project::at);
    let project = above.find(|project| Kept::exists(project) || Project::has_policy(&project.root));
    let project = project.map_or_else(|| Project::require(&start), Ok)?;
    let kept = Kept::open(&project)?;
    let changes = choose(kept.pending()?, &args.paths)?;
    if changes.is_empty() {
        say!("No command has left a protected file changed, so there is nothing to restore.")?;
    }
    let mut is_done = true;
    for change in changes {
        let (name, how) = (project.show(&change.file), change.how());
        if args.list {
            let note = if change.can_restore() {
                ""
            } else {
                "  (no copy was kept)"
            };
            say!(
                "{}  {how:7}  {name}{note}",
                change.time().format("%Y-%m-%d %H:%M:%S UTC")
            )?;
        } else if args.forget {
            kept.settle(change)?;
            say!("Left {name} as it is.")?;
        } else if let Err(cause) = restore(&kept, change, &name) {
            is_done = false;
            writeln!(
                io::stderr(),
                "hookgate: {name} cannot be restored: {cause}. Put it back by hand, or accept it with `hookgate restore --forget`."
            )?;
        }
    }
    Ok(super::exit_code(is_done))
}

fn restore(kept: &Kept, change: KeptChange, name: &str) -> Result<()> {
    anyhow::ensure!(change.can_restore(), "no copy of it was kept");
    let done = if change.how() == "added" {
        "Removed"
    } else {
        "Restored"
    };
    // A closed pipe must not be taken for a failure to restore.
    let _ = match kept.restore(change)? {
        Some(displaced) => say!(
            "{done} {name}. What was there is now in {}",
            displaced.display()
        ),
        None => say!("{done} {name}."),
    };
    Ok(())
}

fn choose(mut changes: Vec<KeptChange>, paths: &[PathBuf]) -> Result<Vec<KeptChange>> {
    let cwd = std::env::current_dir()?;
    let is_named = |change: &KeptChange, path: &PathBuf| {
        let mut names = pathname::aliases(&cwd.join(path)).into_iter();
        names.any(|name| change.file.starts_with(name))
    };
    if let Some(path) = paths
        .iter()
        .find(|path| !changes.iter().any(|change| is_named(change, path)))
    {
        bail!(
            "no change to {} is known. Run `hookgate restore --list` to see what has changed.",
            path.display()
        );
    }
    changes.retain(|change| paths.is_empty() || paths.iter().any(|path| is_named(change, path)));
    Ok(changes)
}
