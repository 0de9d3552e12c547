//! TOML in, a checked [`Policy`] out.

mod advice;
mod chooser;
mod command;
mod document;
mod expr;
mod keys;
mod layers;
mod lint;
mod load;
mod migration;
mod names;
mod packs;
mod parse;
mod patterns;
mod problem;
mod reason;
pub mod runners;
mod schema;
mod signatures;
mod source;
mod synonyms;
mod syntax;
mod table;
mod types;
mod unmatchable;

use chrono::TimeDelta;
use problem::Severity;
use rust_decimal::Decimal;

pub use chooser::Chooser;
pub use command::CommandPattern;
pub use expr::{Compiled, Expr, IsLate, context};
pub use keys::FORMATTER_NAMES;
pub use layers::{Files, Layer, Parts};
pub use load::{check, ledger_name, listing, load};
pub use names::{Namespace, fields_of, split_name};
pub use patterns::{Anchor, Anchors, Patterns, Prefixes};
pub use problem::Problem;
pub use reason::{Piece, Reason};
pub use schema::schema;
pub use source::{Source, Sources};
pub use table::time_span;

use crate::money::Units;
use crate::{Approvers, Expiry, Run, Span, Time, Verdict};

#[derive(Default)]
pub struct Policy {
    pub sources: Sources,
    /// The `let`s are kept only for `check`. Expressions have them written out already.
    pub lets: Vec<(String, Expr)>,
    /// Commands that run the rest of their line, besides those that are built in.
    pub runners: Vec<CommandPattern>,
    pub paths: Vec<PathRule>,
    /// The files that `match_from` has taken patterns from.
    pub lists: Vec<std::path::PathBuf>,
    pub facts: Vec<Fact>,
    pub rules: Vec<Rule>,
    pub limits: Vec<Limit>,
    pub shared_ledger: bool,
    /// What the SQLite ledger is found by, in place of the project's path.
    pub ledger: Option<String>,
    /// The names whose values are no secret, with `*` as a wildcard.
    pub public_names: Vec<String>,
    pub restore: Restore,
    pub log: Log,
    pub approvals: Approvals,
    pub format: Format,
    pub formatters: Vec<CustomFormatter>,
    pub checks: Vec<Check>,
}

pub struct Format {
    pub disable: Vec<String>,
    pub exclude: Patterns,
    pub timeout: TimeDelta,
    /// The time that a check may take. It is `timeout` if that is set, and longer by default.
    pub check_timeout: TimeDelta,
    pub untidy: Untidy,
}

/// What is formatted in a file that was not tidy before Claude changed it.
#[derive(Clone, Copy, PartialEq)]
pub enum Untidy {
    Changes,
    Whole,
    Skip,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            disable: Vec::new(),
            exclude: Patterns::default(),
            timeout: TimeDelta::seconds(20),
            check_timeout: TimeDelta::seconds(45),
            untidy: Untidy::Changes,
        }
    }
}

pub struct CustomFormatter {
    pub name: String,
    pub patterns: Patterns,
    /// A program and its arguments.
    pub command: Vec<String>,
}

/// A linter or a type checker.
pub struct Check {
    pub name: String,
    pub patterns: Patterns,
    /// A program and its arguments.
    pub command: Vec<String>,
    pub on: CheckOn,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CheckOn {
    Stop,
    Edit,
}

impl Check {
    /// The argument that stands for the changed files.
    pub const FILES: &str = "{files}";

    pub fn takes_files(&self) -> bool {
        self.command.iter().any(|word| word == Self::FILES)
    }
}

/// The limits of a project's store of earlier contents.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Restore {
    pub keep: std::time::Duration,
    pub max_bytes: u64,
}

impl Default for Restore {
    fn default() -> Self {
        Self {
            keep: std::time::Duration::from_hours(14 * 24),
            max_bytes: 1 << 30,
        }
    }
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
    /// How long a request waits before `notify` gets it again.
    pub remind: Option<TimeDelta>,
    /// One command for each layer that has one.
    pub notify: Vec<Vec<String>>,
    pub on_decision: Vec<Vec<String>>,
    /// Where approvers reach the inbox, with no slash at its end.
    pub inbox: String,
}

impl Approvals {
    pub fn expiry(&self, now: Time) -> Expiry {
        Expiry(
            now.checked_sub_signed(self.expires)
                .unwrap_or(Time::MIN_UTC),
        )
    }
}

impl Default for Approvals {
    fn default() -> Self {
        Self {
            expires: TimeDelta::hours(24),
            remind: None,
            notify: Vec::new(),
            on_decision: Vec::new(),
            inbox: "http://127.0.0.1:7411".into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Enforce,
    Warn,
}

/// What paths, rules and limits have in common: a name, and what happens when they are broken.
pub struct Terms {
    pub name: String,
    pub span: Span,
    pub reason: Reason,
    pub otherwise: Verdict,
    /// The policy's own `otherwise`, where `mode = "warn"` has softened it.
    pub would_be: Option<Verdict>,
    /// Words for the person who decides.
    pub why: String,
    pub approvers: Option<Approvers>,
}

pub struct PathRule {
    pub terms: Terms,
    pub patterns: Patterns,
    /// Files of more patterns, from the root.
    pub match_from: Vec<String>,
    /// A file may be started as a program or a script, although it may not be read.
    pub may_start: bool,
    pub deny: Vec<Denied>,
    pub only: Option<Only>,
    pub unless_command: Vec<CommandPattern>,
    pub if_changed: IfChanged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Denied {
    Read,
    /// Programs may use the file, but Claude may not see it.
    Show,
    /// Claude may read and edit the file, but not see the secrets in it.
    Values,
    Write,
    /// Making a file that is not there.
    Create,
    /// Altering, moving or deleting one that is.
    Change,
}

impl Denied {
    pub fn is_writing(self) -> bool {
        matches!(self, Self::Write | Self::Create | Self::Change)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Only {
    /// Files in `HEAD`.
    Committed,
    /// Files that git does not track, and those outside the repository.
    Untracked,
}

/// What happens when a command changes a file although it may not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IfChanged {
    Ignore,
    Tell,
    Restore,
}

impl PathRule {
    /// Whether the call is stopped. Under `ask` or `warn`, Claude's own edit may have gone through.
    pub fn stops(&self) -> bool {
        self.terms.otherwise > Verdict::Ask
    }

    pub fn denies_writing(&self, exists: bool) -> bool {
        let half = if exists {
            Denied::Change
        } else {
            Denied::Create
        };
        self.deny.contains(&Denied::Write) || self.deny.contains(&half)
    }

    /// Whether a change by a command that the gate cannot see into is noticed.
    pub fn is_watched(&self) -> bool {
        self.deny.iter().any(|denied| denied.is_writing()) && self.if_changed != IfChanged::Ignore
    }

    pub fn exempts(&self, run: &Run) -> bool {
        self.unless_command
            .iter()
            .any(|command| command.covers(run))
    }

    pub fn guards_content(&self) -> bool {
        self.deny.contains(&Denied::Read) || self.hides()
    }

    pub fn hides(&self) -> bool {
        self.deny.contains(&Denied::Show)
    }

    pub fn hides_values(&self) -> bool {
        self.hides() || self.deny.contains(&Denied::Values)
    }

    /// Whether it guards a file only for the sake of the secrets in it, as the `secrets` pack does.
    pub fn guards_only_secrets(&self) -> bool {
        let is_about_file = |denied: &Denied| matches!(denied, Denied::Read | Denied::Write);
        self.hides()
            && self.deny.contains(&Denied::Change)
            && self.only == Some(Only::Untracked)
            && !self.deny.iter().any(is_about_file)
    }
}

pub struct Fact {
    /// The name includes its namespace's prefix.
    pub name: String,
    pub on: EarnedOn,
    pub chooser: Chooser,
    pub key: Option<Expr>,
    pub each: Option<Each>,
    pub value: Option<Expr>,
    pub fixed: Option<Expr>,
    pub withdrawn_by: Option<Chooser>,
    pub keep_on_failure: bool,
    pub expires: Option<TimeDelta>,
    pub while_unchanged: Option<Patterns>,
}

impl Fact {
    /// The calls that may earn it. A fact from a prompt has none.
    pub fn earned_by(&self) -> Option<&Chooser> {
        (self.on != EarnedOn::Prompt).then_some(&self.chooser)
    }

    /// All its expressions but `when`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let each = self.each.iter().flat_map(|each| [&each.items, &each.key]);
        let own = [&self.key, &self.value, &self.fixed];
        own.into_iter().flatten().chain(each)
    }

    /// What expressions in this namespace call it, if they can see it.
    pub fn name_in(&self, namespace: &Namespace) -> Option<&str> {
        let (prefix, name) = split_name(&self.name);
        (prefix == namespace.prefix).then_some(name)
    }
}

/// What earns a fact: a call that ends this way, or what the user types.
#[derive(Clone, Copy, PartialEq)]
pub enum EarnedOn {
    Success,
    Failure,
    Prompt,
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
    /// The name that its sums are kept under.
    pub sum: String,
    pub chooser: Chooser,
    pub amount: Option<Expr>,
    pub title: String,
    pub currency: Option<Currency>,
    pub units: Units,
    pub max: Max,
    pub within: Option<Within>,
    pub per: Option<Expr>,
    pub release_when: Option<Expr>,
    pub confirm_when: Option<Expr>,
    /// The path of the input's field that the gate writes a key to.
    pub idempotency_key: Option<String>,
    pub count_held: bool,
    pub is_pooled: bool,
    /// The keys that say which calls it counts, and how. A renamed limit is known by these.
    pub definition: String,
}

impl Limit {
    pub fn spans_sessions(&self) -> bool {
        matches!(self.within, Some(Within::Last(_)))
    }

    /// Whether it adds amounts up across sessions.
    pub fn is_total(&self) -> bool {
        self.spans_sessions() && self.amount.is_some()
    }
}

pub enum Currency {
    Fixed(String),
    Computed(Expr),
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
    /// Whether a decision may have to start git or read a tree of files, whatever the call runs.
    pub fn reads_the_tree(&self) -> bool {
        self.facts.iter().any(|fact| fact.while_unchanged.is_some())
            || self
                .sources
                .all()
                .iter()
                .any(|source| source.text.contains("git"))
    }

    pub fn has_totals(&self) -> bool {
        self.limits.iter().any(Limit::is_total)
    }

    pub fn fact(&self, name: &str) -> Option<&Fact> {
        self.facts.iter().find(|fact| fact.name == name)
    }

    /// Whether secret values are hidden in what tools give back.
    pub fn hides(&self) -> bool {
        self.paths.iter().any(PathRule::hides_values)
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
        let facts = (self.facts.iter())
            .flat_map(|fact| fact.earned_by().into_iter().chain(&fact.withdrawn_by));
        let rules = self
            .rules
            .iter()
            .filter(|rule| rule.on != On::Stop || !rule.chooser.tools.is_empty());
        facts
            .chain(rules.map(|rule| &rule.chooser))
            .chain(self.limits.iter().map(|limit| &limit.chooser))
    }
}

impl Limit {
    /// The expressions that are evaluated before the call, except `when`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let max = match &self.max {
            Max::Computed(max) => Some(max),
            Max::Fixed(_) => None,
        };
        self.amount.iter().chain(&self.per).chain(max)
    }
}
