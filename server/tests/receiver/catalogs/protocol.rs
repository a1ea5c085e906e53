//! `POST /v1/catalog`: positions, grants and `appliedSeqs`.

use stowline_protocol::{CATALOG_PATH, Outcome};
use stowline_server::{Resolution, Table};

use crate::support::*;

on_both_databases!(
    request_without_grant_is_refused_with_command,
    refresh_sends_only_changed_rows,
    applied_seqs_list_documents_that_quantities_reflect,
    restore_causes_full_copy_even_after_later_changes,
    subset_gets_only_its_own_rows_and_keys,
);

async fn request_without_grant_is_refused_with_command(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let (terminal, other) = (site.enroll_terminal("WH1").await, site.enroll_terminal("WH2").await);
    let mut copy = site.grant_catalog(&terminal, "items", &[]).await;

    CatalogCopy::new(&other, "items").send_request(&site).await.assert(403, "grant-catalog 000WH2 items");
    CatalogCopy::new(&terminal, "rosters").send_request(&site).await.assert(403, "grant-catalog 000WH1 rosters");
    CatalogCopy::new(&terminal, "itmes").send_request(&site).await.assert(404, "no catalog itmes");
    CatalogCopy::new(&terminal, "a\0").send_request(&site).await.assert(404, "grant-catalog");
    site.call(other.post_json(CATALOG_PATH, &copy.request)).await.assert(403, "the token is for terminal 000WH2");

    copy.refresh(&site).await;
    site.receiver.revoke_catalog(&terminal.sender.terminal_id, "items").await.unwrap();
    copy.send_request(&site).await.assert(410, "not granted");
    site.grant_catalog(&terminal, "items", &[]).await;
    assert!(copy.refresh(&site).await.full_copy.is_some());
}

async fn refresh_sends_only_changed_rows(database: TestDatabase) {
    let site = Site::open(database).await;
    let format_items = |count, price| (0..count).map(|n| format!("K{n},Item {n},{price},9\n")).collect::<String>();
    site.import(Table::Items, &format!("sku,name,price,qty\n{}", format_items(1100, 1))).await;
    let terminal = site.enroll_terminal("WH1").await;
    let mut copy = site.grant_catalog(&terminal, "items", &[]).await;
    let layout = copy.refresh(&site).await.full_copy.unwrap();
    assert_eq!((layout.expected_row_count, copy.rows.len()), (1100, 1100));

    site.grant_catalog(&terminal, "items", &[]).await;
    assert!(copy.send_request(&site).await.body.len() < 250, "a repeated grant is not a change");

    let second_receiver = site.open_second_receiver().await;
    let file = format!("sku,name,price,qty\n{}K11,Item 11,1,9\nNEW,New,1,0", format_items(10, 2));
    second_receiver.import(Table::Items, file.as_bytes(), stowline_server::UTF_8).await.unwrap();
    assert!(copy.send_request(&site).await.body.len() < 1500);
    let page = copy.refresh(&site).await;
    assert_eq!((page.full_copy, page.rows.len(), &copy.rows["K9"]["price"]), (None, 11, &"2".into()));

    site.receiver.undo_import(2).await.unwrap();
    assert_eq!(copy.refresh(&site).await.deleted_keys, ["NEW"]);
    assert_eq!(copy.rows["K9"]["price"], "1");
    assert!(CatalogCopy::new(&terminal, "items").refresh(&site).await.deleted_keys.is_empty());
}

async fn applied_seqs_list_documents_that_quantities_reflect(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let mut copy = site.grant_catalog(&terminal, "items", &[]).await;
    let mut verdicts = Vec::new();
    for line in [("a-1", 1), ("A-1", 2), ("B-2", 6), ("A-1", 3)] {
        verdicts.push(terminal.submit(&site, "stock.issue", create_stock_payload(&[line])).await);
    }
    assert_eq!(verdicts[2].outcome, Outcome::Held);

    assert_eq!(list_applied_seqs(&copy.refresh(&site).await), [(1, 2), (4, 4)]);
    assert_eq!([&copy.rows["A-1"]["qty"], &copy.rows["B-2"]["qty"]], ["4", "5"]);

    site.decide(&verdicts[2], Resolution::Discrepancy).await.unwrap();
    copy.request.from_seq = 2;
    let page = copy.refresh(&site).await;
    assert_eq!((list_applied_seqs(&page), page.rows.len()), (vec![(2, 4)], 1));
    assert_eq!(copy.rows["B-2"]["qty"], "0");

    // A backlog longer than the catalog is published by comparing every item.
    terminal.submit(&site, "stock.issue", create_stock_payload(&[("A-1", 4)])).await;
    for _ in 0..2 {
        let notes = terminal.create_notes(520);
        terminal.send(&site, &notes).await;
    }
    let page = copy.refresh(&site).await;
    assert_eq!((list_applied_seqs(&page), page.rows.len()), (vec![(2, 1045)], 1));
    assert_eq!(copy.rows["A-1"]["qty"], "0");
}

async fn restore_causes_full_copy_even_after_later_changes(database: TestDatabase) {
    let mut site = open_warehouse(database).await;
    let mut copy = site.grant_catalog(&site.enroll_terminal("WH1").await, "items", &[]).await;
    let backup = site.back_up().await;
    site.import(Table::Items, "sku,name,price,qty\nLOST,Lost,1,1").await;
    copy.refresh(&site).await;

    site.restore(&backup).await;
    for sku in ["C-3", "D-4", "E-5"] {
        let mut stale_copy = copy.clone();
        assert!(stale_copy.refresh(&site).await.full_copy.is_some() && !stale_copy.rows.contains_key("LOST"));
        site.import(Table::Items, &format!("sku,name,price,qty\n{sku},New,1,1")).await;
    }

    let other_site = open_warehouse(TestDatabase::sqlite()).await;
    let mut other_copy = other_site.grant_catalog(&other_site.enroll_terminal("WH1").await, "items", &[]).await;
    other_copy.refresh(&other_site).await;
    for position in [other_copy.request.position, Some("a.\0.1.1".into()), Some(String::new())] {
        copy.request.position = position;
        assert!(copy.refresh(&site).await.full_copy.is_some());
        assert_eq!(copy.list_keys(), ["A-1", "B-2", "C-3", "D-4", "E-5"]);
    }
}

async fn subset_gets_only_its_own_rows_and_keys(database: TestDatabase) {
    let site = Site::open(database).await;
    site.import_customers("code,region\nE1,East\nE2,East\nE3,East\nW1,West\nW2,West").await.unwrap();
    let (terminal, later_terminal) = (site.enroll_terminal("WH1").await, site.enroll_terminal("WH2").await);
    let mut copy = site.grant_catalog(&terminal, "customers", &["region=East"]).await;
    assert_eq!(copy.refresh(&site).await.full_copy.unwrap().expected_row_count, 3);

    site.import_customers("code,region\nE1,West\nW1,East\nW3,West").await.unwrap();
    site.receiver.delete_catalog_rows("customers", &["W2".into()]).await.unwrap();
    assert_eq!(copy.refresh(&site).await.deleted_keys, ["E1"]);
    assert_eq!(copy.list_keys(), ["E2", "E3", "W1"]);

    // An edited position does not reveal the rows that left before the grant.
    let mut later_copy = site.grant_catalog(&later_terminal, "customers", &["region=East"]).await;
    let position = later_copy.refresh(&site).await.position;
    later_copy.request.position = Some(format!("{}.0.0", position.rsplitn(3, '.').last().unwrap()));
    let page = later_copy.refresh(&site).await;
    assert_eq!((page.full_copy, page.rows.len(), page.deleted_keys.len()), (None, 3, 0));

    site.grant_catalog(&terminal, "customers", &["region=West"]).await;
    assert!(copy.refresh(&site).await.full_copy.is_some());
    assert_eq!(copy.list_keys(), ["E1", "W3"]);
    assert!(later_copy.refresh(&site).await.rows.is_empty());
}

#[tokio::test]
async fn default_page_has_at_most_one_mebibyte_of_rows() {
    let site = open_warehouse(TestDatabase::sqlite()).await;
    site.database.execute_sql("UPDATE items SET name = hex(zeroblob(270000))").await;
    let mut copy = site.grant_catalog(&site.enroll_terminal("WH1").await, "items", &[]).await;

    assert_eq!(copy.fetch_page(&site).await.rows.len(), 1);
    assert_eq!(copy.refresh(&site).await.rows.len(), 1);
}
