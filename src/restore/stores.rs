//! Finds and opens the projects' stores. Opening one first moves in what an older format has left.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hookgate_core::policy::Restore;
use hookgate_host::project::{self, Project};
use hookgate_host::store;

use super::list::{self, Version};
use super::store::{FOLDER, Store};
use super::{migration, prune};

pub fn exists(project: &Project) -> bool {
    let has = |state: PathBuf| state.join(FOLDER).is_dir() || migration::is_due(&state);
    project.state().is_ok_and(has)
}

/// Without `limits`, the store keeps the limits that it was last opened with.
pub fn open(project: &Project, limits: Option<Restore>) -> Result<Store> {
    open_in(&project.state()?, limits)
}

fn open_in(state: &Path, limits: Option<Restore>) -> Result<Store> {
    let folder = state.join(FOLDER);
    Store::at(&folder, limits)
        .and_then(|mut store| migration::run(state, &mut store).map(|()| store))
        .with_context(|| format!("{} cannot be written", folder.display()))
}

/// Prunes each project's store that has a version past its time, so that none waits for its own project's next
/// session. What fails is tried again next time.
pub fn prune_all() {
    for state in project::state_home()
        .iter()
        .flat_map(|home| store::entries(home))
    {
        let (state, folder) = (state.path(), state.path().join(FOLDER));
        migration::prune_displaced(&state);
        let is_past =
            |oldest: Version| oldest.time < prune::cutoff(Store::saved_limits(&folder).keep);
        if list::read(&folder).next().is_some_and(is_past) || migration::is_due(&state) {
            let _ = open_in(&state, None).map(|store| store.prune(0));
        }
    }
}
