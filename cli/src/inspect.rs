//! `status`, `list`, `show` and `acts`.

use anyhow::Result;
use serde::Serialize;
use stowline::{
    Act, AttachmentStatus, DocNo, Document, Error, Page, Reference, State, Stowline, StreamStatus, Summary, WaitReason,
};

use crate::{
    args::ListArgs,
    output::{self, Printer, format_time},
};

/// The number of documents in one query and in one printed table, which bounds the memory of both.
const PAGE_SIZE: u32 = 1000;

pub(crate) fn print_status(stowline: &Stowline, acknowledge_losses: bool, printer: &Printer<'_>) -> Result<()> {
    if acknowledge_losses {
        stowline.acknowledge_losses()?;
    }
    #[derive(Serialize)]
    struct Status<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        streams: &'a [StreamStatus],
    }
    let (summary, streams) = (stowline.summary()?, stowline.streams()?);
    printer.print_result(&Status { summary: &summary, streams: &streams }, printer.wording.banner(&summary))?;
    if printer.json {
        return Ok(());
    }
    let failure =
        |failure: &stowline::Incident| format!("{} at {}: {}", failure.class, format_time(failure.at), failure.detail);
    let rows = [
        ("pending", Some(summary.pending.to_string())),
        ("  blocked", (summary.blocked > 0).then(|| summary.blocked.to_string())),
        ("  awaiting sign-in", (summary.awaiting_sign_in > 0).then(|| summary.awaiting_sign_in.to_string())),
        (
            "  awaiting attachments",
            (summary.awaiting_attachments > 0).then(|| summary.awaiting_attachments.to_string()),
        ),
        ("in flight", Some(summary.in_flight.to_string())),
        ("synced", Some(summary.synced.to_string())),
        ("needs review", Some(summary.needs_review.to_string())),
        ("voided", Some(summary.voided.to_string())),
        ("attachments pending", (summary.pending_attachments > 0).then(|| summary.pending_attachments.to_string())),
        (
            "attachments in review",
            (summary.attachments_in_review > 0).then(|| summary.attachments_in_review.to_string()),
        ),
        ("oldest waiting", summary.oldest_waiting_at.map(format_time)),
        ("link", Some(format!("{:?}", summary.link).to_lowercase())),
        ("clock skew", summary.clock_skew_ms.map(|skew| format!("{:+} s", skew / 1000))),
        ("last failure", summary.last_failure.as_ref().map(failure)),
        ("backend message", summary.backend_message.clone()),
    ];
    print_fields(
        rows.into_iter().chain(summary.warnings.iter().map(|each| ("warning", Some(printer.wording.warning(each))))),
    )?;
    if streams.is_empty() { Ok(()) } else { print_stream_table(&streams) }
}

fn print_stream_table(streams: &[StreamStatus]) -> Result<()> {
    let header = ["STREAM", "UNCONFIRMED", "RING", "CAN RESEND FROM", "COVERS AN OUTAGE OF", "DROPPED", "CONFLICTS"];
    let row = |stream: &StreamStatus| {
        let ring = stream.ring;
        [
            stream.name.clone(),
            (stream.last_seq - stream.confirmed_seq).to_string(),
            format!("{} of {} ({}%)", ring.stored, ring.capacity, ring.stored * 100 / ring.capacity.max(1)),
            ring.earliest_ts.map(format_time).unwrap_or_default(),
            ring.covers_ms.map(|ms| format!("{} h {} min", ms / 3_600_000, ms / 60_000 % 60)).unwrap_or_default(),
            stream.dropped.to_string(),
            stream.conflicts.to_string(),
        ]
    };
    output::print_line("")?;
    Ok(output::print_table([header.map(String::from)].into_iter().chain(streams.iter().map(row)))?)
}

pub(crate) fn list_documents(stowline: &Stowline, args: &ListArgs, printer: &Printer<'_>) -> Result<()> {
    let (filter, mut after, mut remaining_count) = (args.to_filter(), args.after, args.limit.unwrap_or(u32::MAX));
    while remaining_count > 0 {
        let page = stowline.documents(
            &filter,
            Page { after, limit: remaining_count.min(PAGE_SIZE), newest_first: args.newest_first },
        )?;
        let Some(last) = page.last() else { break };
        (after, remaining_count) = (Some(last.seq), remaining_count - page.len() as u32);
        if printer.json { output::print_json_lines(&page)? } else { print_documents(&page, printer)? }
    }
    Ok(())
}

/// Prints one table per [`PAGE_SIZE`] documents, because a table is laid out in memory.
pub(crate) fn print_documents(documents: &[Document], printer: &Printer<'_>) -> Result<()> {
    documents.chunks(PAGE_SIZE as usize).try_for_each(|page| print_document_table(page, printer))
}

fn print_document_table(documents: &[Document], printer: &Printer<'_>) -> Result<()> {
    let header = ["SEQ", "NUMBER", "KIND", "STATE", "SUBMITTED", "OPERATOR", "REASON"].map(String::from);
    let rows = documents.iter().map(|document| {
        [
            document.seq.to_string(),
            document.doc_no.to_string(),
            document.kind.clone(),
            printer.wording.label(document.state),
            format_time(document.created_at),
            document.operator.clone().unwrap_or_default(),
            format_failure(document).or_else(|| describe_wait(document, printer)).unwrap_or_default(),
        ]
    });
    Ok(output::print_table([header].into_iter().chain(rows))?)
}

/// What a document waits for, if that is something other than its turn or the link.
fn describe_wait(document: &Document, printer: &Printer<'_>) -> Option<String> {
    let is_stopped = matches!(
        document.waits_for,
        Some(
            WaitReason::Document { .. }
                | WaitReason::SignIn { .. }
                | WaitReason::Predecessor { .. }
                | WaitReason::Attachments
        )
    ) || (document.state == State::Synced
        && document.attachments.iter().any(|it| matches!(it.state, State::Pending | State::NeedsReview)));
    is_stopped.then(|| printer.wording.sentence(document))
}

fn format_attachment(attachment: &AttachmentStatus) -> String {
    let AttachmentStatus { name, file_name, size, uploaded_bytes, state, failure, .. } = attachment;
    let reason = failure.as_ref().map(|failure| format!("; {}: {}", failure.class, failure.reason)).unwrap_or_default();
    format!("{name} ({file_name}): {state}, {uploaded_bytes} of {size} bytes{reason}")
}

fn format_reference(Reference { to, doc_no, from }: &Reference) -> String {
    match to.as_ref().zip(from.as_ref()) {
        Some((to, from)) => format!("{to}={doc_no}:{from}"),
        None => format!("after {doc_no}"),
    }
}

pub(crate) fn show_document(stowline: &Stowline, doc_no: DocNo, printer: &Printer<'_>) -> Result<()> {
    #[derive(Serialize)]
    struct DocumentDetails {
        #[serde(flatten)]
        document: Document,
        payload: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        references: Vec<Reference>,
        acts: Vec<Act>,
    }
    let found = stowline.document(&doc_no)?.zip(stowline.payload(&doc_no)?);
    let (references, acts) = (stowline.list_references(&doc_no)?, stowline.acts(Some(&doc_no))?);
    let (document, payload) = found.ok_or(Error::UnknownDocument(doc_no))?;
    if printer.json {
        return Ok(output::print_json_lines([DocumentDetails { document, payload, references, acts }])?);
    }
    let attachments = document.attachments.iter().map(|attachment| ("attachment", Some(format_attachment(attachment))));
    print_fields(
        [
            ("number", Some(document.doc_no.to_string())),
            ("state", Some(format!("{} ({})", printer.wording.label(document.state), document.state))),
            ("next", Some(printer.wording.sentence(&document))),
            ("reason", format_failure(&document)),
            ("kind", Some(document.kind)),
            ("key", document.key),
            ("operator", document.operator),
            ("submitted", Some(format_time(document.created_at))),
            ("replaces", document.replaces.map(|old| old.to_string())),
            ("payload", Some(payload)),
            ("reply", document.reply),
        ]
        .into_iter()
        .chain(references.iter().map(|reference| ("reference", Some(format_reference(reference)))))
        .chain(attachments),
    )?;
    if acts.is_empty() { Ok(()) } else { print_acts(&acts, printer) }
}

pub(crate) fn print_acts(acts: &[Act], printer: &Printer<'_>) -> Result<()> {
    if printer.json {
        return Ok(output::print_json_lines(acts)?);
    }
    let header = ["WHEN", "NUMBER", "ACT", "WHO", "WHY"].map(String::from);
    let row = |act: &Act| {
        [format_time(act.at), act.doc_no.to_string(), format!("{:?}", act.act), act.who.clone(), act.why.clone()]
    };
    Ok(output::print_table([header].into_iter().chain(acts.iter().map(row)))?)
}

fn format_failure(document: &Document) -> Option<String> {
    document.failure.as_ref().map(|failure| format!("{}: {}", failure.class, failure.reason))
}

fn print_fields<'a>(rows: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Result<()> {
    Ok(output::print_table(rows.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))?)
}
