//! Files that an operator imports into a catalog.

use serde_json::json;
use stowline_server::{CatalogImportOptions, ChangeCounts, UTF_8};

use crate::support::*;

on_both_databases!(import_merges_or_replaces_rows);

async fn import_merges_or_replaces_rows(database: TestDatabase) {
    let site = Site::open(database).await;
    site.import_customers("Customers, January\n\nname;Code;phone\n王记;007;0571\nO'Neil \"<b>\";C2;").await.unwrap();
    let mut copy = site.grant_catalog(&site.enroll_terminal("WH1").await, "customers", &[]).await;
    let import = async |file: &str, replace, dry_run| {
        let options = CatalogImportOptions { key_column: None, replace, dry_run };
        let summary = site.receiver.import_catalog("customers", file.as_bytes(), UTF_8, options).await.unwrap();
        let ChangeCounts { added, changed, deleted, .. } = summary.counts;
        [added, changed, deleted]
    };

    assert_eq!(import("code,PHONE\n7,0572\nc2,\nC3,1", false, false).await, [1, 1, 0]);
    assert_eq!(import("code\nC3", true, true).await, [0, 1, 2]);
    copy.refresh(&site).await;
    assert_eq!(copy.rows["007"], json!({ "code": "007", "name": "王记", "phone": "0572" }));
    assert_eq!(copy.rows["C2"]["name"], "O'Neil \"<b>\"");

    assert_eq!(import("code\nC3", true, false).await, [0, 1, 2]);
    copy.refresh(&site).await;
    assert_eq!(Vec::from_iter(copy.rows.into_values()), [json!({ "code": "C3" })]);
}

#[tokio::test]
async fn workbook_cells_become_their_displayed_text() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let cells = [("731", SIX_DIGIT_STYLE), ("46391", DATE_STYLE), ("6901234567892", 0)];
    let rows = [
        format_text_cells(&["code", "since", "barcode"]),
        cells.map(|(v, style)| format_number_cell(v, style)).concat(),
    ];

    let summary = site.import_customers(create_workbook(&[&rows])).await.unwrap();

    assert_eq!(summary.sample_rows, [["000731", "2027-01-04", "6901234567892"]]);
}

#[tokio::test]
async fn row_with_only_key_is_reported() {
    let site = Site::open(TestDatabase::sqlite()).await;

    let summary = site.import_customers("code,credit\nC1,1.2505E+03\nPrepared by Li").await.unwrap();

    assert_eq!(summary.notes[0].en, "rows that have only a key, and that are imported too (1): Prepared by Li");
}

#[tokio::test]
async fn invalid_import_is_refused_with_cause() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let oversized = format!("code,name\nC1,{}", "x".repeat(1 << 20));
    for (file, cause) in [
        ("id,name\nC1,x", "no column code"),
        ("code,name\nC1,x\nc1,y", "line 3: c1 is already on line 2"),
        ("code,name\n,x", "line 2: code \"\" is empty"),
        ("code,name,name\nC1,x,y", "more than one column \"name\""),
        ("code,,name\nC1,x,y", "column 2 has values, but no header"),
        ("code,name\nC1,x,y", "line 2: there are more cells"),
        ("code,name\n6.9E+12,x", "line 2: code \"6.9E+12\" looks like a barcode"),
        ("code,ean\nC1,6.9E+12", "line 2: ean \"6.9E+12\" looks like a barcode"),
        (&oversized, "the row C1 of the catalog customers is over the limit of 1 MiB"),
    ] {
        assert_refused(site.import_customers(file).await, cause);
    }
    assert_eq!(site.receiver.list_catalogs().await.unwrap().len(), 3, "only the built-in ones exist");

    site.import_customers("code,name\nC1,x").await.unwrap();
    for (name, key, file, cause) in [
        ("items", Some("code"), "code\nC1", "import the table items instead"),
        ("a b", Some("code"), "code\nC1", "must be 1 to 64 letters"),
        ("suppliers", None, "code\nC1", "choose the key column"),
        ("customers", Some("name"), "name\nx", "is code, not name"),
        ("customers", None, "code,name", "would empty the catalog"),
    ] {
        let options = CatalogImportOptions { key_column: key.map(str::to_owned), replace: true, dry_run: false };
        assert_refused(site.receiver.import_catalog(name, file.as_bytes(), UTF_8, options).await, cause);
    }
}
