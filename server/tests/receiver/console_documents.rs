//! Finding a document, and its page.

use chrono::TimeDelta;
use stowline_protocol::Record;
use stowline_server::{Resolution, Role, Table};

use crate::support::*;

on_both_databases!(
    search_finds_documents_by_each_attribute,
    search_covers_matching_items_and_pupils_or_reports_its_limit,
    document_page_shows_lines_and_linked_history
);

async fn search_finds_documents_by_each_attribute(database: TestDatabase) {
    let site = open_school(database).await;
    site.import(Table::Items, ITEMS).await;
    let (mut scanner, mut phone) = (site.enroll_terminal("WH7").await, site.enroll_terminal("T1").await);
    let issues = [("A-1", 1), ("B-2", 99), ("X%9", 1)].map(|line| Record {
        operator: Some("Zhang Wei".into()),
        ..scanner.create_record("stock.issue", create_stock_payload(&[line]))
    });
    let held = scanner.send(&site, &issues).await.verdicts.remove(1);
    site.advance(TimeDelta::days(1));
    let check_in = phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;
    let numbers =
        [&issues[0].doc_no, &issues[1].doc_no, &issues[2].doc_no, &check_in.doc_no].map(|number| number.as_str());
    let mut viewer = site.sign_in_as(Role::Viewer).await;
    let mut assert_found = async |name, value, expected: &[usize]| {
        let query = serde_urlencoded::to_string([(name, value)]).unwrap();
        let mut found = viewer.get(&format!("/console/documents?{query}")).await.list_column("Number");
        found.sort_by_key(|number| numbers.iter().position(|known| known == number));
        assert_eq!(found, Vec::from_iter(expected.iter().map(|&index| numbers[index])), "{name}={value}");
    };

    for (name, value, expected) in [
        ("q", "", &[0, 1, 2, 3][..]),
        ("q", "000002", &[1]),
        ("q", "wh7 270104-000 003", &[2]),
        ("q", "WH7 270104 2", &[1]),
        ("q", "0104 0000 01", &[0, 3]),
        ("q", "b-2", &[1]),
        ("q", "虾仁", &[0]),
        ("q", "x%9", &[2]),
        ("q", "%", &[]),
        ("q", "s1", &[3]),
        ("q", "zhang", &[0, 1, 2]),
        ("q", "2027/1/5", &[3]),
        ("q", "zhang wei", &[0, 1, 2]),
        ("q", "zhang 虾仁", &[0]),
        ("q", "b-2 000002 wh7", &[1]),
        ("q", "zhang s1", &[]),
        ("q", "2027-01-04 b-2", &[1]),
        ("q", "b-2 2027-01-05", &[]),
        ("operator", "zhang wei", &[0, 1, 2]),
        ("terminal", "t1", &[3]),
        ("kind", "attendance.checkin", &[3]),
        ("outcome", "applied", &[0, 3]),
        ("outcome", "held", &[1]),
        ("outcome", "rejected", &[2]),
        ("to", "2027-01-04", &[0, 1, 2]),
        ("from", "2027-01-05", &[3]),
    ] {
        assert_found(name, value, expected).await;
    }
    site.decide(&held, Resolution::Discrepancy).await.unwrap();
    assert_found("outcome", "applied", &[0, 1, 3]).await;
    assert_found("q", "B-2", &[1]).await;
    viewer.open("/console/documents?q=000wh7+270104+000001").await.assert(200, &format!("<h1>{}</h1>", numbers[0]));
    viewer.open("/console/documents?q=000wh7270104000009").await.assert(200, "may still be on its terminal");
}

async fn search_covers_matching_items_and_pupils_or_reports_its_limit(database: TestDatabase) {
    let site = Site::open(database).await;
    let items = String::from_iter((100..160).map(|index| format!("\nFZ-{index},冻虾 {index},1,0")));
    site.import(Table::Items, &format!("sku,name,price,qty{items}\nFZ-1,带鱼,1,0")).await;
    site.import(Table::LessonPacks, "studentId,campus,remaining,name\nMA5-01,East,9,王芳\nMA5-02,East,9,李娜").await;
    let other_items = String::from_iter((0..200).map(|index| format!("\nX{index},冻肉,1,0")));
    site.import(Table::Items, &format!("sku,name,price,qty{other_items}")).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let issues =
        (100..160).chain([1]).map(|index| ("stock.issue", create_stock_payload(&[(&format!("FZ-{index}"), 1)])));
    let check_ins = ["MA5-01", "MA5-02"].map(|pupil| ("attendance.checkin", create_lesson_payload(pupil)));
    let records = Vec::from_iter(issues.chain(check_ins).map(|(kind, payload)| terminal.create_record(kind, payload)));
    terminal.send(&site, &records).await;
    let mut supervisor = site.sign_in_as(Role::Supervisor).await;

    for (page, search, expected_count) in [
        ("documents", "冻虾", 60),
        ("documents", "fz-1", 1),
        ("documents", "ma501", 1),
        ("documents", "ma5", 2),
        ("documents", "李娜 l1", 1),
        ("todo", "冻虾", 60),
        ("todo", "wh1 带鱼", 1),
        ("tables/items", "159 冻虾", 1),
        ("audit", "wh1 system", 1),
        ("tables/lesson-packs", "east 王芳", 1),
    ] {
        let query = serde_urlencoded::to_string([("q", search)]).unwrap();
        let page = supervisor.get(&format!("/console/{page}?{query}")).await;
        assert_eq!(
            find_between(page.text(), "id=\"total\">", " in all"),
            Some(&*expected_count.to_string()),
            "{search}"
        );
    }
    let query = serde_urlencoded::to_string([("q", "冻")]).unwrap();
    for page in ["documents", "todo"] {
        supervisor.get(&format!("/console/{page}?{query}")).await.assert(200, "narrow the search to cover all");
    }
}

async fn document_page_shows_lines_and_linked_history(database: TestDatabase) {
    let site = open_school(database).await;
    site.import(Table::Items, ITEMS).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let original = terminal.submit(&site, "stock.issue", create_stock_payload(&[("A-1", 40)])).await;
    site.advance(TimeDelta::minutes(1));
    site.decide(&original, Resolution::Reject).await.unwrap();
    site.advance(TimeDelta::minutes(1));
    let record = terminal.create_record("stock.issue", create_stock_payload(&[("A-1", 5)]));
    let replacement = terminal.send_one(&site, &Record { replaces: Some(original.doc_no.clone()), ..record }).await;
    site.decide(&replacement, Resolution::Adjust(vec![4.into()])).await.unwrap();
    let check_in = terminal.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;
    let void = terminal.submit(&site, "attendance.void", create_lesson_payload("s1")).await;
    let mut viewer = site.sign_in_as(Role::Viewer).await;
    assert_eq!(viewer.get("/console/documents?q=A-1&outcome=applied").await.list_column("Content"), ["A-1 × 4"]);
    let mut open_page = async |doc_no| viewer.get(&format!("/console/documents/{doc_no}")).await;

    let page = open_page(&original.doc_no).await;
    assert_eq!([page.list_column("Name"), page.list_column("Quantity")], [["冻虾仁"], ["40"]]);
    assert_eq!(page.list_column("Event"), ["Submitted", "Received", "Held", "Rejected", "Replaced"]);
    assert_eq!(page.list_column("Reason or detail")[2..4], ["Not enough stock: A-1 is short by 30", "counted again"]);
    page.assert(200, &format!("documents/{}\"", replacement.doc_no));

    let page = open_page(&replacement.doc_no).await;
    assert_eq!([page.list_column("Quantity"), page.list_column("Amount")], [["5 → 4"], ["50.00"]]);
    page.assert(200, &format!("documents/{}\"", original.doc_no));

    let page = open_page(&check_in.doc_no).await;
    assert_eq!(page.list_column("Event"), ["Submitted", "Received", "Applied", "Voided"]);
    assert_eq!(page.list_column("Number"), [void.doc_no.as_str()]);
}
