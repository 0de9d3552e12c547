//! Finds all that a policy is made of: what it extends, and the user's and the system's policies.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::document::{self, Fields};
use super::packs::PACKS;
use super::source::{PACK_PREFIX, Sources};
use super::{Problem, Source};
use crate::Span;

const MAX_FILES: usize = 64;

/// Whose policy it is. No layer can switch off, replace or soften another's entries.
#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Project,
    User,
    System,
}

impl Layer {
    /// What sets the layer's facts and sums apart in the ledger.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Project => "",
            Self::User => "user:",
            Self::System => "system:",
        }
    }
}

/// The files that a policy may extend.
pub trait Files {
    fn read(&self, file: &Path) -> Result<Source>;
    /// The file that `name` stands for in the `extends` of the file `by`.
    fn resolve(&self, name: &str, by: &Path) -> PathBuf;
    fn is_same(&self, a: &Path, b: &Path) -> bool;
}

/// One file or pack.
pub struct Part {
    pub layer: Layer,
    /// The part's index among the sources.
    pub source: usize,
    /// The places of the parts that it extends, all of which come before it.
    pub extends: Vec<usize>,
    pub fields: Fields,
    pub syntax_errors: Vec<toml::de::Error>,
}

pub struct Parts<'a> {
    pub sources: Sources,
    /// Each layer's own file is its last.
    pub parts: Vec<Part>,
    pub problems: Vec<Problem>,
    files: &'a dyn Files,
    /// The files that are being read, each extended by the one before.
    open: Vec<PathBuf>,
}

impl<'a> Parts<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        let (sources, parts, problems, open) = Default::default();
        Self {
            sources,
            parts,
            problems,
            files,
            open,
        }
    }

    /// Returns the file's index among the parts.
    pub fn add(&mut self, layer: Layer, source: Source) -> usize {
        let (fields, syntax_errors) = match PACKS.iter().find(|pack| pack.name == source.name) {
            Some(pack) => (pack.fields.clone(), Vec::new()),
            None => document::parse(&source.text),
        };
        let file = PathBuf::from(&source.name);
        // Mistakes in `extends` are reported when the whole file is read.
        let listed = document::field(&fields, "extends").filter(|_| syntax_errors.is_empty());
        let listed = listed.iter().flat_map(|field| field.item.items());
        let named = listed.filter_map(|item| Some((item.value.as_text()?, &item.span)));
        let source = self.sources.add(source);
        let mut extends = Vec::new();
        self.open.push(file.clone());
        for (name, span) in named {
            let start = self.sources.start_of(source);
            match self.add_extended(layer, name, &file, &(start + span.start..start + span.end)) {
                Ok(part) => extends.push(part),
                Err(problem) => self.problems.push(problem),
            }
        }
        self.open.pop();
        self.parts.push(Part {
            layer,
            source,
            extends,
            fields,
            syntax_errors,
        });
        self.parts.len() - 1
    }

    fn add_extended(
        &mut self,
        layer: Layer,
        name: &str,
        by: &Path,
        span: &Span,
    ) -> Result<usize, Problem> {
        let problem = |message: &str, help: &str| Err(Problem::new(span, message, help));
        let source = if name.starts_with(PACK_PREFIX) {
            let Some(pack) = PACKS.iter().find(|pack| pack.name == name) else {
                let known: Vec<&str> = PACKS.iter().map(|pack| pack.name).collect();
                return Err(Problem::unknown(span, "pack", name, &known));
            };
            Source {
                name: pack.name.into(),
                text: pack.text.into(),
            }
        } else if name.contains("://") {
            return problem(
                "`extends` fetches nothing",
                "Save that policy as a file, and name its path.",
            );
        } else {
            let file = self.files.resolve(name, by);
            if self.open.iter().any(|open| self.files.is_same(open, &file)) {
                return problem(
                    "these policies extend each other in a circle",
                    "Remove one of the entries from `extends`.",
                );
            }
            let pack = format!("{PACK_PREFIX}{name}");
            match self.files.read(&file) {
                Ok(source) => source,
                Err(_) if PACKS.iter().any(|known| known.name == pack) => {
                    return problem(
                        &format!("there is no file `{name}`"),
                        &format!("Did you mean `{pack}`?"),
                    );
                }
                Err(cause) => return problem("this policy cannot be extended", &cause.to_string()),
            }
        };
        let is_same = |part: &Part| {
            part.layer == layer && self.sources.all()[part.source].name == source.name
        };
        match self.parts.iter().position(is_same) {
            Some(known) => Ok(known),
            None if self.sources.all().len() >= MAX_FILES => problem(
                "the policy is made of more than 64 files",
                "Merge some of them.",
            ),
            None => Ok(self.add(layer, source)),
        }
    }
}
