//! Putting hookgate into a project, and taking it out.

mod change;
pub mod doctor;
mod native;
mod receipt;
mod tests_rule;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use change::Change;

use self::receipt::Receipt;
use crate::agents::{self, Agent, HookCommand, json_text};
use crate::policy::{self, Policy, Source};
use crate::sys::project::{CASES, LAUNCHER, POLICY};
use crate::sys::{Deadline, git, process};

const LAUNCHER_SOURCE: &str = include_str!("../../hooks/hookgate");
/// Under `core.autocrlf`, a clone would otherwise get a launcher that cannot run.
const ATTRIBUTES: (&str, &str) = (".claude/hooks/.gitattributes", "/hookgate text eol=lf\n");
const SCHEMA: &str = ".claude/hookgate.schema.json";

pub struct Template {
    pub name: &'static str,
    policy: &'static str,
    cases: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            policy: include_str!(concat!(
                "../../settings-templates/",
                $name,
                "/hookgate.toml"
            )),
            cases: include_str!(concat!(
                "../../settings-templates/",
                $name,
                "/hookgate-tests/cases.toml"
            )),
        }
    };
}

/// The first is the default.
pub const TEMPLATES: &[Template] = &[
    template!("coding"),
    template!("refunds"),
    template!("stripe"),
    template!("paypal"),
    template!("square"),
];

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

/// The folder to set up: the nearest one in this repository that has the client's settings or a policy, else
/// the repository's top.
pub fn root(agent: &dyn Agent, cwd: &Path) -> PathBuf {
    let Some(top) = git::top(cwd).filter(|top| Some(*top) != std::env::home_dir().as_deref())
    else {
        return cwd.to_owned();
    };
    let is_set_up = |folder: &&Path| {
        [POLICY, agent.project_file()]
            .iter()
            .any(|file| folder.join(file).exists())
    };
    cwd.ancestors()
        .take_while(|folder| folder.starts_with(top))
        .find(is_set_up)
        .unwrap_or(top)
        .to_owned()
}

fn settings_file(agent: &dyn Agent, root: &Path, user: bool) -> Result<PathBuf> {
    if user {
        agent
            .user_file()
            .context("there is no home folder. Set HOME.")
    } else {
        Ok(root.join(agent.project_file()))
    }
}

impl Plan {
    pub fn install(
        agent: &dyn Agent,
        root: &Path,
        template: &Template,
        wiring: Wiring,
    ) -> Result<Self> {
        let is_home = agent
            .user_file()
            .is_some_and(|file| file == root.join(agent.project_file()));
        anyhow::ensure!(
            !is_home || wiring.user,
            "this is your home folder. Run this in a project, or add --user."
        );
        anyhow::ensure!(
            !(wiring.native && wiring.user),
            "--native writes one project's rules. Run it without --user."
        );
        let mut plan = Self::default();
        let policy = if is_home {
            None
        } else {
            Some(plan.add_policy(root, template)?)
        };
        if !wiring.user && !wiring.direct {
            plan.changes.push(
                Change::new(root.join(LAUNCHER), |_| {
                    Ok(Some(LAUNCHER_SOURCE.to_owned()))
                })?
                .executable(),
            );
            plan.keep_or_create(root.join(ATTRIBUTES.0), ATTRIBUTES.1)?;
        }
        let mut native = None;
        if let Some(source) = policy.filter(|_| wiring.native) {
            let (entries, left_out) =
                native::entries(agent, &Policy::from_source(source, agents::TOOL_NAMES)?);
            (native, plan.warnings) = (Some(entries), left_out);
        }
        // Last, so that the hooks never run without the files that they need.
        plan.add_settings(
            agent,
            settings_file(agent, root, wiring.user)?,
            &hook_command(wiring)?,
            native.as_deref(),
        )?;
        plan.warnings.extend(ignored_by_git(root, &plan.changes));
        plan.changes.retain(Change::is_needed);
        Ok(plan)
    }

    fn keep_or_create(&mut self, file: PathBuf, text: &str) -> Result<()> {
        self.changes.push(Change::new(file, |before| {
            Ok(Some(before.unwrap_or(text).to_owned()))
        })?);
        Ok(())
    }

    /// Gives the policy that the project will have.
    fn add_policy(&mut self, root: &Path, template: &Template) -> Result<Source> {
        let (new_policy, new_cases) = (template.policy.to_owned(), template.cases.to_owned());
        let policy = Change::new(root.join(POLICY), |before| {
            Ok(Some(before.map_or(new_policy, str::to_owned)))
        })?;
        let source = Source::new(
            policy.file.display().to_string(),
            policy.after.as_deref().unwrap_or(""),
        );
        let is_new = policy.before.is_none();
        self.changes.push(policy);
        if is_new {
            self.keep_or_create(root.join(CASES).join("cases.toml"), &new_cases)?;
        }
        if source.text.contains("#:schema ./hookgate.schema.json") {
            self.changes.push(Change::new(root.join(SCHEMA), |_| {
                Ok(Some(policy::schema()))
            })?);
        }
        Ok(source)
    }

    /// With `native`, the client's own rules that an earlier run wrote give way to these.
    fn add_settings(
        &mut self,
        agent: &dyn Agent,
        file: PathBuf,
        hook: &HookCommand,
        native: Option<&[json_text::Entry]>,
    ) -> Result<()> {
        let mut stale = Receipt::read(&file)
            .filter(|_| native.is_some())
            .map_or_else(Vec::new, |old| old.native);
        let (entries, mut added) = (native.unwrap_or_default(), Vec::new());
        stale.retain(|entry| !entries.contains(entry));
        let settings = Change::new(file.clone(), |before| {
            let wired = agent
                .wire(before.unwrap_or(""), hook)
                .and_then(|wired| json_text::remove_entries(&wired, &stale))
                .and_then(|wired| json_text::add_entries(&wired, entries, &mut added));
            wired.map(Some).with_context(|| file.display().to_string())
        })?;
        self.warnings
            .extend(agent.warnings(settings.after.as_deref().unwrap_or("")));
        self.receipt = Receipt::after(&settings, added, &stale);
        self.changes.push(settings);
        Ok(())
    }

    /// The policy and its cases are the team's own work, and stay.
    pub fn uninstall(agent: &dyn Agent, root: &Path, user: bool) -> Result<Self> {
        let file = settings_file(agent, root, user)?;
        let unwire = |before: Option<&str>| {
            let Some(text) = before else { return Ok(None) };
            if let Some(receipt) = Receipt::read(&file) {
                let restored = receipt.undo(text)?;
                return restored.map(|text| agent.unwire(&text)).transpose();
            }
            let rest = agent.unwire(text)?;
            let held_only_ours = rest != text && rest.trim() == "{}" && !file.is_symlink();
            Ok((!held_only_ours).then_some(rest))
        };
        let mut changes = vec![Change::new(file.clone(), |before| {
            unwire(before).with_context(|| file.display().to_string())
        })?];
        if !user {
            changes.push(Change::new(root.join(LAUNCHER), |_| Ok(None))?);
            let theirs = |text: &&str| text.trim_end() != ATTRIBUTES.1.trim_end();
            changes.push(Change::new(root.join(ATTRIBUTES.0), |before| {
                Ok(before.filter(theirs).map(str::to_owned))
            })?);
        }
        changes.retain(Change::is_needed);
        Ok(Self {
            changes,
            ..Self::default()
        })
    }

    pub fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(Change::apply)?;
        // Without it, `uninstall` still removes the hooks.
        let _ = self.receipt.as_ref().map(Receipt::save);
        Ok(())
    }
}

fn hook_command(wiring: Wiring) -> Result<HookCommand> {
    let program = match wiring {
        Wiring { direct: true, .. } => Some("hookgate".into()),
        Wiring { user: true, .. } => Some(std::env::current_exe()?.to_string_lossy().into_owned()),
        _ => None,
    };
    Ok(HookCommand {
        program,
        if_policy: wiring.user,
    })
}

fn ignored_by_git(root: &Path, changes: &[Change]) -> Vec<String> {
    let files = changes
        .iter()
        .filter_map(|change| change.file.strip_prefix(root).ok());
    let names = process::stdout(
        git::command(root).args(["check-ignore", "--"]).args(files),
        b"",
        Deadline::for_event(),
    )
    .unwrap_or_default();
    String::from_utf8_lossy(&names)
        .lines()
        .map(|name| {
            format!("git ignores {name}, so your team will not get it. Change .gitignore, or use `git add -f`.")
        })
        .collect()
}
