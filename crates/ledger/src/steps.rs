//! Writing to the queue: a new request, and each step of its life.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use hookgate_core::{
    Change, HeldCall, Hold, Person, Request, RequestDetail, RequestKind, Step, StepKind, Time,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chain::{REQUESTS, STEPS};
use super::{Entry, EntryKind, Ledger, cells, time};

pub(super) const COLUMNS: &str = "s.kind, s.at, s.person, s.note, s.entry, s.detail";
/// The rule that a result is logged under when a person or a harness has given it.
const SETTLED: &str = "hookgate-settled";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Detail {
    #[serde(skip_serializing_if = "Option::is_none")]
    roles: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shown: Option<Vec<Hold>>,
}

/// `None` for the empty side of a join.
pub(super) fn step_of(cells: Vec<Value>) -> serde_json::Result<Option<Step>> {
    if cells[0].is_null() {
        return Ok(None);
    }
    let (kind, at, name, note, entry, detail): (_, _, _, _, _, String) =
        serde_json::from_value(cells.into())?;
    let Detail {
        roles,
        change,
        shown,
    } = serde_json::from_str(&detail)?;
    Ok(Some(Step {
        kind,
        at: time(at),
        person: Person { name, roles },
        note,
        entry,
        change,
        shown,
    }))
}

impl Ledger {
    pub fn enqueue(
        &self,
        session: &str,
        kind: RequestKind,
        fingerprint: &str,
        rule: &str,
        detail: &RequestDetail,
        now: Time,
    ) -> Result<i64> {
        let sql = "INSERT INTO requests (at, session, kind, fingerprint, rule, detail, is_open, waiting_since)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1, ?1)";
        let (at, json) = (now.timestamp_millis(), serde_json::to_string(detail)?);
        let id = self.write_chained(
            &REQUESTS,
            sql,
            cells![at, session, kind, fingerprint, rule, json],
        )?;
        let id = id.context("the ledger did not keep the request. Retry.")?;
        self.set_told(session, id, false)?;
        self.add_topics(id, &detail.call).map(|()| id)
    }

    fn add_topics(&self, request: i64, call: &HeldCall) -> Result<()> {
        let topics: BTreeSet<_> = call.charges.iter().map(|charge| &charge.key).collect();
        let sql =
            "INSERT INTO request_topics (topic, request) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        topics
            .iter()
            .try_for_each(|topic| self.execute(sql, cells![topic, request]))
    }

    pub(super) fn write_step(&self, request: i64, step: &Step) -> Result<()> {
        let detail = serde_json::to_string(&Detail {
            roles: step.person.roles.clone(),
            change: step.change.clone(),
            shown: step.shown.clone(),
        })?;
        let (at, fingerprint) = (
            step.at.timestamp_millis(),
            step.change.as_ref().map(|change| &change.fingerprint),
        );
        self.write_chained(
            &STEPS,
            "INSERT INTO steps (request, at, kind, person, note, entry, fingerprint, detail)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            cells![
                request,
                at,
                step.kind,
                step.person.name,
                step.note,
                step.entry,
                fingerprint,
                detail
            ],
        )?;
        step.change
            .iter()
            .try_for_each(|change| self.add_topics(request, &change.call))
    }

    /// Within the transaction in which the request was read. `told` is the session that knows of the step, since
    /// the gate takes it on that session's own call.
    pub fn add_step(&self, request: &mut Request, step: Step, told: Option<&str>) -> Result<()> {
        self.write_step(request.id, &step)?;
        let at = step.at.timestamp_millis();
        request.steps.push(step);
        let is_pending = request.state().is_pending();
        self.execute(
            "UPDATE requests SET is_open = ?2, waiting_since = ?3 WHERE id = ?1",
            cells![request.id, i64::from(is_pending), is_pending.then_some(at)],
        )?;
        self.execute(
            "UPDATE request_sessions SET is_told = 0 WHERE request = ?1",
            cells![request.id],
        )?;
        told.map_or(Ok(()), |session| self.set_told(session, request.id, true))
    }

    /// Runs `work` on the request as it stands, while no gate and no other person can change it.
    pub fn with_request<T>(
        &self,
        name: &str,
        work: impl FnOnce(Request) -> Result<T>,
    ) -> Result<T> {
        let request = self.request(name)?;
        self.transaction(&request.session, || {
            self.lock_call(&request.fingerprint)?;
            let changed = self
                .request(name)?
                .change()
                .map(|change| self.lock_call(&change.fingerprint));
            changed.transpose()?;
            work(self.request(name)?)
        })
    }

    /// Adds a person's step, and logs it.
    pub fn add_decision(&self, request: &mut Request, step: Step) -> Result<()> {
        let verdict = step
            .kind
            .verdict()
            .context("only the gate takes that step")?;
        let used = request
            .last_use()
            .filter(|_| request.state().outcome.is_some());
        let mut entry = match used
            .and_then(|used| used.entry)
            .map(|id| self.entry(id))
            .transpose()?
            .flatten()
        {
            Some(call) => {
                let was = self.results_of(&call)?.pop().map(|earlier| earlier.verdict);
                call.later_result(verdict, was, step.at)
            }
            None => Entry::new(EntryKind::Decision, verdict, &request.session, step.at),
        };
        (entry.tool, entry.rule, entry.reason) = (
            request.detail.tool.clone(),
            request.rule.clone(),
            step.note.clone(),
        );
        (entry.detail.request, entry.detail.person) =
            (Some(request.id), Some(step.person.name.clone()));
        if used.is_some() {
            (entry.kind, entry.rule) = (EntryKind::Result, SETTLED.into());
            entry.detail.result = Some(step.note.clone())
                .filter(|note| !note.is_empty())
                .into();
        }
        let kind = step.kind;
        match request.kind {
            RequestKind::Payment => request.steps.push(step),
            _ => self.add_step(request, step, None)?,
        }
        entry.detail.input = request.call().input.clone();
        let id = self.record(&entry)?;
        let Some(call) = entry.start else {
            return Ok(());
        };
        self.close_payment(call)?;
        match kind {
            StepKind::NeverRan => self.release(None, call),
            StepKind::Succeeded => self.charge_again(call, id, entry.at),
            _ => Ok(()),
        }
    }

    /// The session also joins the request, if it had not.
    pub fn set_told(&self, session: &str, request: i64, is_told: bool) -> Result<()> {
        let sql = "INSERT INTO request_sessions VALUES (?1, ?2, ?3) ON CONFLICT (session, request) DO UPDATE SET is_told = ?3";
        self.execute(sql, cells![session, request, i64::from(is_told)])
    }
}
