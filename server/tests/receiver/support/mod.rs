//! Shared test support.

mod catalog_copy;
mod chromium;
mod console_client;
mod database;
mod nginx;
mod payloads;
mod process;
mod site;
mod station;
mod tcp_proxy;
mod terminal;
mod workbook;

pub(crate) use self::{
    catalog_copy::*, chromium::*, console_client::*, database::*, nginx::*, payloads::*, process::*, site::*,
    station::*, tcp_proxy::*, terminal::*, workbook::*,
};

/// Runs each named `async fn(TestDatabase)` as two tests, `sqlite::name` and `postgres::name`.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test($crate::support::TestDatabase::sqlite()).await;
            })+
        }

        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                if let Some(database) = $crate::support::TestDatabase::postgres().await {
                    super::$test(database).await;
                }
            })+
        }
    };
}

/// Returns `found`. Without it the test is skipped, which in CI is a failure.
pub(crate) fn require_tool<T>(tool: &str, found: Option<T>) -> Option<T> {
    use std::io::Write;

    if found.is_none() {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{test} needs {tool}");
        // The harness hides what a passing test prints, but not what it writes.
        std::io::stdout().write_all(format!("\nSKIPPED {test}: needs {tool}\n").as_bytes()).unwrap();
    }
    found
}
