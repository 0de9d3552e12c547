//! Prompts, resumes and compactions: the moments at which Claude is brought up to date.

use anyhow::Result;

use super::{Gate, Occasion, Ruling};
use crate::decide::Time;
use crate::ledger::{Ledger, Request, RequestKind, Status};
use crate::policy::{On, Otherwise};
use crate::protocol::Answer;
use crate::text;

/// How many records of one fact a reminder names.
const MAX_RECORDS: usize = 10;

impl Gate<'_> {
    fn has_queue(&self) -> bool {
        [Otherwise::Approve, Otherwise::Halt].into_iter().any(|outcome| self.policy.has_outcome(outcome))
            || self.policy.rules_on(On::Stop).next().is_some()
    }

    pub(super) fn prompt(&self, occasion: Occasion, text: &str, is_typed: bool) -> Result<Ruling> {
        let occasion = &Occasion { effects: crate::effects::mentions(text, &occasion.cwd), ..occasion };
        if let Some(refusal) = self.refuse_mention(occasion) {
            return Ok(refusal);
        } else if !self.has_queue() {
            return Ok(Ruling::pass());
        }
        self.in_session(occasion, |ledger, now| {
            if is_typed {
                ledger.clear_marks(&occasion.event.session, "")?;
            }
            Ok(telling(self.tell(&occasion.event.session, |_| false, ledger, now)?))
        })
    }

    pub(super) fn remind(&self, occasion: &Occasion) -> Result<Ruling> {
        if self.policy.facts.is_empty() && !self.has_queue() {
            return Ok(Ruling::pass());
        }
        let session = &occasion.event.session;
        self.in_session(occasion, |ledger, now| {
            let view = ledger.view(session, None);
            let mut scope = self.scope(occasion, &view, now);
            let mut lines = Vec::new();
            for fact in &self.policy.facts {
                let mut records = ledger.records(session, &fact.name, None, MAX_RECORDS)?;
                records.retain(|held| scope.is_current(fact, held));
                let keys: Vec<&str> = records.iter().rev().map(|held| held.key.trim_matches('"')).collect();
                lines.extend(records.first().map(|newest| match (&fact.key, newest.summary.is_null()) {
                    (Some(_), _) => format!("The fact `{}` is held for {}.", fact.name, text::brief(&keys.join(", "))),
                    (None, true) => format!("The fact `{}` is held.", fact.name),
                    (None, false) => {
                        format!("The fact `{}` is held: {}", fact.name, text::brief(&newest.summary.to_string()))
                    }
                }));
            }
            let is_pending = |request: &Request| match request.status {
                Status::Approved => request.kind == RequestKind::Approval && !self.has_expired(request, now),
                status => status == Status::Open,
            };
            lines.extend(self.tell(session, is_pending, ledger, now)?);
            scope.finish().map(|()| telling(lines))
        })
    }

    /// The decisions that Claude has not heard yet, and whichever other requests `also` picks.
    fn tell(&self, session: &str, also: impl Fn(&Request) -> bool, ledger: &Ledger, now: Time) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for request in ledger.requests_of(session)? {
            let is_news = request.decided.is_some() && !request.is_told;
            if is_news {
                ledger.mark_told(request.id)?;
            }
            lines.extend((is_news || also(&request)).then(|| self.news(&request, now)));
        }
        Ok(lines)
    }
}

fn telling(lines: Vec<String>) -> Ruling {
    if lines.is_empty() {
        Ruling::pass()
    } else {
        Ruling::answering(Answer::tell_claude(format!("From hookgate:\n{}", lines.join("\n"))))
    }
}
