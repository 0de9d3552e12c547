//! What one call has done to one file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use super::content::Content;
use super::store::Store;
use super::watch::Running;

/// A change to a protected file, or to the user's work, that is put down to one call.
pub struct Change {
    pub path: PathBuf,
    pub protected_as: Option<PathBuf>,
    pub earlier: Content,
    pub now: Content,
    pub is_users: bool,
    pub call: Rc<Running>,
    /// The file is now as `HEAD` has it.
    pub(super) is_reverted: bool,
    pub(super) is_earlier_in_git: bool,
    /// git has the new content, so a person's merge, commit or `stash pop` may have made the change.
    pub is_from_git: bool,
}

impl Change {
    /// Whether the change has destroyed uncommitted work of the user's.
    pub(super) fn loses_work(&self, store: &Store) -> bool {
        let is_moved = |moved: &PathBuf| self.path.starts_with(moved);
        self.is_users
            && !self.is_earlier_in_git
            && (self.is_reverted || self.is_replaced(store))
            && !self.call.moved.iter().any(is_moved)
    }

    /// Whether the file is gone, or has less than half of the words that it had.
    pub(super) fn is_replaced(&self, store: &Store) -> bool {
        let text = |content| {
            Some(
                String::from_utf8_lossy(&std::fs::read(store.file_of(content)?).ok()?).into_owned(),
            )
        };
        let (Some(earlier), Some(now)) = (text(&self.earlier), text(&self.now)) else {
            return self.now == Content::Absent
                || matches!(self.now, Content::File { size: 0, .. });
        };
        fn words(text: &str) -> BTreeSet<&str> {
            text.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect()
        }
        let earlier = words(&earlier);
        2 * earlier.intersection(&words(&now)).count() < earlier.len()
    }
}
