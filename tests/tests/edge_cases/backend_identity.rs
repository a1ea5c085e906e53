//! A terminal whose config is changed to another backend, or to another URL of the same one.

use serde_json::{Value, json};
use stowline::{Shift, Signoff, State, Stowline, Warning};
use stowline_tests::*;

/// Opens the store of `home` with the URL and the token of `backend`.
fn open_with_backend(home: &TestSite, backend: &TestSite) -> Stowline {
    home.open_with("store", &json!({ "backend": { "url": backend.server.url() } }), backend.options())
}

fn upload_notes(stowline: &Stowline, ids: std::ops::Range<usize>) -> Vec<String> {
    let numbers = submit_notes(stowline, ids);
    drain(stowline);
    numbers
}

fn make_rest_patch_for(backend: &MockHttpServer) -> Value {
    merge_json(make_rest_patch(true, "httpStatus"), &json!({ "backend": { "url": backend.url() } }))
}

#[test]
fn drain_after_move_to_another_receiver_uploads_only_new_documents() {
    let (staging, production) = (TestSite::default(), TestSite::default());
    upload_notes(&open_with_backend(&staging, &staging), 0..100);

    let moved = open_with_backend(&staging, &production);
    let new_numbers = upload_notes(&moved, 100..101);

    assert_eq!(production.receiver.applied_numbers(), new_numbers);
    assert_eq!(moved.summary().unwrap().warnings, []);
    let handover = pollster::block_on(moved.handover(Shift::default(), TEST_TIMEOUT)).unwrap();
    assert_eq!((handover.on_server, handover.is_complete()), (1, true));
}

#[test]
fn resend_history_after_move_uploads_each_earlier_document_once() {
    let (staging, production, signoff) = (TestSite::default(), TestSite::default(), Signoff::new("lead", "migration"));
    let history = upload_notes(&open_with_backend(&staging, &staging), 0..20);
    let moved = open_with_backend(&staging, &production);
    let new_numbers = upload_notes(&moved, 20..21);

    assert_eq!(moved.resend_history(&signoff), Ok(20));
    drain(&moved);

    assert_eq!(production.receiver.applied_numbers(), [new_numbers, history].concat());
    assert_eq!(moved.resend_history(&signoff), Ok(0));
}

#[test]
fn resend_history_as_first_call_after_move_uploads_earlier_documents() {
    let (staging, production) = (TestSite::default(), TestSite::default());
    let history = upload_notes(&open_with_backend(&staging, &staging), 0..5);
    let cli = staging.cli(&json!({ "backend": { "url": production.server.url() } }));
    let cli = Cli { token: production.token.clone(), ..cli };

    cli.run("resend-history --who lead --why migration", "").assert_success();
    cli.run("sync", "").assert_success();

    assert_eq!(production.receiver.applied_numbers(), history);
}

#[test]
fn drain_after_restore_of_second_receiver_resends_only_its_own_history() {
    let (staging, production) = (TestSite::default(), TestSite::default());
    upload_notes(&open_with_backend(&staging, &staging), 0..10);
    let (moved, backup) = (open_with_backend(&staging, &production), production.receiver.backup());
    let new_numbers = upload_notes(&moved, 10..13);

    production.receiver.restore(&backup);
    drain(&moved);

    assert_eq!(production.receiver.applied_numbers(), new_numbers);
}

#[test]
fn drain_after_restored_receiver_gets_new_url_resends_history() {
    let site = TestSite::default();
    let backup = site.receiver.backup();
    let history = upload_notes(&open_with_backend(&site, &site), 0..10);
    site.receiver.restore(&backup);
    let receiver = site.receiver.clone();
    let new_address = MockHttpServer::start(move |request| receiver.handle(request));

    drain(&site.open("store", &json!({ "backend": { "url": new_address.url() } })));

    assert_eq!(site.receiver.applied_numbers(), history);
}

#[test]
fn drain_with_new_database_at_same_url_warns_and_resends_nothing() {
    let (site, replacement) = (TestSite::default(), TestSite::default());
    upload_notes(&open_with_backend(&site, &site), 0..10);
    let receiver = replacement.receiver.clone();
    site.server.set_handler(move |request| receiver.handle(request));

    let stowline = site.open_with("store", &json!({}), replacement.options());
    let new_numbers = upload_notes(&stowline, 10..11);

    assert_eq!(replacement.receiver.applied_numbers(), new_numbers);
    assert_eq!(stowline.summary().unwrap().warnings, [Warning::HistoryLost { documents: 10 }]);
}

#[test]
fn drain_after_move_sends_document_with_lost_response_to_review() {
    for has_earlier_upload in [false, true] {
        let (staging, production) = (TestSite::default(), TestSite::default());
        let stowline = open_with_backend(&staging, &staging);
        let history = upload_notes(&stowline, 0..usize::from(has_earlier_upload));
        staging.intercept_uploads(|request, receiver| {
            receiver.handle(request);
            Reply::Hang
        });
        submit_notes(&stowline, 1..2);
        wait_until(|| staging.receiver.applied_numbers().len() > history.len());
        drop(stowline);

        let moved = open_with_backend(&staging, &production);
        drain(&moved);

        assert_eq!(production.receiver.applied_numbers(), [""; 0], "has_earlier_upload: {has_earlier_upload}");
        assert_eq!(get_states(&moved).last(), Some(&State::NeedsReview));
    }
}

#[test]
fn drain_after_move_to_another_rest_backend_resends_history_only_on_request() {
    let site = TestSite::default();
    let [staging, production] = [(); 2].map(|()| MockHttpServer::start(|_| status_reply(204, "")));
    let get_uploaded_numbers = || production.uploads().iter().flat_map(Request::doc_numbers).collect::<Vec<_>>();
    let history = upload_notes(&site.open("store", &make_rest_patch_for(&staging)), 0..3);

    let moved = site.open("store", &make_rest_patch_for(&production));
    let new_numbers = upload_notes(&moved, 3..4);
    assert_eq!(get_uploaded_numbers(), new_numbers);

    assert_eq!(moved.resend_history(&Signoff::new("lead", "migration")), Ok(3));
    drain(&moved);
    assert_eq!(get_uploaded_numbers(), [new_numbers, history].concat());
}
