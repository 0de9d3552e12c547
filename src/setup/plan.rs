//! All the changes that `init` or `uninstall` will make.

use anyhow::Result;

use super::change::Change;
use super::receipt::Receipt;

/// Nothing is written until a plan is applied, so a refusal leaves everything as it was.
#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    pub notice: Option<&'static str>,
    /// The changes to the user's own files, which are neither committed nor listed.
    pub(super) personal: Vec<Change>,
    pub(super) receipts: Vec<Receipt>,
}

impl Plan {
    pub fn apply(&self) -> Result<()> {
        let personal = self.personal.iter().filter(|change| change.is_needed());
        self.changes
            .iter()
            .chain(personal)
            .try_for_each(Change::apply)?;
        // A receipt that cannot be saved is no failure, since `uninstall` still removes the hooks.
        self.receipts
            .iter()
            .for_each(|receipt| drop(receipt.save()));
        Ok(())
    }
}
