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
mod sources;
mod spellings;
mod stream;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use self::committed::Committed;
use self::files::{Content, Stamp};
use self::formats::Entry;
use self::matcher::{Hit, Kind};
use self::sources::{Sources, Values};
pub use self::stream::Stream;
use super::index;
use super::kept::Kept;
use crate::policy::Policy;
use crate::sys::project::Project;
use crate::sys::{Deadline, locked, pathname};

const MARKER_START: &str = "[hidden: ";

#[derive(Default)]
pub struct Secrets {
    root: Option<PathBuf>,
    sources: Sources,
    files: BTreeMap<PathBuf, Option<Stamp>>,
    /// The files that hold no secret as far as they are committed.
    public_if_committed: BTreeSet<PathBuf>,
    committed: Mutex<Committed>,
}

/// What the files hold at one moment. Parsing it takes longer than reading it, and can wait.
pub struct Unparsed(Secrets, Vec<Content>);

impl Unparsed {
    pub fn read(policy: &Policy, project: &Project, deadline: Deadline) -> Result<Self> {
        let mut secrets = Secrets::default();
        let contents = secrets.read_changed(policy, project, deadline)?;
        Ok(Self(secrets, contents))
    }

    pub fn parse(self) -> Secrets {
        let Self(mut secrets, contents) = self;
        secrets.add_files(contents);
        secrets.add_environment();
        secrets
    }
}

impl Secrets {
    /// Those of the files under `show`, of the environment, and in the shape of a token.
    pub fn load(policy: &Policy, project: &Project, deadline: Deadline) -> Result<Self> {
        Unparsed::read(policy, project, deadline).map(Unparsed::parse)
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
        let contents = self.read_changed(policy, project, deadline)?;
        self.add_files(contents);
        Ok(())
    }

    fn read_changed(
        &mut self,
        policy: &Policy,
        project: &Project,
        deadline: Deadline,
    ) -> Result<Vec<Content>> {
        self.root.get_or_insert_with(|| project.root.clone());
        let (mut places, mut contents) = (Vec::new(), Vec::new());
        for (file, guards) in index::hidden_files(policy, project, deadline)? {
            if !guards.is_hidden_if_tracked() && project.checkout_of(&file).is_some() {
                self.public_if_committed.insert(file.clone());
            }
            places.push((file.clone(), file));
        }
        // A key that a command has overwritten still works.
        for (file, place) in places.into_iter().chain(Kept::hidden_copies(project)) {
            let stamp = Stamp::of(&place);
            if stamp.is_none() || self.files.get(&place) != Some(&stamp) {
                contents.extend(Content::read(&file, &place));
                self.files.insert(place, stamp);
            }
        }
        Ok(contents)
    }

    fn add_files(&mut self, contents: Vec<Content>) {
        for Content {
            file,
            text,
            examples,
        } in contents
        {
            let entries = |text: &String| formats::entries(&files::name(&file), text);
            let examples = examples.iter().flat_map(entries).collect();
            self.sources.add(Some(&file), entries(&text), examples);
        }
    }

    fn add_environment(&mut self) {
        let entries = std::env::vars_os().map(|(name, value)| Entry {
            name: name.to_string_lossy().into(),
            value: value.to_string_lossy().into(),
        });
        self.sources.add(None, entries.collect(), Vec::new());
    }

    /// Does now what any text will need.
    pub fn prepare(&self) {
        self.sources.without_words();
    }

    /// `file` is the one that the text is from.
    pub fn hide<'t>(&self, text: &'t str, file: Option<&Path>) -> Cow<'t, str> {
        let (values, hits) = self.hits(text.as_bytes(), file);
        if hits.is_empty() {
            return text.into();
        }
        let mut hidden = Vec::with_capacity(text.len());
        replace(values, text.as_bytes(), 0..text.len(), &hits, &mut hidden);
        String::from_utf8_lossy(&hidden).into_owned().into()
    }

    /// The name of the first secret in the text. `file` is the one that it is to be written to.
    pub fn find(&self, text: &str, file: Option<&Path>) -> Option<String> {
        let (values, hits) = self.hits(text.as_bytes(), file);
        hits.first().map(|hit| values.name(hit.kind).to_owned())
    }

    /// Whether this `[hidden: NAME]` names a known secret or a shape.
    pub fn is_marker(&self, marker: &str) -> bool {
        let name = marker
            .strip_prefix(MARKER_START)
            .and_then(|rest| rest.strip_suffix(']'));
        name.is_some_and(|name| {
            (self.sources.all().values.iter()).any(|(value, _)| value.name == name)
                || shapes::all().any(|shape| shape.name == name)
        })
    }

    fn hits(&self, text: &[u8], file: Option<&Path>) -> (&Values, Vec<Hit>) {
        let values = self.sources.for_text(text, true);
        let hits = values.matcher.scan(text, true).hits;
        (values, self.confirmed(values, text, hits, file))
    }

    /// The hits that no example and no commit has made public.
    fn confirmed(
        &self,
        values: &Values,
        text: &[u8],
        mut hits: Vec<Hit>,
        file: Option<&Path>,
    ) -> Vec<Hit> {
        let mut committed = locked(&self.committed);
        let mut covered = 0;
        hits.retain(|hit| match hit.kind {
            Kind::Value(index) => {
                // A team may commit real secrets, so only what is not random is taken for a placeholder.
                let (value, source) = &values.values[index];
                let source = source.as_deref().filter(|file| {
                    self.public_if_committed.contains(*file) || !random::looks_random(&value.text)
                });
                let is_secret =
                    !source.is_some_and(|source| committed.file_has(source, value.text.as_bytes()));
                covered = covered.max(if is_secret { hit.range.end } else { 0 });
                is_secret
            }
            Kind::Shape(_) => {
                hit.range.end > covered
                    && !values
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
}

/// Appends this part of the text with a marker for each hit, and returns how far that has come.
fn replace(
    values: &Values,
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
                [MARKER_START, values.name(hit.kind), "]"]
                    .concat()
                    .as_bytes(),
            );
            at = hit.range.end;
        }
    }
    output.extend_from_slice(&text[at..part.end.max(at)]);
    part.end.max(at)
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
