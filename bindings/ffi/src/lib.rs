//! The native library behind the Kotlin API. It exports objects, errors and callbacks; the core declares the data types.
//!
//! Apps do not call it directly. uniffi catches a panic at every entry point, and Kotlin reports it as an exception.

#![forbid(unsafe_code)]

mod catalog;
mod error;
mod file_reader;
mod foreign;
mod foreign_call;
mod handle;
mod http_client;
mod localized;
mod logs;

uniffi::setup_scaffolding!();
