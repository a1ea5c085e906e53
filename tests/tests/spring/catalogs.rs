//! A list that changes in the database while the terminal reads its pages.

use std::{future, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use stowline::{CredentialsRequest, FixedCredentials, Options, RowPage};
use stowline_tests::TEST_TIMEOUT;

use crate::support::*;

const INSERT_FIRST: &str = "INSERT INTO item VALUES ('a' || (SELECT count(*) FROM item), 'north', 1, 1);";
const INSERT_LAST: &str = "INSERT INTO item VALUES ('z' || txid_current(), 'north', 1, 1);";
const DELETE_FIRST: &str = "DELETE FROM item WHERE sku = (SELECT min(sku) FROM item WHERE sku LIKE 'a%');";

#[test]
#[ignore = "run by `cargo xtask backends`"]
fn refresh_of_a_changing_list_gives_the_whole_list_or_keeps_the_previous_one() {
    let backend = Arc::new(Backend::start());
    backend.database.run_sql("INSERT INTO item SELECT 'aa' || n, 'north', n, 1 FROM generate_series(100, 549) AS n");
    let pending_change = Arc::new(Mutex::new(None::<String>));
    // The credentials are requested just before each page is.
    let (weak_backend, change) = (Arc::downgrade(&backend), pending_change.clone());
    let options = Options::default().without_automatic_refresh().credentials(move |request: CredentialsRequest| {
        if let Some(sql) = change.lock().take_if(|_| request.url.contains("pageNum=2&")) {
            weak_backend.upgrade().unwrap().database.run_sql(&sql);
        }
        future::ready(Ok(FixedCredentials::bearer("first-session").0))
    });
    let patch = json!({ "catalogs": { "items": { "path": "/api/items", "key": "sku" } } });
    let terminal = Terminal::open_with(&backend, &patch, options);
    let catalog = terminal.get_catalog("items");
    let refresh = || pollster::block_on(catalog.refresh(TEST_TIMEOUT)).unwrap().failure.map(|failure| failure.reason);
    let list_copy = || -> Vec<String> {
        let rows = catalog.list_rows(&RowPage::ALL).unwrap();
        rows.iter().map(|row| row.parse::<Value>().unwrap()["sku"].as_str().unwrap().to_owned()).collect()
    };
    let list_source =
        || backend.database.run_sql("SELECT sku FROM item WHERE warehouse = 'north' ORDER BY sku COLLATE \"C\"");
    assert_eq!((refresh(), list_copy()), (None, list_source()));

    for (sql, expected_cause) in [
        (INSERT_FIRST.to_owned(), Some("a key is repeated")),
        (DELETE_FIRST.to_owned(), Some("the total fell")),
        (INSERT_LAST.to_owned(), None),
        (DELETE_FIRST.to_owned() + INSERT_LAST, None),
    ] {
        let previous = list_copy();
        *pending_change.lock() = Some(sql.clone());

        let cause = refresh();

        assert_eq!(*pending_change.lock(), None);
        if let Some(expected_cause) = expected_cause {
            assert!(cause.as_ref().is_some_and(|cause| cause.contains(expected_cause)), "{sql}: {cause:?}");
            assert_eq!((list_copy(), refresh()), (previous, None));
        }
        assert_eq!(list_copy(), list_source(), "{sql}: {cause:?}");
    }

    backend.expire_first_session();
    assert!(refresh().is_some());
    assert_eq!(list_copy(), list_source());
}
