//! The router names the handler of each address.

mod layers;
mod monitoring;
mod reports;
mod requests;
mod session;
mod visit;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Form, Query};
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Router, middleware};

use super::{App, compare};

const MAX_FORM_BYTES: usize = 16 << 10;

pub fn router(app: Arc<App>) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(requests::show_queue))
        .route("/next", get(requests::next_request))
        .route("/history", get(requests::show_history))
        .route("/overview", get(reports::show_overview))
        .route("/audit", get(reports::show_audit))
        .route("/audit.csv", get(reports::audit_csv))
        .route("/audit/chain", post(reports::check_chain))
        .route(
            "/audit/compare",
            post(reports::compare_file).layer(DefaultBodyLimit::max(compare::MAX_FILE_BYTES)),
        )
        .route("/requests/{id}", get(requests::show).post(requests::decide))
        .route(
            "/sign-in",
            get(|app, Query(fields)| session::sign_in(app, fields))
                .post(|app, Form(fields)| session::sign_in(app, fields)),
        )
        .route("/sign-out", post(session::sign_out))
        .route(
            "/inbox.css",
            asset("text/css", include_str!("../inbox.css")),
        )
        .route(
            "/inbox.js",
            asset("text/javascript", include_str!("../inbox.js")),
        )
        .fallback(StatusCode::NOT_FOUND)
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::map_response(layers::as_page))
        .layer(middleware::from_fn_with_state(app.clone(), layers::guard))
        // A probe or a scraper calls the machine by its address. These two take no cookie, so any host name will do.
        .route("/healthz", get(monitoring::health))
        .route("/metrics", get(monitoring::scrape))
        .layer(middleware::map_response(layers::with_headers))
        .with_state(app)
}
