//! What each kind of event sets off, in order.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use hookgate_core::decide::OWN_FILES;
use hookgate_core::policy::Policy;
use hookgate_core::{Answer, Call, EventKind, Outcome, TaskEnding, text};

use super::policy::PolicyWatch;
use crate::context::Context;
use crate::gate::{self, Fault, Gate, Gathered, Scope};
use crate::restore::Restore;
use crate::secrets::Hiding;

/// The session's list of the calls that no path, fact, rule or limit was about when they started.
const UNCONCERNED: &str = "unconcerned";

pub struct Steps<'a> {
    gate: &'a Gate<'a>,
    context: &'a Context<'a>,
    hiding: Option<Hiding<'a>>,
    policy_watch: Option<PolicyWatch<'a>>,
}

impl<'a> Steps<'a> {
    pub fn new(gate: &'a Gate, context: &'a Context) -> Self {
        Self {
            gate,
            context,
            hiding: Hiding::of(&gate.secrets, context),
            policy_watch: PolicyWatch::of(context),
        }
    }

    pub fn run(&self) -> Answer {
        let answer = match &self.context.event.kind {
            EventKind::Before(call) => self.or_fault(self.before_call(call)),
            EventKind::After(call, outcome) => self.after_call(call, outcome),
            EventKind::Prompt {
                is_typed,
                attachments,
                text,
                endings,
            } => self.prompt(is_typed.then_some(text), attachments, endings),
            EventKind::Start => self.start(),
            EventKind::Resume => self
                .or_fault(gate::prompt::resume(&self.without_call()))
                .and(self.start()),
            EventKind::Stop => self.stop(),
            EventKind::End => self.end(),
            EventKind::Expansion | EventKind::SettingsChange(_) | EventKind::Other => {
                return Answer::default();
            }
        };
        let answer = self.gate.without_secrets(answer);
        // If this fails, the filter goes by what was saved before, or refuses to run.
        let _ = self.gate.secrets.save();
        answer
    }

    /// The answer that [`Self::run`] would give before this call. Nothing is logged, counted or kept.
    pub fn foresee(&self, call: &Call) -> Answer {
        self.or_fault(
            self.gather(call)
                .and_then(|gathered| gate::call::foresee(&gathered, call, &gathered.reached())),
        )
    }

    fn before_call(&self, call: &Call) -> Result<Answer> {
        let gathered = self.gather(call)?;
        let (effects, reached) = (&gathered.effects, gathered.reached());
        let answer = gate::call::judge(&gathered, call, &reached)?;
        if !answer.verdict.lets_run() {
            return Ok(answer);
        }
        if let Some(session) = self
            .context
            .session
            .filter(|_| call.id.is_some() && reached.is_empty() && !gathered.concerns(call))
        {
            // If this fails, the call's effects are worked out again after it has run.
            let _ = session.append(UNCONCERNED, [self.digest_of(call)].into());
        }
        if let Some(hiding) = &self.hiding {
            hiding.note_input(call, effects);
        }
        if let Some(watch) = self.policy_watch.as_ref().filter(|_| effects.is_opaque) {
            watch.before_call(call);
        }
        Ok(answer.and(
            self.restore(|restore| {
                restore.before_call(call, effects, &reached, &self.gate.secrets)
            }),
        ))
    }

    fn gather(&self, call: &Call) -> Result<Gathered<'a>> {
        let mut gathered = gate::call::gather(self.gate, self.context, call)?;
        if let Some(hiding) = &self.hiding {
            gathered.risks = hiding.before_call(call, &gathered.effects, &gathered.git.state);
            gathered.risks.is_unfiltered |= hiding.lacks_filter(call);
        }
        gathered.risks.commits_change =
            self.restore(|restore| restore.committed_change(&gathered.git.state));
        Ok(gathered)
    }

    fn after_call(&self, call: &Call, outcome: &Outcome) -> Answer {
        let Self { gate, context, .. } = *self;
        let (noticed, goes_on) = self.restore(|restore| restore.after_call(call, outcome));
        let edits_own_files = || {
            gate::result::gather(gate, context, call)
                .reached()
                .iter()
                .any(|reached| reached.name() == OWN_FILES)
        };
        let kept = self.watch_policy(|watch| watch.after_call(call, goes_on, edits_own_files));
        // Hiding secrets does not depend on the ledger, so that a fault of the ledger lets none through.
        let hidden = self.hide(|hiding| {
            let notes = self.or_fault(hiding.after_call(call, outcome));
            notes.and(hiding.hide_result(call, outcome).unwrap_or_else(|cause| {
                let fault =
                    Fault::on(context.event, context.policy).hiding(context.event, context.client);
                fault.answer(&format!("{cause:#}"))
            }))
        });
        let is_unconcerned = context
            .session
            .is_some_and(|session| session.has_appended(UNCONCERNED, self.digest_of(call)));
        let judged = match is_unconcerned {
            false => self.or_fault(gate::result::judge(
                &gate::result::gather(gate, context, call),
                call,
                outcome,
            )),
            true => Answer::default(),
        };
        judged.and(hidden).and(noticed).and(kept)
    }

    /// `typed` is the prompt's text, unless a task, a subagent or another session sent it.
    fn prompt(
        &self,
        typed: Option<&str>,
        attachments: &[String],
        endings: &[TaskEnding],
    ) -> Answer {
        let (hidden, noticed) = match typed {
            Some(_) => (
                self.hide(|hiding| hiding.start_turn(typed)),
                self.restore(|restore| restore.start_turn()),
            ),
            None => (
                Answer::default(),
                self.restore(|restore| restore.look_at_background()),
            ),
        };
        let kept = self.watch_policy(|watch| watch.look_at_background());
        self.watch_policy(|watch| watch.start_turn());
        let judged = gate::prompt::judge(self.gate, self.context, attachments, typed, endings);
        self.or_fault(judged).and(noticed).and(kept).and(hidden)
    }

    fn start(&self) -> Answer {
        let Context {
            client,
            event,
            policy,
            session,
            ..
        } = self.context;
        session.inspect(|session| session.prune_others());
        self.watch_policy(|watch| watch.start_turn());
        // After a compaction, the turn goes on.
        let is_under_way = matches!(event.kind, EventKind::Resume)
            && self.restore(|restore| restore.has_started());
        let started = match is_under_way {
            true => Answer::default(),
            false => {
                let line = client.shows_start_line(event).then(|| start_line(policy));
                Answer::tell_user(line.unwrap_or_default())
                    .and(self.restore(|restore| restore.start_turn()))
            }
        };
        started.and(self.hide(|hiding| hiding.start_turn(None)))
    }

    fn stop(&self) -> Answer {
        let judged = self.or_fault(gate::stop::judge(&self.without_call(), false));
        let is_idle = self.context.client.is_idle(self.context.event);
        let noticed = self.restore(|restore| restore.stop(is_idle));
        let kept = self.watch_policy(|watch| watch.look_at_background());
        if is_idle {
            self.watch_policy(|watch| watch.drop_watches());
        }
        judged.and(noticed.and(kept).and(self.hide(|hiding| hiding.stop())))
    }

    fn end(&self) -> Answer {
        let judged = self.or_fault(gate::stop::judge(&self.without_call(), true));
        self.restore(|restore| restore.end());
        self.context.session.inspect(|session| session.end());
        judged
    }

    /// Takes a step of `restore`, and logs the changes that it has told of.
    fn restore<T: Default>(&self, step: impl FnOnce(&Restore) -> T) -> T {
        let Some(restore) = Restore::of(self.context, self.gate.wiring.scope == Scope::User) else {
            return T::default();
        };
        let done = step(&restore);
        for (rule, words) in restore.into_log() {
            let gathered = self
                .context
                .event
                .call()
                .map(|call| gate::result::gather(self.gate, self.context, call));
            gate::log_change(
                &gathered.unwrap_or_else(|| self.without_call()),
                rule,
                &words,
            );
        }
        done
    }

    fn hide(&self, step: impl FnOnce(&Hiding) -> Answer) -> Answer {
        self.hiding.as_ref().map(step).unwrap_or_default()
    }

    fn watch_policy<T: Default>(&self, step: impl FnOnce(&PolicyWatch) -> T) -> T {
        self.policy_watch.as_ref().map(step).unwrap_or_default()
    }

    /// A digest that tells one call from any other, and from the same call under another policy.
    fn digest_of(&self, call: &Call) -> u64 {
        let mut hasher = DefaultHasher::new();
        (
            &call.id,
            call.fingerprint(),
            self.context.policy.sources.digest(),
        )
            .hash(&mut hasher);
        hasher.finish()
    }

    fn without_call(&self) -> Gathered<'a> {
        Gathered::new(self.gate, self.context)
    }

    fn or_fault(&self, answer: Result<Answer>) -> Answer {
        Fault::or_answer(answer, self.context)
    }
}

/// The line that the user sees at the start. Without it, a gated session looks like any other.
fn start_line(policy: &Policy) -> String {
    let softened = policy
        .terms()
        .filter(|terms| terms.would_be.is_some())
        .count();
    let rules = text::counted(policy.terms().count(), "rule");
    match softened {
        0 => format!("hookgate is on, in enforce mode, with {rules}."),
        _ => {
            format!("hookgate is on, in warn mode, with {rules}: {softened} softened to a warning.")
        }
    }
}
