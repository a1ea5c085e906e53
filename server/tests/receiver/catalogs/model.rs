//! Seeded runs in which the source changes between pages.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use stowline_protocol::{CatalogPage, Outcome};
use stowline_server::{Settings, Table};

use crate::support::*;

on_both_databases!(copies_equal_their_subsets_at_each_version, quantities_match_applied_seqs_at_each_version);

const SEED: u64 = 1;
const REGIONS: [&str; 2] = ["East", "West"];
const ROW_COUNT: usize = 40;

const STEP_COUNT: usize = 40;

/// About 8 rows.
const PAGE_BYTES: usize = 1000;

async fn open_site(database: TestDatabase) -> Site {
    Site::open_with(database, Settings { catalog_page_bytes: PAGE_BYTES, ..Settings::default() }).await
}

#[track_caller]
fn assert_page_size(page: &CatalogPage) {
    assert!(page.rows.iter().map(|row| row.get().len()).sum::<usize>() <= PAGE_BYTES);
}

async fn copies_equal_their_subsets_at_each_version(database: TestDatabase) {
    let (site, mut rng) = (open_site(database).await, Rng::with_seed(SEED));
    let mut source = BTreeMap::new();
    let mut change_rows = async |source: &mut BTreeMap<_, _>, indexes: BTreeSet<usize>| {
        let mut file = "code,region,revision\n".to_owned();
        for code in indexes.into_iter().map(|index| format!("C{index}")) {
            if rng.u8(..4) == 0 && source.remove(&code).is_some() {
                site.receiver.delete_catalog_rows("customers", &[code]).await.unwrap();
                continue;
            }
            let (region, revision) = (REGIONS[rng.usize(..2)], rng.u32(..).to_string());
            file += &format!("{code},{region},{revision}\n");
            let row = json!({ "code": code, "region": region, "revision": revision });
            source.insert(code, row);
        }
        site.import_customers(file).await.unwrap();
        BTreeSet::from_iter((0..3).map(|_| rng.usize(..ROW_COUNT + 5)))
    };
    let mut next_indexes = change_rows(&mut source, (0..ROW_COUNT).collect()).await;
    let whole = site.grant_catalog(&site.enroll_terminal("WH1").await, "customers", &[]).await;
    let east = site.grant_catalog(&site.enroll_terminal("WH2").await, "customers", &["region=East"]).await;
    let mut readers = [(whole, &REGIONS[..], BTreeSet::new()), (east, &REGIONS[..1], BTreeSet::new())];

    let mut page_counts = BTreeMap::<_, usize>::new();
    for step in 0..STEP_COUNT {
        for (copy, regions, granted_keys) in &mut readers {
            let mut expected = source.clone();
            expected.retain(|_, row| regions.iter().any(|&region| row["region"] == region));
            granted_keys.extend(expected.keys().cloned());
            if step % 16 == 15 {
                copy.request.position = None;
            }

            let page = copy.fetch_page(&site).await;

            assert_page_size(&page);
            let mut keys = page.deleted_keys.iter().chain(copy.rows.keys());
            assert_eq!(keys.find(|key| !granted_keys.contains(*key)), None, "step {step}");
            assert!(copy.rows.values().all(|row| regions.iter().any(|&region| row["region"] == region)));
            assert!(page.version.is_none() || copy.rows == expected, "step {step}: {:?}", copy.list_keys());
            *page_counts.entry(page.version.is_some()).or_default() += 1;
        }
        next_indexes = change_rows(&mut source, next_indexes).await;
    }
    assert!(page_counts[&true] >= 15 && page_counts[&false] >= 15, "{page_counts:?}");
}

/// Uploads run concurrently with the requests for pages.
async fn quantities_match_applied_seqs_at_each_version(database: TestDatabase) {
    const OPENING_QTY: i64 = 1000;
    let (site, mut rng) = (open_site(database).await, Rng::with_seed(SEED));
    let items = (0..ROW_COUNT).map(|index| format!("K{index},Item,1,{OPENING_QTY}\n"));
    site.import(Table::Items, &format!("sku,name,price,qty\n{}", String::from_iter(items))).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let mut copy = site.grant_catalog(&terminal, "items", &[]).await;
    let issues = Vec::from_iter((0..2 * STEP_COUNT).map(|_| (format!("K{}", rng.usize(..ROW_COUNT)), rng.i64(1..9))));

    let mut version_count = 0;
    for step_issues in issues.chunks(2) {
        let upload = async {
            for (sku, qty) in step_issues {
                let verdict = terminal.submit(&site, "stock.issue", create_stock_payload(&[(sku, *qty)])).await;
                assert_eq!(verdict.outcome, Outcome::Applied);
            }
        };
        let (page, ()) = tokio::join!(copy.fetch_page(&site), upload);

        assert_page_size(&page);
        if page.version.is_some() {
            version_count += 1;
            let mut expected = BTreeMap::from_iter((0..ROW_COUNT).map(|index| (format!("K{index}"), OPENING_QTY)));
            for seq in list_applied_seqs(&page).into_iter().flat_map(|(from, to)| from..=to) {
                let (sku, qty) = &issues[seq as usize - 1];
                *expected.get_mut(sku).unwrap() -= qty;
            }
            let quantities =
                copy.rows.iter().map(|(sku, row)| (sku.clone(), row["qty"].as_str().unwrap().parse().unwrap()));
            assert_eq!(BTreeMap::from_iter(quantities), expected);
        }
    }
    assert!((20..STEP_COUNT - 4).contains(&version_count), "{version_count}");
}
