//! The receiver behind nginx: TLS from a private CA, a small body limit and a rate limit.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use stowline::{Link, State};
use stowline_tests::*;

struct Nginx {
    url: String,
    ca_der: Vec<u8>,
    process: NginxProcess,
}

impl Nginx {
    fn start(site: &TestSite) -> Option<Self> {
        find_tool("nginx")?;
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "Site CA");
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();

        for (name, text) in
            [("ca.pem", ca.pem()), ("server.pem", certificate.pem()), ("server.key", key.serialize_pem())]
        {
            fs::write(site.path(name), text).unwrap();
        }

        let zone = "limit_req_zone $binary_remote_addr zone=terminals:1m rate=10r/s;";
        let directives = format!(
            "client_max_body_size 64k; client_body_buffer_size 64k;
             location /stowline/ {{ limit_req zone=terminals; proxy_pass {}/; }}",
            site.server.url()
        );
        let process = NginxProcess::start_with_http_directives(&site.path(""), zone, &directives);
        let url = format!("https://localhost:{}/stowline", process.address.port());
        Some(Self { url, ca_der: ca.der().to_vec(), process })
    }
}

#[test]
fn upload_through_body_and_rate_limits_preserves_order() {
    let site = TestSite::default();
    let Some(nginx) = Nginx::start(&site) else { return };
    let stowline = site.open("store", &json!({ "backend": { "url": nginx.url, "caFile": site.path("ca.pem") } }));
    let numbers = submit_all(&stowline, (0..60).map(|n| make_large_note(n, 10_000)));
    drain(&stowline);
    assert_eq!((site.receiver.applied_numbers(), get_states(&stowline)), (numbers, vec![State::Synced; 60]));
    for status in [413, 503] {
        assert_ne!(nginx.process.count_requests(&format!("POST /stowline/v1/documents {status}")), 0, "{status}");
    }
}

#[test]
fn tls_requires_supplied_root_and_matching_host_name() {
    let site = TestSite::default();
    let Some(nginx) = Nginx::start(&site) else { return };
    let get_failure_detail = |name: &str, url: &str, roots| {
        let stowline = site.open_with(name, &json!({ "backend": { "url": url } }), site.options().roots(roots));
        submit_notes(&stowline, 0..1);
        wait_until(|| matches!(stowline.summary().unwrap().link, Link::Online | Link::Offline));
        let summary = stowline.summary().unwrap();
        (summary.link == Link::Offline).then(|| summary.last_failure.unwrap().detail)
    };
    let (address_url, roots) = (nginx.url.replace("localhost", "127.0.0.1"), vec![nginx.ca_der.clone()]);
    for (name, url, roots) in [("unknown-ca", &nginx.url, vec![]), ("wrong-name", &address_url, roots.clone())] {
        let detail = get_failure_detail(name, url, roots);
        assert!(detail.as_ref().is_some_and(|detail| detail.contains("certificate")), "{name}: {detail:?}");
    }
    assert!(site.server.requests().is_empty());
    assert_eq!(get_failure_detail("trusted", &nginx.url, roots), None);
}
