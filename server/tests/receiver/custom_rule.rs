//! A site's own rule, written against the public API. The manual points here as the smallest example.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;
use stowline_protocol::{
    DOCUMENTS_PATH,
    Outcome::{Applied, Held, Rejected},
};
use stowline_server::{
    Message, Resolution, Result, Settings, row,
    rules::{Case, Cause, Document, Judgement, Rule, Rules, Transaction, check_id, read_payload},
};

use crate::support::*;

on_both_databases!(custom_rule_judges_its_kind, failed_rule_statement_gets_500_not_503);

/// Each seal is used once, unless a user approves another use.
struct Seals {
    used: HashSet<String>,
    fresh: Vec<String>,
}

#[derive(Deserialize)]
struct Sealing {
    seal: String,
}

impl Rule for Seals {
    const KINDS: &[&str] = &["truck.seal"];

    type Request = Sealing;

    fn parse(document: &Document) -> Result<Sealing, Message> {
        let sealing: Sealing = read_payload(document)?;
        check_id("seal", &sealing.seal)?;
        Ok(sealing)
    }

    async fn load(tx: &mut Transaction, sealings: &[&Sealing]) -> Result<Self> {
        let seals = sealings.iter().map(|sealing| sealing.seal.as_str()).collect();
        let used: Vec<(String,)> = tx.select_by_keys("SELECT seal FROM seals WHERE seal IN ({keys})", seals).await?;
        Ok(Self { used: used.into_iter().map(|(seal,)| seal).collect(), fresh: Vec::new() })
    }

    fn judge(&mut self, Sealing { seal }: &Sealing, case: &Case<'_>) -> Result<Judgement> {
        if self.used.insert(seal.clone()) {
            self.fresh.push(seal.clone());
        } else if case.resolution.is_none() {
            return Ok(Judgement::Hold(Cause::Conflict, Message::new("封条已用过", "The seal was used before")));
        }
        Ok(Judgement::Apply(None))
    }

    async fn save(self, tx: &mut Transaction) -> Result<()> {
        let rows: Vec<_> = self.fresh.iter().map(|seal| row![seal]).collect();
        tx.write_rows("INSERT INTO seals (seal) VALUES {rows}", &rows).await?;
        // Terminals that are granted the catalog `seals` can then warn of a used seal while offline.
        let catalog_rows: Vec<_> = self.fresh.iter().map(|seal| json!({ "seal": seal })).collect();
        tx.publish_catalog_rows("seals", "seal", &catalog_rows).await
    }
}

async fn custom_rule_judges_its_kind(database: TestDatabase) {
    let site =
        Site::open_with(database, Settings { rules: Rules::default().with::<Seals>(), ..Settings::default() }).await;
    site.database.execute_sql("CREATE TABLE seals (seal TEXT PRIMARY KEY)").await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let records =
        [r#"{"seal": "7"}"#, r#"{"seal": "7"}"#, "{}"].map(|payload| terminal.create_record("truck.seal", payload));

    assert_eq!(get_outcomes(&terminal.send(&site, &records).await), [Applied, Held, Rejected]);

    let held = terminal.submit(&site, "truck.seal", r#"{"seal": "7"}"#).await;
    site.decide(&held, Resolution::Apply).await.unwrap();
    assert_eq!(site.get_feed().await.len(), 2);

    let mut seals = site.grant_catalog(&terminal, "seals", &[]).await;
    assert_eq!(list_applied_seqs(&seals.refresh(&site).await), [(1, 1), (4, 4)]);
    assert_eq!(seals.list_keys(), ["7"]);
}

async fn failed_rule_statement_gets_500_not_503(database: TestDatabase) {
    let site =
        Site::open_with(database, Settings { rules: Rules::default().with::<Seals>(), ..Settings::default() }).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let record = terminal.create_record("truck.seal", r#"{"seal": "7"}"#);

    assert_eq!(site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&[record]))).await.status, 500);
    assert_eq!(terminal.submit(&site, "note", "{}").await.outcome, Applied);
}

#[expect(dead_code, reason = "the manual's sample, which only has to compile")]
async fn serve(listener: tokio::net::TcpListener, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    use stowline_server::Receiver;
    let settings = Settings { rules: Rules::default().with::<Seals>(), ..Settings::default() };
    Receiver::open_with("site.db", settings).await?.serve(listener, shutdown).await?;
    Ok(())
}
