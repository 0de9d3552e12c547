//! What one secret file holds.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use hookgate_core::text;
use hookgate_host::index::Protection;

use super::entries::{self, Entry, Form};
use super::naming::{Naming, has_public_prefix};
use super::own::{self, Typed};
use super::random::{is_address, looks_random};
use super::tokens::PUBLIC_PREFIXES;
use super::values::{Secrecy, Value, Values};
use super::{digests, readings};

pub const MAX_FILE_BYTES: u64 = 16 << 20;
const EXAMPLE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

#[derive(Default)]
pub struct Contents {
    pub values: Vec<Value>,
    /// The digests of the values that are no secret, whatever their shape.
    pub public: BTreeSet<u64>,
    /// The entries that are neither Claude's own nor in an example.
    pub foreign: Vec<Entry>,
}

impl Contents {
    pub fn has_secret(&self) -> bool {
        (self.values.iter()).any(|value| value.secrecy > Secrecy::Setting)
    }

    /// Gives `None` for a file that is gone, unreadable, binary, too large or not a regular file.
    pub fn read(
        file: &Path,
        guards: Protection,
        public_names: &[String],
        typed: Option<&Typed>,
    ) -> Option<Self> {
        let (name, text) = (file.file_name()?.to_string_lossy(), text_of(file)?);
        let stems = BTreeSet::from([&*name, ".env"]).into_iter();
        let examples =
            stems.flat_map(|stem| EXAMPLE_ENDINGS.map(|ending| format!("{stem}{ending}")));
        let examples = examples.filter_map(|example| text_of(&file.with_file_name(example)));
        let source = Source {
            name: &name,
            is_hidden: guards.is_hidden(),
            public_names,
            typed,
        };
        Some(source.parse(&text, &examples.collect::<Vec<_>>().join("\n")))
    }

    /// All that the file could hold, whatever its examples say and whatever Claude has typed.
    pub fn widest(file: &Path, guards: Protection) -> Option<Self> {
        let source = Source {
            name: &file.file_name()?.to_string_lossy(),
            is_hidden: guards.is_hidden(),
            public_names: &[],
            typed: None,
        };
        Some(source.parse(&text_of(file)?, ""))
    }
}

/// A file, and what decides how its entries are judged.
pub struct Source<'a> {
    pub name: &'a str,
    /// The file is denied to `show`, and not only to `values`.
    pub is_hidden: bool,
    pub public_names: &'a [String],
    pub typed: Option<&'a Typed>,
}

impl Source<'_> {
    pub fn parse(&self, text: &str, examples: &str) -> Contents {
        let (entries, examples) = (
            entries::of(self.name, text),
            entries::of(self.name, examples),
        );
        let is_plain = entries.iter().all(|entry| entry.name.is_empty());
        let mut contents = Contents::default();
        for example in &examples {
            let parts = self.values(example, false, &HashMap::new()).into_iter();
            let texts = parts.map(|part| part.text).chain([example.value.clone()]);
            contents.public.extend(texts.map(digests::of));
        }
        let example_words = examples
            .iter()
            .flat_map(|example| own::words(&example.value))
            .collect();
        let (mut earlier, mut is_foreign) = (HashMap::new(), Vec::new());
        for entry in &entries {
            let values = self.values(entry, is_plain, &earlier);
            earlier.insert(entry.name.as_str(), entry.value.as_str());
            let is_example =
                !examples.is_empty() && contents.public.contains(&digests::of(&entry.value));
            let is_own = self
                .typed
                .is_some_and(|typed| typed.has(&entry.value, &values, &example_words));
            is_foreign.push(!is_example && !is_own);
            if is_public(&entry.name, &entry.value, self.public_names) {
                contents.public.insert(digests::of(&entry.value));
            } else if !is_example && !is_own {
                contents.values.extend(values);
            }
        }
        let entries = entries.into_iter().zip(is_foreign);
        contents.foreign = entries
            .filter_map(|(entry, is_foreign)| is_foreign.then_some(entry))
            .collect();
        contents
    }

    /// `is_plain` says that no entry of the file has a name.
    fn values(&self, entry: &Entry, is_plain: bool, earlier: &HashMap<&str, &str>) -> Vec<Value> {
        let Entry { form, name, value } = entry;
        // A marker shows its name, so a name that may itself be a secret is not used.
        let is_name =
            !name.is_empty() && !looks_random(name) && (*form == Form::Line || !name.contains(' '));
        let mut values = Values::new(if is_name { name } else { self.name }, !self.is_hidden);
        let naming = match form {
            Form::Line if is_plain && self.is_hidden && !is_address(value) => Naming::Credential,
            _ => Naming::of(name),
        };
        // In a file that is denied only to `values`, a comment or a bare line is prose or code.
        if self.is_hidden || *form == Form::Named || naming == Naming::Credential {
            for reading in readings::of(value, earlier) {
                values.add_secrets(name, naming, &reading);
                if self.is_hidden {
                    values.add_as_written(
                        entry,
                        &reading,
                        self.name.contains("env") || self.name.contains("vars"),
                    );
                }
            }
        }
        values.finish()
    }
}

fn is_public(name: &str, value: &str, public_names: &[String]) -> bool {
    let is_id = |prefix: &&str| {
        let rest = value.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    has_public_prefix(name)
        || public_names.iter().any(|names| text::wildcard(names, name))
        || (PUBLIC_PREFIXES.iter().any(is_id) && Naming::of(name) < Naming::Credential)
}

/// The secrets among this process's variables.
pub fn of_environment(public_names: &[String]) -> Contents {
    let mut contents = Contents::default();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let naming = Naming::of(&name);
        if is_public(&name, &value, public_names) {
            contents.public.insert(digests::of(&*value));
        } else if naming >= Naming::Related
            || value.contains("assword=")
            || (value.contains("://") && value.contains('@'))
        {
            let mut values = Values::new(&name, false);
            values.add_secrets(&name, naming, &value);
            contents.values.extend(values.finish());
        }
    }
    contents
}

pub fn text_of(file: &Path) -> Option<String> {
    // Opening a FIFO would block, or wake its writer.
    let found = file.metadata().ok()?;
    let bytes =
        (found.is_file() && found.len() <= MAX_FILE_BYTES).then(|| std::fs::read(file).ok())??;
    // Loaders drop a stray NUL. Dropping them also makes UTF-16 without a byte order mark readable.
    let content = text::decode(&bytes).replace(['\0', '\x1a'], "");
    let is_unreadable = |c: &char| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace());
    let is_text = content.chars().filter(is_unreadable).count() * 5 <= content.chars().count();
    is_text.then_some(content)
}
