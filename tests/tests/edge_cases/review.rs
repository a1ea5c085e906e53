//! Documents that wait for a decision, on the receiver or on the terminal.

use serde_json::json;
use stowline::{Error, Language, Refusal, Signoff, State, Submission};
use stowline_server::{Decision, Resolution, Table, UTF_8};
use stowline_tests::*;

fn create_rest_terminal() -> VirtualTerminal {
    let reply = json!({ "codeAt": "/code", "messageAt": "/msg", "ok": [0], "duplicate": [1001] });
    VirtualTerminal::new(&make_rest_patch(true, reply))
}

#[test]
fn uploader_with_1001_holds_fetches_decisions_on_newest_and_oldest() {
    let mut terminal = VirtualTerminal::new(&json!({}));
    terminal
        .receiver
        .call(async |receiver| receiver.import(Table::Items, b"sku,name,price,qty\nA-1,Bolt,2,1", UTF_8).await);
    let issue = Submission::new("stock.issue", r#"{"lines": [{"sku": "A-1", "qty": 5}]}"#);
    let numbers = submit_all(&terminal.stowline, vec![issue; 1001]);
    terminal.run(60);
    assert_eq!(terminal.stowline.summary().unwrap().held, 1001);
    let holds = terminal.receiver.call(async |receiver| receiver.holds().await);

    for number in [&numbers[1000], &numbers[0]] {
        let hold = holds.iter().find(|hold| hold.doc_no == *number).unwrap();
        let decision = Decision { resolution: Resolution::Discrepancy, by: "lead".into(), reason: "counted".into() };
        terminal.receiver.call(async |receiver| receiver.decide(&hold.hold_id, &decision).await);
        terminal.run(600);
        assert_eq!(terminal.stowline.document(&number.parse().unwrap()).unwrap().unwrap().state, State::Synced);
    }
    assert_eq!(terminal.stowline.summary().unwrap().held, 999);
}

#[test]
fn duplicate_response_to_first_send_is_shown_as_possibly_applied_and_guards_replace() {
    let mut terminal = create_rest_terminal();
    let doc_no = terminal.stowline.submit(make_note(0)).unwrap().doc_no;
    let signoff = Signoff::new("lead", "sent by the previous app");
    // A retry gets the same response, which still does not confirm the document.
    for _ in 0..2 {
        terminal.run_with(60, |_, _| json_reply(json!({ "code": 1001 })));

        let document = terminal.stowline.document(&doc_no).unwrap().unwrap();
        assert_eq!((document.state, document.in_doubt), (State::NeedsReview, true));
        let sentence = terminal.stowline.config().wording(Language::English).sentence(&document);
        assert!(sentence.starts_with("It may or may not have arrived"), "{sentence}");
        let refused = Some(Error::Refused { doc_no: doc_no.clone(), refusal: Refusal::MayBeOnServer });
        assert_eq!(terminal.stowline.replace(&doc_no, "{}".into(), None, &signoff).err(), refused);
        assert_eq!(terminal.stowline.void(&doc_no, &signoff).err(), refused);
        terminal.stowline.retry(&doc_no, &signoff).unwrap();
    }
    terminal.stowline.replace(&doc_no, "{}".into(), None, &signoff.not_on_server()).unwrap();
}

#[test]
fn retry_with_replayed_rejection_advises_replace_which_succeeds() {
    let mut terminal = create_rest_terminal();
    let (doc_no, signoff) = (terminal.stowline.submit(make_note(0)).unwrap().doc_no, Signoff::new("lead", "restocked"));
    let run_with_stored_rejection = |terminal: &mut VirtualTerminal| {
        terminal.run_with(60, |request, _| {
            let is_stored = request.doc_numbers() == [doc_no.to_string()];
            json_reply(if is_stored { json!({ "code": 7, "msg": "out of stock" }) } else { json!({ "code": 0 }) })
        });
        terminal.stowline.document(&doc_no).unwrap().unwrap().failure.map(|failure| failure.reason).unwrap_or_default()
    };
    assert!(!run_with_stored_rejection(&mut terminal).contains("replace"));

    terminal.stowline.retry(&doc_no, &signoff).unwrap();
    let reason = run_with_stored_rejection(&mut terminal);
    assert!(reason.contains("out of stock") && reason.contains("use replace"), "{reason}");

    terminal.stowline.replace(&doc_no, make_note(0).payload, None, &signoff).unwrap();
    run_with_stored_rejection(&mut terminal);
    assert_eq!(get_states(&terminal.stowline), [State::Voided, State::Synced]);
}
