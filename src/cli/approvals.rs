//! `hookgate approvals`.

use std::process::{Command, ExitCode};

use anyhow::{Result, bail};

use super::say;
use crate::agents;
use crate::ledger::{Caller, Ledger};
use crate::model::text::{name_of, one_line};
use crate::model::{RequestKind, Status, Verdict};
use crate::report::{Handoff, Listing, announce, clock};
use crate::sys::project::Project;
use crate::sys::{Deadline, process};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the open requests and cases, oldest first
    List {
        /// Include those that are decided or closed
        #[arg(long)]
        all: bool,
    },
    /// Show all that is needed to decide one
    Show { id: String },
    /// Let the held call through once, or close a case
    Approve(DecisionArgs),
    /// Keep the held call denied, or close a case
    Reject(DecisionArgs),
}

#[derive(clap::Args)]
struct DecisionArgs {
    id: String,
    /// Words for Claude and for the log
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Your name, recorded beside your account's
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let Some(Action::Approve(_) | Action::Reject(_)) = args.action {
        refuse_under_agent()?;
    }
    let (project, _) = super::locate(None)?;
    let ledger = super::project_ledger(&project, Caller::Command)?;
    match args.action.as_ref().unwrap_or(&Action::List { all: false }) {
        Action::List { all } => list(&ledger, *all, args.json)?,
        Action::Show { id } => {
            let handoff = Handoff::of(&ledger, ledger.request(id)?)?;
            match handoff.request.status {
                _ if args.json => say!("{:#}", serde_json::to_value(&handoff)?)?,
                Status::Open => say!(
                    "{handoff}\nDecide with `hookgate approvals approve {0}` or `reject {0}`, and a --note.",
                    handoff.request.id
                )?,
                _ => say!("{}", handoff.to_string().trim_end())?,
            }
        }
        Action::Approve(decision) => {
            decide(&project, &ledger, decision, Verdict::Approved, args.json)?
        }
        Action::Reject(decision) => {
            decide(&project, &ledger, decision, Verdict::Rejected, args.json)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn refuse_under_agent() -> Result<()> {
    require_person("decide requests")
}

pub fn require_person(job: &str) -> Result<()> {
    if let Some(agent) = agents::ALL.iter().find(|agent| agent.is_ancestor()) {
        bail!(
            "only a person may {job}, and this is running under {}. Use your own terminal.",
            agent.name()
        );
    }
    Ok(())
}

fn list(ledger: &Ledger, all: bool, json: bool) -> Result<()> {
    let requests: Vec<Listing> = ledger
        .queue(!all, 0, i64::MAX)?
        .into_iter()
        .map(Listing::of)
        .collect();
    if json {
        return Ok(say!("{:#}", serde_json::to_value(&requests)?)?);
    } else if requests.is_empty() {
        return Ok(say!("No open requests.")?);
    }
    say!("ID         STATUS    OPENED                RULE                WHAT")?;
    for request in requests {
        let (status, opened) = (name_of(request.status), clock(request.opened_at));
        say!(
            "{}",
            one_line(
                &format!(
                    "{:<9}  {status:<8}  {opened}  {:<18}  {}",
                    request.id,
                    request.rule,
                    request.title()
                ),
                200
            )
        )?;
    }
    Ok(())
}

/// The name of the account that is running this.
pub fn account() -> String {
    let named = ["USER", "LOGNAME", "USERNAME"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|name| !name.is_empty()));
    let asked = || {
        let printed = process::stdout(&mut Command::new("whoami"), b"", Deadline::for_event())?;
        Some(String::from_utf8_lossy(&printed).trim().to_owned())
    };
    named
        .or_else(asked)
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "an unnamed account".into())
}

fn decide(
    project: &Project,
    ledger: &Ledger,
    decision: &DecisionArgs,
    verdict: Verdict,
    json: bool,
) -> Result<()> {
    let person = decision
        .by
        .as_ref()
        .map_or_else(account, |name| format!("{name} ({})", account()));
    let handoff = Handoff::of(
        ledger,
        ledger.decide(&decision.id, verdict, &person, &decision.note)?,
    )?;
    announce::decision(project, &handoff);
    if json {
        return Ok(say!("{:#}", serde_json::to_value(&handoff)?)?);
    }
    let verb = match (handoff.request.kind, verdict) {
        (RequestKind::Case, _) => "Closed",
        (_, Verdict::Approved) => "Approved",
        _ => "Rejected",
    };
    let resume = one_line(&handoff.resume, usize::MAX);
    Ok(say!(
        "{verb} {}. Claude is told at the next prompt, or when you resume the session:\n  {resume}",
        handoff.request.id
    )?)
}
