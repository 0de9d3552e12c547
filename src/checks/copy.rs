//! A copy of the checkout as the turn found it, in which a check gives its earlier findings. The copy is kept, so that
//! the next run copies only what differs, and a compiler's cache in it stays useful.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hookgate_host::{Deadline, git, store};

use super::Changes;
use crate::workspace::Workspace;
use crate::workspace::files::link;

/// A file larger than this is not source code, so it is linked and not copied.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// No other hook can change the copy until this is dropped.
pub struct TreeCopy {
    pub top: PathBuf,
    _lock: File,
}

pub fn make(
    workspace: &Workspace,
    top: &Path,
    changes: &Changes,
    deadline: Deadline,
) -> Result<TreeCopy> {
    let folder = workspace.note_file(&top.to_string_lossy(), "earlier")?;
    let _lock = store::lock(&folder)?;
    let copy = folder.join(top.file_name().unwrap_or("top".as_ref()));
    // Without a `.git` folder, a linter would not obey .gitignore.
    fs::create_dir_all(copy.join(".git"))?;
    let list = |options: &[&str]| {
        let question = [
            &["ls-files", "-z", "--exclude-standard", "--others"],
            options,
        ]
        .concat();
        let listed = git::at(top, deadline)
            .ask(&question, b"")
            .context("git did not list the files")?;
        anyhow::Ok(Vec::from_iter(
            git::records(&listed).map(|name| name.trim_end_matches('/').to_owned()),
        ))
    };
    let mut names = BTreeSet::from_iter(list(&["--cached"])?);
    names.retain(|name| !changes.contains_key(name) && top.join(name).symlink_metadata().is_ok());
    // Packages and generated files are linked. git lists a folder and, at times, what is in it.
    let mut ignored = list(&["--ignored", "--directory"])?;
    ignored.dedup_by(|inner, outer| Path::new(inner).starts_with(outer));
    let ignored = BTreeSet::from_iter(
        ignored
            .into_iter()
            .filter(|name| !is_cache(&top.join(name))),
    );
    let earlier = changes
        .iter()
        .filter_map(|(name, text)| Some((name, text.as_ref()?)));
    let wanted = BTreeSet::from_iter(
        names
            .iter()
            .chain(&ignored)
            .chain(earlier.clone().map(|(name, _)| name)),
    );

    let index = folder.join("index");
    let present: Vec<String> = store::read(&index).unwrap_or_default();
    for name in present.iter().filter(|name| !wanted.contains(name)) {
        let _ = fs::remove_file(copy.join(name));
    }
    store::write(&index, &wanted)?;
    for name in names.iter().chain(&ignored) {
        ensure!(
            !deadline.is_over(),
            "the project could not be copied in time"
        );
        let (source, target) = (top.join(name), copy.join(name));
        let found = source.symlink_metadata()?;
        let is_copied =
            found.is_file() && found.len() <= MAX_COPIED_BYTES && !ignored.contains(name);
        let is_current = target.symlink_metadata().is_ok_and(|made| {
            made.is_symlink()
                || (is_copied
                    && made.len() == found.len()
                    && fs::read(&source).ok() == fs::read(&target).ok())
        });
        if !is_current {
            clear(&target, &copy)?;
            if is_copied && !workspace.is_secret(&source) {
                fs::copy(&source, &target)?;
            } else {
                link(&source, &target)?;
            }
        }
    }
    for (name, text) in earlier {
        let target = copy.join(name);
        if target.is_symlink() || fs::read(&target).ok().as_deref() != Some(text.as_bytes()) {
            clear(&target, &copy)?;
            fs::write(target, text)?;
        }
    }
    Ok(TreeCopy { top: copy, _lock })
}

/// Makes room for a file. Nothing may be written through a link, since that leads into the work tree.
fn clear(target: &Path, copy: &Path) -> Result<()> {
    let folders = Vec::from_iter(
        target
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != copy),
    );
    for folder in folders
        .into_iter()
        .rev()
        .filter(|folder| folder.is_symlink() || folder.is_file())
    {
        fs::remove_file(folder)?;
    }
    let _ = fs::remove_file(target).or_else(|_| fs::remove_dir_all(target));
    Ok(fs::create_dir_all(target.parent().unwrap_or(copy))?)
}

/// Caches are not linked, since a shared cache would give one tree the findings of the other.
fn is_cache(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (path.join("CACHEDIR.TAG").exists() && !path.join("pyvenv.cfg").exists())
        || name.ends_with("cache")
        || name.ends_with(".tsbuildinfo")
        || matches!(&*name, "target" | "__pycache__")
}
