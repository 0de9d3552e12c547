//! A scratch ledger, filled by replaying a recorded conversation under the refunds template.

use std::path::Path;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use hookgate_approvals::Opened;
use hookgate_core::policy::{Policy, Source};
use hookgate_host::project::Project;
use hookgate_ledger::{Caller, Ledger};

use crate::clients::claude::Recording;
use crate::gate::Gate;
use crate::replay::Simulation;

const POLICY: &str = include_str!("../../settings-templates/refunds/hookgate.toml");
const RECORDING: &str = include_str!("../../examples/support-desk.jsonl");
/// The recording runs up to this day of March 2026.
const LAST_DAY: i64 = 14;

fn policy() -> Result<Policy> {
    hookgate_host::policy_files::alone(Source::new("hookgate.toml".into(), POLICY), Path::new(""))
}

fn ledger(folder: &Path) -> Result<Ledger> {
    Ledger::at(&folder.join("demo/ledger.db"), Caller::Inbox)
}

pub fn open(folder: &Path) -> Result<Opened> {
    Ok(Opened {
        project: Project::at(folder),
        policy: policy(),
        ledger: ledger(folder)?.into(),
        judge: &crate::gate::QueueJudge,
    })
}

pub fn fill(folder: &Path) -> Result<()> {
    let (policy, project) = (policy()?, Project::at(folder));
    let mut simulation = Simulation::on(
        Gate::new(crate::clients::DEFAULT, &policy, &project),
        ledger(folder)?,
    )?;
    // The recording's days are moved up to yesterday, so that the overview has something to show.
    let moved = |part: &str| {
        let day = part.get(..2).and_then(|day| day.parse::<i64>().ok());
        day.map_or(part.to_owned(), |day| {
            format!(
                "{}{}",
                (Utc::now() - TimeDelta::days(LAST_DAY + 1 - day)).date_naive(),
                &part[2..]
            )
        })
    };
    let text: String = RECORDING.split("2026-03-").map(moved).collect();
    let mut recording = Recording::new(text.as_bytes(), folder);
    while let Some((_, record)) = recording.next()? {
        drop(simulation.play(&record)?);
    }
    Ok(())
}
