//! The form with which a person decides or settles a request.

use hookgate_approvals::{Handoff, amount_field};
use hookgate_core::{Request, RequestKind, StepKind};
use maud::{Markup, html};

use super::access::Visitor;
use super::draft::Draft;
use super::form::ACTIONS;
use super::lists::ListQuery;

struct Button {
    value: &'static str,
    words: String,
    /// The refusal says why this visitor may not press the button.
    refusal: Option<String>,
}

fn buttons(visitor: &Visitor, request: &Request) -> Vec<Button> {
    let button = |&(value, kind, words): &(&'static str, StepKind, &str)| {
        let words = match (request.kind, kind, request.call().amount()) {
            (RequestKind::Case, StepKind::Approved, _) => "Close the case".into(),
            (RequestKind::Case, ..) => return None,
            (_, StepKind::Approved, Some(amount)) => format!("{words} {amount}"),
            _ => words.into(),
        };
        let refusal = hookgate_core::require_approver(request, &visitor.person, kind, false)
            .err()
            .map(|refusal| refusal.to_string());
        Some(Button {
            value,
            words,
            refusal,
        })
    };
    ACTIONS
        .iter()
        .filter(|(_, kind, _)| request.state().allows(*kind))
        .filter_map(button)
        .collect()
}

pub fn form(
    visitor: &Visitor,
    request: &Request,
    handoff: &Handoff,
    list: &ListQuery,
    draft: &Draft,
) -> Markup {
    let (state, buttons) = (request.state(), buttons(visitor, request));
    if buttons.is_empty() {
        return html! { @if !draft.note.is_empty() { div #unsent.card {
            label for="note" { "Note, which was not recorded" }
            textarea #note rows="3" readonly { (draft.note) }
        } } };
    }
    let may_lower = state.is_open()
        && request.kind == RequestKind::Approval
        && amount_field(request).is_some()
        && hookgate_core::require_approver(request, &visitor.person, StepKind::Approved, true)
            .is_ok();
    // inbox.js never changes the buttons under the visitor's hand. It switches them off when these words differ.
    let offer = Vec::from_iter(buttons.iter().map(|button| button.words.as_str())).join("/");
    let query = Some(list.query())
        .filter(|query| !query.is_empty())
        .map(|query| format!("?{query}"));
    html! {
        form #decide.card method="post" action={ "/requests/" (handoff.request.id) (query.unwrap_or_default()) } data-offer=(offer) {
            h2 { @if state.outcome.is_some() { "How did it end?" } @else if state.is_open() { "Your decision" } @else { "To take it back" } }
            // Enter in a field presses the first button, and must decide nothing.
            button hidden disabled {}
            input type="hidden" name="key" value=(visitor.form_key);
            input type="hidden" name="version" value=(handoff.version());
            @if let Some(amount) = handoff.request.amount.as_ref().filter(|_| may_lower) {
                label for="amount" { "Amount, if less than " (amount) }
                input #amount name="amount" inputmode="decimal" value=(draft.amount) data-currency=(amount.unit.currency) data-most=(amount.major());
            }
            label for="note" { "Note, for Claude and the log" }
            textarea #note name="note" rows="3" maxlength="1000" { (draft.note) }
            @for Button { value, words, refusal } in &buttons {
                button.primary[*value == "approve"] name="action" value=(value) disabled[refusal.is_some()] { (words) } " "
            }
            @for refusal in buttons.iter().filter_map(|button| button.refusal.as_ref()) { p.quiet { (refusal) } }
            @if state.outcome.is_some() { p.quiet { "Ask the provider first. If it never ran, its amount and any approval are given back, and it may be paid again." } }
        }
    }
}
