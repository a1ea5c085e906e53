//! Alerts, as a real webhook receives them.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::StatusCode, routing::post};
use chrono::TimeDelta;
use serde_json::Value;
use stowline_server::{Receiver, Resolution, Settings, Table};
use tokio::net::TcpListener;

use crate::support::*;

on_both_databases!(
    backlog_alert_repeats_only_after_backlog_clears,
    silence_alert_requires_waiting_documents,
    hold_open_for_24_hours_escalates_once,
    alert_is_retried_until_webhook_accepts_it,
);

/// Two receivers on one database, and their webhook.
struct AlertFixture {
    site: Site,
    other: Receiver,
    webhook: Arc<Mutex<(StatusCode, Vec<Value>)>>,
}

impl AlertFixture {
    async fn open(database: TestDatabase) -> Self {
        let webhook = Arc::new(Mutex::new((StatusCode::OK, Vec::new())));
        let state = webhook.clone();
        let record_alert = async move |Json(alert): Json<Value>| {
            let (status, alerts) = &mut *state.lock().unwrap();
            alerts.push(alert);
            *status
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().ok();
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(record_alert))).into_future());
        let site = Site::open_with(database, Settings { webhook: url, ..Settings::default() }).await;
        Self { other: site.open_second_receiver().await, site, webhook }
    }

    async fn collect_posts_after(&self, minutes: i64) -> Vec<Value> {
        self.site.advance(TimeDelta::minutes(minutes));
        tokio::try_join!(self.site.receiver.run_due_work(), self.other.run_due_work()).unwrap();
        mem::take(&mut self.webhook.lock().unwrap().1)
    }

    async fn collect_alerts_after(&self, minutes: i64) -> Vec<String> {
        let format_summary = |alert: &Value| format!("{} {}", alert["kind"], alert["subject"]).replace('"', "");
        self.collect_posts_after(minutes).await.iter().map(format_summary).collect()
    }

    async fn report_backlog(&self, terminal: &mut Terminal, waiting: u32) {
        terminal.report_backlog(waiting, self.site.now());
        terminal.send_hello(&self.site, &[], &[]).await;
    }
}

async fn backlog_alert_repeats_only_after_backlog_clears(database: TestDatabase) {
    let fixture = AlertFixture::open(database).await;
    let mut terminal = fixture.site.enroll_terminal("WH0001").await;

    for (waiting, alerts) in [(499, 0), (500, 1), (900, 0), (0, 0), (600, 1)] {
        fixture.report_backlog(&mut terminal, waiting).await;
        assert_eq!(fixture.collect_alerts_after(1).await, vec!["backlog WH0001"; alerts], "at {waiting}");
    }
}

async fn silence_alert_requires_waiting_documents(database: TestDatabase) {
    let fixture = AlertFixture::open(database).await;
    let (mut backlogged, mut drained) =
        (fixture.site.enroll_terminal("WH0001").await, fixture.site.enroll_terminal("WH0002").await);
    fixture.report_backlog(&mut backlogged, 3).await;
    fixture.report_backlog(&mut drained, 3).await;
    let last_three = drained.create_notes(3);
    drained.send(&fixture.site, &last_three).await;

    assert!(fixture.collect_alerts_after(29).await.is_empty());
    assert_eq!(fixture.collect_alerts_after(2).await, ["silence WH0001"]);
    assert!(fixture.collect_alerts_after(600).await.is_empty());
    fixture.report_backlog(&mut backlogged, 3).await;
    assert_eq!(fixture.collect_alerts_after(31).await, ["silence WH0001"]);
}

async fn hold_open_for_24_hours_escalates_once(database: TestDatabase) {
    let fixture = AlertFixture::open(database).await;
    let site = &fixture.site;
    site.import(Table::Items, ITEMS).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let forgotten = terminal.submit(site, "stock.issue", create_stock_payload(&[("A-1", 99)])).await;
    let decided = terminal.submit(site, "stock.issue", create_stock_payload(&[("A-1", 99)])).await;
    site.decide(&decided, Resolution::Reject).await.unwrap();

    assert!(fixture.collect_alerts_after(24 * 60 - 1).await.is_empty());
    assert_eq!(fixture.collect_alerts_after(1).await, [format!("escalation {}", forgotten.doc_no)]);
    assert!(fixture.collect_alerts_after(24 * 60).await.is_empty());
}

async fn alert_is_retried_until_webhook_accepts_it(database: TestDatabase) {
    let fixture = AlertFixture::open(database).await;
    fixture.report_backlog(&mut fixture.site.enroll_terminal("WH0001").await, 500).await;
    fixture.webhook.lock().unwrap().0 = StatusCode::BAD_GATEWAY;

    let first = fixture.collect_posts_after(0).await;

    assert_eq!(first[0]["text"], "终端 WH0001 积压 500 单 / Terminal WH0001 has a backlog of 500");
    assert!(fixture.collect_posts_after(0).await.is_empty(), "it backs off");
    assert_eq!(fixture.collect_posts_after(1).await, first);
    fixture.webhook.lock().unwrap().0 = StatusCode::NO_CONTENT;
    assert_eq!(fixture.collect_posts_after(2).await, first);
    assert!(fixture.collect_posts_after(20).await.is_empty());
}
