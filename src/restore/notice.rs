//! Finds the changes that a call has made to protected files and to the user's work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hookgate_host::git;
use hookgate_host::snapshot::Snapshot;

use super::change::Change;
use super::content::Content;
use super::store::Store;
use super::watch::{Running, Watched};
use super::{git_moves, list};

/// Takes the changes that have been noted for the call. Those that git or a restore has made are left out.
pub fn take_changes(
    call: &mut Running,
    files: &BTreeMap<PathBuf, Watched>,
    store: &Store,
    snapshot: &Snapshot,
) -> Vec<Change> {
    let earlier = std::mem::take(&mut call.earlier);
    let (call, mut changes) = (Rc::new(call.clone()), Vec::new());
    for (path, (earlier, _)) in earlier
        .into_iter()
        .filter(|(_, (_, is_by_call))| *is_by_call)
    {
        let Some(file) = files.get(&path) else {
            continue;
        };
        let now = file.content.clone().unwrap_or_default();
        let protected_as = file.protected_as.clone().filter(|_| call.is_script);
        if now != earlier && (file.is_users || protected_as.is_some()) {
            let (is_users, call) = (file.is_users, call.clone());
            changes.push(Change {
                path,
                protected_as,
                earlier,
                now,
                is_users,
                call,
                is_reverted: false,
                is_earlier_in_git: false,
                is_from_git: false,
            });
        }
    }
    // Claude's edits of the user's files are many, and git need not be asked about them.
    changes.retain(|change| call.is_script || change.is_replaced(store));
    if !changes.is_empty() {
        remove_restores(&mut changes, call.started, store);
    }
    let tops = changes
        .iter()
        .filter_map(|change| git::top(&change.path).map(Path::to_owned));
    for top in BTreeSet::from_iter(tops) {
        let head = call.heads.get(&top).map_or("HEAD", String::as_str);
        git_moves::remove(&mut changes, &top, head, store, snapshot);
    }
    changes
}

/// Removes the changes that `hookgate restore` has made since this time.
fn remove_restores(changes: &mut Vec<Change>, since: i64, store: &Store) {
    let restores =
        list::read(&store.folder).filter_map(|version| Some((version.path, version.by?)));
    let restores: Vec<_> = restores
        .filter(|(_, by)| by.restored.is_some() && by.started > since)
        .collect();
    changes.retain(|change| {
        !restores.iter().any(|(path, by)| {
            *path == change.path
                && by
                    .restored
                    .as_ref()
                    .is_some_and(|put| *put == change.now || matches!(put, Content::Committed(_)))
        })
    });
}
