//! Which formatter a file gets, and why.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_core::policy::CustomFormatter;
use hookgate_core::text::{among, without_bom};

use super::table::{FORMATTERS, Formatter};
use super::{Workspace, detect, generated, ignored};
use crate::secrets::Secrets;

pub enum Choice<'a> {
    Known(Known),
    Custom(&'a CustomFormatter),
}

pub struct Known {
    pub formatter: &'static Formatter,
    /// The file that shows that the project uses it.
    pub config: PathBuf,
    pub is_hint: bool,
    /// The file's type is one that it may not handle.
    pub is_long_shot: bool,
}

impl Known {
    pub fn depth(&self) -> usize {
        self.config.components().count()
    }
}

/// The folders from the file's own up to the top of its checkout.
pub fn folders<'a>(file: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors()
        .skip(1)
        .take_while(move |folder| folder.starts_with(top))
}

pub fn read(file: &Path) -> String {
    without_bom(&fs::read_to_string(file).unwrap_or_default()).to_owned()
}

impl Workspace {
    /// The formatter for a real path in the checkout at `top`, or why there is none.
    pub(super) fn choose(&self, file: &Path, top: &Path) -> Result<Choice<'_>, String> {
        let settings = &self.policy.format;
        let place = self.anchors.locate(file, false);
        let is_protected = |rule: &&hookgate_core::policy::PathRule| {
            rule.stops()
                && rule.denies_writing(true)
                && rule.patterns.matches(&place, &self.anchors)
        };
        if settings.exclude.matches(&place, &self.anchors) {
            return Err("`[format] exclude` lists it".into());
        } else if let Some(rule) = self.policy.paths.iter().find(is_protected) {
            return Err(format!(
                "the rule {} protects it from writing",
                rule.terms.name
            ));
        } else if file.strip_prefix(top).is_ok_and(|inner| {
            inner
                .iter()
                .any(|part| part == "node_modules" || part == ".git")
        }) {
            return Err("it is not the project's own source".into());
        } else if self.policy.hides() && Secrets::new(&self.policy, &self.project).has_secret(file)
        {
            // The client would show the model what the formatter has changed.
            return Err("it holds secrets".into());
        }
        let ignores = |list: PathBuf| Err(format!("{} ignores it", self.project.show(&list)));
        let unless_generated = |choice| generated::reason(file, top).map_or(Ok(choice), Err);
        let is_on = |name: &str| !settings.disable.iter().any(|off| off == name);
        let mut customs = self
            .policy
            .formatters
            .iter()
            .filter(|custom| is_on(&custom.name));
        if let Some(custom) = customs.find(|custom| custom.patterns.matches(&place, &self.anchors))
        {
            return ignored::by_git(file, top)
                .map_or_else(|| unless_generated(Choice::Custom(custom)), ignores);
        }
        let is_replaced = |name: &str| {
            self.policy
                .formatters
                .iter()
                .any(|custom| custom.name == name)
        };
        let candidates = FORMATTERS
            .iter()
            .filter(|known| is_on(known.name) && !is_replaced(known.name));
        let mut found: Vec<Known> = candidates
            .filter_map(|formatter| detect::find(formatter, file, top))
            .collect();
        // A ruff config may be about linting alone.
        let black = found
            .iter()
            .find(|known| known.formatter.name == "black")
            .map(Known::depth);
        found.retain(|known| known.formatter.name != "ruff" || detect::ruff_formats(known, black));
        let rank = |known: &Known| {
            (
                known.is_long_shot,
                known.is_hint,
                std::cmp::Reverse(known.depth()),
            )
        };
        let known = found
            .into_iter()
            .min_by_key(rank)
            .ok_or("the project shows no formatter for it")?;
        ignored::by_formatter(&known, file, top)
            .or_else(|| ignored::by_git(file, top))
            .map_or_else(|| unless_generated(Choice::Known(known)), ignores)
    }

    /// Whether any formatter or check could be about a file of this name.
    pub(super) fn is_candidate(&self, file: &Path) -> bool {
        let is_known = |known: &Formatter| {
            among(known.extensions, extension(file)) || among(known.also, extension(file))
        };
        let formatters = self.policy.formatters.iter().map(|custom| &custom.patterns);
        let mut patterns = formatters.chain(self.policy.checks.iter().map(|check| &check.patterns));
        FORMATTERS.iter().any(is_known)
            || patterns
                .any(|patterns| patterns.matches(&self.anchors.locate(file, false), &self.anchors))
    }

    pub(super) fn is_secret(&self, file: &Path) -> bool {
        let place = self.anchors.locate(file, false);
        let mut rules = self.policy.paths.iter();
        rules.any(|rule| {
            (rule.guards_content() || rule.hides_values())
                && rule.patterns.matches(&place, &self.anchors)
        })
    }
}

/// Also of a name such as `.babelrc`. `-` if there is none.
pub fn extension(file: &Path) -> &str {
    let name = file
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("");
    name.rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| !extension.is_empty())
        .unwrap_or("-")
}
