//! The inbox keeps a cache in memory, so that a page reads only the rows that are new since the last page.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::NaiveDate;
use hookgate_approvals::Queue;
use hookgate_approvals::search::searchable;
use hookgate_core::money::Amount;
use hookgate_core::{Request, RequestKind, RequestState, StepKind, Time, Verdict};
use hookgate_ledger::{Entry, EntryKind, Follower, Ledger, Logged};
use hookgate_report::AuditRow;
use rust_decimal::Decimal;

use super::figures::{Figures, RuleFigures, Stage};
use super::period::Period;
use super::runs::Runs;

pub struct Cache {
    /// A cache that holds only the pending requests follows nothing.
    follower: Option<Follower>,
    pub now: Time,
    /// `log.keep` has left whole days from this one on.
    pub kept_from: Option<NaiveDate>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    requests: BTreeMap<i64, CachedRequest>,
    pending: BTreeSet<i64>,
    days: BTreeMap<NaiveDate, Figures>,
    runs: Runs,
}

/// The cache keeps enough of a request to find it, and to take it out of the figures when it changes.
pub struct CachedRequest {
    pub id: i64,
    pub at: Time,
    pub state: RequestState,
    pub text: String,
    pub rules: Vec<String>,
    /// The size is in major units.
    pub size: Decimal,
    figures: RuleFigures,
    amounts: Vec<(Amount, Stage)>,
}

impl Cache {
    fn new(queue: &Queue, follower: Option<Follower>, tally: Tally) -> Result<Self> {
        let now = queue.ledger.now()?;
        let cutoff = queue.policy.ok().and_then(|policy| policy.log.cutoff(now));
        let kept_from = cutoff
            .and_then(|cutoff| cutoff.date_naive().succ_opt())
            .map(|day| day.min(now.date_naive()));
        Ok(Self {
            follower,
            now,
            kept_from,
            tally,
        })
    }

    /// Brings the cache up to date, or starts a new one. A failure leaves no cache behind.
    pub fn refresh<'a>(kept: &'a mut Option<Self>, queue: &Queue) -> Result<&'a mut Self> {
        let ledger = queue.ledger;
        let (mut follower, tally) = match kept.take() {
            Some(Self {
                follower: Some(follower),
                tally,
                ..
            }) if follower.is_on(ledger)? => (follower, tally),
            _ => Default::default(),
        };
        let mut cache = Self::new(queue, None, tally)?;
        let (tally, mut has_news) = (&mut cache.tally, false);
        follower.read_log(ledger, cache.now, &mut |logged| {
            has_news = true;
            tally.add_entry(logged);
        })?;
        follower.read_requests(ledger, cache.now, &mut |request| {
            tally.add_request(&request)
        })?;
        if has_news {
            tally.read_payments(ledger)?;
        }
        Ok(kept.insert(Self {
            follower: Some(follower),
            ..cache
        }))
    }

    pub fn of_pending(queue: &Queue) -> Result<Self> {
        let mut tally = Tally::default();
        queue.ledger.requests().each(true, &mut |request| {
            tally.add_request(&request);
            Ok(())
        })?;
        Self::new(queue, None, tally)
    }

    pub fn is_whole(&self) -> bool {
        self.follower.is_some()
    }

    /// Lists the days of the period that have figures.
    pub fn days(&self, period: Period) -> impl DoubleEndedIterator<Item = (&NaiveDate, &Figures)> {
        let is_kept = |day: &NaiveDate| self.kept_from.is_none_or(|first| *day >= first);
        self.tally
            .days
            .range(period.first..=period.last)
            .filter(move |(day, _)| is_kept(day))
    }

    /// Adds up what was asked for before the period, and is still waiting.
    pub fn carried_over(&self, period: Period) -> Figures {
        let first = self
            .kept_from
            .map_or(period.first, |kept| kept.max(period.first));
        Figures::total(self.tally.days.range(..first).map(|(_, figures)| figures)).into_waiting()
    }

    pub fn total(&self, period: Period) -> Figures {
        Figures::total(
            self.days(period)
                .map(|(_, figures)| figures)
                .chain([&self.carried_over(period)]),
        )
    }

    pub fn runs(&self) -> &Runs {
        &self.tally.runs
    }

    pub fn pending(&self) -> impl Iterator<Item = &CachedRequest> {
        self.tally
            .pending
            .iter()
            .filter_map(|id| self.tally.requests.get(id))
    }

    /// Lists the payments that need attention, and then the requests, newest first.
    pub fn all(&self) -> impl Iterator<Item = &CachedRequest> {
        let requests = &self.tally.requests;
        requests
            .range(..0)
            .chain(requests.range(0..).rev())
            .map(|(_, cached)| cached)
    }

    /// Loads the requests that `pick` names, in its order, and forgets those that `log.keep` has removed.
    pub fn load(
        &mut self,
        ledger: &Ledger,
        pick: impl Fn(&Self) -> Vec<i64>,
    ) -> Result<Vec<Request>> {
        loop {
            let ids = pick(self);
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let found = ledger.requests().by_ids(&ids)?.into_iter();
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
            mut entry,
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
        let (id, was) = (entry.id, entry.detail.was);
        if entry.kind == EntryKind::Call && entry.verdict.lets_run() {
            self.add_doubt(&entry, None, 1);
            return self.runs.add(id, id, &AuditRow::without_result(entry));
        } else if entry.kind != EntryKind::Result {
            return;
        }
        // Before format 3, a result that gave its amount back was logged as a success.
        if is_released && entry.verdict == Verdict::Succeeded && entry.detail.person.is_none() {
            entry.verdict = Verdict::Failed;
        }
        if let Some(start) = &start {
            self.add_doubt(start, was, -1);
            self.add_doubt(start, Some(entry.verdict), 1);
        }
        let call = start.as_ref().map_or(id, |start| start.id);
        // The call's payment is read again, if it still needs attention.
        self.forget(Request::id_for_payment(call));
        if entry.verdict == Verdict::NeverRan && was.is_none() {
            return self.runs.remove(call);
        }
        let row = AuditRow::new(entry, start);
        let day = self.day(row.at);
        day.calls += i64::from(was.is_none());
        day.problems += i64::from(was.is_none() && row.problem.is_some());
        if matches!(row.outcome, Verdict::Succeeded | Verdict::Withheld) {
            day.add_amount(row.amount.as_ref(), Stage::Paid, 1);
        }
        self.runs.add(call, id, &row);
    }

    /// Counts a call that was let through, if it has failed, is unconfirmed or has no result.
    fn add_doubt(&mut self, call: &Entry, outcome: Option<Verdict>, times: i64) {
        if call.kind != EntryKind::Call || !call.verdict.lets_run() {
            return;
        }
        let day = self.day(call.at);
        match outcome {
            None => day.without_result += times,
            Some(Verdict::Unconfirmed) => day.unproved += times,
            Some(Verdict::Failed) => {
                return day.add_amount(call.detail.amount().as_ref(), Stage::Failed, times);
            }
            Some(_) => return,
        }
        day.add_amount(call.detail.amount().as_ref(), Stage::Unconfirmed, times);
    }

    fn read_payments(&mut self, ledger: &Ledger) -> Result<()> {
        let mut new = ledger.payments().without_request()?;
        new.retain(|id| !self.requests.contains_key(id));
        for id in new {
            ledger
                .requests()
                .find(id)?
                .inspect(|payment| self.add_request(payment));
        }
        Ok(())
    }

    fn add_request(&mut self, request: &Request) {
        self.forget(request.id);
        let cached = CachedRequest::of(request);
        self.count(&cached, 1);
        self.pending
            .extend(cached.state.is_pending().then_some(request.id));
        self.requests.insert(request.id, cached);
    }

    fn forget(&mut self, id: i64) {
        self.pending.remove(&id);
        if let Some(cached) = self.requests.remove(&id) {
            self.count(&cached, -1);
        }
    }

    fn count(&mut self, cached: &CachedRequest, times: i64) {
        let day = self.day(cached.at);
        if cached.state.kind == RequestKind::Approval {
            cached
                .rules
                .iter()
                .for_each(|rule| day.add_rule(rule, &cached.figures, times));
            cached
                .amounts
                .iter()
                .for_each(|(amount, stage)| day.add_amount(Some(amount), *stage, times));
        }
    }
}

impl CachedRequest {
    fn of(request: &Request) -> Self {
        let (state, decided) = (request.state(), request.decided());
        let verdict = decided.as_ref().map(|decided| decided.verdict);
        // Once a request's call is let through or held anew, the amount counts under that call.
        let stage = match () {
            () if state.is_refused() => Some(Stage::Refused),
            () => (state.is_open() || state.is_unused()).then_some(Stage::Waiting),
        };
        let (asked, amount) = (request.detail.call.amount(), request.call().amount());
        let taken_off = asked.zip(amount.as_ref()).map(|(asked, now)| Amount {
            value: asked.value - now.value,
            ..asked
        });
        let taken_off = taken_off
            .filter(|part| !part.value.is_zero())
            .map(|part| (part, Stage::Lowered));
        // A revoked request has waited only until it was approved.
        let first = request
            .steps
            .iter()
            .rfind(|step| matches!(step.kind, StepKind::Approved | StepKind::Rejected));
        Self {
            id: request.id,
            at: request.at,
            state,
            text: searchable(request),
            rules: BTreeSet::from_iter(request.detail.held_by.iter().map(|hold| hold.rule.clone()))
                .into_iter()
                .collect(),
            size: amount.as_ref().map(Amount::major).unwrap_or_default(),
            figures: RuleFigures {
                stopped: 0,
                held: 1,
                open: state.is_open().into(),
                approved: (verdict == Some(Verdict::Approved)).into(),
                rejected: (verdict == Some(Verdict::Rejected)).into(),
                revoked: (verdict == Some(Verdict::Revoked)).into(),
                waited_milliseconds: decided
                    .and(first)
                    .map_or(0, |step| (step.at - request.at).num_milliseconds()),
            },
            amounts: amount.zip(stage).into_iter().chain(taken_off).collect(),
        }
    }
}
