//! The OpenAPI file agrees with the wire types, and the receiver with the file.

use std::{env, fs, process::Command};

use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../schema/openapi.json");

#[test]
fn the_openapi_file_is_current() {
    let mut document = stowline_protocol::openapi::document();
    document.sort_all_objects();
    let current = format!("{document:#}\n");
    if env::var("UPDATE_SCHEMAS").is_ok_and(|value| value == "1") {
        fs::write(FILE, &current).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == current, "schema/openapi.json is stale: rerun with UPDATE_SCHEMAS=1");
}

/// Runs on PostgreSQL, which is the stricter of the two about what it stores.
#[tokio::test]
async fn schemathesis_finds_no_disagreement() {
    let tool = env::var("STOWLINE_TEST_SCHEMATHESIS").ok();
    let Some(schemathesis) = require_tool("Schemathesis (STOWLINE_TEST_SCHEMATHESIS)", tool) else { return };
    let Some(database) = TestDatabase::postgres().await else { return };
    let (_server, url) = database.serve();
    let (terminal, reader) = (database.run(&["enroll", "WH0001"]), database.run(&["reader", "add", "erp"]));
    let config = format!(
        "headers = {{ Authorization = 'Bearer {}' }}
         # The protocol refuses a batch of too many records with 413, which Schemathesis does not expect by default.
         checks.negative_data_rejection.expected-statuses = [400, 401, 403, 404, 405, 413, 415, 422]
         [[operations]]
         include-operation-id = ['readFeed', 'readStream', 'downloadAttachment']
         headers = {{ Authorization = 'Bearer {}' }}
         # No schema can say that a block's columns fit together, or that a cursor is one of ours.
         [[operations]]
         include-path = '/v1/readings'
         checks.positive_data_acceptance.expected-statuses = [200, 401, 403, 404, 422]
         # Nor that a catalog exists. With a position, a missing one is 410.
         [[operations]]
         include-path = '/v1/catalog'
         checks.positive_data_acceptance.expected-statuses = [200, 401, 403, 404, 410]
         # Nor can it say what `Upload-Metadata` holds.
         [[operations]]
         include-operation-id = 'createUpload'
         checks.positive_data_acceptance.expected-statuses = [400, 401]
         # tus requires 412 for a missing or wrong `Tus-Resumable`.
         [[operations]]
         include-operation-id = ['createUpload', 'getUpload', 'appendToUpload']
         checks.missing_required_header.expected-statuses = [400, 401, 412]
         checks.negative_data_rejection.expected-statuses = [400, 401, 404, 412, 415]",
        terminal.trim_end(),
        reader.trim_end(),
    );
    fs::write(database.get_temp_path("schemathesis.toml"), config).unwrap();
    fs::write(database.get_temp_path("hooks.py"), include_str!("schemathesis_hooks.py")).unwrap();

    let run = Command::new(schemathesis)
        .args(["run", FILE, "--url", &url, "--checks", "all", "--max-examples", "50", "--seed", "1", "--no-color"])
        .env("SCHEMATHESIS_HOOKS", database.get_temp_path("hooks.py"))
        .current_dir(database.get_temp_path(""))
        .output()
        .unwrap();

    assert!(run.status.success(), "{}{}", String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(!database.run(&["feed"]).is_empty(), "no generated record got as far as being applied");
    let metrics = create_http_client().get(format!("{url}/metrics")).send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains(r#"path="/v1/readings",status="200""#), "no generated readings were taken: {metrics}");
}
