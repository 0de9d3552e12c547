//! `hookgate init` and `hookgate uninstall`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::say;
use crate::agents::{self, Agent};
use crate::install::{self, Plan, TEMPLATES, Wiring};
use crate::sys::project::POLICY;

const AGENT: &dyn Agent = agents::DEFAULT;

#[derive(clap::Args)]
pub struct Args {
    /// The policy to start from, if the project has none
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(TEMPLATES.iter().map(|t| t.name)))]
    template: Option<String>,
    /// Run `hookgate` from PATH with no launcher, as Windows needs
    #[arg(long)]
    direct: bool,
    /// Also write permissions.deny and sandbox entries, for the rules that those can express exactly
    #[arg(long)]
    native: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Target {
    /// Use your own settings, which also cover sessions started in a subdirectory, in place of the project's
    #[arg(long)]
    user: bool,
    /// Show the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = install::root(AGENT, &std::env::current_dir()?);
    let template = TEMPLATES
        .iter()
        .find(|template| Some(template.name) == args.template.as_deref());
    let had_policy = root.join(POLICY).exists();
    let wiring = Wiring {
        user: args.target.user,
        direct: args.direct,
        native: args.native,
    };
    let plan = Plan::install(AGENT, &root, template.unwrap_or(&TEMPLATES[0]), wiring)?;
    carry_out(&plan, args.target.dry_run)?;
    if let Some(template) = template.filter(|_| had_policy) {
        say!(
            "Kept your {POLICY}. To start from the {} template, delete it and run this again.",
            template.name
        )?;
    }
    if plan.changes.is_empty() {
        say!(
            "hookgate is already set up in {}. Nothing changed.",
            root.display()
        )?;
    } else if !args.target.dry_run {
        say!("Next: read {POLICY}, run `hookgate doctor`, and commit the .claude folder.")?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(target: &Target) -> Result<ExitCode> {
    let plan = Plan::uninstall(
        AGENT,
        &install::root(AGENT, &std::env::current_dir()?),
        target.user,
    )?;
    carry_out(&plan, target.dry_run)?;
    if plan.changes.is_empty() {
        let is_users = AGENT.user_file().is_some_and(|file| AGENT.is_wired(&file));
        let hint = if is_users {
            " It is wired into your own: add --user."
        } else {
            ""
        };
        say!("hookgate is not wired into these settings. Nothing changed.{hint}")?;
    } else if !target.dry_run {
        say!(
            "The policy and the ledger were kept. Restart Claude Code to end the gate in running sessions."
        )?;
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
