//! Documents that are submitted while online, and are not sent before the app stops.

use std::time::Duration;

use serde_json::{Value, json};
use stowline::{Options, Stowline};
use stowline_tests::*;

/// A terminal that has uploaded one document, and has stored `count` more that its uploader has not seen yet.
fn submit_while_online(patch: &Value, count: usize) -> VirtualTerminal {
    let mut terminal = VirtualTerminal::new(patch);
    submit_notes(&terminal.stowline, 0..1);
    terminal.run_with(1, |request, receiver| {
        if request.path().starts_with("/v1/") { receiver.handle(request) } else { json_reply(json!({ "code": 0 })) }
    });
    submit_notes(&terminal.stowline, 1..1 + count);
    terminal
}

/// Opens the terminal's store once more, and returns the sequences of the documents in doubt.
fn list_in_doubt(terminal: &VirtualTerminal) -> Vec<i64> {
    let config = terminal.stowline.config().clone();
    let stowline = Stowline::open(terminal.store(), config, Options::default().without_uploader()).unwrap();
    let documents = list_documents(&stowline);
    documents.iter().filter(|document| document.in_doubt).map(|document| document.seq).collect()
}

#[test]
fn open_puts_at_most_eight_preclaimed_documents_in_doubt_and_only_if_no_other_handle_is_open() {
    for (count, expected) in [(0, 0..0), (1, 2..3), (20, 14..22)] {
        let terminal = submit_while_online(&json!({}), count);
        assert_eq!(list_in_doubt(&terminal), [0; 0]);
        terminal.stowline.close();
        assert_eq!(list_in_doubt(&terminal), Vec::from_iter(expected));
    }
}

#[test]
fn open_puts_no_document_in_doubt_that_was_waiting_for_the_link() {
    let mut terminal = submit_while_online(&json!({}), 1);
    terminal.now += Duration::from_secs(60);
    terminal.run_with(10, |_, _| Reply::Refuse);
    submit_notes(&terminal.stowline, 2..3);
    terminal.stowline.close();
    assert_eq!(list_in_doubt(&terminal), [0; 0]);
}

#[test]
fn open_puts_no_unsent_document_for_an_existing_backend_in_doubt() {
    for is_idempotent in [true, false] {
        let terminal = submit_while_online(&make_rest_patch(is_idempotent, "yudao"), 1);
        terminal.stowline.close();
        assert_eq!(list_in_doubt(&terminal), [0; 0]);
    }
}
