//! The routes for terminals, feed readers and monitoring.

mod admission;
mod attachments;
mod buffer_budget;
mod catalog;
mod error;
mod metrics;
mod ppmd;
mod readings;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Query, Request, State, rejection::QueryRejection},
    http::{HeaderMap, StatusCode, header},
    middleware,
    response::Response,
    routing::{get, post},
};
use chrono::TimeDelta;
use serde::Deserialize;
use stowline_protocol::{
    Batch, CATALOG_PATH, DOCUMENTS_PATH, FEED_PAGE_ENTRIES, FEED_PATH, FeedPage, HELLO_PATH, Hello, READINGS_PATH,
    TerminalId, limits,
};
use tokio::{sync::Mutex, time::timeout};

use self::{admission::Admission, error::ApiError, metrics::Metrics};
use super::rate_limit::RateLimiter;
use crate::{
    domain::token::Scope,
    service::{Context, feed, health, ingest, tokens},
};

const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(5);

struct ApiState {
    context: Context,
    admission: Admission,
    attachments: attachments::AttachmentsState,
    rate_limit: Option<RateLimiter>,
    metrics: Metrics,
    /// The health check needs no token, so only one at a time may queue for the write lock.
    health_check_mutex: Mutex<()>,
}

pub(crate) fn build_router(context: Context) -> Router {
    let rate_limit =
        context.settings.requests_per_second.map(|calls| RateLimiter::new(calls.get(), TimeDelta::seconds(1)));
    let api = Arc::new(ApiState {
        context,
        admission: Admission::new(),
        attachments: attachments::AttachmentsState::default(),
        rate_limit,
        metrics: Metrics::new(),
        health_check_mutex: Mutex::new(()),
    });
    Router::new()
        .route(HELLO_PATH, post(handle_hello))
        .route(DOCUMENTS_PATH, post(handle_documents))
        .route(CATALOG_PATH, post(catalog::handle_request))
        .route(FEED_PATH, get(get_feed))
        .route(READINGS_PATH, post(readings::handle_upload).get(readings::get_readings))
        .merge(attachments::build_router())
        .route_layer(middleware::from_fn_with_state(api.clone(), metrics::record_request))
        .route("/healthz", get(check_health))
        .route("/metrics", get(metrics::get_metrics))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method for this path")
        })
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "no such path"))
        .with_state(api)
}

async fn handle_hello(State(api): State<Arc<ApiState>>, request: Request) -> Result<Response, ApiError> {
    let holder = api.authenticate(Scope::Terminal, request.headers()).await?;
    let (hello, _permit) = api.admission.read_json::<Hello>(&holder, request).await?;
    check_terminal(&hello.sender.terminal_id, &holder)?;
    check_count("held", hello.held.len(), limits::HELD_PER_HELLO)?;
    check_count("pruned", hello.pruned.len(), limits::PRUNED_RANGES)?;
    check_count("lastPruned", hello.last_pruned.len(), limits::LAST_PRUNED)?;
    Ok(ppmd::create_json_response(ingest::handle_hello(&api.context, hello).await?))
}

async fn handle_documents(State(api): State<Arc<ApiState>>, request: Request) -> Result<Response, ApiError> {
    let holder = api.authenticate(Scope::Terminal, request.headers()).await?;
    let is_ppmd = ppmd::has_ppmd_body(request.headers());
    let (batch, _permit) = if is_ppmd {
        ppmd::read_batch(&api, &holder, request).await?
    } else {
        api.admission.read_json::<Batch>(&holder, request).await?
    };
    check_terminal(&batch.sender.terminal_id, &holder)?;
    check_count("records", batch.records.len(), limits::BATCH_RECORDS)?;
    let reply = ingest::handle_batch(&api.context, batch).await?;
    if !reply.dry_run {
        api.metrics.count_verdicts(&reply.verdicts);
    }
    Ok(if is_ppmd { ppmd::create_ppmd_response(reply) } else { ppmd::create_json_response(reply) })
}

#[derive(Deserialize)]
struct FeedQuery {
    #[serde(default)]
    after: i64,
    limit: Option<u32>,
}

async fn get_feed(
    State(api): State<Arc<ApiState>>,
    headers: HeaderMap,
    query: Result<Query<FeedQuery>, QueryRejection>,
) -> Result<Json<FeedPage>, ApiError> {
    api.authenticate(Scope::Feed, &headers).await?;
    let Query(FeedQuery { after, limit }) = query?;
    let limit = limit.unwrap_or(FEED_PAGE_ENTRIES);
    if after < 0 || !(1..=FEED_PAGE_ENTRIES).contains(&limit) {
        return Err(ApiError::bad_request(format!("after starts at 0, and limit is 1 to {FEED_PAGE_ENTRIES}")));
    }
    Ok(Json(feed::get_page(&api.context, after, limit).await?))
}

async fn check_health(State(api): State<Arc<ApiState>>) -> Result<&'static str, ApiError> {
    let check = async {
        let _guard = api.health_check_mutex.lock().await;
        health::check_write_path(&api.context).await
    };
    timeout(HEALTH_CHECK_TIMEOUT, check).await.map_err(|_| {
        let cause = format!("the database did not commit a write within {} s", HEALTH_CHECK_TIMEOUT.as_secs());
        tracing::error!(cause, "the health check failed");
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    })??;
    Ok("ok\n")
}

impl ApiState {
    /// Returns the holder of the request's bearer token, and counts the request against them.
    async fn authenticate(&self, scope: Scope, headers: &HeaderMap) -> Result<String, ApiError> {
        let unauthorized = |cause| ApiError::new(StatusCode::UNAUTHORIZED, cause);
        let (_, token) = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| unauthorized("the request has no bearer token"))?;
        let holder = tokens::find_holder(&self.context, scope, token.trim()).await?;
        let holder = holder.ok_or_else(|| unauthorized("the token is unknown, revoked, or not for this path"))?;
        if self.rate_limit.as_ref().is_some_and(|limit| !limit.try_acquire(&holder, self.context.now_ms())) {
            return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("{holder} is over its rate limit")));
        }
        Ok(holder)
    }
}

fn check_terminal(terminal: &TerminalId, holder: &str) -> Result<(), ApiError> {
    if terminal.as_str() == holder {
        return Ok(());
    }
    Err(ApiError::new(StatusCode::FORBIDDEN, format!("the token is for terminal {holder}, not {terminal}")))
}

fn check_count(field: &str, count: usize, limit: usize) -> Result<(), ApiError> {
    if count <= limit {
        return Ok(());
    }
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{field} has {count} entries, over the limit of {limit}")))
}
