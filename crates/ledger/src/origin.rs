//! Whether a ledger's totals can be trusted. An empty ledger may stand where a full one was, so only a person starts a
//! ledger. A shared ledger may have been restored, so each machine notes the last link that it has written.

use std::path::PathBuf;

use anyhow::{Result, bail};
use hookgate_host::store;
use serde::{Deserialize, Serialize};

use super::sqlite::{Loss, Lost};
use super::{Ledger, cells};

/// A ledger that was in use before its policy had totals needs no start.
const WAS_USED: &str = "EXISTS (SELECT 1 FROM log) OR EXISTS (SELECT 1 FROM amounts)";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Started,
    Unstarted,
    Restored,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    /// The `at` of the ledger's origin. A later origin means that a person has accepted what was lost.
    since: i64,
    link: i64,
    hash: String,
}

/// Where this machine keeps its note on a shared ledger.
pub struct NoteFile {
    pub file: PathBuf,
    /// The `at` of the ledger's origin, which is known once the ledger has been found whole.
    pub since: std::cell::Cell<Option<i64>>,
}

impl NoteFile {
    /// A note that is behind raises no alarm, so a failure here costs nothing.
    pub fn raise(&self, link: i64, hash: String) {
        let note = self.since.get().map(|since| Note { since, link, hash });
        let _ = note.map(|note| store::write(&self.file, &note));
    }
}

#[derive(Debug)]
pub struct Unstarted;

impl std::error::Error for Unstarted {}

impl std::fmt::Display for Unstarted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(
            "the policy keeps totals, and no ledger has been started for them here, so what was paid before is unknown. \
             Ask the user to put the earlier ledger back, or to point HOOKGATE_STATE_DIR or HOOKGATE_LEDGER at it. \
             To count from zero, they run `hookgate ledger create`.",
        )
    }
}

pub struct Origin<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Origin<'_> {
    /// The state is `None` until a gate or a person has set it.
    pub(super) fn state(&self) -> Result<Option<State>> {
        let note: Note = self
            .ledger
            .note
            .as_ref()
            .and_then(|note| store::read(&note.file))
            .unwrap_or_default();
        let sql = format!(
            "SELECT state, at, place, {}, COALESCE((SELECT hash FROM chain WHERE id = ?1), '') FROM origin",
            self.ledger.store.place()
        );
        let row = self
            .ledger
            .row::<(State, i64, String, String, String)>(&sql, cells![note.link])?;
        let (state, since, is_in_place, hash) = match row {
            Some((state, since, then, now, hash)) => (state, since, then == now, hash),
            None => return Ok(None),
        };
        let is_behind = since <= note.since && hash != note.hash;
        if state == State::Started && (is_behind || !is_in_place) {
            // The state is stored so that machines with no note stop too. This machine stops even if the update fails.
            let _ = self.ledger.execute(
                "UPDATE origin SET state = 'restored' WHERE at = ?1",
                cells![since],
            );
            return Ok(Some(State::Restored));
        }
        self.ledger
            .note
            .iter()
            .for_each(|note| note.since.set(Some(since)));
        Ok(Some(state))
    }

    /// Fails if a shared ledger has been restored.
    pub fn is_started(&self) -> Result<bool> {
        match self.state()? {
            Some(State::Restored) => bail!(Lost {
                name: "in PostgreSQL".into(),
                loss: Loss::Restored
            }),
            Some(state) => Ok(state == State::Started),
            None => Ok(self
                .ledger
                .row::<(i64,)>(&format!("SELECT CAST(1 AS BIGINT) WHERE {WAS_USED}"), &[])?
                .is_some()),
        }
    }

    /// A gate asks this in place of `is_started`, before it writes. The answer is stored, so that what the gate goes on
    /// to log cannot make an empty ledger look started.
    pub fn is_started_for_gate(&self, has_totals: bool) -> Result<bool> {
        match self.state()? {
            Some(State::Started) => return Ok(true),
            Some(_) => {}
            None => self.ledger.execute(
                &format!(
                    "INSERT INTO origin VALUES (1, CASE WHEN ?1 = 0 OR {WAS_USED} THEN 'started'
                     ELSE 'unstarted' END, 0, {}) ON CONFLICT DO NOTHING",
                    self.ledger.store.place()
                ),
                cells![i64::from(has_totals)],
            )?,
        }
        self.is_started()
    }

    /// Starts the ledger. Returns false if it had been started before.
    pub fn start(&self) -> Result<bool> {
        let is_new = !self.is_started()?;
        if is_new {
            self.ledger.transaction("", || self.trust_from_now())?;
        }
        Ok(is_new)
    }

    /// Marks the ledger as started at this moment. Call this within a transaction.
    pub(super) fn trust_from_now(&self) -> Result<()> {
        let sql = format!(
            "INSERT INTO origin VALUES (1, 'started', ?1, {})
             ON CONFLICT (id) DO UPDATE SET state = excluded.state, at = excluded.at, place = excluded.place",
            self.ledger.store.place()
        );
        self.ledger
            .execute(&sql, cells![self.ledger.now()?.timestamp_millis()])
    }
}
