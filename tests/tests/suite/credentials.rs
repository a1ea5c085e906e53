//! Token expiry, per-operator credentials and failing credentials callbacks.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use parking_lot::Mutex;
use pollster::block_on;
use serde_json::json;
use stowline::{
    CredentialsRequest, Drained, FixedCredentials, Headers, Options, Signoff, State, Warning, simulation::Step,
};
use stowline_tests::*;

use crate::empty_patch;

/// The terminal's bearer token, and an `X-User` header with the requested operator.
fn make_headers(token: &str, request: &CredentialsRequest) -> Headers {
    let mut headers = FixedCredentials::bearer(token).0;
    headers.push(("X-User".into(), request.operator.clone().unwrap_or_default()));
    headers
}

fn make_per_operator_options(site: &TestSite) -> Options {
    let token = site.token.clone();
    Options::default().credentials(move |request| std::future::ready(Ok(make_headers(&token, &request))))
}

#[test]
fn upload_with_several_operators_uses_each_operators_credentials() {
    let site = TestSite::default();
    let operators = ["a", "a", "b", "a"];
    let numbers =
        submit_all(&site.open_offline("store", &empty_patch()), operators.map(|name| make_note(0).operator(name)));
    drain(&site.open_with("store", &empty_patch(), make_per_operator_options(&site)));
    let uploads = site.server.uploads();
    let sent: Vec<_> =
        uploads.iter().map(|upload| (upload.header("x-user").unwrap(), upload.doc_numbers().len())).collect();
    assert_eq!((sent, site.receiver.applied_numbers()), (vec![("a", 2), ("b", 1), ("a", 1)], numbers));
}

#[test]
fn handover_with_empty_queue_uses_operators_credentials() {
    let site = TestSite::default();
    let token = site.token.clone();
    let signed_in_only = move |request: CredentialsRequest| {
        std::future::ready(request.operator.is_some().then(|| make_headers(&token, &request)).ok_or("nobody".into()))
    };
    let stowline = site.open_with("store", &empty_patch(), Options::default().credentials(signed_in_only));
    submit_all(&stowline, [make_note(1).operator("a")]);
    wait_until(|| get_states(&stowline) == [State::Synced]);
    let shift = stowline::Shift { operator: Some("a".into()), since: None };
    assert!(pollster::block_on(stowline.handover(shift, TEST_TIMEOUT)).unwrap().is_complete());
}

#[test]
fn refused_operator_is_paused_alone_until_send_for() {
    let site = TestSite::default();
    site.intercept_uploads(|request, receiver| match request.header("x-user") {
        Some("left") => status_reply(401, ""),
        _ => receiver.handle(request),
    });
    let stowline = site.open_with("store", &empty_patch(), make_per_operator_options(&site));
    let (note_of_left, note_of_b) = (make_note(0).operator("left"), make_note(1).operator("b"));
    let numbers =
        submit_all(&stowline, [note_of_left.order_keys(["k"]), note_of_b.clone().order_keys(["k"]), note_of_b]);
    assert_eq!(block_on(stowline.drain(TEST_TIMEOUT)), Ok(Drained::CredentialsRefused));
    assert_eq!(get_states(&stowline), [State::Pending, State::Pending, State::Synced]);
    assert_eq!(stowline.summary().unwrap().warnings, [Warning::CredentialsRefused { operator: Some("left".into()) }]);

    assert_eq!(stowline.send_for("left", &Signoff::new("supervisor", "has left")), Ok(1));
    drain(&stowline);
    let sent_for = site.server.uploads().into_iter().rfind(|upload| upload.doc_numbers() == numbers[..1]).unwrap();
    assert_eq!(sent_for.header("x-user"), Some("supervisor"));
    assert_eq!(site.receiver.feed()[1].operator.as_deref(), Some("left"));
    assert_eq!(stowline.summary().unwrap().warnings, []);
}

#[test]
fn upload_with_expired_token_refreshes_once_and_passes_request_to_callback() {
    let site = TestSite::default();
    let (token, callback_calls) = (site.token.clone(), Arc::new(Mutex::new(Vec::<CredentialsRequest>::new())));
    let log = callback_calls.clone();
    let options = Options::default().credentials(move |request: CredentialsRequest| {
        log.lock().push(request.clone());
        let has_refreshed = log.lock().iter().any(|request| request.refused);
        std::future::ready(Ok(make_headers(if has_refreshed { &token } else { "expired" }, &request)))
    });
    let stowline = site.open_with("store", &empty_patch(), options);
    submit_notes(&stowline, 0..20);
    wait_until(|| stowline.summary().unwrap().synced == 20);

    let (callback_calls, upload) = (callback_calls.lock(), site.server.uploads().remove(0));
    assert_eq!(callback_calls.iter().map(|request| request.refused).collect::<Vec<_>>(), [false, true, false]);
    let url = format!("{}/v1/documents", site.server.url());
    assert_eq!(
        (&*callback_calls[2].method, &callback_calls[2].url, &callback_calls[2].body),
        ("POST", &url, upload.0.body())
    );
}

#[test]
fn repeated_refusal_sends_two_requests_and_resumes_on_new_token() {
    let site = TestSite::default();
    let (token, callback_calls) = (Arc::new(Mutex::new("wrong".to_owned())), Arc::new(AtomicUsize::new(0)));
    let (current, count) = (token.clone(), callback_calls.clone());
    let options = Options::default().credentials(move |request| {
        count.fetch_add(1, SeqCst);
        std::future::ready(Ok(make_headers(&current.lock(), &request)))
    });
    let stowline = site.open_with("store", &empty_patch(), options);
    let mut numbers = Vec::new();
    wait_until(|| {
        numbers.extend(submit_notes(&stowline, 0..1));
        callback_calls.load(SeqCst) > 10
    });
    assert_eq!(site.server.requests().len(), 2);

    token.lock().clone_from(&site.token);
    wait_until(|| stowline.summary().unwrap().waiting() == 0);
    assert_eq!(site.receiver.applied_numbers(), numbers);
}

#[test]
fn upload_with_failing_panicking_or_hanging_callback_loses_nothing() {
    let site = TestSite::default();
    let (token, calls) = (site.token.clone(), AtomicUsize::new(0));
    let options = Options::default().credentials(move |request| {
        let (planned, headers) = (calls.fetch_add(1, SeqCst), make_headers(&token, &request));
        async move {
            match planned {
                0 => Err("secret-token expired".into()),
                1 => panic!("the app's bug"),
                2 => std::future::pending().await,
                3 => Ok(vec![("Authorization".into(), "Bearer x\r\nX-Evil: 1".into())]),
                _ => Ok(headers),
            }
        }
    });
    let stowline = site.open_with("store", &json!({ "submit": { "timeoutMs": 500 } }), options);
    let numbers = submit_notes(&stowline, 0..3);
    wait_until(|| stowline.summary().unwrap().synced == 3);
    assert_eq!(site.receiver.applied_numbers(), numbers);
    assert!(!format!("{:?}", stowline.diagnostics().unwrap()).contains("secret"));
}

#[test]
fn drain_with_token_of_other_terminal_is_refused() {
    let site = TestSite::default();
    let stowline = site.open("store", &json!({ "terminalId": "WH0008" }));
    submit_notes(&stowline, 0..1);
    assert_eq!(block_on(stowline.drain(TEST_TIMEOUT)), Ok(Drained::CredentialsRefused));
    assert_eq!(site.receiver.applied_numbers(), [""; 0]);
}

#[test]
fn upload_with_fixed_token_batches_all_operators() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    submit_all(&terminal.stowline, ["a", "b", "a"].map(|name| make_note(0).operator(name)));
    terminal.run(1);
    assert_eq!((terminal.uploads().len(), terminal.receiver.applied_numbers().len()), (1, 3));
}

#[test]
fn upload_refreshes_immediately_after_each_expiry() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    for expiry_count in 1..=3 {
        submit_notes(&terminal.stowline, 0..1);
        let mut is_expired = true;
        terminal.run_with_uploads(1, |request, receiver| {
            if std::mem::take(&mut is_expired) { status_reply(401, "") } else { receiver.handle(request) }
        });
        assert_eq!(terminal.receiver.applied_numbers().len(), expiry_count);
    }
}

#[test]
fn failing_callback_is_called_twice_before_backoff() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    submit_notes(&terminal.stowline, 0..1);
    let VirtualTerminal { uploader, now, .. } = &mut terminal;
    let fail_next_callback = || match uploader.poll(*now).unwrap() {
        Step::Request(mut planned) => Some(uploader.begin_request(&mut planned, None, *now).unwrap()),
        _ => None,
    };
    assert_eq!(std::iter::from_fn(fail_next_callback).take(10).count(), 2);
    terminal.run(60);
    assert_eq!(terminal.receiver.applied_numbers().len(), 1);
}

#[test]
fn send_for_uploads_the_attachments_of_a_synced_document() {
    let site = TestSite::default();
    site.intercept_uploads(|request, receiver| match (request.header("x-user"), request.header("tus-resumable")) {
        (Some("left"), Some(_)) => status_reply(401, ""),
        _ => receiver.handle(request),
    });
    std::fs::write(site.path("photo"), "bytes").unwrap();
    let stowline = site.open_with("store", &empty_patch(), make_per_operator_options(&site));
    submit_all(
        &stowline,
        [make_note(0).operator("left").attach(stowline::Attachment::new("photo", site.path("photo")))],
    );
    assert_eq!(block_on(stowline.drain(TEST_TIMEOUT)), Ok(Drained::CredentialsRefused));
    assert_eq!(get_states(&stowline), [State::Synced]);

    assert_eq!(stowline.send_for("left", &Signoff::new("supervisor", "has left")), Ok(1));
    drain(&stowline);
    assert_eq!(stowline.summary().unwrap().pending_attachments, 0);
}
