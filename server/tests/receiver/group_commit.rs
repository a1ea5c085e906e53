//! Batches of several terminals that arrive together, and so share a transaction.

use chrono::TimeDelta;
use futures_util::future::join_all;
use sqlx::Executor;
use stowline_protocol::{Batch, BatchReply, DOCUMENTS_PATH, Outcome, Record};
use stowline_server::{
    Message, Result, Settings, Table,
    rules::{Case, Document, Judgement, Rule, Rules, Transaction},
};
use tokio::sync::watch;

use crate::support::*;

on_both_databases!(
    concurrent_batches_are_judged_as_if_in_sequence,
    failing_batch_does_not_fail_concurrent_ones,
    panicking_rule_fails_only_its_own_batch,
    sustained_load_shares_transactions_and_starves_no_terminal,
);

const TERMINAL_COUNT: usize = 12;

/// Each terminal with a batch that issues one unit of A-1.
async fn create_issues(site: &Site) -> Vec<(Terminal, Batch)> {
    let mut uploads = Vec::new();
    for index in 0..TERMINAL_COUNT {
        let mut terminal = site.enroll_terminal(&format!("WH{index}")).await;
        let record = terminal.create_record("stock.issue", create_stock_payload(&[("A-1", 1)]));
        let batch = terminal.create_batch(&[record]);
        uploads.push((terminal, batch));
    }
    uploads
}

async fn send_concurrently(site: &Site, uploads: &[(Terminal, Batch)]) -> Vec<Reply> {
    join_all(uploads.iter().map(|(terminal, batch)| site.call(terminal.post_json(DOCUMENTS_PATH, batch)))).await
}

async fn concurrent_batches_are_judged_as_if_in_sequence(database: TestDatabase) {
    let site = open_warehouse(database).await;
    let mut uploads = create_issues(&site).await;
    uploads[4].1.dry_run = true;
    uploads[8].1.sender.sync_token = Some("0123".into());
    uploads.push(uploads[TERMINAL_COUNT - 1].clone());

    let replies: Vec<BatchReply> = send_concurrently(&site, &uploads).await.iter().map(Reply::json).collect();

    assert!(replies[4].dry_run && replies[8].restored && replies[8].verdicts.is_empty());
    let committed = Vec::from_iter(replies.iter().filter(|reply| reply.sync_token.is_some()));
    let (duplicates, originals): (Vec<_>, Vec<_>) =
        committed.iter().map(|reply| &reply.verdicts[0]).partition(|verdict| verdict.duplicate);
    let mut levels =
        Vec::from_iter(originals.iter().map(|verdict| parse_result(verdict)["lines"][0]["remaining"].clone()));
    levels.sort_by_key(ToString::to_string);
    assert_eq!(levels, ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]);
    assert_eq!(duplicates.len(), 1);
    assert!(site.get_feed().await.iter().map(|entry| entry.position).eq(1..=10));
    for ((terminal, batch), reply) in uploads.iter_mut().zip(&replies).filter(|(_, reply)| reply.sync_token.is_some()) {
        assert_eq!(reply.verdicts[0].doc_no, batch.records[0].doc_no);
        terminal.sender.sync_token.clone_from(&reply.sync_token);
        assert!(!terminal.send_hello(&site, &[], &[]).await.restored);
    }
}

async fn failing_batch_does_not_fail_concurrent_ones(database: TestDatabase) {
    let site = open_warehouse(database).await;
    site.database.execute_sql("DROP TABLE lesson_packs").await;
    let mut uploads = create_issues(&site).await;
    let failing_indexes = [5, 9];
    for index in failing_indexes {
        let record = &mut uploads[index].1.records[0];
        let payload = create_lesson_payload("S1").to_string();
        *record = Record { kind: "attendance.checkin".into(), payload, ..record.clone() };
    }

    let replies = send_concurrently(&site, &uploads).await;

    for (index, reply) in replies.iter().enumerate() {
        if failing_indexes.contains(&index) {
            assert_eq!(reply.status, 500);
        } else {
            assert_eq!(get_outcomes(&reply.json()), [Outcome::Applied]);
        }
    }
    assert_eq!(site.get_balances(Table::Items).await, ["0", "5"]);
}

struct PanickingRule;

impl Rule for PanickingRule {
    const KINDS: &[&str] = &["panic"];

    type Request = ();

    fn parse(document: &Document) -> Result<(), Message> {
        assert_ne!(document.key.as_deref(), Some("panic in parse"));
        Ok(())
    }

    async fn load(_: &mut Transaction, _: &[&()]) -> Result<Self> {
        Ok(Self)
    }

    fn judge(&mut self, (): &(), _: &Case<'_>) -> Result<Judgement> {
        panic!("a bug in a site's rule")
    }

    async fn save(self, _: &mut Transaction) -> Result<()> {
        Ok(())
    }
}

async fn panicking_rule_fails_only_its_own_batch(database: TestDatabase) {
    let settings = Settings { rules: Rules::default().with::<PanickingRule>(), ..Settings::default() };
    let site = Site::open_with(database, settings).await;
    let mut uploads = create_issues(&site).await;
    for (index, (_, batch)) in uploads.iter_mut().enumerate() {
        batch.records[0].kind = if [5, 9].contains(&index) { "panic" } else { "note" }.into();
    }
    uploads[9].1.records[0].key = Some("panic in parse".into());

    let replies = send_concurrently(&site, &uploads).await;

    for (index, reply) in replies.iter().enumerate() {
        assert_eq!(reply.status, if [5, 9].contains(&index) { 500 } else { 200 }, "batch {index}");
    }
}

#[derive(Default)]
struct LoadState {
    active_terminal_count: usize,
    /// Documents that are parsed and not yet saved.
    pending_count: usize,
    transaction_count: usize,
}

thread_local! {
    /// Each test has its own thread, which also runs its receiver.
    static LOAD_STATE: watch::Sender<LoadState> = watch::Sender::default();
}

fn update_load_state(update: impl FnOnce(&mut LoadState)) {
    LOAD_STATE.with(|state| state.send_modify(update));
}

async fn wait_for_load_state(condition: fn(&LoadState) -> bool) {
    LOAD_STATE.with(watch::Sender::subscribe).wait_for(condition).await.unwrap();
}

/// Keeps its transaction open until every active terminal has a pending document, as a saturated receiver would.
struct SaturatingRule {
    document_count: usize,
}

impl Rule for SaturatingRule {
    const KINDS: &[&str] = &["load"];
    type Request = ();

    fn parse(_: &Document) -> Result<(), Message> {
        update_load_state(|state| state.pending_count += 1);
        Ok(())
    }

    async fn load(_: &mut Transaction, requests: &[&()]) -> Result<Self> {
        wait_for_load_state(|state| state.pending_count >= state.active_terminal_count).await;
        Ok(Self { document_count: requests.len() })
    }

    fn judge(&mut self, (): &(), _: &Case<'_>) -> Result<Judgement> {
        Ok(Judgement::Apply(None))
    }

    async fn save(self, _: &mut Transaction) -> Result<()> {
        update_load_state(|state| {
            state.pending_count -= self.document_count;
            state.transaction_count += 1;
        });
        Ok(())
    }
}

async fn open_saturated_site(database: TestDatabase) -> Site {
    let rules = Rules::default().with::<SaturatingRule>();
    Site::open_with(database, Settings { rules, ..Settings::default() }).await
}

async fn sustained_load_shares_transactions_and_starves_no_terminal(database: TestDatabase) {
    const BATCH_COUNT: usize = 20;
    let site = open_saturated_site(database).await;
    let get_transaction_count = || LOAD_STATE.with(|state| state.borrow().transaction_count);
    let mut terminals = Vec::new();
    for index in 0..TERMINAL_COUNT {
        terminals.push(site.enroll_terminal(&format!("WH{index}")).await);
    }
    update_load_state(|state| state.active_terminal_count = TERMINAL_COUNT);

    let upload_backlog = async |terminal: &mut Terminal| {
        for _ in 0..BATCH_COUNT {
            let records = [terminal.create_record("load", "{}")];
            assert_eq!(get_outcomes(&terminal.sync(&site, &records).await), [Outcome::Applied]);
        }
        update_load_state(|state| state.active_terminal_count -= 1);
    };
    join_all(terminals.iter_mut().map(upload_backlog)).await;

    // Any two consecutive transactions serve every active terminal.
    assert!(get_transaction_count() <= 2 * BATCH_COUNT, "{} transactions", get_transaction_count());
    let feed = site.get_feed().await;
    assert!(feed.iter().map(|entry| entry.position).eq(1..=(TERMINAL_COUNT * BATCH_COUNT) as i64));
    for terminal in &terminals {
        let entries = feed.iter().filter(|entry| entry.sent_by == terminal.sender.terminal_id);
        assert!(entries.map(|entry| entry.seq).eq(1..=BATCH_COUNT as i64));
    }
}

#[tokio::test]
async fn undo_of_count_keeps_movement_that_waited_for_its_lock() {
    let site = open_saturated_site(TestDatabase::sqlite()).await;
    site.import(Table::Items, ITEMS).await;
    site.advance(TimeDelta::hours(1));
    site.import(Table::Items, "sku,qty\nA-1,70").await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records = [
        terminal.create_record("stock.issue", create_stock_payload(&[("A-1", 2)])),
        terminal.create_record("load", "{}"),
    ];

    // The batch is received a second before the count is imported, and gets the lock a second after it.
    site.advance(TimeDelta::seconds(-1));
    let mut lock_holder = site.database.connect().await;
    lock_holder.execute("BEGIN IMMEDIATE").await.unwrap();
    tokio::join!(terminal.send(&site, &records), async {
        wait_for_load_state(|state| state.pending_count == 1).await;
        site.advance(TimeDelta::seconds(2));
        lock_holder.execute("COMMIT").await.unwrap();
    });
    assert_eq!(site.get_balances(Table::Items).await, ["70", "5"]);

    site.receiver.undo_import(2).await.unwrap();

    assert_eq!(site.get_balances(Table::Items).await, ["8", "5"]);
}
