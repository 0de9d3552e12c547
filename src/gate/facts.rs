//! Storing what a call or a prompt has earned, and withdrawing it.

use anyhow::Result;
use hookgate_core::decide::Evaluator;
use hookgate_core::decide::facts::{self, ChosenFact, Earned};
use hookgate_core::{Record, Verdict, text};
use hookgate_ledger::EntryKind;
use serde_json::Value;

use super::log;
use super::transaction::Transaction;

/// Withdraws these facts' records. From now on, the call or prompt that is logged as `started` decides them.
pub fn withdraw<'c>(
    transaction: &Transaction,
    chosen: impl IntoIterator<Item = &'c ChosenFact<'c>>,
    started: i64,
) -> Result<()> {
    chosen.into_iter().try_for_each(|chosen| {
        let key = chosen.by.key.as_deref();
        (transaction.ledger)
            .facts()
            .withdraw(transaction.session, &chosen.kept_as(), key, started)
    })
}

/// Stores the records. If `fixed` refuses one, gives the words that tell Claude, which would otherwise retry for ever.
pub fn store(
    transaction: &Transaction,
    chosen: &ChosenFact,
    records: Vec<Earned>,
    started: i64,
    evaluator: &mut Evaluator,
) -> Result<Option<String>> {
    let (fact, gathered) = (chosen.fact, transaction.gathered);
    let snapshot = evaluator.snapshot(fact, &chosen.by.tree, None);
    let mark = format!("fixed {}", fact.name);
    let mut first = match fact.fixed {
        Some(_) => transaction.ledger.marks().get(transaction.session, &mark)?,
        None => None,
    };
    let mut is_refused = false;
    for Earned {
        key,
        mut value,
        fixed,
    } in records
    {
        let fixed = fixed.map(text::digest);
        if first.is_some() && first != fixed {
            is_refused = true;
            continue;
        }
        gathered.gate.secrets.hide_in(&mut value, None);
        let record = Record {
            key,
            summary: (gathered.redactor).summary(gathered.event.call(), &gathered.effects, &value),
            value,
            earned_at: transaction.now,
            snapshot: snapshot.clone(),
            entry: started,
        };
        let is_stored =
            transaction
                .ledger
                .facts()
                .earn(transaction.session, &chosen.kept_as(), &record)?;
        if let Some(fixed) = fixed.filter(|_| is_stored && first.is_none()) {
            transaction
                .ledger
                .marks()
                .set(transaction.session, &mark, &fixed)?;
            first = Some(fixed);
        }
    }
    Ok(fact.fixed.as_ref().filter(|_| is_refused).map(|fixed| {
            format!(
                "The fact `{}` was not earned, because `{}` differs from its first value in this session. \
                 Go back to the first, or tell the user that another needs a new conversation.",
                fact.name,
                text::brief(&fixed.source)
            )
        }))
}

/// Withdraws the last prompt's facts, and stores this one's. A prompt that was refused earns none.
pub fn at_prompt(transaction: &Transaction, prompt: &str, is_refused: bool) -> Result<Vec<String>> {
    let mut evaluator = transaction.evaluator();
    let mut chosen = facts::of_prompt(prompt, &mut evaluator);
    let (whole, mut earned) = (Value::from(prompt), Vec::new());
    for chosen in chosen.iter().filter(|_| !is_refused) {
        earned.push(facts::earned(chosen, &whole, &mut evaluator));
    }
    let names = chosen
        .iter()
        .zip(&earned)
        .filter(|(_, records)| !records.is_empty());
    let names: Vec<&str> = names.map(|(chosen, _)| chosen.fact.name.as_str()).collect();
    // The log says that the prompt came, and holds none of its words.
    let mut entry = log::entry(
        transaction.gathered,
        EntryKind::Prompt,
        Verdict::Pass,
        transaction.now,
    );
    entry.reason = format!("It meets the `when` of {}.", names.join(", "));
    let started = if names.is_empty() {
        0
    } else {
        transaction.ledger.log().record(&entry)?
    };
    for chosen in &mut chosen {
        chosen.by.key = None;
        if chosen.is_withdrawn_at_start()
            && transaction
                .ledger
                .facts()
                .has_decided(transaction.session, &chosen.kept_as())?
        {
            withdraw(transaction, [&*chosen], started)?;
        }
    }
    let mut refusals = Vec::new();
    for (chosen, records) in chosen.iter().zip(earned) {
        refusals.extend(store(
            transaction,
            chosen,
            records,
            started,
            &mut evaluator,
        )?);
    }
    evaluator.finish().map(|()| refusals)
}
