//! A call that is about to run.

use anyhow::{Result, bail};
use hookgate_core::decide::facts::{self, ChosenFact};
use hookgate_core::decide::paths::Reached;
use hookgate_core::decide::{self, Decision, Evaluator, Observed, UNJUDGED, Violation};
use hookgate_core::{Answer, Call, Expected, Step, StepKind, Verdict};
use hookgate_ledger::{Detail, Entry, Kind};

use super::Context;
use super::context::answer_to;
use super::payments::EarlierTry;
use super::transaction::Transaction;

/// The mark of a halted session, which holds the rule's name and words.
pub const HALT: &str = "halt";

impl Context<'_> {
    pub(super) fn before(mut self, call: &Call) -> Result<Answer> {
        if let Err(cause) = &self.caller.context {
            bail!("{cause}");
        }
        self.effects = self
            .effects_of(call)
            .inspect_err(|cause| self.log_unjudged(cause))?;
        self.observed = self.observe(call)?;
        let reached = self.reached();
        let answer = self.judge(call, &reached)?;
        if answer.verdict.lets_run() && self.policy.hides() {
            (self.gate.secrets()).note_input(call, &self.effects, self.session().as_ref());
        }
        Ok(match answer.verdict.lets_run() {
            true => answer.and(self.keep_before(call, &reached)),
            false => answer,
        })
    }

    fn observe(&self, call: &Call) -> Result<Observed> {
        Ok(Observed {
            commits_change: self.committed_change(),
            ..self.look_for_secrets(call)?
        })
    }

    pub(super) fn judge(&self, call: &Call, reached: &[Reached]) -> Result<Answer> {
        let needs_ledger =
            self.concerns(call) || self.policy.has_verdict(Verdict::Halt) || self.claim.is_some();
        if reached.is_empty() && !needs_ledger && decide::built_in(self.subject()).is_empty() {
            return Ok(Answer::default());
        }
        self.in_transaction(|transaction| transaction.judge_call(call, reached))
            .or_else(|fault| {
                let decision = self.within_abilities(self.decide_paths(reached));
                let is_whole =
                    decision.verdict() >= Verdict::Deny || (decision.may_run() && !needs_ledger);
                if is_whole {
                    Ok(answer_to(&decision))
                } else {
                    Err(fault)
                }
            })
    }

    /// Where the client cannot ask, `ask` denies. Where it cannot earn a fact, the reason says what would work.
    fn within_abilities(&self, mut decision: Decision) -> Decision {
        let agent = self.gate.agent;
        for violation in &mut decision.violations {
            if violation.verdict == Verdict::Ask && !agent.abilities().asks {
                violation.verdict = Verdict::Deny;
                violation.words += &format!(
                    " (This needs the user's consent, which {} cannot ask for. Ask them to do it themselves.)",
                    agent.name()
                );
            }
            if !agent.abilities().reports_exit_codes && self.needs_command(&violation.name) {
                let step = match self.effects.is_command {
                    true => "Run that command and this one on one line, joined by `&&`.",
                    false => "Ask the user to do this step.",
                };
                violation.words += &format!(
                    " ({} does not tell whether a command has passed. {step})",
                    agent.name()
                );
            }
        }
        decision
    }

    fn needs_command(&self, rule: &str) -> bool {
        let rules = (self.policy.rules.iter()).filter(|known| known.terms.name == rule);
        let mut facts = rules
            .flat_map(|rule| &rule.needs)
            .filter_map(|name| self.policy.fact(name));
        facts.any(|fact| !fact.chooser.commands.is_empty())
    }

    /// The denial holds whether or not this works.
    fn log_unjudged(&self, cause: &anyhow::Error) {
        let _ = self.in_transaction(|Transaction { ledger, now, .. }| {
            // Nothing tells which part of its input is a file's text.
            let mut entry = self.entry(Kind::Call, Verdict::Deny, *now);
            entry.detail = Detail {
                place: entry.detail.place,
                ..Detail::default()
            };
            ledger.record(&Entry {
                rule: UNJUDGED.into(),
                reason: cause.to_string(),
                ..entry
            })
        });
    }
}

impl Transaction<'_> {
    fn judge_call(&self, call: &Call, reached: &[Reached]) -> Result<Answer> {
        self.lock_call(call)?;
        let mut evaluator = self.evaluator();
        let mut decision = self
            .context
            .within_abilities(decide::call(&mut evaluator, reached));
        let chosen_facts = facts::chosen(&mut evaluator);
        let withdrawn = facts::withdrawn(&mut evaluator);
        let is_path_denied = decision
            .violations
            .iter()
            .take(reached.len())
            .any(|path| path.verdict >= Verdict::Deny);
        let was_halted = self.stay_halted(&mut decision)?;

        // A call that is delivered again has counted already, and gets the answer that it got then.
        let earlier = self
            .earlier_delivery(call)?
            .filter(|_| self.context.claim.is_none());
        if let Some(earlier) = earlier
            .as_ref()
            .filter(|old| old.verdict.lets_run() && !was_halted && !is_path_denied)
        {
            let answer = Answer {
                rule: earlier.rule.clone(),
                ..Answer::new(earlier.verdict, earlier.reason.clone())
            };
            return evaluator
                .finish()
                .map(|()| self.with_basis(answer, call, &decision, earlier));
        }

        let evidence = self.context.evidence(&evaluator);
        let earlier_try = self.earlier_try(call, &mut decision)?;
        let (request, person) = match &earlier_try {
            Some(earlier) => earlier
                .call
                .grant()
                .map(|id| (id, earlier.call.detail.person.clone())),
            None => self.consult_queue(call, &mut decision, &mut evaluator)?,
        }
        .unzip();
        if !was_halted {
            self.halt(&decision, &mut evaluator)?;
        }
        let mut entry = self.context.entry_for(Kind::Call, &decision, self.now);
        (
            entry.detail.facts,
            entry.detail.request,
            entry.detail.person,
        ) = (evidence, request, person.flatten());
        entry.detail.idempotency_key = self.key_for(&entry, &decision, earlier_try.as_ref());
        for chosen in chosen_facts
            .iter()
            .filter(|chosen| decision.may_run() && chosen.by.run.is_some())
        {
            let cwd = self.context.cwd.to_str().map(str::to_owned);
            let expected = Expected {
                cwd,
                ..evaluator.expected(chosen)
            };
            entry.detail.expected.insert(chosen.label(), expected);
        }

        let is_chosen = decision.is_chosen
            || !chosen_facts.is_empty()
            || !withdrawn.is_empty()
            || !decision.violations.is_empty()
            || request.is_some();
        if !is_chosen && evaluator.may_be_chosen_later() {
            self.ledger.record(&Entry {
                kind: Kind::Unchosen,
                detail: Detail::default(),
                ..entry.clone()
            })?;
        } else if is_chosen
            && earlier.is_none_or(|old| old.verdict != entry.verdict && !old.verdict.lets_run())
        {
            let decided = chosen_facts
                .iter()
                .filter(|chosen| chosen.is_withdrawn_at_start());
            self.store_call(
                &entry,
                &decision,
                earlier_try.as_ref(),
                decided.chain(&withdrawn),
            )?;
        }
        evaluator
            .finish()
            .map(|()| self.with_basis(answer_to(&decision), call, &decision, &entry))
    }

    /// Adds what the call's entry says of its request and its key.
    fn with_basis(
        &self,
        answer: Answer,
        call: &Call,
        decision: &Decision,
        entry: &Entry,
    ) -> Answer {
        Answer {
            used_grant: entry.grant().is_some(),
            request: entry.detail.request,
            input: self
                .context
                .keyed_input(call, decision.idempotency_key.as_deref(), entry),
            ..answer
        }
    }

    /// Once a call has ended or gone to the background, its id stands for a new one.
    pub(super) fn earlier_delivery(&self, call: &Call) -> Result<Option<Entry>> {
        let (history, fingerprint) = (
            self.ledger.history(self.session, self.call_id)?,
            self.context.fingerprint(call),
        );
        let earlier = (history.into_iter().rev())
            .take_while(|old| old.kind != Kind::Result)
            .find(|old| old.fingerprint == fingerprint && old.kind == Kind::Call);
        match earlier {
            Some(start) if self.is_in_background(&start)? => Ok(None),
            earlier => Ok(earlier),
        }
    }

    /// Logs the call. If it may run, counts its amounts and withdraws these records.
    fn store_call<'c>(
        &self,
        entry: &Entry,
        decision: &Decision,
        earlier_try: Option<&EarlierTry>,
        withdrawn: impl Iterator<Item = &'c ChosenFact<'c>>,
    ) -> Result<()> {
        let id = self.ledger.record(entry)?;
        if !decision.may_run() {
            return Ok(());
        }
        let call = Entry {
            id,
            ..entry.clone()
        };
        earlier_try
            .map(|earlier| self.replace_try(earlier))
            .transpose()?;
        self.count(&call, decision)?;
        self.withdraw(withdrawn, id)?;
        let kind = earlier_try.map_or(StepKind::Used, |_| StepKind::Retried);
        self.follow_grant(&call, Step::new(kind, self.now))
    }

    /// If the decision is to halt, marks the session and opens a case.
    fn halt(&self, decision: &Decision, evaluator: &mut Evaluator) -> Result<()> {
        if let Some(violation) = decision
            .decisive()
            .filter(|violation| violation.verdict == Verdict::Halt)
        {
            // The case comes first, so that the input's masked values are known.
            self.open_case(violation, evaluator)?;
            let mark = serde_json::to_string(&(
                &violation.name,
                self.context.redactor.text(&violation.words),
            ))?;
            self.ledger.set_mark(self.session, HALT, &mark)?;
        }
        Ok(())
    }

    /// The client still runs the rest of a halted turn, so every call is denied until the next prompt.
    fn stay_halted(&self, decision: &mut Decision) -> Result<bool> {
        let may_halt = self.context.policy.has_verdict(Verdict::Halt);
        let Some(mark) = may_halt
            .then(|| self.ledger.mark(self.session, HALT))
            .transpose()?
            .flatten()
        else {
            return Ok(false);
        };
        let (name, words): (String, String) = serde_json::from_str(&mark)?;
        let detail = "(The run is halted until the user's next prompt.)";
        decision
            .violations
            .insert(0, Violation::built_in(&name, Verdict::Halt, &words, detail));
        Ok(true)
    }
}
