//! The queue's part in a decision: holding a call, using a grant, and opening a case.

use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::transaction::Transaction;
use crate::agents;
use crate::decide::requests::{self, Step};
use crate::decide::{Decision, Evaluator, Violation};
use crate::model::amount::Charge;
use crate::model::{
    Action, Call, Hold, Request, RequestDetail, RequestKind, Status, Verdict, text,
};
use crate::sys::pathname;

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
        let policy = self.context.policy;
        if !policy.has_verdict(Verdict::Approve) || decision.verdict() > Verdict::Approve {
            return Ok(None);
        }
        let ([fingerprint, of_old], mut why_again) = (self.fingerprints(call), String::new());
        let last = |of| (self.ledger).last_request(self.session, RequestKind::Approval, of);
        let request = match last(&fingerprint)? {
            None if of_old != fingerprint => last(&of_old)?,
            request => request,
        };
        if let Some(request) = request {
            let basis = Some((
                request.id,
                request.decided.as_ref().map(|decided| decided.by.clone()),
            ));
            match requests::next_step(&request, decision, policy.approvals.expires, self.now) {
                Step::Refuse => {
                    let words = decision.holds().next().map_or("", |hold| &hold.words);
                    let detail = format!("({})", self.news(&request));
                    decision.violations.insert(
                        0,
                        Violation::built_in(&request.rule, Verdict::Deny, words, &detail),
                    );
                    return self.ledger.mark_told(request.id).map(|()| basis);
                }
                Step::Wait => return Ok(waiting(decision, request.id, "")),
                Step::UseGrant => {
                    decision
                        .violations
                        .retain(|violation| violation.verdict != Verdict::Approve);
                    return self
                        .ledger
                        .close(request.id, Status::Used, self.now)
                        .map(|()| basis);
                }
                Step::Replace(words) => {
                    self.ledger.close(request.id, Status::Replaced, self.now)?;
                    why_again = words;
                }
                Step::Ignore => {}
            }
        }
        if decision.may_run() {
            return Ok(None);
        }
        let id = self.hold(&fingerprint, decision, evaluator)?;
        Ok(waiting(decision, id, &why_again))
    }

    /// What a request for this call is kept under, and what release 0.1 kept it under.
    pub(super) fn fingerprints(&self, call: &Call) -> [String; 2] {
        let incidental = self.context.gate.agent.incidental_fields(&call.tool);
        let of_request = call.fingerprint_without(incidental, self.folder_of(call).as_deref());
        [of_request, call.fingerprint()]
    }

    /// The working folder, if the call would do something else in another.
    fn folder_of(&self, call: &Call) -> Option<PathBuf> {
        matches!(call.action, Action::Run(..) | Action::Search { .. })
            .then(|| pathname::real(&self.context.cwd))
    }

    fn hold(
        &self,
        fingerprint: &str,
        decision: &Decision,
        evaluator: &mut Evaluator,
    ) -> Result<i64> {
        let holds: Vec<&Violation> = decision.holds().collect();
        let keys = decision
            .charges
            .iter()
            .map(|charge| &charge.key)
            .filter(|key| !key.is_empty());
        let digested = |charge: &Charge| Charge {
            key: text::digest(&charge.key),
            ..charge.clone()
        };
        let detail = RequestDetail {
            charges: decision.charges.iter().map(digested).collect(),
            amounts: decision.sums.clone(),
            topics: keys.map(text::digest).collect(),
            ..self.request_detail(&holds, evaluator)
        };
        self.enqueue(
            RequestKind::Approval,
            fingerprint,
            holds.first().map_or("", |hold| &hold.name),
            &detail,
        )
    }

    /// Opens a case under the broken rule, unless the session has one open. Gives its name.
    pub(super) fn open_case(&self, rule: &str, detail: &RequestDetail) -> Result<String> {
        match self.open_case_under(rule)? {
            Some(open) => Ok(open.name()),
            None => self
                .enqueue(RequestKind::Case, rule, rule, detail)
                .map(Request::name_for),
        }
    }

    pub(super) fn open_case_under(&self, rule: &str) -> Result<Option<Request>> {
        let last = self
            .ledger
            .last_request(self.session, RequestKind::Case, rule)?;
        Ok(last.filter(|case| case.status == Status::Open))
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

    pub(super) fn request_detail(
        &self,
        violations: &[&Violation],
        evaluator: &mut Evaluator,
    ) -> RequestDetail {
        let Context {
            gate,
            event,
            redactor,
            effects,
            ..
        } = self.context;
        evaluator.recall_all();
        let facts = self.context.evidence(evaluator);
        let input = event
            .call()
            .map(|call| redactor.input(call, effects))
            .unwrap_or_default();
        let hold = |violation: &&Violation| Hold {
            rule: violation.name.clone(),
            reason: redactor.text(&violation.words),
            used: violation.used,
        };
        let project = (gate.agent.session_folder()).unwrap_or_else(|| gate.project.root.clone());
        let folder = event.call().and_then(|call| self.folder_of(call));
        RequestDetail {
            folder: folder.filter(|folder| *folder != pathname::real(&project)),
            project,
            inline_root: (gate.wiring == super::Wiring::Inline).then(|| gate.project.root.clone()),
            tool: event
                .call()
                .map(|call| call.tool.full_name().to_owned())
                .unwrap_or_default(),
            held_by: violations.iter().map(hold).collect(),
            input,
            facts,
            ..RequestDetail::default()
        }
    }

    pub(super) fn has_expired(&self, request: &Request) -> bool {
        request.has_expired(self.context.policy.approvals.expires, self.now)
    }

    /// Where a request stands, and what Claude should do about it.
    pub(super) fn news(&self, request: &Request) -> String {
        let (name, mut call) = (
            request.name(),
            text::brief(&agents::tool(&request.detail.tool).with_input(&request.detail.input)),
        );
        if let Some(folder) = &request.detail.folder {
            call += &format!(" in the working folder {}", folder.display());
        }
        let Some(decided) = &request.decided else {
            return match request.kind {
                RequestKind::Approval => {
                    format!("Request {name} for {call} is waiting for a person to decide.")
                }
                RequestKind::Case => format!(
                    "Case {name}, under the rule {}, is open with a person.",
                    request.rule
                ),
            };
        };
        let note = Some(text::one_line(&decided.note, 1000)).filter(|note| !note.is_empty());
        let (by, note) = (
            text::brief(&decided.by),
            note.map_or(String::new(), |note| format!(" Their note: \"{note}\"")),
        );
        match (request.kind, decided.verdict) {
            (RequestKind::Case, _) => format!("{by} closed case {name}.{note}"),
            (_, Verdict::Rejected) => {
                format!("{by} rejected request {name} for {call}. Do not retry it.{note}")
            }
            _ if self.has_expired(request) => {
                format!(
                    "The approval of request {name} for {call} has expired. A retry asks again."
                )
            }
            _ => format!(
                "{by} approved request {name} for {call}. Make that call again now, once, with exactly the same input.{note}"
            ),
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
