//! Compares the lessons consumed on a date with that date's flows, campus by campus.

use chrono::{Days, NaiveDate, TimeDelta};

use super::{Context, corrections::HeldCorrections};
use crate::{
    Report, Result, Role,
    domain::{
        audit::{AuditAction, AuditEntry},
        list::{ListPage, ListQuery},
        report::{FindingSet, FindingStatus, ReportSummary},
        user::Actor,
    },
    repository::{Lock, Transaction, audit, reports},
};

/// The site's time of day from which the nightly run is due.
const NIGHTLY_START_TIME: TimeDelta = TimeDelta::hours(2);

/// The nightly run covers this many dates, because a terminal that was offline uploads old lessons.
const NIGHTLY_DATE_COUNT: u64 = 7;

/// Replaces the reports of `date`, and returns one for each campus that has data.
pub(crate) async fn reconcile_date(context: &Context, actor: &Actor, date: NaiveDate) -> Result<Vec<Report>> {
    actor.require_role(Role::Lead)?;
    let (date, now) = (date.to_string(), context.now_ms());
    let mut tx = context.database.begin(Lock::Reports).await?;
    let new_reports = update_reports(&mut tx, &date, now).await?;
    let entry = AuditEntry { actor: &actor.name, action: AuditAction::Reconcile, subject: &date, detail: "" };
    audit::insert_entry(&mut tx, entry, now).await?;
    tx.commit().await?;
    Ok(new_reports)
}

/// Does the latest nightly run that is due, unless a receiver has done it.
pub(crate) async fn reconcile_nightly(context: &Context) -> Result<()> {
    let run_date = (context.now_local() - NIGHTLY_START_TIME).date();
    let mut tx = context.database.begin(Lock::Reports).await?;
    if reports::claim_nightly_run(&mut tx, &run_date.to_string()).await? {
        for days_ago in 1..=NIGHTLY_DATE_COUNT {
            update_reports(&mut tx, &(run_date - Days::new(days_ago)).to_string(), context.now_ms()).await?;
        }
    }
    tx.commit().await
}

pub(crate) async fn list_summaries(context: &Context, query: &ListQuery) -> Result<ListPage<ReportSummary>> {
    reports::list_summaries(&mut *context.database.read().await?, query).await
}

/// The stored reports of one date.
pub(crate) struct DateReports {
    pub(crate) summaries: Vec<ReportSummary>,
    pub(crate) findings: ListPage<FindingStatus>,
    /// What a new run would report, if the sources have changed since the stored one.
    pub(crate) current_findings: Option<FindingSet>,
    pub(crate) held_corrections: HeldCorrections,
}

pub(crate) async fn get_date_reports(context: &Context, date: NaiveDate, query: &ListQuery) -> Result<DateReports> {
    let (mut connection, date) = (context.database.read().await?, date.to_string());
    let summaries = reports::list_summaries_by_date(&mut connection, &date).await?;
    let findings = reports::list_findings(&mut connection, &date, query).await?;
    let source_version = reports::get_source_version(&mut connection, &date).await?;
    let mut current_findings = None;
    if summaries.iter().any(|summary| summary.source_version != source_version) {
        current_findings = Some(FindingSet::new(&reports::load_sources(&mut connection, &date).await?.compare()));
    }
    let held_corrections = HeldCorrections::load(&mut connection, &date).await?;
    Ok(DateReports { summaries, findings, current_findings, held_corrections })
}

async fn update_reports(tx: &mut Transaction, date: &str, now: i64) -> Result<Vec<Report>> {
    // Read first, so that a change between the two reads marks the report as stale.
    let source_version = reports::get_source_version(tx.connection(), date).await?;
    let new_reports = reports::load_sources(tx.connection(), date).await?.compare();
    reports::replace_reports(tx, date, &new_reports, &source_version, now).await?;
    Ok(new_reports)
}
