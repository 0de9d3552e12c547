//! Reads and writes the ledger for one event.

use std::cell::{OnceCell, RefCell};

use anyhow::{Result, ensure};
use hookgate_approvals::SessionRequests;
use hookgate_core::amount::KeptSum;
use hookgate_core::decide::{Evaluator, State, sums};
use hookgate_core::history::PastCall;
use hookgate_core::policy::Limit;
use hookgate_core::{Call, EventKind, Record, Request, Time, ToolId, Verdict};
use hookgate_ledger::{Entry, EntryKind, Ledger, Unstarted};
use rust_decimal::Decimal;

use super::gathered::Gathered;

pub struct Transaction<'a> {
    pub gathered: &'a Gathered<'a>,
    pub ledger: &'a Ledger,
    pub requests: SessionRequests<'a>,
    pub session: &'a str,
    /// The id of the call being judged. It is empty if there is no call, or the client sent no id.
    pub call_id: &'a str,
    pub now: Time,
    holds_lock: bool,
    /// False if this ledger may have replaced one with earlier totals.
    is_started: bool,
    sums: OnceCell<Vec<KeptSum>>,
}

/// Runs `work` as one transaction on the event's session. Other hooks wait meanwhile.
pub fn commit<T>(gathered: &Gathered, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
    let (ledger, is_started) = open(gathered)?;
    let (value, now, queued) = ledger.transaction(&gathered.event.session, || {
        let transaction = Transaction::new(gathered, ledger, is_started, true)?;
        Ok((
            work(&transaction)?,
            transaction.now,
            transaction.requests.queued.take(),
        ))
    })?;
    gathered.gate.queued.borrow_mut().extend(queued);
    // The verdict stands whether or not this upkeep works.
    let _ = gathered
        .policy
        .log
        .cutoff(now)
        .map(|cutoff| hookgate_ledger::prune(ledger, cutoff));
    let _ = ledger.chain().add_old_rows();
    Ok(value)
}

/// Runs `work` as [`commit`] does, and keeps nothing that it has written.
pub fn roll_back<T>(
    gathered: &Gathered,
    work: impl FnOnce(&Transaction) -> Result<T>,
) -> Result<T> {
    let (ledger, is_started) = open(gathered)?;
    ledger.rolled_back(&gathered.event.session, || {
        work(&Transaction::new(gathered, ledger, is_started, true)?)
    })
}

/// Runs `work`, which only reads, without the lock.
pub fn read<T>(gathered: &Gathered, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
    let (ledger, is_started) = open(gathered)?;
    work(&Transaction::new(gathered, ledger, is_started, false)?)
}

/// Evaluates once before the lock is taken, so that no other hook waits while this one asks git or reads a tree. The
/// answers are remembered for the transaction.
pub fn prefetch(gathered: &Gathered, evaluate: impl FnOnce(&mut Evaluator)) {
    if !gathered.effects.runs.is_empty() || gathered.policy.reads_the_tree() {
        // The transaction that follows meets the same fault, and reports it.
        let _ = read(gathered, |transaction| {
            evaluate(&mut transaction.evaluator());
            Ok(())
        });
    }
}

/// The ledger, and whether its totals can be trusted.
fn open<'a>(gathered: &'a Gathered) -> Result<(&'a Ledger, bool)> {
    ensure!(
        !gathered.event.session.is_empty(),
        "the event has no session_id. Send the whole event."
    );
    let (ledger, policy) = (
        gathered.gate.ledger(gathered.context.deadline)?,
        gathered.policy,
    );
    // A shared ledger that was restored would also let a spent grant work again.
    let is_in_doubt =
        policy.has_totals() || (ledger.is_shared() && policy.has_verdict(Verdict::Approve));
    Ok((
        ledger,
        !is_in_doubt || ledger.origin().is_started_for_gate(policy.has_totals())?,
    ))
}

/// The name of the mark that a call gets when it goes to the background. `start` is the call's entry.
pub fn background_mark(start: &Entry) -> String {
    format!("background {}", start.id)
}

impl<'a> Transaction<'a> {
    fn new(
        gathered: &'a Gathered,
        ledger: &'a Ledger,
        is_started: bool,
        holds_lock: bool,
    ) -> Result<Self> {
        let now = gathered
            .gate
            .recorded_time
            .map_or_else(|| ledger.now(), Ok)?;
        let session = &gathered.event.session;
        let requests = SessionRequests {
            ledger,
            policy: gathered.policy,
            session,
            now,
            context: gathered.masked_context(),
            claim: gathered.claim.as_ref(),
            queued: RefCell::default(),
        };
        let call_id = gathered
            .event
            .call()
            .and_then(|call| call.id.as_deref())
            .unwrap_or("");
        Ok(Self {
            gathered,
            ledger,
            requests,
            session,
            call_id,
            now,
            holds_lock,
            is_started,
            sums: OnceCell::new(),
        })
    }

    /// The same transaction, in which the call being judged counts among the earlier ones.
    pub fn after_the_call(&self) -> Result<Self> {
        Ok(Self {
            call_id: "",
            ..Self::new(self.gathered, self.ledger, self.is_started, self.holds_lock)?
        })
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self.gathered.subject(), self, self.now)
    }

    /// Notes the policy's limits in the ledger, so that a renamed one can be told later.
    pub fn update_sums(&self) -> Result<()> {
        let changes = sums::changes(self.gathered.policy, self.sums()?, false);
        changes
            .iter()
            .try_for_each(|sum| self.ledger.sums().keep(sum))
    }

    /// Locks the call across sessions, since another may act on the same request or payment.
    pub fn lock_call(&self, call: &Call) -> Result<()> {
        let policy = self.gathered.policy;
        match call.tool.is_mcp()
            && (policy.has_verdict(Verdict::Approve) || !policy.limits.is_empty())
        {
            true => self
                .ledger
                .requests()
                .lock_call(&self.gathered.fingerprint(call)),
            false => Ok(()),
        }
    }

    /// The entry of an earlier delivery of this very call. Once a call has ended or gone to the background,
    /// its id stands for a new one.
    pub fn earlier_delivery(&self, call: &Call) -> Result<Option<Entry>> {
        let (history, fingerprint) = (
            self.ledger.log().of_call(self.session, self.call_id)?,
            self.gathered.fingerprint(call),
        );
        let earlier = (history.into_iter().rev())
            .take_while(|old| old.kind != EntryKind::Result)
            .find(|old| old.fingerprint == fingerprint && old.kind == EntryKind::Call);
        match earlier {
            Some(start)
                if self
                    .ledger
                    .marks()
                    .get(self.session, &background_mark(&start))?
                    .is_some() =>
            {
                Ok(None)
            }
            earlier => Ok(earlier),
        }
    }

    fn sums(&self) -> Result<&[KeptSum]> {
        match self.sums.get() {
            Some(known) => Ok(known),
            None => self
                .ledger
                .sums()
                .kept()
                .map(|read| &self.sums.get_or_init(|| read)[..]),
        }
    }
}

impl State for Transaction<'_> {
    fn record(&self, name: &str, key: Option<&str>) -> Result<Option<Record>> {
        Ok(self
            .ledger
            .facts()
            .records(self.session, name, key, 1)?
            .pop())
    }

    fn has_decided(&self, name: &str) -> Result<bool> {
        self.ledger.facts().has_decided(self.session, name)
    }

    fn calls(&self, only_recent: bool) -> Result<Vec<(ToolId, PastCall)>> {
        let is_logged = match &self.gathered.event.kind {
            EventKind::Before(call) => self.earlier_delivery(call)?.is_some(),
            _ => true,
        };
        let except = Some(self.call_id).filter(|id| is_logged && !id.is_empty());
        let calls = if only_recent {
            self.ledger
                .calls()
                .recent(self.session, except, self.holds_lock)?
        } else {
            self.ledger.calls().all(self.session, except)?
        };
        Ok(calls
            .into_iter()
            .map(|call| (ToolId::parse(&call.tool), call))
            .collect())
    }

    fn kept_as(&self, limit: &Limit) -> Result<String> {
        ensure!(self.is_started || !limit.is_total(), Unstarted);
        sums::kept_as(self.gathered.policy, self.sums()?, limit)
    }

    fn used(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        self.ledger.sums().used(limit, key, since)
    }

    fn held(&self, limit: &str, key: &str, since: Option<Time>) -> Result<Decimal> {
        let Some(call) = self.gathered.event.call() else {
            return self.ledger.sums().held(limit, key, since, &|_| false, &[]);
        };
        let own = self.gathered.call_key(call);
        let is_own = |request: &Request| {
            request.is_about(&own.fingerprints) && self.requests.may_share(&own, request)
        };
        self.ledger
            .sums()
            .held(limit, key, since, &is_own, &own.fingerprints)
    }

    fn session(&self) -> &str {
        self.session
    }
}
