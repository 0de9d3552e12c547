//! Which formatter a file gets, and why.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Workspace;
use super::table::{DPRINT_PLUGINS, FORMATTERS, Formatter};
use crate::effects::among;
use crate::policy::CustomFormatter;
use crate::text::without_bom;

pub enum Choice<'a> {
    Known(Known),
    Custom(&'a CustomFormatter),
}

pub struct Known {
    pub formatter: &'static Formatter,
    /// The file that shows that the project uses it.
    pub sign: PathBuf,
    pub is_hint: bool,
    /// The file's type is one that it may not handle.
    pub is_long_shot: bool,
}

/// The folders from the file's own up to the top of its checkout.
pub fn folders<'a>(file: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors().skip(1).take_while(move |folder| folder.starts_with(top))
}

pub fn read(file: &Path) -> String {
    without_bom(&fs::read_to_string(file).unwrap_or_default()).to_owned()
}

impl Workspace {
    /// The formatter for a real path in the checkout at `top`, or why there is none.
    pub(super) fn choose(&self, file: &Path, top: &Path) -> Result<Choice<'_>, String> {
        let settings = &self.policy.format;
        let place = self.anchors.place(file, false);
        let is_protected =
            |rule: &&crate::policy::PathRule| rule.forbids_writing() && rule.patterns.matches(&place, &self.anchors);
        if settings.exclude.matches(&place, &self.anchors) {
            return Err("`[format] exclude` lists it".into());
        } else if let Some(rule) = self.policy.paths.iter().find(is_protected) {
            return Err(format!("the rule {} protects it from writing", rule.terms.name));
        } else if file
            .strip_prefix(top)
            .is_ok_and(|inner| inner.iter().any(|part| part == "node_modules" || part == ".git"))
        {
            return Err("it is not the project's own source".into());
        }
        let is_on = |name: &str| !settings.disable.iter().any(|off| off == name);
        let mut customs = self.policy.formatters.iter().filter(|custom| is_on(&custom.name));
        if let Some(custom) = customs.find(|custom| custom.patterns.matches(&place, &self.anchors)) {
            return Ok(Choice::Custom(custom));
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_replaced = |name: &str| self.policy.formatters.iter().any(|custom| custom.name == name);
        let candidates = FORMATTERS.iter().filter(|known| is_on(known.name) && !is_replaced(known.name));
        let mut found: Vec<Known> = candidates.filter_map(|formatter| find(formatter, extension, file, top)).collect();
        // A ruff config may be about linting alone.
        if found.iter().any(|known| known.formatter.name == "black") {
            found.retain(|known| known.formatter.name != "ruff" || read(&known.sign).contains("format]"));
        }
        let rank =
            |known: &Known| (known.is_long_shot, known.is_hint, std::cmp::Reverse(known.sign.components().count()));
        let known = found.into_iter().min_by_key(rank).ok_or("the project shows no formatter for it")?;
        match ignored_by(&known, file, top) {
            Some(list) => Err(format!("{} ignores it", self.project.show(&list))),
            None => Ok(Choice::Known(known)),
        }
    }
}

/// Whether any known formatter could be about a file of this name.
pub fn is_candidate(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| {
        FORMATTERS.iter().any(|known| among(known.extensions, extension) || among(known.also, extension))
    })
}

fn find(formatter: &'static Formatter, extension: &str, file: &Path, top: &Path) -> Option<Known> {
    let is_long_shot = !among(formatter.extensions, extension);
    if extension.is_empty() || (is_long_shot && !among(formatter.also, extension)) {
        return None;
    }
    let nearest =
        |signs: &[&str]| folders(file, top).find_map(|folder| signs.iter().find_map(|sign| shown_by(folder, sign)));
    let config = nearest(formatter.configs);
    let (is_hint, sign) = (config.is_none(), config.or_else(|| nearest(formatter.hints))?);
    let settings = || {
        jsonc_parser::parse_to_serde_value::<serde_json::Value>(&read(&sign), &Default::default()).unwrap_or_default()
    };
    let is_used = match formatter.name {
        "biome" => settings()["formatter"]["enabled"] != false,
        "dprint" => {
            let plugins = settings()["plugins"].to_string();
            let mut known = DPRINT_PLUGINS.iter().filter(|(word, _)| plugins.contains(word)).peekable();
            known.peek().is_none()
                || plugins.contains("prettier")
                || known.any(|(_, extensions)| among(extensions, extension))
        }
        "ruff" if is_long_shot => read(file).contains("```py"),
        // Only a plugin would teach it these.
        "prettier" if is_long_shot => {
            among("hbs handlebars webmanifest prettierrc", extension) || read(&sign).contains("plugin")
        }
        _ => true,
    };
    is_used.then_some(Known { formatter, sign, is_hint, is_long_shot })
}

fn shown_by(folder: &Path, sign: &str) -> Option<PathBuf> {
    let (name, text) = sign.split_once(':').unwrap_or((sign, ""));
    let is_in = |file: &PathBuf| {
        if text.is_empty() {
            return file.is_file();
        }
        // `black` is not in `blacklist`, nor in isort's `profile = "black"`.
        let continues = |rest: &str| text.ends_with(char::is_alphabetic) && rest.starts_with(char::is_alphabetic);
        let mentions = |line: &str| {
            line.split_once(text).is_some_and(|(before, rest)| !continues(rest) && !before.contains("profile"))
        };
        read(file).lines().filter(|line| !line.trim_start().starts_with('#')).any(mentions)
    };
    let Some(prefix) = name.strip_suffix('*') else { return Some(folder.join(name)).filter(is_in) };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .filter(is_in)
        .min()
}

/// The list that leaves this file out. What git ignores is no part of any project's format check.
fn ignored_by(known: &Known, file: &Path, top: &Path) -> Option<PathBuf> {
    let verdict = |list: &Gitignore| {
        let found = list.matched_path_or_any_parents(file, false);
        (!found.is_none()).then(|| found.is_ignore())
    };
    for name in known.formatter.ignore_files.iter().chain([&".gitignore"]) {
        let lists = folders(file, top).map(|folder| folder.join(name)).filter(|list| list.is_file());
        if let Some((list, true)) =
            lists.into_iter().find_map(|list| verdict(&Gitignore::new(&list).0).map(|ignores| (list, ignores)))
        {
            return Some(list);
        }
    }
    let settings = known
        .formatter
        .ignore_key
        .filter(|_| !known.is_hint)
        .and_then(|_| read(&known.sign).parse::<toml::Table>().ok())?;
    let lists = |key: &str| {
        let mut list = GitignoreBuilder::new(known.sign.parent()?);
        // taplo's globs start at its config, and rustfmt's are like git's.
        let start = if known.formatter.name == "taplo" { "/" } else { "" };
        for glob in settings.get(key)?.as_array()?.iter().filter_map(toml::Value::as_str) {
            list.add_line(None, &format!("{start}{}", glob.trim_start_matches("./"))).ok()?;
        }
        Some(verdict(&list.build().ok()?) == Some(true))
    };
    (lists(known.formatter.ignore_key?) == Some(true) || lists("include") == Some(false)).then(|| known.sign.clone())
}
