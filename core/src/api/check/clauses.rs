//! The requests that test each clause, and the conclusion that their responses allow.

use serde_json::Value;
use stowline_protocol::Record;

use super::{
    CheckResult, Clause, Conclusion,
    advice::{TOKEN_ADVICE, advise_on_link, advise_on_meaning, advise_on_rule},
    test_client::{TestClient, TestUpload},
};
use crate::model::{DocumentOutcome, Error, FailureClass, FailureHint, RequestFailure, Result};
use Conclusion::{Broken, Kept, Unproven};

/// A conclusion and its explanation.
type ClauseResult = (Conclusion, String);

pub(super) async fn check_all(client: &TestClient) -> Result<Vec<CheckResult>> {
    let mut results = vec![(Clause::Probe, check_probe(client).await?)];
    if results[0].1.0 != Broken {
        let record = client.create_record(&client.plan.valid.payload)?;
        let first = client.upload(&record).await?;
        match &first.outcome {
            DocumentOutcome::Applied { reply, .. } => results.extend([
                (Clause::Accepts, (Kept, format!("{} was applied.", record.doc_no))),
                (Clause::Resend, check_resend(client, &record, reply.as_deref()).await?),
                (Clause::Clash, check_clash(client, &record).await?),
                (Clause::Rejection, check_rejection(client, &first).await?),
                (Clause::BadToken, check_bad_token(client).await?),
            ]),
            _ => results.push((Clause::Accepts, explain_refusal(client, &first).await?)),
        }
    }
    Ok(results
        .into_iter()
        .map(|(clause, (conclusion, explanation))| CheckResult { clause, conclusion, explanation })
        .collect())
}

async fn check_probe(client: &TestClient) -> Result<ClauseResult> {
    let (url, result) = client.send_probe().await?;
    Ok(match result.failure {
        None => (Kept, format!("{url} answered.")),
        Some(failure) if !result.is_conclusive => (
            Kept,
            format!("{url} answered ({}), which is taken as its usual response to an unknown path.", failure.detail),
        ),
        Some(failure) if result.signature.as_ref().is_some_and(|it| it.is_html && it.status < 300) => (
            Broken,
            format!(
                "{url}: {}. If that page is the backend's, set \"backend\": {{\"probePath\"}} to a path that returns JSON or plain text.",
                describe_failure(&failure)
            ),
        ),
        Some(failure) => (Broken, format!("{url}: {}.{}", describe_failure(&failure), advise_on_link(&failure))),
    })
}

/// It never suggests listing the refusal's code as a success, which would mark refused documents as uploaded.
async fn explain_refusal(client: &TestClient, upload: &TestUpload) -> Result<ClauseResult> {
    let create_record = || client.create_record(&client.plan.valid.payload);
    let get_content = |upload: &TestUpload| upload.response.as_ref().map(|it| (it.status, it.text.clone()));
    let advice = match &upload.outcome {
        DocumentOutcome::Failed(failure) if !advise_on_link(failure).is_empty() => advise_on_link(failure).to_owned(),
        DocumentOutcome::Duplicate { .. } => {
            " Another store has used this terminalId: choose an unused one.".to_owned()
        }
        _ if client
            .upload_as_form(&create_record()?)
            .await
            .is_some_and(|it| matches!(it.outcome, DocumentOutcome::Applied { .. })) =>
        {
            " It was accepted as a form, so set \"body\": \"form\" on its route.".to_owned()
        }
        _ if upload.response.is_some()
            && get_content(&client.upload_with_invalid_token(&create_record()?).await?) == get_content(upload) =>
        {
            format!(" A made-up token gets the same response.{TOKEN_ADVICE}")
        }
        _ => {
            " Check the payload, and that \"reply\" lists the code with which the backend reports a success.".to_owned()
        }
    };
    Ok((Broken, format!("{}.{advice}", describe_outcome(&upload.outcome))))
}

async fn check_resend(client: &TestClient, record: &Record, first_reply: Option<&str>) -> Result<ClauseResult> {
    const REMEDY: &str = "Put a unique index on the number. If the backend reads it from a path or a header, write {docNo} there in \
                          the route; if it cannot recognise a resend, set \"idempotent\": false.";
    if !client.is_idempotent() {
        return Ok((Kept, "Not tried: with `idempotent: false` Stowline never resends by itself.".to_owned()));
    }
    let (resend, first_result) = (client.upload(record).await?, client.extract_result(first_reply));
    let (conclusion, explanation) = match (&resend.outcome, client.count_effects(&record.doc_no).await) {
        (_, Err(problem)) => return Ok((Broken, format!("The count path {problem}."))),
        (_, Ok(Some(count))) if count != 1 => {
            return Ok((Broken, format!("After a resend there are {count} effects. {REMEDY}")));
        }
        (DocumentOutcome::Duplicate { .. }, _) => (Kept, "The backend said that it already has it."),
        (DocumentOutcome::Applied { reply, .. }, _) if client.extract_result(reply.as_deref()) != first_result => (
            Broken,
            "The resend got another result, so it was probably applied again. Store the first result under the number and \
             return that, or set \"idempotent\": false. (If only a timestamp differs, point backend.reply.resultAt at the result.)",
        ),
        (DocumentOutcome::Applied { is_replay: true, .. }, _) | (DocumentOutcome::Applied { .. }, Ok(Some(_))) => {
            (Kept, "The resend got the first result.")
        }
        (DocumentOutcome::Applied { .. }, _) if client.is_batch() => {
            (Broken, "The resend's verdict lacks `duplicate: true`, so it was probably applied again.")
        }
        (DocumentOutcome::Applied { .. }, _) => return compare_with_new_document(client, record, &first_result).await,
        (outcome, _) => {
            let advice = advise_on_meaning(client.get_reply_rule(), resend.response.as_ref(), "duplicate");
            return Ok((
                Broken,
                format!("For the resend, {}. Return the first result instead.{advice}", describe_outcome(outcome)),
            ));
        }
    };
    Ok((conclusion, explanation.to_owned()))
}

/// That a resend got the same result proves something only if another document gets a different one.
async fn compare_with_new_document(client: &TestClient, record: &Record, first_result: &Value) -> Result<ClauseResult> {
    let other = client.create_record(&record.payload)?;
    if let DocumentOutcome::Applied { reply, .. } = client.upload(&other).await?.outcome
        // Repeating the number is not a difference.
        && let reply = reply.map(|reply| reply.replace(other.doc_no.as_str(), record.doc_no.as_str()))
        && client.extract_result(reply.as_deref()) != *first_result
    {
        return Ok((Kept, "The resend got the first result.".to_owned()));
    }
    let explanation = format!(
        "Every document gets the same reply, so a second effect would not show. See that {} is in the backend once, or give a \
         count path.",
        record.doc_no
    );
    Ok((Unproven, explanation))
}

async fn check_clash(client: &TestClient, first: &Record) -> Result<ClauseResult> {
    if !client.is_idempotent() {
        return Ok((Kept, "Not tried: with `idempotent: false` the backend takes every document as new.".to_owned()));
    }
    let payload = client.plan.other_payload.clone().unwrap_or_else(|| {
        let mut members: serde_json::Map<_, _> = serde_json::from_str(&first.payload).unwrap_or_default();
        members.insert("stowlineCheck".to_owned(), "clash".into());
        Value::Object(members).to_string()
    });
    // A refusal under the used number means nothing if the payload is refused under a new one too.
    let control = client.upload(&client.create_record(&payload)?).await?.outcome;
    if !matches!(control, DocumentOutcome::Applied { .. }) {
        return Ok((
            Unproven,
            format!("Give another payload that is accepted. For the one tried, {}.", describe_outcome(&control)),
        ));
    }
    let outcome = client.upload(&Record { payload, ..first.clone() }).await?.outcome;
    if matches!(outcome, DocumentOutcome::Applied { .. }) {
        let explanation = "Another document under a used number was answered with success, so if two terminals share an id, \
                           one's documents vanish or share numbers. Compare the content, and refuse it if it differs.";
        return Ok((Broken, explanation.to_owned()));
    }
    let conclusion = if outcome.is_verdict() { Kept } else { Broken };
    Ok((conclusion, format!("For another document under a used number, {}.", describe_outcome(&outcome))))
}

async fn check_rejection(client: &TestClient, valid: &TestUpload) -> Result<ClauseResult> {
    let default_payload = if client.is_batch() { "not JSON" } else { "{}" };
    let record = client.create_record(client.plan.invalid_payload.as_deref().unwrap_or(default_payload))?;
    let invalid = match client.upload(&record).await {
        Err(Error::InvalidInput(reason)) => {
            return Ok((Unproven, format!("Give an invalid payload that can be sent: {reason}.")));
        }
        result => result?,
    };
    let observation = format!("For an invalid document, {}.", describe_outcome(&invalid.outcome));
    let advice = advise_on_meaning(client.get_reply_rule(), invalid.response.as_ref(), "ambiguous");
    Ok(match &invalid.outcome {
        DocumentOutcome::Rejected { .. } | DocumentOutcome::Held { .. } => (Kept, observation),
        DocumentOutcome::Failed(failure) if failure.hint == FailureHint::Rejected => (
            Kept,
            format!(
                "{observation} The backend's own faults can look the same, so other documents are tried to tell them apart."
            ),
        ),
        DocumentOutcome::Failed(failure) if failure.class == FailureClass::Server5xx => (
            Unproven,
            format!("{observation} That looks like a crash, so the document is retried before a user sees it.{advice}"),
        ),
        DocumentOutcome::Applied { .. } => {
            let advice = advise_on_rule(valid.response.as_ref(), invalid.response.as_ref())
                .unwrap_or_else(|| " Check backend.reply, and that the payload really is invalid.".to_owned());
            (
                Broken,
                format!(
                    "An invalid document was answered with success, so operators would see it as uploaded.{advice}"
                ),
            )
        }
        _ => (Broken, observation + &advice),
    })
}

async fn check_bad_token(client: &TestClient) -> Result<ClauseResult> {
    let upload = client.upload_with_invalid_token(&client.create_record(&client.plan.valid.payload)?).await?;
    Ok(match &upload.outcome {
        DocumentOutcome::Failed(failure)
            if failure.class == FailureClass::Auth && (client.is_idempotent() || !failure.may_be_applied) =>
        {
            (Kept, format!("{}.", failure.detail))
        }
        DocumentOutcome::Applied { .. } => {
            (Broken, "A document with a made-up token was answered with success: either anyone can write here, or backend.reply takes a refusal for a success.".to_owned())
        }
        outcome => {
            let advice = advise_on_meaning(client.get_reply_rule(), upload.response.as_ref(), "auth");
            let consequence =
                "so an expired sign-in would send valid documents to review. Answer 401 with WWW-Authenticate.";
            (Broken, format!("With a made-up token, {}, {consequence}{advice}", describe_outcome(outcome)))
        }
    })
}

fn describe_outcome(outcome: &DocumentOutcome) -> String {
    match outcome {
        DocumentOutcome::Applied { .. } => "the backend applied it".to_owned(),
        DocumentOutcome::Duplicate { .. } => "the backend said that it already has the number".to_owned(),
        DocumentOutcome::Rejected { failure, .. } => format!("the backend rejected it ({})", failure.reason),
        DocumentOutcome::Held { failure, .. } => format!("the backend held it ({})", failure.reason),
        DocumentOutcome::Failed(failure) => describe_failure(failure),
        DocumentOutcome::Skipped => "the backend gave no verdict".to_owned(),
    }
}

fn describe_failure(RequestFailure { class, detail, message, .. }: &RequestFailure) -> String {
    let message = message.as_ref().map(|message| format!(": {message:.300}")).unwrap_or_default();
    format!("the request failed ({class}: {detail}{message})")
}
