//! Prompts, resumes and compactions: the moments at which Claude is brought up to date.

use anyhow::Result;
use hookgate_core::policy::{EarnedOn, Fact, On};
use hookgate_core::{
    Answer, EventKind, Record, Request, RequestKind, Status, TaskEnding, Verdict, text,
};
use hookgate_effects as effects;
use hookgate_ledger::Kind;

use super::Context;
use super::before::HALT;
use super::context::answer_to;
use super::news::news;
use super::stop::BLOCKS;
use super::transaction::Transaction;

/// How many records of one fact a reminder names.
const MAX_RECORDS: usize = 10;

impl Context<'_> {
    fn has_queue(&self) -> bool {
        [Verdict::Approve, Verdict::Halt]
            .into_iter()
            .any(|verdict| self.policy.has_verdict(verdict))
            || self.policy.rules_on(On::Stop).next().is_some()
    }

    pub(super) fn start(&self) -> Answer {
        if let Some(session) = self.session() {
            session.prune_others();
            let _ = session.keep_policy(&self.policy.sources);
        }
        // After a compaction, the turn goes on.
        let is_under_way =
            matches!(self.event.kind, EventKind::Resume) && self.started_session().is_some();
        let kept = if is_under_way {
            Answer::default()
        } else {
            self.announce().and(self.keep_at_prompt())
        };
        kept.and(self.start_hiding(None))
    }

    /// Without this line, a gated session looks like any other. Only Claude Code is known to show it.
    fn announce(&self) -> Answer {
        let is_compaction = self
            .event
            .fields
            .get::<String>("source")
            .is_some_and(|source| source == "compact");
        if is_compaction || self.gate.agent.id() != crate::clients::DEFAULT.id() {
            return Answer::default();
        }
        let softened = self
            .policy
            .terms()
            .filter(|terms| terms.would_be.is_some())
            .count();
        let rules = text::counted(self.policy.terms().count(), "rule");
        Answer::tell_user(match softened {
            0 => format!("hookgate is on, in enforce mode, with {rules}."),
            _ => format!(
                "hookgate is on, in warn mode, with {rules}: {softened} softened to a warning."
            ),
        })
    }

    /// `typed` is the text, unless a task, a subagent or another session sent it.
    pub(super) fn prompt(
        &mut self,
        attachments: &[String],
        typed: Option<&str>,
        endings: &[TaskEnding],
    ) -> Result<Answer> {
        self.effects = effects::of_attachments(attachments, &self.cwd);
        self.observed.is_unfiltered = true;
        let mut answer = self.refuse_attachment().unwrap_or_default();
        for ending in endings {
            answer = answer.and(self.end_task(ending)?);
        }
        let is_refused = !answer.verdict.lets_run();
        let has_facts = (self.policy.facts.iter()).any(|fact| fact.on == EarnedOn::Prompt);
        let earning = typed.filter(|_| has_facts);
        let may_have_news = self.has_queue() || self.policy.rules_on(On::Result).next().is_some();
        if earning.is_none() && (is_refused || !may_have_news) {
            return Ok(answer);
        }
        let told = self.in_transaction(|transaction| {
            let refusals = earning.map(|prompt| transaction.judge_prompt(prompt, is_refused));
            let mut lines = refusals.transpose()?.unwrap_or_default();
            if is_refused {
                return Ok(Answer::default());
            }
            lines.extend(transaction.news_at_prompt(typed.is_some())?);
            Ok(telling(lines))
        });
        // A refusal holds whatever the ledger does.
        Ok(answer.and(self.or_fault(told)))
    }

    /// The client reads a file that a prompt attaches, and reports no call for it.
    fn refuse_attachment(&self) -> Option<Answer> {
        // Under `ask` the choice is the user's, and they have just made it.
        let mut decision =
            Some(self.decide_paths(&self.reached())).filter(|decision| !decision.may_run())?;
        for violation in &mut decision.violations {
            violation.words += " To name the file without attaching it, leave out the @.";
        }
        // The refusal holds even when it cannot be logged.
        let _ = self.in_transaction(|Transaction { ledger, now, .. }| {
            ledger.record(&self.entry_for(Kind::Prompt, &decision, *now))
        });
        Some(answer_to(&decision))
    }

    pub(super) fn resume(&self) -> Result<Answer> {
        if self.policy.facts.is_empty() && !self.has_queue() {
            return Ok(Answer::default());
        }
        self.in_transaction(|transaction| {
            Ok(telling(
                [
                    transaction.held_facts()?,
                    transaction.tell(transaction.pending_requests()?)?,
                ]
                .concat(),
            ))
        })
    }
}

impl Transaction<'_> {
    fn news_at_prompt(&self, is_typed: bool) -> Result<Vec<String>> {
        let Self {
            ledger, session, ..
        } = self;
        if is_typed {
            [HALT, BLOCKS]
                .iter()
                .try_for_each(|mark| ledger.clear_marks(session, mark))?;
        }
        let decided = self.tell(ledger.untold_requests(session)?)?;
        Ok([self.take_withheld()?, decided].concat())
    }

    fn held_facts(&self) -> Result<Vec<String>> {
        let (mut evaluator, mut lines) = (self.evaluator(), Vec::new());
        for fact in &self.context.policy.facts {
            let mut records = self
                .ledger
                .records(self.session, &fact.name, None, MAX_RECORDS)?;
            records.retain(|record| evaluator.is_current(fact, record));
            lines.extend(describe(fact, &records));
        }
        evaluator.finish().map(|()| lines)
    }

    /// Those that wait for a person or for Claude.
    fn pending_requests(&self) -> Result<Vec<Request>> {
        let untold = self.ledger.untold_requests(self.session)?;
        let mut requests = self.ledger.requests_of(self.session)?;
        requests.retain(|request| match request.standing().status(self.expiry()) {
            Status::Open => true,
            Status::Approved if request.kind == RequestKind::Approval => true,
            _ => untold.iter().any(|other| other.id == request.id),
        });
        Ok(requests)
    }

    fn tell(&self, requests: Vec<Request>) -> Result<Vec<String>> {
        let tell = |request: &Request| {
            if !request.standing().is_open() {
                self.ledger.set_told(self.session, request.id, true)?;
            }
            Ok(news(request, self.expiry()))
        };
        requests.iter().map(tell).collect()
    }
}

/// `records` are newest first.
fn describe(fact: &Fact, records: &[Record]) -> Option<String> {
    let (name, newest) = (&fact.name, records.first()?);
    let keys: Vec<&str> = records
        .iter()
        .rev()
        .map(|record| record.key.trim_matches('"'))
        .collect();
    Some(match (&fact.key, newest.summary.is_null()) {
        (Some(_), _) => format!(
            "The fact `{name}` is held for {}.",
            text::brief(&keys.join(", "))
        ),
        (None, true) => format!("The fact `{name}` is held."),
        (None, false) => format!(
            "The fact `{name}` is held: {}",
            text::brief(&newest.summary.to_string())
        ),
    })
}

pub(super) fn telling(lines: Vec<String>) -> Answer {
    if lines.is_empty() {
        Answer::default()
    } else {
        Answer::tell_model(format!("From hookgate:\n{}", lines.join("\n")))
    }
}
