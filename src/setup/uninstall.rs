//! Plans what `uninstall` removes.

use std::path::Path;

use anyhow::Result;
use hookgate_host::pathname;
use hookgate_host::project::{LAUNCHER, POWERSHELL_LAUNCHER};

use super::change::Change;
use super::launcher::{ATTRIBUTES, ATTRIBUTES_FILE, Launcher};
use super::locate::settings_file;
use super::plan::Plan;
use super::{local, settings};
use crate::clients::{self, Client};

/// The policy and its cases are the team's own work, and stay.
pub fn plan_uninstall(clients: &[&dyn Client], root: &Path, user: bool) -> Result<Plan> {
    let removals = clients
        .iter()
        .map(|client| settings::unwire(*client, settings_file(*client, root, user)?));
    let mut changes = removals.collect::<Result<Vec<_>>>()?;
    let is_needed = clients::ALL.iter().any(|client| {
        clients.iter().all(|removed| removed.id() != client.id())
            && client.is_wired(&root.join(client.project_file()))
    });
    // Other projects may share a folder that is linked from elsewhere.
    let is_shared = (root.join(LAUNCHER).parent())
        .is_some_and(|folder| !pathname::real(folder).starts_with(pathname::real(root)));
    if !user && !is_shared && !is_needed {
        changes.push(Change::removal(root.join(LAUNCHER), |_| true)?);
        changes.push(Change::removal(
            root.join(POWERSHELL_LAUNCHER),
            Launcher::is_ours,
        )?);
        let is_ours = |text: &str| text.trim_end() == ATTRIBUTES.trim_end();
        changes.push(Change::removal(root.join(ATTRIBUTES_FILE), is_ours)?);
    }
    changes.retain(Change::is_needed);
    let mut plan = Plan {
        changes,
        ..Plan::default()
    };
    if !user
        && clients
            .iter()
            .any(|client| client.id() == clients::DEFAULT.id())
    {
        local::remove(&mut plan, root)?;
    }
    Ok(plan)
}
