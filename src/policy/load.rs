//! Reading a policy, for the gate or for `check`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::layers::{self, Layer, Parts};
use super::parse::{self, Parsed};
use super::{Policy, Problem, Severity, Source, lint, unmatchable};
use crate::model::{ToolNames, text};
use crate::sys::pathname;

/// Where the user's and the system's policies would be.
pub fn other_layers() -> impl Iterator<Item = PathBuf> {
    layers::places().into_iter().map(|(_, file)| file)
}

pub fn has_other_layers() -> bool {
    other_layers().any(|file| file.symlink_metadata().is_ok())
}

/// As far as it can be read, so that a broken policy still leads to its ledger.
pub fn ledger_name(file: &Path, tools: &dyn ToolNames) -> Option<String> {
    let source = Source::read(file).ok()?;
    let (document, _) = toml::de::DeTable::parse_recoverable(&source.text);
    let own = document
        .get_ref()
        .get("gate")
        .and_then(|gate| gate.get_ref().get("ledger")?.get_ref().as_str());
    let inherited = || {
        parse::parse(with_layers(Some(file), &[], &[]).ok()?, tools, false)
            .policy
            .ledger
    };
    own.filter(|name| parse::is_ledger_name(name))
        .map(str::to_owned)
        .or_else(inherited)
}

impl Policy {
    /// One file and what it extends, whatever else is on this machine. Expressions are compiled later, when a call
    /// concerns them.
    pub fn load(file: &Path, tools: &dyn ToolNames) -> Result<Self> {
        Self::from_source(Source::read(file)?, tools)
    }

    pub fn from_source(source: Source, tools: &dyn ToolNames) -> Result<Self> {
        let mut parts = Parts::default();
        parts.add(Layer::Project, source);
        Self::whole(parts, tools)
    }

    /// A project's policy, if it has one, with the user's and the system's. `kept` holds in place of those files.
    pub fn in_force(file: Option<&Path>, kept: &[Source], tools: &dyn ToolNames) -> Result<Self> {
        Self::whole(with_layers(file, kept, &layers::places())?, tools)
    }

    /// Reads the files that `match_from` names in this project. A rule that is left with no pattern is dropped.
    pub fn with_lists(mut self, root: &Path) -> Result<Self> {
        for rule in &mut self.paths {
            // Each goes before the later ones.
            for file in rule
                .match_from
                .iter()
                .rev()
                .map(|name| pathname::absolute(name, root))
            {
                if file.symlink_metadata().is_ok() {
                    rule.patterns
                        .add_listed(&text::decode(&Source::bytes_of(&file)?));
                    self.lists.push(file);
                }
            }
        }
        self.paths.retain(|rule| !rule.patterns.is_empty());
        Ok(self)
    }

    fn whole(parts: Parts, tools: &dyn ToolNames) -> Result<Self> {
        let Parsed {
            policy,
            mut problems,
            ..
        } = parse::parse(parts, tools, false);
        problems.retain(|problem| problem.severity == Severity::Error);
        let Some(first) = problems.first() else {
            return Ok(policy);
        };
        ensure!(
            first.help != parse::UPGRADE,
            "{}. {}",
            first.message,
            first.help
        );
        let repair = match problems.len() - 1 {
            0 => "Fix that line, then run `hookgate check`.".to_owned(),
            more => format!(
                "Run `hookgate check` to see it and {}.",
                text::counted(more, "more problem")
            ),
        };
        Err(anyhow!(
            "the policy is broken. {} {repair}",
            policy.sources.one_line(first)
        ))
    }

    /// Reads the policy in force and finds everything that is wrong with it, in file order.
    pub fn check(file: &Path, tools: &dyn ToolNames) -> Result<(Self, Vec<Problem>)> {
        let Parsed {
            policy,
            mut problems,
            ..
        } = parse::parse(to_check(file)?, tools, false);
        if problems
            .first()
            .is_none_or(|first| first.help != parse::UPGRADE)
        {
            problems.extend(lint::policy(&policy, tools));
            problems.extend(unmatchable::policy(&policy, file, tools));
        }
        problems.sort_by_key(|problem| problem.span.start);
        Ok((policy, problems))
    }

    /// Each entry and setting in force as it is written, with its source.
    pub fn listing(file: &Path, tools: &dyn ToolNames) -> Result<String> {
        Ok(parse::parse(to_check(file)?, tools, true).listing)
    }
}

/// The file may be the user's or the system's own.
fn to_check(file: &Path) -> Result<Parts<'static>> {
    let (mut places, real) = (
        layers::places(),
        pathname::real(&std::path::absolute(file)?),
    );
    places.retain(|(_, place)| pathname::real(place) != real);
    with_layers(Some(file), &[], &places)
}

fn with_layers<'a>(
    file: Option<&Path>,
    kept: &'a [Source],
    places: &[(Layer, PathBuf)],
) -> Result<Parts<'a>> {
    let mut parts = Parts::new(kept);
    if let Some(file) = file {
        parts.add(Layer::Project, parts.read(file)?);
    }
    parts.add_existing(places)?;
    Ok(parts)
}
