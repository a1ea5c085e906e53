//! The review commands, `export` and `import`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use stowline::{Attachment, DocNo, EncryptionProblem, Error, Refusal, Signoff, Stowline};

use crate::{
    ExitStatus,
    args::VoidArgs,
    encryption::RescueArgs,
    input,
    output::{self, Printer},
};

const UPLOAD_HINT: &str = "`stowline sync` or `stowline run` uploads them";

pub(crate) fn retry(
    stowline: &Stowline,
    doc_no: Option<&DocNo>,
    signoff: &Signoff,
    printer: &Printer<'_>,
) -> Result<()> {
    let retried = match doc_no {
        Some(doc_no) => stowline.retry(doc_no, signoff).map(|()| 1)?,
        None => stowline.retry_all(signoff)?,
    };
    let review_count = stowline.summary()?.needs_review;
    Ok(printer.print_result(
        &json!({ "retried": retried }),
        format!("{retried} back in the queue; {UPLOAD_HINT}. {review_count} still in review."),
    )?)
}

pub(crate) fn confirm(
    stowline: &Stowline,
    doc_no: &DocNo,
    reply: Option<&str>,
    signoff: &Signoff,
    printer: &Printer<'_>,
) -> Result<()> {
    match reply {
        Some(reply) => stowline.confirm_with_reply(doc_no, reply, signoff)?,
        None => stowline.confirm(doc_no, signoff)?,
    }
    Ok(printer.print_result(&json!({ "confirmed": doc_no }), format!("{doc_no} is marked as uploaded."))?)
}

pub(crate) fn void(stowline: &Stowline, void_args: &VoidArgs, printer: &Printer<'_>) -> Result<()> {
    let doc_no = &void_args.doc_no;
    stowline.void(doc_no, &void_args.to_signoff()).map_err(add_flag_hint)?;
    Ok(printer.print_result(&json!({ "voided": doc_no }), format!("{doc_no} is voided."))?)
}

pub(crate) fn void_attachment(
    stowline: &Stowline,
    doc_no: &DocNo,
    name: &str,
    signoff: &Signoff,
    printer: &Printer<'_>,
) -> Result<()> {
    stowline.void_attachment(doc_no, name, signoff)?;
    Ok(printer.print_result(&json!({ "docNo": doc_no, "voided": name }), format!("{name} of {doc_no} is voided."))?)
}

pub(crate) fn replace(
    stowline: &Stowline,
    void_args: &VoidArgs,
    file: Option<&Path>,
    order_keys: Option<Vec<String>>,
    attachments: Option<Vec<Attachment>>,
) -> Result<()> {
    let (doc_no, payload, signoff) = (&void_args.doc_no, input::read_text(file)?, &void_args.to_signoff());
    let replaced = match attachments {
        Some(attachments) => stowline.replace_with_attachments(doc_no, payload, order_keys, attachments, signoff),
        None => stowline.replace(doc_no, payload, order_keys, signoff),
    };
    Ok(output::print_json_lines([replaced.map_err(add_flag_hint)?])?)
}

pub(crate) fn send_for(stowline: &Stowline, operator: &str, signoff: &Signoff, printer: &Printer<'_>) -> Result<()> {
    let count = stowline.send_for(operator, signoff)?;
    let sentence = format!("{count} of {operator}'s will go with {}'s credentials; {UPLOAD_HINT}.", signoff.who);
    Ok(printer.print_result(&json!({ "documents": count }), sentence)?)
}

pub(crate) fn resend_history(stowline: &Stowline, signoff: &Signoff, printer: &Printer<'_>) -> Result<()> {
    let count = stowline.resend_history(signoff)?;
    Ok(printer.print_result(&json!({ "documents": count }), format!("{count} back in the queue; {UPLOAD_HINT}."))?)
}

pub(crate) fn export(stowline: &Stowline, args: &RescueArgs, printer: &Printer<'_>) -> Result<()> {
    let file = &args.file;
    let exported = match args.read_rescue_key()? {
        Some(rescue_key) => stowline.export_encrypted(file, &rescue_key),
        None => stowline.export(file),
    };
    let exported = exported.map_err(add_flag_hint)?;
    Ok(printer.print_result(&json!({ "exported": exported }), format!("{exported} written to {}.", file.display()))?)
}

/// Fails if the file cannot be imported. A pipe is not verified, because it can be read only once.
pub(crate) fn verify_rescue_file(args: &RescueArgs) -> Result<()> {
    let rescue_key = args.read_rescue_key()?;
    if args.file.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
        return Ok(());
    }
    Stowline::verify_rescue_file(&args.file, rescue_key.as_ref()).map_err(add_flag_hint)
}

pub(crate) fn import(stowline: &Stowline, args: &RescueArgs, printer: &Printer<'_>) -> Result<ExitStatus> {
    let imported = match args.read_rescue_key()? {
        Some(rescue_key) => stowline.import_encrypted(&args.file, &rescue_key),
        None => stowline.import(&args.file),
    };
    let imported = imported.map_err(add_flag_hint)?;
    printer.print_result(
        &imported,
        format!("{} imported, {} already here; {UPLOAD_HINT}.", imported.added, imported.already_here),
    )?;
    for doc_no in &imported.clashes {
        eprintln!("error: {doc_no} is another document's number here: import the file on a third terminal");
    }
    Ok(if imported.clashes.is_empty() { ExitStatus::Success } else { ExitStatus::Failure })
}

fn add_flag_hint(error: Error) -> anyhow::Error {
    match error {
        Error::Refused { refusal: Refusal::MayBeOnServer, .. } => anyhow::anyhow!("{error}, with --not-on-server"),
        Error::Encryption(EncryptionProblem::MissingRescueKey) => anyhow::anyhow!("{error}: give --rescue-key-file"),
        _ => error.into(),
    }
}
