//! These handlers serve the overview and the audit.

use axum::body::Body;
use axum::extract::{Form, Multipart, Query};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hookgate_ledger::Checkpoint;
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::visit::{AppState, OLD_PAGE, Visit, refused, signed_in};
use crate::audit::{self, AuditQuery};
use crate::compare::{self, Upload};
use crate::draft::Draft;
use crate::period::PeriodQuery;
use crate::{overview, pages};

/// Up to this many calls, the chain is checked for the first audit that is shown.
const FEW_CALLS: usize = 2000;
const BROKEN_UPLOAD: &str = "The file did not arrive whole, or is larger than 64 MiB. Try again, or export a shorter period.";

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct ChainForm {
    key: String,
    checkpoint: String,
}

pub async fn show_overview(
    app: AppState,
    visit: Visit,
    Query(asked): Query<PeriodQuery>,
) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| match asked.period(cache.now.date_naive()) {
            Ok(period) => Ok(overview::overview(visitor, cache, period).into_response()),
            Err(words) => refused(StatusCode::BAD_REQUEST, visitor, words),
        })
    })
    .await
}

pub async fn show_audit(
    app: AppState,
    visit: Visit,
    Query(asked): Query<PeriodQuery>,
    Query(filters): Query<AuditQuery>,
) -> Response {
    signed_in(app, visit, Draft::default(), move |app, visitor, queue| {
        app.with_cache(queue, |cache| {
            let checked = app
                .chain
                .current(queue.ledger, cache.runs().len() < FEW_CALLS)?;
            match asked.period(cache.now.date_naive()) {
                Ok(period) => {
                    Ok(
                        audit::page(visitor, queue, cache, checked.as_ref(), period, &filters)?
                            .into_response(),
                    )
                }
                Err(words) => refused(StatusCode::BAD_REQUEST, visitor, words),
            }
        })
    })
    .await
}

pub async fn check_chain(app: AppState, visit: Visit, Form(sent): Form<ChainForm>) -> Response {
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

pub async fn compare_file(
    app: AppState,
    visit: Visit,
    Query(asked): Query<PeriodQuery>,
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
    signed_in(app, visit, Draft::default(), move |_, visitor, queue| {
        let Ok(upload) = upload else {
            return refused(StatusCode::BAD_REQUEST, visitor, BROKEN_UPLOAD);
        };
        if !visitor.has_key(upload.field("key")) {
            return refused(StatusCode::FORBIDDEN, visitor, OLD_PAGE);
        }
        let filter = match asked.filter() {
            Ok(filter) => filter,
            Err(words) => return refused(StatusCode::BAD_REQUEST, visitor, words),
        };
        let (is_read, page) = compare::page(visitor, queue.ledger, &filter, &query, &upload)?;
        let status = if is_read {
            StatusCode::OK
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        Ok((status, page).into_response())
    })
    .await
}

pub async fn audit_csv(app: AppState, visit: Visit, Query(asked): Query<PeriodQuery>) -> Response {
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
