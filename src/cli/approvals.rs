//! `hookgate approvals`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use hookgate_approvals::search::{STATUSES, Search, searchable};
use hookgate_approvals::{Choice, Handoff, Listing, Queue};
use hookgate_core::text::{name_of, one_line};
use hookgate_core::{RequestKind, StepKind, ToolId};
use hookgate_host::account;
use hookgate_ledger::Caller;
use hookgate_report::{call_line, clock};
use serde_json::json;

use super::person::{identify, require_person};
use super::{locate, queue, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<ApprovalsCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum ApprovalsCommand {
    /// List the open requests and cases, oldest first, and the grants and payments that need attention
    List(ListArgs),
    /// Show all that is needed to decide one
    Show { id: String },
    /// Let the held call through once, or close a case
    Approve {
        #[command(flatten)]
        decision: DecisionArgs,
        /// Grant the call with a smaller amount, such as amount=400 or amount.value=19.99
        #[arg(long, value_name = "FIELD=NUMBER", value_parser = assignment)]
        set: Vec<(String, String)>,
    },
    /// Keep the held call denied, or close a case
    Reject(DecisionArgs),
    /// Take back an approval that has not been used
    Revoke(DecisionArgs),
    /// Take the approved call, once, to make it yourself. It counts as Claude's retry would
    Claim { id: String },
    /// Say how a call ended that has failed or is unconfirmed
    Settle {
        #[command(flatten)]
        decision: DecisionArgs,
        #[command(flatten)]
        ending: Ending,
    },
}

#[derive(clap::Args, Default)]
struct ListArgs {
    /// Include those that are decided or closed
    #[arg(long)]
    all: bool,
    /// Only those with this status or outcome
    #[arg(long, value_parser = PossibleValuesParser::new(STATUSES.iter().map(|(name, ..)| *name).chain(["paid"])))]
    status: Option<String>,
    /// Only those, of any status, that hold each of these words: a customer, an order, a person
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

#[derive(clap::Args)]
struct DecisionArgs {
    id: String,
    /// Words for Claude and for the log
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Your name, recorded beside your account's. With HOOKGATE_TOKEN set, the token's name is recorded
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Ending {
    /// It ran, and did its job
    #[arg(long)]
    succeeded: bool,
    /// It ran, and failed. Its amount still counts
    #[arg(long)]
    failed: bool,
    /// It did not run, or paid nothing. Its amount and any approval are given back
    #[arg(long)]
    never_ran: bool,
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (field, value) = text.split_once('=').context("write it like amount=400")?;
    Ok((field.trim().into(), value.into()))
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let default = ApprovalsCommand::List(ListArgs::default());
    let (command, json) = (args.command.as_ref().unwrap_or(&default), args.json);
    if !matches!(
        command,
        ApprovalsCommand::List(_) | ApprovalsCommand::Show { .. }
    ) {
        require_person("decide requests")?;
    }
    let opened = queue::open(locate::project_and_policy(None)?.0, Caller::Command)?;
    let queue = &opened.queue();
    match command {
        ApprovalsCommand::List(args) => list(queue, args, json),
        ApprovalsCommand::Show { id } => {
            show(&queue.handoff(&queue.ledger.requests().named(id)?)?, json)
        }
        ApprovalsCommand::Approve { decision, set } => {
            decide(queue, decision, StepKind::Approved, set, json)
        }
        ApprovalsCommand::Reject(decision) => {
            decide(queue, decision, StepKind::Rejected, &[], json)
        }
        ApprovalsCommand::Revoke(decision) => decide(queue, decision, StepKind::Revoked, &[], json),
        ApprovalsCommand::Claim { id } => claim(queue, id, json),
        ApprovalsCommand::Settle { decision, ending } => {
            let kind = match ending {
                Ending {
                    succeeded: true, ..
                } => StepKind::Succeeded,
                Ending { failed: true, .. } => StepKind::Failed,
                _ => StepKind::NeverRan,
            };
            decide(queue, decision, kind, &[], json)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(queue: &Queue, args: &ListArgs, json: bool) -> Result<()> {
    queue.remind();
    let (expiry, mut found) = (queue.expiry()?, Vec::new());
    let is_plain = !args.all && args.status.is_none() && args.search.is_none();
    let [status, text] = [&args.status, &args.search].map(|words| words.as_deref().unwrap_or(""));
    // The list shows a payment that has succeeded as `paid`.
    let status = if status == "paid" {
        "succeeded"
    } else {
        status
    };
    let search = Search::new(status, text, expiry);
    queue.ledger.requests().each(is_plain, &mut |request| {
        let rank = search.rank(request.state(), &searchable(&request));
        found.extend(rank.map(|rank| (rank, Listing::of(&request, expiry))));
        Ok(())
    })?;
    found.sort_by_key(|(rank, _)| *rank);
    let (attention, found): (Vec<_>, _) = found
        .into_iter()
        .map(|(_, request)| request)
        .partition(|request| is_plain && request.attention.is_some());
    if json {
        return Ok(say!("{:#}", serde_json::to_value(&found)?)?);
    }
    match found.is_empty() {
        true if is_plain => say!("No open requests.")?,
        true => say!("No request is found.")?,
        false => table(&found)?,
    }
    if !attention.is_empty() {
        say!("\nThese need attention. `hookgate approvals show ID` says what to do.")?;
        table(&attention)?;
    }
    Ok(())
}

fn table(requests: &[Listing]) -> Result<()> {
    say!("ID         STATUS        OPENED                RULE                WHAT")?;
    for request in requests {
        let Listing {
            id, state, rule, ..
        } = request;
        let line = format!(
            "{id:<9}  {state:<12}  {}  {rule:<18}  {}",
            clock(request.opened_at),
            request.line()
        );
        say!("{}", one_line(&line, 200))?;
    }
    Ok(())
}

fn show(handoff: &Handoff, json: bool) -> Result<()> {
    if json {
        return Ok(say!("{:#}", serde_json::to_value(handoff)?)?);
    }
    let (id, state) = (&handoff.request.id, handoff.request.request_state);
    let next = match () {
        () if state.is_open() => {
            format!("Decide with `hookgate approvals approve {id}` or `reject {id}`, and a --note.")
        }
        () if state.is_unused() => format!(
            "Take it back with `hookgate approvals revoke {id}`, or resume the session{}",
            how_to_resume(handoff)
        ),
        () if state.needs_attention() => {
            format!(
                "Settle it with `hookgate approvals settle {id}` and --succeeded, --failed or --never-ran."
            )
        }
        () => String::new(),
    };
    Ok(say!("{}", format!("{handoff}\n{next}").trim_end())?)
}

fn decide(
    queue: &Queue,
    args: &DecisionArgs,
    kind: StepKind,
    set: &[(String, String)],
    json: bool,
) -> Result<()> {
    let person = identify(queue.ledger, args.by.as_deref())?;
    let choice = Choice {
        kind,
        person,
        note: args.note.clone(),
        set: set.to_vec(),
        version: None,
    };
    let request = queue.decide(&args.id, choice)?;
    let handoff = queue.handoff(&request)?;
    if json {
        return Ok(say!("{:#}", serde_json::to_value(&handoff)?)?);
    }
    let id = request.name();
    let money = (request.call().amount()).filter(|amount| amount.unit.minor_digits > 0);
    let money = money.map_or(String::new(), |amount| format!(" ({amount})"));
    let with = (request.change()).map_or(String::new(), |change| {
        format!(" with {}{money}", change.set.join(" and "))
    });
    if let Some(lacking) = handoff.request.lacking.first() {
        return Ok(say!(
            "Recorded your approval of {id}{with}. It still needs {lacking}."
        )?);
    }
    let done = match kind {
        _ if request.kind == RequestKind::Case => format!("Closed {id}"),
        StepKind::NeverRan if request.kind == RequestKind::Payment => {
            return Ok(say!(
                "Settled {id} as never run, and gave back its amount."
            )?);
        }
        StepKind::Approved => format!("Approved {id}{with}"),
        StepKind::Rejected => format!("Rejected {id}"),
        StepKind::Revoked => format!("Revoked {id}"),
        StepKind::NeverRan => {
            format!("Settled {id} as never run, and gave back its amount and its approval")
        }
        _ => return Ok(say!("Settled {id} as {}.", name_of(kind))?),
    };
    let how = how_to_resume(&handoff);
    Ok(say!(
        "{done}. Claude is told at the next prompt, or when you resume the session{how}"
    )?)
}

/// The end of a sentence about resuming the request's session.
fn how_to_resume(handoff: &Handoff) -> String {
    match &handoff.resume {
        Some(command) => format!(":\n  {}", one_line(command, usize::MAX)),
        None => " from your harness.".into(),
    }
}

fn claim(queue: &Queue, id: &str, json: bool) -> Result<()> {
    let (request, input) = &queue.claim(id, account())?;
    let (id, detail) = (request.name(), &request.detail);
    let tool = ToolId::parse(&detail.tool);
    if json {
        let folder = detail.folder.as_ref().unwrap_or(&detail.project);
        let call = json!({
            "id": id, "session": request.session, "tool": detail.tool, "server": tool.server(), "name": tool.name(),
            "input": input, "folder": folder,
        });
        return Ok(say!("{call:#}")?);
    }
    Ok(say!(
        "Claimed {id}. Make this call once, and then run `hookgate approvals settle {id}` with how it ended:\n  {}",
        one_line(&call_line(&detail.tool, input), usize::MAX)
    )?)
}
