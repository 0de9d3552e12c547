//! Finds the secrets in a text, and puts markers in their place.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hookgate_core::policy::Policy;
use hookgate_host::pathname;
use hookgate_host::stamp::Stamp;

use super::committed::Committed;
use super::contents::{self, Contents};
use super::digests;
use super::known::{Digested, Known};
use super::matcher::{Hit, Match, Matcher};
use super::naming::is_name_byte;
use super::shapes::{self, Body};
use super::values::{self, Place, Secrecy};

const MARKER_START: &str = "[hidden: ";
/// A larger file is not read again while its digests are current.
const MAX_REREAD_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Hider {
    root: Option<PathBuf>,
    pub(super) matcher: Matcher,
    /// The file that each value came from, if the committed part of that file holds no secret.
    sources: Vec<Option<Rc<Path>>>,
    added: BTreeSet<(Digested, Option<Rc<Path>>)>,
    /// The stamp that each file had when it was read.
    files: BTreeMap<PathBuf, Option<Stamp>>,
    public: BTreeSet<u64>,
    typed: BTreeSet<u64>,
    committed: RefCell<Committed>,
}

/// A secret that a call would write or send.
#[derive(Debug, PartialEq)]
pub struct Secret {
    pub name: String,
    /// This is false for a text that only has a token's shape, or could be an ordinary word.
    pub is_certain: bool,
}

impl Hider {
    /// A new hider knows the environment's secrets and the shapes of tokens, but no file.
    pub fn new(root: Option<&Path>, public_names: &[String]) -> Self {
        let mut hider = Self {
            root: root.map(pathname::real),
            ..Self::default()
        };
        hider.add_contents(contents::of_environment(public_names), None);
        hider
    }

    /// Takes in the files that are new or changed. Their earlier values stay secret. Without a policy, only the stored
    /// digests are used.
    pub fn update(&mut self, known: &Known, policy: Option<&Policy>) {
        if self.files.is_empty() {
            self.add(known.former.iter().map(|(_, value)| value.clone()), None);
            self.typed.extend(&known.typed);
        }
        for (path, file) in &known.files {
            let stamp = Stamp::of_target(path);
            let earlier = self
                .files
                .insert(path.clone(), stamp.filter(|stamp| !stamp.is_recent()));
            if earlier == Some(stamp) {
                continue;
            }
            let is_digested = stamp.is_some() && stamp == file.stamp;
            let is_large = stamp.is_some_and(|stamp| stamp.size() > MAX_REREAD_BYTES);
            let read = |policy: &Policy| {
                Contents::read(path, file.guards, &policy.public_names, file.typed.as_ref())
            };
            let contents = policy.filter(|_| !(is_digested && is_large)).and_then(read);
            let source = (!file.guards.is_hidden_if_tracked()).then(|| Rc::from(path.as_path()));
            if earlier.is_none() && !(is_digested && contents.is_some()) {
                self.public.extend(&file.public);
                self.add(file.values.read().into_iter(), source.clone());
            }
            self.add_contents(contents.unwrap_or_default(), source);
        }
    }

    /// Takes in only enough of the files for [`Self::may_hold_secret`]. Returns false if one has changed or is
    /// unreadable.
    pub fn add_unread(&mut self, known: &Known) -> bool {
        self.add(known.former.iter().map(|(_, value)| value.clone()), None);
        known.files.iter().all(
            |(path, file)| match (&file.probes, Stamp::of_target(path)) {
                (Some(probes), Some(stamp)) if file.stamp == Some(stamp) => {
                    self.matcher.add_unread(probes);
                    true
                }
                _ => false,
            },
        )
    }

    /// If this is false, a hider that has read all the files would find nothing in the text either.
    pub fn may_hold_secret(&self, text: &str) -> bool {
        let scan = self.matcher.scan(text.as_bytes(), true);
        scan.may_have_unread || !scan.hits.is_empty()
    }

    pub(super) fn add_contents(&mut self, contents: Contents, source: Option<Rc<Path>>) {
        self.public.extend(contents.public);
        let values = contents.values.into_iter();
        self.add(values.map(|value| (value, Vec::new())), source);
    }

    fn add(&mut self, values: impl Iterator<Item = Digested>, source: Option<Rc<Path>>) {
        let mut new: Vec<Digested> = values.collect();
        new.retain(|value| self.added.insert((value.clone(), source.clone())));
        self.sources.extend(new.iter().map(|_| source.clone()));
        if !new.is_empty() {
            self.matcher.add(new);
        }
    }

    /// `file` is the file that the text came from, if any.
    pub fn hide<'t>(&self, text: &'t str, file: Option<&Path>) -> Cow<'t, str> {
        let hits = self.matcher.scan(text.as_bytes(), true).hits;
        self.replaced(text, &self.unseen(text.as_bytes(), hits, file))
    }

    /// The text without what is known to be a secret, and the digests of all else that would be hidden in it.
    pub(super) fn split_typed<'t>(&self, text: &'t str) -> (Cow<'t, str>, Vec<u64>) {
        let hits = self.matcher.scan(text.as_bytes(), true).hits.into_iter();
        let (secrets, others): (Vec<_>, Vec<_>) =
            hits.partition(|hit| self.secrecy(hit) > Some(Secrecy::Setting));
        let others = others
            .iter()
            .map(|hit| self.typed_digest(text.as_bytes(), hit));
        (
            self.replaced(text, &self.confirmed(text.as_bytes(), secrets, None)),
            others.collect(),
        )
    }

    /// Finds the secrets in a text that is to be written to `file`, each with the words that hold it.
    pub fn find<'t>(&self, text: &'t str, file: Option<&Path>) -> Vec<(Secret, &'t str)> {
        let mut hits = self.matcher.scan(text.as_bytes(), true).hits;
        // Tests and compose files are full of made-up logins.
        hits.retain(|hit| match hit.of {
            Match::Shape(shape) => shape.body != Body::UrlPassword,
            Match::Value(_) => self.secrecy(hit) > Some(Secrecy::Setting),
        });
        let secret = |hit: Hit| {
            let name = self.matcher.name(hit.of).to_owned();
            let is_certain = self.secrecy(&hit) == Some(Secrecy::Certain);
            (
                Secret { name, is_certain },
                text.get(hit.range).unwrap_or(""),
            )
        };
        let hits = self.confirmed(text.as_bytes(), hits, file);
        hits.into_iter().map(secret).collect()
    }

    /// Whether this `[hidden: NAME]` names a known secret or a shape.
    pub fn is_marker(&self, marker: &str) -> bool {
        let name = marker
            .trim_start_matches(MARKER_START)
            .trim_end_matches(']');
        self.matcher.values.iter().any(|value| value.name == name)
            || shapes::all().any(|shape| shape.name == name)
    }

    /// A hit of a shape has no secrecy.
    fn secrecy(&self, hit: &Hit) -> Option<Secrecy> {
        match hit.of {
            Match::Value(index) => Some(self.matcher.values[index].secrecy),
            Match::Shape(_) => None,
        }
    }

    /// A setting is the same whatever stands between its name and its value.
    fn line(&self, text: &[u8], hit: &Hit) -> Vec<u8> {
        if let Match::Value(index) = hit.of
            && let Place::After(name) = &self.matcher.values[index].place
        {
            return [name.as_bytes(), b"=", &text[hit.range.clone()]].concat();
        }
        text[hit.context..hit.range.end].to_vec()
    }

    fn typed_digest(&self, text: &[u8], hit: &Hit) -> u64 {
        digests::of(self.line(text, hit))
    }

    /// The hits that are secret, and that Claude has not typed itself.
    pub(super) fn unseen(&self, text: &[u8], mut hits: Vec<Hit>, file: Option<&Path>) -> Vec<Hit> {
        hits.retain(|hit| {
            self.typed.is_empty()
                || self.secrecy(hit) > Some(Secrecy::Setting)
                || !self.typed.contains(&self.typed_digest(text, hit))
        });
        self.confirmed(text, hits, file)
    }

    /// The hits that no example, no public name and no commit has made public.
    fn confirmed(&self, text: &[u8], mut hits: Vec<Hit>, file: Option<&Path>) -> Vec<Hit> {
        let mut committed = self.committed.borrow_mut();
        let bytes = |hit: &Hit| &text[hit.range.clone()];
        let file = file.filter(|_| !hits.is_empty()).map(pathname::real);
        let is_secret_file = |file: &PathBuf| {
            self.files
                .keys()
                .any(|secret| pathname::real(secret) == *file)
        };
        let plain_file = file.as_ref().filter(|file| !is_secret_file(file));
        hits.retain(|hit| {
            let source = match hit.of {
                Match::Value(index) => self.sources[index].as_deref(),
                Match::Shape(_) => None,
            };
            let mut files = source.into_iter().chain(plain_file.map(PathBuf::as_path));
            let whole = match self.secrecy(hit) {
                Some(Secrecy::Setting) => &text[hit.context..hit.range.end],
                _ => bytes(hit),
            };
            (self.public.is_empty() || !self.public.contains(&digests::of(bytes(hit))))
                && !files.any(|file| committed.file_has(file, whole))
        });
        let is_certain = |hit: &Hit| self.secrecy(hit) == Some(Secrecy::Certain);
        let certain: Vec<_> = (hits.iter().filter(|hit| is_certain(hit)))
            .map(|hit| hit.range.clone())
            .collect();
        hits.retain(|hit| {
            let before = certain.partition_point(|range| range.start <= hit.range.start);
            is_certain(hit)
                || certain[..before]
                    .last()
                    .is_none_or(|range| range.end < hit.range.end)
        });
        let Some(root) = &self.root else { return hits };
        // A team may commit a real secret, so only what is in doubt is taken for harmless.
        let public_as = |hit: &Hit| match self.secrecy(hit) {
            Some(Secrecy::Certain) => Vec::new(),
            Some(Secrecy::Likely) => vec![bytes(hit).to_vec()],
            Some(Secrecy::Setting) => vec![
                text[hit.context..hit.range.end].to_vec(),
                self.line(text, hit),
            ],
            None if file.is_some() => Vec::new(),
            None if matches!(hit.of, Match::Shape(shape) if shape.body == Body::UrlPassword) => {
                vec![text[hit.context + "://".len()..hit.range.end].to_vec()]
            }
            None => vec![bytes(hit).to_vec()],
        };
        let path = root.as_os_str().as_encoded_bytes();
        hits.retain(|hit| {
            self.secrecy(hit) != Some(Secrecy::Likely)
                || memchr::memmem::find(path, bytes(hit)).is_none()
        });
        let texts: BTreeSet<Vec<u8>> = hits.iter().flat_map(public_as).collect();
        committed.search(root, texts.iter().map(Vec::as_slice));
        hits.retain(|hit| !public_as(hit).iter().any(|text| committed.was_found(text)));
        hits
    }

    fn replaced<'t>(&self, text: &'t str, hits: &[Hit]) -> Cow<'t, str> {
        if hits.is_empty() {
            return text.into();
        }
        let mut hidden = Vec::with_capacity(text.len());
        self.replace(text.as_bytes(), 0..text.len(), hits, &mut hidden);
        String::from_utf8_lossy(&hidden).into_owned().into()
    }

    /// Appends a part of the text to the output, with a marker for each hit. Returns the offset that it has reached.
    pub(super) fn replace(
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
                for piece in [MARKER_START, self.matcher.name(hit.of), "]"] {
                    output.extend_from_slice(piece.as_bytes());
                }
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
        let length = name.take_while(|byte| is_name_byte(*byte)).count();
        let marker = text.get(start..=start + MARKER_START.len() + length)?;
        (length > 0 && marker.ends_with(']')).then_some(marker)
    })
}
