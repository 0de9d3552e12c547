//! Putting hookgate into a project, and taking it out.

mod announcements;
mod change;
pub mod checks;
pub mod differences;
pub mod doctor;
mod launcher;
mod layout;
pub mod local;
mod native;
mod receipt;
pub mod survey;
pub mod tests_rule;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hookgate_core::policy::{self, Source};
use hookgate_core::text;
use hookgate_host::project::{CASES, LAUNCHER, POLICY, POWERSHELL_LAUNCHER};
use hookgate_host::{Deadline, git, pathname, policy_files};

pub use change::Change;

use self::launcher::Launcher;
use self::receipt::Receipt;
use crate::clients::{self, Client, HookCommand, json_text};

/// Under `core.autocrlf`, a clone would otherwise get a launcher that cannot run.
const ATTRIBUTES: (&str, &str) = (".claude/hooks/.gitattributes", "/hookgate text eol=lf\n");
/// With no ending that a formatter knows, it passes every team's format check. The first release used the other name.
const SCHEMAS: [&str; 2] = ["hookgate.schema", "hookgate.schema.json"];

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
pub struct Options<'a> {
    /// In the user's settings, for every project that has a policy.
    pub user: bool,
    /// With no launcher.
    pub direct: bool,
    /// With the client's own deny rules too.
    pub native: bool,
    /// `None` keeps an earlier run's choice, as it does for the hint.
    pub optional: Option<bool>,
    pub install_hint: Option<&'a str>,
    /// The command that must pass before a commit.
    pub tests: Option<&'a str>,
    pub checks: bool,
}

/// Nothing is written until a plan is applied, so a refusal leaves everything as it was.
#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    pub notice: Option<&'static str>,
    /// The user's own files, which are not committed.
    own: Vec<Change>,
    receipts: Vec<Receipt>,
}

/// The folder to set up: the nearest one in this repository that has Claude Code's settings or a policy, else
/// the repository's top.
pub fn root(cwd: &Path) -> PathBuf {
    let Some(top) = git::top(cwd).filter(|top| Some(*top) != std::env::home_dir().as_deref())
    else {
        return cwd.to_owned();
    };
    let is_set_up = |folder: &&Path| {
        [POLICY, clients::DEFAULT.project_file()]
            .iter()
            .any(|file| folder.join(file).exists())
    };
    cwd.ancestors()
        .take_while(|folder| folder.starts_with(top))
        .find(is_set_up)
        .unwrap_or(top)
        .to_owned()
}

fn settings_file(agent: &dyn Client, root: &Path, user: bool) -> Result<PathBuf> {
    if user {
        agent
            .user_file()
            .context("there is no home folder. Set HOME.")
    } else {
        Ok(root.join(agent.project_file()))
    }
}

/// The clients whose settings name hookgate: for each of `scopes`, the user's if true, else the project's. With none
/// such, the default one.
pub fn wired(root: &Path, scopes: &[bool]) -> Vec<&'static dyn Client> {
    // Settings that the client would drop still count, since that is what needs saying.
    let names_us = |agent: &dyn Client, file: PathBuf| match agent.id() == clients::DEFAULT.id() {
        true => std::fs::read_to_string(file).is_ok_and(|text| text.contains("hookgate")),
        false => agent.is_wired(&file),
    };
    let is_wired = |agent: &&dyn Client| {
        let mut files = scopes
            .iter()
            .filter_map(|user| settings_file(*agent, root, *user).ok());
        files.any(|file| names_us(*agent, file))
    };
    let wired = Vec::from_iter(clients::ALL.iter().copied().filter(is_wired));
    if wired.is_empty() {
        vec![clients::DEFAULT]
    } else {
        wired
    }
}

/// Whether the project's own settings run hookgate, in any client.
pub fn is_wired(root: &Path) -> bool {
    clients::ALL
        .iter()
        .any(|agent| agent.is_wired(&root.join(agent.project_file())))
}

/// The template, with a name for its ledger that no other project has.
fn with_ledger_name(template: &str, root: &Path) -> String {
    let folder = text::folded(&root.file_name().unwrap_or_default().to_string_lossy());
    let folder: String = folder
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .take(32)
        .collect();
    let suffix = RandomState::new().hash_one(root) as u32;
    let name = format!("{folder}-{suffix:08x}");
    template.replacen(
        "# ledger = \"NAME\"",
        &format!("ledger = \"{}\"", name.trim_start_matches('-')),
        1,
    )
}

impl Plan {
    pub fn install(
        clients: &[&dyn Client],
        root: &Path,
        template: &Template,
        options: Options,
    ) -> Result<Self> {
        let is_home = (clients.iter().chain([&clients::DEFAULT]))
            .any(|agent| agent.user_file() == Some(root.join(agent.project_file())));
        anyhow::ensure!(
            !is_home || options.user,
            "this is your home folder. Run this in a project, or add --user."
        );
        anyhow::ensure!(
            !(options.native && options.user),
            "--native writes one project's rules. Run it without --user."
        );
        let mut plan = Self::default();
        let policy = if is_home {
            None
        } else {
            Some(plan.add_policy(root, template, options)?)
        };
        let has_launcher = !options.user && !options.direct;
        if has_launcher {
            plan.add_launcher(root, options)?;
        }
        if clients
            .iter()
            .any(|agent| agent.id() == clients::DEFAULT.id())
            && !options.user
        {
            match has_launcher {
                true => plan.add_local(root)?,
                false => plan.remove_local(root)?,
            }
        }
        let mut native = None;
        if let Some(source) = policy.filter(|_| options.native) {
            let (entries, left_out) =
                native::entries(clients::DEFAULT, &policy_files::alone(source, root)?);
            native = Some(entries);
            plan.warnings.extend(left_out);
        }
        // Last, so that the hooks never run without the files that they need.
        for agent in clients {
            plan.add_settings(
                *agent,
                root,
                settings_file(*agent, root, options.user)?,
                &hook_command(options)?,
                native
                    .as_deref()
                    .filter(|_| agent.id() == clients::DEFAULT.id()),
            )?;
        }
        plan.warnings.extend(ignored_by_git(root, &plan.changes));
        plan.changes.retain(Change::is_needed);
        Ok(plan)
    }

    fn add_launcher(&mut self, root: &Path, options: Options) -> Result<()> {
        let file = root.join(LAUNCHER);
        let earlier = std::fs::read_to_string(&file).unwrap_or_default();
        let mut launcher = Launcher::read(&earlier);
        launcher.is_optional = options.optional.unwrap_or(launcher.is_optional);
        launcher.hint = options.install_hint.map_or(launcher.hint, str::to_owned);
        if file.is_symlink() && file.exists() && !Launcher::is_one(&earlier) {
            self.warnings.push(format!(
                "{LAUNCHER} links to a file of your own, which was kept. To get hookgate's launcher, remove the link and run this again."
            ));
        } else {
            self.changes
                .push(Change::new(file, |_| Ok(Some(launcher.text())))?.executable());
        }
        self.changes
            .push(Change::new(root.join(ATTRIBUTES.0), |before| {
                Ok(Some(before.unwrap_or(ATTRIBUTES.1).to_owned()))
            })?);
        let for_powershell = Change::new(root.join(POWERSHELL_LAUNCHER), |before| {
            // A checkout may have given it other line ends.
            let text = launcher.powershell_text();
            Ok(Some(
                before
                    .filter(|old| old.lines().eq(text.lines()))
                    .map_or(text, str::to_owned),
            ))
        });
        self.changes.push(for_powershell?);
        Ok(())
    }

    /// Gives the policy that the project will have.
    fn add_policy(&mut self, root: &Path, template: &Template, options: Options) -> Result<Source> {
        let mut policy = Change::new(root.join(POLICY), |before| {
            Ok(Some(before.map_or_else(
                || with_ledger_name(template.policy, root),
                str::to_owned,
            )))
        })?;
        let new_cases = policy.before.is_none().then_some(template.cases);
        let mut cases = Change::new(root.join(CASES).join("cases.toml"), |before| {
            Ok(before.or(new_cases).map(str::to_owned))
        })?;
        if options.checks {
            policy.after = policy.after.map(|text| checks::add(&text, root));
        }
        if let Some(command) = options.tests {
            let [old_policy, old_cases] =
                [&policy, &cases].map(|change| change.after.as_deref().unwrap_or(""));
            let (with_rule, with_case) = tests_rule::add(old_policy, old_cases, command, root)?;
            (policy.after, cases.after) = (
                Some(with_rule),
                Some(with_case).filter(|text| !text.is_empty()),
            );
        }
        let source = Source::new(
            policy.file.display().to_string(),
            policy.after.as_deref().unwrap_or(""),
        );
        let is_named = |name: &&str| {
            source
                .text
                .lines()
                .any(|line| line.trim_end().strip_prefix("#:schema ./") == Some(name))
        };
        let schema = SCHEMAS
            .into_iter()
            .find(is_named)
            .map(|name| policy.file.with_file_name(name));
        self.changes.push(policy);
        self.changes
            .extend(Some(cases).filter(|cases| cases.after.is_some()));
        if let Some(file) = schema {
            self.changes.push(Change::new(file.clone(), |before| {
                let schema = policy::schema();
                Ok(Some(match before {
                    Some(text) if layout::is_same_json(text, &schema) => text.to_owned(),
                    _ if file.ends_with(SCHEMAS[0]) => schema,
                    _ => layout::tidy(root, &file, None, schema),
                }))
            })?);
        }
        Ok(source)
    }

    /// With `native`, the client's own rules that an earlier run wrote give way to these.
    fn add_settings(
        &mut self,
        agent: &dyn Client,
        root: &Path,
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
            let wired = wired.with_context(|| file.display().to_string())?;
            Ok(Some(layout::tidy(root, &file, before, wired)))
        })?;
        self.warnings.extend(agent.warnings(
            settings.after.as_deref().unwrap_or(""),
            &survey::formatter_names(root),
        ));
        self.receipts
            .extend(Receipt::after(&settings, added, &stale));
        self.changes.push(settings);
        Ok(())
    }

    /// The policy and its cases are the team's own work, and stay.
    pub fn uninstall(clients: &[&dyn Client], root: &Path, user: bool) -> Result<Self> {
        let removals = clients
            .iter()
            .map(|agent| unwiring(*agent, settings_file(*agent, root, user)?));
        let mut changes = removals.collect::<Result<Vec<_>>>()?;
        let is_needed = clients::ALL.iter().any(|agent| {
            clients.iter().all(|client| client.id() != agent.id())
                && agent.is_wired(&root.join(agent.project_file()))
        });
        // Other projects may share a folder that is linked from elsewhere.
        let is_shared = (root.join(LAUNCHER).parent())
            .is_some_and(|folder| !pathname::real(folder).starts_with(pathname::real(root)));
        if !user && !is_shared && !is_needed {
            changes.push(Change::removal(root.join(LAUNCHER), |_| true)?);
            changes.push(Change::removal(
                root.join(POWERSHELL_LAUNCHER),
                Launcher::is_one,
            )?);
            let is_ours = |text: &str| text.trim_end() == ATTRIBUTES.1.trim_end();
            changes.push(Change::removal(root.join(ATTRIBUTES.0), is_ours)?);
        }
        changes.retain(Change::is_needed);
        let mut plan = Self {
            changes,
            ..Self::default()
        };
        if !user
            && clients
                .iter()
                .any(|agent| agent.id() == clients::DEFAULT.id())
        {
            plan.remove_local(root)?;
        }
        Ok(plan)
    }

    pub fn apply(&self) -> Result<()> {
        let own = self.own.iter().filter(|change| change.is_needed());
        self.changes.iter().chain(own).try_for_each(Change::apply)?;
        // Without it, `uninstall` still removes the hooks.
        self.receipts
            .iter()
            .for_each(|receipt| drop(receipt.save()));
        Ok(())
    }
}

fn unwiring(agent: &dyn Client, file: PathBuf) -> Result<Change> {
    let unwire = |before: Option<&str>| -> Result<Option<String>> {
        let Some(text) = before else { return Ok(None) };
        let restored = Receipt::read(&file)
            .map(|receipt| receipt.undo(text))
            .transpose()?;
        let Some(restored) = restored.unwrap_or(Some(text.to_owned())) else {
            return Ok(None);
        };
        let rest = agent.unwire(&restored)?;
        let is_empty = matches!(
            &*rest.replace(char::is_whitespace, ""),
            "" | "{}" | r#"{"version":1}"#
        );
        let held_only_ours = rest != restored && is_empty && !file.is_symlink();
        Ok((!held_only_ours).then_some(rest))
    };
    Change::new(file.clone(), |before| {
        unwire(before).with_context(|| file.display().to_string())
    })
}

fn hook_command(options: Options) -> Result<HookCommand> {
    let program = match options {
        Options { direct: true, .. } => Some("hookgate".into()),
        Options { user: true, .. } => Some(std::env::current_exe()?.to_string_lossy().into_owned()),
        _ => None,
    };
    Ok(HookCommand {
        program,
        if_policy: options.user,
        is_copy: false,
    })
}

fn ignored_by_git(root: &Path, changes: &[Change]) -> Vec<String> {
    let files = changes
        .iter()
        .filter_map(|change| change.file.strip_prefix(root).ok());
    let ignored = git::at(root, Deadline::for_event()).ignored(files);
    ignored
        .iter()
        .map(|name| {
            let name = name.display();
            format!("git ignores {name}, so your team will not get it. Change .gitignore, or use `git add -f`.")
        })
        .collect()
}
