//! The terminal against tusd, behind nginx with its default limits. `cargo xtask attachment-peers` runs this.

use std::{
    fs,
    net::TcpStream,
    process::{Command, Stdio},
};

use serde_json::json;
use stowline::Submission;
use stowline_tests::*;

use crate::{Files, build_rest_config, get_document};

const FILE_BYTES: usize = 12_000_000;

#[test]
#[ignore = "run by `cargo xtask attachment-peers`"]
fn upload_to_tusd_resumes_after_restarts_of_the_proxy() {
    let (site, files) = (TestSite::default(), Files::new());
    site.server.set_handler(|_| json_reply(json!({ "code": 200 })));
    let address = find_free_address();
    let mut tusd = Command::new(std::env::var_os("STOWLINE_TEST_TUSD").unwrap());
    tusd.args(["-host", "127.0.0.1", "-port", &address.port().to_string(), "-upload-dir"]).arg(site.path("uploads"));
    let _tusd = ChildGuard::spawn(tusd.stdout(Stdio::null()));
    wait_until(|| TcpStream::connect(address).is_ok());
    run_openssl(
        &site.path(""),
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out server.pem",
    );
    // Without forwarding headers, tusd names its own port and plain HTTP in `Location`.
    let directives = format!(
        "location /files/ {{ proxy_pass http://{address}; }} location / {{ proxy_pass {}; }}",
        site.server.url()
    );
    let mut nginx = NginxProcess::start(&site.path(""), &directives);

    let patch = build_rest_config(json!({
        "url": format!("https://localhost:{}", nginx.address.port()),
        "caFile": site.path("server.pem"),
        "attachments": { "mode": "tus", "path": "/files/" },
    }));
    let stowline = site.open("store", &patch);
    let doc_no = stowline
        .submit(Submission::new("note", r#"{"photo": null}"#).attach(files.create("photo", FILE_BYTES)))
        .unwrap()
        .doc_no;
    for uploaded_bytes in [1, FILE_BYTES as u64 / 3] {
        wait_until(|| get_document(&stowline, &doc_no).attachments[0].uploaded_bytes >= uploaded_bytes);
        nginx.restart();
    }
    drain(&stowline);

    let id = site.server.uploads().pop().unwrap().json()["photo"].as_str().unwrap().to_owned();
    assert!(fs::read(site.path("uploads").join(&id)).unwrap() == files.read(FILE_BYTES));
    assert_eq!(nginx.count_requests("POST /files/ 201"), 1);
    assert!(nginx.count_requests(&format!("HEAD /files/{id} 200")) > 0);
}
