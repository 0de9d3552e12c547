//! The queue's part in a decision: holding a call, using a grant, and opening a case.

use std::cell::RefCell;

use anyhow::{Context as _, Result, ensure};
use hookgate_core::decide::requests::{self, Next};
use hookgate_core::decide::{Decision, Violation};
use hookgate_core::policy::Policy;
use hookgate_core::{
    Expiry, Person, Request, RequestDetail, RequestKind, RequestOutcome, Status, Step, StepKind,
    Time, Verdict,
};
use hookgate_ledger::{Entry, Ledger};
use serde_json::Value;

use crate::progress;

/// The rule that holds a call which a person has refused in an earlier session.
const REFUSED: &str = "hookgate-refused";

/// The id of the request that a verdict rests on, and who decided it.
pub type Basis = (i64, Option<String>);

/// What tells the requests for one call from all others.
pub struct CallKey {
    /// A new request is kept under the first fingerprint. A ledger of format 1 kept its requests under the second.
    pub fingerprints: [String; 2],
    pub is_mcp: bool,
}

/// Who is taking a request's call to run it.
pub struct Claim {
    pub request: i64,
    pub by: String,
}

/// The requests, as one session sees them within one transaction.
pub struct SessionRequests<'a> {
    pub ledger: &'a Ledger,
    pub policy: &'a Policy,
    pub session: &'a str,
    pub now: Time,
    /// The session's `context`, masked as a request keeps it.
    pub context: Value,
    /// A claim is present when a harness, and not Claude, will make the call.
    pub claim: Option<&'a Claim>,
    /// The ids of the requests that have been queued.
    pub queued: RefCell<Vec<i64>>,
}

impl SessionRequests<'_> {
    /// Changes the decision by what a person has said of this very call, and queues the call if a person must be
    /// asked. `describe` gives what that request is to keep.
    pub fn consult(
        &self,
        call: &CallKey,
        decision: &mut Decision,
        describe: impl FnOnce(&Decision) -> Result<RequestDetail>,
    ) -> Result<Option<Basis>> {
        if decision.verdict() > Verdict::Approve {
            return Ok(None);
        }
        let (fingerprints, mut why_again) = (&call.fingerprints, String::new());
        let mut others = self.requests_for(call)?;
        self.hold_if_refused_before(&mut others, decision)?;
        if let Some(mut request) = self.take_deciding(&mut others, fingerprints)? {
            let basis = Some((request.id, request.decided().map(|decided| decided.by)));
            let next = match self.was_made_by_another(&request)? {
                true => Next::Refuse,
                false => requests::next(&request, fingerprints, decision, self.expiry()),
            };
            match next {
                Next::Refuse => {
                    // The policy's words would ask for a handoff of what has been paid.
                    let is_made = request.state().outcome.is_some() && request.grants(fingerprints);
                    let words = decision
                        .holds()
                        .next()
                        .filter(|_| !is_made)
                        .map_or("", |hold| &hold.words);
                    let detail = format!("({})", progress::words(&request, self.expiry()));
                    let refusal = Violation::built_in(&request.rule, Verdict::Deny, words, &detail);
                    decision.violations.insert(0, refusal);
                    return self
                        .ledger
                        .requests()
                        .set_told(self.session, request.id, true)
                        .map(|()| basis);
                }
                Next::Wait => {
                    self.ledger
                        .requests()
                        .set_told(self.session, request.id, false)?;
                    return Ok(waiting(decision, request.id, ""));
                }
                Next::UseGrant => {
                    decision
                        .violations
                        .retain(|violation| violation.verdict != Verdict::Approve);
                    // Nobody should be asked for a call that has now been made.
                    for other in others.iter_mut().filter(|other| other.state().is_open()) {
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
                self.claim.is_none(),
                "{why_again}Resume the session, so that Claude makes the call."
            );
            return Ok(None);
        }
        let rule = decision.holds().next().map_or("", |hold| &hold.name);
        let id = self.enqueue(
            RequestKind::Approval,
            &fingerprints[0],
            rule,
            describe(decision)?,
        )?;
        Ok(waiting(decision, id, &why_again))
    }

    /// An MCP call does the same in any session with the same `context`, as when a customer comes back.
    pub fn may_share(&self, call: &CallKey, request: &Request) -> bool {
        request.session == self.session || (call.is_mcp && request.detail.context == self.context)
    }

    /// The call has run without its requests, so nobody may grant them again.
    pub fn close_overtaken(&self, call: &CallKey) -> Result<()> {
        for mut request in self.requests_for(call)? {
            if request.state().allows(StepKind::Replaced) {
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

    /// Adds the step to the request whose grant the call has used, if there is one and the step can follow.
    pub fn follow_grant(&self, call: &Entry, step: Step) -> Result<()> {
        let Some(mut request) = call
            .grant()
            .map(|id| self.ledger.requests().find(id))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let is_its_own = matches!(step.kind, StepKind::Used | StepKind::Retried)
            || request
                .last_use()
                .is_some_and(|used| used.entry == Some(call.id));
        if !is_its_own || !request.state().allows(step.kind) {
            return Ok(());
        }
        let by = self.claim.map(|claim| claim.by.clone());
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

    /// Claude knows what the gate does in its own session, since the gate answers it.
    pub fn add_step(&self, request: &mut Request, step: Step) -> Result<()> {
        self.ledger
            .requests()
            .add_step(request, step, self.claim.is_none().then_some(self.session))
    }

    /// Opens a case under the broken rule, unless the session has one open. Gives its name.
    pub fn open_case(&self, rule: &str, detail: RequestDetail) -> Result<String> {
        match self.ledger.requests().open_case(self.session, rule)? {
            Some(open) => Ok(open.name()),
            None => self
                .enqueue(RequestKind::Case, rule, rule, detail)
                .map(Request::name_for),
        }
    }

    /// The session's requests that wait for a person or for Claude.
    pub fn pending(&self) -> Result<Vec<Request>> {
        let untold = self.ledger.requests().untold(self.session)?;
        let mut requests = self.ledger.requests().of_session(self.session)?;
        requests.retain(|request| match request.state().status(self.expiry()) {
            Status::Open => true,
            Status::Approved if request.kind == RequestKind::Approval => true,
            _ => untold.iter().any(|other| other.id == request.id),
        });
        Ok(requests)
    }

    /// A line for Claude on where each request stands.
    pub fn tell(&self, requests: Vec<Request>) -> Result<Vec<String>> {
        let tell = |request: &Request| {
            if !request.state().is_open() {
                self.ledger
                    .requests()
                    .set_told(self.session, request.id, true)?;
            }
            Ok(progress::words(request, self.expiry()))
        };
        requests.iter().map(tell).collect()
    }

    fn expiry(&self) -> Expiry {
        self.policy.approvals.expiry(self.now)
    }

    fn requests_for(&self, call: &CallKey) -> Result<Vec<Request>> {
        let mut requests = self
            .ledger
            .requests()
            .for_call((!call.is_mcp).then_some(self.session), &call.fingerprints)?;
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
            request.state().is_refused()
                || (request.change().is_some() && !request.state().is_pending())
        };
        let Some(index) = requests
            .iter()
            .rposition(|request| is_refusal(request) || request.last_use().is_some())
        else {
            return Ok(());
        };
        let request = &requests[index];
        let is_old = is_refusal(request) && request.state().since <= self.expiry().0;
        if is_old
            && !self
                .ledger
                .requests()
                .has_joined(self.session, request.id)?
        {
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
        let state = request.state();
        let is_made = state.outcome == Some(RequestOutcome::Succeeded) || state.is_in_doubt();
        let Some(entry) = request
            .last_use()
            .and_then(|used| used.entry)
            .filter(|_| is_made)
        else {
            return Ok(false);
        };
        let is_anothers = self
            .ledger
            .log()
            .entry(entry)?
            .is_some_and(|call| call.session != self.session);
        Ok(is_anothers
            && self
                .ledger
                .requests()
                .has_joined(self.session, request.id)?
            && self.ledger.sums().released(entry)?.is_empty())
    }

    /// Picks the request that decides a call: the one being claimed, or one that grants the call, or else the newest.
    fn take_deciding(
        &self,
        requests: &mut Vec<Request>,
        fingerprints: &[String],
    ) -> Result<Option<Request>> {
        let grants = |request: &Request| {
            request.grants(fingerprints)
                && request.state().status(self.expiry()) == Status::Approved
        };
        let Some(claim) = self.claim else {
            let granting = requests.iter().position(grants);
            return Ok(granting
                .map(|index| requests.remove(index))
                .or_else(|| requests.pop()));
        };
        let name = Request::name_for(claim.request);
        let request = self.ledger.requests().named(&name)?;
        hookgate_core::require_step(&request, StepKind::Used, self.expiry())?;
        let is_whole = request.grants(fingerprints);
        is_whole.then_some(Some(request)).with_context(|| {
            format!(
                "the stored call of {name} is not exact, since a secret or masked value was left out of it. \
                 Resume the session, so that Claude makes the call."
            )
        })
    }

    fn enqueue(
        &self,
        kind: RequestKind,
        fingerprint: &str,
        rule: &str,
        mut detail: RequestDetail,
    ) -> Result<i64> {
        for fact in &detail.facts {
            detail.lookups.extend(
                self.ledger
                    .log()
                    .entry(fact.entry)?
                    .map(|call| call.detail.input),
            );
        }
        let id =
            self.ledger
                .requests()
                .add(self.session, kind, fingerprint, rule, &detail, self.now)?;
        self.queued.borrow_mut().push(id);
        Ok(id)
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
