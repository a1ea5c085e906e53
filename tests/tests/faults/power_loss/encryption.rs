//! A power loss at every write of the encryption of a store, and of the rotation of its key.

use std::{fs, path::Path};

use serde_json::json;
use stowline::{Attachment, Document, EncryptionKey, Options, Stowline, simulation::disable_copy_detection};
use stowline_tests::*;

use super::{DiskModel, PowerLoss, trace_syscalls};

const MARKER: &str = "plaintext-MARKER";

/// Each document with its payload and the content of its attachments.
fn read_contents(stowline: &Stowline, scratch_path: &Path) -> Vec<(Document, Option<String>, Vec<String>)> {
    let read_document = |document: Document| {
        let read_attachment = |name: &str| {
            _ = fs::remove_file(scratch_path);
            stowline.copy_attachment(&document.doc_no, name, scratch_path).unwrap();
            fs::read_to_string(scratch_path).unwrap()
        };
        let attachments = document.attachments.iter().map(|it| read_attachment(&it.name)).collect();
        let payload = stowline.payload(&document.doc_no).unwrap();
        (document, payload, attachments)
    };
    assert_eq!(stowline.summary().unwrap().warnings, []);
    list_documents(stowline).into_iter().map(read_document).collect()
}

#[test]
fn power_loss_at_any_write_of_encryption_and_rotation_keeps_contents_and_leaves_no_plaintext() {
    let Some(_) = find_tool("strace") else { return };
    let site = TestSite::default();
    let (cli, config) = (site.cli(&json!({})), parse_config(&site.config(&json!({}))));
    let open_store = |directory: &Path, options: Options| {
        Stowline::open(directory, config.clone(), disable_copy_detection(options.without_uploader())).unwrap()
    };
    let [(old_key, old_key_file), (new_key, new_key_file)] = ["old-key", "new-key"].map(|name| {
        let key = EncryptionKey::generate().unwrap();
        fs::write(site.path(name), key.to_hex()).unwrap();
        (key, site.path(name).display().to_string())
    });
    copy_store_directory(Path::new(FORMAT_1_STORE), &cli.store);
    fs::write(site.path("photo"), MARKER.repeat(100)).unwrap();
    let submission = stowline::Submission::new("note", json!({ "text": MARKER }).to_string());
    let stowline = open_store(&cli.store, Options::default());
    stowline.submit(submission.attach(Attachment::new("photo", site.path("photo")))).unwrap();
    let expected = read_contents(&stowline, &site.path("copy"));
    drop(stowline);
    fs::create_dir(cli.store.join("damaged-1")).unwrap();
    fs::write(cli.store.join("damaged-1/stowline.db"), MARKER).unwrap();

    let mut disk = DiskModel::new(&cli.store);
    let calls = trace_syscalls(&cli, &format!("--key-file {old_key_file} encrypt"), &[])
        + &trace_syscalls(&cli, &format!("--key-file {old_key_file} rotate-key {new_key_file}"), &[]);
    let (images, mut rng, mut image_count) = (create_tmpfs_directory(), fastrand::Rng::with_seed(7), 0);
    let (image, copy) = (images.path().join("store"), images.path().join("copy"));
    // Page writes are most of the calls, and the full run cuts the power after each.
    let page_write_interval = crate::get_iteration_count(8, 1);
    for (index, line) in calls.lines().enumerate() {
        if !disk.apply(line) || (line.contains(" pwrite64(") && index % page_write_interval != 0) {
            continue;
        }
        disk.write_crash_image(rng.choice([PowerLoss::DropUnsynced, PowerLoss::TornWrites]).unwrap(), &image, &mut rng);
        let options = Options::default().encryption_key(new_key.clone()).previous_encryption_key(old_key.clone());
        let stowline = open_store(&image, options);
        assert_eq!(read_contents(&stowline, &copy), expected, "after {line:.80}");
        assert!(!contains_text(&image, MARKER), "after {line:.80}");
        fs::remove_file(&copy).unwrap();
        stowline.decrypt_store_file(image.join("damaged-1/stowline.db.encrypted"), &copy).unwrap();
        assert_eq!(fs::read_to_string(&copy).unwrap(), MARKER);
        drop(stowline);
        fs::remove_dir_all(&image).unwrap();
        image_count += 1;
    }
    assert!(image_count > 60, "{image_count} crash images");

    // Once the command has returned, the old key may be discarded.
    disk.write_crash_image(PowerLoss::DropUnsynced, &image, &mut rng);
    assert!(!contains_text(&image, MARKER));
    assert_eq!(read_contents(&open_store(&image, Options::default().encryption_key(new_key)), &copy), expected);
}
