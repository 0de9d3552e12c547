//! What a request keeps of its call, so that a person can decide it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hookgate_core::amount::Charge;
use hookgate_core::decide::{Decision, Evaluator, Violation};
use hookgate_core::{Call, HeldCall, Hold, RequestDetail, text};
use hookgate_host::pathname;

use super::gathered::Gathered;
use super::transaction::Transaction;
use super::{Scope, log};
use crate::clients;

/// A request keeps its call's input whole, and nobody reads more than this.
const MAX_HELD_BYTES: usize = 1 << 20;

/// The request for a call that the decision holds.
pub fn of_call(
    gathered: &Gathered,
    call: &Call,
    decision: &Decision,
    evaluator: &mut Evaluator,
) -> Result<RequestDetail> {
    ensure!(
        call.input.byte_count() <= MAX_HELD_BYTES,
        "it needs a person, and its input is larger than the 1 MiB that a request can show. Make the call smaller."
    );
    let topics = BTreeSet::from_iter(decision.topics.iter().map(text::digest));
    Ok(RequestDetail {
        topics: topics.into_iter().collect(),
        ..detail(
            gathered,
            &Vec::from_iter(decision.holds()),
            decision,
            evaluator,
        )
    })
}

/// Opens a case under the broken rule, unless the session has one open. Gives its name.
pub fn open_case(
    transaction: &Transaction,
    violation: &Violation,
    evaluator: &mut Evaluator,
) -> Result<String> {
    let detail = detail(
        transaction.gathered,
        &[violation],
        &Decision::default(),
        evaluator,
    );
    transaction.requests.open_case(&violation.name, detail)
}

fn detail(
    gathered: &Gathered,
    violations: &[&Violation],
    decision: &Decision,
    evaluator: &mut Evaluator,
) -> RequestDetail {
    let Gathered {
        gate,
        context,
        event,
        ..
    } = gathered;
    evaluator.recall_all();
    // These two come first, so that their masked values are known.
    let (facts, mut call) = (
        log::evidence(gathered, evaluator),
        held_call(gathered, decision),
    );
    // A case needs no whole input, since nobody grants its call.
    call.whole_input
        .take_if(|_| decision.holds().next().is_none());
    let project = (context.client.session_folder()).unwrap_or_else(|| context.project.root.clone());
    let folder = event.call().and_then(|call| gathered.folder_of(call));
    RequestDetail {
        folder: folder.filter(|folder| *folder != pathname::real(&project)),
        project,
        inline_root: (gate.wiring.scope == Scope::Inline).then(|| context.project.root.clone()),
        context: gathered.masked_context(),
        client: Some(context.client.id().to_owned()).filter(|id| id != clients::DEFAULT.id()),
        agent_type: event.agent_type.clone(),
        tool: event
            .call()
            .map(|call| call.tool.full_name().to_owned())
            .unwrap_or_default(),
        held_by: violations
            .iter()
            .map(|violation| hold(gathered, violation))
            .collect(),
        call,
        facts,
        ..RequestDetail::default()
    }
}

pub fn held_call(gathered: &Gathered, decision: &Decision) -> HeldCall {
    let Gathered {
        event,
        redactor,
        effects,
        ..
    } = gathered;
    let input = event
        .call()
        .map(|call| redactor.input(call, effects))
        .unwrap_or_default();
    let whole = event.call().and_then(|call| call.input.to_json().ok());
    let digested = |charge: &Charge| Charge {
        key: text::digest(&charge.key),
        ..charge.clone()
    };
    HeldCall {
        whole_input: whole
            .map(|whole| redactor.whole(whole))
            .filter(|whole| *whole != input),
        input,
        title: decision.title.clone(),
        amount: decision.amount.clone(),
        amounts: decision.sums.clone(),
        charges: decision.charges.iter().map(digested).collect(),
    }
}

pub fn hold(gathered: &Gathered, violation: &Violation) -> Hold {
    Hold {
        rule: violation.name.clone(),
        reason: gathered.redactor.text(&violation.words),
        used: violation.used,
        why: violation.why.clone(),
        approvers: violation.approvers.clone(),
        is_pooled: violation.is_pooled,
    }
}
