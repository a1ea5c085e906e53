//! The reconciliation reports, and the corrections for a difference.

use axum::{Router, extract::Path, response::Response, routing::get};
use chrono::NaiveDate;
use maud::{Markup, html};
use serde::Deserialize;

use super::hold;
use crate::{
    Difference, Finding, Hold, Message, Role,
    domain::{
        audit::MAX_REASON_CHARS,
        report::{FindingStatus, ReportSummary},
    },
    http::console::{
        error::PageResult,
        form::{Completion, PostedForm},
        labels::Labeled,
        layout::RECONCILIATION,
        list::{ACTION, Cell, Filter, List, list_cells},
        session::ConsoleUser,
        widgets::{Label, Severity, render_code, render_document_link, render_tag},
    },
    service::{
        Context, corrections,
        reconciliation::{self, DateReports},
    },
};

const DIFFERENCE: Label = ("差异", "Difference");

const SUMMARY_HEADINGS: [Label; 7] = [
    ("日期", "Date"),
    ("校区", "Campus"),
    ("差异", "Differences"),
    ("签到", "Attended"),
    ("课消", "Consumed"),
    ("依据", "Against"),
    ("对账时间", "Reconciled"),
];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(RECONCILIATION.path, get(show_list).post(handle_run))
        .route(&format_path("{date}"), get(show_date).post(handle_correction))
}

fn format_path(date: impl std::fmt::Display) -> String {
    format!("{}/{date}", RECONCILIATION.path)
}

async fn show_list(user: ConsoleUser) -> PageResult<Response> {
    let choices = vec![("yes", ("有差异", "With differences")), ("no", ("无差异", "Without differences"))];
    let filters = vec![Filter::Choice("differences", ("差异", "Differences"), choices)];
    let list = List::new(&user, "reports", ("日期或校区", "Date or campus"), filters)?;
    let page = reconciliation::list_summaries(&user.context, &list.query)
        .await?
        .map(|report| create_summary_cells(&user, &report));
    let wrap = |list| html! { (render_run_form(&user, user.context.now_local().date())) (list) };
    list.respond((&RECONCILIATION, None), &SUMMARY_HEADINGS, page, wrap).await
}

async fn show_date(user: ConsoleUser, Path(date): Path<NaiveDate>) -> PageResult<Response> {
    let filters = vec![Filter::Choice("difference", DIFFERENCE, Difference::list_choices())];
    let list = List::new(&user, "differences", ("学员、课次或校区", "Pupil, lesson or campus"), filters)?;
    let DateReports { summaries, findings, current_findings, held_corrections } =
        reconciliation::get_date_reports(&user.context, date, &list.query).await?;
    let page = findings.map(|status| {
        let finding = status.to_finding();
        let is_current = current_findings.as_ref().is_none_or(|findings| findings.contains(&finding));
        create_finding_cells(&user, date, &status, is_current, held_corrections.find_hold(&finding))
    });
    let wrap = |list| {
        html! {
            @if current_findings.is_some() {
                p.notice.warn role="status" {
                    (user.t("对账之后数据已有变化，这份报告已过时，请重新对账。", "The data has changed since this report, so it is out of date. Reconcile again."))
                }
            }
            (render_run_form(&user, date))
            (user.render_rows(
                &SUMMARY_HEADINGS,
                summaries.iter().map(|report| create_summary_cells(&user, report)),
                ("这一天还没有对账，或没有签到和课消", "This date is not yet reconciled, or has no attendance or consumption"),
            ))
            h2 { (user.t("差异", "Differences")) }
            (list)
        }
    };
    let mut headings =
        vec![("学员", "Pupil"), ("课次", "Lesson"), DIFFERENCE, ("已扣", "Consumed"), ("当前签到", "Attendance now")];
    headings.extend((user.actor.role >= Role::Lead).then_some(ACTION));
    let title = format!("{} {date}", user.select_label(RECONCILIATION.label));
    list.respond((&RECONCILIATION, Some(&title)), &headings, page, wrap).await
}

fn create_summary_cells(user: &ConsoleUser, report: &ReportSummary) -> Vec<Cell> {
    let severity = if report.differences == 0 { Severity::Good } else { Severity::Bad };
    list_cells![
        Cell::new(&report.date, html! { a href=(format_path(&report.date)) { time { (report.date) } } }),
        &report.campus,
        Cell::new(report.differences, render_tag(severity, &report.differences.to_string())),
        report.attended,
        report.consumed,
        user.translate(report.books),
        user.create_age_cell(report.ran_at),
    ]
}

fn create_finding_cells(
    user: &ConsoleUser,
    date: NaiveDate,
    finding: &FindingStatus,
    is_current: bool,
    held_correction: Option<&Hold>,
) -> Vec<Cell> {
    let (difference, state) =
        (user.translate(finding.difference), finding.state.map_or("", |state| user.translate(state)));
    let difference_cell = match is_current {
        true => Cell::new(difference, render_tag(Severity::Bad, difference)),
        false => {
            let text = format!("{difference} ({})", user.t("已过时", "out of date"));
            Cell::new(&text, render_tag(Severity::Plain, &text))
        }
    };
    let action = html! {
        @if let Some(Hold { hold_id, doc_no, .. }) = held_correction {
            (user.t("等待审批：", "Awaits approval: ")) a href=(hold::format_path(hold_id)) { (render_code(doc_no)) }
        } @else if is_current {
            (render_correction_form(user, date, finding))
        }
    };
    list_cells![
        Cell::new(&finding.student_id, render_code(&finding.student_id)),
        format!("{} {}", finding.campus, finding.lesson_id),
        difference_cell,
        finding.consumed,
        Cell::new(
            state,
            html! { @if let Some(doc_no) = &finding.doc_no { (state) br; (render_document_link(doc_no)) } }
        ),
        Cell::new("", action),
    ]
}

fn render_run_form(user: &ConsoleUser, date: NaiveDate) -> Markup {
    let (form, date) = (user.create_form(RECONCILIATION.path), date.to_string());
    let fields = html! {
        label { (user.t("日期", "Date")) input name="date" type="date" value=(form.get_value("date", &date)) required; }
        button.primary { (user.t("立即对账", "Reconcile now")) }
    };
    html! { @if user.actor.role >= Role::Lead { section.card { (form.render(fields)) } } }
}

fn render_correction_form(user: &ConsoleUser, date: NaiveDate, finding: &FindingStatus) -> Markup {
    let form = user
        .create_form(&format_path(date))
        .with_id("lessonId", &finding.lesson_id)
        .with_id("studentId", &finding.student_id);
    let (label, advice) = match finding.difference {
        Difference::MissingDeduction => (
            ("作废并退课时", "Void and refund"),
            (
                "仅当学员没有来上课时使用。若学员来了，请在教务系统中补扣，再重新导入课消。",
                "Only if the pupil was absent. If they attended, correct the site's ledger and import it again.",
            ),
        ),
        Difference::MissingCheckIn => (
            ("发起补签", "Start a make-up"),
            (
                "仅当学员来上课了时使用。若学员没来，请在教务系统中更正，再重新导入课消。",
                "Only if the pupil attended. If they were absent, correct the site's ledger and import it again.",
            ),
        ),
        Difference::Doubled => (
            ("退还多扣的一节", "Refund the extra lesson"),
            (
                "课时包加 1，签到不变。若多扣只发生在教务系统里、没有计入这里的课时包，请改为在那里更正并重新导入课消。",
                "Adds 1 to the pack, and keeps the check-in. If the pack here never lost the extra lesson, correct the site's ledger and import it again instead.",
            ),
        ),
    };
    form.render_collapsed(
        label,
        html! {
            input type="hidden" name="difference" value=(finding.difference.as_str());
            input type="hidden" name="consumed" value=(finding.consumed);
            p.hint { (user.select_label(advice)) }
            (form.render_text_input(("原因", "Reason"), "reason", MAX_REASON_CHARS))
        },
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunInput {
    date: NaiveDate,
}

async fn handle_run(PostedForm { user, input: RunInput { date }, .. }: PostedForm<RunInput>) -> PageResult<Completion> {
    let reports = reconciliation::reconcile_date(&user.context, &user.actor, date).await?;
    let count: usize = reports.iter().map(|report| report.findings.len()).sum();
    Ok(Completion::new(
        format_path(date),
        format!("{date} 对账完成，有 {count} 项差异。"),
        format!("Reconciled {date}. Differences: {count}."),
    ))
}

/// The finding as the page showed it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CorrectionInput {
    lesson_id: String,
    student_id: String,
    difference: Difference,
    consumed: i64,
    reason: String,
}

async fn handle_correction(
    Path(date): Path<NaiveDate>,
    PostedForm { user, input, .. }: PostedForm<CorrectionInput>,
) -> PageResult<Completion> {
    let CorrectionInput { lesson_id, student_id, difference, consumed, reason } = input;
    let finding = Finding { lesson_id, student_id, difference, consumed };
    let (document, is_held) =
        corrections::submit_correction(&user.context, &user.actor, date, &finding, &reason).await?;
    reconciliation::reconcile_date(&user.context, &user.actor, date).await?;
    let (doc_no, student_id) = (&document.doc_no, &finding.student_id);
    let (location, Message { zh, en }) = match is_held {
        true => (
            hold::format_path(&document.fingerprint),
            Message::new("还需在下面审批", "It still needs a decision below"),
        ),
        false => (format_path(date), Message::new("已退还 1 节课时", "One lesson is refunded")),
    };
    Ok(Completion::new(
        location,
        format!("已为学员 {student_id} 开单 {doc_no}，{zh}。"),
        format!("Created {doc_no} for pupil {student_id}. {en}."),
    ))
}
