//! A catalog's disposable database: concurrent use, corruption and a full disk.

use std::{
    collections::HashSet,
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use stowline::{EncryptionKey, Error};

use super::*;

#[test]
fn reader_sees_one_version_while_two_processes_refresh() {
    let site = RestSite::new(ListBackend::generate(200, 0));
    let [(_first, first), (_second, second), (_reader, reader)] =
        [(); 3].map(|()| site.open(&json!({ "pageSize": 40 })));
    refresh(&first);
    let is_done = AtomicBool::new(false);

    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                let rows: Vec<Value> = list_all_rows(&reader).iter().map(|row| row.parse().unwrap()).collect();
                assert_eq!(
                    (rows.len(), rows.iter().map(|row| &row["generation"]).collect::<HashSet<_>>().len()),
                    (200, 1)
                );
            }
        });
        let _stop_reader = std::mem::DropGuard::new((), |()| is_done.store(true, Ordering::SeqCst));
        for generation in 1..=5 {
            *site.list.lock() = ListBackend::generate(200, generation);
            thread::scope(|scope| _ = [&first, &second].map(|catalog| scope.spawn(|| refresh(catalog))));
            site.assert_copy_equals_list(&reader);
        }
    });
}

#[test]
fn corrupt_copy_is_downloaded_again_and_never_gives_a_changed_row() {
    let site = RestSite::new(ListBackend::generate(35, 1));
    refresh(&site.open(&json!({})).1);
    let directory = fs::read_dir(site.get_store_path().join("catalogs")).unwrap().next().unwrap().unwrap().path();
    let database = directory.join("catalog.db");
    let original = fs::read(&database).unwrap();
    let find = |text: &[u8]| original.windows(text.len()).position(|window| window == text).unwrap();
    for index in [0, 100, find(b"\"item 7\"") + 6, find(b"row_count") + 1] {
        let mut corrupt = original.clone();
        corrupt[index] ^= 1;
        fs::create_dir_all(&directory).unwrap();
        fs::write(&database, corrupt).unwrap();
        let (stowline, catalog) = site.open(&json!({}));

        assert_eq!(catalog.find_rows("barcode", "6900000000007"), Ok(vec![]), "byte {index}");
        assert_eq!(catalog.get_status().unwrap().version, None);
        assert_eq!(stowline.summary().unwrap().warnings, []);
        refresh(&catalog);
        site.assert_copy_equals_list(&catalog);
    }
}

#[test]
fn encryption_keeps_the_copy_and_leaves_no_row_in_plaintext_after_conversion_refresh_or_rotation() {
    let site = RestSite::new(ListBackend::generate(200, 1));
    let (patch, path) = (json!({ "pageSize": 50 }), site.get_store_path());
    let has_plaintext = || ["item 1", "\"generation\":", "MARKER"].map(|text| contains_text(&path, text));
    let fail_third_page = || {
        site.intercept(|request, list| match is_page(request, 3) {
            true => json_reply(json!({ "code": 403, "msg": "MARKER" })),
            false => list.lock().handle(request),
        });
    };
    let [key, new_key] = [(); 2].map(|()| EncryptionKey::generate().unwrap());
    let options = Options::default().without_automatic_refresh();
    {
        let (_stowline, catalog) = site.open(&patch);
        refresh(&catalog);
        fail_third_page();
        assert!(try_refresh(&catalog).progress.is_some());
    }
    assert_eq!(has_plaintext(), [true; 3]);

    for options in
        [options.clone().encryption_key(key.clone()), options.encryption_key(new_key).previous_encryption_key(key)]
    {
        let (_stowline, catalog) = site.open_with(&patch, options);
        assert_eq!(has_plaintext(), [false; 3]);
        site.assert_copy_equals_list(&catalog);
        assert_eq!(catalog.search_rows("item 200", 10), catalog.find_rows("barcode", "6900000000200"));

        site.stop_intercepting();
        refresh(&catalog);
        fail_third_page();
        assert!(try_refresh(&catalog).progress.is_some());
        assert_eq!(has_plaintext(), [false; 3]);
    }
}

#[test]
fn submit_on_a_full_disk_deletes_the_catalog_before_it_is_refused() {
    let site = RestSite::new(ListBackend::generate(5000, 1));
    let Some(disk) = SmallDisk::mount(&site.get_store_path(), 16 << 10) else { return };
    let (stowline, catalog) = site.open_with(&json!({ "pageSize": 1000 }), Options::default().without_uploader());
    stowline.submit(make_note(0)).unwrap();
    refresh(&catalog);
    disk.fill();

    let results = (1..).map(|n| stowline.submit(make_large_note(n, 1200)));
    let stored_count = results.take_while(|result| *result != Err(Error::DiskFull)).map(Result::unwrap).count();

    assert!(stored_count > 100, "only {stored_count} documents were stored");
    assert_eq!(catalog.get_status().unwrap().version, None);
    assert_eq!(try_refresh(&catalog).failure.unwrap().reason, "the disk is full");
}
