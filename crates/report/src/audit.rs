//! The audit: each gated call that ran, beside the decision that passed it.

use hookgate_core::amount::show;
use hookgate_core::money::Amount;
use hookgate_core::text::{counted, name_of, one_line};
use hookgate_core::{Time, Verdict};
use hookgate_ledger::{Entry, EntryKind, Verified};
use serde::Serialize;
use serde_json::Value;

use super::rows::{amount_cell, facts_line, json_cell};
use super::{LogRow, Row, call_line, clock, plain};

#[derive(Serialize)]
pub struct AuditRow {
    pub at: Time,
    pub session: String,
    pub tool_use_id: String,
    pub tool: String,
    /// The call ran with this input.
    pub input: Value,
    pub amount: Option<Amount>,
    pub outcome: Verdict,
    pub result: Value,
    /// This person gave the outcome, if the client did not.
    pub settled_by: Option<String>,
    /// The decision holds the call as it was judged, with its evidence.
    pub decision: Option<LogRow>,
    /// The problem says why this call should not have run.
    pub problem: Option<String>,
}

impl AuditRow {
    pub fn new(result: Entry, decision: Option<Entry>) -> Self {
        let problem = match &decision {
            None => Some("it ran with no decision".into()),
            Some(settled) if settled.verdict == Verdict::NeverRan => Some(format!(
                "it ran although {} had settled it as never run",
                settled.detail.person.as_deref().unwrap_or("")
            )),
            Some(result) if result.kind == EntryKind::Result => {
                Some("it ran with no decision".into())
            }
            Some(decision) if !decision.verdict.lets_run() => Some(format!(
                "it ran although the rule {} stopped it",
                decision.rule
            )),
            Some(decision) if decision.fingerprint != result.fingerprint => {
                Some("it ran with other input than was judged".into())
            }
            Some(_) => None,
        };
        let judged = decision
            .as_ref()
            .map(|decision| decision.detail.input.clone())
            .unwrap_or_default();
        Self {
            amount: result
                .detail
                .amount()
                .or_else(|| decision.as_ref()?.detail.amount()),
            settled_by: result.detail.person,
            input: if result.detail.input.is_null() {
                judged
            } else {
                result.detail.input
            },
            decision: decision
                .filter(|decision| decision.kind == EntryKind::Call)
                .map(|decision| LogRow::new(decision, None)),
            at: result.at,
            session: result.session,
            tool_use_id: result.call_id,
            tool: result.tool,
            outcome: result.verdict,
            result: result.detail.result,
            problem,
        }
    }

    /// Makes the row of a call that was let through, and has no result.
    pub fn without_result(call: Entry) -> Self {
        Self::new(
            call.later_result(Verdict::Unconfirmed, None, call.at),
            Some(call),
        )
    }

    /// Makes a row of the CSV file that is about the ledger itself.
    pub fn about_ledger(problem: String, at: Time) -> Self {
        Self {
            problem: Some(problem),
            ..Self::new(
                Entry::new(EntryKind::Result, Verdict::Unconfirmed, "", at),
                None,
            )
        }
    }

    /// Names the verdict, who approved, and the facts that it relied on.
    pub fn basis(&self) -> String {
        let Some(decision) = &self.decision else {
            return "none".into();
        };
        let approval = decision
            .request
            .iter()
            .zip(&decision.decided_by)
            .map(|(request, by)| format!(", {request} decided by {by}"));
        let facts = if decision.facts.is_empty() {
            String::new()
        } else {
            format!(", on {}", facts_line(&decision.facts))
        };
        let settled = self
            .settled_by
            .iter()
            .map(|by| format!(", settled by {by}"));
        format!(
            "{}{}{facts}",
            // The log's word for a held call reads as if a person had approved it.
            if decision.verdict == Verdict::Approve {
                "held".into()
            } else {
                name_of(decision.verdict)
            },
            approval.chain(settled).collect::<String>()
        )
    }
}

impl Row for AuditRow {
    const COLUMNS: &[&str] = &[
        "at",
        "session",
        "tool_use_id",
        "tool",
        "input",
        "amount",
        "outcome",
        "result",
        "problem",
        "verdict",
        "judged_input",
        "facts",
        "request",
        "decided_by",
        "policy",
        "major_amount",
        "currency",
        "settled_by",
    ];
    const HEADING: &str = "TIME                  SESSION   CHECK    OUTCOME    CALL";

    fn cells(&self) -> Vec<String> {
        let decided =
            |cell: fn(&LogRow) -> String| self.decision.as_ref().map(cell).unwrap_or_default();
        vec![
            clock(self.at),
            self.session.clone(),
            self.tool_use_id.clone(),
            self.tool.clone(),
            json_cell(&self.input),
            amount_cell(self.amount.as_ref()),
            name_of(self.outcome),
            plain(&self.result),
            self.problem.clone().unwrap_or_default(),
            decided(|decision| name_of(decision.verdict)),
            decided(|decision| json_cell(&decision.input)),
            decided(|decision| facts_line(&decision.facts)),
            decided(|decision| decision.request.clone().unwrap_or_default()),
            decided(|decision| decision.decided_by.clone().unwrap_or_default()),
            decided(|decision| decision.policy.clone()),
            self.amount
                .as_ref()
                .map(|amount| show(amount.major()))
                .unwrap_or_default(),
            self.amount
                .as_ref()
                .map(|amount| amount.unit.currency.clone())
                .unwrap_or_default(),
            self.settled_by.clone().unwrap_or_default(),
        ]
    }

    fn line(&self) -> String {
        let (check, outcome) = (
            if self.problem.is_some() {
                "PROBLEM"
            } else {
                "ok"
            },
            name_of(self.outcome),
        );
        let call = format!(
            "{}  {:<8.8}  {check:<7}  {outcome:<9}  {}",
            clock(self.at),
            self.session,
            call_line(&self.tool, &self.input)
        );
        let basis = self.problem.as_ref().map_or_else(
            || format!("decision: {}", self.basis()),
            |problem| format!("{}: {problem}", self.tool_use_id),
        );
        format!("{}\n    {}", one_line(&call, 200), one_line(&basis, 400))
    }
}

/// Words the audit's note on the calls that it cannot vouch for.
pub fn unconfirmed_note((without_result, unproved): (usize, usize)) -> Option<String> {
    let sentence = |count, noun, [one, many]: [&str; 2], words| {
        (count > 0).then(|| {
            format!(
                "{} {} {words} ",
                counted(count, noun),
                if count == 1 { one } else { many }
            )
        })
    };
    let sentences = [
        sentence(
            without_result,
            "more call",
            ["was", "were"],
            "let through with no result seen, and may have run.",
        ),
        sentence(
            unproved,
            "call",
            ["has", "have"],
            "a result that does not show whether it paid.",
        ),
    ];
    let sentences: String = sentences.into_iter().flatten().collect();
    (!sentences.is_empty()).then(|| sentences + "Run `hookgate audit --unconfirmed` for a list.")
}

/// Words the audit's finding on the hash chain.
pub fn chain_lines(verified: &Verified, has_earlier: bool) -> Vec<String> {
    let Some(checkpoint) = &verified.checkpoint else {
        let places = verified
            .breaks
            .iter()
            .map(|place| format!("The ledger is not as hookgate wrote it: {place}."));
        let more = verified.break_count - verified.breaks.len();
        let more =
            (more > 0).then(|| format!("The same holds in {}.", counted(more, "more place")));
        let step = "Compare it with a backup, and with the provider's list.".to_owned();
        return places.chain(more).chain([step]).collect();
    };
    let earlier = if has_earlier {
        ", and nothing up to the earlier checkpoint was rewritten"
    } else {
        ""
    };
    let removed = match verified.removed {
        0 => String::new(),
        count => format!(" `log.keep` has removed {count} of its entries."),
    };
    vec![format!(
        "The ledger's hash chain is whole{earlier}.{removed} Checkpoint: {checkpoint}"
    )]
}

/// `loss` is the entry with which a person accepted the gap.
pub fn gap_note(loss: &Entry) -> String {
    let (at, person) = (clock(loss.at), loss.detail.person.as_deref().unwrap_or(""));
    one_line(
        &format!(
            "This log has a gap, which {person} accepted at {at}. {}",
            loss.reason
        ),
        400,
    )
}
