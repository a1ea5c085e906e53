//! What a request showed, in terms that are the same for both protocols.

use std::time::Duration;

use super::{Failure, FailureClass};

/// What a response says about one document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DocumentOutcome {
    /// It has taken effect. `is_replay` if the backend says that it had done so before this request.
    Applied { reply: Option<String>, is_replay: bool },
    /// The backend has some document under this number, and does not say which.
    Duplicate { reply: Option<String> },
    /// `covers_earlier_sends` if the backend stores its verdicts, so that no earlier send can have been applied.
    Rejected { failure: Failure, reply: Option<String>, covers_earlier_sends: bool },
    /// The receiver has stored it for a user to decide.
    Held { failure: Failure, reply: Option<String>, hold_id: String },
    /// There is no verdict for it.
    Failed(RequestFailure),
    /// It was not processed: it was not sent, the batch stopped before it, or the request was a dry run.
    Skipped,
}

impl DocumentOutcome {
    pub(crate) fn is_verdict(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Skipped)
    }
}

/// The facts about a request, or one document in it, that got no verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestFailure {
    /// The label for config and logs.
    pub class: FailureClass,
    /// What the failure resembles. Only further requests establish its cause.
    pub hint: FailureHint,
    /// What was observed, in Stowline's own words. Safe to log.
    pub detail: String,
    /// The backend's message, which may quote the payload. Stored, and never logged.
    pub message: Option<String>,
    /// False only with proof: the request was not sent, or the backend explicitly refused it.
    pub may_be_applied: bool,
    pub retry_after: Option<Duration>,
}

/// What a failure resembles. This chooses which requests come next and how soon, never a document's final state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureHint {
    /// No connection, or a response from something other than the backend, such as a captive portal.
    Unreachable,
    /// The server's certificate is not trusted.
    UntrustedCertificate,
    /// The server's certificate is not valid at the device's time.
    CertificateDate,
    /// The deadline passed.
    TimedOut,
    /// The connection was closed before the response was complete.
    ConnectionClosed,
    /// The backend or a gateway is busy or restarting.
    Busy,
    /// A crash, or a response that cannot be read. A retry may succeed.
    Transient,
    /// The response is larger than the terminal reads.
    ResponseTooLarge,
    /// A refusal that is likely to repeat, from an unknown source: the backend, a gateway or a firewall.
    Refused,
    /// A refusal by the backend itself, under a code that it also uses for its own faults.
    Rejected,
    /// The credentials are valid, but not for this request.
    Forbidden,
    /// The credentials are invalid or have expired.
    Unauthenticated,
}

impl FailureHint {
    /// True if the request did not get as far as the backend, so that it says nothing about any document.
    pub(crate) fn is_connect_failure(self) -> bool {
        matches!(self, Self::Unreachable | Self::UntrustedCertificate | Self::CertificateDate)
    }

    /// True if there was no response from the backend or its gateway.
    pub(crate) fn is_link_failure(self) -> bool {
        self.is_connect_failure() || matches!(self, Self::TimedOut | Self::ConnectionClosed)
    }

    pub(crate) fn concerns_credentials(self) -> bool {
        matches!(self, Self::Forbidden | Self::Unauthenticated)
    }
}

impl RequestFailure {
    /// A failure of a request that has certainly had no effect.
    pub(crate) fn not_applied(class: FailureClass, hint: FailureHint, detail: impl Into<String>) -> Self {
        Self { class, hint, detail: detail.into(), message: None, may_be_applied: false, retry_after: None }
    }

    /// A failure of a request that the backend may have applied.
    pub(crate) fn outcome_unknown(class: FailureClass, hint: FailureHint, detail: impl Into<String>) -> Self {
        Self { may_be_applied: true, ..Self::not_applied(class, hint, detail) }
    }

    /// True if any request would have failed: the backend is down, or the credentials are refused.
    pub(crate) fn is_unrelated_to_request(&self) -> bool {
        self.class.is_outage() || self.hint.concerns_credentials()
    }

    /// The form that is stored with a document: the backend's message if there is one.
    pub(crate) fn to_failure(&self) -> Failure {
        Failure::new(self.class, self.message.as_ref().unwrap_or(&self.detail))
    }
}

/// The facts about a probe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProbeResult {
    /// Set if the response looks like a failure, or there was none.
    pub failure: Option<RequestFailure>,
    /// Set for a response to a `rest` probe, which only a comparison with earlier ones can interpret.
    pub signature: Option<ProbeSignature>,
    /// The failure cannot be a working backend's response to an unknown path.
    pub is_conclusive: bool,
}

/// What must stay equal for two responses to a probe to count as the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProbeSignature {
    pub status: u16,
    pub business_code: Option<String>,
    pub is_html: bool,
    /// The path is `backend.probePath`, so that a success needs no comparison.
    pub is_health_check: bool,
}
