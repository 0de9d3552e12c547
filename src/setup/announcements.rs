//! Finds a `notify` or `on_decision` command that leaves people untold.

use anyhow::Result;
use chrono::TimeDelta;
use hookgate_approvals::announce::{self, NOTIFY, ON_DECISION};
use hookgate_core::policy::Policy;
use hookgate_core::text::counted;
use hookgate_core::{Request, Verdict};
use hookgate_host::project::Project;
use hookgate_ledger::{EntryKind, Filter};
use hookgate_report::clock;

use crate::clients::{Findings, Level};

pub fn examine(project: &Project, policy: &Policy, findings: &mut Findings) {
    let approvals = &policy.approvals;
    for (key, commands) in [
        (NOTIFY, &approvals.notify),
        (ON_DECISION, &approvals.on_decision),
    ] {
        for fault in commands
            .iter()
            .filter_map(|words| announce::cannot_start(words, &project.root))
        {
            let fix = format!(
                "Put the program there and make it executable, or correct `approvals.{key}`."
            );
            findings.add(Level::Warning, format!("`{key}` cannot run: {fault}."), fix);
        }
        if !commands.is_empty() {
            // A ledger that cannot be read is a finding of its own.
            let _ = failures(key, project, policy, findings);
        }
    }
}

fn failures(key: &str, project: &Project, policy: &Policy, findings: &mut Findings) -> Result<()> {
    let Some(ledger) = super::ledger::open_existing(project, policy)? else {
        return Ok(());
    };
    let filter = Filter {
        rule: Some(key.into()),
        verdict: Some(Verdict::Failed),
        since: Some(ledger.now()? - TimeDelta::days(7)),
        ..Filter::default()
    };
    let (mut count, mut last) = (0, None);
    ledger.reports().each_entry(&filter, &mut |entry, _| {
        if entry.kind == EntryKind::Announcement {
            (count, last) = (count + 1, Some(entry));
        }
        Ok(())
    })?;
    if let Some(last) = last {
        let (times, at) = (counted(count, "time"), clock(last.at));
        let request = last
            .detail
            .request
            .map(Request::name_for)
            .unwrap_or_default();
        findings.add(
            Level::Warning,
            format!("`{key}` has failed {times} in 7 days, last on {at}: {}", last.reason),
            format!(
                "To see why, pipe `hookgate approvals show {request} --json` into it. `hookgate log --rule {key}` lists what was missed."
            ),
        );
    }
    Ok(())
}
