//! HTTP handlers and the server loop. Handlers parse requests and render responses; they run no SQL.

mod api;
mod connection_limit;
mod console;
mod rate_limit;
mod request_body;
mod serve;

use axum::{Router, middleware};
use stowline_protocol::ppmd;
use tower_http::{
    CompressionLevel,
    compression::{
        CompressionLayer, Predicate,
        predicate::{NotForContentType, SizeAbove},
    },
};

pub(crate) use self::serve::serve;
use crate::service::Context;

/// Below this size, gzip and its headers make a response longer.
const MIN_COMPRESSED_BYTES: u64 = 256;

pub(crate) fn build_router(context: &Context) -> Router {
    // Console pages are not compressed: their size would leak the secrets that they show beside user input.
    let compression = CompressionLayer::new().quality(CompressionLevel::Precise(3)).compress_when(
        SizeAbove::new(MIN_COMPRESSED_BYTES)
            .and(NotForContentType::const_new("application/octet-stream"))
            .and(NotForContentType::const_new(ppmd::MEDIA_TYPE)),
    );
    api::build_router(context.clone())
        .layer(compression)
        .merge(console::build_router(context.clone()))
        .layer(middleware::from_fn(request_body::supervise_body))
}
