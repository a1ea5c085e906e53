//! The school's rule.

use chrono::TimeDelta;
use serde_json::json;
use stowline_protocol::Outcome::{Applied, Held, Rejected};
use stowline_protocol::Record;
use stowline_server::{Resolution, Role, Table, UTF_8};

use crate::support::*;

on_both_databases!(
    check_in_from_several_terminals_deducts_once,
    repeated_void_refunds_once,
    check_in_after_void_is_held,
    check_in_with_empty_or_missing_pack_is_held,
    make_up_deducts_once_on_approval,
    late_make_up_without_reason_is_held_for_approver_to_explain,
    make_up_hold_shows_later_void,
    lesson_that_ends_at_midnight_ends_on_next_day,
    check_in_outside_its_lesson_needs_approval,
    late_void_needs_approval,
    spellings_of_one_id_deduct_once,
    malformed_check_in_is_rejected_with_cause,
);

async fn check_in_from_several_terminals_deducts_once(database: TestDatabase) {
    let site = open_school(database).await;
    let (mut teacher, mut desk) = (site.enroll_terminal("T1").await, site.enroll_terminal("T2").await);
    let duplicates = [(); 2].map(|()| teacher.create_record("attendance.checkin", create_lesson_payload("S1")));

    let reply = teacher.send(&site, &duplicates).await;
    let again = desk
        .submit(&site, "attendance.checkin", json!({"lessonId": "L1", "studentId": "S1", "date": "2027-1-4"}))
        .await;

    assert_eq!(parse_result(&reply.verdicts[0]), json!({"state": "confirmed", "deducted": 1, "remaining": 9}));
    for repeat in
        [&reply.verdicts[1], &again, &desk.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await]
    {
        assert_eq!(parse_result(repeat), json!({"state": "confirmed", "deducted": 0, "remaining": 9}));
    }
    site.advance(TimeDelta::days(7));
    desk.submit(&site, "attendance.checkin", json!({"lessonId": "L1", "studentId": "S1", "date": "2027-01-11"})).await;
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["8", "0"]);
}

async fn repeated_void_refunds_once(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;

    for deducted in [-1, 0] {
        let verdict = phone.submit(&site, "attendance.void", create_lesson_payload("S1")).await;
        assert_eq!(parse_result(&verdict), json!({"state": "voided", "deducted": deducted, "remaining": 10}));
    }
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
}

async fn check_in_after_void_is_held(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    assert_eq!(parse_result(&phone.submit(&site, "attendance.void", create_lesson_payload("S1")).await)["deducted"], 0);

    let held = phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;

    assert_verdict(&held, Held, "voided earlier");
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
    site.decide(&held, Resolution::Apply).await.unwrap();
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["9", "0"]);
}

async fn check_in_with_empty_or_missing_pack_is_held(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;

    for (student, cause) in [("S2", "pack is empty"), ("S3", "no lesson pack")] {
        let held = phone.submit(&site, "attendance.checkin", create_lesson_payload(student)).await;
        assert_verdict(&held, Held, cause);
        assert_refused(site.decide(&held, Resolution::Apply).await, cause);
        site.import(Table::LessonPacks, &format!("studentId,campus,remaining\n{student},East,20")).await;
        site.decide(&held, Resolution::Apply).await.unwrap();
    }
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "19", "19"]);
}

async fn make_up_deducts_once_on_approval(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    let export_flows = async || site.receiver.export(Table::LessonFlows).await.unwrap();

    let first = phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await;
    let second = phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await;

    assert_verdict(&first, Held, "needs approval");
    assert!(export_flows().await.contains("L1,S1,2027-01-04,East,pending"));
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
    site.decide(&first, Resolution::Apply).await.unwrap();
    site.decide(&second, Resolution::Apply).await.unwrap();
    assert_eq!(phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await.outcome, Applied);
    assert!(export_flows().await.contains("L1,S1,2027-01-04,East,madeUp"));
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["9", "0"]);
}

async fn late_make_up_without_reason_is_held_for_approver_to_explain(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    let submitted_in_time_but_offline = phone.create_record("attendance.makeup", create_lesson_payload("S1"));
    let mut explained = create_lesson_payload("S1");
    explained["reason"] = "the paper list turned up".into();

    site.advance(TimeDelta::hours(1 + 48));
    assert_verdict(
        &phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await,
        Held,
        "needs approval",
    );
    site.advance(TimeDelta::seconds(1));
    assert_verdict(&phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await, Held, "has no reason");
    assert_verdict(&phone.submit(&site, "attendance.makeup", explained).await, Held, "needs approval");
    assert_verdict(&phone.send_one(&site, &submitted_in_time_but_offline).await, Held, "needs approval");
}

async fn malformed_check_in_is_rejected_with_cause(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;

    for (member, value, cause) in [
        ("date", json!("2027-02-30"), r#"date "2027-02-30" must be a valid date"#),
        ("date", json!(null), "date is missing"),
        ("lessonId", json!(" "), r#"lessonId " " is invalid"#),
        ("lessonId", json!(4.5), "lessonId 4.5 must be a string or a whole number"),
        ("studentId", json!("S\0"), "NUL"),
        ("reason", json!(7), "reason does not fit attendance.checkin: invalid type: integer `7`"),
    ] {
        let mut payload = create_lesson_payload("S1");
        payload[member] = value;
        assert_verdict(&phone.submit(&site, "attendance.checkin", payload).await, Rejected, cause);
    }
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
}

async fn make_up_hold_shows_later_void(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    let held = phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await;
    let (mut lead, path) = (site.sign_in_as(Role::Lead).await, format!("/console/holds/{}", held.hold_id.unwrap()));
    assert!(!lead.get(&path).await.text().contains("is voided"));

    let void = phone.submit(&site, "attendance.void", create_lesson_payload("s1")).await;

    let page = lead.get(&path).await;
    page.assert(200, "This lesson is voided");
    page.assert(200, void.doc_no.as_str());
}

async fn lesson_that_ends_at_midnight_ends_on_next_day(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    let create_file = |times| format!("lessonId,date,campus,class,start,end\nL1,2027-01-04,East,,{times}");
    // 47 hours after midnight.
    site.advance(TimeDelta::hours(15 + 47));

    for times in ["22:30,00:00", "22:30,24:00", "23:00,0:30"] {
        site.import(Table::Timetable, &create_file(times)).await;
        let verdict = phone.submit(&site, "attendance.makeup", create_lesson_payload("S1")).await;
        assert_verdict(&verdict, Held, "needs approval");
    }
    for times in ["15:00,09:00", "09:00,09:00"] {
        assert_refused(
            site.receiver.import(Table::Timetable, create_file(times).as_bytes(), UTF_8).await,
            "implausible",
        );
    }
}

async fn check_in_outside_its_lesson_needs_approval(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    let made_during_lesson = phone.create_record("attendance.checkin", create_lesson_payload("S1"));

    for (lesson_id, date, reason) in [
        ("L1", "2026-12-01", "over 48 hours after"),
        ("L1", "2027-06-01", "before the lesson"),
        ("L9", "2027-01-04", "timetable"),
    ] {
        let payload = json!({ "lessonId": lesson_id, "studentId": "S1", "date": date });
        assert_verdict(&phone.submit(&site, "attendance.checkin", payload).await, Held, reason);
    }
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);

    // The upload is days later, from a clock that is a year behind.
    site.advance(TimeDelta::days(9));
    let skew_ms = TimeDelta::days(-365).num_milliseconds();
    phone.report_backlog(1, site.now() + skew_ms);
    let verdict = phone.send_one(&site, &Record { created_at: START + skew_ms, ..made_during_lesson }).await;
    assert_eq!(parse_result(&verdict)["remaining"], 9);
}

async fn late_void_needs_approval(database: TestDatabase) {
    let site = open_school(database).await;
    let mut phone = site.enroll_terminal("T1").await;
    phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;
    site.advance(TimeDelta::days(34));

    let held = phone.submit(&site, "attendance.void", create_lesson_payload("S1")).await;

    assert_verdict(&held, Held, "void was made over 48 hours after");
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["9", "0"]);
    site.decide(&held, Resolution::Apply).await.unwrap();
    assert_eq!(site.get_balances(Table::LessonPacks).await, ["10", "0"]);
}

async fn spellings_of_one_id_deduct_once(database: TestDatabase) {
    let site = Site::open(database).await;
    site.import(Table::LessonPacks, "studentId,campus,remaining\n7,East,10").await;
    let mut phone = site.enroll_terminal("T1").await;

    for (lesson_id, student_id) in [("l42", json!(7)), ("L42\r", json!("7\t")), ("L42", json!("７"))] {
        let payload = json!({ "lessonId": lesson_id, "studentId": student_id, "date": "2027-01-04" });
        assert_eq!(parse_result(&phone.submit(&site, "attendance.checkin", payload).await)["remaining"], 9);
    }
    site.import(Table::Consumption, "lessonId,studentId,date,campus\nL42,7,2027-01-04,East").await;
    assert_eq!(site.receiver.reconcile("2027-01-04".parse().unwrap()).await.unwrap()[0].findings, []);
}
