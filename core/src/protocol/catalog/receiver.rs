//! A catalog from a receiver: pages of changes.

use http::StatusCode;
use serde_json::value::RawValue;
use stowline_protocol::{CATALOG_PATH, CatalogPage, CatalogRequest, Problem};

use crate::{
    config::Config,
    http::HttpRequest,
    model::{RequestFailure, Result},
    protocol::{
        Response,
        batch::{decode_message, encode_message},
    },
};

pub(crate) fn encode_receiver_request(config: &Config, request: &CatalogRequest) -> Result<HttpRequest> {
    encode_message(config, CATALOG_PATH, request)
}

/// Whether the receiver itself says that the terminal may no longer have the catalog.
pub(crate) fn is_revocation(response: &Response) -> bool {
    response.status == StatusCode::GONE && serde_json::from_str::<Problem>(&response.text).is_ok()
}

pub(crate) fn decode_receiver_page(response: &Response) -> Result<CatalogPage<Vec<&RawValue>>, RequestFailure> {
    decode_message(response).map_err(|mut failure| {
        if response.status == StatusCode::NOT_FOUND && failure.message.is_none() {
            failure.detail = format!("HTTP 404: the receiver has no {CATALOG_PATH}, so it needs an upgrade");
        }
        failure
    })
}
