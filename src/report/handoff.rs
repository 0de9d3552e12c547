//! All that a person needs to decide a request, with no access to the conversation.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::summary::Summary;
use super::{LogRow, call_line, clock, plain, tool_name};
use crate::agents;
use crate::ledger::{Filter, Kind, Ledger};
use crate::model::amount::{Sum, show};
use crate::model::text::{name_of, one_line, quote};
use crate::model::{Decided, Evidence, Hold, Request, RequestKind, Status, Time, Verdict};

/// How many of a session's latest steps are shown.
const MAX_STEPS: usize = 100;

/// A request as a list shows it.
#[derive(Serialize)]
pub struct Listing {
    pub id: String,
    pub kind: RequestKind,
    pub status: Status,
    pub opened_at: Time,
    pub session: String,
    pub tool: String,
    pub input: Value,
    /// Where the call would run, if not in the session's own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    pub rule: String,
    pub held_by: Vec<Hold>,
    pub amounts: Vec<Sum>,
    pub decision: Option<Decided>,
}

impl Listing {
    pub fn of(request: Request) -> Self {
        let (
            id,
            Request {
                kind,
                status,
                at,
                session,
                rule,
                detail,
                decided,
                ..
            },
        ) = (request.name(), request);
        let (tool, input, held_by, amounts) =
            (detail.tool, detail.input, detail.held_by, detail.amounts);
        Self {
            id,
            kind,
            status,
            opened_at: at,
            session,
            tool,
            input,
            folder: detail.folder,
            rule,
            held_by,
            amounts,
            decision: decided,
        }
    }

    pub fn title(&self) -> String {
        match self.kind {
            RequestKind::Approval => call_line(&self.tool, &self.input),
            RequestKind::Case if self.tool.is_empty() => {
                "The session ended with a rule unmet".into()
            }
            RequestKind::Case => format!(
                "The run was halted at {}",
                call_line(&self.tool, &self.input)
            ),
        }
    }

    /// The call's input, and the folder that it would run in.
    pub fn call_fields(&self) -> Value {
        let mut fields = self.input.clone();
        if let Some((fields, folder)) = fields.as_object_mut().zip(self.folder.as_ref()) {
            fields.insert("working folder".into(), folder.to_string_lossy().into());
        }
        fields
    }

    /// `rejected by Sam on …: the note`
    pub fn decision_line(&self) -> Option<String> {
        let Decided {
            verdict,
            by,
            note,
            at,
        } = self.decision.as_ref()?;
        let verb = if self.kind == RequestKind::Case {
            "closed".into()
        } else {
            name_of(verdict)
        };
        Some(format!(
            "{verb} by {by} on {}{}{note}",
            clock(*at),
            if note.is_empty() { "" } else { ": " }
        ))
    }

    /// `customer-day: 750 on top of 0, against a limit of 500`
    pub fn amount_lines(&self) -> Vec<String> {
        let is_of_note = |sum: &&Sum| {
            !sum.counts_calls || self.held_by.iter().any(|hold| hold.rule == sum.limit)
        };
        let line = |sum: &Sum| {
            let held = (!sum.held.is_zero())
                .then(|| format!(" ({} of it asked for and not paid)", show(sum.held)));
            format!(
                "{}: {} on top of {}{}, against a limit of {}",
                sum.limit,
                show(sum.amount),
                show(sum.used),
                held.unwrap_or_default(),
                show(sum.max)
            )
        };
        let is_total = |hold: &Hold| hold.used.is_some_and(|used| !used.is_zero());
        let caution = "These totals are as of the request. If one has grown since, the retry comes back to you.";
        let caution = (self.status == Status::Open && self.held_by.iter().any(is_total))
            .then(|| caution.into());
        self.amounts
            .iter()
            .filter(is_of_note)
            .map(line)
            .chain(caution)
            .collect()
    }
}

#[derive(Serialize)]
pub struct Handoff {
    #[serde(flatten)]
    pub request: Listing,
    pub facts: Vec<Established>,
    /// What was tried in the session, and how it ended.
    pub timeline: Vec<LogRow>,
    pub earlier_rejections: Vec<Listing>,
    /// What Claude wrote when it escalated.
    pub summary: Value,
    /// The command that resumes the session.
    pub resume: String,
}

#[derive(Serialize)]
pub struct Established {
    #[serde(flatten)]
    pub fact: Evidence,
    /// The call that earned it.
    pub earned_by: String,
}

impl Handoff {
    pub fn of(ledger: &Ledger, request: Request) -> Result<Self> {
        let mut facts: Vec<_> = request
            .detail
            .facts
            .iter()
            .map(|fact| Established {
                fact: fact.clone(),
                earned_by: String::new(),
            })
            .collect();
        let (mut timeline, mut summary) =
            (std::collections::VecDeque::new(), Summary::of(&request));
        ledger.each_entry(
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
        let earlier_rejections = ledger
            .rejections_near(&request)?
            .into_iter()
            .map(Listing::of)
            .collect();
        let resume = resume_line(&request);
        let summary = summary.best;
        Ok(Self {
            request: Listing::of(request),
            facts,
            timeline: timeline.into(),
            earlier_rejections,
            summary,
            resume,
        })
    }
}

fn resume_line(request: &Request) -> String {
    let word = |path: &std::path::Path| quote(&path.to_string_lossy()).to_string();
    let root = request.detail.inline_root.as_deref();
    // As a step of its own, so that its failure keeps the client from starting.
    let wire = root.map_or(String::new(), |root| {
        format!("gate=$(hookgate settings --project {}) && ", word(root))
    });
    let resume = agents::DEFAULT.resume_command(&request.session, root.and(Some("\"$gate\"")));
    format!("{wire}cd {} && {resume}", word(&request.detail.project))
}

impl Established {
    pub fn title(&self) -> String {
        format!("{} {}", self.fact.name, plain(&self.fact.key))
            .trim_end()
            .to_owned()
    }
}

impl LogRow {
    /// How a step ended, in a few words.
    pub fn ending(&self) -> String {
        let detail = |text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!(": {text}")
            }
        };
        match (self.outcome, self.verdict) {
            (Some(outcome), _) => name_of(outcome) + &detail(&plain(&self.result)),
            (None, Verdict::Approve) => {
                format!(
                    "held as {} by {}",
                    self.request.as_deref().unwrap_or("a request"),
                    self.rule
                )
            }
            (None, verdict) if verdict.is_stop() => format!("stopped by {}", self.rule),
            (None, Verdict::Pass) if self.event == Kind::Prompt => self.reason.clone(),
            (None, verdict) if verdict.lets_run() => "let through, with no result seen".into(),
            (None, verdict) => name_of(verdict) + &detail(&self.reason),
        }
    }
}

impl Display for Handoff {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let request = &self.request;
        let fields = |value: &Value| -> Vec<String> {
            value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, field)| format!("{name}: {}", plain(field)))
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
        let rejection = |other: &Listing| {
            format!(
                "{} {}, {}",
                other.id,
                other.title(),
                other.decision_line().unwrap_or_default()
            )
        };
        let sections: [(String, Vec<String>); 8] = [
            (
                format!("The call: {}", tool_name(&request.tool)),
                fields(&request.call_fields()),
            ),
            (
                "Why it needs you".into(),
                request
                    .held_by
                    .iter()
                    .map(|hold| format!("{}: {}", hold.rule, hold.reason))
                    .collect(),
            ),
            ("Amounts".into(), request.amount_lines()),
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
                "Earlier rejections".into(),
                self.earlier_rejections.iter().map(rejection).collect(),
            ),
            (
                "Decision".into(),
                request.decision_line().into_iter().collect(),
            ),
        ];
        writeln!(
            out,
            "{} ({}): {}",
            request.id,
            name_of(request.status),
            one_line(&request.title(), 200)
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
