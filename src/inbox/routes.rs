//! What each address does.

use std::io::{BufWriter, Seek};
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Form, Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use maud::Markup;
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::access::Visitor;
use super::cache::Cache;
use super::form::{Draft, Sent};
use super::lists::{self, Place};
use super::{App, metrics, overview, pages, request};
use crate::ledger::{Filter, Ledger};
use crate::model::{self, text};
use crate::queue::Queue;
use crate::report::{AuditRow, Csv, Row};

const MAX_FORM_BYTES: usize = 16 << 10;
const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Shared = State<Arc<App>>;
type Visit = (Uri, HeaderMap);
type ListPage = fn(&Visitor, &Queue, &mut Cache, &Place) -> Result<Markup>;

#[derive(Deserialize, Default)]
#[serde(default)]
struct SignIn {
    token: String,
    /// The request to open afterwards, and what had been typed on its page.
    request: Option<i64>,
    note: String,
    amount: String,
}

#[derive(Deserialize)]
struct Period {
    since: Option<chrono::NaiveDate>,
}

pub fn router(app: Arc<App>) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    let cached = |page: ListPage| {
        get(move |app: Shared, visit, Query(place): Query<Place>| {
            signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
                app.with_cache(queue, |cache| {
                    Ok(page(visitor, queue, cache, &place)?.into_response())
                })
            })
        })
    };
    Router::new()
        .route("/", cached(lists::queue))
        .route("/history", cached(lists::history))
        .route(
            "/overview",
            cached(|visitor, _, cache, _| Ok(overview::overview(visitor, cache))),
        )
        .route(
            "/audit",
            cached(|visitor, _, cache, _| Ok(overview::audit(visitor, cache))),
        )
        .route("/audit.csv", get(audit_csv))
        .route("/requests/{id}", get(show).post(decide))
        .route(
            "/sign-in",
            get(|app, Query(fields)| sign_in(app, fields))
                .post(|app, Form(fields)| sign_in(app, fields)),
        )
        .route("/sign-out", post(sign_out))
        .route("/inbox.css", asset("text/css", include_str!("inbox.css")))
        .route(
            "/inbox.js",
            asset("text/javascript", include_str!("inbox.js")),
        )
        .fallback(StatusCode::NOT_FOUND)
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::map_response(as_page))
        .layer(middleware::from_fn_with_state(app.clone(), guard))
        // A probe or a scraper calls the machine by its address. These two take no cookie, so any host name will do.
        .route("/healthz", get(health))
        .route("/metrics", get(scrape))
        .layer(middleware::map_response(with_headers))
        .with_state(app)
}

async fn guard(State(app): Shared, request: Request, next: Next) -> Response {
    match app.access.refusal(request.method(), request.headers()) {
        Some(refusal) => (StatusCode::FORBIDDEN, refusal).into_response(),
        None => next.run(request).await,
    }
}

async fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The router's own refusals are bare, and a person needs a way back.
async fn as_page(response: Response) -> Response {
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

/// The ledger blocks, so it is used off the server's thread.
async fn blocking(
    work: impl FnOnce() -> Result<Response> + Send + 'static,
) -> Result<Response, ()> {
    let done = tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| Err(panic.into()));
    // The visitor may not be signed in, so the cause goes to whoever runs the inbox.
    done.map_err(|cause| eprintln!("hookgate-inbox: {cause:#}"))
}

const UNREADABLE: &str =
    "The ledger cannot be read. A retry may work; the inbox's own output says why.";

fn unavailable((): ()) -> Response {
    (
        StatusCode::SERVICE_UNAVAILABLE,
        pages::notice(None, "Nothing was changed", UNREADABLE),
    )
        .into_response()
}

fn unavailable_in_text((): ()) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{UNREADABLE}\n")).into_response()
}

async fn health(State(app): Shared) -> Response {
    let check = move || {
        (app.open)()?
            .ledger
            .entry(0)
            .map(|_| "ok\n".into_response())
    };
    blocking(check).await.unwrap_or_else(unavailable_in_text)
}

async fn scrape(State(app): Shared, headers: HeaderMap) -> Response {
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

/// `draft` goes along to the sign-in page.
async fn signed_in(
    State(app): Shared,
    (uri, headers): Visit,
    draft: Draft,
    page: impl FnOnce(&App, &Visitor, &Queue) -> Result<Response> + Send + 'static,
) -> Response {
    let request = uri
        .path()
        .strip_prefix("/requests/")
        .and_then(model::Request::id_of);
    let answer = move || match app.access.visitor(&headers, &app.open)? {
        Some((visitor, opened)) => page(&app, &visitor, &opened.queue()),
        None => Ok((
            StatusCode::UNAUTHORIZED,
            pages::sign_in(false, request, &draft),
        )
            .into_response()),
    };
    blocking(answer).await.unwrap_or_else(unavailable)
}

async fn sign_in(
    State(app): Shared,
    SignIn {
        token,
        request,
        note,
        amount,
    }: SignIn,
) -> Response {
    let answer = move || {
        let draft = Draft { note, amount };
        Ok(
            match app.access.sign_in(
                &token,
                &(app.open)()?.ledger,
                request.zip(Some(draft.clone())),
            )? {
                Some(cookie) => {
                    let page = request.map_or("/".into(), |id| {
                        format!("/requests/{}", model::Request::name_for(id))
                    });
                    ([(header::SET_COOKIE, cookie)], Redirect::to(&page)).into_response()
                }
                None => (
                    StatusCode::UNAUTHORIZED,
                    pages::sign_in(!token.is_empty(), request, &draft),
                )
                    .into_response(),
            },
        )
    };
    blocking(answer).await.unwrap_or_else(unavailable)
}

async fn sign_out(State(app): Shared, headers: HeaderMap) -> Redirect {
    app.access.sign_out(&headers);
    Redirect::to("/")
}

fn with_request(
    visitor: &Visitor,
    ledger: &Ledger,
    name: &str,
    page: impl FnOnce(model::Request) -> Result<Response>,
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
        .find_request(model::Request::id_of(name).unwrap_or(0))?
        .map_or_else(missing, page)
}

async fn show(app: Shared, visit: Visit, Path(name): Path<String>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        with_request(visitor, queue.ledger, &name, |request| {
            let draft = app
                .access
                .take_draft(visitor, request.id)
                .unwrap_or_default();
            Ok(request::page(visitor, queue, &request, &draft, None)?.into_response())
        })
    })
    .await
}

async fn decide(
    app: Shared,
    visit: Visit,
    Path(name): Path<String>,
    Form(sent): Form<Sent>,
) -> Response {
    signed_in(app, visit, sent.draft.clone(), move |_, visitor, queue| {
        with_request(visitor, queue.ledger, &name, |request| {
            let (status, alert) = match sent.kind() {
                _ if text::digest(&sent.key) != text::digest(&visitor.form_key) => (
                    StatusCode::FORBIDDEN,
                    "That page was from an earlier sign-in, so nothing changed. Decide again."
                        .into(),
                ),
                None => (
                    StatusCode::BAD_REQUEST,
                    "Nothing changed. Press one of the buttons.".into(),
                ),
                Some(kind) => match sent.carry_out(kind, visitor, queue, &request) {
                    Ok(()) => {
                        return Ok(
                            Redirect::to(&format!("/requests/{}", request.name())).into_response()
                        );
                    }
                    Err(refusal) => (StatusCode::CONFLICT, format!("{refusal:#}")),
                },
            };
            let request = queue.ledger.request(&name)?;
            Ok((
                status,
                request::page(visitor, queue, &request, &sent.draft, Some(&alert))?,
            )
                .into_response())
        })
    })
    .await
}

/// Written to a file first, so that a failure half way cannot pass for a short audit.
async fn audit_csv(app: Shared, visit: Visit, Query(period): Query<Period>) -> Response {
    signed_in(app, visit, Draft::default(), move |_, _, queue| {
        let since = period
            .since
            .map(|day| day.and_time(chrono::NaiveTime::MIN).and_utc());
        let mut file = tempfile::tempfile()?;
        let mut csv = Csv::new(BufWriter::new(&file), AuditRow::COLUMNS)?;
        let filter = Filter {
            since,
            ..Filter::default()
        };
        queue.ledger.each_run(&filter, &mut |result, decision| {
            csv.write(&AuditRow::new(result, decision))
        })?;
        csv.finish()?;
        file.rewind()?;
        let name = period
            .since
            .map_or("audit".into(), |day| format!("audit-from-{day}"));
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
            (
                header::CONTENT_DISPOSITION,
                format!("attachment; filename=\"{name}.csv\""),
            ),
        ];
        Ok((
            headers,
            Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file))),
        )
            .into_response())
    })
    .await
}
