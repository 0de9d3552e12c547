//! Who holds a token. A token is random, so its SHA-256 is all that is kept.

use anyhow::Result;
use serde::Deserialize;

use super::{Ledger, cells};
use crate::model::{Person, Time, text};

const COLUMNS: &str = "name, at, roles, is_for_metrics";

#[derive(Deserialize)]
pub struct Token {
    pub name: String,
    #[serde(with = "chrono::serde::ts_milliseconds")]
    #[cfg_attr(not(feature = "inbox"), expect(dead_code))]
    pub at: Time,
    #[serde(deserialize_with = "super::from_json_text")]
    pub roles: Vec<String>,
    is_for_metrics: i64,
}

impl Token {
    /// It reads `/metrics`, and nothing else.
    pub fn is_for_metrics(&self) -> bool {
        self.is_for_metrics != 0
    }

    pub fn approver(self) -> Option<Person> {
        (!self.is_for_metrics()).then_some(Person {
            name: self.name,
            roles: Some(self.roles),
        })
    }

    pub fn digest(token: &str) -> String {
        text::digest(token.trim())
    }
}

impl Ledger {
    pub fn token(&self, digest: &str) -> Result<Option<Token>> {
        self.row(
            &format!("SELECT {COLUMNS} FROM approvers WHERE token_digest = ?1"),
            cells![digest],
        )
    }
}

#[cfg(feature = "inbox")]
impl Ledger {
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.rows(
            &format!("SELECT {COLUMNS} FROM approvers ORDER BY name"),
            &[],
        )
    }

    /// In place of any earlier one of that name.
    pub fn add_token(
        &self,
        name: &str,
        digest: &str,
        roles: &[String],
        is_for_metrics: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO approvers (name, token_digest, at, roles, is_for_metrics) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (name) DO UPDATE SET token_digest = ?2, at = ?3, roles = ?4, is_for_metrics = ?5";
        let (at, roles) = (
            self.now()?.timestamp_millis(),
            serde_json::to_string(roles)?,
        );
        self.execute(
            sql,
            cells![name, digest, at, roles, i64::from(is_for_metrics)],
        )
    }

    pub fn revoke_token(&self, name: &str) -> Result<()> {
        let removed = self.row::<(String,)>(
            "DELETE FROM approvers WHERE name = ?1 RETURNING name",
            cells![name],
        )?;
        anyhow::ensure!(
            removed.is_some(),
            "there is no approver named {name}. Run `hookgate-inbox token list`."
        );
        Ok(())
    }

    /// Only the role that may decide may also manage tokens.
    pub fn may_decide(&self) -> Result<()> {
        self.may_add_to("approvers")
    }
}
