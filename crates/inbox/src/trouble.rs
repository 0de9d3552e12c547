//! Finds what is wrong with the ledger itself. The queue and the audit both lead with it.

use anyhow::Result;
use hookgate_approvals::Queue;
use hookgate_core::Time;
use hookgate_ledger::Unstarted;
use hookgate_report::{chain_lines, gap_note};
use maud::{Markup, html};

use super::chain::Checked;

/// Lists each fault with its time. A gap lies before its acceptance, so it counts if it was accepted after `since`.
pub fn of_ledger(
    queue: &Queue,
    checked: Option<&Checked>,
    since: Option<Time>,
) -> Result<Vec<(Time, String)>> {
    let mut found = Vec::new();
    if queue.policy.is_ok_and(|policy| policy.has_totals())
        && !queue.ledger.origin().is_started()?
    {
        found.push((
            queue.ledger.now()?,
            format!("Refunds are denied, because {Unstarted}"),
        ));
    }
    if let Some(checked) = checked.filter(|checked| checked.verified.checkpoint.is_none()) {
        found.push((checked.at, chain_lines(&checked.verified, false).join(" ")));
    }
    let advice = "Compare the provider's list with the audit.";
    let gaps = queue.ledger.losses().accepted(since)?;
    found.extend(
        gaps.iter()
            .map(|loss| (loss.at, format!("{} {advice}", gap_note(loss)))),
    );
    Ok(found)
}

pub fn cards(trouble: &[(Time, String)]) -> Markup {
    html! { @for (_, words) in trouble { p.card.trouble { (words) } } }
}
