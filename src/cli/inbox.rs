//! `hookgate-inbox`.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use hookgate_core::{Person, text};
use hookgate_host::account;
use hookgate_inbox as inbox;
use hookgate_ledger::{Caller, Ledger, Token};
use hookgate_report::clock;

use super::person::require_person;
use super::{locate, queue, say};

/// The calls that wait for a person, in the browser.
#[derive(Parser)]
#[command(name = "hookgate-inbox", version)]
struct Cli {
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:7411", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Where approvers reach it, such as https://inbox.example.com, behind your own TLS proxy
    #[arg(long)]
    url: Option<String>,
    /// How long a sign-in lasts
    #[arg(long, default_value = "12h", value_name = "SPAN", value_parser = span)]
    sign_in_lasts: Duration,
    /// Open on a scratch ledger, filled from a recorded conversation
    #[arg(long)]
    demo: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Manage the approvers' sign-in tokens
    #[command(subcommand)]
    Token(TokenAction),
}

#[derive(Subcommand)]
enum TokenAction {
    /// Print a new token for this approver, in place of any earlier one
    Add {
        name: String,
        /// A role that a policy's `approvers` may ask for. Repeat it for several
        #[arg(long = "role", value_name = "ROLE")]
        roles: Vec<String>,
        /// For Prometheus: the token reads /metrics, and can neither sign in nor decide
        #[arg(long, conflicts_with = "roles")]
        metrics: bool,
    },
    /// Sign this approver out, for good. Their approvals that have not been used no longer count
    Revoke { name: String },
    /// List the approvers
    List,
}

fn span(text: &str) -> Result<Duration> {
    Ok(hookgate_core::policy::time_span(text)
        .context("write it like 8h")?
        .to_std()?)
}

pub fn run_inbox() -> ExitCode {
    super::guard_lookups();
    super::conclude(
        "hookgate-inbox",
        start(&Cli::parse()).map(|()| ExitCode::SUCCESS),
    )
}

fn start(args: &Cli) -> Result<()> {
    let options = || inbox::Options {
        listen: args.listen,
        url: args.url.as_deref(),
        owner: account(),
        sign_in_lasts: args.sign_in_lasts,
    };
    if args.demo {
        let folder = tempfile::tempdir()?;
        super::demo::fill(folder.path())?;
        return inbox::serve(options(), move || super::demo::open(folder.path()));
    }
    require_person("decide requests")?;
    let (project, _) = locate::project_and_policy(None)?;
    let ledger = queue::open(project.clone(), Caller::Command)?.ledger;
    match &args.command {
        None => {
            if let Err(cause) = ledger.tokens().may_decide() {
                eprintln!(
                    "hookgate-inbox: nobody will be able to decide a request, because {cause:#}"
                );
            }
            drop(ledger);
            inbox::serve(options(), move || {
                queue::open(project.clone(), Caller::Inbox)
            })?
        }
        Some(Command::Token(TokenAction::Add {
            name,
            roles,
            metrics,
        })) => add_token(&ledger, name, roles, *metrics)?,
        Some(Command::Token(TokenAction::Revoke { name })) => {
            let withdrawn = ledger.tokens().revoke(name)?;
            say!("Revoked the token of {name}.")?;
            if !withdrawn.is_empty() {
                say!(
                    "Their approval of {} no longer counts.",
                    text::list(&withdrawn)
                )?;
            }
        }
        Some(Command::Token(TokenAction::List)) => {
            for token in ledger.tokens().all()? {
                let rights = match token.roles.join(", ") {
                    _ if token.is_for_metrics() => "  (metrics only)".into(),
                    roles if roles.is_empty() => roles,
                    roles => format!("  (role: {roles})"),
                };
                say!("{}  {}{rights}", clock(token.at), token.name)?;
            }
        }
    }
    Ok(())
}

fn add_token(ledger: &Ledger, name: &str, roles: &[String], is_for_metrics: bool) -> Result<()> {
    let name = &Vec::from_iter(name.split(' ').filter(|word| !word.is_empty())).join(" ");
    let is_showable = |name: &str| !name.trim().is_empty() && text::brief(name) == name;
    ensure!(
        is_showable(name) && roles.iter().all(|role| is_showable(role)),
        "that name cannot be shown. Use a short one on one line."
    );
    let roles = Vec::from_iter(
        roles
            .iter()
            .flat_map(|roles| roles.split(','))
            .map(|role| role.trim().to_lowercase()),
    );
    for earlier in ledger
        .tokens()
        .all()?
        .into_iter()
        .filter(|token| Person::is_same(&token.name, name))
    {
        ledger.tokens().remove(&earlier.name)?;
        eprintln!(
            "hookgate-inbox: the earlier token of {} no longer works.",
            earlier.name
        );
        for role in earlier.roles.iter().filter(|role| !roles.contains(role)) {
            eprintln!(
                "hookgate-inbox: the new one lacks the role {role}. To keep it, run this again with --role."
            );
        }
    }
    let token = inbox::secret()?;
    ledger
        .tokens()
        .add(name, &Token::digest(&token), &roles, is_for_metrics)?;
    let job = if is_for_metrics {
        "reads /metrics"
    } else {
        "signs in"
    };
    Ok(say!(
        "{name} {job} with this token, which is not shown again:\n{token}"
    )?)
}
