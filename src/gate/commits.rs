//! Whether a command would commit a change that nobody has agreed to.

use super::Context;
use crate::observe::kept::Kept;

impl Context<'_> {
    pub(super) fn committed_change(&self) -> Option<String> {
        self.commits().next()?;
        let project = Some(self.gate.project)
            .filter(|project| !self.gate.is_replay && Kept::exists(project))?;
        let mut changes = Kept::open(project).ok()?.pending().ok()?;
        changes.retain(|change| change.is_as_left());
        changes.first()?;
        let taken = self.committed_files().ok()?;
        let change = changes.iter().find(|change| taken.contains(&change.file))?;
        Some(project.show(&change.file))
    }
}
