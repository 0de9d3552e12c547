//! What the files and the environment hold. Judging and spelling a value costs far more than reading it, so most are
//! left as they are until a text may hold one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::files;
use super::formats::Entry;
use super::matcher::{Kind, Matcher};
use super::values::{self, Value};
use super::words;

/// After this many texts, working out every value costs less than ruling the words out again and again.
const MAX_TEXTS: usize = 16;

/// The environment, or what was new in a file when it was read.
struct Source {
    file: Option<Arc<Path>>,
    entries: Vec<Entry>,
    /// Whether the file had only lines with no name.
    is_plain: bool,
    examples: Vec<Entry>,
}

impl Source {
    fn values_of(&self, entry: &Entry) -> Vec<Value> {
        match &self.file {
            Some(file) => values::of_entry(&files::name(file), self.is_plain, entry),
            None => values::of_variable(&entry.name, &entry.value),
        }
    }
}

#[derive(Default)]
pub struct Sources {
    sources: Vec<Source>,
    /// The places of each file's sources.
    by_file: BTreeMap<Option<Arc<Path>>, Vec<usize>>,
    all: OnceLock<Values>,
    without_words: OnceLock<Values>,
    texts: AtomicUsize,
}

impl Sources {
    /// What the file held earlier stays.
    pub fn add(&mut self, file: Option<&Path>, mut entries: Vec<Entry>, examples: Vec<Entry>) {
        let is_plain = entries.iter().all(|entry| entry.name.is_empty());
        let file = file.map(Arc::from);
        let places = self.by_file.entry(file.clone()).or_default();
        let earlier: BTreeSet<&Entry> = (places.iter().map(|place| &self.sources[*place]))
            .filter(|source| source.is_plain == is_plain)
            .flat_map(|source| &source.entries)
            .collect();
        entries.retain(|entry| !earlier.contains(entry));
        if !entries.is_empty() {
            places.push(self.sources.len());
            self.sources.push(Source {
                file,
                entries,
                is_plain,
                examples,
            });
            (self.all, self.without_words) = Default::default();
        }
    }

    pub fn all(&self) -> &Values {
        self.all.get_or_init(|| self.values(|_| true))
    }

    /// At least those that the text holds. If it is not whole, also those that it may have begun.
    pub fn for_text(&self, text: &[u8], is_whole: bool) -> &Values {
        let entries = self.sources.iter().flat_map(|source| &source.entries);
        let values = entries.map(|entry| entry.value.as_str());
        if self.all.get().is_some()
            || self.texts.fetch_add(1, Ordering::Relaxed) >= MAX_TEXTS
            || words::may_be_in(values, text, is_whole)
        {
            return self.all();
        }
        self.without_words()
    }

    pub fn without_words(&self) -> &Values {
        let is_needed = |entry: &&Entry| !words::is_word(&entry.value);
        self.without_words.get_or_init(|| self.values(is_needed))
    }

    fn values(&self, is_needed: fn(&&Entry) -> bool) -> Values {
        let (mut values, mut examples) = (Vec::new(), BTreeSet::new());
        let mut known = BTreeSet::new();
        for source in &self.sources {
            let values_of = |entry| source.values_of(entry);
            let parts = source.examples.iter().filter(is_needed).flat_map(values_of);
            examples.extend(parts.map(|value| value.text));
            examples.extend(source.examples.iter().map(|entry| entry.value.clone()));
            for value in source.entries.iter().filter(is_needed).flat_map(values_of) {
                let key = (value.text.clone(), value.after.clone(), &source.file);
                if !examples.contains(&value.text) && known.insert(key) {
                    values.push((value, source.file.clone()));
                }
            }
        }
        Values {
            matcher: Matcher::new(values.iter().map(|(value, _)| value)),
            values,
            examples,
        }
    }
}

pub struct Values {
    /// Each with the file that it is from.
    pub values: Vec<(Value, Option<Arc<Path>>)>,
    pub examples: BTreeSet<String>,
    pub matcher: Matcher,
}

impl Values {
    pub fn name(&self, kind: Kind) -> &str {
        match kind {
            Kind::Value(index) => &self.values[index].0.name,
            Kind::Shape(name) => name,
        }
    }
}
