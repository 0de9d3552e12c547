//! A scratch ledger, filled by replaying a recorded conversation under the refunds template.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use crate::agents::{self, claude::Recording};
use crate::gate::Gate;
use crate::ledger::{Caller, Ledger};
use crate::policy::{Policy, Source};
use crate::replay;
use crate::sys::project::Project;

const POLICY: &str = include_str!("../../settings-templates/refunds/hookgate.toml");
const RECORDING: &str = include_str!("../../examples/support-desk.jsonl");
/// The recording runs up to this day of March 2026.
const LAST_DAY: i64 = 14;

pub fn fill(folder: &Path) -> Result<PathBuf> {
    let (file, project) = (folder.join("demo/ledger.db"), Project::at(folder));
    let policy = Policy::from_source(
        Source::new("hookgate.toml".into(), POLICY),
        agents::TOOL_NAMES,
    )?;
    let mut gate = Gate::for_replay(&policy, &project, Ledger::at(&file, Caller::Command)?);
    // Its days are moved up to yesterday, so that the overview has something to show.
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
        replay::play(&mut gate, &record, |_, _| Ok(()))?;
    }
    Ok(file)
}
