//! The stores: orphans, backups, restores and damage.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    time::{Duration, UNIX_EPOCH},
};

use axum::{Router, body::Bytes, extract::Path, http::StatusCode, routing::head};
use chrono::TimeDelta;
use stowline_server::{AttachmentLocation, Receiver};
use tokio::{net::TcpListener, sync::mpsc, task::spawn_blocking};
use tower::ServiceExt;

use super::fixture::*;
use crate::support::*;

on_both_databases!(copy_attachments_makes_directory_that_backup_can_use, restored_database_reuses_stored_file);

async fn open_with_directory(database: TestDatabase, directory: &std::path::Path) -> Site {
    open_with_location(database, AttachmentLocation::Directory(directory.to_owned())).await
}

async fn copy_attachments_makes_directory_that_backup_can_use(database: TestDatabase) {
    let mut site = Site::open(database).await;
    let mut upload = Upload::start(&site, 700_000).await;
    upload.append(&site, 0, 700_000).await;
    Upload::new(&mut upload.terminal, 10).declare_and_create(&site).await;
    let backup = site.back_up().await;
    let directory = backup.get_temp_path("copy").display().to_string();

    assert_eq!(site.database.run(&["copy-attachments", &directory]), "copied 1, already present 0\n");
    assert_eq!(site.database.run(&["copy-attachments", &directory]), "copied 0, already present 1\n");

    let doc_no = upload.record.doc_no.as_str();
    assert!(site.database.try_run(&["get-attachment", doc_no, NAME]).stdout == upload.content);
    assert!(backup.try_run(&["get-attachment", doc_no, NAME, "--attachments", &directory]).stdout == upload.content);
    let unknown = backup.try_run(&["get-attachment", doc_no, "other"]);
    assert!(!unknown.status.success() && String::from_utf8_lossy(&unknown.stderr).contains("\"other\""));
}

async fn restored_database_reuses_stored_file(database: TestDatabase) {
    let directory = tempfile::tempdir().unwrap();
    let mut site = open_with_directory(database, directory.path()).await;
    let mut upload = Upload::new(&mut site.enroll_terminal("WH0001").await, 100);
    let without_document = site.back_up().await;
    upload.declare_and_create(&site).await;
    upload.append(&site, 0, 40).await;
    let with_part = site.back_up().await;
    upload.append(&site, 40, 100).await;

    site.restore(&without_document).await;
    assert_eq!(upload.get_offset(&site).await, None);
    assert_eq!(upload.declare_and_create(&site).await, 100);
    upload.assert_arrived(&site).await;

    site.restore(&with_part).await;
    upload.append(&site, 40, 100).await;
    upload.assert_arrived(&site).await;

    site.restore(&with_part).await;
    fs::remove_dir_all(directory.path()).unwrap();
    site.call(upload.build_patch(40, upload.content.slice(40..))).await.assert(404, "create it again");
    assert_eq!(upload.create(&site).await, 0);
}

#[tokio::test]
async fn damaged_or_missing_file_is_reported_and_uploaded_again() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut upload = Upload::start(&site, 100).await;
    upload.append(&site, 0, 100).await;
    let path = list_files(&get_default_directory(&site.database)).remove(0);
    let copy_directory = site.database.get_temp_path("copy");

    for is_deleted in [false, true] {
        if is_deleted { fs::remove_file(&path) } else { fs::write(&path, [0; 100]) }.unwrap();

        let output = site.database.try_run(&["get-attachment", upload.record.doc_no.as_str(), NAME]);
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(!site.database.try_run(&["copy-attachments", copy_directory.to_str().unwrap()]).status.success());
        assert_eq!(list_files(&copy_directory).len(), 0);
        assert_eq!(upload.create(&site).await, 0);
        upload.append(&site, 0, 100).await;
        upload.assert_arrived(&site).await;
    }
}

#[tokio::test]
async fn cleanup_deletes_only_old_orphans_of_own_database() {
    let directory = tempfile::tempdir().unwrap();
    let site = open_with_directory(TestDatabase::sqlite(), directory.path()).await;
    let other_site = open_with_directory(TestDatabase::sqlite(), directory.path()).await;
    let mut upload = Upload::start(&site, 100).await;
    upload.append(&site, 0, 100).await;
    let root = fs::read_dir(directory.path()).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::metadata(&root).unwrap().permissions().mode() & 0o777, 0o700);
    let mut unfinished = Upload::new(&mut upload.terminal, 100);
    unfinished.declare_and_create(&site).await;
    unfinished.append(&site, 0, 40).await;
    Upload::start(&other_site, 100).await.append(&other_site, 0, 100).await;
    fs::create_dir_all(root.join("00")).unwrap();
    fs::write(root.join("00/notes.txt"), "x").unwrap();
    let set_age = |path: &std::path::Path, hours: i64| {
        let time = UNIX_EPOCH + Duration::from_millis((START - hours * 3_600_000) as u64);
        File::options().create(true).append(true).open(path).unwrap().set_modified(time).unwrap();
    };
    list_files(directory.path()).iter().for_each(|path| set_age(path, 10_000));
    let (orphan_part, orphan_file) = (root.join("parts/orphan"), root.join("00").join("0".repeat(32)));
    let expected = list_files(directory.path());
    set_age(&orphan_part, 23);
    set_age(&orphan_file, 30 * 24 - 1);

    site.receiver.run_due_work().await.unwrap();
    assert!(orphan_part.exists() && orphan_file.exists());
    site.advance(TimeDelta::days(1));
    site.receiver.run_due_work().await.unwrap();

    assert_eq!(list_files(directory.path()), expected);
}

#[tokio::test]
async fn cleanup_deletes_orphan_part_in_database() {
    let Some(database) = TestDatabase::postgres().await else { return };
    let site = Site::open(database).await;
    let upload = Upload::start(&site, 100).await;
    upload.append(&site, 0, 40).await;
    let insert_orphan = "INSERT INTO attachment_chunks VALUES ('parts/orphan', 0, 0, 'x');";
    site.database.execute_sql(&format!("{insert_orphan} UPDATE attachment_chunks SET written_at = 0")).await;

    site.receiver.run_due_work().await.unwrap();

    assert_eq!(count_objects(&site.database).await, 1);
    upload.append(&site, 40, 100).await;
}

#[tokio::test]
async fn unwritable_directory_returns_503_and_keeps_offset() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let upload = Upload::start(&site, 100).await;
    fs::write(get_default_directory(&site.database), "not a directory").unwrap();

    site.call(upload.build_patch(0, upload.content.clone())).await.assert(503, "attachment storage");

    assert_eq!(upload.get_offset(&site).await, Some(0));
}

#[tokio::test]
async fn in_memory_receiver_stores_attachments() {
    let receiver = Receiver::open(":memory:").await.unwrap();
    let terminal_id = "WH0001".parse().unwrap();
    let token = receiver.enroll(&terminal_id).await.unwrap();
    let mut upload = Upload::new(&mut Terminal::new(terminal_id, token), 600_000);
    let batch = upload.terminal.create_batch(std::slice::from_ref(&upload.record));
    let call = async |request| receiver.router().oneshot(request).await.unwrap();

    call(upload.terminal.post_json(stowline_protocol::DOCUMENTS_PATH, &batch)).await;
    upload.set_location(call(upload.build_post()).await.headers());
    call(upload.build_patch(0, upload.content.clone())).await;

    assert!(receiver.read_attachment(&upload.record.doc_no, NAME).await.unwrap() == upload.content);
}

#[tokio::test]
async fn s3_object_key_starts_with_prefix_as_written() {
    let site = Site::open(TestDatabase::sqlite()).await;
    Upload::start(&site, 100).await.append(&site, 0, 100).await;
    let (key_sender, mut keys) = mpsc::unbounded_channel();
    let put_object = async move |Path(key): Path<String>, _: Bytes| key_sender.send(key).unwrap();
    let bucket = Router::new().route("/bucket/{*key}", head(StatusCode::NOT_FOUND).put(put_object));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let location = format!("s3://bucket/冷库 1/photos?endpoint=http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, bucket).into_future());
    let mut command = site.database.create_command(&["copy-attachments", &location]);
    command.envs([("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret"), ("NO_PROXY", "*")]);

    let output = spawn_blocking(move || command.output().unwrap()).await.unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let key = keys.try_recv().unwrap();
    assert!(key.starts_with("冷库 1/photos/"), "{key}");
}
