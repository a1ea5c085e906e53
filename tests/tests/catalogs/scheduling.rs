//! When a catalog is refreshed, and with whose credentials.

use std::{sync::mpsc, thread, time::Duration};

use stowline::{CredentialsRequest, FailureClass, FixedCredentials, State};

use super::*;

#[test]
fn open_store_refreshes_at_the_interval_and_notifies_observers_in_another_process() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    let patch = json!({ "refreshIntervalMs": 100 });
    let (_reader, catalog) = site.open_with(&patch, Options::default().without_uploader());
    let mut changes = catalog.observe_status();
    assert_eq!(pollster::block_on(changes.next()).unwrap().unwrap().version, None);
    let _refresher = site.open_with(&patch, Options::default());

    for row_count in [5, 6] {
        *site.list.lock() = ListBackend::generate(row_count, 1);
        while pollster::block_on(changes.next()).unwrap().unwrap().row_count != row_count as i64 {}
    }
}

#[test]
fn upload_is_followed_by_a_refresh_that_reflects_it() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    let (stowline, catalog) = site.open_with(&json!({ "refreshIntervalMs": 0 }), Options::default());
    refresh(&catalog);
    *site.list.lock() = ListBackend::generate(6, 1);

    stowline.submit(make_note(1)).unwrap();

    assert_eq!(catalog.list_unreflected_documents("note").unwrap()[0].payload, r#"{"n": 1}"#);
    assert_eq!(catalog.list_unreflected_documents("other").unwrap(), []);
    wait_until(|| catalog.get_status().unwrap().row_count == 6);
    assert_eq!(catalog.list_unreflected_documents("note").unwrap(), []);
}

#[test]
fn refresh_waits_for_documents_that_are_in_backoff() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    site.server.stop();
    let (stowline, catalog) = site.open(&json!({}));
    submit_notes(&stowline, 0..3);
    assert_eq!(try_refresh(&catalog).failure.unwrap().class, FailureClass::Network);
    site.server.restart();

    refresh(&catalog);

    let requests = site.server.requests();
    let first_list_index = requests.iter().position(is_list_request).unwrap();
    assert_eq!(requests[..first_list_index].iter().filter(|it| it.path() == "/notes").count(), 3);
}

#[test]
fn refresh_proceeds_while_the_backend_fails_every_document() {
    let site = RestSite::new(ListBackend::default());
    site.server.set_handler(|request| match request.path() {
        "/notes" => status_reply(503, ""),
        _ => ListBackend::generate(25, 1).handle(request),
    });
    let (stowline, catalog) = site.open(&json!({}));
    submit_notes(&stowline, 0..2);

    assert_eq!(refresh(&catalog).row_count, 25);
}

#[test]
fn page_request_is_cancelled_for_a_document_that_it_delays() {
    let site = RestSite::new(ListBackend::default());
    let (page_sender, page_requests) = mpsc::channel();
    let (release_sender, releases) = mpsc::channel::<()>();
    let releases = Mutex::new(releases);
    site.server.set_handler(move |request| match request.path() {
        "/notes" => {
            _ = releases.lock().recv();
            json_reply(json!({ "code": 200 }))
        }
        _ if is_list_request(request) && page_sender.send(()).is_ok() => Reply::Hang,
        _ => ListBackend::generate(5, 1).handle(request),
    });
    let mut config = site.build_config(&json!({}));
    config["submit"] = json!({ "timeoutMs": 600_000 });
    let options = Options::default().without_automatic_refresh();
    let stowline = Stowline::open(site.get_store_path(), parse_config(&config), options).unwrap();
    let catalog = stowline.get_catalog("items", None).unwrap();
    let refreshing = thread::spawn(move || refresh(&catalog));
    page_requests.recv().unwrap();
    drop(page_requests);

    stowline.submit(make_note(1)).unwrap();
    wait_until(|| site.server.count_abandoned_requests() == 1);
    drop(release_sender);

    assert_eq!(refreshing.join().unwrap().row_count, 5);
    assert_eq!(get_states(&stowline), [State::Synced]);
}

#[test]
fn refresh_that_times_out_reports_it_and_keeps_its_pages() {
    let site = RestSite::new(ListBackend::generate(15, 1));
    site.intercept(|request, list| if is_page(request, 2) { Reply::Hang } else { list.lock().handle(request) });
    let (_stowline, catalog) = site.open(&json!({}));

    wait_until(|| {
        let status = pollster::block_on(catalog.refresh(Duration::from_millis(200))).unwrap();
        assert_eq!(status.failure.unwrap().class, FailureClass::Timeout);
        status.progress.is_some_and(|progress| progress.row_count == 10)
    });
}

#[test]
fn refresh_offline_fails_at_once_although_a_scheduled_one_waits_for_documents() {
    let site = RestSite::new(ListBackend::default());
    site.server.stop();
    let (stowline, catalog) = site.open_with(&json!({ "refreshIntervalMs": 100 }), Options::default());
    submit_notes(&stowline, 0..1);

    for _ in 0..5 {
        thread::sleep(Duration::from_millis(100));
        assert_eq!(try_refresh(&catalog).failure.unwrap().class, FailureClass::Network);
    }
}

#[test]
fn delete_copy_ends_a_refresh_in_progress_in_another_process() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    let [(_refresher, catalog), (_deleter, deleting)] = [(); 2].map(|()| site.open(&json!({})));
    site.intercept(move |request, list| deleting.delete_copy().map(|()| list.lock().handle(request)).unwrap());

    let status = try_refresh(&catalog);

    assert!(status.failure.unwrap().reason.contains("deleted during the refresh"));
    assert_eq!((status.version, status.progress), (None, None));
    site.stop_intercepting();
    assert_eq!(refresh(&catalog).row_count, 5);
}

#[test]
fn delete_copy_ends_the_automatic_refreshes_of_an_operators_copy_in_another_process() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    let patch = json!({ "refreshIntervalMs": 100, "rowsAt": "/rows" });
    let (refresher, terminal_copy) = site.open_with(&patch, Options::default());
    let (deleter, _) = site.open_with(&patch, Options::default().without_uploader());
    let get_copy = |stowline: &Stowline| stowline.get_catalog("items", Some("ann")).unwrap();
    let operator_copy = get_copy(&refresher);
    let wait_for_row_count = |copy: &Catalog, count| wait_until(|| copy.get_status().unwrap().row_count == count);
    wait_for_row_count(&operator_copy, 5);

    get_copy(&deleter).delete_copy().unwrap();

    // Both copies have one interval, so the terminal's refreshes measure the time in which the other would have one.
    for row_count in 6..10 {
        *site.list.lock() = ListBackend::generate(row_count, 1);
        wait_for_row_count(&terminal_copy, row_count as i64);
    }
    assert_eq!(operator_copy.get_status().unwrap().version, None);
    wait_for_row_count(&get_copy(&refresher), 9);
}

#[test]
fn operators_copy_uses_that_operators_token_and_is_shown_to_nobody_else() {
    let site = RestSite::new(ListBackend::default());
    site.intercept(|request, _| match request.header("authorization") {
        Some("Bearer ann-renewed") => ListBackend::generate(3, 1).handle(request),
        _ => challenge_reply(),
    });
    let credentials = |request: CredentialsRequest| {
        let token = format!("{}-{}", request.operator.unwrap(), if request.refused { "renewed" } else { "expired" });
        std::future::ready(Ok(FixedCredentials::bearer(&token).0))
    };
    let config = parse_config(&site.build_config(&json!({ "perOperator": true, "rowsAt": "/rows" })));
    let stowline = Stowline::open(site.get_store_path(), config, Options::default().credentials(credentials)).unwrap();

    let ann = stowline.get_catalog("items", Some("ann")).unwrap();
    wait_until(|| ann.get_status().unwrap().row_count == 3);

    let bo = stowline.get_catalog("items", Some("bo")).unwrap();
    assert_eq!(try_refresh(&bo).failure.unwrap().class, FailureClass::Auth);
    assert_eq!((bo.get_row("1"), list_all_rows(&bo)), (Ok(None), vec![]));
    assert!(stowline.get_catalog("items", None).is_err_and(|error| error.to_string().contains("needs an operator")));
    ann.delete_copy().unwrap();
    assert_eq!(ann.get_row("1"), Ok(None));
}
