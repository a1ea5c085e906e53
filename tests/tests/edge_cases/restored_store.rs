//! A store that is restored from an earlier copy.

use std::fs;

use serde_json::json;
use stowline::{Signoff, State, Submission};
use stowline_server::{Table, UTF_8};
use stowline_tests::*;

type Restore = fn(&TestSite);

/// Each way to put `copy` back in place of `store`.
const RESTORE_METHODS: [(&str, Restore); 4] = [
    ("new directory", |site| site.copy_store("copy", "store")),
    ("every file overwritten", |site| {
        for file in fs::read_dir(site.path("copy")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), site.path("store").join(file.file_name())).unwrap();
        }
    }),
    ("database renamed", |site| fs::rename(site.path("copy/stowline.db"), site.path("store/stowline.db")).unwrap()),
    ("database overwritten", |site| {
        fs::copy(site.path("copy/stowline.db"), site.path("store/stowline.db")).unwrap();
    }),
];

#[test]
fn submit_after_restore_issues_numbers_that_original_has_not_used() {
    for (method, restore) in RESTORE_METHODS {
        let (site, clock) = (TestSite::default(), TestClock::at("2027-01-04T10:00:00Z"));
        let open = || site.open_with("store", &json!({}), site.options().clock(clock.clone()).without_uploader());
        submit_notes(&open(), 0..1);
        site.copy_store("store", "copy");
        let used_numbers = submit_notes(&open(), 1..51);

        clock.set("2027-01-04T10:01:00Z");
        restore(&site);

        let new_numbers = submit_notes(&open(), 51..101);
        assert!(new_numbers[0] > used_numbers[49], "{method}: {} was issued before", new_numbers[0]);
    }
}

#[test]
fn drain_after_restore_with_non_idempotent_backend_sends_pending_documents_to_review() {
    for (method, restore) in RESTORE_METHODS {
        let (site, patch) = (TestSite::default(), make_rest_patch(false, "httpStatus"));
        site.server.set_handler(|_| status_reply(204, ""));
        submit_notes(&site.open_offline("store", &patch), 0..10);
        site.copy_store("store", "copy");
        drain(&site.open("store", &patch));

        restore(&site);
        let restored = site.open("store", &patch);
        drain(&restored);

        assert_eq!(site.server.uploads().len(), 10, "{method}");
        assert_eq!(get_states(&restored), [State::NeedsReview; 10], "{method}");
        assert_eq!(restored.retry_all(&Signoff::new("lead", "restored")), Ok(0), "{method}");
    }
}

#[test]
fn drain_after_restore_with_idempotent_backend_accepts_duplicate_as_confirmation() {
    let reply = json!({ "codeAt": "/code", "ok": [0], "duplicate": [1001] });
    let (site, patch) = (TestSite::default(), make_rest_patch(true, reply));
    submit_notes(&site.open_offline("store", &patch), 0..3);
    site.server.set_handler(|_| json_reply(json!({ "code": 1001 })));

    site.copy_store("store", "copy");
    let restored = site.open("copy", &patch);
    drain(&restored);

    assert_eq!(get_states(&restored), [State::Synced; 3]);
}

#[test]
fn open_after_directory_rename_does_not_treat_store_as_copy() {
    let (site, patch) = (TestSite::default(), make_rest_patch(false, "httpStatus"));
    submit_notes(&site.open_offline("store", &patch), 0..3);

    fs::rename(site.path("store"), site.path("renamed")).unwrap();

    assert_eq!(get_states(&site.open_offline("renamed", &patch)), [State::Pending; 3]);
}

#[test]
fn drain_after_restore_does_not_apply_document_that_original_replaced() {
    let site = TestSite::default();
    site.receiver
        .call(async |receiver| receiver.import(Table::Items, b"sku,name,price,qty\nA-1,Bolt,2,100", UTF_8).await);
    let make_payload = |quantity: u32| format!(r#"{{"lines": [{{"sku": "A-1", "qty": {quantity}}}]}}"#);
    let issue = Submission::new("stock.issue", make_payload(40));
    let original = site.open_offline("store", &json!({})).submit(issue).unwrap().doc_no;
    site.copy_store("store", "copy");
    let signoff = Signoff::new("lead", "typo");
    let replacement =
        site.open_offline("store", &json!({})).replace(&original, make_payload(4), None, &signoff).unwrap();
    drain(&site.open("store", &json!({})));

    site.copy_store("copy", "store");
    let restored = site.open("store", &json!({}));
    drain(&restored);

    assert_eq!(site.receiver.applied_numbers(), [replacement.doc_no.to_string()]);
    let document = restored.document(&original).unwrap().unwrap();
    assert_eq!(document.state, State::NeedsReview);
    assert!(document.failure.as_ref().unwrap().reason.contains("replaced"), "{document:?}");
}
