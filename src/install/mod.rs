//! Putting hookgate into a project.

mod change;
mod json_text;
mod scopes;
mod settings;
mod tests_rule;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use change::Change;
pub use scopes::switches_off;

use crate::project::{self, LAUNCHER, POLICY, SETTINGS};

const LAUNCHER_SOURCE: &str = include_str!("../../hooks/hookgate");

pub struct Template {
    pub name: &'static str,
    policy: &'static str,
    settings: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            policy: include_str!(concat!("../../settings-templates/", $name, "/hookgate.toml")),
            settings: include_str!(concat!("../../settings-templates/", $name, "/settings.json")),
        }
    };
}

/// The first is the default.
pub const TEMPLATES: &[Template] =
    &[template!("coding"), template!("refunds"), template!("stripe"), template!("paypal"), template!("square")];

/// The folder to set up: the nearest one in this repository that has Claude Code settings or a policy, else
/// the repository's top.
pub fn root(cwd: &Path) -> PathBuf {
    let Some(top) = project::git_top(cwd).filter(|top| Some(*top) != std::env::home_dir().as_deref()) else {
        return cwd.to_owned();
    };
    let is_set_up = |folder: &&Path| [POLICY, SETTINGS].iter().any(|file| folder.join(file).exists());
    cwd.ancestors().take_while(|folder| folder.starts_with(top)).find(is_set_up).unwrap_or(top).to_owned()
}

/// Every change that `init` would make. Nothing is written, so a refusal leaves the project as it was.
pub fn plan(root: &Path, template: &Template) -> Result<Vec<Change>> {
    let settings = root.join(SETTINGS);
    let changes = [
        Change::new(root.join(POLICY), |before| {
            Ok(before.map_or_else(|| tests_rule::fill_in(template.policy, root), str::to_owned))
        })?,
        Change::new(root.join(LAUNCHER), |_| Ok(LAUNCHER_SOURCE.to_owned()))?.executable(),
        // Last, so that the hooks never run without the files that they need.
        Change::new(settings.clone(), |before| {
            settings::wire(before.unwrap_or(""), template.settings).with_context(|| settings.display().to_string())
        })?,
    ];
    Ok(changes.into_iter().filter(Change::is_needed).collect())
}
