//! What the status says about documents that cannot be sent.

use std::time::Duration;

use serde_json::json;
use stowline::{
    ConnectFailure, CredentialsRequest, Drained, FixedCredentials, HttpClient, HttpError, HttpFuture, HttpRequest,
    Language, Options, Signoff, Submission, WaitReason, Warning,
};
use stowline_tests::*;

#[test]
fn status_with_600_blocked_documents_names_blocker_and_counts_them_separately() {
    let mut terminal = VirtualTerminal::new(&json!({}));
    let blocker = terminal.stowline.submit(Submission::new("stock.issue", "{}").order_keys(["A-1"])).unwrap().doc_no;
    // Half are stored before the rejection, and half after it.
    for ids in [0..300, 300..600] {
        submit_all(&terminal.stowline, ids.map(|n| make_note(n).order_keys(["A-1"])));
        terminal.run(60);
    }
    submit_notes(&terminal.stowline, 600..602);

    let summary = terminal.stowline.summary().unwrap();
    assert_eq!((summary.pending, summary.blocked, summary.needs_review), (602, 600, 1));
    assert_eq!((&summary.warnings, &summary.last_failure), (&vec![], &None));
    let documents = list_documents(&terminal.stowline);
    for document in &documents[1..601] {
        assert_eq!(document.waits_for, Some(WaitReason::Document { doc_no: blocker.clone() }), "{}", document.seq);
    }
    for (language, expected_banner) in [
        (
            Language::English,
            "2 saved, to be uploaded automatically. 600 waiting for an earlier document. \
             1 to be confirmed: ask your team lead.",
        ),
        (Language::Chinese, "已暂存 2 单，将自动上传。600 单在等待前面的单据。1 单待确认，请找班组长。"),
    ] {
        let wording = terminal.stowline.config().wording(language);
        assert_eq!(wording.banner(&summary), expected_banner);
        let sentence = wording.sentence(&documents[600]);
        assert!(sentence.contains(blocker.as_str()), "{sentence}");
    }

    terminal.stowline.void(&blocker, &Signoff::new("lead", "empty")).unwrap();
    assert_eq!(terminal.stowline.summary().unwrap().blocked, 0);
    terminal.run(60);
    assert_eq!(terminal.receiver.applied_numbers().len(), 602);
}

#[test]
fn status_after_sync_command_counts_every_blocked_document() {
    let site = TestSite::default();
    let submissions = std::iter::once(Submission::new("stock.issue", "{}")).chain((0..600).map(make_note));
    submit_all(&site.open_offline("store", &json!({})), submissions.map(|it| it.order_keys(["A-1"])));
    let cli = site.cli(&json!({}));

    let summary = cli.run("sync --json", "").assert_success().json();

    assert_eq!((&summary["blocked"], &summary["warnings"]), (&json!(600), &json!([])));
}

#[test]
fn status_with_one_expired_operator_names_that_operator() {
    let site = TestSite::default();
    let token = site.token.clone();
    let options = Options::default().credentials(move |request: CredentialsRequest| {
        let token = if request.operator.as_deref() == Some("张三") { "expired" } else { &token };
        std::future::ready(Ok(FixedCredentials::bearer(token).0))
    });
    let stowline = site.open_with("store", &json!({}), options);
    let numbers = submit_all(&stowline, ["张三", "李四", "张三"].map(|operator| make_note(0).operator(operator)));

    assert_eq!(pollster::block_on(stowline.drain(TEST_TIMEOUT)), Ok(Drained::CredentialsRefused));

    assert_eq!(site.receiver.applied_numbers(), numbers[1..2]);
    let (summary, operator) = (stowline.summary().unwrap(), Some("张三".to_owned()));
    assert_eq!(summary.warnings, [Warning::CredentialsRefused { operator: operator.clone() }]);
    let document = stowline.document(&numbers[2].parse().unwrap()).unwrap().unwrap();
    assert_eq!(document.waits_for, Some(WaitReason::SignIn { operator }));
    for (language, expected_banner) in [
        (
            Language::English,
            "2 waiting for a sign-in. The sign-in of 张三 has expired: they must sign in again to upload.",
        ),
        (Language::Chinese, "2 单在等待重新登录。张三 的登录已失效，请其重新登录后上传。"),
    ] {
        let wording = stowline.config().wording(language);
        assert_eq!(wording.banner(&summary), expected_banner);
        assert!(wording.sentence(&document).contains("张三"));
    }
}

/// Fails every TLS handshake with one cause.
struct FailingHttpClient(ConnectFailure);

impl HttpClient for FailingHttpClient {
    fn send(&self, _: HttpRequest, _: Duration) -> HttpFuture {
        Box::pin(std::future::ready(Err(HttpError::NotSent { cause: self.0, detail: "handshake failed".into() })))
    }
}

#[test]
fn status_with_certificate_failure_names_clock_or_certificate() {
    for (cause, expected_reason, expected_advice) in [
        (ConnectFailure::CertificateDate, WaitReason::Clock, ["set the clock", "请校准本机时间"]),
        (ConnectFailure::UntrustedCertificate, WaitReason::Certificate, ["not trusted", "不受信任"]),
    ] {
        let site = TestSite::default();
        let options = site.options().clock(TestClock::default()).http_client(FailingHttpClient(cause));
        let stowline = site.open_with("store", &json!({}), options);
        let doc_no = stowline.submit(make_note(0)).unwrap().doc_no;

        wait_until(|| stowline.document(&doc_no).unwrap().unwrap().waits_for.as_ref() == Some(&expected_reason));

        for (language, advice) in [Language::English, Language::Chinese].into_iter().zip(expected_advice) {
            let banner = stowline.config().wording(language).banner(&stowline.summary().unwrap());
            assert!(
                banner.contains(advice) && !banner.contains("automatically") && !banner.contains("自动"),
                "{banner}"
            );
        }
    }
}
