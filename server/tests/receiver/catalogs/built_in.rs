//! The rows of `items`, `rosters` and `timetable`, and the columns that feed them.

use serde_json::json;
use stowline_server::{ImportOptions, Table, UTF_8};

use crate::support::*;

on_both_databases!(items_have_imported_barcodes, school_catalogs_are_granted_by_campus_or_class);

async fn items_have_imported_barcodes(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let mut copy = site.grant_catalog(&site.enroll_terminal("WH1").await, "items", &[]).await;

    site.import(Table::Items, "商品编码,条形码\nA-1,6901234567892、036000291452").await;
    site.import(Table::Items, "sku,price\nA-1,13").await;

    assert_eq!(copy.refresh(&site).await.full_copy.unwrap().index, ["barcodes"]);
    let barcodes = ["6901234567892", "036000291452"];
    assert_eq!(
        copy.rows["A-1"],
        json!({ "sku": "A-1", "name": "冻虾仁", "price": "13", "qty": "10", "barcodes": barcodes })
    );
    assert_eq!(copy.rows["B-2"]["barcodes"], json!([]));
    let exported = site.receiver.export(Table::Items).await.unwrap();
    assert_eq!(exported, "sku,name,price,qty,barcodes\nA-1,冻虾仁,13,10,6901234567892;036000291452\nB-2,带鱼,0.1,5,\n");
}

#[tokio::test]
async fn barcode_cell_is_split_restored_or_refused() {
    let site = open_warehouse(TestDatabase::sqlite()).await;
    site.import(Table::Items, "sku,barcode\nA-1,036000291452\nB-2,6901234567892").await;
    let preview = async |sku: &str, cell: &str| {
        let (file, options) =
            (format!("sku\tbarcodes\n{sku}\t{cell}"), ImportOptions { dry_run: true, ..Default::default() });
        site.receiver.import_with(Table::Items, file.as_bytes(), UTF_8, options).await
    };

    for (sku, cell, expected, note) in [
        ("A-1", "12345670, 96385074；12345670", "12345670;96385074", ""),
        ("A-1", "\"12345670\n96385074\"", "12345670;96385074", ""),
        ("A-1", "12345670 96385074", "12345670;96385074", ""),
        ("A-1", "６ 901234 567892", "6901234567892", ""),
        ("A-1", "LOT 7/A", "LOT 7/A", ""),
        ("A-1", "", "", "lose all their barcodes, because the cell is empty (1): A-1"),
        ("A-1", "0036000291452", "0036000291452", ""),
        ("A-1", "'36000291452", "36000291452", ""),
        ("A-1", "36000291452", "036000291452", "keep their stored value"),
        ("B-2", "6.90123E+12", "6901234567892", "keep their stored value"),
        ("B-2", "6,9E+12", "6901234567892", "keep their stored value"),
        ("B-2", "36000291452", "36000291452", "may have lost leading zeros"),
    ] {
        let summary = preview(sku, cell).await.unwrap();
        let notes = String::from_iter(summary.notes.iter().map(|note| note.en.as_str()));
        assert_eq!(summary.rows[0].get_cells()[4], expected, "{cell}");
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{cell}: {notes}");
    }
    for cell in ["6.9E+12", "6,9E+12", "12345670;6.9E+12", "6,901,234,567,892", "123456789012345000", "#N/A"] {
        assert_refused(preview("A-1", cell).await, &format!("line 2: barcodes \"{cell}\" looks like"));
    }
    assert_refused(preview("B-2", "6.90124E+12").await, "has rounded");
}

async fn school_catalogs_are_granted_by_campus_or_class(database: TestDatabase) {
    let site = open_school(database).await;
    site.import(Table::LessonPacks, "学号,姓名,班级\nS1,李雷,Piano 3、Art 1").await;
    let mut terminal = site.enroll_terminal("T1").await;
    let mut roster = site.grant_catalog(&terminal, "rosters", &["classes=Piano 3"]).await;
    let mut timetable = site.grant_catalog(&terminal, "timetable", &["campus=East"]).await;
    site.import(Table::Timetable, "lessonId,date,campus,class,start,end\nL1,2027-01-05,West,Art 1,9:00,10:00").await;
    terminal.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;

    assert_eq!(list_applied_seqs(&roster.refresh(&site).await), [(1, 1)]);
    timetable.refresh(&site).await;

    let pupil = json!({ "studentId": "S1", "campus": "East", "name": "李雷", "classes": ["Piano 3", "Art 1"] });
    let lesson = json!({
        "id": "2027-01-04/L1", "lessonId": "L1", "date": "2027-01-04", "campus": "East", "class": "Piano 3",
        "start": "09:00", "end": "10:00",
    });
    assert_eq!(Vec::from_iter(roster.rows.values().chain(timetable.rows.values())), [&pupil, &lesson]);

    site.import(Table::LessonPacks, "studentId,class\nS1,Art 1\nS2,Piano 3").await;
    assert_eq!(roster.refresh(&site).await.deleted_keys, ["S1"]);
    assert_eq!(roster.list_keys(), ["S2"]);
}
