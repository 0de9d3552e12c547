//! Who holds a token. A token is random, so its SHA-256 is all that is kept.

use anyhow::Result;
use hookgate_core::{Person, Step, StepKind, Time, text};
use serde::Deserialize;

use super::decisions::record_decision;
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
    /// A token for metrics reads `/metrics`, and nothing else.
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

pub struct Tokens<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Tokens<'_> {
    pub fn find(&self, digest: &str) -> Result<Option<Token>> {
        self.ledger.row(
            &format!("SELECT {COLUMNS} FROM approvers WHERE token_digest = ?1"),
            cells![digest],
        )
    }

    pub fn all(&self) -> Result<Vec<Token>> {
        self.ledger.rows(
            &format!("SELECT {COLUMNS} FROM approvers ORDER BY name"),
            &[],
        )
    }

    /// Adds a token in place of any earlier token of that name.
    pub fn add(
        &self,
        name: &str,
        digest: &str,
        roles: &[String],
        is_for_metrics: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO approvers (name, token_digest, at, roles, is_for_metrics) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (name) DO UPDATE SET token_digest = ?2, at = ?3, roles = ?4, is_for_metrics = ?5";
        let (at, roles) = (
            self.ledger.now()?.timestamp_millis(),
            serde_json::to_string(roles)?,
        );
        self.ledger.execute(
            sql,
            cells![name, digest, at, roles, i64::from(is_for_metrics)],
        )
    }

    /// Removes a person's token, and withdraws that person's unused approvals. Returns the names of the requests that
    /// lost an approval.
    pub fn revoke(&self, name: &str) -> Result<Vec<String>> {
        let mut tokens = self.all()?;
        tokens.retain(|token| Person::is_same(&token.name, name));
        anyhow::ensure!(
            !tokens.is_empty(),
            "there is no approver named {name}. Run `hookgate-inbox token list`."
        );
        let mut withdrawn = Vec::new();
        // The token goes last, so that after a failure this can be run again.
        for pending in self
            .ledger
            .requests()
            .select("r.is_open = 1 AND r.kind = 'approval'", &[])?
        {
            let is_hers = |step: &&Step| {
                step.person.roles.is_some() && Person::is_same(&step.person.name, name)
            };
            let Some(approval) = pending.approvals().into_iter().find(is_hers) else {
                continue;
            };
            let step = Step {
                person: approval.person.clone(),
                note: "The token was revoked.".into(),
                ..Step::new(StepKind::Withdrawn, self.ledger.now()?)
            };
            self.ledger
                .requests()
                .with_lock(&pending.name(), |mut request| {
                    if request.state().allows(step.kind) {
                        withdrawn.push(request.name());
                        record_decision(self.ledger, &mut request, step)?;
                    }
                    Ok(())
                })?;
        }
        tokens
            .iter()
            .try_for_each(|token| self.remove(&token.name))?;
        Ok(withdrawn)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.ledger
            .execute("DELETE FROM approvers WHERE name = ?1", cells![name])
    }

    /// Fails unless the database role may decide requests. That role is the only one that may add tokens.
    pub fn may_decide(&self) -> Result<()> {
        self.ledger.may_add_to("approvers")
    }
}
