//! Finds the folder to set up, and the clients that are wired there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hookgate_host::project::POLICY;
use hookgate_host::{git, read_text};

use crate::clients::{self, Client};

/// The folder to set up: the nearest one in this repository that has Claude Code's settings or a policy, else
/// the repository's top.
pub fn root(cwd: &Path) -> PathBuf {
    let Some(top) = git::top(cwd).filter(|top| Some(*top) != std::env::home_dir().as_deref())
    else {
        return cwd.to_owned();
    };
    let is_set_up = |folder: &&Path| {
        [POLICY, clients::DEFAULT.project_file()]
            .iter()
            .any(|file| folder.join(file).exists())
    };
    cwd.ancestors()
        .take_while(|folder| folder.starts_with(top))
        .find(is_set_up)
        .unwrap_or(top)
        .to_owned()
}

pub fn settings_file(client: &dyn Client, root: &Path, user: bool) -> Result<PathBuf> {
    if user {
        client
            .user_file()
            .context("there is no home folder. Set HOME.")
    } else {
        Ok(root.join(client.project_file()))
    }
}

/// The clients whose settings name hookgate, or the default client if none do. In `scopes`, true stands for the user's
/// settings and false for the project's.
pub fn wired(root: &Path, scopes: &[bool]) -> Vec<&'static dyn Client> {
    // Settings that the client would drop still count, since the user must be told about them.
    let names_us = |client: &dyn Client, file: PathBuf| match client.id() == clients::DEFAULT.id() {
        true => read_text(&file).is_ok_and(|text| text.contains("hookgate")),
        false => client.is_wired(&file),
    };
    let is_wired = |client: &&dyn Client| {
        let mut files = scopes
            .iter()
            .filter_map(|user| settings_file(*client, root, *user).ok());
        files.any(|file| names_us(*client, file))
    };
    let wired = Vec::from_iter(clients::ALL.iter().copied().filter(is_wired));
    if wired.is_empty() {
        vec![clients::DEFAULT]
    } else {
        wired
    }
}

/// Whether the project's own settings run hookgate, in any client.
pub fn is_wired(root: &Path) -> bool {
    clients::ALL
        .iter()
        .any(|client| client.is_wired(&root.join(client.project_file())))
}
