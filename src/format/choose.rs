//! Which formatter a file gets, and why.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use hookgate_core::policy::{CustomFormatter, PathRule};

use super::detect::{self, Detected};
use super::table::{FORMATTERS, Formatter};
use super::{generated, ignored};
use crate::secrets::Secrets;
use crate::workspace::Workspace;
use crate::workspace::files::extension;

pub enum Choice<'a> {
    Detected(Detected),
    Custom(&'a CustomFormatter),
}

/// Whether any formatter or check could concern a file of this name.
pub fn is_candidate(workspace: &Workspace, file: &Path) -> bool {
    let (policy, extension) = (workspace.policy, extension(file));
    let handles_it = |formatter: &Formatter| {
        formatter.extensions.contains(&extension)
            || formatter.unusual_extensions.contains(&extension)
    };
    let formatters = policy.formatters.iter().map(|custom| &custom.patterns);
    let mut patterns = formatters.chain(policy.checks.iter().map(|check| &check.patterns));
    FORMATTERS.iter().any(handles_it) || patterns.any(|patterns| workspace.matcher(file)(patterns))
}

/// The formatter for a real path in the checkout at `top`, or why there is none.
pub fn formatter<'a>(
    workspace: &Workspace<'a>,
    file: &Path,
    top: &Path,
) -> Result<Choice<'a>, String> {
    if let Some(why) = off_limits(workspace, file, top) {
        return Err(why);
    }
    let (policy, matches) = (workspace.policy, workspace.matcher(file));
    let is_on = |name: &str| !policy.format.disable.iter().any(|off| off == name);
    let is_replaced = |name: &str| policy.formatters.iter().any(|custom| custom.name == name);
    let ignored_by = |list: PathBuf| format!("{} ignores it", workspace.project.show(&list));
    let mut customs = policy.formatters.iter();
    let choice = match customs.find(|custom| is_on(&custom.name) && matches(&custom.patterns)) {
        Some(custom) => Choice::Custom(custom),
        None => {
            let detected = best_detected(file, top, |name| is_on(name) && !is_replaced(name))
                .ok_or("the project shows no formatter for it")?;
            if let Some(list) = ignored::by_formatter(&detected, file, top) {
                return Err(ignored_by(list));
            }
            Choice::Detected(detected)
        }
    };
    let ignored = ignored::by_git(file, top).map(ignored_by);
    ignored
        .or_else(|| generated::reason(file, top))
        .map_or(Ok(choice), Err)
}

/// Why no formatter may touch this file, if none may.
fn off_limits(workspace: &Workspace, file: &Path, top: &Path) -> Option<String> {
    let (policy, matches) = (workspace.policy, workspace.matcher(file));
    let protects_it =
        |rule: &&PathRule| rule.stops() && rule.denies_writing(true) && matches(&rule.patterns);
    let is_foreign = |inner: &Path| {
        inner
            .iter()
            .any(|part| part == "node_modules" || part == ".git")
    };
    if matches(&policy.format.exclude) {
        Some("`[format] exclude` lists it".into())
    } else if let Some(rule) = policy.paths.iter().find(protects_it) {
        Some(format!(
            "the rule {} protects it from writing",
            rule.terms.name
        ))
    } else if file.strip_prefix(top).is_ok_and(is_foreign) {
        Some("it is not the project's own source".into())
    } else if policy.hides() && Secrets::new(policy, workspace.project).has_secret(file) {
        // The client would show the model what the formatter has changed.
        Some("it holds secrets".into())
    } else {
        None
    }
}

/// The allowed formatter for which the project shows the strongest and nearest evidence.
fn best_detected(file: &Path, top: &Path, is_allowed: impl Fn(&str) -> bool) -> Option<Detected> {
    let allowed = FORMATTERS
        .iter()
        .filter(|formatter| is_allowed(formatter.name));
    let mut all =
        Vec::from_iter(allowed.filter_map(|formatter| detect::find(formatter, file, top)));
    // A ruff config may be about linting alone.
    let black = all
        .iter()
        .find(|found| found.formatter.name == "black")
        .map(Detected::depth);
    all.retain(|found| found.formatter.name != "ruff" || detect::ruff_formats(found, black));
    all.into_iter()
        .min_by_key(|found| (found.is_unusual_type, found.is_hint, Reverse(found.depth())))
}
