//! These handlers sign a visitor in and out.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use hookgate_core::Request;
use serde::Deserialize;

use super::visit::{AppState, blocking, unavailable};
use crate::draft::Draft;
use crate::pages;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct SignInForm {
    token: String,
    /// `next` is the page to open afterwards. The note and the amount had been typed on it.
    next: String,
    note: String,
    amount: String,
}

pub async fn sign_in(
    State(app): AppState,
    SignInForm {
        token,
        next,
        note,
        amount,
    }: SignInForm,
) -> Response {
    let answer = move || {
        let draft = Draft {
            note,
            amount,
            is_recorded: false,
        };
        // A link must not lead from the sign-in to another site.
        let is_ours = |next: &Uri| {
            next.authority().is_none()
                && next.path().starts_with('/')
                && !next.path()[1..].starts_with(['/', '\\'])
        };
        let next = next.parse().ok().filter(is_ours).unwrap_or_default();
        let request = next
            .path()
            .strip_prefix("/requests/")
            .and_then(Request::id_of);
        let cookie = app.access.sign_in(
            &token,
            &(app.open)()?.ledger,
            request.zip(Some(draft.clone())),
        )?;
        Ok(match cookie {
            Some(cookie) => (
                [(header::SET_COOKIE, cookie)],
                Redirect::to(&next.to_string()),
            )
                .into_response(),
            None => (
                StatusCode::UNAUTHORIZED,
                pages::sign_in(!token.is_empty(), &next.to_string(), &draft),
            )
                .into_response(),
        })
    };
    blocking(answer).await.unwrap_or_else(unavailable)
}

pub async fn sign_out(State(app): AppState, headers: HeaderMap) -> Redirect {
    app.access.sign_out(&headers);
    Redirect::to("/")
}
