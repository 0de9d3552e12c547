//! git's state, as a command's earlier steps would leave it.

use anyhow::{Result, bail};

use super::Context;
use crate::decide::{Git, Push};

/// What has been asked of git for one event.
#[derive(Default)]
pub struct Asked;

impl Git for Context<'_> {
    fn branch(&self, _: Option<usize>) -> Result<String> {
        bail!("git is not asked yet")
    }

    fn default_branch(&self, _: Option<usize>) -> Result<String> {
        bail!("git is not asked yet")
    }

    fn staged(&self, _: Option<usize>) -> Result<Vec<String>> {
        bail!("git is not asked yet")
    }

    fn changed(&self, _: Option<usize>) -> Result<Vec<String>> {
        bail!("git is not asked yet")
    }

    fn loses_work(&self, _: usize) -> Result<bool> {
        bail!("git is not asked yet")
    }

    fn pushes(&self, _: usize) -> Result<Vec<Push>> {
        bail!("git is not asked yet")
    }
}
