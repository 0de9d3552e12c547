//! What a visitor sends from a request's page.

use anyhow::{Context, Result, ensure};
use hookgate_approvals::{Choice, Queue, amount_field};
use hookgate_core::money::{Amount, Unit};
use hookgate_core::text::brief;
use hookgate_core::{Request, StepKind};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::access::Visitor;
use super::draft::Draft;

/// Each button has a value, a step and a label. A request shows the buttons whose step can follow.
pub const ACTIONS: &[(&str, StepKind, &str)] = &[
    ("approve", StepKind::Approved, "Approve"),
    ("reject", StepKind::Rejected, "Reject"),
    ("revoke", StepKind::Revoked, "Revoke the approval"),
    ("succeeded", StepKind::Succeeded, "It succeeded"),
    ("failed", StepKind::Failed, "It failed"),
    ("never-ran", StepKind::NeverRan, "It never ran"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DecisionForm {
    pub key: String,
    action: String,
    version: Option<String>,
    #[serde(flatten)]
    pub draft: Draft,
}

impl DecisionForm {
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
        let decide = || {
            // The state is checked before the amount, since it matters more that someone else has decided first.
            hookgate_core::require_step(request, kind, queue.expiry()?)?;
            let choice = Choice {
                kind,
                person: visitor.person.clone(),
                note: self.draft.note.trim().into(),
                set: self.lowered(kind, request)?.into_iter().collect(),
                version: self.version.clone(),
            };
            queue.decide(&request.name(), choice).map(drop)
        };
        decide().or_else(|refusal| {
            match self.is_done(
                kind,
                visitor,
                &queue.ledger.requests().named(&request.name())?,
            ) {
                true => Ok(()),
                false => Err(refusal),
            }
        })
    }

    /// The work is done if the visitor's last step is this very one, for this very amount.
    fn is_done(&self, kind: StepKind, visitor: &Visitor, request: &Request) -> bool {
        let changed = request.steps.iter().rposition(|step| step.change.is_some());
        let mut steps = request.steps[changed.unwrap_or(0)..].iter();
        let Some(last) = steps.rfind(|step| step.person.name == visitor.person.name) else {
            return false;
        };
        let is_same_amount = match (self.draft.amount.trim(), request.call().amount()) {
            _ if kind != StepKind::Approved => true,
            ("", _) | (_, None) => last.change.is_none(),
            (typed, Some(amount)) => {
                read_amount(typed, &amount).is_ok_and(|typed| typed == amount.major())
            }
        };
        last.kind == kind && last.note == self.draft.note.trim() && is_same_amount
    }

    /// Gives the field to lower, and its new value in the call's own units.
    fn lowered(&self, kind: StepKind, request: &Request) -> Result<Option<(String, String)>> {
        let typed = self.draft.amount.trim();
        if typed.is_empty() || kind != StepKind::Approved {
            return Ok(None);
        }
        let field = amount_field(request).zip(request.call().amount());
        let (field, amount) =
            field.context("this call has no one amount to lower. Leave the amount empty.")?;
        let major = read_amount(typed, &amount)?;
        ensure!(
            major <= amount.major(),
            "the amount can only be lowered, and {typed} is more than {amount}. Nothing changed."
        );
        Ok(Some((field, amount.unit.to_own(major).to_string())))
    }
}

/// Reads an amount in major units, with or without its currency. inbox.js reads it in the same way.
fn read_amount(typed: &str, asked: &Amount) -> Result<Decimal> {
    let (unit, example) = (Unit::major(&asked.unit.currency), asked.major());
    let bare = typed
        .to_uppercase()
        .replace(unit.symbol().unwrap_or(" "), "")
        .replace(&unit.currency, "");
    let bare = bare.trim();
    ensure!(
        bare.chars().all(|c| c.is_ascii_digit() || ".,".contains(c)),
        "`{}` is no amount in this call's currency. Write it in digits, as {example} stands for {asked}.",
        brief(typed)
    );
    let digits = match bare.rsplit_once(',') {
        // A comma marks decimals where no thousands could follow it, and thousands where a point does.
        Some((_, after)) if after.len() < 3 => bare.replace(',', "."),
        Some((_, after)) if after.find('.') == Some(3) => bare.replace(',', ""),
        _ => bare.into(),
    };
    let is_plain = |major: &Decimal| unit.max_decimals().is_none_or(|most| major.scale() <= most);
    Decimal::from_str_exact(&digits).ok().filter(is_plain).with_context(|| {
        format!("`{}` is no amount. Write it without thousands marks, as {example} stands for {asked}.", brief(typed))
    })
}
