//! The queue: calls that wait for a person, and cases.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use hookgate_core::text::brief;
use hookgate_core::{HeldCall, Request, RequestDetail, RequestKind, Step, Time};
use serde_json::Value;

use super::chain::REQUESTS;
use super::{Ledger, cells, damaged, steps, time};

const COLUMNS: &str = "r.id, r.at, r.session, r.kind, r.fingerprint, r.rule, r.detail";
type Row = (i64, i64, String, RequestKind, String, String, String);

fn request_of(cells: Vec<Value>) -> serde_json::Result<Request> {
    let (id, at, session, kind, fingerprint, rule, detail): Row =
        serde_json::from_value(cells.into())?;
    Ok(Request {
        id,
        at: time(at),
        session,
        kind,
        fingerprint,
        rule,
        detail: serde_json::from_str(&detail)?,
        steps: Vec::new(),
    })
}

pub struct Requests<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Requests<'_> {
    /// Visits the rows of the table `r` that meet the condition, oldest first, each with its steps.
    pub(super) fn each_where(
        &self,
        condition: &str,
        parameters: &[Value],
        visit: &mut dyn FnMut(Request) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {COLUMNS}, {} FROM requests r LEFT JOIN steps s ON s.request = r.id WHERE {condition} ORDER BY r.id, s.id",
            steps::COLUMNS
        );
        let mut current: Option<Request> = None;
        self.ledger
            .store
            .query(&sql, parameters, &mut |mut cells| {
                let step =
                    steps::step_of(cells.split_off(COLUMNS.split(',').count())).map_err(damaged)?;
                current
                    .take_if(|request| cells[0] != request.id)
                    .map(&mut *visit)
                    .transpose()?;
                let mut request = current
                    .take()
                    .map_or_else(|| request_of(cells).map_err(damaged), Ok)?;
                request.steps.extend(step);
                current = Some(request);
                Ok(())
            })?;
        current.map_or(Ok(()), visit)
    }

    pub(super) fn select(&self, condition: &str, parameters: &[Value]) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        self.each_where(condition, parameters, &mut |request| {
            requests.push(request);
            Ok(())
        })?;
        Ok(requests)
    }

    /// The requests, and then the payments that have none and need attention.
    pub fn each(
        &self,
        only_pending: bool,
        visit: &mut dyn FnMut(Request) -> Result<()>,
    ) -> Result<()> {
        let condition = if only_pending {
            "r.is_open = 1"
        } else {
            "1 = 1"
        };
        self.each_where(condition, &[], visit)?;
        for id in self.ledger.payments().without_request()? {
            self.find(id)?.map(&mut *visit).transpose()?;
        }
        Ok(())
    }

    pub fn find(&self, id: i64) -> Result<Option<Request>> {
        match Request::payment_of(id) {
            Some(entry) => self.ledger.payments().as_request(entry),
            None => Ok(self.select("r.id = ?1", cells![id])?.pop()),
        }
    }

    /// Finds a request by the name that people see.
    pub fn named(&self, name: &str) -> Result<Request> {
        let found = self.find(Request::id_of(name).unwrap_or(0))?;
        found.with_context(|| {
            format!(
                "there is no request {}. Run `hookgate approvals list` to see the open ones.",
                brief(name)
            )
        })
    }

    /// The requests with these ids, oldest first, without those that have been removed.
    pub fn by_ids(&self, ids: &[i64]) -> Result<Vec<Request>> {
        let list: String = ids.iter().map(|id| format!(", {id}")).collect();
        let mut requests = self.select(&format!("r.id IN (0{list})"), &[])?;
        for entry in ids.iter().filter_map(|id| Request::payment_of(*id)) {
            requests.extend(self.ledger.payments().as_request(entry)?);
        }
        Ok(requests)
    }

    /// The requests that the session has made or joined.
    pub fn of_session(&self, session: &str) -> Result<Vec<Request>> {
        self.select(
            "r.id IN (SELECT request FROM request_sessions WHERE session = ?1)",
            cells![session],
        )
    }

    pub fn has_joined(&self, session: &str, request: i64) -> Result<bool> {
        let sql = "SELECT request FROM request_sessions WHERE session = ?1 AND request = ?2";
        Ok(self
            .ledger
            .row::<(i64,)>(sql, cells![session, request])?
            .is_some())
    }

    /// The session's decided requests that Claude has not heard of.
    pub fn untold(&self, session: &str) -> Result<Vec<Request>> {
        let condition = "r.id IN (SELECT request FROM request_sessions WHERE session = ?1 AND is_told = 0) AND s.id IS NOT NULL";
        let mut requests = self.select(condition, cells![session])?;
        requests.retain(|request| !request.state().is_open());
        Ok(requests)
    }

    /// Locks a call until the transaction ends, since several sessions may act on one request. Take this lock before
    /// any sum's lock.
    pub fn lock_call(&self, fingerprint: &str) -> Result<()> {
        self.ledger.store.lock(&format!("call {fingerprint}"))
    }

    /// The requests that hold this very call, or that an approver has changed into it: one session's, or all.
    pub fn for_call(
        &self,
        session: Option<&str>,
        fingerprints: &[String; 2],
    ) -> Result<Vec<Request>> {
        // `|| ''` keeps the planner on the few requests with these fingerprints, and off all the requests of the
        // session.
        let condition =
            "r.session || '' = COALESCE(?1, r.session) AND r.kind = 'approval' AND r.id IN (
            SELECT id FROM requests WHERE fingerprint IN (?2, ?3)
            UNION SELECT request FROM steps WHERE fingerprint = ?2)";
        let mut requests =
            self.select(condition, cells![session, fingerprints[0], fingerprints[1]])?;
        requests.retain(|request| request.is_about(fingerprints));
        Ok(requests)
    }

    pub fn open_case(&self, session: &str, rule: &str) -> Result<Option<Request>> {
        let condition =
            "r.session = ?1 AND r.fingerprint = ?2 AND r.kind = 'case' AND s.id IS NULL";
        Ok(self.select(condition, cells![session, rule])?.pop())
    }

    /// The calls that were held in the same session, up to this many on either side.
    pub fn neighbours(&self, request: &Request, count: usize) -> Result<Vec<Request>> {
        let side = |operator, order| {
            format!(
                "SELECT id FROM (SELECT id FROM requests WHERE session = ?1 AND kind = 'approval' AND id {operator} ?2
                 ORDER BY id {order} LIMIT ?3) side"
            )
        };
        let condition = format!("r.id IN ({} UNION {})", side("<", "DESC"), side(">", "ASC"));
        self.select(&condition, cells![request.session, request.id, count])
    }

    /// The last few requests and cases of the same session, or about the same customer or order. However many those
    /// are, the last few that a person has refused or lowered are among them.
    pub fn related(&self, request: &Request) -> Result<Vec<Request>> {
        let latest = |table: &str, id: &str, column: &str| {
            let last = |condition: &str| {
                format!(
                    "SELECT * FROM (SELECT n.{id} FROM {table} n WHERE n.{column} = ?1 {condition} ORDER BY n.{id} DESC LIMIT 10) last"
                )
            };
            let is_refused = format!(
                "AND EXISTS (SELECT 1 FROM steps WHERE request = n.{id} AND (kind IN ('rejected', 'revoked') OR fingerprint IS NOT NULL))"
            );
            format!("r.id IN ({} UNION {})", last(""), last(&is_refused))
        };
        let mut related = self.select(
            &latest("request_sessions", "request", "session"),
            cells![request.session],
        )?;
        for topic in &request.detail.topics {
            related
                .extend(self.select(&latest("request_topics", "request", "topic"), cells![topic])?);
        }
        related.retain(|other| other.id != request.id);
        related.sort_by_key(|other| other.id);
        related.dedup_by_key(|other| other.id);
        Ok(related)
    }

    pub fn add(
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
        let id = self.ledger.chain().write(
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
            .try_for_each(|topic| self.ledger.execute(sql, cells![topic, request]))
    }

    pub(super) fn write_step(&self, request: i64, step: &Step) -> Result<()> {
        steps::insert(self.ledger, request, step)?;
        step.change
            .iter()
            .try_for_each(|change| self.add_topics(request, &change.call))
    }

    /// Call this within the transaction in which the request was read. `told` is the session that already knows of the
    /// step, because the gate takes the step on that session's own call.
    pub fn add_step(&self, request: &mut Request, step: Step, told: Option<&str>) -> Result<()> {
        self.write_step(request.id, &step)?;
        let at = step.at.timestamp_millis();
        request.steps.push(step);
        let is_pending = request.state().is_pending();
        self.ledger.execute(
            "UPDATE requests SET is_open = ?2, waiting_since = ?3 WHERE id = ?1",
            cells![request.id, i64::from(is_pending), is_pending.then_some(at)],
        )?;
        self.ledger.execute(
            "UPDATE request_sessions SET is_told = 0 WHERE request = ?1",
            cells![request.id],
        )?;
        told.map_or(Ok(()), |session| self.set_told(session, request.id, true))
    }

    /// Runs `work` on the request as it stands, while no gate and no other person can change it.
    pub fn with_lock<T>(&self, name: &str, work: impl FnOnce(Request) -> Result<T>) -> Result<T> {
        let request = self.named(name)?;
        self.ledger.transaction(&request.session, || {
            self.lock_call(&request.fingerprint)?;
            let changed = self
                .named(name)?
                .change()
                .map(|change| self.lock_call(&change.fingerprint));
            changed.transpose()?;
            work(self.named(name)?)
        })
    }

    /// Notes whether the session has heard where the request stands. The session also joins the request, if it had not.
    pub fn set_told(&self, session: &str, request: i64, is_told: bool) -> Result<()> {
        let sql = "INSERT INTO request_sessions VALUES (?1, ?2, ?3) ON CONFLICT (session, request) DO UPDATE SET is_told = ?3";
        self.ledger
            .execute(sql, cells![session, request, i64::from(is_told)])
    }

    /// Up to `limit` requests and payments that have waited since `cutoff` or longer. Each wait is given to one
    /// caller, once.
    pub fn take_overdue(&self, cutoff: Time, limit: usize) -> Result<Vec<i64>> {
        let (cutoff, mut taken) = (cutoff.timestamp_millis(), Vec::new());
        for (table, column) in [("requests", "id"), ("payments", "entry")] {
            let id_of = |id| {
                if table == "payments" {
                    Request::id_for_payment(id)
                } else {
                    id
                }
            };
            let sql = format!(
                "SELECT {column} FROM {table} WHERE waiting_since <= ?1 ORDER BY waiting_since LIMIT ?2"
            );
            for (id,) in self
                .ledger
                .rows::<(i64,)>(&sql, cells![cutoff, limit - taken.len()])?
            {
                let sql = format!(
                    "UPDATE {table} SET waiting_since = NULL WHERE {column} = ?1 AND waiting_since <= ?2 RETURNING {column}"
                );
                taken.extend(
                    self.ledger
                        .row::<(i64,)>(&sql, cells![id, cutoff])?
                        .map(|(id,)| id_of(id)),
                );
            }
        }
        Ok(taken)
    }
}
