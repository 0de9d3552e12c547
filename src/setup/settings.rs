//! Plans the change to one client's settings file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::change::Change;
use super::plan::Plan;
use super::receipt::Receipt;
use super::{layout, survey};
use crate::clients::{Client, HookCommand, json_text};

/// Adds the hooks to a settings file. If `native` is given, its entries replace those that an earlier run wrote.
pub fn wire(
    plan: &mut Plan,
    client: &dyn Client,
    root: &Path,
    file: PathBuf,
    hook: &HookCommand,
    native: Option<&[json_text::ListItem]>,
) -> Result<()> {
    let mut stale = Receipt::read(&file)
        .filter(|_| native.is_some())
        .map_or_else(Vec::new, |old| old.native);
    let (entries, mut added) = (native.unwrap_or_default(), Vec::new());
    stale.retain(|entry| !entries.contains(entry));
    let settings = Change::new(file.clone(), |before| {
        let wired = client
            .wire(before.unwrap_or(""), hook)
            .and_then(|wired| json_text::remove_entries(&wired, &stale))
            .and_then(|wired| json_text::add_entries(&wired, entries, &mut added));
        let wired = wired.with_context(|| file.display().to_string())?;
        Ok(Some(layout::tidy(root, &file, before, wired)))
    })?;
    plan.warnings.extend(client.warnings(
        settings.after.as_deref().unwrap_or(""),
        &survey::formatter_names(root),
    ));
    plan.receipts
        .extend(Receipt::after(&settings, added, &stale));
    plan.changes.push(settings);
    Ok(())
}

/// Takes the hooks out of a settings file, and removes a file that held nothing else.
pub fn unwire(client: &dyn Client, file: PathBuf) -> Result<Change> {
    let without_hooks = |before: Option<&str>| -> Result<Option<String>> {
        let Some(text) = before else { return Ok(None) };
        let restored = Receipt::read(&file)
            .map(|receipt| receipt.undo(text))
            .transpose()?;
        let Some(restored) = restored.unwrap_or(Some(text.to_owned())) else {
            return Ok(None);
        };
        let rest = client.unwire(&restored)?;
        let is_empty = matches!(
            &*rest.replace(char::is_whitespace, ""),
            "" | "{}" | r#"{"version":1}"#
        );
        let held_only_ours = rest != restored && is_empty && !file.is_symlink();
        Ok((!held_only_ours).then_some(rest))
    };
    Change::new(file.clone(), |before| {
        without_hooks(before).with_context(|| file.display().to_string())
    })
}
