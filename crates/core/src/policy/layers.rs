//! Finds all that a policy is made of: what it extends, and the user's and the system's policies.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::de::DeTable;

use super::source::{PACK_PREFIX, Sources};
use super::table::items;
use super::{Problem, Source};
use crate::Span;

const MAX_FILES: usize = 64;
const PACKS: &[(&str, &str)] = &[
    (
        "hookgate:default",
        include_str!("../../../../packs/default.toml"),
    ),
    (
        "hookgate:databases",
        include_str!("../../../../packs/databases.toml"),
    ),
    (
        "hookgate:infra",
        include_str!("../../../../packs/infra.toml"),
    ),
    (
        "hookgate:secrets",
        include_str!("../../../../packs/secrets.toml"),
    ),
    ("hookgate:git", include_str!("../../../../packs/git.toml")),
    (
        "hookgate:files",
        include_str!("../../../../packs/files.toml"),
    ),
    (
        "hookgate:migrations",
        include_str!("../../../../packs/migrations.toml"),
    ),
    (
        "hookgate:lockfiles",
        include_str!("../../../../packs/lockfiles.toml"),
    ),
    (
        "hookgate:stripe",
        include_str!("../../../../packs/stripe.toml"),
    ),
    (
        "hookgate:paypal",
        include_str!("../../../../packs/paypal.toml"),
    ),
    (
        "hookgate:square",
        include_str!("../../../../packs/square.toml"),
    ),
];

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
    /// Its place among the sources.
    pub source: usize,
    /// The places of the parts that it extends, all of which come before it.
    pub extends: Vec<usize>,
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

    /// Gives its place among the parts.
    pub fn add(&mut self, layer: Layer, source: Source) -> usize {
        let (named, file) = (extended(&source.text), PathBuf::from(&source.name));
        let source = self.sources.add(source);
        let mut extends = Vec::new();
        self.open.push(file.clone());
        for (name, span) in named {
            let start = self.sources.start_of(source);
            match self.add_extended(layer, &name, &file, &(start + span.start..start + span.end)) {
                Ok(part) => extends.push(part),
                Err(problem) => self.problems.push(problem),
            }
        }
        self.open.pop();
        self.parts.push(Part {
            layer,
            source,
            extends,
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
            let Some((name, text)) = PACKS.iter().find(|(pack, _)| *pack == name) else {
                let known: Vec<&str> = PACKS.iter().map(|(name, _)| *name).collect();
                return Err(Problem::unknown(span, "pack", name, &known));
            };
            Source::new((*name).into(), text)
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
                Err(_) if PACKS.iter().any(|(known, _)| *known == pack) => {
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

/// Mistakes in it are reported when the whole text is read.
fn extended(text: &str) -> Vec<(String, Span)> {
    let document = text
        .contains("extends")
        .then(|| DeTable::parse(text).ok())
        .flatten();
    let named = document
        .iter()
        .filter_map(|document| document.get_ref().get("extends"))
        .flat_map(items);
    named
        .filter_map(|item| Some((item.get_ref().as_str()?.to_owned(), item.span())))
        .collect()
}
