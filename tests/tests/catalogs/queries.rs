//! Finding rows.

use stowline::Error;

use super::*;

const ROWS: [&str; 5] = [
    r#"{"sku": "A-10", "name": "纯牛奶 250ml", "price": 3.50, "codes": ["6901234567892", "036000291452"]}"#,
    r#"{"sku": "A-2", "name": "ＵＨＴ Milk 100%", "price": "12.00", "codes": [36000291452, "96385074"]}"#,
    r#"{"sku": 1234567890123456789, "name": "酸奶", "price": 9.9, "codes": []}"#,
    r#"{"sku": 1234567890123456788, "name": "牛肉干", "note": "milk"}"#,
    r#"{"sku": 9, "name": "a'b\"c_d", "price": -1, "codes": "B 7"}"#,
];

fn open_catalog() -> (RestSite, Stowline, Catalog) {
    let site = RestSite::new(ListBackend::default());
    site.intercept(|_, _| status_reply(200, &format!("[{}]", ROWS.join(",\n"))));
    let (stowline, catalog) = site.open(&json!({ "rowsAt": "", "key": "sku", "index": ["codes", "price"] }));
    refresh(&catalog);
    site.server.stop();
    (site, stowline, catalog)
}

/// Each row's index in [`ROWS`], which it must equal byte for byte.
fn to_indexes(rows: stowline::Result<Vec<String>>) -> Vec<usize> {
    rows.unwrap().iter().map(|row| ROWS.iter().position(|it| it == row).unwrap()).collect()
}

#[test]
fn get_row_matches_the_exact_text_of_a_key() {
    let (_site, _stowline, catalog) = open_catalog();
    for (key, expected) in
        [("A-2", Some(1)), ("1234567890123456789", Some(2)), ("9", Some(4)), ("09", None), ("a-2", None), ("", None)]
    {
        assert_eq!(catalog.get_row(key).unwrap().as_deref(), expected.map(|index| ROWS[index]), "{key}");
    }
}

#[test]
fn find_rows_compares_barcodes_as_gtins() {
    let (_site, _stowline, catalog) = open_catalog();
    for (field, value, expected) in [
        ("codes", "06901234567892", &[0][..]),
        ("codes", "0036000291452\r", &[0, 1]),
        ("codes", "00000096385074", &[1]),
        ("codes", "B 7", &[4]),
        ("codes", "690123456789", &[]),
        ("codes", "", &[]),
        ("sku", "A-2", &[1]),
    ] {
        assert_eq!(to_indexes(catalog.find_rows(field, value)), expected, "{value:?}");
    }
    let Err(Error::InvalidInput(message)) = catalog.find_rows("name", "酸奶") else { panic!() };
    assert!(message.contains("\"name\" is not indexed"), "{message}");
}

#[test]
fn search_rows_finds_one_character_and_folds_case_and_width() {
    let (_site, _stowline, catalog) = open_catalog();
    for (text, expected) in [
        ("奶", &[0, 2][..]),
        ("牛奶", &[0]),
        ("ＭＩＬＫ", &[1]),
        ("250 牛", &[0]),
        ("uht", &[1]),
        ("%", &[1]),
        ("'b\"c_", &[4]),
        ("酸奶\0牛肉", &[]),
    ] {
        assert_eq!(to_indexes(catalog.search_rows(text, 10)), expected, "{text:?}");
    }
    assert_eq!(to_indexes(catalog.search_rows("牛", 1)), [0]);
}

#[test]
fn list_rows_sorts_numbers_by_magnitude_and_lists_each_row_once() {
    let (_site, _stowline, catalog) = open_catalog();
    let sort_by = |field: &str| RowPage { sort_by: Some(field.to_owned()), ..RowPage::ALL };
    for (page, expected) in [
        (RowPage::ALL, &[4, 3, 2, 0, 1][..]),
        (RowPage { offset: 1, limit: 2, descending: true, ..RowPage::ALL }, &[0, 2]),
        (sort_by("price"), &[4, 0, 2, 1, 3]),
        (sort_by("codes"), &[1, 0, 4, 2, 3]),
    ] {
        assert_eq!(to_indexes(catalog.list_rows(&page)), expected, "{page:?}");
    }
}

#[test]
fn open_with_other_indexed_fields_rebuilds_the_indexes_offline() {
    let (site, stowline, _) = open_catalog();
    drop(stowline);

    let (_stowline, catalog) = site.open(&json!({ "rowsAt": "", "key": "sku", "index": ["name"], "search": ["note"] }));

    assert_eq!(to_indexes(catalog.find_rows("name", "酸奶")), [2]);
    assert_eq!(to_indexes(catalog.search_rows("milk", 10)), [3]);
}

#[test]
fn calls_fail_for_an_unknown_catalog_and_after_close() {
    let (_site, stowline, catalog) = open_catalog();
    assert!(stowline.get_catalog("item", None).is_err_and(|error| error.to_string().contains("[\"items\"]")));

    stowline.close();

    assert_eq!(catalog.get_row("9"), Err(Error::Closed));
    assert_eq!(pollster::block_on(catalog.refresh(TEST_TIMEOUT)), Err(Error::Closed));
    assert_eq!(pollster::block_on(catalog.observe_status().next()), Ok(None));
}
