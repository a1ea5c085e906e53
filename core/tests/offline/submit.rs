use std::{collections::BTreeSet, thread};

use stowline::{Error, Filter, Page, Receipt, Signoff, State, Submission};
use tempfile::tempdir;

use crate::{make_note, open_store};

#[test]
fn submit_with_same_kind_and_key_returns_first_receipt() {
    let directory = tempdir().unwrap();
    let first = open_store(&directory).submit(make_note(1).key("form-1")).unwrap();
    let stowline = open_store(&directory);
    let repeat = Receipt { repeat: true, ..first };
    assert_eq!(stowline.submit(make_note(1).key("form-1")), Ok(repeat.clone()));
    assert_eq!(stowline.submit(make_note(2).key("form-1")), Err(Error::KeyConflict { first: repeat }));
    let other_kind = stowline.submit(Submission { kind: "other".into(), ..make_note(1).key("form-1") }).unwrap();
    assert_eq!((other_kind.seq, other_kind.repeat), (2, false));
}

#[test]
fn void_frees_key_and_replace_inherits_it() {
    let (directory, signoff) = (tempdir().unwrap(), Signoff::new("lead", "typo"));
    let stowline = open_store(&directory);
    let first = stowline.submit(make_note(1).key("form-1")).unwrap();
    stowline.void(&first.doc_no, &signoff).unwrap();
    let second = stowline.submit(make_note(2).key("form-1")).unwrap();
    assert!(!second.repeat);
    let third = stowline.replace(&second.doc_no, make_note(3).payload, None, &signoff).unwrap();
    assert_eq!(stowline.submit(make_note(3).key("form-1")), Ok(Receipt { repeat: true, ..third }));
}

#[test]
fn submit_with_invalid_input_names_cause_and_consumes_no_number() {
    let directory = tempdir().unwrap();
    let stowline = open_store(&directory);
    let before = stowline.submit(make_note(1)).unwrap();
    for (invalid, cause) in [
        (Submission::new("note", "{\n\"a\": oops}"), "not JSON: expected value at line 2"),
        (Submission::new("note", format!("\"{}\"", "x".repeat(1 << 20))), "limit of 1 MiB"),
        (Submission::new("note", "[".repeat(129) + &"]".repeat(129)), "limit of 128 levels"),
        (Submission::new("", "{}"), "kind is empty"),
        (make_note(1).key("k".repeat(257)), "key is longer than the limit of 256"),
    ] {
        let error = stowline.submit(invalid).unwrap_err();
        assert!(matches!(&error, Error::InvalidInput(text) if text.contains(cause)), "{error}");
    }
    let after = stowline.submit(make_note(2)).unwrap();
    assert_eq!((after.seq, after.doc_no.serial()), (2, before.doc_no.serial() + 1));
}

#[test]
fn submit_all_with_one_invalid_document_stores_none() {
    let directory = tempdir().unwrap();
    let stowline = open_store(&directory);
    let first = stowline.submit(make_note(1).key("taken")).unwrap();
    let get_error_message = |submissions| stowline.submit_all(submissions).unwrap_err().to_string();
    assert!(
        get_error_message(vec![make_note(2), Submission::new("note", "{")])
            .starts_with("document 2: the payload is not JSON")
    );
    assert!(get_error_message(vec![make_note(2), make_note(3).key("taken")]).contains(first.doc_no.as_str()));
    assert!(get_error_message(vec![make_note(2).key("twice"), make_note(3).key("twice")]).contains("one kind and key"));
    assert!(get_error_message(vec![make_note(0); 10_001]).contains("limit of 10000"));
    assert_eq!(stowline.summary().unwrap().pending, 1);

    let receipts =
        stowline.submit_all(vec![make_note(2).key("new"), make_note(1).key("taken"), make_note(2).key("new")]).unwrap();
    let seen: Vec<_> = receipts.iter().map(|receipt| (receipt.seq, receipt.repeat)).collect();
    assert_eq!(seen, [(2, false), (1, true), (2, true)]);
    assert_eq!(receipts[0].doc_no.serial(), first.doc_no.serial() + 1);
}

#[test]
fn submit_each_rejects_only_invalid_documents() {
    let directory = tempdir().unwrap();
    let results = open_store(&directory).submit_each(vec![
        make_note(1).key("a"),
        Submission::new("note", "?"),
        make_note(2).key("a"),
        make_note(3),
    ]);
    let seqs: Vec<_> = results.iter().map(|result| result.as_ref().ok().map(|receipt| receipt.seq)).collect();
    assert_eq!(seqs, [Some(1), None, None, Some(2)]);
}

#[test]
fn concurrent_submits_on_two_handles_get_distinct_documents() {
    let directory = tempdir().unwrap();
    let handles = [open_store(&directory), open_store(&directory)];
    let submitter = |id: usize| {
        let stowline = &handles[id % 2];
        let submit = |n| {
            let receipt = stowline.submit(make_note(id * 1000 + n)).unwrap();
            assert_eq!(stowline.payload(&receipt.doc_no).unwrap(), Some(make_note(id * 1000 + n).payload));
            receipt.seq
        };
        let mut seqs: Vec<_> = (0..40).map(submit).collect();
        seqs.push(stowline.submit(make_note(0).key("shared")).unwrap().seq);
        seqs
    };
    let seqs: BTreeSet<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|id| scope.spawn(move || submitter(id))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(seqs, (1..=321).collect());
}

#[test]
fn documents_filters_and_pages_before_and_after_void() {
    let directory = tempdir().unwrap();
    let stowline = open_store(&directory);
    let checkin = |key: &str, operator: &str| Submission::new("checkin", "{}").key(key).operator(operator);
    let first = stowline.submit_all(vec![
        checkin("L4/S1", "a"),
        checkin("L42/S1", "a"),
        make_note(0),
        checkin("L42/学生", "b"),
    ]);
    stowline.void(&first.unwrap()[1].doc_no, &Signoff::new("lead", "test")).unwrap();
    stowline.submit_all(vec![checkin("L42/S3", "b"), checkin("L42%", "a"), checkin("L43/S1", "a")]).unwrap();

    let seqs = |filter: Filter, page| -> Vec<_> {
        stowline.documents(&filter, page).unwrap().iter().map(|document| document.seq).collect()
    };
    let all = Filter::default;
    let prefix = |prefix: &str| Filter { key_prefix: Some(prefix.into()), ..all() };
    assert_eq!(seqs(prefix("L42/"), Page::ALL), [2, 4, 5]);
    assert_eq!(seqs(prefix("L42%"), Page::ALL), [6]);
    assert_eq!(seqs(Filter { state: Some(State::Pending), ..prefix("L42/") }, Page::ALL), [4, 5]);
    assert_eq!(seqs(Filter { kind: Some("note".into()), ..all() }, Page::ALL), [3]);
    assert_eq!(seqs(Filter { operator: Some("b".into()), ..all() }, Page::ALL), [4, 5]);
    assert_eq!(seqs(all(), Page { after: Some(2), limit: 3, newest_first: false }), [3, 4, 5]);
    assert_eq!(seqs(all(), Page { after: Some(7), limit: 3, newest_first: true }), [6, 5, 4]);
}
