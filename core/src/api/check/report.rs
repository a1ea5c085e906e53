//! What a check is given, and what it reports.

use std::fmt;

use serde::Serialize;

use crate::model::Submission;

/// The documents that a check sends. Up to seven take effect on a backend that breaks the contract.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct CheckPlan {
    /// A document that the backend accepts.
    pub valid: Submission,
    /// Another payload that it accepts. By default, the valid one with a member added.
    pub other_payload: Option<String>,
    /// A payload that it must reject. By default `{}` with `rest`, and text that is not JSON with `batch`.
    pub invalid_payload: Option<String>,
    /// A path that answers GET with the number of effects of `{docNo}`, or with an array of them.
    pub count_path: Option<String>,
}

/// A part of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "uniffi", derive(uniffi::Enum))]
pub enum Clause {
    /// The probe is answered.
    Probe,
    /// A valid document is accepted.
    Accepts,
    /// A resend has one effect and returns the first result.
    Resend,
    /// Another document under a used number is noticed.
    Clash,
    /// A rejection is recognised as one.
    Rejection,
    /// A bad token is refused.
    BadToken,
    /// A catalog can be downloaded whole, and has the fields that the config names.
    Catalog,
}

impl fmt::Display for Clause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Probe => "The probe is answered",
            Self::Accepts => "A valid document is accepted",
            Self::Resend => "A resend has one effect",
            Self::Clash => "A clash of numbers is noticed",
            Self::Rejection => "A rejection is recognised",
            Self::BadToken => "A bad token is refused",
            Self::Catalog => "A catalog is downloaded whole",
        })
    }
}

/// Whether the backend keeps a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "uniffi", derive(uniffi::Enum))]
pub enum Conclusion {
    /// It does.
    Kept,
    /// It does not.
    Broken,
    /// The answers do not show; the explanation says what would.
    Unproven,
}

/// One line of a check's report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "uniffi", derive(uniffi::Record))]
pub struct CheckResult {
    /// What was tried.
    pub clause: Clause,
    /// The result.
    pub conclusion: Conclusion,
    /// What was seen and what to do.
    pub explanation: String,
}
