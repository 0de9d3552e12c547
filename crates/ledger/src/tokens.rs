//! Who holds a token. A token is random, so its SHA-256 is all that is kept.

use anyhow::Result;
use hookgate_core::{Person, Step, StepKind, Time, text};
use serde::Deserialize;

use super::{Ledger, cells};

const COLUMNS: &str = "name, at, roles, is_for_metrics";

#[derive(Deserialize)]
pub struct Token {
    pub name: String,
    #[serde(with = "chrono::serde::ts_milliseconds")]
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

    /// Also withdraws that person's approvals which have not been used. Gives the names of their requests.
    pub fn revoke_token(&self, name: &str) -> Result<Vec<String>> {
        let mut tokens = self.tokens()?;
        tokens.retain(|token| Person::is_same(&token.name, name));
        anyhow::ensure!(
            !tokens.is_empty(),
            "there is no approver named {name}. Run `hookgate-inbox token list`."
        );
        let mut withdrawn = Vec::new();
        // The token goes last, so that after a failure this can be run again.
        for pending in self.requests("r.is_open = 1 AND r.kind = 'approval'", &[])? {
            let is_hers = |step: &&Step| {
                step.person.roles.is_some() && Person::is_same(&step.person.name, name)
            };
            let Some(approval) = pending.approvals().into_iter().find(is_hers) else {
                continue;
            };
            let step = Step {
                person: approval.person.clone(),
                note: "The token was revoked.".into(),
                ..Step::new(StepKind::Withdrawn, self.now()?)
            };
            self.with_request(&pending.name(), |mut request| {
                if request.state().allows(step.kind) {
                    withdrawn.push(request.name());
                    self.add_decision(&mut request, step)?;
                }
                Ok(())
            })?;
        }
        tokens
            .iter()
            .try_for_each(|token| self.remove_token(&token.name))?;
        Ok(withdrawn)
    }

    pub fn remove_token(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM approvers WHERE name = ?1", cells![name])
    }

    /// Only the role that may decide may also manage tokens.
    pub fn may_decide(&self) -> Result<()> {
        self.may_add_to("approvers")
    }
}
