//! Obligations: rules that must hold before Claude finishes.

use anyhow::Result;
use hookgate_core::decide::{self, Decision, Evaluator};
use hookgate_core::policy::{On, Rule};
use hookgate_core::{Answer, Evidence, Request, Step, StepKind, Verdict};
use hookgate_ledger::Kind;

use super::Context;
use super::before::HALT;
use super::context::answer_to;
use super::transaction::Transaction;

/// After this many blocks in a row a person takes over. The client itself gives up after eight.
const MAX_BLOCKS: u32 = 3;
/// The start of the marks that count them.
pub const BLOCKS: &str = "blocks";

impl Context<'_> {
    /// Claude wants to finish, or, if `has_ended`, the session is over whatever the answer.
    pub(super) fn stop(&self, has_ended: bool) -> Result<Answer> {
        if self.policy.rules_on(On::Stop).next().is_none() {
            return Ok(Answer::default());
        }
        self.in_transaction(|transaction| transaction.judge_stop(has_ended))
    }
}

impl Transaction<'_> {
    fn judge_stop(&self, has_ended: bool) -> Result<Answer> {
        let mut evaluator = self.evaluator();
        let decision = decide::rules_on(On::Stop, &mut evaluator);
        self.close_cases(self.open_obligations()?, &decision)?;

        let counter = format!("{BLOCKS} {}", self.context.gate.wiring_name());
        let blocks: u32 = self
            .ledger
            .mark(self.session, &counter)?
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        let answer = if decision.may_run() {
            self.ledger.clear_marks(self.session, &counter)?;
            let is_worth_a_warning = !decision.violations.is_empty() && !has_ended;
            is_worth_a_warning
                .then(|| self.log_stop(&decision, self.context.evidence(&evaluator)))
                .transpose()?
        // A halted run can make no call, and so could not meet the rule.
        } else if has_ended
            || !self.context.gate.agent.abilities().holds_stops
            || blocks >= MAX_BLOCKS
            || self.ledger.mark(self.session, HALT)?.is_some()
        {
            Some(self.hand_over(&decision, &mut evaluator)?).filter(|_| !has_ended)
        } else {
            self.ledger
                .set_mark(self.session, &counter, &(blocks + 1).to_string())?;
            Some(self.log_stop(&decision, self.context.evidence(&evaluator))?)
        };
        evaluator.finish().map(|()| answer.unwrap_or_default())
    }

    fn log_stop(&self, decision: &Decision, evidence: Vec<Evidence>) -> Result<Answer> {
        let mut entry = self.context.entry_for(Kind::Stop, decision, self.now);
        entry.detail.facts = evidence;
        self.ledger.record(&entry)?;
        let mut answer = answer_to(decision);
        // Claude is about to finish, so a warning is for the user.
        if decision.may_run() {
            answer.notice = std::mem::take(&mut answer.reason);
        }
        Ok(answer)
    }

    /// Opens a case for each rule that is unmet.
    fn hand_over(&self, decision: &Decision, evaluator: &mut Evaluator) -> Result<Answer> {
        let mut first = None;
        for violation in decision
            .violations
            .iter()
            .filter(|violation| violation.verdict > Verdict::Warn)
        {
            let (rule, case) = (&violation.name, self.open_case(violation, evaluator)?);
            first.get_or_insert(format!(
                "Claude finished without meeting the rule {rule}. See `hookgate approvals show {case}`."
            ));
        }
        Ok(Answer::tell_user(first.unwrap_or_default()))
    }

    /// Closes the session's cases whose rule now holds.
    pub(super) fn close_met_cases(&self) -> Result<()> {
        let cases = self.open_obligations()?;
        if cases.is_empty() {
            return Ok(());
        }
        let after_the_call = Self {
            call_id: "",
            ..*self
        };
        let mut evaluator = after_the_call.evaluator().without_call();
        let decision = decide::rules_on(On::Stop, &mut evaluator);
        evaluator
            .finish()
            .and_then(|()| self.close_cases(cases, &decision))
    }

    fn open_obligations(&self) -> Result<Vec<Request>> {
        let case = |rule: &Rule| {
            self.ledger
                .open_case(self.session, &rule.terms.name)
                .transpose()
        };
        self.context
            .policy
            .rules_on(On::Stop)
            .filter_map(case)
            .collect()
    }

    fn close_cases(&self, cases: Vec<Request>, decision: &Decision) -> Result<()> {
        let is_met = |case: &Request| {
            decision
                .violations
                .iter()
                .all(|violation| violation.name != case.rule)
        };
        cases
            .into_iter()
            .filter(is_met)
            .try_for_each(|mut case| self.add_step(&mut case, Step::new(StepKind::Met, self.now)))
    }
}
