//! Works out the status when a run starts, from the disk and the command's earlier writes and steps.

use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::{Access, Extent, Touch};
use hookgate_host::{git, pathname};

use super::status::{CheckoutStatus, Difference, FileStatus, Files};
use super::steps::stage_for_commit;
use super::{Checkout, steps};

/// The files that are staged when the run starts. For a `git commit`, they are all that it would take in.
pub fn staged(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let mut status = status_at_run(checkout)?;
    let commit = checkout.step().filter(|step| step.command.is(&["commit"]));
    let taken = commit.map(|step| stage_for_commit(&step, &mut status));
    let taken = taken.unwrap_or_default();
    let is_staged = |path: &PathBuf, file: &mut FileStatus| {
        file.staged != Difference::None && taken.matches(path)
    };
    status.files.retain(is_staged);
    Ok(status.files.into_keys().collect())
}

pub fn status_at_run(checkout: &Checkout) -> Result<CheckoutStatus> {
    let mut status = CheckoutStatus {
        files: on_disk(checkout)?,
        ..CheckoutStatus::default()
    };
    let mut writes = writes(checkout)?.into_iter().peekable();
    for step in checkout.earlier()? {
        while let Some((path, touch)) = writes.next_if(|(_, it)| it.after_runs <= step.index) {
            write(checkout, &mut status, path, touch)?;
        }
        steps::follow(checkout, &step, &mut status)?;
    }
    for (path, touch) in writes {
        write(checkout, &mut status, path, touch)?;
    }
    Ok(status)
}

fn on_disk(checkout: &Checkout) -> Result<Files> {
    let is_merging = checkout.repository.is_merging();
    let file = |(name, letters): (&String, &String)| {
        let (path, letters) = (checkout.repository.top().join(name), letters.as_str());
        let edit = |at: usize| match letters.as_bytes()[at] {
            b' ' => Difference::None,
            b'D' => Difference::Safe,
            // A submodule's own files are left alone.
            _ if (at == 0 && is_merging) || path.join(".git").exists() => Difference::Safe,
            _ => Difference::Work,
        };
        let file = match letters {
            "??" => FileStatus::UNTRACKED,
            // After `git rm --cached`, a file is both deleted and untracked.
            "D?" => FileStatus {
                staged: edit(0),
                is_new: false,
                ..FileStatus::UNTRACKED
            },
            "DD" | "AU" | "UD" | "UA" | "DU" | "AA" | "UU" => FileStatus {
                unstaged: Difference::Safe,
                ..FileStatus::default()
            },
            _ => FileStatus {
                staged: edit(0),
                unstaged: edit(1),
                is_untracked: false,
                is_new: letters.contains('A'),
            },
        };
        (path, file)
    };
    Ok(checkout
        .repository
        .uncommitted()?
        .files
        .iter()
        .map(file)
        .collect())
}

/// The earlier writes in this checkout that git does not ignore, other than those that `follow` knows of.
fn writes<'t>(checkout: &'t Checkout) -> Result<Vec<(PathBuf, &'t Touch)>> {
    let (Some(top), Some(end)) = (&checkout.location.top, checkout.run) else {
        return Ok(Vec::new());
    };
    let is_followed = |run| {
        let located = checkout.state.git_commands().get(&run);
        located.is_some_and(|located| !located.command.is(&["rm", "mv", "apply"]))
    };
    let is_file = |touch: &Touch| matches!(touch.extent, Extent::File | Extent::Mirror(..));
    let touches = checkout.state.effects.touches.iter().filter(|touch| {
        touch.access == Access::Write
            && touch.after_runs <= end
            && (is_file(touch) || (touch.removes && matches!(touch.extent, Extent::Tree(_))))
            && !touch.run.is_some_and(is_followed)
    });
    let mut writes: Vec<_> = touches
        .filter_map(|touch| {
            let path = match touch.follows {
                true => pathname::real(&touch.path),
                false => pathname::real(touch.path.parent()?).join(touch.path.file_name()?),
            };
            let is_ours = git::top(&path) == Some(top) && !path.starts_with(top.join(".git"));
            let is_content = touch.removes || !path.is_dir();
            (is_ours && is_content && !path.to_string_lossy().contains('…'))
                .then_some((path, touch))
        })
        .collect();
    if !writes.is_empty() {
        let names = writes.iter().map(|(path, _)| path.to_string_lossy() + "\0");
        let (question, names) = (["check-ignore", "-z", "--stdin"], String::from_iter(names));
        let mut ignored = checkout.repository.files(&question, names.as_bytes())?;
        ignored.sort();
        writes.retain(|(path, _)| ignored.binary_search(path).is_err());
    }
    Ok(writes)
}

fn write(
    checkout: &Checkout,
    status: &mut CheckoutStatus,
    path: PathBuf,
    touch: &Touch,
) -> Result<()> {
    let by_git = touch
        .run
        .and_then(|run| checkout.state.git_commands().get(&run));
    let stages = by_git.is_some_and(|located| located.command.is(&["rm", "mv"]));
    if !touch.removes && !stages {
        let is_new = path.symlink_metadata().is_err();
        let fresh = if is_new {
            FileStatus::UNTRACKED
        } else {
            FileStatus::default()
        };
        status.files.entry(path).or_insert(fresh).unstaged = Difference::Work;
        return Ok(());
    }
    let mut tracked = vec![path.clone()];
    if path.is_dir() {
        tracked = checkout.repository.files(&["ls-files", "-z"], b"")?;
        tracked.retain(|file| file.starts_with(&path));
    } else if touch.removes && path.symlink_metadata().is_err() {
        tracked.clear();
    }
    for file in tracked {
        status.files.entry(file).or_default().unstaged = Difference::Safe;
    }
    status.update(|name, file| match file {
        _ if !name.starts_with(&path) => {}
        FileStatus {
            is_untracked: true, ..
        } => file.unstaged = Difference::None,
        _ if stages => (file.staged, file.unstaged) = (Difference::Safe, Difference::None),
        _ => file.unstaged = Difference::Safe,
    });
    Ok(())
}
