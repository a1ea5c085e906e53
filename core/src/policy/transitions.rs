//! The delivery state machine. Every change to a document's progress goes through [`apply_event`].
//!
//! ```text
//!            claimed              applied
//! pending ───────────▶ inFlight ───────────▶ synced ── backend restored ──▶ pending
//!   ▲  ▲    no verdict   │  │                  ▲
//!   │  └─────────────────┘  │ rejected, held,  │ confirm, or
//!   │                       ▼ or no resend     │ hold decided
//!   └────── retry ───── needsReview ───────────┘
//!
//! pending, needsReview ── void, replace ──▶ voided
//! ```

use super::ResendPolicy;
use crate::model::{
    ActKind, BackendEpoch, Delivery, DeliveryEvent, DocumentOutcome, ExportedProgress, Failure, FailureClass,
    NumberOwnership, Parent, Principal, Priority, Refusal, RetentionTime, Seq, Signoff, State,
};

/// What a transition needs besides the delivery and the event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransitionContext {
    pub resend_policy: ResendPolicy,
    pub now: RetentionTime,
    pub backend_epoch: BackendEpoch,
    /// Greater than that of every document applied before. It becomes the order of a replay.
    pub applied_index: i64,
}

/// Returns the delivery after `event`.
///
/// An event that does not apply changes nothing: a response, for example, for a document that a user has voided in the
/// meantime. Only a user's action can be refused.
pub(crate) fn apply_event(
    mut delivery: Delivery,
    event: &DeliveryEvent,
    context: &TransitionContext,
) -> Result<Delivery, Refusal> {
    use DeliveryEvent as Event;
    let (state, policy) = (delivery.state, context.resend_policy);
    let (is_held, is_settled) = (delivery.hold_id.is_some(), delivery.settled_at.is_some());
    match event {
        Event::Claimed
            if state == State::Pending && delivery.blocked_by.is_none() && !delivery.dependencies.is_unresolved =>
        {
            delivery.state = State::InFlight;
        }
        Event::ReplyHeadersReceived(headers) if state == State::Synced => delivery.reply_headers = headers.clone(),
        Event::ReplySupplied(reply) if state == State::Synced => delivery.reply = Some(reply.clone()),
        Event::ReferencesResolved(values) => {
            delivery.dependencies.is_unresolved = false;
            for (parent, value) in delivery.dependencies.parents.iter_mut().zip(values) {
                parent.value = Some(value.clone());
            }
        }
        Event::ParentReplyChanged(seq) => relink_parent(&mut delivery, *seq, *seq),
        Event::ParentReplaced { old_seq, new_seq } => relink_parent(&mut delivery, *old_seq, *new_seq),
        Event::Completed(outcome) if state.is_waiting() || is_held => complete(&mut delivery, outcome, context),
        Event::Interrupted if state == State::InFlight => {
            let failure = Failure::new(FailureClass::Timeout, "the app stopped while it was being sent");
            fail(&mut delivery, failure, true, policy);
        }
        Event::ClaimLost if state == State::Pending => {
            claim_number(&mut delivery);
            mark_uncertain(&mut delivery, policy, "the app stopped while it may have been sent");
        }
        Event::AttemptsCounted(attempts) if state.is_waiting() => delivery.attempts = *attempts,
        Event::FaultConfirmed { failure, was_never_applied } if state == State::Pending => {
            move_to_review(&mut delivery, failure.clone());
            delivery.is_outcome_unknown &= !was_never_applied;
        }
        Event::UserAction(kind, signoff) => apply_user_action(&mut delivery, *kind, signoff, context.now)?,
        Event::ResendRequested if state == State::Synced => {
            if delivery.applied_by.is_some_and(|epoch| epoch != context.backend_epoch) {
                requeue(&mut delivery);
                delivery.is_outcome_unknown = false;
                // The values are the previous backend's ids.
                delivery.dependencies.parents.iter_mut().for_each(|parent| parent.value = None);
            }
        }
        Event::Exported if !is_settled && !is_held => {
            mark_uncertain(&mut delivery, policy, "it was exported, and another terminal may have uploaded it");
        }
        Event::Imported(progress) => import(&mut delivery, progress, policy),
        Event::ProgressLost { was_settled_by_user } => {
            let policy = if *was_settled_by_user { ResendPolicy::Manual } else { policy };
            mark_uncertain(&mut delivery, policy, "its progress was lost when the store was corrupted");
        }
        Event::StoreCopied if !is_settled && !is_held => {
            claim_number(&mut delivery);
            mark_uncertain(&mut delivery, policy, "this store is a copy, and the original may have uploaded it");
        }
        Event::BackendRestored if is_held || (is_settled && delivery.applied_by == Some(context.backend_epoch)) => {
            if !fault_point!("ignore_restored_receiver") {
                requeue(&mut delivery);
            }
        }
        Event::BackendChanged if !is_settled => leave_backend(&mut delivery, context.now),
        _ => {}
    }
    Ok(delivery)
}

/// The progress that a rescue file carries. A request in flight counts as one with an unknown outcome.
pub(crate) fn get_exported_progress(delivery: &Delivery) -> ExportedProgress {
    let mut delivery = delivery.clone();
    if delivery.state == State::InFlight {
        delivery.is_outcome_unknown = true;
        claim_number(&mut delivery);
    }
    let Delivery { state, is_outcome_unknown, number_ownership, round, hold_id, failure, sender, .. } = delivery;
    let review = failure.filter(|_| state == State::NeedsReview && hold_id.is_none());
    ExportedProgress { is_outcome_unknown, number_ownership, round, review, sender: sender.into_operator() }
}

fn complete(delivery: &mut Delivery, outcome: &DocumentOutcome, context: &TransitionContext) {
    delivery.hold_id = None;
    let reply = match outcome {
        DocumentOutcome::Applied { reply, .. } => {
            mark_applied(delivery, context);
            reply
        }
        DocumentOutcome::Duplicate { reply } if delivery.number_ownership == NumberOwnership::Claimed => {
            mark_applied(delivery, context);
            reply
        }
        DocumentOutcome::Duplicate { reply } => {
            // Either another terminal has this id, or the same action arrived by another path, such as an older app.
            let reason = "the backend says that it already has this document, which this terminal has not sent before";
            move_to_review(delivery, Failure::new(FailureClass::Conflict, reason));
            (delivery.number_ownership, delivery.is_outcome_unknown) = (NumberOwnership::Foreign, true);
            reply
        }
        DocumentOutcome::Rejected { failure, reply, covers_earlier_sends } => {
            let may_be_replayed = !covers_earlier_sends && delivery.round > 0 && *reply == delivery.reply;
            move_to_review(delivery, if may_be_replayed { add_replay_advice(failure) } else { failure.clone() });
            delivery.is_outcome_unknown &= !covers_earlier_sends;
            reply
        }
        DocumentOutcome::Held { failure, reply, hold_id } => {
            move_to_review(delivery, failure.clone());
            (delivery.hold_id, delivery.is_outcome_unknown) = (Some(hold_id.clone()), false);
            reply
        }
        DocumentOutcome::Failed(failure) => {
            return fail(delivery, failure.to_failure(), failure.may_be_applied, context.resend_policy);
        }
        DocumentOutcome::Skipped => return (delivery.state, delivery.failure) = (State::Pending, None),
    };
    if reply.is_some() {
        delivery.reply.clone_from(reply);
    }
}

/// A backend that stores results by `Idempotency-Key` repeats a rejection without evaluating the document again.
fn add_replay_advice(failure: &Failure) -> Failure {
    let advice = "same response as before the retry; if the backend replays stored results, use replace";
    Failure { class: failure.class, reason: format!("{} ({advice})", failure.reason) }
}

fn mark_applied(delivery: &mut Delivery, context: &TransitionContext) {
    if delivery.priority == Priority::Normal {
        (delivery.priority, delivery.sort_time, delivery.sort_index) = (Priority::Replay, 0, context.applied_index);
    }
    (delivery.applied_by, delivery.failure) = (Some(context.backend_epoch), None);
    settle(delivery, State::Synced, context.now);
}

/// A later failure that was not applied never cancels an earlier unknown outcome.
fn fail(delivery: &mut Delivery, failure: Failure, may_be_applied: bool, policy: ResendPolicy) {
    if may_be_applied {
        delivery.is_outcome_unknown = true;
        claim_number(delivery);
    }
    if policy.requires_review(may_be_applied) {
        move_to_review(delivery, Failure::new(failure.class, &format!("outcome unknown: {}", failure.reason)));
    } else {
        (delivery.state, delivery.failure) = (State::Pending, Some(failure));
    }
}

fn apply_user_action(
    delivery: &mut Delivery,
    kind: ActKind,
    signoff: &Signoff,
    now: RetentionTime,
) -> Result<(), Refusal> {
    match (kind, delivery.state) {
        // The attachments of a synced document are uploaded with its sender's credentials.
        (ActKind::SendFor, _) if delivery.settled_at.is_none() || delivery.dependencies.has_attachments => {
            delivery.sender = Principal::Operator(signoff.who.clone())
        }
        (ActKind::SendFor, _) | (_, State::Synced | State::Voided) => return Err(Refusal::Settled),
        (ActKind::VoidAttachment, _) => return Err(Refusal::NotInReview),
        (_, State::InFlight) => return Err(Refusal::InFlight),
        _ if delivery.hold_id.is_some() => return Err(Refusal::HeldByServer),
        (ActKind::Retry | ActKind::Confirm, State::Pending) => return Err(Refusal::NotInReview),
        (ActKind::Confirm, _) if delivery.is_certainly_unsent() => return Err(Refusal::NeverSent),
        (ActKind::Void | ActKind::Replace, _) if delivery.is_outcome_unknown && !signoff.not_on_server => {
            return Err(Refusal::MayBeOnServer);
        }
        (ActKind::Retry, _) => {
            (delivery.state, delivery.attempts, delivery.round) = (State::Pending, 0, delivery.round + 1)
        }
        (ActKind::Confirm | ActKind::Void | ActKind::Replace, _) => {
            delivery.applied_by = None;
            settle(delivery, if kind == ActKind::Confirm { State::Synced } else { State::Voided }, now);
        }
    }
    Ok(())
}

/// Both terminals can now send the document. On a non-idempotent route only the importer does so automatically, and
/// only if the exporter had certainly not sent it.
fn import(delivery: &mut Delivery, progress: &ExportedProgress, policy: ResendPolicy) {
    (delivery.round, delivery.number_ownership) = (progress.round, progress.number_ownership);
    if let Some(sender) = &progress.sender {
        delivery.sender = Principal::Operator(sender.clone());
    }
    if let Some(failure) = &progress.review {
        move_to_review(delivery, failure.clone());
    }
    let policy = if progress.is_outcome_unknown { policy } else { ResendPolicy::Automatic };
    mark_uncertain(delivery, policy, "the terminal that exported it may have uploaded it");
}

/// What the previous backend has applied, or may have, goes to another only on a user's request.
fn leave_backend(delivery: &mut Delivery, now: RetentionTime) {
    let was_held = delivery.hold_id.take().is_some();
    if delivery.applied_by.is_some() {
        delivery.failure = None;
        settle(delivery, State::Synced, now);
    } else if was_held || (delivery.state == State::Pending && delivery.is_outcome_unknown) {
        delivery.state = State::Pending;
        mark_uncertain(
            delivery,
            ResendPolicy::Manual,
            "it was sent to the previous backend, which may have applied it",
        );
    }
}

/// Records that the document may have taken effect other than through a request of this uploader.
fn mark_uncertain(delivery: &mut Delivery, policy: ResendPolicy, cause: &str) {
    delivery.is_outcome_unknown = true;
    if delivery.state == State::Pending && policy.requires_review(true) {
        move_to_review(delivery, Failure::new(FailureClass::Conflict, &format!("outcome unknown: {cause}")));
    }
}

/// Makes the references to `old_seq` wait for a value from `new_seq`.
fn relink_parent(delivery: &mut Delivery, old_seq: Seq, new_seq: Seq) {
    for parent in delivery.dependencies.parents.iter_mut().filter(|parent| parent.seq == Some(old_seq)) {
        *parent = Parent { seq: Some(new_seq), value: None };
        delivery.dependencies.is_unresolved = true;
    }
}

fn claim_number(delivery: &mut Delivery) {
    if delivery.number_ownership == NumberOwnership::Unclaimed {
        delivery.number_ownership = NumberOwnership::Claimed;
    }
}

fn requeue(delivery: &mut Delivery) {
    (delivery.state, delivery.is_outcome_unknown, delivery.attempts) = (State::Pending, true, 0);
    (delivery.hold_id, delivery.failure, delivery.settled_at) = (None, None, None);
    // A parent that is applied again may get another id.
    delivery.dependencies.is_unresolved = !delivery.dependencies.parents.is_empty();
}

fn move_to_review(delivery: &mut Delivery, failure: Failure) {
    (delivery.state, delivery.failure) = (State::NeedsReview, Some(failure));
}

fn settle(delivery: &mut Delivery, state: State, now: RetentionTime) {
    (delivery.state, delivery.settled_at, delivery.is_outcome_unknown) = (state, Some(now), false);
}

#[cfg(test)]
mod tests;
