//! TOML in, a checked [`Policy`] out.

mod chooser;
mod command;
mod expr;
mod keys;
mod lint;
mod parse;
mod patterns;
mod problem;
mod reason;
mod table;
mod unmatchable;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use chrono::TimeDelta;
use rust_decimal::Decimal;

pub use chooser::Chooser;
pub use command::CommandPattern;
pub use expr::{Expr, IsLate, context};
#[cfg(test)]
pub use keys::FORMATTER_NAMES;
pub use keys::schema;
pub use patterns::{Anchors, Patterns, Prefixes};
pub use problem::{Problem, Source};
pub use reason::{Piece, Reason};
pub use table::time_span;

use crate::model::{Run, Span, Time, ToolNames, Verdict, text};

pub struct Policy {
    pub source: Source,
    pub paths: Vec<PathRule>,
    pub facts: Vec<Fact>,
    pub rules: Vec<Rule>,
    pub limits: Vec<Limit>,
    pub shared_ledger: bool,
    pub log: Log,
    pub approvals: Approvals,
    pub format: Format,
    pub formatters: Vec<CustomFormatter>,
}

pub struct Format {
    pub disable: Vec<String>,
    pub exclude: Patterns,
    pub timeout: TimeDelta,
    pub skip_unformatted: bool,
}

pub struct CustomFormatter {
    pub name: String,
    pub patterns: Patterns,
    /// A program and its arguments.
    pub command: Vec<String>,
}

#[derive(Default)]
pub struct Log {
    /// Field names, or paths such as `card.number`.
    pub mask: Vec<String>,
    pub keep: Option<TimeDelta>,
}

impl Log {
    /// Entries from before this time are no longer kept.
    pub fn cutoff(&self, now: Time) -> Option<Time> {
        now.checked_sub_signed(self.keep?)
    }
}

pub struct Approvals {
    /// How long a grant lasts.
    pub expires: TimeDelta,
    pub notify: Vec<String>,
    pub on_decision: Vec<String>,
}

/// What paths, rules and limits have in common: a name, and what happens when they are broken.
pub struct Terms {
    pub name: String,
    pub span: Span,
    pub reason: Reason,
    pub otherwise: Verdict,
}

pub struct PathRule {
    pub terms: Terms,
    pub patterns: Patterns,
    pub deny: Vec<Denied>,
    pub unless_command: Vec<CommandPattern>,
    pub if_changed: IfChanged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Denied {
    Read,
    /// Programs may use the file, but Claude may not see it.
    Show,
    Write,
}

/// What happens when a command changes a file although it may not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IfChanged {
    Ignore,
    Tell,
    Restore,
}

impl PathRule {
    /// Under `ask` or `warn`, Claude's own edit has gone through, and so may its formatting.
    pub fn forbids_writing(&self) -> bool {
        self.deny.contains(&Denied::Write) && self.terms.otherwise > Verdict::Ask
    }

    /// Whether a change by a command that the gate cannot see into is noticed.
    pub fn is_watched(&self) -> bool {
        self.deny.contains(&Denied::Write) && self.if_changed != IfChanged::Ignore
    }

    pub fn exempts(&self, run: &Run) -> bool {
        self.unless_command
            .iter()
            .any(|command| command.matches(run))
    }

    pub fn guards_content(&self) -> bool {
        self.deny.contains(&Denied::Read) || self.hides()
    }

    pub fn hides(&self) -> bool {
        self.deny.contains(&Denied::Show)
    }
}

pub struct Fact {
    pub name: String,
    pub chooser: Chooser,
    pub key: Option<Expr>,
    pub each: Option<Each>,
    pub value: Option<Expr>,
    pub keep_on_failure: bool,
    pub expires: Option<TimeDelta>,
    pub while_unchanged: Option<Patterns>,
}

pub struct Each {
    pub items: Expr,
    pub key: Expr,
}

/// When a rule is judged.
#[derive(Clone, Copy, PartialEq)]
pub enum On {
    Call,
    Result,
    Stop,
}

pub struct Rule {
    pub on: On,
    pub terms: Terms,
    pub chooser: Chooser,
    pub needs: Vec<String>,
    pub require: Option<Expr>,
}

pub struct Limit {
    pub terms: Terms,
    pub chooser: Chooser,
    pub amount: Option<Expr>,
    pub max: Max,
    pub within: Option<Within>,
    pub per: Option<Expr>,
    pub release_when: Option<Expr>,
}

pub enum Max {
    Fixed(Decimal),
    Computed(Expr),
}

#[derive(Clone, Copy)]
pub enum Within {
    Session,
    Last(TimeDelta),
}

impl Policy {
    /// The defaults, for formatting in a project that has no policy.
    pub fn empty() -> Self {
        parse::empty()
    }

    /// Reads a policy for the gate. Expressions are compiled later, when a call concerns them.
    pub fn load(file: &Path, tools: &dyn ToolNames) -> Result<Self> {
        Self::from_source(Source::read(file)?, tools)
    }

    pub fn from_source(source: Source, tools: &dyn ToolNames) -> Result<Self> {
        let (policy, problems) = parse::parse(source, tools);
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
            policy.source.one_line(first)
        ))
    }

    /// Reads a policy and finds everything that is wrong with it, in file order.
    pub fn check(file: &Path, tools: &dyn ToolNames) -> Result<(Self, Vec<Problem>)> {
        let (policy, mut problems) = parse::parse(Source::read(file)?, tools);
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

    /// A total that each machine counts alone is no limit.
    pub fn require_its_ledger(&self) -> Result<()> {
        let is_met = !self.shared_ledger || crate::sys::variable("HOOKGATE_LEDGER").is_some();
        ensure!(
            is_met,
            "the policy needs the shared ledger, and HOOKGATE_LEDGER is not set. Set it to the team's postgres:// URL."
        );
        Ok(())
    }

    pub fn fact(&self, name: &str) -> Option<&Fact> {
        self.facts.iter().find(|fact| fact.name == name)
    }

    /// Whether secret values are hidden in what tools give back.
    pub fn hides(&self) -> bool {
        self.paths.iter().any(PathRule::hides)
    }

    pub fn rules_on(&self, on: On) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.on == on)
    }

    /// The terms of all paths, rules and limits.
    pub fn terms(&self) -> impl Iterator<Item = &Terms> {
        let paths = self.paths.iter().map(|path| &path.terms);
        paths
            .chain(self.rules.iter().map(|rule| &rule.terms))
            .chain(self.limits.iter().map(|limit| &limit.terms))
    }

    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.terms().any(|terms| terms.otherwise == verdict)
    }

    /// The choosers of all facts, rules and limits.
    pub fn choosers(&self) -> impl Iterator<Item = &Chooser> {
        let facts = self.facts.iter().map(|fact| &fact.chooser);
        let rules = self
            .rules
            .iter()
            .filter(|rule| rule.on != On::Stop || !rule.chooser.tools.is_empty());
        facts
            .chain(rules.map(|rule| &rule.chooser))
            .chain(self.limits.iter().map(|limit| &limit.chooser))
    }
}
