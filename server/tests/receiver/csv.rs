//! CSV import and export.

use stowline_server::{Encoding, Role, Table, UTF_8};

use crate::support::*;

on_both_databases!(export_after_import_returns_same_csv, invalid_row_fails_import_and_names_line);

async fn import_and_export(file: &[u8], encoding: &'static Encoding) -> stowline_server::Result<String> {
    let receiver = stowline_server::Receiver::open(":memory:").await?;
    receiver.import(Table::Items, file, encoding).await?;
    receiver.export(Table::Items).await
}

async fn export_after_import_returns_same_csv(database: TestDatabase) {
    let site = Site::open(database).await;
    for (table, csv) in [
        (Table::Items, "sku,name,price,qty\n007,\"a, \"\"b\"\"\nc'); --\",0.0001,1.5\n"),
        (Table::LessonPacks, "studentId,campus,remaining\nS1,东校区,12\n"),
        (Table::Timetable, "lessonId,date,campus,class,start,end\nL1,2027-01-04,东校区,钢琴,09:00,10:30\n"),
        (Table::Consumption, "lessonId,studentId,date,campus\nL1,S1,2027-01-04,东校区\nL1,S1,2027-01-04,东校区\n"),
    ] {
        for _imported_twice in 0..2 {
            site.import(table, csv).await;
            assert_eq!(site.receiver.export(table).await.unwrap(), csv);
        }
    }
}

async fn invalid_row_fails_import_and_names_line(database: TestDatabase) {
    let site = open_warehouse(database).await;
    for (row, cause) in [
        ("C-3,x,cheap,1", "line 5: price \"cheap\" must be a number"),
        ("C-3,x,\"1,250\",1", "line 5: price \"1,250\""),
        ("C-3,x,1,-1", "line 5: qty \"-1\""),
        ("C-3,x,1", "line 5: qty \"\""),
        ("C-3,x,1,250,1", "line 5: there are more cells"),
        (",x,1,1", "line 5: sku"),
        ("6.90123E+12,x,1,1", "barcode that the spreadsheet has rounded"),
        ("Total,,1,999", "line 5: sku \"Total\" looks like a row of totals"),
        ("合 计,,,999", "line 5: sku \"合 计\" looks like a row of totals"),
        ("C-3,x\0,1,1", "line 5: there is a NUL"),
        ("A-1,x,1,1", "line 5: A-1 is already on line 2"),
        ("C-3,\"x,1,1\r\nD-4,y,1,1", "line 5: a quotation mark is never closed"),
        ("C-3,\"x,1,1\r\nD-4,\"y,2,2", "line 5: a quotation mark is never closed"),
    ] {
        let file = format!("sku,name,price,qty\r\nA-1,\"two\r\nlines\",1,999\r\n\r\n{row}\r\n");
        assert_refused(site.receiver.import(Table::Items, file.as_bytes(), UTF_8).await, cause);
    }
    assert_eq!(site.receiver.export(Table::Items).await.unwrap(), ITEMS);
}

#[tokio::test]
async fn spreadsheet_variants_import_like_clean_file() {
    for file in [
        format!("\u{feff}{}", ITEMS.replace('\n', "\r\n")),
        ITEMS.replace('\n', "\r"),
        ITEMS.replace(',', "\t"),
        format!("sep=;\n{}", ITEMS.replace(',', ";")),
        format!("Stock count, January,,\n\n,,,\n{}", ITEMS.replace('\n', ",,\n,,,\n")),
        ITEMS.replace("sku,name,price,qty", "商品编码,名称,单价,数量"),
        " QTY ,Note,Price,SKU,Name\n10.000,x, 12.50 ,A-1,冻虾仁\n5,,0.1,\"B-2\",带鱼".to_owned(),
    ] {
        assert_eq!(import_and_export(file.as_bytes(), UTF_8).await.unwrap(), ITEMS, "{file:?}");
    }
}

#[tokio::test]
async fn import_accepts_excel_dates_and_refuses_ambiguous_ones() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let file = |date| format!("Lesson ID,date,campus,class,start,end\nL1,{date},East,,9:00:00,1:30 PM");

    site.import(Table::Timetable, &file("2027/1/4")).await;

    assert!(site.receiver.export(Table::Timetable).await.unwrap().ends_with("L1,2027-01-04,East,,09:00,13:30\n"));
    for ambiguous in ["04/01/2027", "04/01/27"] {
        assert_refused(site.receiver.import(Table::Timetable, file(ambiguous).as_bytes(), UTF_8).await, "year first");
    }
}

#[tokio::test]
async fn unreadable_file_is_refused_with_cause() {
    let gb18030 = Encoding::for_label(b"gb18030").unwrap();
    let (file, ..) = gb18030.encode(ITEMS);

    assert_eq!(import_and_export(&file, gb18030).await.unwrap(), ITEMS);
    assert_refused(import_and_export(&file, UTF_8).await, "choose its encoding, such as GB18030");
    assert_refused(import_and_export(b"\n", UTF_8).await, "empty");
    assert_refused(import_and_export(b"sku,name,qty\nA,x,1", UTF_8).await, "no column price");
    assert_refused(import_and_export(b"sku,name,price,qty,Qty\nA,x,1,1,2", UTF_8).await, "more than one column qty");
    assert_refused(import_and_export(b"sku;name;price;qty\nA;x;1;1.250", UTF_8).await, "decimals or thousands");
}

#[tokio::test]
async fn export_escapes_formulas_and_import_unescapes_them() {
    let file = "sku,name,price,qty\n-18C,=1+1,1,1\nB,@SUM(A1),1,1\nC,'quoted',1,1\n";

    let exported = import_and_export(file.as_bytes(), UTF_8).await.unwrap();

    assert_eq!(exported, "sku,name,price,qty\n'-18C,'=1+1,1,1\nB,'@SUM(A1),1,1\nC,'quoted',1,1\n");
    let site = Site::open(TestDatabase::sqlite()).await;
    site.import(Table::Items, &exported).await;
    assert_eq!(site.receiver.export(Table::Items).await.unwrap(), exported);
    let issued =
        site.enroll_terminal("WH1").await.submit(&site, "stock.issue", create_stock_payload(&[("-18C", 1)])).await;
    assert_eq!(parse_result(&issued)["lines"][0]["remaining"], "0");
}

#[tokio::test]
async fn refused_import_lists_errors_of_every_row() {
    let site = Site::open(TestDatabase::sqlite()).await;
    for (rows, expected) in [
        ("A,x,cheap,many,\nB,x,1,1,\n,x,1,1,", &["line 2: price", "line 2: qty", "line 4: sku"][..]),
        ("6.9E+12,x,1,1,\n2-Jan,x,1,1,", &["line 2: sku", "line 3: sku"]),
        ("A,x,1,1,6.9E+12\nB,x,1,1,#REF!", &["line 2: barcodes", "line 3: barcodes"]),
        ("A,x,1,1,\na,x,1,1,\nB,x,1,1,\nB,x,1,1,", &["line 3: a is already", "line 5: B is already"]),
    ] {
        let file = format!("sku,name,price,qty,barcodes\n{rows}");
        let error = site.receiver.import(Table::Items, file.as_bytes(), UTF_8).await.unwrap_err().to_string();
        assert_eq!(error.lines().count(), expected.len(), "{error}");
        assert!(error.lines().zip(expected).all(|(line, start)| line.starts_with(start)), "{error}");
    }

    let file = format!("sku,name,price,qty{}", "\nA,x,cheap,1".repeat(25));
    let preview = site.sign_in_as(Role::Supervisor).await.upload("items", file.as_bytes()).await;
    preview.assert(200, ">line 21: price");
    preview.assert(200, ">further errors that are not listed: 5<");
}
