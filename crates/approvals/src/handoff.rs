//! All that a person needs to decide a request, with no access to the conversation.

use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use hookgate_core::amount::Sum;
use hookgate_core::text::{self, one_line};
use hookgate_core::{Evidence, Expiry, Hold, Request, RequestKind, Status};
use hookgate_ledger::{Filter, Ledger};
use hookgate_report::{LogRow, clock, leaves, plain, tool_name};
use serde::Serialize;
use serde_json::Value;

use super::Listing;
use super::summary::Summary;
use crate::Preview;

/// How many of a session's latest steps are shown.
const MAX_STEPS: usize = 100;
/// How many of the session's earlier and later requests an escalation is compared with.
const NEIGHBOURS: usize = 20;

#[derive(Serialize)]
pub struct Handoff {
    #[serde(flatten)]
    pub request: Listing,
    /// A sentence for a chat. It may hold the customer's words, so it must be sent as plain text.
    pub sentence: String,
    /// The link to the request in the inbox.
    pub link: String,
    /// Only a call that may still run is judged again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Now>,
    pub facts: Vec<Established>,
    /// What was tried in the session, and how it ended.
    pub timeline: Vec<LogRow>,
    pub earlier_rejections: Vec<Listing>,
    /// The other requests and cases of the same session, customer or order.
    pub related: Vec<Listing>,
    /// What Claude wrote when it escalated.
    pub summary: Value,
    /// The command that resumes the session, if its client has one.
    pub resume: Option<String>,
    /// `notify` has had this request before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reminder: bool,
}

/// How the call stands against today's totals and policy.
#[derive(Serialize)]
pub struct Now {
    pub held_by: Vec<Hold>,
    pub amounts: Vec<Sum>,
    /// What no approval would waive.
    pub denied_by: Vec<Hold>,
}

impl Now {
    fn of(request: &Request, preview: Preview) -> Self {
        let Preview {
            mut held_by,
            call,
            denied_by,
            ..
        } = preview;
        // A path, or a rule on what has since changed, is not found again.
        for hold in &request.detail.held_by {
            let is_judged = held_by.iter().any(|new| new.rule == hold.rule)
                || call.amounts.iter().any(|sum| sum.limit == hold.rule);
            held_by.extend((!is_judged).then(|| hold.clone()));
        }
        Self {
            held_by,
            amounts: call.amounts,
            denied_by,
        }
    }
}

#[derive(Serialize)]
pub struct Established {
    #[serde(flatten)]
    pub fact: Evidence,
    /// The call that earned the fact.
    pub earned_by: String,
}

impl Handoff {
    pub fn of(
        ledger: &Ledger,
        request: &Request,
        expiry: Expiry,
        inbox: &str,
        preview: Option<Preview>,
        resume: Option<String>,
    ) -> Result<Self> {
        let others = ledger.requests().neighbours(request, NEIGHBOURS)?;
        let mut facts: Vec<_> = request
            .detail
            .facts
            .iter()
            .map(|fact| Established {
                fact: fact.clone(),
                earned_by: String::new(),
            })
            .collect();
        let (mut timeline, mut summary) = (
            std::collections::VecDeque::new(),
            Summary::of(request, &others),
        );
        ledger.reports().each_entry(
            &Filter {
                session: Some(request.session.clone()),
                ..Filter::default()
            },
            &mut |entry, ending| {
                let row = LogRow::new(entry, ending);
                facts
                    .iter_mut()
                    .filter(|known| known.fact.entry == row.id)
                    .for_each(|known| known.earned_by = row.subject());
                summary.read(&row);
                timeline.push_back(row);
                timeline.drain(..timeline.len().saturating_sub(MAX_STEPS));
                Ok(())
            },
        )?;
        let related = Vec::from_iter(
            ledger
                .requests()
                .related(request)?
                .into_iter()
                .map(Request::masked),
        );
        let related = || related.iter().map(|other| Listing::of(other, expiry));
        let mut handoff = Self {
            sentence: String::new(),
            link: format!("{inbox}/requests/{}", request.name()),
            request: Listing::of(request, expiry),
            now: preview.map(|preview| Now::of(request, preview)),
            facts,
            timeline: timeline.into(),
            earlier_rejections: related()
                .filter(|other| {
                    other.kind == RequestKind::Approval && other.status == Status::Rejected
                })
                .collect(),
            related: related().collect(),
            summary: summary.best,
            resume,
            reminder: false,
        };
        handoff.sentence = handoff.sentence();
        Ok(handoff)
    }

    /// Gives words such as `Refund $750.00 (order_id: 54980) waits for a decision as req-1. Refunds over $500 need a
    /// human.`
    fn sentence(&self) -> String {
        let Listing {
            id, title, state, ..
        } = &self.request;
        let fields = one_line(&plain(&self.request.input), 200);
        let what = if fields.is_empty() {
            title.clone()
        } else {
            format!("{title} ({fields})")
        };
        let (stands, more) = match self.request.request_state.is_open() {
            true => (
                format!("waits for a decision as {id}"),
                self.reasons().into_iter().next().map(|(_, words)| words),
            ),
            false => (
                format!("is {state} as {id}"),
                self.request.attention.map(str::to_owned),
            ),
        };
        one_line(
            format!("{what} {stands}. {}", more.unwrap_or_default()).trim_end(),
            1000,
        )
    }

    pub fn holds(&self) -> &[Hold] {
        self.now
            .as_ref()
            .map_or(&self.request.held_by, |now| &now.held_by)
    }

    fn sums(&self) -> &[Sum] {
        self.now
            .as_ref()
            .map_or(&self.request.amounts, |now| &now.amounts)
    }

    /// Each rule that holds the call, and why, in the best words that there are for a person.
    pub fn reasons(&self) -> Vec<(&str, String)> {
        let words = |hold: &Hold| {
            let sum = (self.sums().iter())
                .find(|sum| sum.limit == hold.rule && !sum.unit.currency.is_empty());
            match sum {
                _ if !hold.why.is_empty() => hold.why.clone(),
                Some(sum) => format!("It would pass the limit of {}.", sum.unit.show(sum.max)),
                None => hold.reason.clone(),
            }
        };
        // A lower amount may clear a rule that was the very reason for the request.
        let is_gone = |hold: &&Hold| self.holds().iter().all(|now| now.rule != hold.rule);
        let keeps_all = self.holds().is_empty() || self.request.asked_input.is_some();
        let original = self
            .request
            .held_by
            .iter()
            .filter(|hold| keeps_all && is_gone(hold));
        original
            .chain(self.holds())
            .map(|hold| (hold.rule.as_str(), words(hold)))
            .collect()
    }

    /// Gives a line for each sum, such as `customer-day: $750.00 on top of $0.00, against a limit of $500.00`.
    pub fn amount_lines(&self) -> Vec<(&Sum, String)> {
        let is_of_note = |sum: &&Sum| {
            !sum.counts_calls || self.holds().iter().any(|hold| hold.rule == sum.limit)
        };
        let line = |sum: &Sum| {
            let [amount, used, held, max] =
                [sum.amount, sum.used, sum.held, sum.max].map(|figure| sum.unit.show(figure));
            let held =
                (!sum.held.is_zero()).then(|| format!(" ({held} of it asked for and not paid)"));
            format!(
                "{}: {amount} on top of {used}{}, against a limit of {max}",
                sum.limit,
                held.unwrap_or_default()
            )
        };
        self.sums()
            .iter()
            .filter(is_of_note)
            .map(|sum| (sum, line(sum)))
            .collect()
    }

    pub fn amounts_heading(&self) -> &'static str {
        if self.now.is_some() {
            "Amounts now"
        } else {
            "Amounts at the time of the call"
        }
    }

    /// Why an approval would not be enough as things stand.
    pub fn obstacles(&self) -> Vec<String> {
        let line = |denial: &Hold| {
            format!(
                "As things stand, {} denies the call even if it is approved: {}",
                denial.rule, denial.reason
            )
        };
        self.now
            .iter()
            .flat_map(|now| &now.denied_by)
            .map(line)
            .collect()
    }

    /// Changes with anything that a decision rests on, so that nobody decides on a page that is out of date. It
    /// starts with the number of steps.
    pub fn version(&self) -> String {
        let totals: Vec<_> = self
            .holds()
            .iter()
            .filter(|hold| !hold.is_pooled)
            .map(|hold| (&hold.rule, hold.used.map(|used| used.normalize())))
            .collect();
        let related = Vec::from_iter(
            self.related
                .iter()
                .filter(|other| other.is_refusal())
                .map(|other| &other.id),
        );
        let digest = text::digest(format!("{} {totals:?} {related:?}", self.request.state));
        format!("{}_{digest}", self.request.steps.len())
    }
}

impl Established {
    pub fn title(&self) -> String {
        format!("{} {}", self.fact.name, plain(&self.fact.key))
            .trim_end()
            .to_owned()
    }
}

impl Display for Handoff {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let request = &self.request;
        let fields = |value: &Value| -> Vec<String> {
            leaves(value)
                .into_iter()
                .map(|(name, text)| format!("{name}: {text}"))
                .collect()
        };
        let facts = self.facts.iter().flat_map(|known| {
            [
                format!("{}: {}", known.title(), plain(&known.fact.value)),
                format!(
                    "  from {} at {}",
                    known.earned_by,
                    clock(known.fact.earned_at)
                ),
            ]
        });
        let relative = |other: &Listing| {
            format!(
                "{} {}, {}",
                other.id,
                other.line(),
                other
                    .decisions()
                    .map(|step| step.line(other.kind))
                    .reduce(|first, next| format!("{first}; {next}"))
                    .unwrap_or_else(|| other.state.clone())
            )
        };
        let reasons = self
            .reasons()
            .into_iter()
            .map(|(rule, words)| format!("{rule}: {words}"));
        let sections: [(String, Vec<String>); 10] = [
            (
                "It needs attention".into(),
                request.attention.map(str::to_owned).into_iter().collect(),
            ),
            (
                format!("The call: {}", tool_name(&request.tool)),
                fields(&request.call_fields()),
            ),
            (
                "Claude had asked for".into(),
                request.asked_input.iter().flat_map(fields).collect(),
            ),
            (
                "Why it needs you".into(),
                reasons.chain(self.obstacles()).collect(),
            ),
            (
                self.amounts_heading().into(),
                self.amount_lines()
                    .into_iter()
                    .map(|(_, line)| line)
                    .collect(),
            ),
            (
                "What was verified".into(),
                if self.facts.is_empty() {
                    vec!["Nothing.".into()]
                } else {
                    facts.collect()
                },
            ),
            ("Claude's summary".into(), fields(&self.summary)),
            (
                "What was tried".into(),
                self.timeline
                    .iter()
                    .map(|step| {
                        format!(
                            "{}  {} -> {}",
                            clock(step.at),
                            one_line(&step.subject(), 120),
                            step.ending()
                        )
                    })
                    .collect(),
            ),
            (
                "Related requests".into(),
                self.related.iter().map(relative).collect(),
            ),
            ("Decision".into(), request.history()),
        ];
        writeln!(
            out,
            "{} ({}): {}",
            request.id,
            request.state,
            one_line(&request.line(), 200)
        )?;
        writeln!(
            out,
            "Opened {} in session {}",
            clock(request.opened_at),
            one_line(&request.session, 200)
        )?;
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(out, "\n{}", one_line(heading, 200))?;
            lines
                .iter()
                .try_for_each(|line| writeln!(out, "  {}", one_line(line, usize::MAX)))?;
        }
        Ok(())
    }
}
