//! Trying a policy without a client: a team's own cases, and recordings of live sessions.

mod recorded_case;
mod recorded_session;
mod scenario;
mod simulation;
mod test_run;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

pub use recorded_session::RecordedSession;
pub use simulation::Simulation;
pub use test_run::TestRun;

/// Runs the cases in one file: a `.toml` file holds scenarios, and any other a recording.
pub fn run_cases(tests: &mut TestRun, file: &Path) -> Result<()> {
    let name = tests.project.show(file);
    let unreadable = || format!("{name} cannot be read");
    if file
        .extension()
        .is_some_and(|extension| extension == "toml")
    {
        scenario::run(
            tests,
            &name,
            &fs::read_to_string(file).with_context(unreadable)?,
        )
    } else {
        recorded_case::run(tests, &name, File::open(file).with_context(unreadable)?)
    }
}
