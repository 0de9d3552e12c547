//! What each address does.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Form, Multipart, Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use hookgate_approvals::Queue;
use hookgate_core::text;
use hookgate_ledger::{Checkpoint, Ledger};
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::access::Visitor;
use super::audit::{self, Narrowing};
use super::compare::{self, Upload};
use super::form::{Draft, Sent};
use super::lists::{self, Place};
use super::period::Asked;
use super::{App, metrics, overview, pages, request};

/// Up to this many calls, the chain is checked for the first audit that is shown.
const FEW_CALLS: usize = 2000;
const OLD_PAGE: &str = "That page was from an earlier sign-in, so nothing changed.";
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
type Visit = (Method, Uri, HeaderMap);

#[derive(Deserialize, Default)]
#[serde(default)]
struct SignIn {
    token: String,
    /// The page to open afterwards, and what had been typed on it.
    next: String,
    note: String,
    amount: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ChainForm {
    key: String,
    checkpoint: String,
}

pub fn router(app: Arc<App>) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(show_queue))
        .route("/next", get(next_request))
        .route("/history", get(show_history))
        .route("/overview", get(show_overview))
        .route("/audit", get(show_audit))
        .route("/audit.csv", get(audit_csv))
        .route("/audit/chain", post(check_chain))
        .route(
            "/audit/compare",
            post(compare_file).layer(DefaultBodyLimit::max(compare::MAX_FILE_BYTES)),
        )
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

async fn sign_in(
    State(app): Shared,
    SignIn {
        token,
        next,
        note,
        amount,
    }: SignIn,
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
            .and_then(hookgate_core::Request::id_of);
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

async fn sign_out(State(app): Shared, headers: HeaderMap) -> Redirect {
    app.access.sign_out(&headers);
    Redirect::to("/")
}

fn with_request(
    visitor: &Visitor,
    ledger: &Ledger,
    name: &str,
    page: impl FnOnce(hookgate_core::Request) -> Result<Response>,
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
        .find_request(hookgate_core::Request::id_of(name).unwrap_or(0))?
        .map_or_else(missing, page)
}

fn refused(status: StatusCode, visitor: &Visitor, words: &str) -> Result<Response> {
    Ok((
        status,
        pages::notice(Some(visitor), "That did not work", words),
    )
        .into_response())
}

async fn show_queue(app: Shared, visit: Visit, Query(place): Query<Place>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        let page = app.with_pending(queue, |cache| {
            lists::queue(visitor, queue, cache, app.chain.last().as_ref(), &place)
        });
        page.map(IntoResponse::into_response)
    })
    .await
}

async fn next_request(app: Shared, visit: Visit, Query(place): Query<Place>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, _, queue| {
        app.with_pending(queue, |cache| {
            Ok(Redirect::to(&place.next(cache)).into_response())
        })
    })
    .await
}

async fn show_history(app: Shared, visit: Visit, Query(place): Query<Place>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| {
            Ok(lists::history(visitor, queue, cache, &place)?.into_response())
        })
    })
    .await
}

async fn show(
    app: Shared,
    visit: Visit,
    Path(name): Path<String>,
    Query(place): Query<Place>,
) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        with_request(visitor, queue.ledger, &name, |request| {
            let draft = app
                .access
                .take_draft(visitor, request.id)
                .unwrap_or_default();
            Ok(request::page(visitor, queue, &request, &place, &draft, None)?.into_response())
        })
    })
    .await
}

async fn decide(
    app: Shared,
    visit: Visit,
    Path(name): Path<String>,
    Query(place): Query<Place>,
    Form(sent): Form<Sent>,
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
                let request = queue.ledger.request(&name)?;
                Ok((
                    status,
                    request::page(visitor, queue, &request, &place, &sent.draft, Some(&alert))?,
                )
                    .into_response())
            })
        },
    )
    .await
}

async fn show_overview(app: Shared, visit: Visit, Query(asked): Query<Asked>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| match asked.period(cache.now.date_naive()) {
            Ok(period) => Ok(overview::overview(visitor, cache, period).into_response()),
            Err(words) => refused(StatusCode::BAD_REQUEST, visitor, words),
        })
    })
    .await
}

async fn show_audit(
    app: Shared,
    visit: Visit,
    Query(asked): Query<Asked>,
    Query(narrowing): Query<Narrowing>,
) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| {
            let checked = app
                .chain
                .current(queue.ledger, cache.runs().len() < FEW_CALLS)?;
            match asked.period(cache.now.date_naive()) {
                Ok(period) => {
                    Ok(
                        audit::page(visitor, queue, cache, checked.as_ref(), period, &narrowing)?
                            .into_response(),
                    )
                }
                Err(words) => refused(StatusCode::BAD_REQUEST, visitor, words),
            }
        })
    })
    .await
}

async fn check_chain(app: Shared, visit: Visit, Form(sent): Form<ChainForm>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        let earlier = Some(sent.checkpoint.trim())
            .filter(|text| !text.is_empty())
            .map(str::parse::<Checkpoint>);
        match earlier.transpose() {
            _ if !visitor.has_key(&sent.key) => refused(StatusCode::FORBIDDEN, visitor, OLD_PAGE),
            Err(cause) => refused(
                StatusCode::BAD_REQUEST,
                visitor,
                &format!("Nothing was checked, because {cause}"),
            ),
            Ok(earlier) => {
                let checked = app.chain.check(queue.ledger, earlier.as_ref())?;
                let content = audit::chain(visitor, Some(&checked), earlier.is_some());
                Ok(pages::layout("The hash chain", Some(visitor), content).into_response())
            }
        }
    })
    .await
}

async fn compare_file(
    app: Shared,
    visit: Visit,
    Query(asked): Query<Asked>,
    form: Multipart,
) -> Response {
    // Nobody who is not signed in may fill the memory with a file.
    let admitted = signed_in(app.clone(), visit.clone(), Draft::default(), |_, _, _| {
        Ok(().into_response())
    })
    .await;
    if !admitted.status().is_success() {
        return admitted;
    }
    let (upload, query) = (
        Upload::read(form).await,
        visit.1.query().unwrap_or("").to_owned(),
    );
    signed_in(app, visit, Draft::default(), move |_, visitor, queue| match (upload, asked.filter()) {
        (Err(_), _) => refused(StatusCode::BAD_REQUEST, visitor, "The file did not arrive whole, or is larger than 64 MiB. Try again, or export a shorter period."),
        (Ok(upload), _) if !visitor.has_key(upload.field("key")) => refused(StatusCode::FORBIDDEN, visitor, OLD_PAGE),
        (_, Err(words)) => refused(StatusCode::BAD_REQUEST, visitor, words),
        (Ok(upload), Ok(filter)) => {
            let (is_read, page) = compare::page(visitor, queue.ledger, &filter, &query, &upload)?;
            Ok((if is_read { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY }, page).into_response())
        }
    })
    .await
}

async fn audit_csv(app: Shared, visit: Visit, Query(asked): Query<Asked>) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        let filter = match asked.filter() {
            Ok(filter) => filter,
            Err(words) => return refused(StatusCode::BAD_REQUEST, visitor, words),
        };
        let checked = app.chain.current(queue.ledger, true)?;
        let file = audit::csv(queue, checked.as_ref(), &filter)?;
        let name = filter.since.map_or("audit".into(), |since| {
            format!("audit-from-{}", since.date_naive())
        });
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
