//! The rules that keep the guarantees, as pure functions: no clock, file or socket.

mod attachments;
mod backend_identity;
mod keys;
pub(crate) mod numbering;
pub(crate) mod paging;
mod references;
mod refresh_schedule;
mod resend;
mod retention;
mod summary;
mod transitions;

pub(crate) use attachments::{
    apply_attachment_outcome, follow_document, restart_attachment, update_attachment_flags, void_attachment,
};
pub(crate) use backend_identity::{BackendIdentity, BackendMatch};
pub(crate) use keys::releases_key;
pub(crate) use references::{
    FilledPayload, Insertion, Unresolved, check_supplied_reply, get_attachment_target, insert_values,
    is_kept_by_correction, parse_last_segment, resolve_reference, validate_references,
};
pub(crate) use refresh_schedule::RefreshSchedule;
pub(crate) use resend::ResendPolicy;
pub(crate) use retention::{ClockReading, PruneLimits, RetentionClock};
pub(crate) use summary::build_summary;
pub(crate) use transitions::{TransitionContext, apply_event, get_exported_progress};

/// A config with the given members after `terminalId`.
#[cfg(test)]
pub(crate) fn build_test_config(members: serde_json::Value) -> crate::config::Config {
    let mut json = serde_json::json!({ "terminalId": "WH0007", "backend": { "url": "https://wms.example.com" } });
    json.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    crate::config::Config::from_json(&json.to_string()).unwrap()
}
