//! Reading the queue: calls that wait for a person, and cases.

use anyhow::{Context, Result};
use hookgate_core::text::brief;
use hookgate_core::{Request, RequestKind};
use serde_json::Value;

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

impl Ledger {
    /// Those of the table `r` that meet the condition, oldest first, each with its steps.
    pub(super) fn each_request_where(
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
        self.store.query(&sql, parameters, &mut |mut cells| {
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

    pub(super) fn requests(&self, condition: &str, parameters: &[Value]) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        self.each_request_where(condition, parameters, &mut |request| {
            requests.push(request);
            Ok(())
        })?;
        Ok(requests)
    }

    /// The requests, and then the payments that have none and need attention.
    pub fn each_request(
        &self,
        only_pending: bool,
        visit: &mut dyn FnMut(Request) -> Result<()>,
    ) -> Result<()> {
        let condition = if only_pending {
            "r.is_open = 1"
        } else {
            "1 = 1"
        };
        self.each_request_where(condition, &[], visit)?;
        for id in self.open_payments()? {
            self.find_request(id)?.map(&mut *visit).transpose()?;
        }
        Ok(())
    }

    pub fn find_request(&self, id: i64) -> Result<Option<Request>> {
        match Request::payment_of(id) {
            Some(entry) => self.payment(entry),
            None => Ok(self.requests("r.id = ?1", cells![id])?.pop()),
        }
    }

    /// By the name that people see.
    pub fn request(&self, name: &str) -> Result<Request> {
        let found = self.find_request(Request::id_of(name).unwrap_or(0))?;
        found.with_context(|| {
            format!(
                "there is no request {}. Run `hookgate approvals list` to see the open ones.",
                brief(name)
            )
        })
    }

    /// Those that the session has made or joined.
    pub fn requests_of(&self, session: &str) -> Result<Vec<Request>> {
        self.requests(
            "r.id IN (SELECT request FROM request_sessions WHERE session = ?1)",
            cells![session],
        )
    }

    pub fn has_joined(&self, session: &str, request: i64) -> Result<bool> {
        let sql = "SELECT request FROM request_sessions WHERE session = ?1 AND request = ?2";
        Ok(self.row::<(i64,)>(sql, cells![session, request])?.is_some())
    }

    /// The session's decided requests that Claude has not heard of.
    pub fn untold_requests(&self, session: &str) -> Result<Vec<Request>> {
        let condition = "r.id IN (SELECT request FROM request_sessions WHERE session = ?1 AND is_told = 0) AND s.id IS NOT NULL";
        let mut requests = self.requests(condition, cells![session])?;
        requests.retain(|request| !request.state().is_open());
        Ok(requests)
    }

    /// Until the transaction ends, since several sessions may act on one request. Take it before any sum's lock.
    pub fn lock_call(&self, fingerprint: &str) -> Result<()> {
        self.store.lock(&format!("call {fingerprint}"))
    }

    /// The requests that hold this very call, or that an approver has changed into it: one session's, or all.
    pub fn requests_for(
        &self,
        session: Option<&str>,
        fingerprints: &[String; 2],
    ) -> Result<Vec<Request>> {
        // `|| ''` keeps the planner on these few, and off all the requests of that session.
        let condition =
            "r.session || '' = COALESCE(?1, r.session) AND r.kind = 'approval' AND r.id IN (
            SELECT id FROM requests WHERE fingerprint IN (?2, ?3)
            UNION SELECT request FROM steps WHERE fingerprint = ?2)";
        let mut requests =
            self.requests(condition, cells![session, fingerprints[0], fingerprints[1]])?;
        requests.retain(|request| request.is_about(fingerprints));
        Ok(requests)
    }

    pub fn open_case(&self, session: &str, rule: &str) -> Result<Option<Request>> {
        let condition =
            "r.session = ?1 AND r.fingerprint = ?2 AND r.kind = 'case' AND s.id IS NULL";
        Ok(self.requests(condition, cells![session, rule])?.pop())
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
        self.requests(&condition, cells![request.session, request.id, count])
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
        let mut related = self.requests(
            &latest("request_sessions", "request", "session"),
            cells![request.session],
        )?;
        for topic in &request.detail.topics {
            related.extend(
                self.requests(&latest("request_topics", "request", "topic"), cells![topic])?,
            );
        }
        related.retain(|other| other.id != request.id);
        related.sort_by_key(|other| other.id);
        related.dedup_by_key(|other| other.id);
        Ok(related)
    }
}
