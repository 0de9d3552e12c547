//! Policy, effects and state in; verdict out. Nothing here touches a file, a clock, a process or a database: what it
//! needs comes through [`State`] and [`Files`], and the gate stores what a decision asks for.

mod amount;
pub mod choice;
pub mod commands;
mod evaluator;
pub mod facts;
pub mod limits;
mod own_files;
pub mod paths;
pub mod requests;
mod risks;
mod rules;
pub mod sums;
#[cfg(test)]
mod tests;
mod turns;
mod value;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::Result;
use rust_decimal::Decimal;
use serde_json::Value as Json;

pub use evaluator::Evaluator;
pub use own_files::NAME as OWN_FILES;
pub use risks::Risks;
pub use variables::Caller;

use self::paths::{Found, Guard, Reached, Skips};
use crate::amount::{Charge, Sum};
use crate::history::PastCall;
use crate::money::Amount;
use crate::policy::{Chooser, Fact, IsLate, Limit, On, Patterns, Policy, Terms};
use crate::{Answer, Approvers, Call, Effects, Record, Span, Time, ToolId, Touch, Verdict};

/// What the log gives as the rule for a call that could not be judged.
pub const UNJUDGED: &str = "hookgate-unjudged";

/// What is being judged, and by what.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub policy: &'a Policy,
    pub call: Option<&'a Call<'a>>,
    pub effects: &'a Effects,
    pub files: &'a dyn Files,
    pub git: &'a dyn Git,
    pub risks: &'a Risks,
    pub caller: &'a Caller,
    pub is_late: &'a IsLate,
}

impl Subject<'_> {
    fn concerns(&self, chooser: &Chooser) -> bool {
        self.call
            .is_some_and(|call| chooser.concerns(&call.tool, &self.effects.runs))
    }
}

/// What has happened so far, as one session sees it. The defaults are those of a new one.
pub trait State {
    /// The record of a fact under this key, or else its newest record.
    fn record(&self, _name: &str, _key: Option<&str>) -> Result<Option<Record>> {
        Ok(None)
    }

    /// Whether any call has earned or withdrawn a record of this name.
    fn has_decided(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    /// The calls that the policy chose or stopped, oldest first, without the one being judged.
    fn calls(&self, _only_recent: bool) -> Result<Vec<(ToolId, PastCall)>> {
        Ok(Vec::new())
    }

    /// The name that the limit's amounts are kept under.
    fn kept_as(&self, limit: &Limit) -> Result<String> {
        Ok(limit.sum.clone())
    }

    /// What has counted toward a sum after `since`.
    fn used(&self, _limit: &str, _key: &str, _since: Option<Time>) -> Result<Decimal> {
        Ok(Decimal::ZERO)
    }

    /// What the unpaid requests for other calls would add to it.
    fn held(&self, _limit: &str, _key: &str, _since: Option<Time>) -> Result<Decimal> {
        Ok(Decimal::ZERO)
    }

    fn session(&self) -> &str {
        ""
    }
}

pub struct NewSession;

impl State for NewSession {}

/// What a decision asks of the file system.
pub trait Files {
    /// For each guard, the first of its files that the touch would reach.
    fn reach(&self, touch: &Touch, guards: &[Guard], skips: &mut Skips) -> Vec<Option<Found>>;
    /// The gate's own files, where they are guarded from this touch.
    fn own_files(&self, touch: &Touch) -> Option<&Patterns>;
    /// For each of the call's writes to a file that the fact watches, how many runs have started by then.
    fn watched_writes(&self, fact: &Fact) -> &[usize];
    /// The worktree that holds the folder, or else the one that the call starts in. Empty for the root's own.
    fn tree(&self, folder: Option<&Path>) -> String;
    /// A digest of the files that the fact watches in a tree. It is made as `earlier` was, so that the two compare.
    fn snapshot(&self, fact: &Fact, tree: &str, earlier: Option<&str>) -> Result<String>;
    /// A path from the root, or whole if it lies outside: as written, and then as resolved.
    fn names(&self, path: &Path, follows: bool) -> [String; 2];
    /// The same names for folders. `.` is added if one of them is or holds the root, and `~` for the home folder.
    fn folders(&self, folders: &[PathBuf]) -> Vec<String>;
    /// The lines that a file tool adds.
    fn added_text(&self) -> String;
    /// Whether the folder exists, and lies outside the project.
    fn is_elsewhere(&self, folder: &Path) -> bool;
}

/// What a decision asks of git.
pub trait Git {
    /// The answer is about the tree that the run at this index acts in, as the command's earlier steps leave it.
    /// Without a run, it is about the tree that the call starts in.
    fn answer(&self, question: Question, run: Option<usize>) -> Result<Json>;
}

/// A field of `git` or `command` that only git can give.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Branch,
    DefaultBranch,
    Staged,
    Changed,
    LosesWork,
    LostWork,
    LosesCommits,
    LostCommits,
    Pushes,
}

/// What a push does to one branch of the remote.
#[derive(Clone, serde::Serialize)]
pub struct Push {
    pub branch: String,
    /// A deletion counts as forced too.
    pub force: bool,
}

/// Which of several equally strong violations gives the reason, from last to first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The rule could not be judged in time.
    Doubt,
    Plain,
    /// The rule is about what the command does, and not about a file on its way.
    Act,
}

/// A broken path, rule or limit.
pub struct Violation {
    pub verdict: Verdict,
    pub name: String,
    /// The policy's words, then any detail.
    pub words: String,
    /// Where the policy says so, unless it is built in.
    pub span: Option<Span>,
    /// The policy's own verdict, where `mode = "warn"` has softened it.
    pub would_be: Option<Verdict>,
    /// For a limit, its sum before this call.
    pub used: Option<Decimal>,
    /// Words for the person who decides.
    pub why: String,
    pub approvers: Option<Approvers>,
    /// The violation is of a limit whose sum unrelated calls share.
    pub is_pooled: bool,
    pub rank: Rank,
}

impl Violation {
    fn new(terms: &Terms, evaluator: &mut Evaluator, detail: &str) -> Self {
        Self {
            span: Some(terms.span.clone()),
            would_be: terms.would_be,
            why: terms.why.clone(),
            approvers: terms.approvers.clone(),
            ..Self::built_in(
                &terms.name,
                terms.otherwise,
                &evaluator.words(&terms.reason),
                detail,
            )
        }
    }

    /// What cannot be evaluated denies, unless the policy asked only for a warning. The cause comes first, since the
    /// policy's words may be untrue of this call.
    fn unjudged(terms: &Terms, evaluator: &mut Evaluator, cause: &str) -> Self {
        let verdict = if terms.otherwise == Verdict::Warn {
            Verdict::Warn
        } else {
            Verdict::Deny
        };
        // git may be what has failed, and is not asked more for the sake of a reason.
        evaluator.may_ask_git = false;
        let violation = Self::new(terms, evaluator, "");
        evaluator.may_ask_git = true;
        Self {
            verdict,
            words: format!(
                "{cause} So the rule counts as broken. Its words are: {}",
                violation.words
            ),
            ..violation
        }
    }

    pub fn built_in(name: &str, verdict: Verdict, words: &str, detail: &str) -> Self {
        let gap = if detail.is_empty() || words.is_empty() {
            ""
        } else {
            " "
        };
        Self {
            verdict,
            name: name.to_owned(),
            words: format!("{words}{gap}{detail}"),
            span: None,
            would_be: None,
            used: None,
            why: String::new(),
            approvers: None,
            is_pooled: false,
            rank: Rank::Plain,
        }
    }

    fn reason(&self) -> String {
        let softened = match self.would_be {
            Some(Verdict::Ask) => {
                " (Only a warning for now. Once the policy is enforced, the user is asked.)"
            }
            Some(_) => " (Only a warning for now. Once the policy is enforced, this is denied.)",
            None => "",
        };
        format!("{}{softened} Rule: {}", self.words, self.name)
    }
}

/// All that was found about one event.
#[derive(Default)]
#[must_use]
pub struct Decision {
    /// Whether a rule or limit chose the call.
    pub is_chosen: bool,
    /// Paths, then rules, then limits, each in file order.
    pub violations: Vec<Violation>,
    /// What the call adds to each sum, if it may run.
    pub charges: Vec<Charge>,
    pub sums: Vec<Sum>,
    /// The keys of those sums that tie it to other calls about the same customer or order.
    pub topics: Vec<String>,
    /// The call's amount, as the first limit with a currency reads it, or else the first limit.
    pub amount: Option<Amount>,
    /// The title of the first limit that has one.
    pub title: String,
    /// A limit has read an amount from the call, or cares how it ends.
    pub is_payment: bool,
    /// The field that the gate is to write a key to.
    pub idempotency_key: Option<String>,
}

impl Decision {
    /// The first of the strongest violations.
    pub fn decisive(&self) -> Option<&Violation> {
        self.violations
            .iter()
            .rev()
            .max_by_key(|violation| (violation.verdict, violation.would_be, violation.rank))
    }

    pub fn verdict(&self) -> Verdict {
        self.decisive()
            .map_or(Verdict::Pass, |violation| violation.verdict)
    }

    pub fn may_run(&self) -> bool {
        self.verdict().lets_run()
    }

    pub fn reason(&self) -> String {
        if self.verdict() == Verdict::Warn {
            // Nothing is stopped, so this is the only chance to give each warning.
            return self
                .violations
                .iter()
                .map(Violation::reason)
                .collect::<Vec<_>>()
                .join("\n");
        }
        self.decisive().map(Violation::reason).unwrap_or_default()
    }

    /// The decision as the client gets it, with nothing masked.
    pub fn answer(&self) -> Answer {
        let decisive = self.decisive();
        Answer {
            rule: decisive
                .map(|violation| violation.name.clone())
                .unwrap_or_default(),
            span: decisive.and_then(|violation| violation.span.clone()),
            ..Answer::new(self.verdict(), self.reason())
        }
    }

    /// The violations that a person could waive.
    pub fn holds(&self) -> impl Iterator<Item = &Violation> {
        self.violations
            .iter()
            .filter(|violation| violation.verdict == Verdict::Approve)
    }
}

/// Judges a call that is about to run, given the protected files that it would reach.
pub fn call(evaluator: &mut Evaluator, reached: &[Reached]) -> Decision {
    let mut decision = without_state(evaluator, reached);
    decision.is_chosen = choice::is_chosen_by_rule_or_limit(evaluator);
    decision
        .violations
        .extend(rules::broken(On::Call, evaluator));
    limits::judge(evaluator, &mut decision);
    decision
}

/// The part of that which needs no ledger.
pub fn without_state(evaluator: &mut Evaluator, reached: &[Reached]) -> Decision {
    let own = built_in(evaluator.subject);
    Decision {
        violations: reached
            .iter()
            .map(|reached| reached.violation(evaluator))
            .chain(own)
            .collect(),
        ..Decision::default()
    }
}

/// What is broken of the rules that every policy has.
pub fn built_in(
    Subject {
        policy,
        effects,
        risks,
        ..
    }: Subject,
) -> Vec<Violation> {
    let own = [
        own_files::self_approval(effects),
        own_files::self_restore(effects),
        effects.doubt.or(risks.doubt).map(|doubt| Violation {
            rank: Rank::Doubt,
            ..Violation::built_in(UNJUDGED, Verdict::Ask, &paths::doubting(doubt), "")
        }),
    ];
    own.into_iter()
        .flatten()
        .chain(risks.violations(policy))
        .collect()
}

/// Judges a result, or Claude's wish to finish.
pub fn rules_on(on: On, evaluator: &mut Evaluator) -> Decision {
    Decision {
        violations: rules::broken(on, evaluator),
        ..Decision::default()
    }
}
