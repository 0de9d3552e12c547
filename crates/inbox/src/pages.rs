//! What the pages share. maud escapes every value, and nothing in the inbox is marked as markup.

use hookgate_approvals::Listing;
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::access::Visitor;
use super::draft::Draft;

pub fn layout(title: &str, visitor: Option<&Visitor>, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · hookgate" }
                link rel="stylesheet" href="/inbox.css";
                script src="/inbox.js" defer {}
            }
            body {
                header {
                    strong { "hookgate" }
                    @if let Some(visitor) = visitor {
                        nav aria-label="Main" {
                            @for (name, address) in [("Queue", "/"), ("History", "/history"), ("Overview", "/overview"), ("Audit", "/audit")] {
                                a href=(address) aria-current=[(name == title).then_some("page")] { (name) }
                            }
                        }
                        form method="post" action="/sign-out" { span.quiet { (visitor.person.name) } " " button { "Sign out" } }
                    }
                }
                main { h1 { (title) } (content) }
            }
        }
    }
}

pub fn notice(visitor: Option<&Visitor>, title: &str, text: &str) -> Markup {
    layout(
        title,
        visitor,
        html! { p role="alert" { (text) } a href="/" { "Back to the queue" } },
    )
}

/// Marks the part of a page that inbox.js keeps current. The visitor is shown `change_notice` when `version` changes.
pub fn live(version: &str, change_notice: &str, content: Markup) -> Markup {
    html! {
        div.notices role="status" {
            p #stale.card.bad hidden { "The inbox cannot be reached. What you have typed is kept. Trying again." }
            p #signed-out.card.attention hidden { "Your sign-in has ended. When you decide, you are asked to sign in, and what you have typed is kept." }
            p #changed.card.attention hidden { span {} " " a href="" { "Reload" } }
        }
        div #live data-version=(version) data-news=(change_notice) { (content) }
    }
}

pub fn state(request: &Listing) -> Markup {
    html! { span.tag.pending[request.request_state.is_pending()].bad[request.request_state.is_in_doubt() || request.request_state.is_refused()] { (request.state) } }
}

/// `next` is the page to go on to.
pub fn sign_in(was_refused: bool, next: &str, draft: &Draft) -> Markup {
    let form = html! {
        form.card method="post" action="/sign-in" {
            @if was_refused { p.bad role="alert" { "That token is unknown or revoked. Ask for a new one." } }
            input type="hidden" name="next" value=(next);
            @if !draft.note.is_empty() || !draft.amount.is_empty() {
                p { "Nothing has been decided yet. What you typed is kept for after you sign in." }
                input type="hidden" name="note" value=(draft.note);
                input type="hidden" name="amount" value=(draft.amount);
            }
            label for="token" { "Your token" }
            input #token name="token" type="password" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
        }
    };
    layout("Sign in", None, form)
}

pub fn choice<'a>(
    label: &str,
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    html! { label { (label) select name=(name) {
        @for (value, words) in options { option value=(value) selected[value == chosen] { (words) } }
    } } }
}

/// Builds the query of an address, with each value escaped.
pub fn query(fields: &[(&str, &str)]) -> String {
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    Vec::from_iter(
        fields.map(|(name, value)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        }),
    )
    .join("&")
}

/// Writes a duration like `3 d`, `4 h` or `12 min`.
pub fn duration(milliseconds: i64) -> String {
    let (length, unit) = [
        (172_800_000, (86_400_000, "d")),
        (7_200_000, (3_600_000, "h")),
        (120_000, (60_000, "min")),
    ]
    .into_iter()
    .find_map(|(from, unit)| (milliseconds >= from).then_some(unit))
    .unwrap_or((1000, "s"));
    format!("{} {unit}", milliseconds.max(0) / length)
}
