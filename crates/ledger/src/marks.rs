//! Small named values that the gate keeps for a session.

use anyhow::Result;

use super::{Ledger, cells};

pub struct Marks<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Marks<'_> {
    pub fn get(&self, session: &str, name: &str) -> Result<Option<String>> {
        let row = self.ledger.row(
            "SELECT value FROM marks WHERE session = ?1 AND name = ?2",
            cells![session, name],
        )?;
        Ok(row.map(|(value,)| value))
    }

    pub fn set(&self, session: &str, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO marks (session, name, value) VALUES (?1, ?2, ?3)
                   ON CONFLICT (session, name) DO UPDATE SET value = excluded.value";
        self.ledger.execute(sql, cells![session, name, value])
    }

    /// Clears the marks whose names start this way.
    pub fn clear(&self, session: &str, start: &str) -> Result<()> {
        self.ledger.execute(
            "DELETE FROM marks WHERE session = ?1 AND name LIKE ?2",
            cells![session, format!("{start}%")],
        )
    }
}
