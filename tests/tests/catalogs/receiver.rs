//! Catalogs from the real receiver.

use std::sync::atomic::{AtomicUsize, Ordering};

use stowline::{Drained, State, Submission};
use stowline_protocol::CATALOG_PATH;
use stowline_server::{RowFilter, Table, UTF_8};

use super::*;

fn import(receiver: &TestReceiver, table: Table, csv: &str) {
    receiver.call(async |receiver| receiver.import(table, csv.as_bytes(), UTF_8).await);
}

fn grant(site: &TestSite, name: &str, conditions: &[&str]) {
    let (terminal_id, filter) = ("WH0007".parse().unwrap(), RowFilter::parse(conditions).unwrap());
    site.receiver.call(async |receiver| receiver.grant_catalog(&terminal_id, name, &filter).await);
}

fn open_catalog(site: &TestSite, name: &str) -> (Stowline, Catalog) {
    let options = site.options().without_automatic_refresh();
    let stowline = site.open_with("store", &json!({ "catalogs": { name: {} } }), options);
    let catalog = stowline.get_catalog(name, None).unwrap();
    (stowline, catalog)
}

#[test]
fn refresh_resumes_a_copy_whose_rows_change_between_pages_and_then_transfers_only_changes() {
    let site = TestSite::default();
    let name = "n".repeat(180);
    let rows: String = (0..6000).map(|index| format!("S{index:04},{name},1,9,69{index:011}\n")).collect();
    import(&site.receiver, Table::Items, &format!("sku,name,price,qty,barcodes\n{rows}"));
    grant(&site, "items", &[]);
    let page_count = AtomicUsize::new(0);
    site.intercept_uploads(move |request, receiver| match page_count.fetch_add(1, Ordering::SeqCst) {
        1 => status_reply(429, "").with_header("retry-after", "1"),
        _ => receiver.handle(request),
    });
    let status = try_refresh(&open_catalog(&site, "items").1);
    assert_eq!((status.version, status.progress.unwrap().expected_row_count), (None, Some(6000)));
    import(&site.receiver, Table::Items, "sku,barcodes\nS0000,036000291452\nS5999,96385074\n");
    let (_stowline, catalog) = open_catalog(&site, "items");

    assert_eq!(refresh(&catalog).row_count, 6000);

    assert_eq!(site.server.uploads().len(), 3);
    let find = |barcode| catalog.find_rows("barcodes", barcode).unwrap();
    assert_eq!(
        [find("6900000000000"), find("0036000291452")],
        [vec![], Vec::from_iter(catalog.get_row("S0000").unwrap())]
    );
    assert_eq!(catalog.search_rows("N", u32::MAX).unwrap().len(), 6000);

    import(&site.receiver, Table::Items, "sku,name\nS0001,牛奶\n");
    site.intercept_uploads(|request, receiver| {
        receiver.handle(request).with_edited_json(|page| assert_eq!(page["rows"].as_array().unwrap().len(), 1))
    });
    let version = refresh(&catalog).version;
    assert_eq!(catalog.search_rows("奶", 10).unwrap(), find("6900000000001"));
    assert_eq!(catalog.search_rows("N", u32::MAX).unwrap().len(), 5999);
    site.stop_intercepting();
    assert_eq!(refresh(&catalog).version, version);
}

#[test]
fn refresh_follows_the_grant_and_names_a_missing_one() {
    let site = TestSite::default();
    import(
        &site.receiver,
        Table::LessonPacks,
        "studentId,campus,remaining,name,classes\nS1,East,9,李雷,A;B\nS2,West,9,韩梅,A\n",
    );
    let (_stowline, catalog) = open_catalog(&site, "rosters");
    let list_names = || -> Vec<Value> {
        catalog
            .find_rows("classes", "A")
            .unwrap()
            .iter()
            .map(|row| row.parse::<Value>().unwrap()["name"].take())
            .collect()
    };
    assert!(try_refresh(&catalog).failure.unwrap().reason.contains("grant-catalog"));

    grant(&site, "rosters", &["campus=East"]);
    refresh(&catalog);
    assert_eq!(list_names(), ["李雷"]);

    import(&site.receiver, Table::LessonPacks, "studentId,campus\nS1,West\nS2,East\n");
    assert_eq!(refresh(&catalog).row_count, 1);
    assert_eq!(list_names(), ["韩梅"]);
    assert_eq!(catalog.search_rows("李", 10), Ok(vec![]));

    site.receiver.call(async |receiver| receiver.revoke_catalog(&"WH0007".parse().unwrap(), "rosters").await);
    assert!(try_refresh(&catalog).failure.unwrap().reason.contains("not granted"));
    assert_eq!((catalog.get_status().unwrap().version, list_names()), (None, vec![]));
}

#[test]
fn refresh_from_a_restored_receiver_lists_the_synced_documents_that_it_lacks_as_unreflected() {
    let site = TestSite::default();
    import(&site.receiver, Table::Items, "sku,name,price,qty\nA-1,milk,1,10\n");
    grant(&site, "items", &[]);
    let issue_stock = || {
        let (stowline, _) = open_catalog(&site, "items");
        stowline.submit(Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": 1}]}"#)).unwrap();
        assert_eq!(pollster::block_on(stowline.drain(TEST_TIMEOUT)), Ok(Drained::Done));
    };
    issue_stock();
    let backup = site.receiver.backup();
    issue_stock();
    site.receiver.restore(&backup);
    let stowline = site.open_with("store", &json!({ "catalogs": { "items": {} } }), site.options().without_uploader());
    let catalog = stowline.get_catalog("items", None).unwrap();

    refresh(&catalog);

    assert!(catalog.get_row("A-1").unwrap().unwrap().contains(r#""qty":"9""#));
    let unreflected = catalog.list_unreflected_documents("stock.issue").unwrap();
    assert_eq!(Vec::from_iter(unreflected.iter().map(|it| (it.document.seq, it.document.state))), [(2, State::Synced)]);
}

#[test]
fn refresh_with_a_row_that_has_no_key_keeps_the_previous_version() {
    let site = TestSite::default();
    import(&site.receiver, Table::Items, "sku,name,price,qty\nA-1,milk,1,10\n");
    grant(&site, "items", &[]);
    let (_stowline, catalog) = open_catalog(&site, "items");
    let version = refresh(&catalog).version;
    site.intercept_uploads(|request, receiver| {
        receiver.handle(request).with_edited_json(|page| page["rows"] = json!([{ "sku": "B-2" }, { "id": 1 }]))
    });

    let status = try_refresh(&catalog);

    assert_eq!(status.failure.unwrap().reason, "a row has no key in its member \"sku\"");
    assert_eq!((status.version, list_all_rows(&catalog).len()), (version, 1));
}

#[test]
fn refresh_from_a_receiver_without_catalogs_says_so_and_uploads_go_on() {
    let site = TestSite::default();
    site.intercept_uploads(|request, receiver| match request.path() {
        CATALOG_PATH => status_reply(404, ""),
        _ => receiver.handle(request),
    });
    let (stowline, catalog) = open_catalog(&site, "items");
    let numbers = submit_notes(&stowline, 0..2);

    assert!(try_refresh(&catalog).failure.unwrap().reason.contains("needs an upgrade"));
    assert_eq!(site.receiver.applied_numbers(), numbers);
}
