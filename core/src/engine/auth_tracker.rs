//! Refused credentials: one refresh, then a pause for that principal alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fastrand::Rng;

use crate::{
    config::{Backoff, Config},
    model::{PauseChange, Principal, Uptime},
};

#[derive(Default)]
struct AuthState {
    /// Since the backend last accepted this principal.
    refusal_count: u32,
    /// How often the app has been asked for other credentials since then.
    question_count: u32,
    /// The digest of the refused headers. `None` if the app supplied none.
    refused_digest: Option<String>,
    is_refusal_unreported: bool,
    pause: Option<Pause>,
    /// The pause is unconfirmed, and no attachment has been tried during it.
    has_attachment_trial: bool,
}

#[derive(Clone, Copy)]
struct Pause {
    /// When to ask the app whether it has other credentials.
    ask_at: Uptime,
    /// When to try the same credentials again, in case the backend was wrong to refuse them.
    ends_at: Uptime,
}

pub(super) struct AuthTracker {
    backoff: Backoff,
    flush_interval: Duration,
    states: BTreeMap<Principal, AuthState>,
    /// The paused principals, by `ask_at`.
    questions: BTreeSet<(Uptime, Principal)>,
    /// Paused principals of whom only one document was refused, so that the document may be the cause.
    unconfirmed: BTreeSet<Principal>,
    pause_changes: Vec<PauseChange>,
}

impl AuthTracker {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            backoff: config.queue.backoff,
            flush_interval: config.queue.get_flush_interval(),
            states: BTreeMap::new(),
            questions: BTreeSet::new(),
            unconfirmed: BTreeSet::new(),
            pause_changes: Vec::new(),
        }
    }

    pub(super) fn is_paused(&self, principal: &Principal) -> bool {
        self.states.get(principal).is_some_and(|state| state.pause.is_some())
    }

    /// An attachment can show that the credentials are valid, and its document may be the only possible control.
    pub(super) fn allows_attachment(&self, principal: &Principal) -> bool {
        self.states.get(principal).is_none_or(|state| state.pause.is_none() || state.has_attachment_trial)
    }

    pub(super) fn record_attachment_trial(&mut self, principal: &Principal) {
        if let Some(state) = self.states.get_mut(principal) {
            state.has_attachment_trial = false;
        }
    }

    /// Whose credentials to ask the app for next, and when.
    pub(super) fn get_next_question(&self) -> Option<(&Principal, Uptime)> {
        self.questions.first().map(|(ask_at, principal)| (principal, *ask_at))
    }

    pub(super) fn take_pause_changes(&mut self) -> Vec<PauseChange> {
        std::mem::take(&mut self.pause_changes)
    }

    pub(super) fn take_refusal(&mut self, principal: &Principal) -> bool {
        self.states.get_mut(principal).is_some_and(|state| std::mem::take(&mut state.is_refusal_unreported))
    }

    /// The backend refused the headers with `digest`, or the app supplied none. True if this is the first refusal.
    pub(super) fn record_refusal(&mut self, principal: &Principal, digest: Option<String>) -> bool {
        let state = self.states.entry(principal.clone()).or_default();
        state.refusal_count = state.refusal_count.saturating_add(1);
        if digest.is_some() && digest != state.refused_digest {
            (state.refused_digest, state.is_refusal_unreported) = (digest, true);
        }
        state.refusal_count == 1
    }

    pub(super) fn record_acceptance(&mut self, principal: &Principal) {
        self.resume(principal);
        self.states.remove(principal);
    }

    /// Pauses `principal` or, if it is paused, postpones the next question.
    pub(super) fn pause(&mut self, principal: &Principal, is_confirmed: bool, now: Uptime, rng: &mut Rng) {
        let state = self.states.entry(principal.clone()).or_default();
        let ask_at = now + self.backoff.draw_delay(state.question_count, rng).min(self.flush_interval);
        let ends_at = match state.pause {
            Some(pause) => {
                self.questions.remove(&(pause.ask_at, principal.clone()));
                pause.ends_at
            }
            None => {
                self.pause_changes.push(PauseChange::Paused(principal.clone()));
                state.has_attachment_trial = !is_confirmed;
                self.unconfirmed.extend((!is_confirmed).then(|| principal.clone()));
                now + self.backoff.get_max_pause()
            }
        };
        state.pause = Some(Pause { ask_at, ends_at });
        state.question_count = state.question_count.saturating_add(1);
        state.is_refusal_unreported = state.refused_digest.is_some();
        self.questions.insert((ask_at, principal.clone()));
    }

    /// The app, asked during a pause, offers the headers with `digest`.
    pub(super) fn handle_offer(&mut self, principal: &Principal, digest: String, now: Uptime, rng: &mut Rng) {
        let Some(AuthState { pause: Some(pause), refused_digest, .. }) = self.states.get(principal) else { return };
        if now >= pause.ends_at || *refused_digest != Some(digest) {
            self.resume(principal);
        } else {
            self.pause(principal, true, now, rng);
        }
    }

    /// A new document can show whether the credentials or the refused document were at fault.
    pub(super) fn resume_unconfirmed(&mut self) {
        while let Some(principal) = self.unconfirmed.pop_first() {
            self.resume(&principal);
        }
    }

    pub(super) fn resume_all(&mut self) {
        let paused = std::mem::take(&mut self.questions).into_iter();
        self.pause_changes.extend(paused.map(|(_, principal)| PauseChange::Resumed(principal)));
        self.states.clear();
        self.unconfirmed.clear();
    }

    fn resume(&mut self, principal: &Principal) {
        if let Some(pause) = self.states.get_mut(principal).and_then(|state| state.pause.take()) {
            self.questions.remove(&(pause.ask_at, principal.clone()));
            self.unconfirmed.remove(principal);
            self.pause_changes.push(PauseChange::Resumed(principal.clone()));
        }
    }
}

#[cfg(test)]
mod tests;
