//! Every HTTP status from 100 to 599, under the default config. The soak gives each status every combination of the
//! other parameters; a normal run does so for the common statuses, and gives each of the others one.

use std::collections::HashSet;

use serde_json::json;
use stowline::{Document, State};
use stowline_tests::*;

const COMMON_STATUSES: [u16; 14] = [200, 302, 400, 401, 403, 404, 408, 409, 413, 422, 429, 500, 502, 503];

const DOCUMENT_COUNT: usize = 3;
const OUTAGE_SECONDS: u64 = 900;
const MAX_RECOVERY_MINUTES: u32 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protocol {
    Batch,
    IdempotentRest,
    NonIdempotentRest,
}

/// Which requests get the status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scope {
    FirstDocument,
    AllUploads,
    AllRequests,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    status: u16,
    protocol: Protocol,
    scope: Scope,
    is_after_effect: bool,
}

struct Backend {
    case: Case,
    first_number: String,
    is_failing: bool,
    /// With `rest`, the number of each effect.
    effects: Vec<String>,
}

impl Backend {
    fn handle(&mut self, request: &Request, receiver: &TestReceiver) -> Reply {
        let is_in_scope = match self.case.scope {
            Scope::FirstDocument => request.doc_numbers().contains(&self.first_number),
            Scope::AllUploads => !request.is_probe(),
            Scope::AllRequests => true,
        };
        if !(self.is_failing && is_in_scope) {
            return self.apply(request, receiver);
        }
        if self.case.is_after_effect {
            self.apply(request, receiver);
        }
        status_reply(self.case.status, "")
    }

    fn apply(&mut self, request: &Request, receiver: &TestReceiver) -> Reply {
        if self.case.protocol == Protocol::Batch {
            return receiver.handle(request);
        }
        let Some(number) = request.doc_numbers().pop() else { return status_reply(404, "") };
        if self.case.protocol == Protocol::NonIdempotentRest || !self.effects.contains(&number) {
            self.effects.push(number);
        }
        json_reply(json!({ "code": 0 }))
    }
}

fn list_cases(protocol: Protocol) -> Vec<Case> {
    let is_exhaustive = crate::get_iteration_count(0, 1) == 1;
    let mut cases = Vec::new();
    for status in 100..600 {
        let scopes = [Scope::FirstDocument, Scope::AllUploads, Scope::AllRequests].into_iter();
        for (index, (scope, is_after_effect)) in scopes.flat_map(|scope| [(scope, false), (scope, true)]).enumerate() {
            let is_sampled = usize::from(status) % 18 == protocol as usize * 6 + index;
            if is_exhaustive || is_sampled || COMMON_STATUSES.contains(&status) {
                cases.push(Case { status, protocol, scope, is_after_effect });
            }
        }
    }
    cases
}

fn run_case(case: Case) {
    let is_idempotent = case.protocol != Protocol::NonIdempotentRest;
    let rest = make_rest_patch(is_idempotent, json!({ "codeAt": "/code", "ok": [0] }));
    let mut terminal = VirtualTerminal::new(&if case.protocol == Protocol::Batch { json!({}) } else { rest });
    let first_number = submit_notes(&terminal.stowline, 0..DOCUMENT_COUNT).remove(0);
    let mut backend = Backend { case, first_number, is_failing: true, effects: Vec::new() };

    if case.scope != Scope::FirstDocument {
        terminal.run_with(OUTAGE_SECONDS, |request, receiver| backend.handle(request, receiver));
        assert!(
            get_states(&terminal.stowline).iter().all(|state| *state != State::Synced),
            "{case:?}: synced in an outage"
        );
        backend.is_failing = false;
    }
    for _ in 0..MAX_RECOVERY_MINUTES {
        terminal.run_with(60, |request, receiver| backend.handle(request, receiver));
    }

    let effects = if case.protocol == Protocol::Batch { terminal.receiver.applied_numbers() } else { backend.effects };
    assert_eq!(effects.iter().collect::<HashSet<_>>().len(), effects.len(), "{case:?}: a second effect");
    for (index, Document { doc_no, state, in_doubt, .. }) in list_documents(&terminal.stowline).into_iter().enumerate()
    {
        let is_applied = effects.contains(&doc_no.to_string());
        let is_expected = match state {
            State::Synced => is_applied && (case.scope != Scope::FirstDocument || index > 0),
            State::NeedsReview if case.scope == Scope::FirstDocument => index == 0 && (is_idempotent || in_doubt),
            State::NeedsReview => !is_idempotent && in_doubt,
            _ => false,
        };
        assert!(is_expected, "{case:?}: document {index} is {state}, is_applied {is_applied}, in_doubt {in_doubt}");
    }
}

fn run_cases(protocol: Protocol) {
    let cases = list_cases(protocol);
    let failed_count = cases.iter().filter(|&&case| std::panic::catch_unwind(|| run_case(case)).is_err()).count();
    assert_eq!(failed_count, 0, "of {} cases", cases.len());
}

#[test]
fn batch_with_any_status_has_one_effect_and_isolates_only_the_failing_document() {
    run_cases(Protocol::Batch);
}

#[test]
fn idempotent_rest_with_any_status_has_one_effect_and_isolates_only_the_failing_document() {
    run_cases(Protocol::IdempotentRest);
}

#[test]
fn non_idempotent_rest_with_any_status_has_at_most_one_effect() {
    run_cases(Protocol::NonIdempotentRest);
}
