//! Behaviour of real gateways and frameworks, on virtual time with the default config.

use std::time::Duration;

use serde_json::{Value, json};
use stowline::{Language, State, Submission, WaitReason, Warning};
use stowline_tests::*;

use crate::{
    empty_patch,
    rest::{code_reply, rest_config},
};

fn create_terminal(backend: Value) -> VirtualTerminal {
    VirtualTerminal::new(&rest_config(&json!({ "backend": merge_json(json!({ "probePath": null }), &backend) })))
}

/// Responds to probes as a backend does to an unknown path.
fn run_uploads(terminal: &mut VirtualTerminal, seconds: u64, mut upload: impl FnMut(&Request) -> Reply) {
    terminal.run_with(seconds, |request, _| if request.is_probe() { status_reply(404, "") } else { upload(request) });
}

fn get_note_id(request: &Request) -> u64 {
    request.json()["n"].as_u64().unwrap()
}

fn get_first_reason(terminal: &VirtualTerminal) -> String {
    list_documents(&terminal.stowline).remove(0).failure.unwrap().reason
}

#[test]
fn rejected_documents_delay_later_ones_within_bound_and_preserve_their_order() {
    let replies: [fn() -> Reply; 4] =
        [|| code_reply(500), || code_reply(403), || status_reply(403, "<html>"), || status_reply(404, "<html>")];
    for reply in replies {
        for (rejected_count, seconds) in [(1, 15), (3, 60), (10, 60)] {
            let mut terminal = create_terminal(json!({ "reply": "ruoyi" }));
            submit_notes(&terminal.stowline, 0..rejected_count + 5);
            let mut applied_ids = Vec::new();
            run_uploads(&mut terminal, seconds, |request| match get_note_id(request) as usize {
                id if id < rejected_count => reply(),
                id => {
                    applied_ids.push(id);
                    code_reply(200)
                }
            });
            let context = format!("{rejected_count} of {:?}", reply());
            assert_eq!(applied_ids, Vec::from_iter(rejected_count..rejected_count + 5), "{context}");
            assert_eq!(
                get_states(&terminal.stowline)[..rejected_count],
                vec![State::NeedsReview; rejected_count],
                "{context}"
            );
        }
    }
}

#[test]
fn lone_parsed_rejection_goes_to_review_with_its_message_and_no_doubt() {
    let mut terminal = create_terminal(json!({ "reply": "ruoyi" }));
    let doc_no = terminal.stowline.submit(make_note(0)).unwrap().doc_no;
    run_uploads(&mut terminal, 15, |_| code_reply(500));
    let document = terminal.stowline.document(&doc_no).unwrap().unwrap();
    assert_eq!(
        (document.state, document.in_doubt, &*get_first_reason(&terminal)),
        (State::NeedsReview, false, "库存不足")
    );
}

#[test]
fn lone_document_with_bare_error_status_stays_pending() {
    for status in [400, 404, 413, 422, 500] {
        let mut terminal = create_terminal(empty_patch());
        submit_notes(&terminal.stowline, 0..1);
        run_uploads(&mut terminal, 900, |_| status_reply(status, ""));
        assert_eq!(get_states(&terminal.stowline), [State::Pending], "{status}");
    }
}

#[test]
fn outage_with_business_code_for_every_request_causes_no_review() {
    for does_probe_fail in [false, true] {
        let mut terminal = create_terminal(json!({ "reply": "jeecg" }));
        submit_all(&terminal.stowline, (0..20).map(|n| make_note(n).order_keys(does_probe_fail.then_some("one"))));
        let build_error = |status| status_reply(status, r#"{"success": false, "code": 500, "message": "操作失败"}"#);
        terminal.run_with(720, |request, _| match does_probe_fail {
            true => build_error(500),
            false if request.is_probe() => status_reply(404, ""),
            false => build_error(200),
        });
        run_uploads(&mut terminal, 400, |_| json_reply(json!({ "success": true })));
        assert_eq!(get_states(&terminal.stowline), [State::Synced; 20], "does_probe_fail {does_probe_fail}");
    }
}

#[test]
fn gateway_json_error_for_every_upload_causes_no_review() {
    for status in [400, 422] {
        let mut terminal = create_terminal(empty_patch());
        submit_notes(&terminal.stowline, 0..5);
        run_uploads(&mut terminal, 600, |_| status_reply(status, r#"{"message": "no route to upstream"}"#));
        assert_eq!(get_states(&terminal.stowline), [State::Pending; 5], "{status}");
    }
}

#[test]
fn preset_on_route_sends_its_token_header() {
    let mut terminal = create_terminal(json!({ "routes": { "note": { "path": "/notes", "reply": "jeecg" } } }));
    submit_notes(&terminal.stowline, 0..1);
    run_uploads(&mut terminal, 1, |_| json_reply(json!({ "success": true })));
    let request = &terminal.requests[1].1;
    assert_eq!(request.header("x-access-token"), Some(&request.header("authorization").unwrap()["Bearer ".len()..]));
}

#[test]
fn firewall_refusing_large_bodies_shrinks_batches() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let numbers = submit_all(&terminal.stowline, (0..200).map(|n| make_large_note(n, 300)));
    terminal.run_with_uploads(60, |request, receiver| {
        if request.0.body().len() > 8192 { status_reply(403, "<html>") } else { receiver.handle(request) }
    });
    assert_eq!(terminal.receiver.applied_numbers(), numbers);
}

#[test]
fn gateway_refusing_every_second_request_and_large_bodies_gets_every_document() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    let numbers = submit_all(&terminal.stowline, (0..60).map(|n| make_large_note(n, 10_000)));
    let mut is_limited = true;
    terminal.run_with(600, |request, receiver| {
        if request.0.body().len() > 64 << 10 {
            return status_reply(413, "<html>");
        }
        is_limited = !is_limited;
        if is_limited { status_reply(503, "<html>") } else { receiver.handle(request) }
    });
    assert_eq!(terminal.receiver.applied_numbers(), numbers);
}

#[test]
fn batch_with_compress_disabled_sends_no_gzip() {
    let mut terminal = VirtualTerminal::new(&json!({ "backend": { "compress": false } }));
    let numbers = submit_notes(&terminal.stowline, 0..50);
    terminal.run(5);
    assert_eq!(terminal.receiver.applied_numbers(), numbers);
    assert!(terminal.requests.iter().all(|(_, request)| request.header("content-encoding").is_none()));
}

#[test]
fn failing_health_check_does_not_stop_idempotent_uploads() {
    let mut terminal = create_terminal(json!({ "probePath": "/actuator/health" }));
    submit_notes(&terminal.stowline, 0..5);
    terminal.run_with(
        10,
        |request, _| if request.is_probe() { status_reply(503, r#"{"status": "DOWN"}"#) } else { code_reply(0) },
    );
    assert_eq!(get_states(&terminal.stowline), [State::Synced; 5]);
}

#[test]
fn error_inside_status_200_goes_to_review() {
    for (reply, body) in [
        (json!("httpStatus"), json!({ "error": { "message": "no stock" } })),
        (
            json!({ "preset": "httpStatus", "codeAt": "/code", "messageAt": "/msg" }),
            json!({ "code": 7, "msg": "no stock" }),
        ),
    ] {
        let mut terminal = VirtualTerminal::new(&make_rest_patch(true, reply));
        submit_notes(&terminal.stowline, 0..1);
        run_uploads(&mut terminal, 1, |_| json_reply(body.clone()));
        assert_eq!(
            (get_states(&terminal.stowline), &*get_first_reason(&terminal)),
            (vec![State::NeedsReview], "no stock")
        );
    }
}

#[test]
fn response_is_decoded_by_its_charset_label() {
    // In GBK, the second byte of 錦 is a backslash.
    let bodies: [&[u8]; 2] =
        [b"{\"code\": 7, \"msg\": \"\xbf\xe2\xb4\xe6\"}", b"{\"code\": 0, \"msg\": \"\xcd\xf5\xe5\x5c\"}"];
    let mut terminal = create_terminal(empty_patch());
    submit_notes(&terminal.stowline, 0..2);
    run_uploads(&mut terminal, 1, |request| {
        Reply::Http(http::Response::new(bodies[get_note_id(request) as usize].to_vec()))
            .with_header("content-type", "application/json; charset=GBK")
    });
    assert_eq!(
        (get_states(&terminal.stowline), &*get_first_reason(&terminal)),
        (vec![State::NeedsReview, State::Synced], "库存")
    );
}

#[test]
fn route_overrides_reply_rule_idempotency_and_body_format() {
    let route = json!({
        "path": "/forms/{docNo}", "headers": { "x-no": "{docNo}" }, "body": "form",
        "reply": "httpStatus", "idempotent": false, "idempotencyKey": "no",
    });
    let mut terminal = create_terminal(json!({ "routes": { "form": route } }));
    let form = Submission::new("form", r#"{"name": "a&b=张"}"#);
    let numbers = submit_all(&terminal.stowline, [form.clone(), form, make_note(0)]);
    let mut replies = [status_reply(204, ""), Reply::Disconnect, Reply::Disconnect, code_reply(0)].into_iter();
    run_uploads(&mut terminal, 60, |_| replies.next().unwrap());

    assert_eq!(get_states(&terminal.stowline), [State::Synced, State::NeedsReview, State::Synced]);
    let (request, number) = (&terminal.requests[1].1, &numbers[0]);
    assert_eq!((request.path(), request.header("x-no")), (&*format!("/forms/{number}"), Some(&**number)));
    let mut fields: Vec<_> = request.text().split('&').map(str::to_owned).collect();
    fields.sort();
    assert_eq!(fields, ["name=a%26b%3D%E5%BC%A0".to_owned(), format!("no={number}")]);
}

#[test]
fn failure_that_waiting_cannot_fix_reaches_summary() {
    let redirect = || status_reply(308, "").with_header("location", "https://wms.example.com/api/notes/");
    let cases: [(fn() -> Reply, _); 2] =
        [(redirect, "/api/notes/"), (|| status_reply(426, "Install app 3.0"), "Install app 3.0")];
    for (reply, expected_text) in cases {
        let mut terminal = create_terminal(empty_patch());
        submit_notes(&terminal.stowline, 0..3);
        run_uploads(&mut terminal, 60, |_| reply());
        let summary = terminal.stowline.summary().unwrap();
        let banner = terminal.stowline.config().wording(Language::of_locale("en")).banner(&summary);
        assert!(summary.warnings == [Warning::BackendFault] && banner.contains(expected_text), "{banner}: {summary:?}");
        let documents = list_documents(&terminal.stowline);
        assert!(documents.iter().all(|document| document.waits_for == Some(WaitReason::BackendFault)));
    }
}

#[test]
fn unrequested_dry_run_backs_off() {
    let mut terminal = VirtualTerminal::new(&empty_patch());
    submit_notes(&terminal.stowline, 0..1);
    terminal.run_with_uploads(60, |request, receiver| {
        receiver.handle(request).with_edited_json(|body| body["dryRun"] = true.into())
    });
    assert!(terminal.uploads().len() < 10 && get_states(&terminal.stowline) == [State::Pending]);
}

#[test]
fn timeout_grows_for_slow_backend() {
    let mut terminal = create_terminal(empty_patch());
    submit_notes(&terminal.stowline, 0..3);
    terminal.upload_processing_time = Duration::from_secs(10);
    run_uploads(&mut terminal, 60, |_| code_reply(0));
    assert_eq!((get_states(&terminal.stowline), terminal.uploads().len()), (vec![State::Synced; 3], 4));
}

#[test]
fn server_closing_reused_connections_sends_at_most_one_document_to_review() {
    let mut terminal = create_terminal(json!({ "idempotent": false }));
    submit_notes(&terminal.stowline, 0..20);
    let mut is_pooled = false;
    terminal.run_with(120, |request, _| {
        if std::mem::replace(&mut is_pooled, request.header("connection") != Some("close")) {
            is_pooled = false;
            return Reply::Disconnect;
        }
        if request.is_probe() { status_reply(404, "") } else { code_reply(0) }
    });
    assert_eq!(get_states(&terminal.stowline)[1..], [State::Synced; 19]);
}

#[test]
fn resent_delete_with_status_404_does_not_delay_later_documents() {
    let route = json!({ "method": "DELETE", "path": "/notes/{n}" });
    let with_duplicate_status =
        merge_json(route.clone(), &json!({ "reply": { "preset": "ruoyi", "statuses": { "duplicate": [404] } } }));
    for (route, expected) in [(route, State::NeedsReview), (with_duplicate_status, State::Synced)] {
        let mut terminal = create_terminal(json!({ "routes": { "note": route } }));
        submit_notes(&terminal.stowline, 0..3);
        let mut first_reply = Some(Reply::Disconnect);
        run_uploads(&mut terminal, 15, |request| match request.path() {
            "/notes/0" => first_reply.take().unwrap_or_else(|| status_reply(404, r#"{"error": "not found"}"#)),
            _ => code_reply(0),
        });
        assert_eq!(get_states(&terminal.stowline), [expected, State::Synced, State::Synced]);
    }
}
