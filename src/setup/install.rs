//! Plans what `init` writes.

use std::path::Path;

use anyhow::Result;
use hookgate_core::policy::{self, Source};
use hookgate_host::project::{CASES, LAUNCHER, POLICY, POWERSHELL_LAUNCHER};
use hookgate_host::{Deadline, git, policy_files};

use super::change::Change;
use super::launcher::{ATTRIBUTES, ATTRIBUTES_FILE, Launcher};
use super::locate::settings_file;
use super::plan::Plan;
use super::templates::Template;
use super::{checks, layout, local, native, settings, tests_rule};
use crate::clients::{self, Client, HookCommand};

/// The schema's name has no ending that a formatter knows, so that the file passes every team's format check.
const SCHEMA: &str = "hookgate.schema";

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Wire the user's settings, for every project that has a policy.
    pub user: bool,
    /// Run `hookgate` from PATH, with no launcher.
    pub direct: bool,
    /// Write the client's own deny rules too.
    pub native: bool,
    /// Whether a teammate with no binary is only warned. Here and for the hint, `None` keeps an earlier run's choice.
    pub optional: Option<bool>,
    pub install_hint: Option<&'a str>,
    /// The command that must pass before a commit.
    pub tests: Option<&'a str>,
    pub checks: bool,
}

pub fn plan_install(
    clients: &[&dyn Client],
    root: &Path,
    template: &Template,
    options: Options,
) -> Result<Plan> {
    let is_home = (clients.iter().chain([&clients::DEFAULT]))
        .any(|client| client.user_file() == Some(root.join(client.project_file())));
    anyhow::ensure!(
        !is_home || options.user,
        "this is your home folder. Run this in a project, or add --user."
    );
    anyhow::ensure!(
        !(options.native && options.user),
        "--native writes one project's rules. Run it without --user."
    );
    let mut plan = Plan::default();
    let policy = if is_home {
        None
    } else {
        Some(add_policy(&mut plan, root, template, options)?)
    };
    let has_launcher = !options.user && !options.direct;
    if has_launcher {
        add_launcher(&mut plan, root, options)?;
    }
    if clients
        .iter()
        .any(|client| client.id() == clients::DEFAULT.id())
        && !options.user
    {
        match has_launcher {
            true => local::add(&mut plan, root)?,
            false => local::remove(&mut plan, root)?,
        }
    }
    let mut native = None;
    if let Some(source) = policy.filter(|_| options.native) {
        let (entries, left_out) =
            native::entries(clients::DEFAULT, &policy_files::alone(source, root)?);
        native = Some(entries);
        plan.warnings.extend(left_out);
    }
    // The settings come last, so that the hooks never run without the files that they need.
    for client in clients {
        settings::wire(
            &mut plan,
            *client,
            root,
            settings_file(*client, root, options.user)?,
            &hook_command(options)?,
            native
                .as_deref()
                .filter(|_| client.id() == clients::DEFAULT.id()),
        )?;
    }
    plan.warnings.extend(ignored_by_git(root, &plan.changes));
    plan.changes.retain(Change::is_needed);
    Ok(plan)
}

fn add_launcher(plan: &mut Plan, root: &Path, options: Options) -> Result<()> {
    let file = root.join(LAUNCHER);
    // The launcher may be a link to the hookgate binary, which holds the launcher's text but is not UTF-8.
    let earlier = std::fs::read_to_string(&file).unwrap_or_default();
    let mut launcher = Launcher::read(&earlier);
    launcher.is_optional = options.optional.unwrap_or(launcher.is_optional);
    launcher.hint = options.install_hint.map_or(launcher.hint, str::to_owned);
    if file.is_symlink() && file.exists() && !Launcher::is_ours(&earlier) {
        plan.warnings.push(format!(
                "{LAUNCHER} links to a file of your own, which was kept. To get hookgate's launcher, remove the link and run this again."
            ));
    } else {
        plan.changes
            .push(Change::new(file, |_| Ok(Some(launcher.text())))?.executable());
    }
    plan.changes
        .push(Change::new(root.join(ATTRIBUTES_FILE), |before| {
            Ok(Some(before.unwrap_or(ATTRIBUTES).to_owned()))
        })?);
    let for_powershell = Change::new(root.join(POWERSHELL_LAUNCHER), |before| {
        // A checkout may have given the file other line ends.
        let text = launcher.powershell_text();
        Ok(Some(
            before
                .filter(|old| old.lines().eq(text.lines()))
                .map_or(text, str::to_owned),
        ))
    });
    plan.changes.push(for_powershell?);
    Ok(())
}

/// Plans the policy, its cases and its schema. Returns the policy that the project will have.
fn add_policy(
    plan: &mut Plan,
    root: &Path,
    template: &Template,
    options: Options,
) -> Result<Source> {
    let mut policy = Change::new(root.join(POLICY), |before| {
        Ok(Some(
            before.map_or_else(|| template.policy_for(root), str::to_owned),
        ))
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
    let names_schema = (source.text.lines())
        .any(|line| line.trim_end().strip_prefix("#:schema ./") == Some(SCHEMA));
    let schema_file = policy.file.with_file_name(SCHEMA);
    plan.changes.push(policy);
    plan.changes
        .extend(Some(cases).filter(|cases| cases.after.is_some()));
    if names_schema {
        plan.changes.push(Change::new(schema_file, |before| {
            let schema = policy::schema();
            Ok(Some(match before {
                Some(text) if layout::is_same_json(text, &schema) => text.to_owned(),
                _ => schema,
            }))
        })?);
    }
    Ok(source)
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
