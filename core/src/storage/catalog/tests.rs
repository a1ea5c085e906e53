//! Compares a copy with a map, through downloads that span several chunks and term blocks.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::{CatalogFile, CatalogUpdate, IndexChunk, RowBlocks, UpdateOutcome};
use crate::{
    config::Config,
    encoding::Cipher,
    model::{Download, Origin, RowPage},
};

const KEY_COUNT: u32 = 1500;

/// Few, so that the entries of one value span blocks.
const CODE_COUNT: u32 = 4;

/// Each row's codes and its text, by key.
type Rows = BTreeMap<u32, (Vec<u32>, String)>;

/// Applies a random change to `rows`, and returns its slot.
fn change_row(rng: &mut Rng, rows: &mut Rows) -> String {
    let key = rng.u32(..KEY_COUNT);
    if rng.u8(..4) == 0 {
        rows.remove(&key);
        return format!("\"{key}\"");
    }
    let codes: Vec<_> = (0..rng.u8(..4)).map(|_| rng.u32(..CODE_COUNT)).collect();
    let row = json!({ "id": key, "codes": codes, "name": "item" }).to_string();
    rows.insert(key, (codes, row.clone()));
    row
}

fn assert_copy_equals(file: &CatalogFile, rows: &Rows, rng: &mut Rng) {
    let texts: Vec<_> = rows.values().map(|(_, text)| text.clone()).collect();
    assert_eq!(file.list(&RowPage::ALL).unwrap(), texts);
    assert_eq!(file.read_state().unwrap().version.map_or(0, |it| it.index.row_count), rows.len() as i64);
    assert_eq!(file.search("item", u32::MAX).unwrap().len(), rows.len());
    for key in (0..KEY_COUNT).step_by(29) {
        assert_eq!(file.find_by_key(&key.to_string()).unwrap().as_ref(), rows.get(&key).map(|(_, text)| text));
    }
    for code in 0..CODE_COUNT {
        let expected = rows.values().filter(|(codes, _)| codes.contains(&code)).map(|(_, text)| text.clone());
        assert_eq!(file.find_by_field("codes", &code.to_string()).unwrap(), Vec::from_iter(expected));
    }
    let by_code = RowPage { sort_by: Some("codes".to_owned()), ..RowPage::ALL };
    let sorted = file.list(&by_code).unwrap();
    let sort_keys: BTreeMap<_, _> =
        rows.values().map(|(codes, text)| (text, *codes.first().unwrap_or(&u32::MAX))).collect();
    assert!(sorted.len() == rows.len() && sorted.is_sorted_by_key(|row| sort_keys[row]));
    let (offset, limit) = (rng.u32(..KEY_COUNT), rng.u32(..400));
    let expected = sorted.into_iter().rev().skip(offset as usize).take(limit as usize);
    assert_eq!(file.list(&RowPage { descending: true, offset, limit, ..by_code }).unwrap(), Vec::from_iter(expected));
}

#[test]
fn apply_update_matches_a_map_through_full_copies_changes_and_resumptions() {
    let config =
        json!({ "terminalId": "A", "backend": { "url": "https://h" }, "catalogs": { "c": { "index": ["codes"] } } });
    let config = Config::from_json(&config.to_string()).unwrap();
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let file = CatalogFile::new(directory.path().join("c"), Some(Cipher::new(&[1; 32]).unwrap()));
    let origin = Origin { key_field: "id".to_owned(), ..Origin::default() };
    let mut visible = Rows::new();
    // Each download's kind, its changes in a page, and whether it completes.
    for (is_full, change_count, is_completed) in [
        (true, 700, true),
        (false, 3, true),
        (true, 500, false),
        (false, 600, true),
        (false, 50, false),
        (true, 400, true),
        (true, 0, true),
        (false, 300, true),
    ] {
        let (mut rows, mut chunk) = (if is_full { Rows::new() } else { visible.clone() }, IndexChunk::default());
        for page_index in 0..4 {
            let slots: Vec<_> = (0..change_count).map(|_| change_row(&mut rng, &mut rows)).collect();
            let is_last_page = is_completed && page_index == 3;
            let update = CatalogUpdate {
                is_first_page: page_index == 0,
                blocks: RowBlocks::new(&Vec::from_iter(slots.iter().map(String::as_str))),
                download: Download { is_full, origin: origin.clone(), ..Download::default() },
                is_last_page,
            };
            let outcome = file.apply_update(&config.catalogs["c"], &file.read_state().unwrap(), update, chunk);
            let Ok(UpdateOutcome::Applied(_, next_chunk)) = outcome else { panic!("the update was not applied") };
            // A resumed refresh has lost its chunk.
            chunk = if page_index == 1 { IndexChunk::default() } else { next_chunk };
            if is_last_page {
                visible.clone_from(&rows);
            }
            if page_index >= 2 {
                assert_copy_equals(&file, &visible, &mut rng);
            }
        }
    }
}
