//! An event as an entry of the log.

use hookgate_core::decide::{Decision, Evaluator};
use hookgate_core::{Evidence, Time, Verdict};
use hookgate_host::pathname;
use hookgate_ledger::{Entry, EntryKind, Place};

use super::gathered::Gathered;

/// The start of a log entry for this event.
pub fn entry(gathered: &Gathered, kind: EntryKind, verdict: Verdict, now: Time) -> Entry {
    let mut entry = Entry::new(kind, verdict, &gathered.event.session, now);
    entry.policy = gathered.policy.sources.digest().to_owned();
    let root = &gathered.context.project.root;
    entry.detail.place = Some(Place {
        client: gathered.caller.client.into(),
        user: hookgate_host::account(),
        host: whoami::hostname().unwrap_or_default(),
        repository: hookgate_host::git::origin(root).unwrap_or_else(|| pathname::portable(root)),
    });
    if let Ok(context) = &gathered.caller.context {
        entry.detail.context = gathered.redactor.context(context);
    }
    if let Some(call) = gathered.event.call() {
        entry.call_id = call.id.clone().unwrap_or_default();
        entry.tool = call.tool.full_name().to_owned();
        entry.fingerprint = gathered.fingerprint(call);
        entry.detail.input = gathered.redactor.input(call, &gathered.effects);
    }
    entry
}

pub fn decision_entry(
    gathered: &Gathered,
    kind: EntryKind,
    decision: &Decision,
    now: Time,
) -> Entry {
    let mut entry = entry(gathered, kind, decision.verdict(), now);
    entry.rule = decision
        .decisive()
        .map(|violation| violation.name.clone())
        .unwrap_or_default();
    entry.detail.would_be = decision.decisive().and_then(|violation| violation.would_be);
    entry.reason = gathered.redactor.text(&decision.reason());
    entry.detail.amounts.clone_from(&decision.sums);
    entry.detail.amount.clone_from(&decision.amount);
    entry.detail.title.clone_from(&decision.title);
    entry
}

/// The facts that a decision has relied on, as the log shows them.
pub fn evidence(gathered: &Gathered, evaluator: &Evaluator) -> Vec<Evidence> {
    evaluator
        .relied_on()
        .for_each(|(_, record)| gathered.redactor.learn(&record.value));
    let evidence = evaluator.relied_on().map(|(name, record)| Evidence {
        name: name.to_owned(),
        key: serde_json::from_str(&gathered.redactor.text(&record.key)).unwrap_or_default(),
        value: record.summary.clone(),
        earned_at: record.earned_at,
        entry: record.entry,
    });
    evidence.collect()
}
