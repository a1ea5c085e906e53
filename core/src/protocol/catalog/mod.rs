//! The requests for a catalog's pages, and the facts in their responses.

mod receiver;
mod rest;

pub(crate) use receiver::{decode_receiver_page, encode_receiver_request, is_revocation};
pub(crate) use rest::{RestPage, RestQuery, decode_rest_page, encode_rest_request};
