//! Reads a response by a reply rule. Success needs a 2xx status, and a body in which the rule finds no failure.

use serde_json::Value;
use stowline_protocol::DocNo;

use crate::{
    config::{Code, Meaning, ReplyRule},
    encoding::json::JsonView,
    model::{DocumentOutcome, Failure, FailureClass, FailureHint, RequestFailure},
    protocol::{
        Response,
        status::{PathPrivacy, describe_status, describe_unrecognized, find_message},
    },
};

/// The codes that count as success if a rule has `codeAt` and no `ok`, besides 200 to 299.
const CONVENTIONAL_SUCCESS_CODES: [&str; 4] = ["0", "ok", "success", "true"];

/// What a rule finds in one response.
struct ParsedReply<'a> {
    rule: &'a ReplyRule,
    response: &'a Response,
    json: Option<JsonView<'a>>,
    code: Option<Code>,
    /// From `messageAt`.
    message: Option<String>,
}

pub(in crate::protocol) fn read_outcome(
    rule: &ReplyRule,
    doc_no: &DocNo,
    response: &Response,
    privacy: PathPrivacy,
) -> Result<DocumentOutcome, RequestFailure> {
    let parsed = ParsedReply::new(rule, response);
    let meaning = match describe_status(response, privacy) {
        Some(failure) => parsed.interpret_error_status(failure)?,
        None => match parsed.is_success() {
            None if !fault_point!("trust_http_200") => {
                return Err(describe_unrecognized(response, "has no code where backend.reply looks for one"));
            }
            Some(false) => parsed.find_listed_meaning().unwrap_or(Meaning::Validation),
            _ if !parsed.is_for_number(doc_no) => {
                return Err(describe_unrecognized(response, "is not for this number"));
            }
            _ => return Ok(DocumentOutcome::Applied { reply: parsed.get_reply(), is_replay: false }),
        },
    };
    parsed.build_outcome(meaning)
}

/// Fails if the response to a query reports a failure. It need not have a code, because its content shows success.
pub(in crate::protocol) fn require_success(rule: &ReplyRule, response: &Response) -> Result<(), RequestFailure> {
    let parsed = ParsedReply::new(rule, response);
    let meaning = match describe_status(response, PathPrivacy::Private) {
        Some(failure) => parsed.interpret_error_status(failure)?,
        None if parsed.is_success() == Some(false) => parsed.find_listed_meaning().unwrap_or(Meaning::Validation),
        None => return Ok(()),
    };
    parsed.build_outcome(meaning)?;
    let failure = RequestFailure::not_applied(FailureClass::Validation, FailureHint::Rejected, parsed.format_detail());
    Err(RequestFailure { message: parsed.message.or_else(|| find_message(response)), ..failure })
}

pub(super) fn find_code(rule: &ReplyRule, response: &Response) -> Option<Code> {
    ParsedReply::new(rule, response).code
}

/// The failure of a 2xx response whose `code` means that the credentials are invalid.
pub(super) fn describe_refused_credentials(
    rule: &ReplyRule,
    code: Option<&Code>,
    response: &Response,
) -> Option<RequestFailure> {
    rule.codes.get(code?).filter(|meaning| **meaning == Meaning::Auth)?;
    ParsedReply::new(rule, response).build_outcome(Meaning::Auth).err()
}

impl<'a> ParsedReply<'a> {
    fn new(rule: &'a ReplyRule, response: &'a Response) -> Self {
        let mut parsed = Self { rule, response, json: JsonView::parse(&response.text), code: None, message: None };
        let code = parsed.find(&rule.code_at).and_then(|code| serde_json::from_str::<Value>(code.get_source()).ok());
        parsed.code = code.and_then(|code| code.try_into().ok());
        parsed.message = parsed.find(&rule.message_at).and_then(JsonView::as_string).filter(|text| !text.is_empty());
        parsed
    }

    fn find(&self, pointer: &Option<String>) -> Option<JsonView<'a>> {
        self.json?.find(pointer.as_ref()?)
    }

    fn get_reply(&self) -> Option<String> {
        Some(self.response.text.clone()).filter(|text| !text.is_empty())
    }

    fn is_for_number(&self, doc_no: &DocNo) -> bool {
        let number_at = &self.rule.number_at;
        number_at.is_none() || self.find(number_at).and_then(JsonView::as_string).as_deref() == Some(doc_no.as_str())
    }

    /// A message takes precedence over a code, and a code over a status.
    fn find_listed_meaning(&self) -> Option<Meaning> {
        let by_message =
            self.rule.messages.iter().find(|(text, _)| self.message.as_ref().is_some_and(|it| it.contains(text)));
        let by_code = || self.rule.codes.get(self.code.as_ref()?);
        let by_status = || self.rule.statuses.get(&self.response.status.as_u16());
        by_message.map(|(_, meaning)| meaning).or_else(by_code).or_else(by_status).copied()
    }

    /// What the body says, or `None` if it lacks what the rule looks for.
    fn is_success(&self) -> Option<bool> {
        if self.rule.success_at.is_some() {
            let flag = self.find(&self.rule.success_at).and_then(|flag| flag.as_scalar_text()?.parse().ok());
            // A filter in front of the backend may respond with a code alone.
            return flag.or_else(|| self.find_listed_meaning().map(|_| false));
        }
        if !self.rule.ok.is_empty() {
            return self.code.as_ref().map(|code| self.rule.ok.contains(code));
        }
        let lacks_code = self.rule.code_at.is_some() && self.code.is_none() && !self.response.text.trim().is_empty();
        if self.find_listed_meaning().is_some() || self.has_failing_code() || self.has_error_member() {
            Some(false)
        } else {
            (!self.response.is_html() && !lacks_code).then_some(true)
        }
    }

    fn has_failing_code(&self) -> bool {
        let is_conventional_success = |Code(code): &Code| {
            CONVENTIONAL_SUCCESS_CODES.iter().any(|it| code.eq_ignore_ascii_case(it))
                || code.parse().is_ok_and(|it| (200..300).contains(&it))
        };
        self.code.as_ref().is_some_and(|code| !is_conventional_success(code))
    }

    /// JSON-RPC, GraphQL and many hand-written backends report an error this way, under a 2xx status.
    fn has_error_member(&self) -> bool {
        let Some(members) = self.json.and_then(JsonView::get_members) else { return false };
        let get_compact =
            |name: &str| members.get(name).map(|value| value.get_source().replace(char::is_whitespace, ""));
        let is_set = |value: String| !matches!(&*value, "null" | "false" | "0" | "\"\"" | "\"0\"" | "[]" | "{}");
        ["error", "errors"].into_iter().filter_map(get_compact).any(is_set)
            || ["success", "ok"].into_iter().filter_map(get_compact).any(|value| value == "false")
    }

    /// The meaning of a response that has an error status, if the rule or the body gives it one.
    fn interpret_error_status(&self, mut failure: RequestFailure) -> Result<Meaning, RequestFailure> {
        let status = self.response.status;
        let has_rule_failure =
            (self.rule.success_at.is_some() || self.code.is_some()) && self.is_success() == Some(false);
        // JSON that lacks what the rule looks for may be a gateway's, and then concerns every document.
        let has_locations = self.rule.success_at.is_some() || self.rule.code_at.is_some();
        let is_from_backend = if has_locations { has_rule_failure } else { self.json.is_some() };
        match self.find_listed_meaning() {
            // With a 5xx status these are what the status says: a fault that gets the configured retries.
            Some(Meaning::Retry | Meaning::Ambiguous) if status.is_server_error() => {}
            // A unique index that fires often appears as 409 or 500, with the cause in the body.
            Some(meaning) => return Ok(meaning),
            None if failure.class == FailureClass::Validation && is_from_backend => return Ok(Meaning::Validation),
            None if has_rule_failure && (failure.hint == FailureHint::Refused || status == 409) => {
                failure.hint = FailureHint::Rejected
            }
            None => {}
        }
        if self.code.is_some() {
            failure.detail = self.format_detail();
        }
        Err(RequestFailure { message: self.message.clone().or(failure.message), ..failure })
    }

    fn format_detail(&self) -> String {
        let status = self.response.status.as_u16();
        self.code.as_ref().map_or_else(|| format!("HTTP {status}"), |code| format!("HTTP {status}, code {code}"))
    }

    fn build_outcome(&self, meaning: Meaning) -> Result<DocumentOutcome, RequestFailure> {
        use FailureClass as Class;
        use FailureHint as Hint;
        let (detail, message) = (self.format_detail(), self.message.clone().or_else(|| find_message(self.response)));
        let reject = |class| {
            let failure = Failure::new(class, message.as_ref().unwrap_or(&detail));
            Ok(DocumentOutcome::Rejected { failure, reply: self.get_reply(), covers_earlier_sends: false })
        };
        let failure = match meaning {
            Meaning::Duplicate => return Ok(DocumentOutcome::Duplicate { reply: self.get_reply() }),
            Meaning::Validation => return reject(Class::Validation),
            Meaning::Conflict => return reject(Class::Conflict),
            Meaning::Auth => RequestFailure::not_applied(Class::Auth, Hint::Unauthenticated, detail),
            Meaning::Forbidden => RequestFailure::not_applied(Class::Auth, Hint::Forbidden, detail),
            Meaning::Wait => RequestFailure::not_applied(Class::Unavailable, Hint::Busy, detail),
            Meaning::Retry => RequestFailure::outcome_unknown(Class::Server5xx, Hint::Transient, detail),
            Meaning::Ambiguous => RequestFailure::outcome_unknown(Class::Validation, Hint::Rejected, detail),
        };
        Err(RequestFailure { message, retry_after: self.response.retry_after, ..failure })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The name of the outcome, or of the failure's hint.
    fn read(rule: &Value, status: u16, body: &str) -> String {
        let (rule, response) =
            (serde_json::from_value(rule.clone()).unwrap(), Response::for_test("", status, &[], body));
        match read_outcome(&rule, &"WH0007270104000001".parse().unwrap(), &response, PathPrivacy::Public) {
            Ok(outcome) => format!("{outcome:?}").split(' ').next().unwrap().to_owned(),
            Err(failure) => format!("hint {:?}", failure.hint),
        }
    }

    #[test]
    fn read_outcome_follows_the_rule() {
        let by_status = json!("httpStatus");
        let with_code = json!({ "preset": "httpStatus", "codeAt": "/code" });
        let with_messages =
            json!({ "preset": "httpStatus", "messageAt": "/msg", "messages": { "validation": ["no stock"] } });
        let with_statuses = json!({ "preset": "httpStatus", "statuses": { "duplicate": [404], "auth": [401] } });
        let (ruoyi, jeecg, yudao) = (json!("ruoyi"), json!("jeecg"), json!("yudao"));
        for (rule, status, body, expected) in [
            (&by_status, 204, "", "Applied"),
            (&by_status, 200, r#"{"error": null, "errors": [ ], "id": 1}"#, "Applied"),
            (&by_status, 200, r#"{"error": {"message": "no stock"}}"#, "Rejected"),
            (&by_status, 200, r#"{"success": false}"#, "Rejected"),
            (&by_status, 200, "<html>", "hint Transient"),
            (&by_status, 422, r#"{"qty": "negative"}"#, "Rejected"),
            (&by_status, 422, "", "hint Rejected"),
            (&by_status, 400, "<html>", "hint Refused"),
            (&by_status, 404, "{}", "hint Rejected"),
            (&with_code, 200, r#"{"code": 0}"#, "Applied"),
            (&with_code, 200, r#"{"code": 5001}"#, "Rejected"),
            (&with_code, 200, "proxy ready", "hint Transient"),
            (&with_code, 204, "", "Applied"),
            (&with_messages, 200, r#"{"msg": "there is no stock"}"#, "Rejected"),
            (&with_statuses, 404, "{}", "Duplicate"),
            (&ruoyi, 200, r#"{"code": 0, "error": "a column's name", "n": 1e999}"#, "Applied"),
            (&ruoyi, 200, r#"{"code": "200"}"#, "Applied"),
            (&ruoyi, 200, r#"{"code": 301}"#, "Rejected"),
            (&ruoyi, 200, r#"{"code": 403}"#, "hint Forbidden"),
            (&ruoyi, 200, r#"{"code": 500}"#, "hint Rejected"),
            (&ruoyi, 500, r#"{"code": 500}"#, "hint Transient"),
            (&ruoyi, 200, r#"{"code": 503}"#, "hint Busy"),
            (&ruoyi, 500, r#"{"code": 200}"#, "hint Transient"),
            (&ruoyi, 409, r#"{"code": 7}"#, "hint Rejected"),
            (&ruoyi, 429, r#"{"code": 429}"#, "hint Busy"),
            (&yudao, 200, r#"{"code": 423}"#, "hint Busy"),
            (&jeecg, 200, r#"{"success": false, "code": 500}"#, "hint Rejected"),
            (&jeecg, 200, r#"{"success": "true", "code": 500}"#, "Applied"),
            (&jeecg, 200, r#"{"code": 510}"#, "hint Forbidden"),
        ] {
            assert_eq!(read(rule, status, body), expected, "{rule} {status} {body}");
        }
    }
}
