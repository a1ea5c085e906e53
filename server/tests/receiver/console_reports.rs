//! Correcting the differences of a reconciliation report.

use stowline_protocol::Outcome;
use stowline_server::{Difference, Resolution, Role, Table};

use crate::support::*;

on_both_databases!(
    report_offers_void_and_make_up_for_differences,
    report_links_held_make_up_and_offers_no_second_one,
    stale_report_is_marked_and_its_correction_is_refused,
    doubled_lesson_is_refunded_once,
    timetable_imported_after_check_ins_hides_no_difference,
);

const REPORT: &str = "/console/reconciliation/2027-01-04";

async fn import_ledger(site: &Site, campus: &str, students: &[&str]) {
    let rows: String = students.iter().map(|student| format!("\nL1,{student},2027-01-04,{campus}")).collect();
    site.import(Table::Consumption, &format!("lessonId,studentId,date,campus{rows}")).await;
}

/// S1 has checked in, and the site's ledger has charged `students`. Returns the report.
async fn reconcile_ledger(site: &Site, lead: &mut ConsoleClient<'_>, students: &[&str]) -> Reply {
    site.enroll_terminal("T1").await.submit(site, "attendance.checkin", create_lesson_payload("S1")).await;
    import_ledger(site, "East", students).await;
    lead.submit("/console/reconciliation", &[("date", "2027-01-04")]).await
}

async fn correct_difference(lead: &mut ConsoleClient<'_>, student: &str, difference: &str, consumed: &str) -> Reply {
    let fields = [
        ("lessonId", "L1"),
        ("studentId", student),
        ("difference", difference),
        ("consumed", consumed),
        ("reason", "checked"),
    ];
    lead.submit(REPORT, &fields).await
}

async fn report_offers_void_and_make_up_for_differences(database: TestDatabase) {
    let site = open_school(database).await;
    site.import(Table::LessonPacks, "studentId,campus,remaining\nS2,East,5").await;
    let mut lead = site.sign_in_as(Role::Lead).await;
    let page = reconcile_ledger(&site, &mut lead, &["S2"]).await;
    assert!(page.find_row("S1").contains("Void and refund") && page.find_row("S2").contains("Start a make-up"));
    assert!(!site.sign_in_as(Role::Viewer).await.get(REPORT).await.text().contains("Void and refund"));

    correct_difference(&mut lead, "S1", "missingDeduction", "0").await.assert_done("refunded");
    correct_difference(&mut lead, "S2", "missingCheckIn", "1").await.assert(200, "Piano 3");
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "5"]);
    let approval = lead.page.split('?').next().unwrap().to_owned();
    lead.get(REPORT).await;
    correct_difference(&mut lead, "S2", "missingCheckIn", "1").await.assert_not_done("already awaits approval");
    lead.submit(&approval, &[("action", "apply"), ("reason", "seen in class")]).await;

    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "4"]);
    assert_eq!(site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap()[0].findings, []);
    let last = site.get_feed().await.pop().unwrap();
    assert_eq!((last.doc_no.day(), last.operator.as_deref()), ("CONSOL270104", Some("lead")));
    assert_eq!(last.doc_no.serial(), 9 * 36_000 + 1, "the one after the tenths of a second that the day's first took");
}

async fn report_links_held_make_up_and_offers_no_second_one(database: TestDatabase) {
    let site = open_school(database).await;
    let mut lead = site.sign_in_as(Role::Lead).await;
    let held = site.enroll_terminal("T2").await.submit(&site, "attendance.makeup", create_lesson_payload("s2")).await;

    let page = reconcile_ledger(&site, &mut lead, &["S1", "S2"]).await;

    assert_eq!(page.list_column("Action"), [format!("Awaits approval: {}", held.doc_no)]);
    page.assert(200, &format!("holds/{}", held.hold_id.as_ref().unwrap()));
    correct_difference(&mut lead, "S2", "missingCheckIn", "1").await.assert_not_done("already awaits approval");
    site.decide(&held, Resolution::Reject).await.unwrap();
    lead.get(REPORT).await.assert(200, "Start a make-up");
}

async fn stale_report_is_marked_and_its_correction_is_refused(database: TestDatabase) {
    let site = open_school(database).await;
    let mut lead = site.sign_in_as(Role::Lead).await;
    assert!(!reconcile_ledger(&site, &mut lead, &["S2"]).await.text().contains("out of date"));
    import_ledger(&site, "East", &["S1", "S2"]).await;

    let page = correct_difference(&mut lead, "S1", "missingDeduction", "0").await;

    page.assert_not_done("no longer has this difference");
    assert_eq!(page.list_column("Difference"), ["Deduction missing (out of date)", "Check-in missing"]);
    assert!(!page.text().contains("Void and refund"));
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["9", "0"]);
}

async fn doubled_lesson_is_refunded_once(database: TestDatabase) {
    let site = open_school(database).await;
    let mut lead = site.sign_in_as(Role::Lead).await;
    reconcile_ledger(&site, &mut lead, &["S1", "S1"]).await.assert(200, "Refund the extra lesson");

    correct_difference(&mut lead, "S1", "doubled", "2").await.assert_done("refunded");
    correct_difference(&mut lead, "S1", "doubled", "2").await.assert_not_done("no longer");

    let forged = site.enroll_terminal("T2").await.submit(&site, "attendance.refund", create_lesson_payload("S1")).await;
    assert_verdict(&forged, Outcome::Rejected, "Only the console");
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
    import_ledger(&site, "East", &["S1"]).await;
    assert_eq!(site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap()[0].findings, []);
}

async fn timetable_imported_after_check_ins_hides_no_difference(database: TestDatabase) {
    let site = Site::open(database).await;
    site.import(Table::LessonPacks, "studentId,campus,remaining\nS1,East,5\nS2,East,5").await;
    let mut phone = site.enroll_terminal("T1").await;
    for student in ["S1", "S2"] {
        phone.submit(&site, "attendance.checkin", create_lesson_payload(student)).await;
    }
    site.import(Table::Timetable, "lessonId,date,campus,class,start,end\nL1,2027-01-04,West,,9:00,10:00").await;
    import_ledger(&site, "West", &["S1"]).await;

    let reports = site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap();

    let findings = reports.iter().flat_map(|report| &report.findings);
    assert_eq!(
        Vec::from_iter(findings.map(|finding| (&*finding.student_id, finding.difference))),
        [("S2", Difference::MissingDeduction)]
    );
}
