//! The files that `CLAUDE.md` and its kin import. The client reads them before any hook can object.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_host::pathname;
use regex::Regex;

use super::markdown::{self, Markdown};
use super::mentions::mentions;
use super::{scopes, tools};
use crate::clients::FileCall;

const NAMES: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];
/// The client follows imports this far.
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 20_000;
/// Code and comments import nothing.
const INERT: &str = r"(?ms)^[ \t]*```.*?^[ \t]*```|^[ \t]*~~~.*?^[ \t]*~~~|`[^`\n]*`|<!--.*?-->";

pub fn all(root: &Path) -> Result<Vec<FileCall>> {
    let inert = Regex::new(INERT)?;
    let mut queue: VecDeque<_> = instruction_files(root).map(|file| (file, 1)).collect();
    let (mut seen, mut calls) = (HashSet::new(), Vec::new());
    while let Some((file, depth)) = queue.pop_front() {
        let Some(page) =
            Markdown::read(file).filter(|page| seen.insert(pathname::real(&page.file)))
        else {
            continue;
        };
        let skipped: Vec<_> = inert
            .find_iter(&page.text)
            .map(|found| found.range())
            .collect();
        for (at, word) in mentions(&page.text) {
            let imported = pathname::absolute(word, page.file.parent().unwrap_or(root));
            if imported.is_file() && !skipped.iter().any(|range| range.contains(&at)) {
                calls.push(page.call_at(at, tools::read(&imported.to_string_lossy())?));
                queue.extend((depth < MAX_DEPTH).then_some((imported, depth + 1)));
            }
        }
    }
    Ok(calls)
}

/// Instruction files above the root load at the start, and those below the root load once Claude works there.
fn instruction_files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let below = ignore::WalkBuilder::new(root)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
        .build()
        .flatten()
        .take(MAX_FOLDERS)
        .map(ignore::DirEntry::into_path);
    let in_folder = |folder: PathBuf| {
        let named = NAMES.map(|name| folder.join(name));
        named
            .into_iter()
            .chain(markdown::files_in(&folder.join(".claude/rules")))
    };
    let users = scopes::user_folder().into_iter().flat_map(|folder| {
        markdown::files_in(&folder.join("rules")).chain([folder.join(NAMES[0])])
    });
    below
        .chain(root.ancestors().skip(1).map(Path::to_owned))
        .flat_map(in_folder)
        .chain(users)
}
