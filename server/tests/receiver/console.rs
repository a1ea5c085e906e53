//! What the console's pages show and do.

use chrono::TimeDelta;
use stowline_protocol::Record;
use stowline_server::{Role, Table};

use crate::support::*;

on_both_databases!(
    fleet_page_shows_condition_of_each_terminal,
    escalated_hold_requires_supervisor_and_is_audited,
    fleet_page_lists_terminals_that_need_attention_first,
    token_from_console_is_valid_until_revoked,
    user_input_is_html_escaped,
    kinds_and_audit_details_are_translated,
);

async fn fleet_page_shows_condition_of_each_terminal(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut stuck = site.enroll_terminal("STUCK1").await;
    stuck.report_backlog(600, START - 3 * 3_600_000);
    stuck.send_hello(&site, &[], &[(3, 40)]).await;
    let (first, second) = (site.enroll_terminal("TWINS1").await, site.enroll_terminal("TWINS1").await);
    let (old, new) = (site.enroll_terminal("REINST").await, site.enroll_terminal("REINST").await);
    let (mut wiped, fresh) = (site.enroll_terminal("WIPED1").await, site.enroll_terminal("WIPED1").await);
    wiped.report_backlog(7, START);
    for terminal in [&first, &old, &wiped, &second, &new, &fresh, &first] {
        site.advance(TimeDelta::minutes(10));
        terminal.send_hello(&site, &[], &[]).await;
    }
    site.enroll_terminal("UNUSED").await;
    site.receiver.run_due_work().await.unwrap();

    let page = site.sign_in_as(Role::Viewer).await.get("/console").await;

    for shown in ["Silent", "Backlog high", "70 min ago", "600", "3 h behind"] {
        assert!(page.find_row("STUCK1").contains(shown), "{shown}");
    }
    assert!(page.find_row("TWINS1").contains("Two installs on one id"));
    assert!(page.find_row("REINST").contains(">OK<"));
    assert!(page.find_row("WIPED1").contains("Reinstalled with documents waiting"));
    page.assert(200, "600</strong>Waiting on terminals");
    assert!(page.find_row("UNUSED").contains("Never seen"));
    page.assert(200, "3–40");
    page.assert(200, "Terminal STUCK1 has gone silent");
}

async fn escalated_hold_requires_supervisor_and_is_audited(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let held =
        site.enroll_terminal("WH1").await.submit(&site, "stock.issue", create_stock_payload(&[("A-1", 12)])).await;
    let path = format!("/console/holds/{}", held.hold_id.unwrap());
    let decision = [("action", "discrepancy"), ("reason", "the truck has left")];
    assert_eq!(site.sign_in_as(Role::Viewer).await.post(&path, &decision).await.status, 403);
    site.advance(TimeDelta::hours(24));
    site.receiver.run_due_work().await.unwrap();
    let (mut lead, mut supervisor) = (site.sign_in_as(Role::Lead).await, site.sign_in_as(Role::Supervisor).await);

    lead.get("/console/todo").await.assert(200, "Escalated");
    lead.post(&path, &decision).await.assert(403, "Supervisor");
    supervisor.get(&path).await.assert(200, "冻虾仁");
    supervisor.submit(&path, &decision).await.assert_done("Recorded a discrepancy");

    assert_eq!(site.get_balances(Table::Items).await, ["0", "5"]);
    let history = lead.open(&format!("/console/documents?q={}", held.doc_no)).await;
    for page in [history, supervisor.get("/console/audit").await] {
        ["Escalated", "Recorded a discrepancy", "the truck has left"].iter().for_each(|shown| page.assert(200, shown));
    }
    lead.open("/console/documents?q=000wh1").await.assert(200, held.doc_no.as_str());
}

async fn fleet_page_lists_terminals_that_need_attention_first(database: TestDatabase) {
    let site = open_warehouse(database).await;
    site.enroll_terminal("SILENT").await.send_hello(&site, &[], &[]).await;
    let mut revoked = site.enroll_terminal("AAGONE").await;
    revoked.report_backlog(9, START);
    revoked.send_hello(&site, &[], &[]).await;
    site.receiver.revoke(&revoked.sender.terminal_id).await.unwrap();
    site.advance(TimeDelta::hours(25));
    site.enroll_terminal("BBFINE").await.send_hello(&site, &[], &[]).await;
    let mut short = site.enroll_terminal("ZZHELD").await;
    let records =
        Vec::from_iter((0..110).map(|_| short.create_record("stock.issue", create_stock_payload(&[("A-1", 12)]))));
    short.send(&site, &records).await;
    let mut viewer = site.sign_in_as(Role::Viewer).await;

    let page = viewer.get("/console").await;

    assert_eq!(page.list_column("Terminal"), ["ZZHELD", "SILENT", "BBFINE", "AAGONE"]);
    assert_eq!(page.list_column("State"), ["Documents in review", "Silent for over a day", "OK", "Revoked"]);
    assert_eq!(page.list_column("In review"), ["110", "0", "0", "0"]);
    page.assert(200, "<strong>0</strong>Waiting on terminals");
    assert_eq!(viewer.get("/console?state=attention").await.list_column("Terminal"), ["ZZHELD", "SILENT"]);
}

async fn token_from_console_is_valid_until_revoked(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut admin = site.sign_in_as(Role::Admin).await;
    admin
        .submit("/console/tokens", &[("scope", "terminal"), ("holder", "too long")])
        .await
        .assert_not_done("not a terminal id");

    let page = admin.submit("/console/tokens", &[("scope", "terminal"), ("holder", "wh7")]).await;

    let terminal =
        Terminal::new("WH7".parse().unwrap(), find_between(page.text(), "id=\"secret\">", "<").unwrap().to_owned());
    let upload = async || site.call(terminal.post_json("/v1/documents", &terminal.create_batch(&[]))).await.status;
    assert_eq!(upload().await, 200);
    admin.post("/console/tokens/revoke", &[("scope", "terminal"), ("holder", "000WH7")]).await;
    assert_eq!(upload().await, 401);
    assert!(admin.get("/console").await.find_row("000WH7").contains("Revoked"));
    admin.submit("/console/users/remove", &[("name", "Admin")]).await.assert_not_done("your own account");
}

async fn user_input_is_html_escaped(database: TestDatabase) {
    const MARKUP: &str = "<b id='x'>";
    let site = Site::open(database).await;
    site.import(Table::Items, &format!("sku,name,price,qty\n{MARKUP},{MARKUP},1,0")).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let record = terminal.create_record("stock.issue", create_stock_payload(&[(MARKUP, 1)]));
    let record = Record { operator: Some(MARKUP.into()), key: Some(MARKUP.into()), created_at: i64::MIN, ..record };
    let held = terminal.send_one(&site, &record).await;
    let mut lead = site.sign_in_as(Role::Lead).await;

    let (hold, history) = (format!("holds/{}", held.hold_id.unwrap()), format!("documents/{}", held.doc_no));
    for page in ["todo", "documents", "tables/items", &hold, &history] {
        let page = lead.get(&format!("/console/{page}")).await;
        page.assert(200, "&lt;b id=");
        assert!(!page.text().contains(MARKUP));
    }
    lead.get("/console/documents?q=%22%3E%27").await.assert(200, "value=\"&quot;&gt;'\"");
    assert_eq!(lead.get("/console/documents?q=%00").await.status, 400);
}

async fn kinds_and_audit_details_are_translated(database: TestDatabase) {
    let site = open_warehouse(database).await;
    site.enroll_terminal("WH1").await.submit(&site, "stock.issue", create_stock_payload(&[("A-1", 12)])).await;
    let mut admin = site.sign_in_as(Role::Admin).await;
    admin.cookie.push_str("; stowline_language=zh");

    admin.get("/console/todo").await.assert(200, ">出库<");
    let record = admin.get("/console/audit").await;
    for shown in [">（系统）<", ">2 行<", "<div>终端<", "<ins>管理员<"] {
        record.assert(200, shown);
    }
}
