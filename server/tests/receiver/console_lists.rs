//! Paging, totals and exports of the console's lists.

use stowline_protocol::Record;
use stowline_server::{Role, Table};

use crate::support::*;

on_both_databases!(long_lists_are_paged_counted_and_exported, every_list_searches_and_exports);

async fn long_lists_are_paged_counted_and_exported(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = Vec::from_iter((0..600).map(|index| Record {
        operator: Some("=cmd|x".into()),
        ..terminal.create_record("stock.issue", create_stock_payload(&[(["A-1", "nothing"][index % 2], 99)]))
    }));
    terminal.send(&site, &records).await;
    let mut supervisor = site.sign_in_as(Role::Supervisor).await;

    for path in ["/console/documents?outcome=rejected", "/console/documents?q=a-1", "/console/todo?q=a-1"] {
        let mut numbers = std::collections::BTreeSet::new();
        for page_number in 1..=3 {
            let page = supervisor.get(&format!("{path}&page={page_number}")).await;
            page.assert(200, "300 in all");
            assert_eq!(page.text().contains(">Next<"), page_number < 3);
            numbers.extend(page.list_column("Number"));
        }
        let export = supervisor.get(&format!("{path}&format=csv")).await;
        let lines = export.text().lines().skip(1);
        assert_eq!(
            lines.clone().filter(|line| numbers.contains(&line[..18]) && line.contains(",'=cmd|x,")).count(),
            300,
            "{path}"
        );
        assert_eq!((numbers.len(), lines.count()), (300, 300));
    }
    assert_eq!(supervisor.get("/console/audit?action=export").await.list_column("Reason or detail"), ["Rows: 300"; 3]);
}

async fn every_list_searches_and_exports(database: TestDatabase) {
    let site = open_school(database).await;
    site.import(Table::Items, ITEMS).await;
    site.import(Table::Consumption, "lessonId,studentId,date,campus\nL1,S2,2027-01-04,East").await;
    let mut terminal = site.enroll_terminal("WH1").await;
    terminal.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await;
    terminal.send_readings(&site, 1, &[create_block(1..=1)], &[]).await;
    site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap();
    let mut admin = site.sign_in_as(Role::Admin).await;

    for (path, search) in [
        ("?state=review", "wh1"),
        ("/approvals?escalated=no&terminal=wh1&from=2027-01-04", "s1"),
        ("/tables/items?balance=positive", "带鱼"),
        ("/tables/lesson-packs?balance=empty&campus=east", "s"),
        ("/tables/timetable?date=2027-01-04", "piano"),
        ("/tables/lesson-flows?state=pending", "s1"),
        ("/tables/consumption?", "s2"),
        ("/reconciliation?differences=yes", "east"),
        ("/reconciliation/2027-01-04?difference=missingCheckIn", "s2"),
        ("/streams?", "gas"),
        ("/data?table=items", "system"),
        ("/data/imports/3?effect=added", "带鱼 b-2"),
        ("/audit?action=enroll&to=2027-01-04", "wh1"),
        ("/tokens?scope=terminal", "wh1"),
        ("/users?role=admin", "adm"),
    ] {
        let url = format!("/console{path}&{}", serde_urlencoded::to_string([("q", search)]).unwrap());
        admin.get(&url).await.assert(200, ">1 in all<");
        assert_eq!(admin.get(&format!("{url}&format=csv")).await.text().lines().count(), 2, "{url}");
        admin.get(&format!("{url}zz")).await.assert(200, "Nothing matches");
    }
    for (query, cause) in [("from=2027-01-05&to=2027-01-04", "after the end date"), ("from=2027/1/7", "is not valid")] {
        assert!(admin.get(&format!("/console/documents?{query}")).await.text().contains(cause), "{query}");
    }

    let export = admin.get("/console/tables/items?q=A-1&format=csv").await;
    terminal.submit(&site, "stock.issue", create_stock_payload(&[("A-1", 3)])).await;
    site.import(Table::Items, &export.text().replace("12.50", "13")).await;
    assert_eq!(site.get_balances(Table::Items).await, ["7", "5"], "an edited list keeps newer balances");
}
