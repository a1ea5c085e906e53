//! Documents that take values from the responses to earlier ones.

use serde_json::json;
use stowline::{DocNo, Error, Language, Reference, State, Submission, WaitReason};
use stowline_tests::*;

use crate::{build_rest_config, build_signoff, get_document, run_rest};

const ORDER_REPLY: &str = r#"{"code": 200, "data": {"id": 9223372036854775807}}"#;

fn build_line(parent: &DocNo) -> Submission {
    Submission::new("line", r#"{"orderId": null, "qty": 1.10}"#).reference(Reference::new(
        "/orderId",
        parent.clone(),
        "/data/id",
    ))
}

/// Returns the terminal, and the numbers of an order and its line.
fn submit_order(backend: serde_json::Value) -> (VirtualTerminal, DocNo, DocNo) {
    let terminal = VirtualTerminal::new(&build_rest_config(backend));
    let order = terminal.stowline.submit(Submission::new("order", "{}")).unwrap().doc_no;
    let line = terminal.stowline.submit(build_line(&order)).unwrap().doc_no;
    (terminal, order, line)
}

fn list_paths(terminal: &VirtualTerminal) -> Vec<&str> {
    terminal.requests.iter().map(|(_, request)| request.path()).filter(|path| *path != "/stowline-probe").collect()
}

#[test]
fn child_gets_exact_value_in_payload_and_route_and_resends_it_unchanged() {
    let (mut terminal, order, line) = submit_order(json!({}));
    assert_eq!(get_document(&terminal.stowline, &line).waits_for, Some(WaitReason::Predecessor { doc_no: order }));
    let mut replies = [status_reply(200, ORDER_REPLY), Reply::Disconnect, status_reply(200, ORDER_REPLY)].into_iter();
    run_rest(&mut terminal, 10, |_| replies.next().unwrap());
    let expected = format!(r#"{{"clientDocNo":"{line}","orderId": 9223372036854775807, "qty": 1.10}}"#);
    let sends = terminal.requests.iter().filter(|(_, request)| request.path() == "/orders/9223372036854775807/lines");
    assert_eq!(sends.map(|(_, request)| request.text()).collect::<Vec<_>>(), [expected.clone(), expected]);
}

#[test]
fn batch_ends_before_child_and_keeps_the_order() {
    let mut terminal = VirtualTerminal::new(&json!({ "queue": { "order": "byOccurredAt" } }));
    let parent = terminal.stowline.submit(make_note(0).occurred_at(5)).unwrap().doc_no;
    let child = make_note(1).occurred_at(1).reference(Reference::after(parent.clone()));
    let later = submit_all(&terminal.stowline, [child, make_note(2).occurred_at(9)]);
    terminal.run(5);
    assert_eq!(terminal.receiver.applied_numbers(), [vec![parent.to_string()], later].concat());
    assert_eq!(terminal.uploads().iter().map(|(_, count)| *count).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn child_of_rejected_parent_names_it_and_follows_its_replacement() {
    let (mut terminal, order, line) = submit_order(json!({}));
    submit_notes(&terminal.stowline, 0..1);
    run_rest(&mut terminal, 5, |request| {
        json_reply(json!({ "code": if request.path() == "/orders" { 7 } else { 200 } }))
    });
    assert_eq!(get_states(&terminal.stowline), [State::NeedsReview, State::Pending, State::Synced]);
    assert_eq!(get_document(&terminal.stowline, &line).waits_for, Some(WaitReason::Document { doc_no: order.clone() }));

    terminal.stowline.replace(&order, "[]".into(), None, &build_signoff()).unwrap();
    terminal.stowline.submit(build_line(&order)).unwrap();
    run_rest(&mut terminal, 5, |_| status_reply(200, ORDER_REPLY));
    assert_eq!(
        list_paths(&terminal)[2..],
        ["/orders", "/orders/9223372036854775807/lines", "/orders/9223372036854775807/lines"]
    );
}

#[test]
fn failing_parent_goes_to_review_by_a_control_behind_its_child() {
    let (mut terminal, ..) = submit_order(json!({}));
    submit_notes(&terminal.stowline, 0..1);
    run_rest(&mut terminal, 15, |request| {
        if request.path() == "/orders" { status_reply(404, "") } else { status_reply(200, ORDER_REPLY) }
    });
    assert_eq!(get_states(&terminal.stowline), [State::NeedsReview, State::Pending, State::Synced]);
}

#[test]
fn child_of_voided_parent_goes_to_review_until_a_replacement_has_the_value() {
    let (mut terminal, order, line) = submit_order(json!({}));
    terminal.stowline.void(&order, &build_signoff()).unwrap();
    let child = get_document(&terminal.stowline, &line);
    assert!(terminal.stowline.config().wording(Language::English).sentence(&child).contains("depends on was voided"));
    assert!(terminal.stowline.submit(build_line(&order)).unwrap_err().to_string().contains("is voided"));
    terminal.stowline.replace(&line, r#"{"orderId": 5}"#.into(), None, &build_signoff()).unwrap();
    run_rest(&mut terminal, 5, |_| status_reply(200, ORDER_REPLY));
    assert_eq!(list_paths(&terminal), ["/orders/5/lines"]);
}

#[test]
fn parent_confirmed_without_value_gets_it_from_a_user_or_a_lookup() {
    for lookup_path in [None, Some("/orders/by-number/{docNo}")] {
        let reply = json!({ "preset": "ruoyi", "duplicate": [1001] });
        let (mut terminal, order, _) = submit_order(
            json!({ "reply": reply, "routes": { "order": { "path": "/orders", "lookupPath": lookup_path } } }),
        );
        let mut first_reply = Some(Reply::Disconnect);
        let mut handle = |request: &Request| match request.path() {
            "/orders" => first_reply.take().unwrap_or_else(|| json_reply(json!({ "code": 1001 }))),
            _ => status_reply(200, ORDER_REPLY),
        };
        run_rest(&mut terminal, 10, &mut handle);
        if lookup_path.is_none() {
            assert_eq!(get_states(&terminal.stowline), [State::Synced, State::NeedsReview]);
            terminal.stowline.confirm_with_reply(&order, ORDER_REPLY, &build_signoff()).unwrap();
            run_rest(&mut terminal, 10, &mut handle);
        }
        assert_eq!(list_paths(&terminal).last(), Some(&"/orders/9223372036854775807/lines"), "{lookup_path:?}");
    }
}

#[test]
fn confirm_of_child_without_its_value_is_refused() {
    let (mut terminal, _, line) = submit_order(json!({}));
    run_rest(&mut terminal, 5, |_| json_reply(json!({ "code": 200 })));
    let error = terminal.stowline.confirm(&line, &build_signoff()).unwrap_err();
    assert!(error.to_string().contains("never been sent"), "{error}");
    assert_eq!(get_states(&terminal.stowline), [State::Synced, State::NeedsReview]);
}

#[test]
fn supplied_reply_corrects_child_in_review_and_is_refused_if_a_child_cannot_use_it() {
    let (mut terminal, order, _) = submit_order(json!({}));
    run_rest(&mut terminal, 5, |_| json_reply(json!({ "code": 200, "data": { "id": "" } })));
    assert_eq!(get_states(&terminal.stowline), [State::Synced, State::NeedsReview]);
    let supply = |reply| terminal.stowline.confirm_with_reply(&order, reply, &build_signoff());
    assert!(supply(r#"{"id": 1}"#).unwrap_err().to_string().contains("which the reply lacks"));
    supply(r#"{"data": {"id": 2}}"#).unwrap();
    assert!(supply(r#"{"data": {"id": 3}}"#).unwrap_err().to_string().contains("has taken another value"));
    run_rest(&mut terminal, 5, |_| json_reply(json!({ "code": 200 })));
    assert_eq!(list_paths(&terminal), ["/orders", "/orders/2/lines"]);
}

#[test]
fn replace_never_drops_a_reference_whose_value_it_lacks() {
    let (terminal, order, line) = submit_order(json!({}));
    let replace = |doc_no, payload: &str| {
        terminal.stowline.replace(doc_no, payload.to_owned(), None, &build_signoff()).unwrap_err().to_string()
    };
    let if_match = Reference::new("header:If-Match", order.clone(), "header:ETag");
    let edit = terminal.stowline.submit(Submission::new("order", "{}").reference(if_match)).unwrap().doc_no;
    assert!(replace(&line, r#"{"orderID": null}"#).contains("no such member"));
    terminal.stowline.void(&order, &build_signoff()).unwrap();
    assert!(replace(&line, r#"{"orderId": null}"#).contains("no value for \"/orderId\""));
    assert!(replace(&edit, "{}").contains("no value for \"header:If-Match\""));
    assert_eq!(get_states(&terminal.stowline), [State::Voided, State::NeedsReview, State::NeedsReview]);
}

#[test]
fn headers_chain_two_offline_edits() {
    let routes = json!({ "edit": { "method": "PUT", "path": "/orders/{id}" } });
    let mut terminal = VirtualTerminal::new(&build_rest_config(json!({ "reply": "httpStatus", "routes": routes })));
    let order = terminal.stowline.submit(Submission::new("order", "{}")).unwrap().doc_no;
    let mut previous = order.clone();
    for _ in 0..2 {
        let edit = Submission::new("edit", r#"{"id": null}"#).reference(Reference::new(
            "/id",
            order.clone(),
            "header:Location",
        ));
        previous = terminal
            .stowline
            .submit(edit.reference(Reference::new("header:If-Match", previous, "header:ETag")))
            .unwrap()
            .doc_no;
    }
    let mut version = 0;
    run_rest(&mut terminal, 5, |_| {
        version += 1;
        status_reply(201, "").with_header("location", "/orders/42").with_header("etag", &format!("\"v{version}\""))
    });
    let edits: Vec<_> = terminal.requests[2..]
        .iter()
        .map(|(_, request)| (request.path(), request.header("if-match").unwrap()))
        .collect();
    assert_eq!(edits, [("/orders/42", "\"v1\""), ("/orders/42", "\"v2\"")]);
}

#[test]
fn submit_with_invalid_reference_stores_nothing() {
    let (terminal, order, _) = submit_order(json!({}));
    let unknown: DocNo = "WH0007270104999999".parse().unwrap();
    assert_eq!(terminal.stowline.submit(build_line(&unknown)), Err(Error::UnknownDocument(unknown.clone())));
    assert!(terminal.stowline.submit_all(vec![build_line(&order), build_line(&unknown)]).is_err());
    for (to, cause) in [("/qty", "must have null"), ("/orderId", "must have null"), ("header:Host", "reserved")] {
        let error = terminal
            .stowline
            .submit(build_line(&order).reference(Reference::new(to, order.clone(), "/id")))
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(get_states(&terminal.stowline).len(), 2);
}

#[test]
fn unsettled_child_keeps_its_parent_from_pruning() {
    let mut terminal =
        VirtualTerminal::new(&merge_json(build_rest_config(json!({})), &json!({ "offline": { "maxRecords": 2 } })));
    let order = terminal.stowline.submit(Submission::new("order", "{}")).unwrap().doc_no;
    let line = terminal.stowline.submit(build_line(&order)).unwrap().doc_no;
    for is_kept in [true, false] {
        submit_notes(&terminal.stowline, 0..10);
        run_rest(&mut terminal, 5, |_| json_reply(json!({ "code": 200 })));
        assert_eq!(terminal.stowline.document(&order).unwrap().is_some(), is_kept);
        _ = terminal.stowline.void(&line, &build_signoff());
    }
}

#[test]
fn rescue_file_carries_resolved_and_waiting_references() {
    let (mut exporter, ..) = submit_order(json!({}));
    run_rest(&mut exporter, 1, |request| {
        if request.path() == "/orders" { status_reply(200, ORDER_REPLY) } else { Reply::Refuse }
    });
    let order = exporter.stowline.submit(Submission::new("order", "{}")).unwrap().doc_no;
    exporter.stowline.submit(build_line(&order)).unwrap();
    exporter.stowline.export(exporter.store().join("file")).unwrap();

    let mut importer =
        VirtualTerminal::new(&merge_json(build_rest_config(json!({})), &json!({ "terminalId": "WH0008" })));
    importer.stowline.import(exporter.store().join("file")).unwrap();
    run_rest(&mut importer, 5, |_| json_reply(json!({ "code": 200, "data": { "id": 8 } })));
    assert_eq!(list_paths(&importer), ["/orders/9223372036854775807/lines", "/orders", "/orders/8/lines"]);
}

#[test]
fn show_lists_the_references_of_a_document() {
    let site = TestSite::default();
    let cli = site.cli(&json!({}));
    let submit =
        |args: &str| cli.run(args, r#"{"id": null}"#).assert_success().json()["docNo"].as_str().unwrap().to_owned();
    let parent = submit("submit --kind order");
    let child = submit(&format!("submit --kind line --ref /id={parent}:/data/id --after {parent}"));

    let text = cli.run(&format!("show {child}"), "").assert_success().stdout;
    assert!(text.contains(&format!("/id={parent}:/data/id")) && text.contains(&format!("after {parent}\n")), "{text}");
    assert_eq!(
        cli.run(&format!("show {child} --json"), "").assert_success().json()["references"],
        json!([{ "to": "/id", "docNo": parent, "from": "/data/id" }, { "to": null, "docNo": parent, "from": null }])
    );
}
