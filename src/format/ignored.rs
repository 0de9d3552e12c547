//! The lists that leave a file out.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::choose::{Known, folders, read};

/// `None` if the list does not name the file.
fn verdict(list: &Gitignore, file: &Path) -> Option<bool> {
    let found = list.matched_path_or_any_parents(file, false);
    (!found.is_none()).then(|| found.is_ignore())
}

/// The first list that names the file decides. Each comes with the folder that its patterns start from.
fn first<'a>(lists: impl Iterator<Item = (&'a Path, PathBuf)>, file: &Path) -> Option<PathBuf> {
    let (list, ignores) = lists
        .filter(|(_, list)| list.is_file())
        .find_map(|(folder, list)| {
            let mut patterns = GitignoreBuilder::new(folder);
            patterns.add(&list);
            Some((list, verdict(&patterns.build().ok()?, file)?))
        })?;
    ignores.then_some(list)
}

/// What git ignores is no part of any project's format check.
pub fn by_git(file: &Path, top: &Path) -> Option<PathBuf> {
    let lists = folders(file, top).map(|folder| (folder, folder.join(".gitignore")));
    first(lists.chain([(top, top.join(".git/info/exclude"))]), file)
}

pub fn by_formatter(known: &Known, file: &Path, top: &Path) -> Option<PathBuf> {
    let in_file = |name: &&str| {
        first(
            folders(file, top).map(|folder| (folder, folder.join(name))),
            file,
        )
    };
    known
        .formatter
        .ignore_files
        .iter()
        .find_map(in_file)
        .or_else(|| by_config(known, file))
        .or_else(|| by_ruff_include(known, file))
}

/// ruff formats whatever it is named, though its own search would take only what `include` lists.
fn by_ruff_include(known: &Known, file: &Path) -> Option<PathBuf> {
    let load = |config: PathBuf| {
        let all = toml::Value::Table(read(&config).parse().ok()?);
        let own = all
            .get("tool")
            .and_then(|tool| tool.get("ruff"))
            .unwrap_or(&all)
            .clone();
        Some((config, own))
    };
    let first = Some(known.config.clone())
        .filter(|_| known.formatter.name == "ruff")
        .and_then(load);
    let base = |(config, settings): &(PathBuf, toml::Value)| {
        load(config.with_file_name(settings.get("extend")?.as_str()?))
    };
    let configs: Vec<_> = std::iter::successors(first, base).take(8).collect();
    let (inner, name) = (
        file.strip_prefix(known.config.parent()?).ok()?,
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
    (!is_included).then(|| known.config.clone())
}

fn by_config(known: &Known, file: &Path) -> Option<PathBuf> {
    let settings = known
        .formatter
        .ignore_key
        .filter(|_| !known.is_hint)
        .and_then(|_| read(&known.config).parse::<toml::Table>().ok())?;
    let lists = |key: &str| {
        let mut list = GitignoreBuilder::new(known.config.parent()?);
        // taplo's globs start at its config, and rustfmt's are like git's.
        let start = if known.formatter.name == "taplo" {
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
        Some(verdict(&list.build().ok()?, file) == Some(true))
    };
    (lists(known.formatter.ignore_key?) == Some(true) || lists("include") == Some(false))
        .then(|| known.config.clone())
}
