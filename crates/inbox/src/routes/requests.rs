//! These handlers list, show and decide requests.

use anyhow::Result;
use axum::extract::{Form, Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use hookgate_core::{Request, text};
use hookgate_ledger::Ledger;

use super::visit::{AppState, OLD_PAGE, Visit, signed_in};
use crate::access::Visitor;
use crate::draft::Draft;
use crate::form::DecisionForm;
use crate::lists::{self, ListQuery};
use crate::{pages, request};

fn with_request(
    visitor: &Visitor,
    ledger: &Ledger,
    name: &str,
    page: impl FnOnce(Request) -> Result<Response>,
) -> Result<Response> {
    let missing = || {
        let words = format!(
            "There is no request {}. It may be older than the log keeps.",
            text::brief(name)
        );
        Ok((
            StatusCode::NOT_FOUND,
            pages::notice(Some(visitor), "Not found", &words),
        )
            .into_response())
    };
    ledger
        .requests()
        .find(Request::id_of(name).unwrap_or(0))?
        .map_or_else(missing, page)
}

pub async fn show_queue(app: AppState, visit: Visit, Query(list): Query<ListQuery>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        let page = app.with_pending(queue, |cache| {
            lists::queue(visitor, queue, cache, app.chain.last().as_ref(), &list)
        });
        page.map(IntoResponse::into_response)
    })
    .await
}

pub async fn next_request(app: AppState, visit: Visit, Query(list): Query<ListQuery>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, _, queue| {
        app.with_pending(queue, |cache| {
            Ok(Redirect::to(&list.next(cache)).into_response())
        })
    })
    .await
}

pub async fn show_history(app: AppState, visit: Visit, Query(list): Query<ListQuery>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| {
            Ok(lists::history(visitor, queue, cache, &list)?.into_response())
        })
    })
    .await
}

pub async fn show(
    app: AppState,
    visit: Visit,
    Path(name): Path<String>,
    Query(list): Query<ListQuery>,
) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        with_request(visitor, queue.ledger, &name, |request| {
            let draft = app
                .access
                .take_draft(visitor, request.id)
                .unwrap_or_default();
            Ok(request::page(visitor, queue, &request, &list, &draft, None)?.into_response())
        })
    })
    .await
}

pub async fn decide(
    app: AppState,
    visit: Visit,
    Path(name): Path<String>,
    Query(list): Query<ListQuery>,
    Form(sent): Form<DecisionForm>,
) -> Response {
    let address = visit
        .1
        .path_and_query()
        .map_or("/", |path| path.as_str())
        .to_owned();
    signed_in(
        app,
        visit,
        sent.draft.clone(),
        move |app, visitor, queue| {
            with_request(visitor, queue.ledger, &name, |request| {
                let (status, alert) = match sent.kind() {
                    _ if !visitor.has_key(&sent.key) => {
                        (StatusCode::FORBIDDEN, format!("{OLD_PAGE} Decide again."))
                    }
                    None => (
                        StatusCode::BAD_REQUEST,
                        "Nothing changed. Press one of the buttons.".into(),
                    ),
                    Some(kind) => match sent.carry_out(kind, visitor, queue, &request) {
                        Ok(()) => {
                            app.access.keep_draft(
                                visitor,
                                request.id,
                                Draft {
                                    is_recorded: true,
                                    ..Draft::default()
                                },
                            );
                            return Ok(Redirect::to(&address).into_response());
                        }
                        Err(refusal) => (StatusCode::CONFLICT, format!("{refusal:#}")),
                    },
                };
                let request = queue.ledger.requests().named(&name)?;
                Ok((
                    status,
                    request::page(visitor, queue, &request, &list, &sent.draft, Some(&alert))?,
                )
                    .into_response())
            })
        },
    )
    .await
}
