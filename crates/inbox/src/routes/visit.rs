//! The handlers share these steps: leave the server's thread, find the visitor, and refuse.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hookgate_approvals::Queue;

use crate::access::Visitor;
use crate::draft::Draft;
use crate::{App, pages};

pub const OLD_PAGE: &str = "That page was from an earlier sign-in, so nothing changed.";

pub type AppState = State<Arc<App>>;

pub type Visit = (Method, Uri, HeaderMap);

/// The ledger blocks, so it is used off the server's thread.
pub async fn blocking(
    work: impl FnOnce() -> Result<Response> + Send + 'static,
) -> Result<Response, ()> {
    let done = tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| Err(panic.into()));
    // The visitor may not be signed in, so the cause goes to whoever runs the inbox.
    done.map_err(|cause| eprintln!("hookgate-inbox: {cause:#}"))
}

pub const UNREADABLE: &str =
    "The ledger cannot be read. A retry may work; the inbox's own output says why.";

pub fn unavailable((): ()) -> Response {
    (
        StatusCode::SERVICE_UNAVAILABLE,
        pages::notice(None, "Nothing was changed", UNREADABLE),
    )
        .into_response()
}

/// Shows `page` to a visitor who is signed in. Anyone else gets the sign-in page, which keeps `draft`.
pub async fn signed_in(
    State(app): AppState,
    (method, uri, headers): Visit,
    draft: Draft,
    page: impl FnOnce(&App, &Visitor, &Queue) -> Result<Response> + Send + 'static,
) -> Response {
    // Only a request's own page can be opened where a form was sent to.
    let next = match method == Method::GET || uri.path().starts_with("/requests/") {
        true => uri
            .path_and_query()
            .map_or("/", |path| path.as_str())
            .to_owned(),
        false => "/audit".into(),
    };
    let answer = move || match app.access.visitor(&headers, &app.open)? {
        Some((visitor, opened)) => page(&app, &visitor, &opened.queue()),
        None => Ok((
            StatusCode::UNAUTHORIZED,
            pages::sign_in(false, &next, &draft),
        )
            .into_response()),
    };
    blocking(answer).await.unwrap_or_else(unavailable)
}

pub fn refused(status: StatusCode, visitor: &Visitor, words: &str) -> Result<Response> {
    Ok((
        status,
        pages::notice(Some(visitor), "That did not work", words),
    )
        .into_response())
}
