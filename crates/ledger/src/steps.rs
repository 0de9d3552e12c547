//! The rows of the table `steps`: each step of a request's life.

use anyhow::Result;
use hookgate_core::{Change, Hold, Person, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chain::STEPS;
use super::{Ledger, cells, time};

pub(super) const COLUMNS: &str = "s.kind, s.at, s.person, s.note, s.entry, s.detail";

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

/// Reads a step from a row. The empty side of a join gives `None`.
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

pub(super) fn insert(ledger: &Ledger, request: i64, step: &Step) -> Result<()> {
    let detail = serde_json::to_string(&Detail {
        roles: step.person.roles.clone(),
        change: step.change.clone(),
        shown: step.shown.clone(),
    })?;
    let (at, fingerprint) = (
        step.at.timestamp_millis(),
        step.change.as_ref().map(|change| &change.fingerprint),
    );
    ledger.chain().write(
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
    Ok(())
}
