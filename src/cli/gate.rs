//! `hookgate gate`: reads one event and answers it, whatever goes wrong.

use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, panic, process, thread};

use anyhow::Result;

use crate::gate::{self, Gate, Ruling, Stakes};
use crate::policy::Policy;
use crate::project::{self, Project};
use crate::protocol::{Answer, Event, Kind, Moment, Wire};
use crate::{pathname, rehearsal, text};

const DEADLINE: Duration = Duration::from_secs(5);

/// What a fault must answer. Until the event is read, it may be a call. Held while answering, so that
/// the deadline and the verdict cannot both speak.
static STAKES: Mutex<Stakes> = Mutex::new(Stakes { moment: Moment::BeforeCall, guards_result: false });

#[derive(clap::Args, Default)]
pub struct Args {
    /// Pass where no policy exists, for wiring that spans repositories
    #[arg(long)]
    if_policy: bool,
}

pub fn run(args: &Args) -> ExitCode {
    panic::set_hook(Box::new(|panic| {
        give_up(&format!("it crashed: {}. Report this as a bug in hookgate.", text::brief(&panic.to_string())));
    }));
    let watchdog = thread::Builder::new().stack_size(64 << 10).spawn(|| {
        thread::sleep(DEADLINE);
        give_up("it took longer than 5 seconds. Retry, or make the call smaller.");
    });
    if let Err(error) = watchdog {
        give_up(&format!("it could not start a thread: {error}. Retry."));
    }
    let judged = Wire::read(io::stdin().lock()).and_then(|wire| {
        *stakes() = Stakes { moment: wire.moment(), guards_result: wire.is_mcp_result() };
        let event = wire.event()?;
        stakes().moment = event.moment;
        judge(&event, args)
    });
    match judged {
        Ok(answer) => finish(|_| answer),
        Err(cause) => give_up(&format!("{cause:#}")),
    }
}

fn stakes() -> MutexGuard<'static, Stakes> {
    STAKES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn give_up(cause: &str) -> ! {
    finish(|stakes| Ruling::fault(stakes, &cause).answer)
}

fn finish(answer: impl FnOnce(Stakes) -> Answer) -> ! {
    let stakes = stakes();
    process::exit(answer(*stakes).send(stakes.moment).into())
}

fn judge(event: &Event, args: &Args) -> Result<Answer> {
    if let Kind::Other = event.kind {
        return Ok(Answer::Pass);
    }
    let start = project::start(event.cwd.as_deref())?;
    let project = match (super::find_project(&start), &event.kind) {
        (Err(_), _) if args.if_policy => return Ok(Answer::Pass),
        (_, Kind::SettingsChange(file)) => return Ok(gate::settings_change(file, &start, args.if_policy)),
        (found, _) => found?,
    };
    match Policy::load(&project.policy_file()) {
        Ok(policy) => {
            *stakes() = Stakes::of(event, &policy);
            policy.require_its_ledger()?;
            let mut gate = Gate::new(&policy, &project);
            gate.wiring = match (args.if_policy, project::variable("CLAUDE_PLUGIN_ROOT")) {
                (_, Some(_)) => "plugin",
                (true, None) => "user",
                (false, None) => "project",
            };
            let ruling = gate.rule_on(event);
            if let Some(file) = project::variable("HOOKGATE_RECORD") {
                // A recording that cannot be written must not change a verdict.
                let _ = rehearsal::record(&file, event, &ruling, &policy, &project.root);
            }
            Ok(ruling.answer)
        }
        Err(_) if reads_policy(event, &project) => Ok(Answer::Pass),
        Err(broken) => Err(broken),
    }
}

/// Claude can always read a broken policy, and so help to repair it.
fn reads_policy(event: &Event, project: &Project) -> bool {
    let Some(call) = event.call() else { return false };
    let cwd = event.cwd.as_ref().unwrap_or(&project.root);
    let file = call.input.text("file_path").map(|path| pathname::real(&pathname::absolute(&path, cwd)));
    call.tool.full_name() == "Read" && file == Some(pathname::real(&project.policy_file()))
}
