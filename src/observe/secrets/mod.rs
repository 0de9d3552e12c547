//! The values that Claude may not see.
#![cfg_attr(
    not(unix),
    allow(dead_code, unused_imports, reason = "only the filter streams")
)]

mod committed;
mod files;
mod formats;
mod matcher;
mod random;
mod shapes;
mod spellings;
mod stream;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::Result;

use self::committed::Committed;
use self::files::Stamp;
use self::matcher::{Hit, Kind, Matcher};
pub use self::stream::Stream;
use self::values::Value;
use super::index;
use crate::policy::Policy;
use crate::sys::project::Project;
use crate::sys::{Deadline, locked, pathname};

const MARKER_START: &str = "[hidden: ";

#[derive(Default)]
pub struct Secrets {
    root: Option<PathBuf>,
    /// Each with the file that it is from.
    values: Vec<(Value, Option<PathBuf>)>,
    known: BTreeSet<(String, Option<String>, Option<PathBuf>)>,
    files: BTreeMap<PathBuf, Option<Stamp>>,
    /// The files that hold no secret as far as they are committed.
    public_if_committed: BTreeSet<PathBuf>,
    examples: BTreeSet<String>,
    matcher: OnceLock<Matcher>,
    committed: Mutex<Committed>,
}

impl Secrets {
    /// Those of the files under `show`, of the environment, and in the shape of a token.
    pub fn load(policy: &Policy, project: &Project, deadline: Deadline) -> Result<Self> {
        let mut secrets = Self::default();
        secrets.refresh(policy, project, deadline)?;
        secrets.add_environment();
        Ok(secrets)
    }

    pub fn of_environment() -> Self {
        let mut secrets = Self::default();
        secrets.add_environment();
        secrets
    }

    /// Takes in the files that are new or changed. Their earlier values stay secret.
    pub fn refresh(
        &mut self,
        policy: &Policy,
        project: &Project,
        deadline: Deadline,
    ) -> Result<()> {
        self.root.get_or_insert_with(|| project.root.clone());
        for (file, guards) in index::hidden_files(policy, project, deadline)? {
            if !guards.is_hidden_if_tracked() && project.checkout_of(&file).is_some() {
                self.public_if_committed.insert(file.clone());
            }
            let stamp = Stamp::of(&file);
            if stamp.is_none() || self.files.get(&file) != Some(&stamp) {
                self.add_file(&file);
                self.files.insert(file, stamp);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: &Path) {
        let name = files::name(file);
        let entries = formats::entries(&name, &files::content(file).unwrap_or_default());
        let values = values::of_file(&name, &entries);
        if !values.is_empty() {
            let examples = files::examples(file);
            self.examples.extend(
                values::of_file(&name, &examples)
                    .into_iter()
                    .map(|value| value.text),
            );
            self.examples
                .extend(examples.into_iter().map(|entry| entry.value));
        }
        self.add(values, Some(file));
    }

    fn add_environment(&mut self) {
        for (name, value) in std::env::vars_os() {
            self.add(
                values::of_variable(&name.to_string_lossy(), &value.to_string_lossy()),
                None,
            );
        }
    }

    fn add(&mut self, values: Vec<Value>, file: Option<&Path>) {
        for value in values {
            let file = file.map(Path::to_owned);
            let key = (value.text.clone(), value.after.clone(), file.clone());
            if !self.examples.contains(&value.text) && self.known.insert(key) {
                self.values.push((value, file));
                self.matcher.take();
            }
        }
    }

    /// `file` is the one that the text is from.
    pub fn hide<'t>(&self, text: &'t str, file: Option<&Path>) -> Cow<'t, str> {
        let hits = self.hits(text.as_bytes(), file);
        if hits.is_empty() {
            return text.into();
        }
        let mut hidden = Vec::with_capacity(text.len());
        self.replace(text.as_bytes(), 0..text.len(), &hits, &mut hidden);
        String::from_utf8_lossy(&hidden).into_owned().into()
    }

    /// The name of the first secret in the text. `file` is the one that it is to be written to.
    pub fn find(&self, text: &str, file: Option<&Path>) -> Option<String> {
        let hits = self.hits(text.as_bytes(), file);
        hits.first().map(|hit| self.name(hit.kind).to_owned())
    }

    /// Whether this `[hidden: NAME]` names a known secret or a shape.
    pub fn is_marker(&self, marker: &str) -> bool {
        let name = marker
            .strip_prefix(MARKER_START)
            .and_then(|rest| rest.strip_suffix(']'));
        name.is_some_and(|name| {
            self.values.iter().any(|(value, _)| value.name == name)
                || shapes::all().any(|shape| shape.name == name)
        })
    }

    fn matcher(&self) -> &Matcher {
        self.matcher
            .get_or_init(|| Matcher::new(self.values.iter().map(|(value, _)| value)))
    }

    fn name(&self, kind: Kind) -> &str {
        match kind {
            Kind::Value(index) => &self.values[index].0.name,
            Kind::Shape(name) => name,
        }
    }

    fn hits(&self, text: &[u8], file: Option<&Path>) -> Vec<Hit> {
        self.confirmed(text, self.matcher().scan(text, true).hits, file)
    }

    /// The hits that no example and no commit has made public.
    fn confirmed(&self, text: &[u8], mut hits: Vec<Hit>, file: Option<&Path>) -> Vec<Hit> {
        let mut committed = locked(&self.committed);
        let mut covered = 0;
        hits.retain(|hit| match hit.kind {
            Kind::Value(index) => {
                // A team may commit real secrets, so only what is not random is taken for a placeholder.
                let (value, source) = &self.values[index];
                let source = source.as_ref().filter(|file| {
                    self.public_if_committed.contains(*file) || !random::looks_random(&value.text)
                });
                let is_secret =
                    !source.is_some_and(|source| committed.file_has(source, value.text.as_bytes()));
                covered = covered.max(if is_secret { hit.range.end } else { 0 });
                is_secret
            }
            Kind::Shape(_) => {
                hit.range.end > covered
                    && !self
                        .examples
                        .contains(&*String::from_utf8_lossy(&text[hit.range.clone()]))
            }
        });
        let bytes = |hit: &Hit| &text[hit.range.clone()];
        let is_shape = |hit: &Hit| matches!(hit.kind, Kind::Shape(_));
        match (file, &self.root) {
            _ if hits.is_empty() => {}
            (Some(file), _) => {
                let file = pathname::real(file);
                if !self
                    .files
                    .keys()
                    .any(|hidden| pathname::real(hidden) == file)
                {
                    hits.retain(|hit| !committed.file_has(&file, bytes(hit)));
                }
            }
            (None, Some(root)) => {
                committed.search(
                    root,
                    &Vec::from_iter(hits.iter().filter(|hit| is_shape(hit)).map(bytes)),
                );
                hits.retain(|hit| !(is_shape(hit) && committed.was_found(bytes(hit))));
            }
            (None, None) => {}
        }
        hits
    }

    /// Appends this part of the text with a marker for each hit, and returns how far that has come.
    fn replace(
        &self,
        text: &[u8],
        part: Range<usize>,
        hits: &[Hit],
        output: &mut Vec<u8>,
    ) -> usize {
        let mut at = part.start;
        for hit in hits {
            if hit.range.end > at {
                output.extend_from_slice(&text[at..hit.range.start.max(at)]);
                output.extend_from_slice(
                    [MARKER_START, self.name(hit.kind), "]"].concat().as_bytes(),
                );
                at = hit.range.end;
            }
        }
        output.extend_from_slice(&text[at..part.end.max(at)]);
        part.end.max(at)
    }
}

/// Each `[hidden: NAME]` in the text.
pub fn markers(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(MARKER_START).filter_map(|(start, _)| {
        let name = text[start + MARKER_START.len()..]
            .bytes()
            .take(values::MAX_NAME_BYTES);
        let length = name.take_while(|byte| values::is_name_byte(*byte)).count();
        let marker = text.get(start..=start + MARKER_START.len() + length)?;
        (length > 0 && marker.ends_with(']')).then_some(marker)
    })
}
