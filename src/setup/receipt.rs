//! What `init` did to a settings file. Only a receipt can tell an empty list that was there before from one of ours.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hookgate_core::text;
use hookgate_host::{pathname, project, store};
use serde::{Deserialize, Serialize};

use super::change::Change;
use crate::clients::json_text::{self, ListItem};

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    file: PathBuf,
    pub before: Option<String>,
    after: Option<String>,
    pub native: Vec<ListItem>,
}

fn receipt_file(file: &Path) -> Result<PathBuf> {
    Ok(project::state_home()?
        .join("installs")
        .join(&text::digest(pathname::portable(&pathname::real(file)))[..20]))
}

impl Receipt {
    pub fn read(file: &Path) -> Option<Self> {
        store::read(&receipt_file(file).ok()?)
    }

    /// The receipt that will hold after this change, which adds the entries `native` and takes out `removed`.
    pub fn after(change: &Change, mut native: Vec<ListItem>, removed: &[ListItem]) -> Option<Self> {
        let mut before = change.before.clone();
        if let Some((earlier, text)) = Self::read(&change.file)
            .zip(change.before.as_deref())
            .filter(|(_, text)| text.contains("hookgate"))
        {
            before = earlier.undo(text).ok()?;
            native.extend(
                earlier
                    .native
                    .into_iter()
                    .filter(|entry| !removed.contains(entry)),
            );
        }
        change.is_needed().then(|| Self {
            file: change.file.clone(),
            before,
            after: change.after.clone(),
            native,
        })
    }

    /// The original bytes, or, if the file has been edited since, the file without our native entries.
    pub fn undo(&self, now: &str) -> Result<Option<String>> {
        match self.after.as_deref() == Some(now) {
            true => Ok(self.before.clone()),
            false if now.contains("hookgate") => {
                json_text::remove_entries(now, &self.native).map(Some)
            }
            false => Ok(Some(now.to_owned())),
        }
    }

    pub fn save(&self) -> Result<()> {
        project::create_private(&project::state_home()?.join("installs"))?;
        Ok(fs::write(
            receipt_file(&self.file)?,
            serde_json::to_vec(self)?,
        )?)
    }
}
