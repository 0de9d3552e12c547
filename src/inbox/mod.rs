//! `hookgate-inbox`: the queue as web pages.

mod access;
mod charts;
mod demo;
mod overview;
mod pages;
mod routes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use self::access::Access;
use crate::cli::{self, say};
use crate::ledger::Ledger;
use crate::project::Project;
use crate::report::clock;
use crate::text;

const MAX_IDLE: usize = 4;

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

struct App {
    root: PathBuf,
    /// The demo's own ledger, in place of the project's.
    scratch: Option<PathBuf>,
    access: Access,
    /// Connections to a shared ledger that no request is using. Making one costs more than a page does.
    idle: Mutex<Vec<Ledger>>,
}

impl App {
    fn keep(&self, ledger: Ledger) {
        let is_shared = self.scratch.is_none() && crate::project::variable("HOOKGATE_LEDGER").is_some();
        if let Some(mut idle) = self.idle.lock().ok().filter(|idle| is_shared && idle.len() < MAX_IDLE) {
            idle.push(ledger);
        }
    }

    fn ledger(&self) -> Result<Ledger> {
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        // The database may have restarted since.
        if let Some(ledger) = idle.filter(|ledger| ledger.now().is_ok()) {
            return Ok(ledger);
        }
        self.scratch.as_ref().map_or_else(|| cli::project_ledger(&Project::at(&self.root)), |file| Ledger::at(file))
    }
}

pub fn run_inbox() -> ExitCode {
    let args = Cli::parse();
    cli::conclude("hookgate-inbox", start(&args).map(|()| ExitCode::SUCCESS))
}

fn start(args: &Cli) -> Result<()> {
    if args.demo {
        let folder = tempfile::tempdir()?;
        return serve(args, folder.path().to_owned(), Some(demo::fill(folder.path())?));
    }
    cli::refuse_under_claude()?;
    let (project, _) = cli::locate(None)?;
    let ledger = cli::project_ledger(&project)?;
    match &args.command {
        None => {
            if let Err(cause) = ledger.may_decide() {
                eprintln!("hookgate-inbox: nobody will be able to decide a request, because {cause:#}");
            }
            serve(args, project.root, None)?
        }
        Some(Command::Token(Token::Add { name })) => {
            ensure!(
                !name.trim().is_empty() && text::brief(name) == *name,
                "that name cannot be shown. Use a short one on one line."
            );
            let token = access::secret()?;
            if ledger.approvers()?.iter().any(|(known, _)| known == name) {
                eprintln!("hookgate-inbox: the earlier token of {name} no longer works.");
            }
            ledger.add_approver(name, &text::digest(&token))?;
            say!("{name} signs in with this token, which is not shown again:\n{token}")?;
        }
        Some(Command::Token(Token::Revoke { name })) => {
            ledger.revoke_approver(name).and_then(|()| Ok(say!("Revoked the token of {name}.")?))?
        }
        Some(Command::Token(Token::List)) => {
            ledger.approvers()?.iter().try_for_each(|(name, at)| say!("{}  {name}", clock(*at)))?
        }
    }
    Ok(())
}

fn serve(args: &Cli, root: PathBuf, scratch: Option<PathBuf>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind(args.listen).await;
        let listener =
            listener.with_context(|| format!("{} cannot be listened on. Choose another with --listen", args.listen))?;
        let (access, greeting) = Access::new(listener.local_addr()?, args.url.as_deref())?;
        say!("{greeting}")?;
        Ok(axum::serve(listener, routes::router(Arc::new(App { root, scratch, access, idle: Mutex::default() })))
            .await?)
    })
}
