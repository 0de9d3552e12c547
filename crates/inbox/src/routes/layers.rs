//! Every request and response passes through these layers.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::visit::AppState;
use crate::pages;

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn guard(State(app): AppState, request: Request, next: Next) -> Response {
    match app.access.refusal(request.method(), request.headers()) {
        Some(refusal) => (StatusCode::FORBIDDEN, refusal).into_response(),
        None => next.run(request).await,
    }
}

pub async fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The router's own refusals are bare, and a person needs a way back.
pub async fn as_page(response: Response) -> Response {
    let (status, kind) = (
        response.status(),
        response.headers().get(header::CONTENT_TYPE),
    );
    if !status.is_client_error()
        || kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
    {
        return response;
    }
    let page = match status {
        StatusCode::PAYLOAD_TOO_LARGE => pages::notice(
            None,
            "Nothing was changed",
            "That note is too long. Go back and shorten it.",
        ),
        _ => pages::notice(None, "Not found", "The inbox has no page at this address."),
    };
    (status, page).into_response()
}
