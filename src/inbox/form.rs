//! What a visitor sends from a request's page.

use anyhow::{Context, Result, ensure};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::access::Visitor;
use super::request::ACTIONS;
use crate::model::money::Unit;
use crate::model::text::brief;
use crate::model::{Request, StepKind};
use crate::queue::{Choice, Queue, amount_field};

/// What they have typed. It is shown again after a refusal or a sign-in, so that nothing is lost.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub note: String,
    /// In major units.
    pub amount: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sent {
    pub key: String,
    action: String,
    version: Option<String>,
    #[serde(flatten)]
    pub draft: Draft,
}

impl Sent {
    pub fn kind(&self) -> Option<StepKind> {
        ACTIONS
            .iter()
            .find(|(value, ..)| *value == self.action)
            .map(|(_, kind, _)| *kind)
    }

    /// The second press of a double click finds its work done, and succeeds.
    pub fn carry_out(
        &self,
        kind: StepKind,
        visitor: &Visitor,
        queue: &Queue,
        request: &Request,
    ) -> Result<()> {
        let lowered = self.lowered(kind, request)?;
        let choice = Choice {
            kind,
            person: visitor.person.clone(),
            note: self.draft.note.trim().into(),
            set: lowered
                .iter()
                .map(|(field, value)| (field.clone(), value.to_string()))
                .collect(),
            version: self.version.clone(),
        };
        queue
            .decide(&request.name(), choice)
            .map(drop)
            .or_else(|refusal| {
                let request = queue.ledger.request(&request.name())?;
                let changed = request.steps.iter().rposition(|step| step.change.is_some());
                let mut steps = request.steps[changed.unwrap_or(0)..].iter();
                let last = steps.rfind(|step| step.person.name == visitor.person.name);
                let amount = request.call().amount().map(|amount| amount.value);
                let is_done = last
                    .is_some_and(|step| step.kind == kind && step.note == self.draft.note.trim())
                    && lowered.is_none_or(|(_, value)| Some(value) == amount);
                if is_done { Ok(()) } else { Err(refusal) }
            })
    }

    /// The field to lower, and its value in the call's own units.
    fn lowered(&self, kind: StepKind, request: &Request) -> Result<Option<(String, Decimal)>> {
        let typed = self.draft.amount.trim();
        if typed.is_empty() || kind != StepKind::Approved {
            return Ok(None);
        }
        let field = amount_field(request).zip(request.call().amount());
        let (field, amount) =
            field.context("this call has no one amount to lower. Leave the amount empty.")?;
        let most = Unit::major(&amount.unit.currency).max_decimals();
        let is_plain = |major: &Decimal| most.is_none_or(|most| major.scale() <= most);
        let major = Decimal::from_str_exact(typed).ok().filter(is_plain);
        let major = major.with_context(|| {
            format!(
                "`{}` is no amount. Write it without thousands marks, as {} stands for {amount}.",
                brief(typed),
                amount.major()
            )
        })?;
        ensure!(
            major <= amount.major(),
            "the amount can only be lowered, and {typed} is more than {amount}. Nothing changed."
        );
        Ok(Some((field, amount.unit.to_own(major))))
    }
}
