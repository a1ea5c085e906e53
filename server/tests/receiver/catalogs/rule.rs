//! The calls by which a rule publishes a catalog.

use serde_json::{Value, json};
use stowline_protocol::DOCUMENTS_PATH;
use stowline_server::{
    Message, Result, Settings, Table,
    rules::{Case, Document, Judgement, Rule, Rules, Transaction, read_payload},
};

use crate::support::*;

on_both_databases!(rule_publishes_and_deletes_rows_with_its_verdicts, items_follow_every_change_by_a_rule);

/// A payload that is a string deletes the row with that key. Any other is published as a row.
struct Pallets(Vec<Value>);

impl Rule for Pallets {
    const KINDS: &[&str] = &["pallet"];

    type Request = Value;

    fn parse(document: &Document) -> Result<Value, Message> {
        read_payload(document)
    }

    async fn load(_: &mut Transaction, _: &[&Value]) -> Result<Self> {
        Ok(Self(Vec::new()))
    }

    fn judge(&mut self, payload: &Value, _: &Case<'_>) -> Result<Judgement> {
        self.0.push(payload.clone());
        Ok(Judgement::Apply(None))
    }

    async fn save(self, tx: &mut Transaction) -> Result<()> {
        for payload in self.0 {
            match payload {
                Value::String(key) => tx.delete_catalog_rows("pallets", &[key]).await?,
                row => tx.publish_catalog_rows("pallets", "id", &[row]).await?,
            }
        }
        Ok(())
    }
}

async fn rule_publishes_and_deletes_rows_with_its_verdicts(database: TestDatabase) {
    let site =
        Site::open_with(database, Settings { rules: Rules::none().with::<Pallets>(), ..Settings::default() }).await;
    let mut terminal = site.enroll_terminal("WH1").await;
    for row in [json!({ "id": 1, "aisle": 7 }), json!({ "id": 2, "aisle": 7 }), json!({ "id": 3, "aisle": 8 })] {
        terminal.submit(&site, "pallet", row).await;
    }
    let mut copy = site.grant_catalog(&terminal, "pallets", &["aisle=7"]).await;
    copy.refresh(&site).await;

    terminal.submit(&site, "pallet", json!("1")).await;
    let records =
        [json!({ "id": 4, "aisle": 7 }), json!({ "aisle": 7 })].map(|row| terminal.create_record("pallet", row));
    assert_eq!(site.call(terminal.post_json(DOCUMENTS_PATH, &terminal.create_batch(&records))).await.status, 500);

    assert_eq!(list_applied_seqs(&copy.refresh(&site).await), [(1, 4)]);
    assert_eq!(copy.list_keys(), ["2"]);
}

/// Changes `items` with each kind of statement, and has no result.
struct Clearance;

impl Rule for Clearance {
    const KINDS: &[&str] = &["clearance"];

    type Request = ();

    fn parse(_: &Document) -> Result<(), Message> {
        Ok(())
    }

    async fn load(_: &mut Transaction, _: &[&()]) -> Result<Self> {
        Ok(Self)
    }

    fn judge(&mut self, (): &(), _: &Case<'_>) -> Result<Judgement> {
        Ok(Judgement::Apply(None))
    }

    async fn save(self, tx: &mut Transaction) -> Result<()> {
        for sql in [
            "UPDATE items SET price = '1' WHERE sku = 'A'",
            "UPDATE items SET sku = 'E' WHERE sku = 'B'",
            "DELETE FROM items WHERE sku = 'C'",
            "INSERT INTO items (sku, name, price, qty) VALUES ('F', 'f', '2', '9')",
            "UPDATE items SET qty = '0' WHERE sku = 'A'",
        ] {
            sqlx::query(sql).execute(tx.connection()).await?;
        }
        Ok(())
    }
}

async fn items_follow_every_change_by_a_rule(database: TestDatabase) {
    let site =
        Site::open_with(database, Settings { rules: Rules::none().with::<Clearance>(), ..Settings::default() }).await;
    site.import(Table::Items, "sku,name,price,qty\nA,a,2,9\nB,b,2,9\nC,c,2,9\nD,d,2,9").await;
    let mut terminal = site.enroll_terminal("WH1").await;
    let mut copy = site.grant_catalog(&terminal, "items", &[]).await;
    copy.refresh(&site).await;

    terminal.submit(&site, "clearance", json!({})).await;

    assert_eq!(copy.refresh(&site).await.rows.len(), 3);
    assert_eq!(copy.list_keys(), ["A", "D", "E", "F"]);
    assert_eq!([&copy.rows["A"]["price"], &copy.rows["A"]["qty"]], ["1", "0"]);
}
