//! The SDK against the Spring Boot application of `tests/spring`, on PostgreSQL and behind nginx with TLS.
//!
//! `cargo xtask backends` runs these tests. Each has its own application, database and nginx, and uses the default
//! settings unless it says otherwise.

mod attachments;
mod catalogs;
mod crashes;
mod non_idempotent;
mod outages;
mod rejections;
mod routes;
mod sessions;
mod support;
