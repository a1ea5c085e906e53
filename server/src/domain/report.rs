//! Reconciliation reports, and the comparison that produces them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    flow::FlowState,
    identifier::compute_match_key,
    macros::{from_row, text_enum},
};

/// How one campus's ledger compares with its attendance on one date.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The campus.
    pub campus: String,
    /// The ledger that was used.
    pub books: Books,
    /// Flows that are confirmed or made up.
    pub attended: i64,
    /// Lessons consumed.
    pub consumed: i64,
    /// Where the two differ.
    pub findings: Vec<Finding>,
}

/// A pupil's lesson on which attendance and consumption differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The lesson.
    pub lesson_id: String,
    /// The pupil.
    pub student_id: String,
    /// The kind of difference.
    pub difference: Difference,
    /// Lessons consumed.
    pub consumed: i64,
}

/// The findings of some reports, matched whatever the spelling of their ids.
pub(crate) struct FindingSet(BTreeSet<(String, String, Difference, i64)>);

impl FindingSet {
    pub(crate) fn new(reports: &[Report]) -> Self {
        Self(reports.iter().flat_map(|report| &report.findings).map(Self::compute_key).collect())
    }

    pub(crate) fn contains(&self, finding: &Finding) -> bool {
        self.0.contains(&Self::compute_key(finding))
    }

    fn compute_key(
        Finding { lesson_id, student_id, difference, consumed }: &Finding,
    ) -> (String, String, Difference, i64) {
        (compute_match_key(lesson_id), compute_match_key(student_id), *difference, *consumed)
    }
}

text_enum! {
    /// A ledger of lessons consumed.
    pub enum Books {
        /// The receiver's own ledger.
        Ours = "ours",
        /// The site's ledger, where `consumption` was imported for that date and campus.
        Site = "site",
    }
}

text_enum! {
    /// The ways in which consumption differs from attendance.
    pub enum Difference {
        /// The pupil attended, and no lesson was consumed.
        MissingDeduction = "missingDeduction",
        /// A lesson was consumed, and there is no valid check-in or make-up.
        MissingCheckIn = "missingCheckIn",
        /// More than one lesson was consumed.
        Doubled = "doubled",
    }
}

from_row! {
    pub(crate) struct ReportSummary {
        pub(crate) date: String,
        pub(crate) campus: String,
        pub(crate) books: Books,
        pub(crate) attended: i64,
        pub(crate) consumed: i64,
        pub(crate) differences: i64,
        pub(crate) ran_at: i64,
        pub(crate) source_version: String,
    }
}

from_row! {
    /// A finding, with the current state of its flow.
    pub(crate) struct FindingStatus {
        pub(crate) campus: String,
        pub(crate) lesson_id: String,
        pub(crate) student_id: String,
        pub(crate) difference: Difference,
        pub(crate) consumed: i64,
        pub(crate) state: Option<FlowState>,
        pub(crate) doc_no: Option<String>,
    }
}

impl FindingStatus {
    pub(crate) fn to_finding(&self) -> Finding {
        let (lesson_id, student_id) = (self.lesson_id.clone(), self.student_id.clone());
        Finding { lesson_id, student_id, difference: self.difference, consumed: self.consumed }
    }
}

from_row! {
    /// A number of lessons that one source records for one pupil's lesson.
    pub(crate) struct LessonCount {
        pub(crate) lesson_id: String,
        pub(crate) student_id: String,
        pub(crate) campus: String,
        pub(crate) lessons: i64,
    }
}

/// The rows of one date in each source.
#[derive(Default)]
pub(crate) struct ReportSources {
    pub(crate) own_ledger: Vec<LessonCount>,
    pub(crate) flows: Vec<LessonCount>,
    pub(crate) site_ledger: Vec<LessonCount>,
    /// The refunds of doubled deductions. They are in `own_ledger` too.
    pub(crate) extra_refunds: Vec<LessonCount>,
    /// Only the lesson and the campus are set.
    pub(crate) timetable: Vec<LessonCount>,
}

/// The totals of one pupil's lesson in each source.
#[derive(Default)]
struct LessonTotals {
    lesson_id: String,
    student_id: String,
    campus: String,
    attended: i64,
    own_ledger: i64,
    site_ledger: i64,
    extra_refunds: i64,
}

impl ReportSources {
    /// Compares consumption with attendance, and returns a report for each campus.
    pub(crate) fn compare(self) -> Vec<Report> {
        let imported_campuses: BTreeSet<_> = self.site_ledger.iter().map(|row| row.campus.clone()).collect();
        let mut reports = BTreeMap::new();
        for totals in self.sum_by_lesson().into_values() {
            let LessonTotals { lesson_id, student_id, campus, attended, own_ledger, site_ledger, extra_refunds } =
                totals;
            // Format 1 can have a flow for each spelling of a lesson id.
            let attended = attended.min(1);
            let (books, consumed) = if imported_campuses.contains(&campus) {
                // A refund no longer counts once the site's ledger is corrected too.
                (Books::Site, (site_ledger - extra_refunds).max(site_ledger.min(1)))
            } else {
                (Books::Ours, own_ledger)
            };
            let empty = Report { campus: campus.clone(), books, attended: 0, consumed: 0, findings: Vec::new() };
            let report = reports.entry(campus).or_insert(empty);
            report.attended += attended;
            report.consumed += consumed;
            let difference = match consumed {
                _ if consumed == attended => continue,
                ..=0 => Difference::MissingDeduction,
                1 => Difference::MissingCheckIn,
                2.. => Difference::Doubled,
            };
            report.findings.push(Finding { lesson_id, student_id, difference, consumed });
        }
        reports.into_values().collect()
    }

    /// The campus of each lesson, by its match key: the only one in the site's ledger, or else the timetable's. A flow's
    /// own campus is the pupil's if the timetable was imported after the check-in.
    fn find_lesson_campuses(&self) -> BTreeMap<String, String> {
        let mut site_campuses = BTreeMap::<_, BTreeSet<_>>::new();
        for row in &self.site_ledger {
            site_campuses.entry(compute_match_key(&row.lesson_id)).or_default().insert(&row.campus);
        }
        let only_campuses = site_campuses.into_iter().filter(|(_, campuses)| campuses.len() == 1);
        let only_campuses =
            only_campuses.filter_map(|(lesson, campuses)| Some((lesson, campuses.first()?.to_string())));
        let timetabled = self.timetable.iter().map(|row| (compute_match_key(&row.lesson_id), row.campus.clone()));
        timetabled.chain(only_campuses).collect()
    }

    /// Matches rows by the match keys of their ids, and without their campus, on which the sources may disagree. The
    /// site's ledger is added last, so that its campus wins and every imported row is reported against it.
    fn sum_by_lesson(self) -> BTreeMap<(String, String), LessonTotals> {
        let (lesson_campuses, no_campuses) = (self.find_lesson_campuses(), BTreeMap::new());
        type SelectTotal = fn(&mut LessonTotals) -> &mut i64;
        let sources: [(_, _, SelectTotal); 4] = [
            (self.extra_refunds, &lesson_campuses, |totals| &mut totals.extra_refunds),
            (self.own_ledger, &lesson_campuses, |totals| &mut totals.own_ledger),
            (self.flows, &lesson_campuses, |totals| &mut totals.attended),
            (self.site_ledger, &no_campuses, |totals| &mut totals.site_ledger),
        ];
        let mut totals_by_lesson = BTreeMap::<_, LessonTotals>::new();
        for (rows, campus_overrides, select_total) in sources {
            for LessonCount { lesson_id, student_id, campus, lessons } in rows {
                let key = (compute_match_key(&lesson_id), compute_match_key(&student_id));
                let campus = campus_overrides.get(&key.0).cloned().unwrap_or(campus);
                let empty = LessonTotals { lesson_id, student_id, ..LessonTotals::default() };
                let totals = totals_by_lesson.entry(key).or_insert(empty);
                totals.campus = campus;
                *select_total(totals) += lessons;
            }
        }
        totals_by_lesson
    }
}
