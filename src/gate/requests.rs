//! The queue's part in a decision: holding a call, using a grant, and opening a case.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use super::news::news;
use super::transaction::Transaction;
use crate::agents::{self, claude::record};
use crate::decide::requests::{self, Next};
use crate::decide::{Decision, Evaluator, Violation};
use crate::ledger::Entry;
use crate::model::amount::Charge;
use crate::model::{
    Action, Call, Expiry, HeldCall, Hold, Person, Request, RequestDetail, RequestKind, Status,
    Step, StepKind, Verdict, text,
};
use crate::sys::pathname;

/// A request keeps its call's input whole, and nobody reads more than this.
const MAX_HELD_BYTES: usize = 1 << 20;

/// The id of the request that a verdict rests on, and who decided it.
type Basis = (i64, Option<String>);

impl Transaction<'_> {
    /// Changes the decision by what a person has said of this very call, and queues it if one must be asked.
    pub(super) fn consult_queue(
        &self,
        call: &Call,
        decision: &mut Decision,
        evaluator: &mut Evaluator,
    ) -> Result<Option<Basis>> {
        let has_queue =
            self.context.policy.has_verdict(Verdict::Approve) || self.context.claim.is_some();
        if !has_queue || decision.verdict() > Verdict::Approve {
            return Ok(None);
        }
        let (fingerprints, mut why_again) = (self.fingerprints(call), String::new());
        let mut others = self.ledger.requests_for(self.session, &fingerprints)?;
        if let Some(mut request) = self.take_deciding(&mut others, &fingerprints)? {
            let basis = Some((request.id, request.decided().map(|decided| decided.by)));
            match requests::next(&request, &fingerprints, decision, self.expiry()) {
                Next::Refuse => {
                    let words = decision.holds().next().map_or("", |hold| &hold.words);
                    let detail = format!("({})", news(&request, self.expiry()));
                    let refusal = Violation::built_in(&request.rule, Verdict::Deny, words, &detail);
                    decision.violations.insert(0, refusal);
                    return self.ledger.mark_told(request.id).map(|()| basis);
                }
                Next::Wait => return Ok(waiting(decision, request.id, "")),
                Next::UseGrant => {
                    decision
                        .violations
                        .retain(|violation| violation.verdict != Verdict::Approve);
                    // Nobody should be asked for a call that has now been made.
                    for other in others.iter_mut().filter(|other| other.standing().is_open()) {
                        self.ledger
                            .add_step(other, Step::new(StepKind::Replaced, self.now))?;
                    }
                    return Ok(basis);
                }
                Next::Close(kind, words) => {
                    self.ledger
                        .add_step(&mut request, Step::new(kind, self.now))?;
                    why_again = words;
                }
                Next::Ignore => {}
            }
        }
        if decision.may_run() {
            ensure!(
                self.context.claim.is_none(),
                "{why_again}Resume the session, so that Claude makes the call."
            );
            return Ok(None);
        }
        ensure!(
            call.input.len() <= MAX_HELD_BYTES,
            "it needs a person, and its input is larger than the 1 MiB that a request can show. Make the call smaller."
        );
        let id = self.queue_call(&fingerprints[0], decision, evaluator)?;
        Ok(waiting(decision, id, &why_again))
    }

    /// Of the requests about a call: the one being claimed, or one that grants it, or else the newest.
    fn take_deciding(
        &self,
        requests: &mut Vec<Request>,
        fingerprints: &[String],
    ) -> Result<Option<Request>> {
        let grants = |request: &Request| {
            request.grants(fingerprints)
                && request.standing().status(self.expiry()) == Status::Approved
        };
        let Some(claim) = &self.context.claim else {
            let granting = requests.iter().position(grants);
            return Ok(granting
                .map(|index| requests.remove(index))
                .or_else(|| requests.pop()));
        };
        let name = Request::name_for(claim.request);
        let request = self.ledger.request(&name)?;
        request.require(StepKind::Used, self.expiry())?;
        let is_whole = request.grants(fingerprints);
        is_whole.then_some(Some(request)).with_context(|| {
            format!(
                "the stored call of {name} is not exact, since a secret or masked value was left out of it. \
                 Resume the session, so that Claude makes the call."
            )
        })
    }

    /// Adds steps to the request whose grant the call has used, if there is one, as far as they can follow.
    pub(super) fn follow_grant(&self, call: &Entry, kinds: &[StepKind]) -> Result<()> {
        let id = call.detail.request.filter(|_| call.detail.person.is_some());
        let Some(mut request) = id
            .map(|id| self.ledger.find_request(id))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let by = self.context.claim.as_ref().map(|claim| claim.by.clone());
        for kind in kinds {
            let is_its_own = *kind == StepKind::Used
                || request
                    .last_use()
                    .is_some_and(|used| used.entry == Some(call.id));
            if is_its_own && request.standing().allows(*kind) {
                let person = Person::without_token(by.clone().unwrap_or_default());
                let step = Step {
                    person,
                    entry: Some(call.id),
                    ..Step::new(*kind, self.now)
                };
                self.ledger.add_step(&mut request, step)?;
            }
        }
        Ok(())
    }

    pub(super) fn expiry(&self) -> Expiry {
        self.context.policy.approvals.expiry(self.now)
    }

    /// What a request for this call is kept under, and what release 0.1 kept it under.
    pub(super) fn fingerprints(&self, call: &Call) -> [String; 2] {
        let incidental = record::incidental_fields(&call.tool);
        let of_request = call.fingerprint_without(incidental, self.folder_of(call).as_deref());
        [of_request, call.fingerprint()]
    }

    /// The working folder, if the call would do something else in another.
    fn folder_of(&self, call: &Call) -> Option<PathBuf> {
        matches!(call.action, Action::Run(..) | Action::Search { .. })
            .then(|| pathname::real(&self.context.cwd))
    }

    fn queue_call(
        &self,
        fingerprint: &str,
        decision: &Decision,
        evaluator: &mut Evaluator,
    ) -> Result<i64> {
        let holds: Vec<&Violation> = decision.holds().collect();
        let keys = decision.charges.iter().map(|charge| &charge.key);
        let detail = RequestDetail {
            topics: keys
                .filter(|key| !key.is_empty())
                .map(text::digest)
                .collect(),
            ..self.request_detail(&holds, decision, evaluator)
        };
        let rule = holds.first().map_or("", |hold| &hold.name);
        self.enqueue(RequestKind::Approval, fingerprint, rule, &detail)
    }

    /// Opens a case under the broken rule, unless the session has one open. Gives its name.
    pub(super) fn open_case(
        &self,
        violation: &Violation,
        evaluator: &mut Evaluator,
    ) -> Result<String> {
        let rule = &violation.name;
        let detail = self.request_detail(&[violation], &Decision::default(), evaluator);
        match self.ledger.open_case(self.session, rule)? {
            Some(open) => Ok(open.name()),
            None => self
                .enqueue(RequestKind::Case, rule, rule, &detail)
                .map(Request::name_for),
        }
    }

    fn enqueue(
        &self,
        kind: RequestKind,
        fingerprint: &str,
        rule: &str,
        detail: &RequestDetail,
    ) -> Result<i64> {
        let id = self
            .ledger
            .enqueue(self.session, kind, fingerprint, rule, detail, self.now)?;
        self.queued.borrow_mut().push(id);
        Ok(id)
    }

    fn request_detail(
        &self,
        violations: &[&Violation],
        decision: &Decision,
        evaluator: &mut Evaluator,
    ) -> RequestDetail {
        let Context {
            gate,
            event,
            redactor,
            caller,
            ..
        } = self.context;
        evaluator.recall_all();
        // These two come first, so that their masked values are known.
        let (facts, mut call) = (self.context.evidence(evaluator), self.held_call(decision));
        // Nobody grants the call of a case.
        call.whole_input
            .take_if(|_| decision.holds().next().is_none());
        let project = (gate.agent.session_folder()).unwrap_or_else(|| gate.project.root.clone());
        let folder = event.call().and_then(|call| self.folder_of(call));
        let context = caller
            .context
            .iter()
            .find(|context| **context != serde_json::json!({}));
        RequestDetail {
            folder: folder.filter(|folder| *folder != pathname::real(&project)),
            project,
            inline_root: (gate.wiring == super::Wiring::Inline).then(|| gate.project.root.clone()),
            context: context
                .map(|context| redactor.whole(context.clone()))
                .unwrap_or_default(),
            client: Some(gate.agent.id().to_owned()).filter(|id| id != agents::DEFAULT.id()),
            agent_type: event.agent_type.clone(),
            tool: event
                .call()
                .map(|call| call.tool.full_name().to_owned())
                .unwrap_or_default(),
            held_by: violations
                .iter()
                .map(|violation| self.hold(violation))
                .collect(),
            call,
            facts,
            topics: Vec::new(),
        }
    }

    pub(super) fn held_call(&self, decision: &Decision) -> HeldCall {
        let Context {
            event,
            redactor,
            effects,
            ..
        } = self.context;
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

    pub(super) fn hold(&self, violation: &Violation) -> Hold {
        Hold {
            rule: violation.name.clone(),
            reason: self.context.redactor.text(&violation.words),
            used: violation.used,
            why: violation.why.clone(),
            approvers: violation.approvers.clone(),
        }
    }
}

fn waiting(decision: &mut Decision, id: i64, why_again: &str) -> Option<Basis> {
    let hold = decision
        .violations
        .iter_mut()
        .find(|violation| violation.verdict == Verdict::Approve)?;
    let name = Request::name_for(id);
    hold.words += &format!(
        " ({why_again}A person will decide request {name}. Do not retry until you are told their decision.)"
    );
    Some((id, None))
}
