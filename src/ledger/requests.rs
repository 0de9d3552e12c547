//! The queue: calls that wait for a person, and cases.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Entry, Kind, Ledger, cells, time};
use crate::model::text::name_of;
use crate::model::{Decided, Request, RequestDetail, RequestKind, Status, Time, Verdict};

type Row = (
    i64,
    i64,
    String,
    RequestKind,
    String,
    String,
    i64,
    Option<Status>,
    Option<i64>,
    Option<Verdict>,
    Option<String>,
    Option<String>,
);

impl Ledger {
    fn requests(&self, condition: &str, parameters: &[Value]) -> Result<Vec<Request>> {
        let sql = format!(
            "SELECT r.id, r.at, r.session, r.kind, r.rule, r.detail, r.is_told, c.how, d.at, d.verdict, d.person, d.note
             FROM requests r LEFT JOIN decisions d ON d.request = r.id LEFT JOIN closings c ON c.request = r.id WHERE {condition}"
        );
        let request = |(
            id,
            at,
            session,
            kind,
            rule,
            detail,
            is_told,
            closed,
            decided_at,
            verdict,
            by,
            note,
        ): Row| {
            let (by, note) = (by.unwrap_or_default(), note.unwrap_or_default());
            let decided = decided_at.zip(verdict).map(|(at, verdict)| Decided {
                verdict,
                by,
                note,
                at: time(at),
            });
            let status = Status::of(verdict, closed);
            let detail = serde_json::from_str(&detail).map_err(super::damaged)?;
            Ok(Request {
                id,
                at: time(at),
                session,
                kind,
                rule,
                detail,
                status,
                decided,
                is_told: is_told != 0,
            })
        };
        self.rows(&sql, parameters)?
            .into_iter()
            .map(request)
            .collect()
    }

    /// By the name that people see, with or without its prefix.
    pub fn request(&self, name: &str) -> Result<Request> {
        let id = name.trim_start_matches("req-").parse::<i64>().unwrap_or(0);
        let missing = || {
            format!(
                "there is no request {}. Run `hookgate approvals list` to see the open ones.",
                crate::model::text::brief(name)
            )
        };
        self.requests("r.id = ?1", cells![id])?
            .pop()
            .with_context(missing)
    }

    /// Up to `limit` requests after this id, oldest first.
    pub fn queue(&self, only_open: bool, after: i64, limit: i64) -> Result<Vec<Request>> {
        let open = if only_open { "r.is_open = 1 AND " } else { "" };
        self.requests(
            &format!("{open}r.id > ?1 ORDER BY r.id LIMIT ?2"),
            cells![after, limit],
        )
    }

    pub fn requests_of(&self, session: &str) -> Result<Vec<Request>> {
        self.requests("r.session = ?1 ORDER BY r.id", cells![session])
    }

    /// The session's decided requests that Claude has not heard of.
    pub fn untold_requests(&self, session: &str) -> Result<Vec<Request>> {
        self.requests(
            "r.session = ?1 AND r.is_told = 0 AND d.request IS NOT NULL ORDER BY r.id",
            cells![session],
        )
    }

    /// The newest request for this very call, or the newest case under this rule's name.
    pub fn last_request(
        &self,
        session: &str,
        kind: RequestKind,
        fingerprint: &str,
    ) -> Result<Option<Request>> {
        let condition = "r.session = ?1 AND r.fingerprint = ?2 AND r.kind = ?3 ORDER BY r.id";
        Ok(self
            .requests(condition, cells![session, fingerprint, kind])?
            .pop())
    }

    /// The last few rejections in the same session, or about the same customer or order.
    pub fn rejections_near(&self, request: &Request) -> Result<Vec<Request>> {
        let mut rejected = self.requests_of(&request.session)?;
        for topic in &request.detail.topics {
            let condition = "r.id IN (SELECT request FROM request_topics WHERE topic = ?1) AND d.verdict = 'rejected' ORDER BY r.id DESC LIMIT 10";
            rejected.extend(self.requests(condition, cells![topic])?);
        }
        rejected.retain(|other| other.status == Status::Rejected && other.id != request.id);
        rejected.sort_by_key(|other| other.id);
        rejected.dedup_by_key(|other| other.id);
        Ok(rejected)
    }

    pub fn enqueue(
        &self,
        session: &str,
        kind: RequestKind,
        fingerprint: &str,
        rule: &str,
        detail: &RequestDetail,
        now: Time,
    ) -> Result<i64> {
        let sql =
            "INSERT INTO requests (at, session, kind, fingerprint, rule, detail, is_open, is_told)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1, 0) RETURNING id";
        let (at, json) = (now.timestamp_millis(), serde_json::to_string(detail)?);
        let row = self.row(sql, cells![at, session, kind, fingerprint, rule, json])?;
        let (id,): (i64,) = row.context("the ledger did not keep the request. Retry.")?;
        let sums = detail.charges.iter().map(|charge| &charge.key);
        for topic in detail.topics.iter().chain(sums).collect::<BTreeSet<_>>() {
            self.execute(
                "INSERT INTO request_topics (topic, request) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                cells![topic, id],
            )?;
        }
        Ok(id)
    }

    /// Fails if it is closed already, so a grant cannot be used twice.
    pub fn close(&self, id: i64, how: Status, now: Time) -> Result<()> {
        self.execute(
            "INSERT INTO closings (request, at, how) VALUES (?1, ?2, ?3)",
            cells![id, now.timestamp_millis(), how],
        )?;
        self.execute(
            "UPDATE requests SET is_open = 0, is_told = 1 WHERE id = ?1",
            cells![id],
        )
    }

    pub fn mark_told(&self, id: i64) -> Result<()> {
        self.execute("UPDATE requests SET is_told = 1 WHERE id = ?1", cells![id])
    }

    /// Records a person's decision on an open request. Of two at once, the second is refused.
    pub fn decide(
        &self,
        name: &str,
        verdict: Verdict,
        person: &str,
        note: &str,
    ) -> Result<Request> {
        self.transaction(&self.request(name)?.session, || {
            let request = self.request(name)?;
            match (&request.decided, request.status) {
                (_, Status::Open) => {}
                (Some(decided), _) => {
                    bail!(
                        "{} was already {} by {}. Nothing changed.",
                        request.name(),
                        name_of(decided.verdict),
                        crate::model::text::brief(&decided.by)
                    )
                }
                (None, status) => bail!("{} is closed ({}), and needs no decision.", request.name(), name_of(status)),
            }
            let now = self.now()?;
            let sql = "INSERT INTO decisions (request, at, verdict, person, note) VALUES (?1, ?2, ?3, ?4, ?5)";
            self.execute(sql, cells![request.id, now.timestamp_millis(), verdict, person, note])?;
            self.execute("UPDATE requests SET is_open = 0, is_told = 0 WHERE id = ?1", cells![request.id])?;
            let mut entry = Entry {
                tool: request.detail.tool,
                rule: request.rule,
                ..Entry::new(Kind::Decision, verdict, &request.session, now)
            };
            (entry.reason, entry.detail.input) = (note.to_owned(), request.detail.input);
            (entry.detail.request, entry.detail.person) = (Some(request.id), Some(person.to_owned()));
            self.record(&entry)?;
            self.request(name)
        })
    }
}
