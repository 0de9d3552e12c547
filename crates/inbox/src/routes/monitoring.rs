//! `/healthz` and `/metrics` answer machines, in plain text.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::visit::{AppState, UNREADABLE, blocking};
use crate::metrics;

fn unavailable_in_text((): ()) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{UNREADABLE}\n")).into_response()
}

pub async fn health(State(app): AppState) -> Response {
    let check = move || {
        (app.open)()?
            .ledger
            .log()
            .entry(0)
            .map(|_| "ok\n".into_response())
    };
    blocking(check).await.unwrap_or_else(unavailable_in_text)
}

pub async fn scrape(State(app): AppState, headers: HeaderMap) -> Response {
    let answer = move || {
        let opened = (app.open)()?;
        if !app.access.may_scrape(&headers, &opened.ledger)? {
            let words = "Send `Authorization: Bearer TOKEN`, with one from `hookgate-inbox token add NAME --metrics`.\n";
            return Ok((
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, "Bearer")],
                words,
            )
                .into_response());
        }
        let queue = opened.queue();
        let text = app.with_cache(&queue, |cache| Ok(metrics::text(cache, queue.expiry()?)))?;
        Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
    };
    blocking(answer).await.unwrap_or_else(unavailable_in_text)
}
