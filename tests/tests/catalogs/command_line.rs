//! `stowline catalog`, and `stowline check` for catalogs.

use super::*;

fn create_cli(site: &RestSite, patch: &Value) -> Cli {
    let config = site.directory.path().join("config.json");
    std::fs::write(&config, site.build_config(patch).to_string()).unwrap();
    Cli::new(site.get_store_path(), config, "token")
}

#[test]
fn catalog_commands_print_each_row_on_one_line_as_the_server_wrote_it() {
    let site = RestSite::new(ListBackend::default());
    let body = "[{\"id\": 1, \"name\": \"牛奶\",\r\n \"price\": 1.10, \"barcode\": \"036000291452\"}, {\"id\": -2}]";
    site.intercept(move |_, _| status_reply(200, body));
    let cli = create_cli(&site, &json!({ "rowsAt": "" }));
    let first_row = "{\"id\": 1, \"name\": \"牛奶\", \"price\": 1.10, \"barcode\": \"036000291452\"}\n";

    assert_eq!(cli.run("catalog refresh --json", "").assert_success().json()["rowCount"], 2);
    site.server.stop();

    for args in ["get items 1", "find items barcode 0036000291452 --json", "search items 奶", "list items --offset 1"]
    {
        assert_eq!(cli.run(&format!("catalog {args}"), "").assert_success().stdout, first_row, "{args}");
    }
    assert_eq!(cli.run("catalog get items -2", "").assert_success().stdout, "{\"id\": -2}\n");
    let missing = cli.run("catalog get items 3", "");
    assert!(missing.status == 1 && missing.stdout.is_empty() && missing.stderr.contains("no row"));
    let offline = cli.run("catalog refresh items", "");
    assert!(offline.status == 1 && offline.stderr.contains("cannot refresh items: cannot connect"));
    assert!(cli.run("catalog status", "").assert_success().stdout.starts_with("items: 2 rows, as of "));
    cli.run("catalog delete items", "").assert_success();
    let deleted = cli.run("catalog list items", "");
    assert!(deleted.status == 1 && deleted.stderr.contains("no copy"));
}

#[test]
fn check_reports_the_setting_that_does_not_fit_the_backend() {
    for (patch, expected_status, expected_text) in [
        (json!({}), 0, "items: 25 rows"),
        (json!({ "index": ["barCode"] }), 1, "has a value in \"barCode\""),
        (json!({ "key": "sku" }), 1, "its members are"),
        (json!({ "rowsAt": "/data" }), 1, "it has arrays at [\"/rows\"]"),
        (json!({ "path": "/items?page={page}&pageSize={size}" }), 1, "ignores the paging parameters"),
    ] {
        let site = RestSite::new(ListBackend::generate(25, 1));

        let output = create_cli(&site, &patch).run("check", "");

        assert!(output.status == expected_status && output.stdout.contains(expected_text), "{}", output.stdout);
    }
}

#[test]
fn check_finds_a_list_that_starts_at_page_0_and_has_no_total() {
    let site = RestSite::new(ListBackend::default());
    site.intercept(|request, _| {
        let rows = (0..2).filter(|number| is_page(request, *number)).map(|id| ListBackend::build_row(id.into(), 1));
        json_reply(json!({ "rows": rows.collect::<Vec<_>>() }))
    });

    let output = create_cli(&site, &json!({})).run("check", "");

    assert!(output.status == 1 && output.stdout.contains("set \"firstPage\": 0"), "{}", output.stdout);
    create_cli(&site, &json!({ "firstPage": 0 })).run("check", "").assert_success();
}
