//! Reading an existing backend's list, which may fail or change between any two pages.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::*;

const CURSOR_PATH: &str = "/items?after={cursor}&pageSize={size}";

#[test]
fn refresh_reads_every_row_by_number_by_cursor_and_unpaged() {
    let configs = [json!({}), json!({ "path": CURSOR_PATH, "cursorAt": "/next" }), json!({ "rowsAt": "/rows" })];
    for (patch, row_count) in configs.iter().flat_map(|patch| [0, 7, 10, 35, 40].map(|count| (patch, count))) {
        let site = RestSite::new(ListBackend::generate(row_count, 1));
        let (_stowline, catalog) = site.open(patch);

        assert_eq!(refresh(&catalog).row_count, row_count as i64, "{patch}");
        site.assert_copy_equals_list(&catalog);
    }
}

#[test]
fn refresh_reads_the_envelopes_of_yudao_and_jeecg() {
    for (reply, wrap) in [
        (
            "yudao",
            (|page| json!({ "code": 0, "data": { "list": page["rows"], "total": page["total"] } }))
                as fn(&Value) -> Value,
        ),
        ("jeecg", |page| json!({ "success": true, "result": { "records": page["rows"], "total": page["total"] } })),
    ] {
        let site = RestSite::new(ListBackend::generate(25, 1));
        site.intercept(move |request, list| {
            let mut request = request.clone();
            *request.0.uri_mut() = request.path().replace("pageNo=", "pageNum=").parse().unwrap();
            list.lock().handle(&request).with_edited_json(|page| *page = wrap(page))
        });
        let (_stowline, catalog) = site.open(&json!({ "reply": reply }));

        refresh(&catalog);
        site.assert_copy_equals_list(&catalog);
        assert_eq!(site.list_queries(5), ["pageNo=3&pageSize=10"]);
    }
}

#[test]
fn refresh_with_a_bad_page_keeps_the_previous_version_and_names_the_cause() {
    type BuildReply = fn(Reply) -> Reply;
    let cases: [(BuildReply, &str); 12] = [
        (|_| status_reply(200, r#"{"code": 200, "total": 35, "rows": [{"id": 11}"#), "not complete JSON"),
        (|_| status_reply(200, "<html>Sign in</html>"), "is a web page"),
        (|_| json_reply(json!({ "code": 500, "msg": "数据库不可用" })), "数据库不可用"),
        (|_| json_reply(json!({ "code": 401, "msg": "token expired" })), "token expired"),
        (
            |_| Reply::Http(http::Response::new(b"{\"rows\": [{\"id\": \"\xc5\xa3\xc4\xcc\"}]}".into())),
            "not valid in its charset",
        ),
        (|_| status_reply(404, ""), "HTTP 404"),
        (|_| json_reply(json!({ "code": 200, "data": { "list": [] } })), "arrays at [\"/data/list\"]"),
        (|page| page.with_edited_json(|it| it["rows"] = json!([])), "after 10 of its 35 rows"),
        (|page| page.with_edited_json(|it| it["rows"] = json!(null)), "after 10 of its 35 rows"),
        (|page| page.with_edited_json(|it| it["rows"][3]["id"] = json!(2)), "at the key \"2\": a key is repeated"),
        (|page| page.with_edited_json(|it| it["rows"][3] = json!({ "sku": 1 })), "its members are [\"sku\"]"),
        (|page| page.with_edited_json(|it| it["total"] = json!(34)), "fell from 35 to 34"),
    ];
    for (build_reply, expected_cause) in cases {
        let site = RestSite::new(ListBackend::generate(35, 1));
        let (_stowline, catalog) = site.open(&json!({}));
        refresh(&catalog);
        *site.list.lock() = ListBackend::generate(35, 2);
        site.intercept(move |request, list| {
            let reply = list.lock().handle(request);
            if is_page(request, 2) { build_reply(reply) } else { reply }
        });

        let failure = try_refresh(&catalog).failure.unwrap();

        assert!(failure.reason.contains(expected_cause), "{failure:?}");
        assert_eq!(catalog.get_status().unwrap().failure, Some(failure));
        assert_eq!(list_all_rows(&catalog), ListBackend::generate(35, 1).list_rows());
        site.stop_intercepting();
        refresh(&catalog);
        site.assert_copy_equals_list(&catalog);
    }
}

#[test]
fn refresh_fails_if_the_backend_ignores_the_page_parameter() {
    let site = RestSite::new(ListBackend::generate(35, 1));
    let (_stowline, catalog) = site.open(&json!({ "path": "/items?page={page}&pageSize={size}" }));

    let status = try_refresh(&catalog);

    assert!(status.failure.unwrap().reason.contains("ignores the paging parameters"));
    assert_eq!((status.version, status.progress), (None, None));
}

#[test]
fn refresh_fails_if_the_response_announces_rows_that_the_config_does_not_reach() {
    for (patch, body, expected_cause) in [
        (json!({ "path": CURSOR_PATH, "cursorAt": "/nextCursor" }), json!({ "next": "a" }), "says in \"next\""),
        (json!({ "rowsAt": "/rows" }), json!({ "has_more": true }), "says in \"has_more\""),
        (json!({}), json!({ "rows": [], "hasMore": true }), "says in \"hasMore\""),
        (json!({ "rowsAt": "/rows" }), json!({ "count": 450 }), "after 1 of its 450 rows"),
    ] {
        let site = RestSite::new(ListBackend::default());
        site.intercept(move |_, _| json_reply(merge_json(json!({ "rows": [{ "id": 1 }] }), &body)));

        let failure = try_refresh(&site.open(&patch).1).failure.unwrap();

        assert!(failure.reason.contains(expected_cause), "{failure:?}");
    }
}

#[test]
fn refresh_gets_a_row_that_a_deletion_and_an_insertion_have_moved_to_an_earlier_page() {
    // Row 11 is the one that moves. The copy is absent, lacks it, or has it.
    for copy_row_count in [None, Some(5), Some(35)] {
        let site = RestSite::new(ListBackend::generate(copy_row_count.unwrap_or(0), 1));
        let (_stowline, catalog) = site.open(&json!({}));
        copy_row_count.inspect(|_| _ = refresh(&catalog));
        *site.list.lock() = ListBackend::generate(35, 1);
        let has_changed = AtomicBool::new(false);
        site.intercept(move |request, list| {
            let mut list = list.lock();
            if is_page(request, 2) && !has_changed.swap(true, Ordering::SeqCst) {
                list.rows.remove(&1);
                list.rows.insert(36, ListBackend::build_row(36, 1));
            }
            list.handle(request)
        });

        refresh(&catalog);

        site.assert_copy_equals_list(&catalog);
    }
}

#[test]
fn refresh_reads_a_numbered_list_once_if_its_keys_are_the_copys() {
    let site = RestSite::new(ListBackend::generate(35, 1));
    let (_stowline, catalog) = site.open(&json!({}));
    refresh(&catalog);
    *site.list.lock() = ListBackend::generate(35, 2);

    refresh(&catalog);

    site.assert_copy_equals_list(&catalog);
    assert_eq!(site.list_queries(0).len(), 2 * 4 + 4);
}

#[test]
fn refresh_publishes_nothing_while_rows_leave_the_list_during_every_pass() {
    let site = RestSite::new(ListBackend::generate(35, 1));
    site.intercept(|request, list| {
        let mut list = list.lock();
        if is_page(request, 2) {
            let id = list.rows.pop_first().unwrap().0 + 35;
            list.rows.insert(id, ListBackend::build_row(id, 1));
        }
        list.handle(request)
    });

    let status = try_refresh(&site.open(&json!({})).1);

    assert!(status.failure.unwrap().reason.contains("rows left the list during each of 4 passes"));
    assert_eq!(status.version, None);
}

#[test]
fn resumed_refresh_is_as_recent_as_its_own_start() {
    let site = RestSite::new(ListBackend::generate(35, 1));
    let clock = TestClock::default();
    let options = Options::default().without_automatic_refresh().clock(clock.clone());
    let (_stowline, catalog) = site.open_with(&json!({ "path": CURSOR_PATH, "cursorAt": "/next" }), options);
    let page_count = AtomicU64::new(0);
    site.intercept(move |request, list| match page_count.fetch_add(1, Ordering::SeqCst) {
        2 => status_reply(403, ""),
        _ => list.lock().handle(request),
    });
    assert_eq!(try_refresh(&catalog).progress.unwrap().row_count, 20);
    clock.set_ms(clock.now_ms() + 3_600_000);
    site.list.lock().rows.insert(1, ListBackend::build_row(1, 2));

    assert_eq!(refresh(&catalog).age_ms, Some(0));

    site.assert_copy_equals_list(&catalog);
}

#[test]
fn refresh_with_an_oversized_response_advises_paging() {
    let site = RestSite::new(ListBackend::default());
    site.intercept(|_, _| status_reply(200, &" ".repeat(stowline::limits::REPLY_BYTES + 1)));

    assert!(try_refresh(&site.open(&json!({})).1).failure.unwrap().reason.ends_with("or lower `pageSize`"));
}

#[test]
fn refresh_resumes_in_a_new_process_unless_the_last_stored_page_has_changed() {
    for (generation, expected_pages) in [(1, &[2, 3, 4, 1, 2, 3, 4][..]), (2, &[2, 1, 2, 3, 4, 1, 2, 3, 4])] {
        let site = RestSite::new(ListBackend::generate(35, 1));
        site.intercept(
            |request, list| if is_page(request, 3) { status_reply(403, "") } else { list.lock().handle(request) },
        );
        let status = try_refresh(&site.open(&json!({})).1);
        assert_eq!(status.progress.map(|it| (it.row_count, it.expected_row_count)), Some((20, Some(35))));
        assert_eq!((status.version, status.row_count), (None, 0));
        *site.list.lock() = ListBackend::generate(35, generation);
        site.stop_intercepting();
        let (_stowline, catalog) = site.open(&json!({}));
        assert_eq!(list_all_rows(&catalog), [""; 0]);

        assert_eq!(refresh(&catalog).progress, None);

        site.assert_copy_equals_list(&catalog);
        let expected: Vec<_> = expected_pages.iter().map(|page| format!("pageNum={page}&pageSize=10")).collect();
        assert_eq!(site.list_queries(3), expected);
    }
}

#[test]
fn refresh_with_an_expired_cursor_publishes_nothing_and_resumes_with_a_new_one() {
    let site = RestSite::new(ListBackend::default());
    let serve = |cursor: &'static str, valid_cursor: &'static str| {
        site.intercept(move |request, _| match request.path().split_once("after=") {
            None => json_reply(json!({ "count": 1, "rows": [{ "id": 1 }], "next": cursor })),
            Some((_, query)) if query.starts_with(valid_cursor) => {
                json_reply(json!({ "count": 1, "rows": [{ "id": 2 }] }))
            }
            Some(_) => status_reply(404, ""),
        });
    };
    let (_stowline, catalog) = site.open(&json!({ "path": CURSOR_PATH, "cursorAt": "/next" }));
    serve("old", "new");
    assert_eq!(try_refresh(&catalog).version, None);

    serve("new", "new");

    assert_eq!(refresh(&catalog).row_count, 2);
}

#[test]
fn refresh_repeats_a_page_whose_connection_was_closed() {
    let site = RestSite::new(ListBackend::generate(15, 1));
    let has_failed = AtomicBool::new(false);
    site.intercept(move |request, list| match is_page(request, 2) && !has_failed.swap(true, Ordering::SeqCst) {
        true => Reply::Disconnect,
        false => list.lock().handle(request),
    });
    let (_stowline, catalog) = site.open(&json!({}));

    assert_eq!(refresh(&catalog).row_count, 15);
}

#[test]
fn refresh_sends_the_etag_of_an_unpaged_list_and_keeps_the_version_on_304() {
    let site = RestSite::new(ListBackend::generate(5, 1));
    site.intercept(|request, list| {
        let (etag, date) = match request.header("if-none-match") {
            Some("\"v1\"") => return status_reply(304, "").with_header("date", "Mon, 04 Jan 2027 02:00:00 GMT"),
            _ => ("\"v1\"", "Mon, 04 Jan 2027 01:00:00 GMT"),
        };
        list.lock().handle(request).with_header("etag", etag).with_header("date", date)
    });
    let (_stowline, catalog) = site.open(&json!({ "rowsAt": "/rows" }));

    let (first, second) = (refresh(&catalog), refresh(&catalog));

    assert_eq!((first.current_at, second.current_at), (Some(1_799_024_400_000), Some(1_799_028_000_000)));
    assert_eq!((second.version, second.row_count), (first.version, 5));
}

#[test]
fn refresh_asks_for_changes_by_the_servers_clock_and_finds_deletions_in_a_periodic_full_copy() {
    let site = RestSite::new(ListBackend::generate(15, 1));
    let minute = AtomicU64::new(10);
    site.intercept(move |request, list| {
        let mut list = list.lock().clone();
        list.rows.retain(|_, row| row["generation"] == 2 || !request.path().contains("since="));
        let date = format!("Mon, 04 Jan 2027 01:{}:00 GMT", minute.fetch_add(1, Ordering::SeqCst));
        list.handle(request).with_header("date", &date)
    });
    let clock = TestClock::default();
    let options = Options::default().without_automatic_refresh().clock(clock.clone());
    let (_stowline, catalog) = site.open_with(&json!({ "path": "/items?since={since}" }), options);
    refresh(&catalog);
    site.list.lock().rows.extend([3, 16].map(|id| (id, ListBackend::build_row(id, 2))));

    refresh(&catalog);
    site.assert_copy_equals_list(&catalog);
    assert_eq!(site.list_queries(4)[0], "since=2027-01-04T01%3A07%3A00Z&pageNum=1&pageSize=10");

    site.list.lock().rows.remove(&5);
    assert_eq!(refresh(&catalog).row_count, 16);
    clock.set_ms(clock.now_ms() + 24 * 3_600_000);
    assert_eq!(catalog.get_status().unwrap().age_ms, Some(24 * 3_600_000));
    refresh(&catalog);
    site.assert_copy_equals_list(&catalog);
}

#[test]
fn config_with_a_wrong_catalog_setting_names_the_field() {
    let site = RestSite::new(ListBackend::default());
    for (patch, expected) in [
        (json!({ "key": null }), "catalogs.items.key: is required"),
        (json!({ "path": "/items?p={pageNo}" }), "catalogs.items.path: has {pageNo}"),
        (json!({ "rowsAt": "rows" }), "catalogs.items.rowsAt: must be a JSON Pointer"),
        (json!({ "reply": "httpStatus" }), "catalogs.items.rowsAt: is required"),
        (json!({ "path": CURSOR_PATH }), "catalogs.items.cursorAt: is required"),
        (json!({ "sinceFormat": "dateTime" }), "catalogs.items.sinceUtcOffset: is required"),
        (json!({ "pageSize": 0 }), "catalogs.items.pageSize: 0 is out of range"),
    ] {
        let error = stowline::Config::from_json(&site.build_config(&patch).to_string()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
