//! A month of a whole school, and the nightly run.

use std::collections::BTreeSet;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use serde_json::json;
use stowline_protocol::{Outcome, Record};
use stowline_server::{Books, Difference, Resolution, Role, Table};

use crate::support::*;

on_both_databases!(reconcile_finds_exactly_the_injected_differences, nightly_reconciliation_runs_once_among_receivers,);

const CAMPUSES: [&str; 3] = ["东校区", "西校区", "南校区"];
const CLASSES: usize = 80;
const PUPILS: usize = 3000;
const PACK: i64 = 40;

fn list_january_dates() -> impl Iterator<Item = NaiveDate> {
    NaiveDate::from_ymd_opt(2027, 1, 1).unwrap().iter_days().take(31)
}

fn get_campus(pupil: usize) -> &'static str {
    CAMPUSES[pupil % CLASSES % CAMPUSES.len()]
}

/// A pupil who was really in a lesson.
#[derive(Clone, Copy)]
struct Attended {
    date: NaiveDate,
    pupil: usize,
}

impl Attended {
    fn get_ids(self) -> (String, String) {
        (format!("L{}", self.pupil % CLASSES), format!("S{:04}", self.pupil))
    }

    fn to_payload(self) -> serde_json::Value {
        let (lesson, student) = self.get_ids();
        json!({ "lessonId": lesson, "studentId": student, "date": self.date, "reason": "by the paper list" })
    }

    fn to_csv_row(self) -> String {
        let (lesson, student) = self.get_ids();
        format!("{lesson},{student},{},{}\n", self.date, get_campus(self.pupil))
    }
}

/// Teaches each class twice a week, and returns who attended and who was absent.
async fn simulate_month(site: &Site) -> (Vec<Attended>, Vec<Attended>) {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut teacher, mut desk) = (site.enroll_terminal("T1").await, site.enroll_terminal("DESK").await);
    let (mut present, mut absent) = (Vec::new(), Vec::new());
    for (day, date) in list_january_dates().enumerate() {
        let lesson_time = date.and_time(NaiveTime::MIN).and_utc().timestamp_millis();
        site.advance(TimeDelta::milliseconds(lesson_time - site.now()));
        let submit_now = |record| Record { created_at: lesson_time, ..record };
        for class in (0..CLASSES).filter(|class| [0, 3].contains(&((day + class) % 7))) {
            let (mut teacher_records, mut desk_records) = (Vec::new(), Vec::new());
            for attendance in (class..PUPILS).step_by(CLASSES).map(|pupil| Attended { date, pupil }) {
                let mut add_record =
                    |kind| teacher_records.push(submit_now(teacher.create_record(kind, attendance.to_payload())));
                let random_case = random.u32(0..200);
                match random_case {
                    0..15 => {}
                    15..17 => {
                        ["attendance.checkin", "attendance.void", "attendance.void"].into_iter().for_each(add_record)
                    }
                    17 => {
                        desk_records.push(submit_now(desk.create_record("attendance.makeup", attendance.to_payload())))
                    }
                    18..28 => ["attendance.checkin"; 2].into_iter().for_each(add_record),
                    28..34 => {
                        add_record("attendance.checkin");
                        desk_records
                            .push(submit_now(desk.create_record("attendance.checkin", attendance.to_payload())));
                    }
                    _ => add_record("attendance.checkin"),
                }
                if random_case < 17 { &mut absent } else { &mut present }.push(attendance);
            }
            if random.u32(0..5) == 0 {
                let _lost_reply = teacher.send(site, &teacher_records[..random.usize(..teacher_records.len())]).await;
            }
            let (_, reply) = tokio::join!(teacher.send(site, &teacher_records), desk.send(site, &desk_records));
            for make_up in reply.verdicts.iter().filter(|verdict| verdict.outcome == Outcome::Held) {
                site.decide(make_up, Resolution::Apply).await.unwrap();
            }
        }
    }
    (present, absent)
}

/// Reconciles the month, and returns the lessons attended and every finding.
async fn reconcile_month(site: &Site, books: Books) -> (usize, BTreeSet<(NaiveDate, (String, String), Difference)>) {
    let (mut attended, mut found) = (0, BTreeSet::new());
    for date in list_january_dates() {
        let reports = site.receiver.reconcile(date).await.unwrap();
        assert_eq!(Vec::from_iter(reports.iter().map(|report| report.books)), [books; CAMPUSES.len()]);
        for report in reports {
            attended += report.attended as usize;
            found.extend(
                report
                    .findings
                    .into_iter()
                    .map(|finding| (date, (finding.lesson_id, finding.student_id), finding.difference)),
            );
        }
    }
    (attended, found)
}

async fn reconcile_finds_exactly_the_injected_differences(database: TestDatabase) {
    let site = Site::open(database).await;
    let packs: String = (0..PUPILS).map(|pupil| format!("S{pupil:04},{},{PACK}\n", get_campus(pupil))).collect();
    site.import(Table::LessonPacks, &format!("studentId,campus,remaining\n{packs}")).await;

    let (present, absent) = simulate_month(&site).await;

    let mut balances = vec![PACK; PUPILS];
    present.iter().for_each(|attendance| balances[attendance.pupil] -= 1);
    assert_eq!(site.get_balances(Table::LessonPacks).await, Vec::from_iter(balances.iter().map(i64::to_string)));
    assert_eq!(reconcile_month(&site, Books::Ours).await, (present.len(), BTreeSet::new()));

    let (mut ledger, mut injected) = (String::from("lessonId,studentId,date,campus\n"), BTreeSet::new());
    for (index, attendance) in present.iter().enumerate() {
        let (rows, difference) = match index % 500 {
            0 => (0, Some(Difference::MissingDeduction)),
            250 => (2, Some(Difference::Doubled)),
            _ => (1, None),
        };
        ledger += &attendance.to_csv_row().repeat(rows);
        injected.extend(difference.map(|difference| (attendance.date, attendance.get_ids(), difference)));
    }
    for attendance in absent.iter().step_by(50) {
        ledger += &attendance.to_csv_row();
        injected.insert((attendance.date, attendance.get_ids(), Difference::MissingCheckIn));
    }
    for _imported_twice in 0..2 {
        site.import(Table::Consumption, &ledger).await;
    }
    assert_eq!(reconcile_month(&site, Books::Site).await, (present.len(), injected));
}

async fn nightly_reconciliation_runs_once_among_receivers(database: TestDatabase) {
    let site = open_school(database).await;
    let other = site.open_second_receiver().await;
    let mut phone = site.enroll_terminal("T1").await;
    phone.submit(&site, "attendance.checkin", create_lesson_payload("S1")).await;
    let run_both_after = async |hours| {
        site.advance(TimeDelta::hours(hours));
        tokio::try_join!(site.receiver.run_due_work(), other.run_due_work()).unwrap();
        site.sign_in_as(Role::Viewer).await.get("/console/reconciliation/2027-01-04").await
    };

    assert!(!run_both_after(16).await.text().contains("Our ledger"), "finding is only 01:00");
    run_both_after(1).await.assert(200, "Our ledger");

    site.database.execute_sql("DELETE FROM lesson_ledger").await;
    assert!(!run_both_after(1).await.text().contains("Deduction missing</span>"), "tonight's run is done");
    let next_night = run_both_after(23).await;
    assert_eq!(next_night.list_column("Difference"), ["Deduction missing"]);
    assert_eq!(next_night.text().matches("Our ledger").count(), 1, "a rerun updates the one report");
}
