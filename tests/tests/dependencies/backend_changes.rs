//! Values from a backend that has since been replaced or restored.

use serde_json::json;
use stowline::{
    Options, Reference, State, Stowline, Submission,
    simulation::{self, Uploader},
};
use stowline_tests::*;

use crate::{Files, build_rest_config, build_signoff, run_rest};

/// Submits an order, and a line that takes the value at `from` in its response.
fn submit_order_and_line(stowline: &Stowline, from: &str) {
    let order = stowline.submit(Submission::new("order", "{}")).unwrap().doc_no;
    let line = Submission::new("line", r#"{"orderId": null}"#);
    stowline.submit(line.reference(Reference::new("/orderId", order, from))).unwrap();
}

fn reopen_with_other_backend(terminal: &mut VirtualTerminal) {
    terminal.stowline.close();
    let patch = build_rest_config(json!({ "url": "https://other.example.com" }));
    let config = parse_config(&merge_json(patch, &json!({ "terminalId": "WH0007" })));
    terminal.stowline = Stowline::open(terminal.store(), config, simulation::configure(Options::default(), 1)).unwrap();
    terminal.uploader = Uploader::attach(&terminal.stowline, 1, terminal.now).unwrap();
}

#[test]
fn child_goes_to_review_after_a_change_of_backend_and_takes_the_value_of_a_resent_parent() {
    let mut terminal = VirtualTerminal::new(&build_rest_config(json!({})));
    submit_order_and_line(&terminal.stowline, "/data");
    let build_reply = |id: u32| json_reply(json!({ "code": 200, "data": id }));
    run_rest(&mut terminal, 1, |request| if request.path() == "/orders" { build_reply(1) } else { Reply::Refuse });

    reopen_with_other_backend(&mut terminal);
    run_rest(&mut terminal, 5, |_| build_reply(2));
    assert_eq!(get_states(&terminal.stowline), [State::Synced, State::NeedsReview]);

    assert_eq!(terminal.stowline.resend_history(&build_signoff()), Ok(1));
    assert_eq!(terminal.stowline.retry_all(&build_signoff()), Ok(1));
    run_rest(&mut terminal, 5, |_| build_reply(2));
    assert_eq!(terminal.requests.last().unwrap().1.path(), "/orders/2/lines");
}

#[test]
fn file_that_went_ahead_of_its_document_is_uploaded_again_after_a_change_of_backend() {
    let (mut terminal, files) = (VirtualTerminal::new(&build_rest_config(json!({}))), Files::new());
    terminal.stowline.submit(Submission::new("note", r#"{"photo": null}"#).attach(files.create("photo", 10))).unwrap();
    let build_reply = |url: &str| json_reply(json!({ "code": 200, "url": url }));
    run_rest(&mut terminal, 1, |request| if request.path() == "/notes" { Reply::Refuse } else { build_reply("old") });

    reopen_with_other_backend(&mut terminal);
    run_rest(&mut terminal, 5, |_| build_reply("new"));
    assert_eq!(terminal.requests.last().unwrap().1.json()["photo"], "new");
}

#[test]
fn unsent_child_takes_the_new_value_of_a_parent_that_a_restored_receiver_applies_again() {
    let mut terminal = VirtualTerminal::new(&json!({}));
    let backup = terminal.receiver.backup();
    submit_order_and_line(&terminal.stowline, "/id");
    let respond_with_id = |request: &Request, receiver: &TestReceiver, id: u32| {
        receiver.handle(request).with_edited_json(|reply| {
            for verdict in reply["verdicts"].as_array_mut().into_iter().flatten() {
                verdict["result"] = json!({ "id": id });
            }
        })
    };
    terminal.run_with_uploads(1, |request, receiver| {
        if request.text().contains("orderId") { Reply::Refuse } else { respond_with_id(request, receiver, 1) }
    });
    assert_eq!(get_states(&terminal.stowline), [State::Synced, State::Pending]);

    terminal.receiver.restore(&backup);
    terminal.run_with_uploads(30, |request, receiver| respond_with_id(request, receiver, 2));
    let payloads: Vec<_> = terminal.receiver.feed().into_iter().map(|entry| entry.payload).collect();
    assert_eq!(payloads, ["{}", r#"{"orderId": 2}"#]);
}
