//! Finds the ignore file or the config that keeps a formatter away from a file.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::detect::Detected;
use crate::workspace::files::{folders, read};

/// Whether the list ignores the file, or `None` if it does not name the file.
fn is_ignored(list: &Gitignore, file: &Path) -> Option<bool> {
    let found = list.matched_path_or_any_parents(file, false);
    (!found.is_none()).then(|| found.is_ignore())
}

/// The first list that names the file decides. Each list comes with the folder that its patterns start from.
fn ignoring_list<'a>(
    lists: impl Iterator<Item = (&'a Path, PathBuf)>,
    file: &Path,
) -> Option<PathBuf> {
    let (list, ignores) = lists
        .filter(|(_, list)| list.is_file())
        .find_map(|(folder, list)| {
            let mut patterns = GitignoreBuilder::new(folder);
            patterns.add(&list);
            Some((list, is_ignored(&patterns.build().ok()?, file)?))
        })?;
    ignores.then_some(list)
}

/// What git ignores is no part of any project's format check.
pub fn by_git(file: &Path, top: &Path) -> Option<PathBuf> {
    let lists = folders(file, top).map(|folder| (folder, folder.join(".gitignore")));
    ignoring_list(lists.chain([(top, top.join(".git/info/exclude"))]), file)
}

pub fn by_formatter(detected: &Detected, file: &Path, top: &Path) -> Option<PathBuf> {
    let in_file = |name: &&str| {
        ignoring_list(
            folders(file, top).map(|folder| (folder, folder.join(name))),
            file,
        )
    };
    detected
        .formatter
        .ignore_files
        .iter()
        .find_map(in_file)
        .or_else(|| by_config(detected, file))
        .or_else(|| by_ruff_include(detected, file))
}

/// ruff formats any file that it is given, though its own search would take only what `include` lists.
fn by_ruff_include(detected: &Detected, file: &Path) -> Option<PathBuf> {
    let load = |config: PathBuf| {
        let all = toml::Value::Table(read(&config).parse().ok()?);
        let own = all
            .get("tool")
            .and_then(|tool| tool.get("ruff"))
            .unwrap_or(&all)
            .clone();
        Some((config, own))
    };
    let first = Some(detected.config.clone())
        .filter(|_| detected.formatter.name == "ruff")
        .and_then(load);
    let base = |(config, settings): &(PathBuf, toml::Value)| {
        load(config.with_file_name(settings.get("extend")?.as_str()?))
    };
    let configs: Vec<_> = std::iter::successors(first, base).take(8).collect();
    let (inner, name) = (
        file.strip_prefix(detected.config.parent()?).ok()?,
        file.file_name()?,
    );
    let lists = |settings: &toml::Value, key: &str| {
        let globs = settings
            .get(key)?
            .as_array()?
            .iter()
            .filter_map(toml::Value::as_str);
        let mut globs = globs.filter_map(|glob| {
            Some(
                globset::Glob::new(glob.trim_start_matches("./"))
                    .ok()?
                    .compile_matcher(),
            )
        });
        Some(globs.any(|glob| glob.is_match(inner) || glob.is_match(name)))
    };
    let is_included = configs
        .iter()
        .find_map(|(_, settings)| lists(settings, "include"))?
        || configs
            .iter()
            .any(|(_, settings)| lists(settings, "extend-include") == Some(true));
    (!is_included).then(|| detected.config.clone())
}

fn by_config(detected: &Detected, file: &Path) -> Option<PathBuf> {
    let settings = detected
        .formatter
        .ignore_key
        .filter(|_| !detected.is_hint)
        .and_then(|_| read(&detected.config).parse::<toml::Table>().ok())?;
    let lists = |key: &str| {
        let mut list = GitignoreBuilder::new(detected.config.parent()?);
        // taplo's globs start at its config, and rustfmt's are like git's.
        let start = if detected.formatter.name == "taplo" {
            "/"
        } else {
            ""
        };
        for glob in settings
            .get(key)?
            .as_array()?
            .iter()
            .filter_map(toml::Value::as_str)
        {
            list.add_line(None, &format!("{start}{}", glob.trim_start_matches("./")))
                .ok()?;
        }
        Some(is_ignored(&list.build().ok()?, file) == Some(true))
    };
    (lists(detected.formatter.ignore_key?) == Some(true) || lists("include") == Some(false))
        .then(|| detected.config.clone())
}
