//! The negotiation of the PPMd encoding, and the fallback to gzip, on virtual time.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use stowline::{CredentialsRequest, FixedCredentials, Options, State, Submission};
use stowline_protocol::ppmd;
use stowline_tests::*;

use crate::empty_patch;

type Gateway = fn(&Request, &TestReceiver) -> Reply;

fn submit_lesson(terminal: &VirtualTerminal) {
    let id = get_states(&terminal.stowline).len();
    let pupils: Vec<_> = (0..12).map(|n| json!({ "pupil": id * 31 + n * 7, "status": "present" })).collect();
    submit_all(&terminal.stowline, [Submission::new("note", json!({ "lesson": id, "pupils": pupils }).to_string())]);
}

/// Submits `document_count` documents, each after the previous one has been uploaded through `gateway`.
fn upload_each(
    terminal: &mut VirtualTerminal,
    document_count: usize,
    gateway: impl Fn(&Request, &TestReceiver) -> Reply,
) {
    for _ in 0..document_count {
        submit_lesson(terminal);
        terminal.run_with(120, &gateway);
        let states = get_states(&terminal.stowline);
        assert!(states.iter().all(|state| *state == State::Synced), "{states:?}");
        assert_eq!(terminal.receiver.applied_numbers().len(), states.len());
    }
}

fn forward(request: &Request, receiver: &TestReceiver) -> Reply {
    receiver.handle(request)
}

fn list_uploads(terminal: &VirtualTerminal) -> Vec<&Request> {
    terminal.requests.iter().map(|(_, request)| request).filter(|request| !request.is_probe()).collect()
}

/// One character for each upload: `g` for gzip or plain JSON, and for PPMd the number of records in its dictionary.
fn format_encodings(terminal: &VirtualTerminal) -> String {
    let format_encoding = |request: &Request| match request.is_ppmd() {
        true => ppmd::parse_dictionary_seqs(request.0.body()).unwrap().count().to_string(),
        false => "g".to_owned(),
    };
    list_uploads(terminal).into_iter().map(format_encoding).collect()
}

fn remove_offer(request: &Request, receiver: &TestReceiver) -> Reply {
    let mut reply = receiver.handle(request);
    if let Reply::Http(response) = &mut reply {
        response.headers_mut().remove(ppmd::ACCEPT_POST);
    }
    reply
}

#[test]
fn lone_upload_with_dictionary_has_under_half_the_bytes_of_gzip() {
    let (mut ppmd_terminal, mut gzip_terminal) =
        (VirtualTerminal::new(&empty_patch()), VirtualTerminal::new(&empty_patch()));
    upload_each(&mut ppmd_terminal, 7, forward);
    upload_each(&mut gzip_terminal, 7, remove_offer);

    assert_eq!([&ppmd_terminal, &gzip_terminal].map(format_encodings), ["0123444", "ggggggg"]);
    let [ppmd_bytes, gzip_bytes] = [&ppmd_terminal, &gzip_terminal].map(|it| list_uploads(it)[6].0.body().len());
    assert!(2 * ppmd_bytes < gzip_bytes, "{ppmd_bytes} and {gzip_bytes}");
}

#[test]
fn upload_with_compress_disabled_is_plain_json() {
    let mut terminal = VirtualTerminal::new(&json!({ "backend": { "compress": false } }));
    upload_each(&mut terminal, 2, forward);
    assert!(list_uploads(&terminal).iter().all(|request| request.0.body().starts_with(b"{\"sender\"")));
}

#[test]
fn poorly_compressible_batch_uses_gzip() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    submit_all(&terminal.stowline, [make_large_note(0, 100_000)]);
    terminal.run(60);
    upload_each(&mut terminal, 1, forward);
    assert_eq!(format_encodings(&terminal), "g1");
}

#[test]
fn gateway_that_fails_ppmd_causes_fallback_with_no_review_and_no_second_effect() {
    let gateways: [(&str, Gateway); 12] = [
        ("400", |_, _| status_reply(400, r#"{"error": "the body is not JSON"}"#)),
        ("401", |_, _| challenge_reply()),
        ("403", |_, _| status_reply(403, "<html>")),
        ("413", |_, _| status_reply(413, "")),
        ("415", |_, _| status_reply(415, "")),
        ("500", |_, _| status_reply(500, "")),
        ("502", |_, _| status_reply(502, "")),
        ("block page", |_, _| status_reply(200, "<html>")),
        ("disconnect", |_, _| Reply::Disconnect),
        ("timeout", |_, _| Reply::Hang),
        ("transcoded request", |request, receiver| {
            receiver.handle(&Request(request.0.clone().map(|body| String::from_utf8_lossy(&body).as_bytes().into())))
        }),
        ("truncated reply", |request, receiver| {
            let Reply::Http(response) = receiver.handle(request) else { unreachable!() };
            Reply::Http(response.map(|body| body[..body.len() / 2].into()))
        }),
    ];
    // With these classes, a single failure that is attributed to a document sends it to review.
    let patch = json!({ "submit": { "noRetryOn": ["TIMEOUT", "SERVER_5XX", "UNRECOGNIZED"] } });
    for (name, gateway) in gateways {
        println!("{name}");
        let mut terminal = VirtualTerminal::new(&patch);
        upload_each(&mut terminal, 7, |request, receiver| {
            if request.is_ppmd() { gateway(request, receiver) } else { receiver.handle(request) }
        });
        assert_eq!(format_encodings(&terminal), "0g1gggg4gg");
    }
}

#[test]
fn receiver_that_stops_offering_ppmd_gets_only_gzip() {
    let mut terminal = VirtualTerminal::new(&json!({ "submit": { "probeBeforeFlush": false } }));
    upload_each(&mut terminal, 2, forward);
    upload_each(&mut terminal, 3, |request, receiver| {
        if request.is_ppmd() { status_reply(400, "") } else { remove_offer(request, receiver) }
    });
    assert_eq!(format_encodings(&terminal), "g12ggg");
}

#[test]
fn restored_receiver_without_dictionary_gets_history_and_then_ppmd_again() {
    let mut terminal = VirtualTerminal::new(&json!({ "submit": { "probeBeforeFlush": false } }));
    upload_each(&mut terminal, 1, forward);
    let backup = terminal.receiver.backup();
    upload_each(&mut terminal, 2, forward);
    terminal.receiver.restore(&backup);

    upload_each(&mut terminal, 2, forward);

    // The dictionary is refused, the gzip resend is answered with `restored`, and the history follows.
    assert_eq!(format_encodings(&terminal), "g123g014");
}

#[test]
fn credentials_callback_gets_exact_body_of_ppmd_request_and_of_its_fallback() {
    let site = TestSite::default();
    site.intercept_uploads(
        |request, receiver| if request.is_ppmd() { status_reply(403, "") } else { receiver.handle(request) },
    );
    let signed_requests = Arc::new(Mutex::new(Vec::new()));
    let (headers, log) = (FixedCredentials::bearer(&site.token).0, signed_requests.clone());
    let options = Options::default().credentials(move |request: CredentialsRequest| {
        log.lock().push(request);
        std::future::ready(Ok(headers.clone()))
    });
    let stowline = site.open_with("store", &empty_patch(), options);

    submit_notes(&stowline, [0]);
    drain(&stowline);

    let (uploads, signed_requests) = (site.server.uploads(), signed_requests.lock());
    assert_eq!(Vec::from_iter(uploads.iter().map(Request::is_ppmd)), [true, false]);
    assert!(uploads.iter().all(|upload| signed_requests.iter().any(|signed| signed.body == *upload.0.body())));
    assert!(signed_requests.iter().all(|signed| !signed.refused));
}
