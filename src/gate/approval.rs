//! The queue's part in a decision: holding a call, using a grant, and opening a case.

use anyhow::Result;

use super::{Gate, Occasion};
use crate::decide::{Breach, Decision, Scope, Time};
use crate::ledger::{Grounds, Hold, Kind, Ledger, Request, RequestKind, Status, Verdict};
use crate::policy::Otherwise;
use crate::{project, text};

impl Gate<'_> {
    /// Changes the decision by what a person has said of this very call, and queues it if one must be asked.
    /// Gives the request that the outcome rests on, with who decided it.
    pub(super) fn consult_queue(
        &self,
        occasion: &Occasion,
        fingerprint: &str,
        decision: &mut Decision,
        scope: &mut Scope,
        ledger: &Ledger,
        now: Time,
    ) -> Result<Option<(i64, Option<String>)>> {
        if !self.policy.has_outcome(Otherwise::Approve) || decision.outcome() > Some(Otherwise::Approve) {
            return Ok(None);
        }
        let is_held = |breach: &Breach| breach.outcome == Otherwise::Approve;
        let mut why_again = String::new();
        if let Some(request) = ledger.last_request(&occasion.event.session, RequestKind::Approval, fingerprint)? {
            let basis = Some((request.id, request.decided.as_ref().map(|decided| decided.by.clone())));
            let is_waived = |breach: &Breach| {
                request.grounds.held_by.iter().any(|hold| hold.rule == breach.name && breach.used <= hold.used)
            };
            match request.status {
                Status::Rejected => {
                    let words =
                        decision.breaches.iter().find(|breach| is_held(breach)).map_or("", |breach| &breach.words);
                    let refusal = Breach::built_in(
                        &request.rule,
                        Otherwise::Deny,
                        words,
                        &format!("({})", self.news(&request, now)),
                    );
                    decision.breaches.insert(0, refusal);
                    return ledger.mark_told(request.id).map(|()| basis);
                }
                Status::Open if !decision.may_run() => return Ok(waiting(decision, request.id, "")),
                Status::Approved if self.has_expired(&request, now) => {
                    why_again = format!("The approval of {} has expired. ", request.name())
                }
                Status::Approved if decision.breaches.iter().filter(|breach| is_held(breach)).all(is_waived) => {
                    decision.breaches.retain(|breach| !is_held(breach));
                    return ledger.close(request.id, Status::Used, now).map(|()| basis);
                }
                Status::Approved => why_again = format!("More is at stake than when {} was approved. ", request.name()),
                Status::Open | Status::Used | Status::Replaced | Status::Met => {}
            }
            if matches!(request.status, Status::Open | Status::Approved) {
                ledger.close(request.id, Status::Replaced, now)?;
            }
        }
        if decision.may_run() {
            return Ok(None);
        }
        let held: Vec<&Breach> = decision.breaches.iter().filter(|breach| is_held(breach)).collect();
        let mut grounds = self.grounds(occasion, &held, scope);
        grounds.amounts.clone_from(&decision.tallies);
        grounds.topics = decision
            .charges
            .iter()
            .filter(|charge| !charge.key.is_empty())
            .map(|charge| text::digest(&charge.key))
            .collect();
        let id = ledger.enqueue(
            &self.decided(occasion, Kind::Call, decision, now).0,
            RequestKind::Approval,
            fingerprint,
            &grounds,
        )?;
        self.queued.borrow_mut().push(id);
        Ok(waiting(decision, id, &why_again))
    }

    /// Opens a case under the broken rule, unless the session has one open.
    pub(super) fn open_case(
        &self,
        occasion: &Occasion,
        breach: &Breach,
        scope: &mut Scope,
        ledger: &Ledger,
        now: Time,
    ) -> Result<String> {
        let last = ledger.last_request(&occasion.event.session, RequestKind::Case, &breach.name)?;
        if let Some(open) = last.filter(|case| case.status == Status::Open) {
            return Ok(open.name());
        }
        let mut entry = self.entry(occasion, Kind::Stop, Verdict::Deny, now);
        entry.rule.clone_from(&breach.name);
        let id = ledger.enqueue(&entry, RequestKind::Case, &breach.name, &self.grounds(occasion, &[breach], scope))?;
        self.queued.borrow_mut().push(id);
        Ok(Request::name_for(id))
    }

    fn grounds(&self, occasion: &Occasion, breaches: &[&Breach], scope: &mut Scope) -> Grounds {
        scope.recall_all();
        let facts = occasion.evidence(scope);
        let input = occasion.call.map(|call| occasion.redactor.input(call, &occasion.effects)).unwrap_or_default();
        let hold = |breach: &&Breach| Hold {
            rule: breach.name.clone(),
            reason: occasion.redactor.text(&breach.words),
            used: breach.used,
        };
        Grounds {
            project: project::variable("CLAUDE_PROJECT_DIR").unwrap_or_else(|| self.project.root.clone()),
            tool: occasion.call.map(|call| call.tool.full_name().to_owned()).unwrap_or_default(),
            held_by: breaches.iter().map(hold).collect(),
            input,
            facts,
            ..Grounds::default()
        }
    }

    pub(super) fn has_expired(&self, request: &Request, now: Time) -> bool {
        request.decided.as_ref().is_some_and(|decided| now - decided.at >= self.policy.approvals.expires)
    }

    /// Where a request stands, and what Claude should do about it.
    pub(super) fn news(&self, request: &Request, now: Time) -> String {
        let (name, call) =
            (request.name(), text::brief(&crate::report::call_line(&request.grounds.tool, &request.grounds.input)));
        let Some(decided) = &request.decided else {
            return match request.kind {
                RequestKind::Approval => format!("Request {name} for {call} is waiting for a person to decide."),
                RequestKind::Case => format!("Case {name}, under the rule {}, is open with a person.", request.rule),
            };
        };
        let note = Some(text::one_line(&decided.note, 1000)).filter(|note| !note.is_empty());
        let (by, note) =
            (text::brief(&decided.by), note.map_or(String::new(), |note| format!(" Their note: \"{note}\"")));
        match (request.kind, decided.verdict) {
            (RequestKind::Case, _) => format!("{by} closed case {name}.{note}"),
            (_, Verdict::Rejected) => format!("{by} rejected request {name} for {call}. Do not retry it.{note}"),
            _ if self.has_expired(request, now) => {
                format!("The approval of request {name} for {call} has expired. A retry asks again.")
            }
            _ => format!(
                "{by} approved request {name} for {call}. Make that call again now, once, with exactly the same input.{note}"
            ),
        }
    }
}

fn waiting(decision: &mut Decision, id: i64, why_again: &str) -> Option<(i64, Option<String>)> {
    let breach = decision.breaches.iter_mut().find(|breach| breach.outcome == Otherwise::Approve)?;
    let name = Request::name_for(id);
    breach.words +=
        &format!(" ({why_again}A person will decide request {name}. Do not retry until you are told their decision.)");
    Some((id, None))
}
