//! The queue's part in a decision: holding a call, using a grant, and opening a case.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use hookgate_core::amount::Charge;
use hookgate_core::decide::requests::{self, Next};
use hookgate_core::decide::{Decision, Evaluator, Violation};
use hookgate_core::{
    Action, Call, Expiry, HeldCall, Hold, Person, Request, RequestDetail, RequestKind,
    RequestOutcome, Status, Step, StepKind, Verdict, text,
};
use hookgate_host::pathname;
use hookgate_ledger::Entry;
use serde_json::Value;

use super::Context;
use super::news::news;
use super::transaction::Transaction;
use crate::clients::{self, claude::record};

/// A request keeps its call's input whole, and nobody reads more than this.
const MAX_HELD_BYTES: usize = 1 << 20;

/// The rule that holds a call which a person has refused in an earlier session.
const REFUSED: &str = "hookgate-refused";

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
        let mut others = self.requests_for(call, &fingerprints)?;
        self.hold_if_refused_before(&mut others, decision)?;
        if let Some(mut request) = self.take_deciding(&mut others, &fingerprints)? {
            let basis = Some((request.id, request.decided().map(|decided| decided.by)));
            let next = match self.was_made_by_another(&request)? {
                true => Next::Refuse,
                false => requests::next(&request, &fingerprints, decision, self.expiry()),
            };
            match next {
                Next::Refuse => {
                    // The policy's words would ask for a handoff of what has been paid.
                    let is_made =
                        request.standing().outcome.is_some() && request.grants(&fingerprints);
                    let words = decision
                        .holds()
                        .next()
                        .filter(|_| !is_made)
                        .map_or("", |hold| &hold.words);
                    let detail = format!("({})", news(&request, self.expiry()));
                    let refusal = Violation::built_in(&request.rule, Verdict::Deny, words, &detail);
                    decision.violations.insert(0, refusal);
                    return self
                        .ledger
                        .set_told(self.session, request.id, true)
                        .map(|()| basis);
                }
                Next::Wait => {
                    self.ledger.set_told(self.session, request.id, false)?;
                    return Ok(waiting(decision, request.id, ""));
                }
                Next::UseGrant => {
                    decision
                        .violations
                        .retain(|violation| violation.verdict != Verdict::Approve);
                    // Nobody should be asked for a call that has now been made.
                    for other in others.iter_mut().filter(|other| other.standing().is_open()) {
                        self.add_step(other, Step::new(StepKind::Replaced, self.now))?;
                    }
                    return Ok(basis);
                }
                Next::Close(kind, words) => {
                    self.add_step(&mut request, Step::new(kind, self.now))?;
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

    /// Other sessions may act on the same request or payment.
    pub(super) fn lock_call(&self, call: &Call) -> Result<()> {
        let policy = self.context.policy;
        match call.tool.is_mcp()
            && (policy.has_verdict(Verdict::Approve) || !policy.limits.is_empty())
        {
            true => self.ledger.lock_call(&self.context.fingerprint(call)),
            false => Ok(()),
        }
    }

    /// An MCP call does the same in any session with the same `context`, as when a customer comes back.
    pub(super) fn may_share(&self, call: &Call, request: &Request) -> bool {
        request.session == self.session
            || (call.tool.is_mcp() && request.detail.context == self.stored_context())
    }

    fn stored_context(&self) -> Value {
        let context = self
            .context
            .caller
            .context
            .iter()
            .find(|context| **context != serde_json::json!({}));
        context
            .map(|context| self.context.redactor.whole(context.clone()))
            .unwrap_or_default()
    }

    fn requests_for(&self, call: &Call, fingerprints: &[String; 2]) -> Result<Vec<Request>> {
        let mut requests = self
            .ledger
            .requests_for((!call.tool.is_mcp()).then_some(self.session), fingerprints)?;
        requests.retain(|request| self.may_share(call, request));
        Ok(requests)
    }

    /// For a session that had no part in it, a refusal that is older than a grant can be does not last for ever.
    /// The call goes to a person again, whatever the limits say.
    fn hold_if_refused_before(
        &self,
        requests: &mut Vec<Request>,
        decision: &mut Decision,
    ) -> Result<()> {
        let is_refusal = |request: &Request| {
            request.standing().is_refused()
                || (request.change().is_some() && !request.standing().is_pending())
        };
        let Some(index) = requests
            .iter()
            .rposition(|request| is_refusal(request) || request.last_use().is_some())
        else {
            return Ok(());
        };
        let request = &requests[index];
        let is_old = is_refusal(request) && request.standing().since <= self.expiry().0;
        if is_old && !self.ledger.has_joined(self.session, request.id)? {
            let words = "A person has refused this call before, so it needs one again.";
            decision
                .violations
                .push(Violation::built_in(REFUSED, Verdict::Approve, words, ""));
            requests.drain(..=index);
        }
        Ok(())
    }

    /// Whether this session has waited for the request, and another has used its grant.
    fn was_made_by_another(&self, request: &Request) -> Result<bool> {
        let standing = request.standing();
        let is_made = standing.outcome == Some(RequestOutcome::Succeeded) || standing.is_in_doubt();
        let Some(entry) = request
            .last_use()
            .and_then(|used| used.entry)
            .filter(|_| is_made)
        else {
            return Ok(false);
        };
        let is_anothers = self
            .ledger
            .entry(entry)?
            .is_some_and(|call| call.session != self.session);
        Ok(is_anothers
            && self.ledger.has_joined(self.session, request.id)?
            && self.ledger.released(entry)?.is_empty())
    }

    /// The event's call has run without them, so nobody may grant it again.
    pub(super) fn close_overtaken(&self) -> Result<()> {
        let Some(call) = self.context.event.call() else {
            return Ok(());
        };
        for mut request in self.requests_for(call, &self.fingerprints(call))? {
            if request.standing().allows(StepKind::Replaced) {
                let note = "The call ran although it was held.".into();
                self.add_step(
                    &mut request,
                    Step {
                        note,
                        ..Step::new(StepKind::Replaced, self.now)
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Claude knows what the gate does in its own session, since the gate answers it.
    pub(super) fn add_step(&self, request: &mut Request, step: Step) -> Result<()> {
        self.ledger.add_step(
            request,
            step,
            self.context.claim.is_none().then_some(self.session),
        )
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

    /// Adds the step to the request whose grant the call has used, if there is one and the step can follow.
    pub(super) fn follow_grant(&self, call: &Entry, step: Step) -> Result<()> {
        let Some(mut request) = call
            .grant()
            .map(|id| self.ledger.find_request(id))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let is_its_own = matches!(step.kind, StepKind::Used | StepKind::Retried)
            || request
                .last_use()
                .is_some_and(|used| used.entry == Some(call.id));
        if !is_its_own || !request.standing().allows(step.kind) {
            return Ok(());
        }
        let by = self.context.claim.as_ref().map(|claim| claim.by.clone());
        let person = Person::without_token(by.unwrap_or_default());
        self.add_step(
            &mut request,
            Step {
                person,
                entry: Some(call.id),
                ..step
            },
        )
    }

    pub(super) fn expiry(&self) -> Expiry {
        self.context.policy.approvals.expiry(self.now)
    }

    /// What a request for this call is kept under, and what release 0.1 kept it under.
    pub(super) fn fingerprints(&self, call: &Call) -> [String; 2] {
        let incidental = [
            record::incidental_fields(&call.tool),
            &self.context.key_fields(call),
        ]
        .concat();
        let of_request = call.fingerprint_without(&incidental, self.folder_of(call).as_deref());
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
        let mut detail = self.request_detail(&holds, decision, evaluator);
        detail.topics = BTreeSet::from_iter(decision.topics.iter().map(text::digest))
            .into_iter()
            .collect();
        let rule = holds.first().map_or("", |hold| &hold.name);
        self.enqueue(RequestKind::Approval, fingerprint, rule, detail)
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
                .enqueue(RequestKind::Case, rule, rule, detail)
                .map(Request::name_for),
        }
    }

    fn enqueue(
        &self,
        kind: RequestKind,
        fingerprint: &str,
        rule: &str,
        mut detail: RequestDetail,
    ) -> Result<i64> {
        for fact in &detail.facts {
            detail
                .lookups
                .extend(self.ledger.entry(fact.entry)?.map(|call| call.detail.input));
        }
        let id = self
            .ledger
            .enqueue(self.session, kind, fingerprint, rule, &detail, self.now)?;
        self.queued.borrow_mut().push(id);
        Ok(id)
    }

    fn request_detail(
        &self,
        violations: &[&Violation],
        decision: &Decision,
        evaluator: &mut Evaluator,
    ) -> RequestDetail {
        let Context { gate, event, .. } = self.context;
        evaluator.recall_all();
        // These two come first, so that their masked values are known.
        let (facts, mut call) = (self.context.evidence(evaluator), self.held_call(decision));
        // Nobody grants the call of a case.
        call.whole_input
            .take_if(|_| decision.holds().next().is_none());
        let project = (gate.agent.session_folder()).unwrap_or_else(|| gate.project.root.clone());
        let folder = event.call().and_then(|call| self.folder_of(call));
        RequestDetail {
            folder: folder.filter(|folder| *folder != pathname::real(&project)),
            project,
            inline_root: (gate.wiring == super::Wiring::Inline).then(|| gate.project.root.clone()),
            context: self.stored_context(),
            client: Some(gate.agent.id().to_owned()).filter(|id| id != clients::DEFAULT.id()),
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
            ..RequestDetail::default()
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
            is_pooled: violation.is_pooled,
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
