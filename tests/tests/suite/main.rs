//! The SDK, the programs and the receiver together.

mod backend_behavior;
mod capacity;
mod check;
mod command_line;
mod credentials;
mod delivery;
mod docs;
mod encryption;
mod fixtures;
mod isolation;
mod nginx;
mod ppmd;
mod reconciliation;
mod rescue;
mod rest;
mod review;
mod schema;
mod self_signed;
mod streams;
mod timing;
mod upgrades;

use serde_json::{Value, json};

/// A config patch that changes nothing.
fn empty_patch() -> Value {
    json!({})
}
