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
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::access::Visitor;
use super::{App, overview, pages};
use crate::ledger::{Filter, Ledger};
use crate::model::{self, Verdict, text};
use crate::report::{AuditRow, Csv, Handoff, Row, announce};
use crate::sys::project::Project;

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

#[derive(Deserialize, Default)]
#[serde(default)]
struct Fields {
    after: i64,
    token: String,
    /// The request to open after signing in.
    request: Option<i64>,
    key: String,
    note: String,
    action: String,
}

pub fn router(app: Arc<App>) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(queue))
        .route("/requests/{id}", get(request).post(decide))
        .route(
            "/overview",
            get(|app: Shared, visit| {
                signed_in(app, visit, |_, who, ledger| {
                    Ok(overview::overview(who, ledger)?.into_response())
                })
            }),
        )
        .route(
            "/audit",
            get(|app: Shared, visit| {
                signed_in(app, visit, |_, who, ledger| {
                    Ok(overview::audit(who, ledger)?.into_response())
                })
            }),
        )
        .route(
            "/audit.csv",
            get(|app: Shared, visit| signed_in(app, visit, |_, _, ledger| audit_csv(ledger))),
        )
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
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), guard))
        .with_state(app)
}

async fn guard(State(app): Shared, request: Request, next: Next) -> Response {
    let mut response = match app.access.refusal(request.method(), request.headers()) {
        Some(refusal) => (StatusCode::FORBIDDEN, refusal).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The ledger blocks, so it is used off the server's thread.
async fn blocking(work: impl FnOnce() -> Result<Response> + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| Err(panic.into()))
        .unwrap_or_else(|cause| {
            // The visitor may not be signed in, so the cause goes to whoever runs the inbox.
            eprintln!("hookgate-inbox: {cause:#}");
            (
                StatusCode::SERVICE_UNAVAILABLE,
                pages::notice(
                    None,
                    "The ledger cannot be read. A retry may work; the inbox's own output says why.",
                ),
            )
                .into_response()
        })
}

async fn signed_in(
    State(app): Shared,
    (uri, headers): Visit,
    page: impl FnOnce(&App, &Visitor, &Ledger) -> Result<Response> + Send + 'static,
) -> Response {
    let request = uri
        .path()
        .strip_prefix("/requests/req-")
        .and_then(|id| id.parse().ok());
    blocking(
        move || match app.access.visitor(&headers, &app.open_ledger)? {
            Some((visitor, ledger)) => page(&app, &visitor, &ledger),
            None => Ok((StatusCode::UNAUTHORIZED, pages::sign_in(false, request)).into_response()),
        },
    )
    .await
}

async fn sign_in(State(app): Shared, fields: Fields) -> Response {
    blocking(move || {
        Ok(
            match app.access.sign_in(&fields.token, &(app.open_ledger)()?)? {
                Some(cookie) => {
                    let page = fields.request.map_or("/".into(), |id| {
                        format!("/requests/{}", model::Request::name_for(id))
                    });
                    ([(header::SET_COOKIE, cookie)], Redirect::to(&page)).into_response()
                }
                None => (
                    StatusCode::UNAUTHORIZED,
                    pages::sign_in(!fields.token.is_empty(), fields.request),
                )
                    .into_response(),
            },
        )
    })
    .await
}

async fn sign_out(State(app): Shared, headers: HeaderMap) -> Redirect {
    app.access.sign_out(&headers);
    Redirect::to("/")
}

async fn queue(app: Shared, visit: Visit, Query(fields): Query<Fields>) -> Response {
    signed_in(app, visit, move |_, visitor, ledger| {
        Ok(pages::queue(visitor, ledger, fields.after)?.into_response())
    })
    .await
}

fn refuse(status: StatusCode, visitor: &Visitor, why: &dyn std::fmt::Display) -> Result<Response> {
    Ok((status, pages::notice(Some(visitor), &why.to_string())).into_response())
}

async fn request(app: Shared, visit: Visit, Path(id): Path<String>) -> Response {
    signed_in(app, visit, move |_, visitor, ledger| {
        match ledger.request(&id) {
            Ok(request) => {
                Ok(pages::handoff(visitor, &Handoff::of(ledger, request)?).into_response())
            }
            Err(why) => refuse(StatusCode::NOT_FOUND, visitor, &why),
        }
    })
    .await
}

async fn decide(
    app: Shared,
    visit: Visit,
    Path(id): Path<String>,
    Form(fields): Form<Fields>,
) -> Response {
    signed_in(app, visit, move |app, visitor, ledger| {
        let verdict = match fields.action.as_str() {
            _ if text::digest(&fields.key) != text::digest(&visitor.form_key) => {
                return refuse(
                    StatusCode::FORBIDDEN,
                    visitor,
                    &"That form is out of date. Open the request again.",
                );
            }
            "approve" => Verdict::Approved,
            "reject" => Verdict::Rejected,
            _ => {
                return refuse(
                    StatusCode::BAD_REQUEST,
                    visitor,
                    &"Choose Approve or Reject.",
                );
            }
        };
        match ledger.decide(&id, verdict, &visitor.name, fields.note.trim()) {
            Ok(request) => {
                let handoff = Handoff::of(ledger, request)?;
                announce::decision(&Project::at(&app.root), &handoff);
                Ok(Redirect::to(&format!("/requests/{}", handoff.request.id)).into_response())
            }
            Err(why) => refuse(StatusCode::CONFLICT, visitor, &why),
        }
    })
    .await
}

/// Written to a file first, so that a failure half way cannot pass for a short audit.
fn audit_csv(ledger: &Ledger) -> Result<Response> {
    let mut file = tempfile::tempfile()?;
    let mut csv = Csv::new(BufWriter::new(&file), AuditRow::COLUMNS)?;
    ledger.each_run(&Filter::default(), &mut |result, decision| {
        csv.write(&AuditRow::new(result, decision))
    })?;
    csv.finish()?;
    file.rewind()?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"audit.csv\"",
        ),
    ];
    Ok((
        headers,
        Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file))),
    )
        .into_response())
}
