//! The receiver, tested through its HTTP routes, its library calls and its command.

#![expect(clippy::unwrap_used, reason = "in a test's helpers, a panic is the report")]

#[macro_use]
mod support;

mod alerts;
mod attachments;
mod attendance;
mod browser;
mod catalogs;
mod command;
mod console;
mod console_documents;
mod console_forms;
mod console_holds;
mod console_imports;
mod console_lists;
mod console_reports;
mod csv;
mod custom_rule;
mod decisions;
mod group_commit;
mod holds;
mod http;
mod identity;
mod import_formats;
mod import_undo;
mod layers;
mod ledger_model;
mod migration;
mod openapi;
mod postgres_faults;
mod ppmd;
mod production_soak;
mod protocol;
mod racing;
mod reconciliation;
mod reverse_proxy;
mod sign_in;
mod slow_clients;
mod sqlite_file;
mod stock;
mod stock_counts;
mod stream_console;
mod streams;
mod webhook_formats;
