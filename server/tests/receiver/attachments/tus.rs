//! The tus protocol, on each database's default store.

use std::convert::Infallible;

use axum::{body::Body, http::Request};
use chrono::TimeDelta;
use futures_util::stream;
use stowline_protocol::ATTACHMENTS_PATH;
use stowline_server::{AttachmentSettings, Settings};
use tower::ServiceExt;

use super::fixture::*;
use crate::support::*;

on_both_databases!(
    upload_in_several_requests_is_stored_as_one_file,
    wrong_digest_returns_460_and_discards_upload,
    invalid_patch_changes_nothing,
    expired_upload_is_deleted_and_can_restart,
    quotas_return_507_until_space_is_released,
    concurrent_patches_on_two_receivers_store_each_byte_once,
);

async fn upload_in_several_requests_is_stored_as_one_file(database: TestDatabase) {
    let (site, size) = (Site::open(database).await, 1_300_000);
    let mut upload = Upload::start(&site, size).await;
    let first_path = upload.path.clone();

    upload.append(&site, 0, 1000).await;
    assert_eq!((upload.create(&site).await, &upload.path), (1000, &first_path));
    upload.append(&site, 1000, size - 1).await;
    let head = site.call(upload.build_head()).await;
    assert_eq!(parse_offset(&head.headers), size - 1);
    assert_eq!(head.headers["upload-length"], "1300000");
    assert_eq!(head.headers["upload-expires"], "Mon, 11 Jan 2027 01:00:00 GMT");
    assert_eq!(head.headers["upload-metadata"], upload.build_post().headers()["upload-metadata"]);
    assert_eq!(
        (&head.headers["cache-control"], &head.headers["tus-resumable"]),
        (&"no-store".parse().unwrap(), &"1.0.0".parse().unwrap())
    );
    assert_refused(site.receiver.read_attachment(&upload.record.doc_no, NAME).await, "1299999 of 1300000 bytes");
    upload.append(&site, size - 1, size).await;

    site.advance(TimeDelta::days(365));
    site.receiver.run_due_work().await.unwrap();
    upload.assert_arrived(&site).await;
    assert_eq!((upload.get_offset(&site).await, upload.create(&site).await), (Some(size), size));
    upload.append(&site, size, size).await;
    assert_eq!(count_objects(&site.database).await, 1);
}

async fn wrong_digest_returns_460_and_discards_upload(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut upload = Upload::start(&site, 100).await;
    upload.append(&site, 0, 99).await;

    site.call(upload.build_patch(99, vec![!upload.content[99]])).await.assert(460, "SHA-256");

    assert_eq!((upload.get_offset(&site).await, count_objects(&site.database).await), (None, 0));
    assert_eq!(site.call(upload.build_head()).await.headers["cache-control"], "no-store");
    assert_eq!(upload.create(&site).await, 0);
    upload.append(&site, 0, 100).await;
    upload.assert_arrived(&site).await;
}

async fn invalid_patch_changes_nothing(database: TestDatabase) {
    let site = Site::open(database).await;
    let upload = Upload::start(&site, 100).await;
    upload.append(&site, 0, 10).await;

    for offset in [0, 11, 100] {
        let reply = site.call(upload.build_patch(offset, "x")).await;
        reply.assert(409, "the upload has 10 bytes");
        assert_eq!(parse_offset(&reply.headers), 10);
    }
    site.call(upload.build_patch(10, vec![0; 91])).await.assert(413, "Upload-Length of 100");
    let chunks = stream::iter([upload.content.slice(10..), "x".into()].map(Ok::<_, Infallible>));
    site.call(upload.build_patch(10, Body::from_stream(chunks))).await.assert(413, "Upload-Length of 100");
    for (header, status) in
        [("authorization", 401), ("tus-resumable", 412), ("content-type", 415), ("upload-offset", 400)]
    {
        let mut request = upload.build_patch(10, "x");
        request.headers_mut().insert(header, "-1".parse().unwrap());
        site.call(request).await.assert(status, "error");
    }
    for id in ["0".repeat(32), "..%2F..".into(), "%00".into()] {
        let unknown = Upload { path: format!("{ATTACHMENTS_PATH}/{id}"), ..upload.clone() };
        site.call(unknown.build_patch(10, "x")).await.assert(404, "unknown");
    }

    assert_eq!((upload.get_offset(&site).await, count_objects(&site.database).await), (Some(10), 1));
}

async fn expired_upload_is_deleted_and_can_restart(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut upload = Upload::start(&site, 100).await;
    for offset in [0, 10] {
        site.advance(TimeDelta::days(6));
        site.receiver.run_due_work().await.unwrap();
        upload.append(&site, offset, offset + 10).await;
    }

    site.advance(TimeDelta::days(7));
    assert_eq!(upload.get_offset(&site).await, None);
    site.receiver.run_due_work().await.unwrap();
    assert_eq!(count_objects(&site.database).await, 0);

    assert_eq!(upload.create(&site).await, 0);
    upload.append(&site, 0, 10).await;
    site.advance(TimeDelta::days(7));
    assert_eq!(upload.create(&site).await, 0, "an expired upload restarts even before the cleanup has run");
    upload.append(&site, 0, 100).await;
    upload.assert_arrived(&site).await;
}

async fn quotas_return_507_until_space_is_released(database: TestDatabase) {
    let attachments = AttachmentSettings { location: None, quota_bytes: Some(150), terminal_quota_bytes: Some(100) };
    let site = Site::open_with(database, Settings { attachments, ..Settings::default() }).await;
    let mut finished = Upload::start(&site, 60).await;
    finished.append(&site, 0, 60).await;
    let mut abandoned = Upload::new(&mut finished.terminal, 40);
    abandoned.declare_and_create(&site).await;
    let mut blocked =
        [Upload::new(&mut finished.terminal, 1), Upload::new(&mut site.enroll_terminal("WH0002").await, 89)];

    for (upload, expected) in blocked.iter().zip(["terminal WH0001, which is 100", "the receiver, which is 150"]) {
        upload.terminal.send_one(&site, &upload.record).await;
        site.call(upload.build_post()).await.assert(507, expected);
    }
    assert_eq!((finished.create(&site).await, abandoned.create(&site).await), (60, 0));

    site.advance(TimeDelta::days(7));
    site.receiver.run_due_work().await.unwrap();
    for upload in &mut blocked {
        assert_eq!(upload.create(&site).await, 0);
    }
}

async fn concurrent_patches_on_two_receivers_store_each_byte_once(database: TestDatabase) {
    let site = Site::open(database).await;
    let routers = [site.router.clone(), site.open_second_receiver().await.router()];
    let upload = Upload::start(&site, 1000).await;

    for offset in (0..1000).step_by(100) {
        let send_patch = async |index: usize| {
            let request = upload.build_patch(offset, upload.content.slice(offset..offset + 100));
            routers[index].clone().oneshot(request).await.unwrap().status().as_u16()
        };
        let statuses = tokio::join!(send_patch(0), send_patch(1));
        assert!(matches!(statuses, (204, 409) | (409, 204)), "{statuses:?} at {offset}");
    }

    upload.assert_arrived(&site).await;
    assert_eq!(count_objects(&site.database).await, 1);
}

#[tokio::test]
async fn options_lists_extensions_without_token() {
    let site = Site::open(TestDatabase::sqlite()).await;

    let reply = site.call(Request::options(ATTACHMENTS_PATH).body(Body::empty()).unwrap()).await;

    reply.assert(204, "");
    let values = ["tus-version", "tus-extension", "tus-max-size"].map(|name| &reply.headers[name]);
    assert_eq!(values, ["1.0.0", "creation,expiration", "104857600"]);
}

#[tokio::test]
async fn post_with_method_override_acts_as_patch_or_head() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let upload = Upload::start(&site, 100).await;

    for (mut request, status) in [(upload.build_patch(0, upload.content.clone()), 204), (upload.build_head(), 200)] {
        let method = std::mem::replace(request.method_mut(), axum::http::Method::POST);
        request.headers_mut().insert("x-http-method-override", method.as_str().parse().unwrap());
        let reply = site.call(request).await;
        assert_eq!((reply.status.as_u16(), parse_offset(&reply.headers)), (status, 100));
    }

    site.call(upload.build_request("POST", &upload.path).body(Body::empty()).unwrap()).await.assert(405, "method");
}

#[tokio::test]
async fn post_with_invalid_header_names_it() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let upload = Upload::start(&site, 100).await;

    for (header, value, status, expected) in [
        ("upload-length", "1e2", 400, "Upload-Length"),
        ("upload-length", "101", 422, "declared with 100 bytes"),
        ("upload-metadata", "name %", 400, "valid name"),
        ("upload-metadata", "name AA==", 400, "NUL"),
        ("upload-metadata", "name YQ==,docNo YQ==", 400, "valid docNo"),
        ("tus-resumable", "0.2.2", 412, "1.0.0"),
    ] {
        let mut request = upload.build_post();
        request.headers_mut().insert(header, value.parse().unwrap());
        site.call(request).await.assert(status, expected);
    }
}
