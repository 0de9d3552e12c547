//! Approving less than was asked for.

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::amount::Sum;
use hookgate_core::text::brief;
use hookgate_core::{Change, Request, RequestKind, scalars};
use hookgate_report::plain;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{Preview, Queue};

fn number(value: &Value) -> Option<Decimal> {
    Decimal::from_str_exact(&plain(value))
        .ok()
        .filter(|_| !value.is_array())
}

/// The path of the field that holds the call's amount, if one plainly does.
pub fn amount_field(request: &Request) -> Option<String> {
    let (call, amount) = (request.call(), request.call().amount()?);
    let mut fields = scalars(call.whole_input());
    fields.retain(|(_, value)| number(value) == Some(amount.value));
    if fields.len() > 1 {
        fields.retain(|(path, _)| path.to_lowercase().contains("amount"));
    }
    fields
        .pop()
        .filter(|_| fields.is_empty())
        .map(|(path, _)| path)
}

/// The call with these fields set, if each one lowers what a limit counts. `None` if it has those values already.
pub fn check(queue: &Queue, request: &Request, set: &[(String, String)]) -> Result<Option<Change>> {
    let name = request.name();
    ensure!(
        request.kind == RequestKind::Approval,
        "{name} is a case, and has no call to change. Leave out --set."
    );
    let mut input = request.call().whole_input().clone();
    let mut last = queue.judge.preview(queue, request, &input)?;
    ensure!(
        request.grants(std::slice::from_ref(&last.fingerprint)),
        "the stored call of {name} is not exact, since a secret or masked value was left out of it. \
         Reject it, and name the amount in the note."
    );
    let earlier = request.change().map(|change| change.set.clone());
    let (mut words, mut is_changed) = (earlier.unwrap_or_default(), false);
    for (path, text) in set {
        if let Some(value) = lower(&mut input, path, text)? {
            let next = queue.judge.preview(queue, request, &input)?;
            require_payable(value, request)?;
            compare(&last, &next, path)?;
            words.retain(|earlier| !earlier.starts_with(&format!("{path}=")));
            words.push(format!("{path}={value}"));
            (last, is_changed) = (next, true);
        }
    }
    Ok(is_changed.then_some(Change {
        set: words,
        fingerprint: last.fingerprint,
        call: last.call,
    }))
}

/// Text stays text, and a number a number. `None` if the field has that value already.
fn lower(input: &mut Value, path: &str, text: &str) -> Result<Option<Decimal>> {
    let numbers = scalars(input)
        .into_iter()
        .filter(|(_, value)| number(value).is_some());
    let numbers: Vec<String> = numbers.map(|(path, _)| path).collect();
    let field = input.pointer_mut(&format!("/{}", path.replace('.', "/")));
    let Some((old, field)) = field.and_then(|field| Some((number(field)?, field))) else {
        let numbers = Some(numbers.join(", ")).filter(|numbers| !numbers.is_empty());
        bail!(
            "`{}` is not a number in this call, and only what a limit counts can be lowered. Its numbers are: {}.",
            brief(path),
            brief(numbers.as_deref().unwrap_or("none"))
        );
    };
    let new = Decimal::from_str_exact(text.trim())
        .ok()
        .filter(|new| *new > Decimal::ZERO);
    let new = new.with_context(|| {
        format!(
            "`{}` is no amount. Write a positive number in plain digits, such as 19.99.",
            brief(text)
        )
    })?;
    ensure!(
        new <= old,
        "`{path}` can only be lowered, and {new} is more than {old}. Nothing changed."
    );
    if new == old {
        return Ok(None);
    }
    *field = match field.is_string() {
        true => new.to_string().into(),
        false => serde_json::from_str(&new.normalize().to_string())?,
    };
    Ok(Some(new))
}

/// Judges the amount as it was typed, since `400.00` for a call in cents far more likely means dollars.
fn require_payable(value: Decimal, request: &Request) -> Result<()> {
    let Some(amount) = request.call().amount() else {
        return Ok(());
    };
    ensure!(
        amount
            .unit
            .max_decimals()
            .is_none_or(|most| value.scale() <= most),
        "{value} has too many decimals. Write it as the call does, where {} is {amount}.",
        amount.value
    );
    Ok(())
}

fn compare(before: &Preview, after: &Preview, path: &str) -> Result<()> {
    let is_new = |rule: &String| before.denied_by.iter().all(|known| known.rule != *rule);
    if let Some(denial) = after.denied_by.iter().find(|denial| is_new(&denial.rule)) {
        bail!(
            "with that `{path}`, the rule {} would deny the call: {}",
            denial.rule,
            denial.reason
        );
    }
    let [old, new] = [before, after]
        .map(|preview| Vec::from_iter(preview.call.amounts.iter().filter(|sum| !sum.counts_calls)));
    let was = |sum: &Sum| {
        old.iter()
            .find(|old| old.limit == sum.limit && old.unit == sum.unit)
            .map(|old| old.amount)
    };
    // A limit of amounts must go on counting for the same order or customer.
    let is_same_sum = after.call.charges.iter().all(|charge| {
        let counts_amounts = new
            .iter()
            .any(|sum| charge.limit.rsplit(':').next() == sum.limit.rsplit(':').next());
        !counts_amounts
            || before
                .call
                .charges
                .iter()
                .any(|old| old.limit == charge.limit && old.key == charge.key)
    });
    ensure!(
        is_same_sum
            && new.iter().all(|sum| was(sum) >= Some(sum.amount))
            && new.iter().any(|sum| was(sum) > Some(sum.amount)),
        "changing `{path}` does not lower what a limit counts, and nothing else can be changed. \
         Reject the request, and say in the note what Claude should do instead."
    );
    Ok(())
}
