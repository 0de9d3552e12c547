//! `hookgate init` and `hookgate uninstall`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use hookgate_core::text::quote;
use hookgate_host::policy_files;
use hookgate_host::project::{POLICY, Project};

use super::say;
use crate::clients::{self, Client};
use crate::setup::{self, Options, Plan, TEMPLATES, survey, tests_rule};

#[derive(clap::Args)]
pub struct Args {
    /// The policy to start from, if the project has none
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(TEMPLATES.iter().map(|t| t.name)))]
    template: Option<String>,
    /// Run `hookgate` from PATH with no launcher
    #[arg(long)]
    direct: bool,
    /// Also write permissions.deny and sandbox entries, for the rules that those can express exactly
    #[arg(long)]
    native: bool,
    /// Let Claude commit only after this command has passed
    #[arg(long, value_name = "COMMAND")]
    tests: Option<String>,
    /// Add the linters and type checkers that the project has, so that Claude is told what it breaks
    #[arg(long)]
    checks: bool,
    /// What to tell a teammate who has no binary. An empty text brings back the usual words
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["direct", "user"])]
    install_hint: Option<String>,
    /// Warn a teammate who has no binary once a session, in place of blocking every call
    #[arg(long, conflicts_with_all = ["direct", "user"])]
    optional: bool,
    /// Undo --optional
    #[arg(long, conflicts_with = "optional")]
    required: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Target {
    /// The client, or several with commas [default: claude for `init`, and all that are wired for `uninstall`]
    #[arg(long = "agent", value_name = "NAME", value_parser = clients::parser(None), value_delimiter = ',')]
    clients: Vec<&'static dyn Client>,
    /// Use your own settings, which also cover sessions started in a subdirectory, in place of the project's
    #[arg(long)]
    user: bool,
    /// Show the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Target {
    /// The clients that `--agent` names, each once, or else `usual`.
    fn clients_or(&self, usual: Vec<&'static dyn Client>) -> Vec<&'static dyn Client> {
        let is_named =
            |client: &&dyn Client| self.clients.iter().any(|named| named.id() == client.id());
        let named = Vec::from_iter(clients::ALL.iter().copied().filter(is_named));
        if named.is_empty() { usual } else { named }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = setup::root(&std::env::current_dir()?);
    let clients = args.target.clients_or(vec![clients::DEFAULT]);
    ensure!(
        !args.native || clients[0].id() == clients::DEFAULT.id(),
        "--native writes Claude Code's own rules. Add `--agent claude`, or leave it out."
    );
    let template = TEMPLATES
        .iter()
        .find(|template| Some(template.name) == args.template.as_deref());
    let had_policy = root.join(POLICY).exists();
    let is_first_wiring = !(setup::is_wired(&root) || (had_policy && args.target.user));
    let options = Options {
        user: args.target.user,
        direct: args.direct,
        native: args.native,
        optional: (args.optional || args.required).then_some(args.optional),
        install_hint: args.install_hint.as_deref(),
        tests: args.tests.as_deref(),
        checks: args.checks,
    };
    let plan = setup::plan_install(&clients, &root, template.unwrap_or(&TEMPLATES[0]), options)?;
    carry_out(&plan, args.target.dry_run)?;
    if let Some(notice) = plan.notice.filter(|_| !args.target.dry_run) {
        say!("{notice}")?;
    }
    if let Some(template) = template.filter(|_| had_policy) {
        say!(
            "Kept your {POLICY}. To start from the {} template, delete it and run this again.",
            template.name
        )?;
    }
    if plan.changes.is_empty() && plan.notice.is_none() {
        say!(
            "hookgate is already set up in {}. Nothing changed.",
            root.display()
        )?;
    } else if !args.target.dry_run {
        describe(&root, is_first_wiring)?;
        let others = (clients.iter()).filter(|client| client.id() != clients::DEFAULT.id());
        let (ids, files): (Vec<_>, Vec<_>) = others
            .map(|client| (client.id(), client.project_file()))
            .unzip();
        let commands = match ids.is_empty() {
            true => String::new(),
            false => format!(" and `hookgate check --agent {}`", ids.join(",")),
        };
        let files = match ids.is_empty() || args.target.user {
            true => String::new(),
            false => format!(" and {}", files.join(", ")),
        };
        say!(
            "Next: read {POLICY}, run `hookgate doctor`{commands}, and commit the .claude folder{files}."
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Says what the policy in force means for this project.
fn describe(root: &Path, is_first_wiring: bool) -> Result<()> {
    if !Project::has_policy(root) {
        return Ok(());
    }
    let project = Project::at(root);
    let policy = match policy_files::in_force(&project, &[]) {
        Ok(policy) => policy,
        Err(cause) => return Ok(say!("Warning: every call is blocked, because {cause:#}")?),
    };
    say!("")?;
    for line in survey::summary(&policy, &project)? {
        say!("{line}")?;
    }
    // A project that was wired before may have totals somewhere else.
    match policy
        .has_totals()
        .then(|| is_first_wiring.then(|| super::ledger::create(&project)))
    {
        Some(Some(Ok(words))) => say!("{words}")?,
        Some(Some(Err(cause))) => say!(
            "Warning: no ledger was started, because {cause:#} Then run `hookgate ledger create`."
        )?,
        Some(None) => say!(
            "This policy keeps totals. If it has no ledger yet, run `hookgate ledger create`."
        )?,
        None => {}
    }
    let has_rule = policy
        .facts
        .iter()
        .any(|fact| !fact.chooser.commands.is_empty());
    if let Some(command) = tests_rule::suggest(root).filter(|_| !has_rule) {
        say!(
            "To require tests before each commit, run `hookgate init --tests {}`, if that is your test command.",
            quote(&command)
        )?;
    }
    let text = hookgate_host::read_text(&project.policy_file()).unwrap_or_default();
    let checks = Vec::from_iter(
        setup::checks::suggest(root, &text)
            .into_iter()
            .map(|check| check.name),
    );
    if !checks.is_empty() {
        say!(
            "To have Claude fix the new findings of {}, run `hookgate init --checks`.",
            checks.join(", ")
        )?;
    }
    Ok(say!("")?)
}

pub fn uninstall(target: &Target) -> Result<ExitCode> {
    let root = setup::root(&std::env::current_dir()?);
    let clients = target.clients_or(setup::wired(&root, &[target.user]));
    let plan = setup::plan_uninstall(&clients, &root, target.user)?;
    carry_out(&plan, target.dry_run)?;
    if plan.changes.is_empty() {
        let is_users = (target.clients_or(clients::ALL.to_vec()).iter()).any(|client| {
            client
                .user_file()
                .is_some_and(|file| client.is_wired(&file))
        });
        let hint = if is_users {
            " It is wired into your own: add --user."
        } else {
            ""
        };
        say!("hookgate is not wired into these settings. Nothing changed.{hint}")?;
    } else if !target.dry_run {
        say!(
            "The policy and the ledger were kept. Restart {} to end the gate in running sessions.",
            Vec::from_iter(clients.iter().map(|client| client.name())).join(" and ")
        )?;
        let is_lent = clients::DEFAULT.is_wired(&root.join(clients::DEFAULT.project_file()));
        for client in (clients.iter()).filter(|client| is_lent && client.abilities().borrows_hooks)
        {
            say!(
                "{} also runs the hooks in {}, so it stays gated.",
                client.name(),
                clients::DEFAULT.project_file()
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn carry_out(plan: &Plan, dry_run: bool) -> Result<()> {
    if !dry_run {
        plan.apply()?;
    }
    plan.changes.iter().try_for_each(|change| {
        say!(
            "{}",
            if dry_run {
                change.diff()
            } else {
                change.summary()
            }
        )
    })?;
    Ok(plan
        .warnings
        .iter()
        .try_for_each(|warning| say!("Warning: {warning}"))?)
}
