//! Writing to the queue: a new request, and each step of its life.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Entry, Kind, Ledger, cells, time};
use crate::model::{
    Change, HeldCall, Hold, Person, Request, RequestDetail, RequestKind, Step, StepKind, Time,
};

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
        let sql = "INSERT INTO requests (at, session, kind, fingerprint, rule, detail, is_open, is_told, waiting_since)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1, 0, ?1) RETURNING id";
        let (at, json) = (now.timestamp_millis(), serde_json::to_string(detail)?);
        let row = self.row(sql, cells![at, session, kind, fingerprint, rule, json])?;
        let (id,): (i64,) = row.context("the ledger did not keep the request. Retry.")?;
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

    /// Within a transaction on the request's session, in which the request was read.
    pub fn add_step(&self, request: &mut Request, step: Step) -> Result<()> {
        let detail = serde_json::to_string(&Detail {
            roles: step.person.roles.clone(),
            change: step.change.clone(),
            shown: step.shown.clone(),
        })?;
        let (at, fingerprint) = (
            step.at.timestamp_millis(),
            step.change.as_ref().map(|change| &change.fingerprint),
        );
        self.execute(
            "INSERT INTO steps (request, at, kind, person, note, entry, fingerprint, detail)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            cells![
                request.id,
                at,
                step.kind,
                step.person.name,
                step.note,
                step.entry,
                fingerprint,
                detail
            ],
        )?;
        if let Some(change) = &step.change {
            self.add_topics(request.id, &change.call)?;
        }
        // Claude knows what the gate does, since the gate answers it.
        request.is_told = step.person.name.is_empty();
        request.steps.push(step);
        let is_pending = request.standing().is_pending();
        self.execute(
            "UPDATE requests SET is_open = ?2, is_told = ?3, waiting_since = ?4 WHERE id = ?1",
            cells![
                request.id,
                i64::from(is_pending),
                i64::from(request.is_told),
                is_pending.then_some(at)
            ],
        )
    }

    /// The same for a person's step, which is logged too.
    pub fn add_decision(&self, request: &mut Request, step: Step) -> Result<()> {
        let verdict = step
            .kind
            .verdict()
            .context("only the gate takes that step")?;
        let mut entry = Entry {
            tool: request.detail.tool.clone(),
            rule: request.rule.clone(),
            reason: step.note.clone(),
            ..Entry::new(Kind::Decision, verdict, &request.session, step.at)
        };
        (entry.detail.request, entry.detail.person) =
            (Some(request.id), Some(step.person.name.clone()));
        if let Some(used) = request
            .last_use()
            .filter(|_| request.standing().outcome.is_some())
        {
            (entry.kind, entry.rule) = (Kind::Result, SETTLED.into());
            entry.detail.result = Some(step.note.clone())
                .filter(|note| !note.is_empty())
                .into();
            if let Some(start) = used.entry.map(|id| self.entry(id)).transpose()?.flatten() {
                (entry.start, entry.call_id, entry.fingerprint) =
                    (Some(start.id), start.call_id, start.fingerprint);
            }
            if let (StepKind::NeverRan, Some(start)) = (step.kind, used.entry) {
                self.release(None, start)?;
            }
        }
        self.add_step(request, step)?;
        entry.detail.input = request.call().input.clone();
        self.record(&entry).map(drop)
    }

    pub fn mark_told(&self, id: i64) -> Result<()> {
        self.execute("UPDATE requests SET is_told = 1 WHERE id = ?1", cells![id])
    }

    /// Up to `limit` requests that have waited since `cutoff` or longer. Each wait is given to one caller, once.
    pub fn take_overdue(&self, cutoff: Time, limit: usize) -> Result<Vec<i64>> {
        let (cutoff, mut taken) = (cutoff.timestamp_millis(), Vec::new());
        let sql =
            "SELECT id FROM requests WHERE waiting_since <= ?1 ORDER BY waiting_since LIMIT ?2";
        for (id,) in self.rows::<(i64,)>(sql, cells![cutoff, limit])? {
            let sql = "UPDATE requests SET waiting_since = NULL WHERE id = ?1 AND waiting_since <= ?2 RETURNING id";
            taken.extend(self.row::<(i64,)>(sql, cells![id, cutoff])?.map(|(id,)| id));
        }
        Ok(taken)
    }
}
