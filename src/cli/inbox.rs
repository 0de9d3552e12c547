//! `hookgate-inbox`.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use super::approvals::{account, refuse_under_agent};
use super::say;
use crate::inbox;
use crate::ledger::{Caller, Ledger};
use crate::model::text;
use crate::report::clock;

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
    Token(Token),
}

#[derive(Subcommand)]
enum Token {
    /// Print a new token for this approver, in place of any earlier one
    Add { name: String },
    /// Sign this approver out, for good
    Revoke { name: String },
    /// List the approvers
    List,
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
    };
    if args.demo {
        let folder = tempfile::tempdir()?;
        let file = inbox::demo::fill(folder.path())?;
        return inbox::serve(options(), folder.path().to_owned(), move || {
            Ledger::at(&file, Caller::Inbox)
        });
    }
    refuse_under_agent()?;
    let (project, _) = super::locate(None)?;
    let ledger = super::project_ledger(&project, Caller::Command)?;
    match &args.command {
        None => {
            if let Err(cause) = ledger.may_decide() {
                eprintln!(
                    "hookgate-inbox: nobody will be able to decide a request, because {cause:#}"
                );
            }
            drop(ledger);
            inbox::serve(options(), project.root.clone(), move || {
                super::project_ledger(&project, Caller::Inbox)
            })?
        }
        Some(Command::Token(Token::Add { name })) => {
            ensure!(
                !name.trim().is_empty() && text::brief(name) == *name,
                "that name cannot be shown. Use a short one on one line."
            );
            let token = inbox::secret()?;
            if ledger.approvers()?.iter().any(|(known, _)| known == name) {
                eprintln!("hookgate-inbox: the earlier token of {name} no longer works.");
            }
            ledger.add_approver(name, &text::digest(&token))?;
            say!("{name} signs in with this token, which is not shown again:\n{token}")?;
        }
        Some(Command::Token(Token::Revoke { name })) => ledger
            .revoke_approver(name)
            .and_then(|()| Ok(say!("Revoked the token of {name}.")?))?,
        Some(Command::Token(Token::List)) => ledger
            .approvers()?
            .iter()
            .try_for_each(|(name, at)| say!("{}  {name}", clock(*at)))?,
    }
    Ok(())
}
