use ResendPolicy::{Automatic, Manual};
use State::{InFlight, NeedsReview, Pending, Synced, Voided};

use super::*;
use crate::model::{DeliveryEvent as Event, Dependencies, FailureHint, RequestFailure};

const CONTEXT: TransitionContext = TransitionContext {
    resend_policy: Automatic,
    now: RetentionTime(70),
    backend_epoch: BackendEpoch(2),
    applied_index: 900,
};

fn try_apply(policy: ResendPolicy, events: &[Event]) -> Result<Delivery, Refusal> {
    let context = TransitionContext { resend_policy: policy, ..CONTEXT };
    let delivery = Delivery { sort_time: 30, ..Delivery::new(Seq(1), "note".into(), 2) };
    events.iter().try_fold(delivery, |delivery, event| apply_event(delivery, event, &context))
}

fn apply(policy: ResendPolicy, events: &[Event]) -> Delivery {
    try_apply(policy, events).unwrap()
}

fn build_failure() -> Failure {
    Failure::new(FailureClass::Validation, "no stock")
}

fn applied() -> Event {
    Event::Completed(DocumentOutcome::Applied { reply: Some("ok".into()), is_replay: false })
}

fn duplicate() -> Event {
    Event::Completed(DocumentOutcome::Duplicate { reply: None })
}

fn rejected(reply: &str, covers_earlier_sends: bool) -> Event {
    let reply = Some(reply.into());
    Event::Completed(DocumentOutcome::Rejected { failure: build_failure(), reply, covers_earlier_sends })
}

fn held() -> Event {
    Event::Completed(DocumentOutcome::Held { failure: build_failure(), reply: None, hold_id: "h1".into() })
}

fn failed(may_be_applied: bool) -> Event {
    let failure = RequestFailure::not_applied(FailureClass::Timeout, FailureHint::TimedOut, "timed out");
    Event::Completed(DocumentOutcome::Failed(RequestFailure { may_be_applied, ..failure }))
}

fn user(kind: ActKind) -> Event {
    Event::UserAction(kind, Signoff::new("lead", "checked"))
}

fn imported(is_outcome_unknown: bool, review: Option<Failure>) -> Event {
    Event::Imported(ExportedProgress {
        is_outcome_unknown,
        number_ownership: NumberOwnership::Claimed,
        round: 3,
        sender: None,
        review,
    })
}

#[test]
fn apply_event_gives_the_expected_state_and_uncertainty() {
    let confirmed_fault = |was_never_applied| Event::FaultConfirmed { failure: build_failure(), was_never_applied };
    let progress_lost = |was_settled_by_user| Event::ProgressLost { was_settled_by_user };
    let cases: &[(ResendPolicy, &[Event], State, bool)] = &[
        (Automatic, &[Event::Claimed], InFlight, false),
        (Automatic, &[held(), Event::Claimed], NeedsReview, false),
        (Automatic, &[Event::Claimed, Event::Completed(DocumentOutcome::Skipped)], Pending, false),
        (Automatic, &[failed(true), applied()], Synced, false),
        (Automatic, &[failed(true), failed(false)], Pending, true),
        (Manual, &[Event::Claimed, failed(false)], Pending, false),
        (Manual, &[Event::Claimed, failed(true)], NeedsReview, true),
        (Manual, &[Event::Claimed, Event::Interrupted], NeedsReview, true),
        (Automatic, &[Event::Claimed, Event::Interrupted], Pending, true),
        (Manual, &[Event::Interrupted], Pending, false),
        (Automatic, &[failed(true), duplicate()], Synced, false),
        (Automatic, &[duplicate()], NeedsReview, true),
        (Automatic, &[duplicate(), user(ActKind::Retry), failed(true), duplicate()], NeedsReview, true),
        (Automatic, &[rejected("", false)], NeedsReview, false),
        (Automatic, &[failed(true), rejected("", false)], NeedsReview, true),
        (Automatic, &[failed(true), rejected("", true)], NeedsReview, false),
        (Automatic, &[rejected("", true), applied()], NeedsReview, false),
        (Automatic, &[failed(true), held()], NeedsReview, false),
        (Automatic, &[held(), applied()], Synced, false),
        (Automatic, &[failed(true), confirmed_fault(true)], NeedsReview, false),
        (Automatic, &[failed(true), confirmed_fault(false)], NeedsReview, true),
        (Automatic, &[user(ActKind::Void), confirmed_fault(true), applied()], Voided, false),
        (Automatic, &[duplicate(), user(ActKind::Confirm)], Synced, false),
        (Automatic, &[Event::Exported], Pending, true),
        (Manual, &[Event::Exported], NeedsReview, true),
        (Manual, &[Event::Claimed, Event::Exported], InFlight, true),
        (Manual, &[held(), Event::Exported, Event::StoreCopied], NeedsReview, false),
        (Manual, &[applied(), Event::Exported, Event::StoreCopied], Synced, false),
        (Manual, &[imported(false, None)], Pending, true),
        (Manual, &[imported(true, None)], NeedsReview, true),
        (Automatic, &[imported(true, None), duplicate()], Synced, false),
        (Automatic, &[imported(false, Some(build_failure()))], NeedsReview, true),
        (Automatic, &[progress_lost(false)], Pending, true),
        (Automatic, &[progress_lost(true)], NeedsReview, true),
        (Manual, &[progress_lost(false)], NeedsReview, true),
        (Automatic, &[Event::ClaimLost], Pending, true),
        (Automatic, &[Event::ClaimLost, duplicate()], Synced, false),
        (Automatic, &[applied(), Event::ClaimLost], Synced, false),
        (Manual, &[Event::ClaimLost], NeedsReview, true),
        (Manual, &[Event::StoreCopied], NeedsReview, true),
        (Automatic, &[Event::StoreCopied, duplicate()], Synced, false),
        (Automatic, &[applied(), Event::BackendRestored], Pending, true),
        (Automatic, &[held(), Event::BackendRestored], Pending, true),
        (Automatic, &[duplicate(), user(ActKind::Confirm), Event::BackendRestored], Synced, false),
        (Automatic, &[rejected("", true), Event::BackendRestored], NeedsReview, false),
        (Automatic, &[Event::BackendChanged], Pending, false),
        (Automatic, &[failed(true), Event::BackendChanged], NeedsReview, true),
        (Automatic, &[held(), Event::BackendChanged, user(ActKind::Retry)], Pending, true),
        (Automatic, &[applied(), Event::BackendRestored, Event::BackendChanged], Synced, false),
        (Automatic, &[applied(), Event::ResendRequested], Synced, false),
    ];
    for (policy, events, state, is_outcome_unknown) in cases {
        let delivery = apply(*policy, events);
        assert_eq!(
            (delivery.state, delivery.is_outcome_unknown),
            (*state, *is_outcome_unknown),
            "{policy:?} {events:?}"
        );
        assert_eq!(delivery.settled_at.is_some(), matches!(state, Synced | Voided), "{events:?}");
    }
}

#[test]
fn user_action_is_refused_by_each_safeguard() {
    let cases: &[(&[Event], ActKind, Refusal)] = &[
        (&[applied()], ActKind::SendFor, Refusal::Settled),
        (&[Event::Claimed], ActKind::Void, Refusal::InFlight),
        (&[held()], ActKind::Retry, Refusal::HeldByServer),
        (&[], ActKind::Retry, Refusal::NotInReview),
        (&[], ActKind::Confirm, Refusal::NotInReview),
        (&[failed(true)], ActKind::Void, Refusal::MayBeOnServer),
        (&[duplicate()], ActKind::Replace, Refusal::MayBeOnServer),
    ];
    for (events, kind, expected) in cases {
        assert_eq!(try_apply(Automatic, &[events, &[user(*kind)][..]].concat()), Err(*expected));
    }
    let checked_void = Event::UserAction(ActKind::Void, Signoff::new("lead", "checked").not_on_server());
    assert_eq!(apply(Automatic, &[failed(true), checked_void]).state, Voided);
}

#[test]
fn confirm_of_a_document_that_lacks_a_dependency_is_refused_unless_it_is_in_doubt() {
    for (is_unresolved, awaits_attachments, is_outcome_unknown, expected) in [
        (true, false, false, Err(Refusal::NeverSent)),
        (false, true, false, Err(Refusal::NeverSent)),
        (true, true, true, Ok(Synced)),
        (false, false, false, Ok(Synced)),
    ] {
        let dependencies = Dependencies { is_unresolved, awaits_attachments, ..Dependencies::default() };
        let delivery = Delivery { state: NeedsReview, dependencies, is_outcome_unknown, ..apply(Automatic, &[]) };
        assert_eq!(apply_event(delivery, &user(ActKind::Confirm), &CONTEXT).map(|it| it.state), expected);
    }
}

#[test]
fn retry_starts_a_new_round_and_send_for_changes_the_sender() {
    let counted = [Event::AttemptsCounted(4), rejected("", true), Event::AttemptsCounted(9)];
    assert_eq!(apply(Automatic, &counted).attempts, 4);
    let retried = apply(Automatic, &[&counted[..], &[user(ActKind::Retry), user(ActKind::SendFor)]].concat());
    assert_eq!((retried.attempts, retried.round, retried.sender), (0, 1, Principal::Operator("lead".into())));
}

#[test]
fn claim_skips_a_blocked_delivery() {
    let blocked = Delivery { blocked_by: Some(Seq(7)), ..apply(Automatic, &[]) };
    assert_eq!(apply_event(blocked.clone(), &Event::Claimed, &CONTEXT), Ok(blocked));
}

#[test]
fn applied_delivery_keeps_its_first_replay_position_and_its_reply() {
    let first = apply(Automatic, &[applied(), Event::BackendRestored, failed(true)]);
    let again = apply_event(first, &duplicate(), &TransitionContext { applied_index: 950, ..CONTEXT }).unwrap();
    assert_eq!((again.priority, again.sort_time, again.sort_index), (Priority::Replay, 0, 900));
    assert_eq!((again.reply.as_deref(), again.failure), (Some("ok"), None));
}

#[test]
fn history_of_an_earlier_backend_is_resent_only_on_request() {
    let (synced, context) =
        (apply(Automatic, &[applied()]), TransitionContext { backend_epoch: BackendEpoch(3), ..CONTEXT });
    let later = TransitionContext { now: RetentionTime(99), ..context };
    for event in [Event::BackendRestored, Event::BackendChanged] {
        assert_eq!(apply_event(synced.clone(), &event, &later), Ok(synced.clone()));
    }
    let resent = apply_event(synced, &Event::ResendRequested, &context).unwrap();
    assert_eq!((resent.state, resent.is_outcome_unknown), (Pending, false));
    let in_flight = apply_event(resent, &Event::Claimed, &context).unwrap();
    assert_eq!(apply_event(in_flight.clone(), &Event::ResendRequested, &context), Ok(in_flight));
}

#[test]
fn backend_change_keeps_the_reason_of_a_rejected_delivery() {
    let delivery = apply(Automatic, &[failed(true), rejected("", false), Event::BackendChanged]);
    assert_eq!(delivery.failure, Some(build_failure()));
}

#[test]
fn identical_rejection_after_a_retry_advises_replace() {
    for (events, expected) in [
        (&[rejected("a", false), user(ActKind::Retry), rejected("a", false)][..], true),
        (&[rejected("a", false), user(ActKind::Retry), rejected("b", false)], false),
        (&[rejected("a", true), user(ActKind::Retry), rejected("a", true)], false),
        (&[applied(), Event::BackendRestored, rejected("ok", false)], false),
    ] {
        assert_eq!(apply(Automatic, events).failure.unwrap().reason.contains("use replace"), expected, "{events:?}");
    }
}

#[test]
fn exported_progress_counts_a_request_in_flight_and_omits_a_hold() {
    use NumberOwnership::{Claimed, Unclaimed};
    for (events, is_outcome_unknown, number_ownership, review) in [
        (&[failed(false)], false, Unclaimed, None),
        (&[Event::Claimed], true, Claimed, None),
        (&[held()], false, Unclaimed, None),
        (&[rejected("", true)], false, Unclaimed, Some(build_failure())),
    ] {
        let expected = ExportedProgress { is_outcome_unknown, number_ownership, round: 0, review, sender: None };
        assert_eq!(get_exported_progress(&apply(Automatic, events)), expected);
    }
}
