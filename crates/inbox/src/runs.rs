//! An index of the calls that ran or may have, so that the audit can be paged and filtered without reading the log.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::NaiveDate;
use hookgate_approvals::search::{Words, comparable, values};
use hookgate_core::Verdict;
use hookgate_core::text::one_line;
use hookgate_ledger::{Entry, EntryKind, Ledger};
use hookgate_report::{AuditRow, tool_name};

use super::period::Period;

/// A search looks at this many characters of each call.
const MAX_CHARS: usize = 200;

/// Each filter has a name, a label, and the outcome that it picks. A problem may have any outcome.
pub const OUTCOMES: &[(&str, &str, Option<Verdict>)] = &[
    ("problem", "Problems", None),
    ("unconfirmed", "Unconfirmed", Some(Verdict::Unconfirmed)),
    ("failed", "Failed", Some(Verdict::Failed)),
    ("succeeded", "Succeeded", Some(Verdict::Succeeded)),
];

struct Run {
    /// This is the entry of the call's latest result, or else the call's own entry.
    latest: i64,
    day: NaiveDate,
    outcome: Verdict,
    text: Box<str>,
}

#[derive(Default)]
pub struct Runs {
    /// The key is the id of the entry that a run is counted under.
    all: BTreeMap<i64, Run>,
    problems: BTreeSet<i64>,
}

impl Runs {
    /// `latest` is the entry that the row was made from.
    pub fn add(&mut self, call: i64, latest: i64, row: &AuditRow) {
        let amount = row
            .amount
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let text = format!(
            "{} {amount} {}",
            tool_name(&row.tool),
            values([&row.input, &row.result].into_iter())
        );
        let text = comparable(&one_line(&text, MAX_CHARS)).into();
        self.problems.extend(row.problem.as_ref().map(|_| call));
        self.all.insert(
            call,
            Run {
                latest,
                day: row.at.date_naive(),
                outcome: row.outcome,
                text,
            },
        );
    }

    pub fn remove(&mut self, call: i64) {
        self.all.remove(&call);
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Lists the calls that are older than `before`, newest first, each with its latest entry.
    pub fn find<'a>(
        &'a self,
        period: Period,
        outcome: &str,
        words: &'a Words,
        before: i64,
    ) -> impl Iterator<Item = (i64, i64)> + use<'a> {
        let wanted = OUTCOMES
            .iter()
            .find(|(name, ..)| *name == outcome)
            .map(|(.., wanted)| *wanted);
        let runs: Box<dyn Iterator<Item = (&i64, &Run)>> = match wanted {
            Some(None) => Box::new(
                self.problems
                    .range(..before)
                    .rev()
                    .filter_map(|id| self.all.get_key_value(id)),
            ),
            _ => Box::new(self.all.range(..before).rev()),
        };
        let is_found = move |run: &Run| {
            period.holds(run.day)
                && wanted.flatten().is_none_or(|wanted| wanted == run.outcome)
                && words.rank(&run.text).is_some()
        };
        runs.filter(move |(_, run)| is_found(run))
            .map(|(call, run)| (*call, run.latest))
    }
}

/// Loads the rows of the entries that [`Runs::find`] has given.
pub fn load(ledger: &Ledger, found: &[(i64, i64)]) -> Result<Vec<AuditRow>> {
    let entries = ledger
        .reports()
        .entries_by_id(&Vec::from_iter(found.iter().map(|(_, latest)| *latest)))?;
    let row = |(entry, start): (Entry, _)| match entry.kind {
        EntryKind::Call => AuditRow::without_result(entry),
        _ => AuditRow::new(entry, start),
    };
    Ok(entries.into_iter().map(row).collect())
}
