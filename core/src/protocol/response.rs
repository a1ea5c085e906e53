//! A response, decoded as far as both protocols agree.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use encoding_rs::{Encoding, UTF_8};
use http::{
    HeaderMap, HeaderName, StatusCode,
    header::{CONTENT_TYPE, DATE, RETRY_AFTER},
};
use mime::Mime;
use stowline_protocol::ppmd;

use super::has_ppmd_media_type;
use crate::{
    http::{ConnectFailure, HttpError, HttpResponse},
    model::{DeviceTime, FailureClass, FailureHint, RequestFailure, ServerTime},
};

#[derive(Clone, Debug)]
pub(crate) struct Response {
    pub request_url: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The body, decoded by its byte-order mark or its charset label, and otherwise as UTF-8.
    pub text: String,
    /// Some bytes were not valid in that encoding, and `text` has replacement characters for them.
    pub has_invalid_bytes: bool,
    /// The body had the PPMd encoding, and `text` is its JSON.
    pub is_ppmd: bool,
    pub date: Option<ServerTime>,
    pub retry_after: Option<Duration>,
}

impl Response {
    pub(crate) fn new(response: HttpResponse, request_url: String, now: DeviceTime) -> Self {
        let HttpResponse { status, headers, body } = response;
        let decoded_body = has_ppmd_media_type(&headers).then(|| ppmd::decode_reply(&body).ok()).flatten();
        let (is_ppmd, body) = (decoded_body.is_some(), decoded_body.unwrap_or(body));
        let get_text = |name: HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        let media_type = get_text(CONTENT_TYPE).and_then(|value| value.parse::<Mime>().ok());
        let encoding = media_type.and_then(|it| Encoding::for_label(it.get_param(mime::CHARSET)?.as_str().as_bytes()));
        let (text, _, has_invalid_bytes) = encoding.unwrap_or(UTF_8).decode(&body);
        let text = text.into_owned();
        let date_ms = get_text(DATE).and_then(parse_http_date);
        // A date is measured from the response's own `Date`, because the device's clock may be wrong.
        let retry_after =
            get_text(RETRY_AFTER).and_then(|value| parse_retry_after(value.trim(), date_ms.unwrap_or(now.0)));
        Self {
            request_url,
            status,
            headers,
            text,
            has_invalid_bytes,
            is_ppmd,
            date: date_ms.map(ServerTime),
            retry_after,
        }
    }

    /// A page for a browser, such as a captive portal's, a gateway's or a sign-in form.
    pub(super) fn is_html(&self) -> bool {
        self.text.trim_start().starts_with('<')
    }

    /// Without TLS, a captive portal can respond in the backend's place.
    pub(super) fn is_cleartext(&self) -> bool {
        self.request_url.starts_with("http:")
    }
}

pub(crate) fn convert_http_error(error: &HttpError) -> RequestFailure {
    let detail = error.to_string();
    match error {
        HttpError::NotSent { cause, .. } => {
            let hint = match cause {
                ConnectFailure::Unreachable => FailureHint::Unreachable,
                ConnectFailure::UntrustedCertificate => FailureHint::UntrustedCertificate,
                ConnectFailure::CertificateDate => FailureHint::CertificateDate,
            };
            RequestFailure::not_applied(FailureClass::Network, hint, detail)
        }
        HttpError::OutcomeUnknown { .. } => {
            RequestFailure::outcome_unknown(FailureClass::Timeout, FailureHint::ConnectionClosed, detail)
        }
        HttpError::ResponseTooLarge => {
            RequestFailure::outcome_unknown(FailureClass::Unrecognized, FailureHint::ResponseTooLarge, detail)
        }
    }
}

fn parse_http_date(text: &str) -> Option<i64> {
    httpdate::parse_http_date(text).ok().map(|time: SystemTime| DateTime::<Utc>::from(time).timestamp_millis())
}

fn parse_retry_after(value: &str, now_ms: i64) -> Option<Duration> {
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(value.parse().map_or(Duration::MAX, Duration::from_secs));
    }
    parse_http_date(value)?.saturating_sub(now_ms).try_into().ok().map(Duration::from_millis)
}

#[cfg(test)]
impl Response {
    pub(super) fn for_test(
        request_url: &str,
        status: u16,
        headers: &[(&'static str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> Self {
        let headers =
            headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect();
        let response = HttpResponse { status: status.try_into().unwrap(), headers, body: body.into() };
        Self::new(response, request_url.to_owned(), DeviceTime(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_decodes_the_body_by_its_label_or_its_byte_order_mark() {
        for (content_type, body) in [
            ("application/json;charset=GBK", &b"\xcd\xf5\xe5\x5c"[..]),
            ("text/plain; charset=\"gb2312\"", b"\xcd\xf5\xe5\x5c"),
            ("application/json;charset=GBK", "\u{feff}王錦".as_bytes()),
            ("application/json; charset=unknown", "王錦".as_bytes()),
            ("not a media type", "王錦".as_bytes()),
        ] {
            assert_eq!(
                Response::for_test("", 200, &[("content-type", content_type)], body).text,
                "王錦",
                "{content_type}"
            );
        }
    }

    #[test]
    fn new_reads_retry_after_as_seconds_or_as_a_date() {
        for (value, expected_seconds) in [
            ("120", Some(120)),
            ("99999999999999999999999", Some(u64::MAX)),
            ("Thu, 01 Jan 2015 00:01:30 GMT", Some(90)),
            ("Wed, 31 Dec 2014 00:00:00 GMT", None),
            ("-1", None),
            ("", None),
        ] {
            let response =
                Response::for_test("", 429, &[("retry-after", value), ("date", "Thu, 01 Jan 2015 00:00:00 GMT")], "");
            assert_eq!(response.retry_after.map(|pause| pause.as_secs()), expected_seconds, "{value}");
        }
    }
}
