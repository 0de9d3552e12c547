//! What the inbox keeps in memory, so that a page reads only the rows that are new since the last one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use chrono::{NaiveDate, NaiveTime, TimeDelta};

use super::figures::{Figures, RuleFigures, Stage};
use crate::ledger::{Entry, Follower, Kind, Ledger, Logged};
use crate::model::money::Amount;
use crate::model::{Request, RequestKind, Standing, StepKind, Time, Verdict};
use crate::queue::Queue;
use crate::report::AuditRow;
use crate::report::search::{Search, searchable};

const DAYS: i64 = 30;
/// How many problems, and how many other calls, the audit lists.
const MAX_ROWS: usize = 50;

pub struct Cache {
    follower: Follower,
    /// The start of the period that the overview and the audit cover.
    pub since: Time,
    pub now: Time,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    requests: BTreeMap<i64, Known>,
    pending: BTreeSet<i64>,
    days: BTreeMap<NaiveDate, Figures>,
    /// Newest first.
    problems: VecDeque<AuditRow>,
    latest: VecDeque<AuditRow>,
}

/// Enough of a request to find it, and to take it out of the figures when it changes.
struct Known {
    standing: Standing,
    text: String,
    day: NaiveDate,
    rules: BTreeSet<String>,
    figures: RuleFigures,
    amount: Option<(Amount, Stage)>,
}

impl Cache {
    /// Brings it up to date, or starts afresh. A failure leaves none behind.
    pub fn refresh<'a>(kept: &'a mut Option<Self>, queue: &Queue) -> Result<&'a mut Self> {
        let (ledger, now) = (queue.ledger, queue.ledger.now()?);
        // Only whole days that the log still keeps.
        let kept_from = queue.policy.ok().and_then(|policy| policy.log.cutoff(now));
        let first = kept_from
            .into_iter()
            .fold(now - TimeDelta::days(DAYS), Time::max)
            + TimeDelta::days(1);
        let since = first
            .min(now)
            .date_naive()
            .and_time(NaiveTime::MIN)
            .and_utc();
        let (mut follower, mut tally) = match kept.take() {
            Some(cache) if cache.since <= since && cache.follower.is_on(ledger)? => {
                (cache.follower, cache.tally)
            }
            _ => (Follower::new(ledger, since)?, Tally::default()),
        };
        follower.read_log(ledger, now, &mut |logged| tally.add_entry(logged))?;
        follower.read_requests(ledger, now, &mut |request| tally.add_request(&request))?;
        Ok(kept.insert(Self {
            follower,
            since,
            now,
            tally,
        }))
    }

    /// Each day of the period that has figures.
    pub fn days(&self) -> impl DoubleEndedIterator<Item = (&NaiveDate, &Figures)> {
        self.tally.days.range(self.since.date_naive()..)
    }

    pub fn total(&self) -> Figures {
        Figures::total(self.days().map(|(_, figures)| figures))
    }

    /// The period's problems, and then its latest other calls.
    pub fn audit_rows(&self) -> impl Iterator<Item = &AuditRow> {
        let rows = self.tally.problems.iter().chain(&self.tally.latest);
        rows.filter(|row| row.at >= self.since)
    }

    /// Oldest first.
    pub fn pending(&self) -> impl Iterator<Item = (i64, Standing)> {
        let Tally {
            pending, requests, ..
        } = &self.tally;
        pending
            .iter()
            .filter_map(|id| Some((*id, requests.get(id)?.standing)))
    }

    /// Newest first.
    pub fn search(&self, search: &Search, before: i64) -> impl Iterator<Item = i64> {
        let found = self.tally.requests.range(..before).rev();
        found
            .filter(|(_, known)| search.finds(known.standing, &known.text))
            .map(|(id, _)| *id)
    }

    /// The requests that `pick` names, in its order. Those that `log.keep` has removed are forgotten on the way.
    pub fn load(
        &mut self,
        ledger: &Ledger,
        pick: impl Fn(&Self) -> Vec<i64>,
    ) -> Result<Vec<Request>> {
        loop {
            let ids = pick(self);
            let found = ledger.requests_by_id(&ids)?.into_iter();
            let mut found = BTreeMap::from_iter(found.map(|request| (request.id, request)));
            if found.len() == ids.len() {
                return Ok(ids.iter().filter_map(|id| found.remove(id)).collect());
            }
            ids.iter()
                .filter(|id| !found.contains_key(id))
                .for_each(|id| self.tally.forget(*id));
        }
    }
}

impl Tally {
    fn day(&mut self, at: Time) -> &mut Figures {
        self.days.entry(at.date_naive()).or_default()
    }

    fn add_entry(
        &mut self,
        Logged {
            entry,
            start,
            is_released,
        }: Logged,
    ) {
        if entry.verdict.is_stop() && entry.verdict != Verdict::Approve {
            let stop = RuleFigures {
                stopped: 1,
                ..RuleFigures::default()
            };
            self.day(entry.at).add_rule(&entry.rule, &stop, 1);
        }
        self.add_unconfirmed(&entry, 1);
        let is_proved = |verdict| verdict != Verdict::Unconfirmed;
        let (is_first, was_proved) = (
            entry.detail.was.is_none(),
            entry.detail.was.is_some_and(is_proved),
        );
        let change = i64::from(was_proved) - i64::from(is_proved(entry.verdict));
        start
            .iter()
            .for_each(|start| self.add_unconfirmed(start, change));
        if entry.kind != Kind::Result || (entry.verdict == Verdict::NeverRan && is_first) {
            return;
        }
        let is_paid = match entry.verdict {
            Verdict::Succeeded | Verdict::Withheld => !is_released || entry.detail.person.is_some(),
            _ => false,
        };
        let row = AuditRow::new(entry, start);
        let day = self.day(row.at);
        day.calls += i64::from(is_first);
        day.problems += i64::from(is_first && row.problem.is_some());
        if is_paid {
            day.add_amount(row.amount.as_ref(), Stage::Paid, 1);
        }
        let rows = if row.problem.is_some() {
            &mut self.problems
        } else {
            &mut self.latest
        };
        rows.push_front(row);
        rows.truncate(MAX_ROWS);
    }

    fn add_unconfirmed(&mut self, call: &Entry, times: i64) {
        if call.kind == Kind::Call && call.verdict.lets_run() {
            let day = self.day(call.at);
            day.unconfirmed += times;
            day.add_amount(call.detail.amount().as_ref(), Stage::Unconfirmed, times);
        }
    }

    fn add_request(&mut self, request: &Request) {
        self.forget(request.id);
        let known = Known::of(request);
        self.count(&known, 1);
        self.pending
            .extend(known.standing.is_pending().then_some(request.id));
        self.requests.insert(request.id, known);
    }

    fn forget(&mut self, id: i64) {
        self.pending.remove(&id);
        if let Some(known) = self.requests.remove(&id) {
            self.count(&known, -1);
        }
    }

    fn count(&mut self, known: &Known, times: i64) {
        let day = self.days.entry(known.day).or_default();
        known
            .rules
            .iter()
            .for_each(|rule| day.add_rule(rule, &known.figures, times));
        known
            .amount
            .iter()
            .for_each(|(amount, stage)| day.add_amount(Some(amount), *stage, times));
    }
}

impl Known {
    fn of(request: &Request) -> Self {
        let (standing, decided) = (request.standing(), request.decided());
        let is_rejected = request
            .steps
            .iter()
            .any(|step| step.kind == StepKind::Rejected);
        let is_refused = decided
            .as_ref()
            .is_some_and(|decided| decided.verdict != Verdict::Approved);
        // Once its call is let through or held anew, the amount counts there.
        let stage = match () {
            () if is_refused => Some(Stage::Refused),
            () => (standing.is_open() || standing.is_unused()).then_some(Stage::Waiting),
        };
        let holds = request
            .detail
            .held_by
            .iter()
            .filter(|_| request.kind == RequestKind::Approval);
        let decided_at = match request.approvals().last() {
            Some(approval) if !is_rejected => decided.as_ref().and(Some(approval.at)),
            _ => decided.as_ref().map(|decided| decided.at),
        };
        Self {
            standing,
            text: searchable(request),
            day: request.at.date_naive(),
            rules: holds.map(|hold| hold.rule.clone()).collect(),
            figures: RuleFigures {
                stopped: 0,
                held: 1,
                open: standing.is_open().into(),
                approved: (decided.is_some() && !is_rejected).into(),
                rejected: is_rejected.into(),
                waited_milliseconds: decided_at
                    .map_or(0, |at| (at - request.at).num_milliseconds()),
            },
            amount: request.call().amount().zip(stage),
        }
    }
}
