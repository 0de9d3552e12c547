//! The command line, with one file for each subcommand.

mod approvals;
mod audit;
mod check;
mod demo;
mod doctor;
mod explain;
mod filter;
mod finish;
mod format;
mod inbox;
mod init;
mod ledger;
mod locate;
mod log;
mod manual;
mod output;
mod person;
mod queue;
mod replay;
mod restore;
mod settings;
mod test;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use hookgate_approvals::announce::Announcement;
use hookgate_host::{lookup, variable};

pub use self::inbox::run_inbox;

use crate::hook::{self, Job};

/// Claude Code hooks that make a team's rules hold on every tool call.
#[derive(Parser)]
#[command(name = "hookgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a policy and wire the hooks into .claude/settings.json
    Init(init::Args),
    /// Take the hooks out of the settings again
    Uninstall(init::Target),
    /// Print wiring for the Agent SDK, which holds whatever its setting sources and its folder
    Settings(settings::Args),
    /// Open a case for each stop rule that a run has left unmet, when it was cut short
    Finish(finish::Args),
    /// Run the hook as it is wired, and find each way in which the gate could be off
    Doctor(doctor::Args),
    /// Run the team's own cases against the policy
    Test(test::Args),
    /// Report every mistake in the policy
    Check(check::Args),
    /// Show what a command, path or event would touch, the verdict, and the policy line that decides
    Explain(explain::Args),
    /// Run recorded events or transcripts through a policy and print each call's verdict
    Replay(replay::Args),
    /// Put back files that a call has changed or deleted
    Restore(restore::Args),
    /// List, show and decide the calls that wait for a person, and follow each to its end
    Approvals(approvals::Args),
    /// Show what the gate decided, and how each call ended
    Log(log::Args),
    /// Set each gated call that ran beside the decision that passed it
    Audit(audit::Args),
    /// Back up the ledger, go on after a loss, or set up one that many machines share
    #[command(subcommand)]
    Ledger(ledger::LedgerCommand),
    /// The hook that `init` wires: `gate` and then `format`, on one event
    Hook(hook::Options),
    /// The hook that judges one event on stdin. Fails closed
    Gate(hook::Options),
    /// Run a command with secret values hidden in its output. The gate puts every command through it
    Filter(filter::Args),
    /// Format files with the project's own formatter. With no FILE, the hook that formats what Claude changed
    Format(format::Args),
    /// Print a script that completes hookgate's commands in your shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Print the policy's JSON Schema
    Schema,
    /// Wait for `notify` or `on_decision`, and log a failure. Only hookgate itself runs this
    #[command(hide = true)]
    Announce,
}

pub fn run() -> ExitCode {
    guard_lookups();
    // The hooks run on every tool call, so they do not wait for the whole command line to be built.
    let is = |words: &[&str]| std::env::args_os().skip(1).eq(words.iter().copied());
    let if_policy = std::env::args_os().len() > 2;
    let is_hook = |job| is(&[job]) || is(&[job, "--if-policy"]);
    let command = match () {
        () if is_hook("gate") => Command::Gate(hook::Options {
            if_policy,
            ..Default::default()
        }),
        // A launcher may pass on the rest of the words that the hook's line has set.
        () if is_hook("hook") || std::env::args_os().skip(1).step_by(2).eq(["hook", "-D"]) => {
            Command::Hook(hook::Options {
                if_policy: is(&["hook", "--if-policy"]),
                ..Default::default()
            })
        }
        () if is_hook("format") => Command::Format(format::Args {
            files: Vec::new(),
            client: None,
            if_policy,
        }),
        () => filter::Args::as_wired().map_or_else(|| Cli::parse().command, Command::Filter),
    };
    let done = match command {
        Command::Gate(args) => hook::run(&args, Job::Gate),
        Command::Hook(args) => hook::run(&args, Job::GateAndFormat),
        Command::Format(args) => format::run(&args),
        Command::Filter(args) => filter::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Settings(args) => settings::run(&args),
        Command::Finish(args) => finish::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Approvals(args) => approvals::run(&args),
        Command::Log(args) => log::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man(),
        Command::Uninstall(target) => init::uninstall(&target),
        Command::Doctor(args) => doctor::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Restore(args) => restore::run(&args),
        Command::Announce => announce(),
        Command::Schema => manual::schema(),
        Command::Ledger(command) => ledger::run(&command),
        Command::Replay(args) => replay::run(&args),
    };
    conclude("hookgate", done)
}

fn announce() -> Result<ExitCode> {
    let announcement: Announcement = serde_json::from_reader(io::stdin().lock())?;
    announcement.watch().map(|()| ExitCode::SUCCESS)
}

/// `hookgate-postgres [SOCKET]`, which only hookgate itself starts.
pub fn run_postgres() -> ExitCode {
    lookup::without_modules();
    let socket = std::env::args_os().nth(1).map(PathBuf::from);
    conclude(
        "hookgate-postgres",
        hookgate_postgres::serve(socket.as_deref()).map(|()| ExitCode::SUCCESS),
    )
}

/// Without HOME, the home folder is looked up by the user's id.
fn guard_lookups() {
    if variable("HOME").is_none() {
        lookup::without_modules();
    }
}

/// Turns an error into a message and an exit code.
fn conclude(program: &str, done: Result<ExitCode>) -> ExitCode {
    done.unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe)
        {
            let _ = writeln!(io::stderr(), "{program}: {error:#}");
        }
        ExitCode::FAILURE
    })
}

/// Like `println!`, with an error in place of a panic when the reader has gone.
macro_rules! say {
    ($($arguments:tt)*) => { std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($arguments)*))) };
}
use say;

fn exit_code(success: bool) -> ExitCode {
    if success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
