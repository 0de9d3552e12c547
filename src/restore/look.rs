//! Copies the watched files that have changed, and notes which call has changed each.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hookgate_host::Deadline;
use hookgate_host::stamp::{self, Stamp};

use super::content::Content;
use super::list::Version;
use super::store::Store;
use super::watch::{Course, MAX_FILE_BYTES, Running, Watch, Watched};

/// One look at the files.
pub struct Look<'a> {
    pub store: &'a mut Store,
    /// The id of the call that has just ended.
    pub ended: Option<&'a str>,
    /// Claude has been idle, so a change was most likely saved by the user, and not by a command in the background.
    pub is_after_pause: bool,
    /// The commit that holds a file as it is now, if git is to be asked.
    pub commit_of: &'a dyn Fn(&Path) -> Option<String>,
    pub deadline: Deadline,
    /// The files that could not be copied, by the cause.
    pub failures: BTreeMap<String, Vec<PathBuf>>,
}

impl Look<'_> {
    /// Keeps each of these files that has changed, and notes who has displaced its earlier content.
    pub fn at(&mut self, watch: &mut Watch, paths: Vec<PathBuf>, max_bytes: u64) {
        for path in paths {
            let Some(file) = watch.files.get_mut(&path) else {
                continue;
            };
            let stamp = Stamp::of(&path);
            let max_bytes = if file.is_uncopied && max_bytes <= MAX_FILE_BYTES {
                0
            } else {
                max_bytes
            };
            let is_same = match &file.content {
                Some(Content::Absent) => stamp.is_none(),
                Some(Content::Unkept(old)) => stamp == Some(*old),
                Some(_) => stamp.is_some() && stamp == file.stamp,
                None => false,
            };
            let is_kept = |content: &Content| {
                self.store.can_restore(content)
                    || stamp.is_some_and(|stamp| stamp.size() > max_bytes)
            };
            if is_same && (self.ended.is_some() || file.content.as_ref().is_some_and(is_kept)) {
                continue;
            }
            let content = self.keep(&path, file, max_bytes);
            file.stamp = stamp.filter(|stamp| !stamp.is_recent());
            let old = file.content.replace(content.clone());
            if let Some(old) = old.as_ref().filter(|old| !is_same && **old != content) {
                self.displace(&mut watch.running, &path, old, &content);
            }
            if (is_same || old.as_ref() != Some(&content))
                && matches!(content, Content::File { .. } | Content::Link(_))
            {
                self.store.add(Version::seen(&path, &content));
            }
        }
        watch.looked = stamp::now();
    }

    fn displace(&mut self, running: &mut [Running], path: &Path, old: &Content, new: &Content) {
        let mut calls: Vec<&mut Running> = running
            .iter_mut()
            .filter(|call| call.may_change(path))
            .collect();
        calls.retain(|call| call.course != Course::Background || !self.is_after_pause);
        // A script that was seen to write the file may not have finished it, whatever else has run meanwhile.
        let rank = |call: &Running| {
            let is_waited_for = call.course != Course::Background;
            let has_begun = call.is_script
                && call
                    .earlier
                    .get(path)
                    .is_some_and(|(_, is_by_call)| *is_by_call);
            (
                is_waited_for,
                has_begun,
                self.ended == Some(&call.id),
                call.started,
            )
        };
        let author = calls.iter().map(|call| rank(call)).max();
        let mut is_listed = false;
        for call in calls {
            let is_author = Some(rank(call)) == author;
            if call.course == Course::Background {
                call.earlier.remove(path);
            }
            let (content, is_by_call) = call
                .earlier
                .entry(path.to_owned())
                .or_insert((old.clone(), false));
            if is_author && !std::mem::replace(is_by_call, true) && content != new {
                is_listed = content == old;
                let content = content.clone();
                self.store
                    .add(Version::displaced(path, &content, Some(call.author())));
            }
        }
        if !is_listed && old.hash().is_some() {
            self.store.add(Version::displaced(path, old, None));
        }
    }

    fn keep(&mut self, path: &Path, file: &Watched, max_bytes: u64) -> Content {
        let Some(stamp) = Stamp::of(path).filter(|_| path.is_symlink() || !path.is_dir()) else {
            return Content::Absent;
        };
        // A secret is copied even so, since git can be told to overlook a change.
        let may_be_committed = file.protected_as.is_some()
            && !file.is_secret
            && matches!(
                file.content,
                None | Some(Content::Committed(_) | Content::Absent)
            );
        if let Some(commit) = may_be_committed.then(|| (self.commit_of)(path)).flatten() {
            return Content::Committed(commit);
        }
        let late = || io::Error::other("there was no time to copy them");
        let content = (!self.deadline.is_over())
            .then(|| Content::of(path, max_bytes))
            .ok_or_else(late);
        content
            .and_then(|content| self.store.keep(path, content))
            .unwrap_or_else(|cause| {
                let cause = cause.to_string();
                let cause = cause.split(" at path ").next().unwrap_or("");
                self.failures
                    .entry(cause.to_owned())
                    .or_default()
                    .push(path.to_owned());
                Content::Unkept(stamp)
            })
    }
}
