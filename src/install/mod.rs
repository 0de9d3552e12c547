//! Putting hookgate into a project, and taking it out.

mod change;
mod json_text;
mod native;
mod receipt;
mod scopes;
mod settings;
mod tests_rule;
mod validity;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use change::Change;
pub use scopes::{SettingsFile, switches_off};

use self::receipt::Receipt;
use crate::policy::{self, Policy, Source};
use crate::process::{answer, git};
use crate::project::{self, CASES, LAUNCHER, POLICY, SETTINGS};

const LAUNCHER_SOURCE: &str = include_str!("../../hooks/hookgate");
const LAUNCHER_COMMAND: &str = "\"${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate\"";
/// Under `core.autocrlf`, a clone would otherwise get a launcher that cannot run.
const ATTRIBUTES: (&str, &str) = (".claude/hooks/.gitattributes", "/hookgate text eol=lf\n");
const SCHEMA: &str = ".claude/hookgate.schema.json";

pub struct Template {
    pub name: &'static str,
    policy: &'static str,
    settings: &'static str,
    cases: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            policy: include_str!(concat!("../../settings-templates/", $name, "/hookgate.toml")),
            settings: include_str!(concat!("../../settings-templates/", $name, "/settings.json")),
            cases: include_str!(concat!("../../settings-templates/", $name, "/hookgate-tests/cases.toml")),
        }
    };
}

/// The first is the default.
pub const TEMPLATES: &[Template] =
    &[template!("coding"), template!("refunds"), template!("stripe"), template!("paypal"), template!("square")];

#[derive(Clone, Copy)]
pub struct Wiring {
    /// In the user's settings, for every project that has a policy.
    pub user: bool,
    /// With no launcher.
    pub direct: bool,
    /// With the client's own deny rules too.
    pub native: bool,
}

/// Nothing is written until a plan is applied, so a refusal leaves everything as it was.
#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    receipt: Option<Receipt>,
}

/// The folder to set up: the nearest one in this repository that has Claude Code settings or a policy, else
/// the repository's top.
pub fn root(cwd: &Path) -> PathBuf {
    let Some(top) = project::git_top(cwd).filter(|top| Some(*top) != std::env::home_dir().as_deref()) else {
        return cwd.to_owned();
    };
    let is_set_up = |folder: &&Path| [POLICY, SETTINGS].iter().any(|file| folder.join(file).exists());
    cwd.ancestors().take_while(|folder| folder.starts_with(top)).find(is_set_up).unwrap_or(top).to_owned()
}

fn settings_file(root: &Path, user: bool) -> Result<PathBuf> {
    if user { project::user_settings().context("there is no home folder. Set HOME.") } else { Ok(root.join(SETTINGS)) }
}

impl Plan {
    pub fn install(root: &Path, template: &Template, wiring: Wiring) -> Result<Self> {
        let is_home = project::user_settings().is_some_and(|file| file == root.join(SETTINGS));
        anyhow::ensure!(!is_home || wiring.user, "this is your home folder. Run this in a project, or add --user.");
        anyhow::ensure!(!(wiring.native && wiring.user), "--native writes one project's rules. Run it without --user.");
        let mut plan = Self::default();
        let (new_policy, new_cases) = tests_rule::fill_in(template.policy, template.cases, root);
        let policy = Change::new(root.join(POLICY), |before| Ok(Some(before.map_or(new_policy, str::to_owned))))?;
        let source = Source::new(policy.file.display().to_string(), policy.after.as_deref().unwrap_or(""));
        if !is_home {
            if policy.before.is_none() {
                plan.changes.push(Change::new(root.join(CASES).join("cases.toml"), |before| {
                    Ok(Some(before.map_or(new_cases, str::to_owned)))
                })?);
            }
            if source.text.contains("#:schema ./hookgate.schema.json") {
                plan.changes.push(Change::new(root.join(SCHEMA), |_| Ok(Some(policy::schema())))?);
            }
            plan.changes.insert(0, policy);
        }
        if !wiring.user && !wiring.direct {
            plan.changes.push(Change::new(root.join(LAUNCHER), |_| Ok(Some(LAUNCHER_SOURCE.to_owned())))?.executable());
            plan.changes.push(Change::new(root.join(ATTRIBUTES.0), |before| {
                Ok(Some(before.unwrap_or(ATTRIBUTES.1).to_owned()))
            })?);
        }
        let (entries, inexpressible) =
            if wiring.native { native::entries(&Policy::from_source(source)?) } else { Default::default() };
        let (file, hooks) = (settings_file(root, wiring.user)?, hooks(template, wiring)?);
        let mut added = Vec::new();
        let mut stale = Receipt::read(&file).filter(|_| wiring.native).map_or_else(Vec::new, |receipt| receipt.native);
        stale.retain(|entry| !entries.contains(entry));
        // Last, so that the hooks never run without the files that they need.
        let settings = Change::new(file.clone(), |before| {
            let wired = settings::wire(before.unwrap_or(""), &hooks)
                .and_then(|wired| settings::remove_entries(&wired, &stale))
                .and_then(|wired| settings::add_entries(&wired, &entries, &mut added));
            wired.map(Some).with_context(|| file.display().to_string())
        })?;
        plan.warnings =
            [inexpressible, settings::other_format_hooks(settings.before.as_deref().unwrap_or(""))].concat();
        let fault = settings.after.as_deref().and_then(|text| SettingsFile::parse(text).content.err());
        plan.warnings.extend(fault.map(|cause| {
            format!("the gate is off: Claude Code drops these settings, because {cause}. Correct that value.")
        }));
        plan.receipt = Receipt::after(&settings, added, &stale);
        plan.changes.push(settings);
        plan.warnings.extend(ignored_by_git(root, &plan.changes));
        plan.changes.retain(Change::is_needed);
        Ok(plan)
    }

    /// The policy and its cases are the team's own work, and stay.
    pub fn uninstall(root: &Path, user: bool) -> Result<Self> {
        let file = settings_file(root, user)?;
        let unwire = |before: Option<&str>| {
            let Some(text) = before else { return Ok(None) };
            let restored = match Receipt::read(&file) {
                Some(receipt) => receipt.undo(text)?,
                None if TEMPLATES.iter().any(|template| template.settings == text) => None,
                None => Some(text.to_owned()),
            };
            restored.as_deref().map(settings::unwire).transpose()
        };
        let mut changes =
            vec![Change::new(file.clone(), |before| unwire(before).with_context(|| file.display().to_string()))?];
        if !user {
            changes.push(Change::new(root.join(LAUNCHER), |_| Ok(None))?);
            let theirs = |text: &&str| text.trim_end() != ATTRIBUTES.1.trim_end();
            changes.push(Change::new(root.join(ATTRIBUTES.0), |before| Ok(before.filter(theirs).map(str::to_owned)))?);
        }
        changes.retain(Change::is_needed);
        Ok(Self { changes, ..Self::default() })
    }

    pub fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(Change::apply)?;
        // Without it, `uninstall` still removes the hooks.
        let _ = self.receipt.as_ref().map(Receipt::save);
        Ok(())
    }
}

/// The template's settings, started the chosen way.
fn hooks(template: &Template, wiring: Wiring) -> Result<String> {
    let program = match wiring {
        Wiring { direct: true, .. } => "hookgate".into(),
        Wiring { user: true, .. } => std::env::current_exe()?.to_string_lossy().into_owned(),
        _ => return Ok(template.settings.to_owned()),
    };
    let hooks = template.settings.replace(LAUNCHER_COMMAND, &serde_json::to_string(&program)?);
    Ok(if wiring.user { hooks.replace("\"]", "\", \"--if-policy\"]") } else { hooks })
}

fn ignored_by_git(root: &Path, changes: &[Change]) -> Vec<String> {
    let files = changes.iter().filter_map(|change| change.file.strip_prefix(root).ok());
    let names = answer(git(root).args(["check-ignore", "--"]).args(files)).unwrap_or_default();
    String::from_utf8_lossy(&names)
        .lines()
        .map(|name| {
            format!("git ignores {name}, so your team will not get it. Change .gitignore, or use `git add -f`.")
        })
        .collect()
}
