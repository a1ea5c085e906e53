//! Who gets into the console, and what they may do there.

use chrono::TimeDelta;
use stowline_server::Role;

use crate::support::*;

on_both_databases!(
    sign_in_requires_correct_password,
    session_ends_on_sign_out_removal_or_expiry,
    password_change_invalidates_old_password_and_sessions,
    sign_in_during_password_reset_leaves_no_session,
);

const RECONCILE: &str = "/console/reconciliation/2027-01-04";

type Fields = &'static [(&'static str, &'static str)];

/// Every form, with fields that it accepts, and the least role that may send it.
const FORMS: &[(&str, Fields, Role)] = &[
    ("/console/reconciliation", &[("date", "2027-01-04")], Role::Lead),
    (
        RECONCILE,
        &[("difference", "doubled"), ("consumed", "2"), ("lessonId", "L1"), ("studentId", "S1"), ("reason", "x")],
        Role::Lead,
    ),
    ("/console/data/imports/2", &[], Role::Supervisor),
    ("/console/tokens", &[("scope", "terminal"), ("holder", "WH0009")], Role::Admin),
    ("/console/tokens/revoke", &[("scope", "terminal"), ("holder", "WH0009")], Role::Admin),
    ("/console/catalogs/grants", &[("terminal", "WH0009"), ("catalog", "items")], Role::Admin),
    ("/console/catalogs/grants/revoke", &[("terminal", "WH0009"), ("catalog", "items")], Role::Admin),
    ("/console/users", &[("name", "new"), ("role", "lead")], Role::Admin),
    ("/console/users/role", &[("name", "new"), ("role", "viewer")], Role::Admin),
    ("/console/users/password", &[("name", "new")], Role::Admin),
    ("/console/users/remove", &[("name", "new")], Role::Admin),
];

const PAGES: &[(&str, Role)] = &[
    ("/console", Role::Viewer),
    ("/console/todo", Role::Viewer),
    ("/console/approvals", Role::Viewer),
    ("/console/documents", Role::Viewer),
    ("/console/reconciliation", Role::Viewer),
    (RECONCILE, Role::Viewer),
    ("/console/data", Role::Supervisor),
    ("/console/data/items", Role::Supervisor),
    ("/console/data/imports/1", Role::Supervisor),
    ("/console/tables/items", Role::Viewer),
    ("/console/tables/items?format=csv", Role::Supervisor),
    ("/console/catalogs", Role::Supervisor),
    ("/console/catalogs/grants", Role::Admin),
    ("/console/audit", Role::Supervisor),
    ("/console/tokens", Role::Admin),
    ("/console/users", Role::Admin),
];

#[track_caller]
fn assert_redirect_to_sign_in(reply: &Reply) {
    assert_eq!(reply.headers["location"].to_str().unwrap().split('?').next(), Some("/console/sign-in"));
}

async fn sign_in_requires_correct_password(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut client = site.open_console().await;
    client.sign_in("admin", "admin").await.assert(403, "wrong");
    let password = site.receiver.set_user("Li", Role::Lead).await.unwrap();
    client.sign_in("li", "").await.assert(403, "wrong");
    let cookie_before = client.cookie.clone();

    let reply = client.sign_in(" LI ", &password).await;

    assert!(reply.headers["set-cookie"].to_str().unwrap().contains("HttpOnly; SameSite=Lax"));
    assert!(client.is_signed_in().await);
    client.cookie = cookie_before;
    assert!(!client.is_signed_in().await, "a cookie from before signing in is worth nothing");
}

async fn session_ends_on_sign_out_removal_or_expiry(database: TestDatabase) {
    let site = Site::open(database).await;
    let (mut leaving, mut removed, mut idle) =
        (site.sign_in_as(Role::Viewer).await, site.sign_in_as(Role::Lead).await, site.sign_in_as(Role::Admin).await);

    leaving.post("/console/sign-out", &[]).await;
    site.receiver.remove_user("lead").await.unwrap();

    assert_eq!(
        [leaving.is_signed_in().await, removed.is_signed_in().await, idle.is_signed_in().await],
        [false, false, true]
    );
    site.advance(TimeDelta::hours(12));
    assert!(!idle.is_signed_in().await);
}

async fn password_change_invalidates_old_password_and_sessions(database: TestDatabase) {
    let site = Site::open(database).await;
    let old = site.receiver.set_user("li", Role::Viewer).await.unwrap();
    let mut li = site.open_console().await;
    li.sign_in("li", &old).await;
    li.get("/console/account").await;
    let page = li.submit("/console/account", &[("current", "guess"), ("new", "correct horse")]).await;
    page.assert_not_done("wrong");
    assert!(!page.text().contains("correct horse"));
    li.get("/console/account").await;
    li.submit("/console/account", &[("current", &old), ("new", "short")]).await.assert_not_done("at least 10");

    li.submit("/console/account", &[("current", &old), ("new", "correct horse")]).await.assert_done("is changed");

    assert!(!li.is_signed_in().await);
    assert_eq!([li.sign_in("li", &old).await.status, li.sign_in("li", "correct horse").await.status], [403, 303]);
}

async fn sign_in_during_password_reset_leaves_no_session(database: TestDatabase) {
    let site = Site::open(database).await;
    let old_password = site.receiver.set_user("li", Role::Lead).await.unwrap();
    let mut client = site.open_console().await;

    // Hashes are computed one at a time, so the reset commits while the old password is being verified.
    let (reset, _) = tokio::join!(site.receiver.set_user("li", Role::Lead), client.sign_in("li", &old_password));

    reset.unwrap();
    assert!(!client.is_signed_in().await);
}

#[tokio::test]
async fn sign_in_is_rate_limited_after_ten_failures() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let password = site.receiver.set_user("li", Role::Lead).await.unwrap();
    let mut client = site.open_console().await;

    for _ in 0..10 {
        assert_eq!(client.sign_in("li", "forgotten").await.status, 403);
    }

    client.sign_in("li", &password).await.assert(429, "wait a minute");
    site.advance(TimeDelta::minutes(1));
    assert_eq!(client.sign_in("li", &password).await.status, 303);
}

#[tokio::test]
async fn every_page_and_form_needs_its_role() {
    let site = open_school(TestDatabase::sqlite()).await;
    let mut anonymous = site.open_console().await;
    for &role in Role::ALL {
        let mut user = site.sign_in_as(role).await;
        for &(page, required_role) in PAGES {
            assert_redirect_to_sign_in(&anonymous.get(page).await);
            assert_eq!(
                user.get(page).await.status,
                if role >= required_role { 200 } else { 403 },
                "{role:?} at {page}"
            );
        }
        for &(action, fields, required_role) in FORMS {
            assert_redirect_to_sign_in(&anonymous.post(action, fields).await);
            let status = user.post(action, fields).await.status.as_u16();
            assert!(if role >= required_role { status < 400 } else { status == 403 }, "{role:?} at {action}: {status}");
        }
    }
}

#[tokio::test]
async fn form_without_valid_csrf_token_is_refused() {
    let site = open_school(TestDatabase::sqlite()).await;
    let mut admin = site.sign_in_as(Role::Admin).await;

    let audit_count = admin.get("/console/audit").await.list_column("Did").len();

    for token in [String::new(), site.open_console().await.csrf] {
        let others = ["/console/sign-out", "/console/account", "/console/holds/00"].map(|action| (action, &[][..]));
        for (action, fields) in FORMS.iter().map(|form| (form.0, form.1)).chain(others) {
            admin.csrf.clone_from(&token);
            admin.submit(action, fields).await.assert_not_done("expired");
        }
        admin.csrf.clone_from(&token);
        admin.post("/console/sign-in", &[]).await.assert(403, "expired");
        admin.csrf.clone_from(&token);
        admin.upload("items", ITEMS.as_bytes()).await.assert_not_done("expired");
    }
    assert_eq!(admin.get("/console/audit").await.list_column("Did").len(), audit_count);
}

#[tokio::test]
async fn database_stores_no_password_token_or_session() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let mut admin = site.sign_in_as(Role::Admin).await;
    let page = admin.submit("/console/users", &[("name", "li"), ("role", "lead")]).await;
    let password = find_between(page.text(), "id=\"secret\">", "<").unwrap().to_owned();
    let session = admin.cookie.split_once('=').unwrap().1.to_owned();
    let token = site.enroll_terminal("WH1").await.token;
    site.receiver.close().await;

    let file = String::from_utf8_lossy(&std::fs::read(&site.database.location).unwrap()).into_owned();

    assert!(file.contains("$argon2id$"));
    assert!(
        [password, session, token].iter().all(|secret| !file.contains(secret) && !file.contains(&hex::encode(secret)))
    );
}
