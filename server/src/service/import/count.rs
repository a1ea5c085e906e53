//! The movements around a stock count.

use std::collections::HashMap;

use rust_decimal::Decimal;

use super::read::add_line_number;
use crate::{
    Error, Message, Result, RowChange,
    repository::{Connection, documents, feed},
    rules::{PostedLine, Rule, Stock},
};

const FEED_PAGE_ROWS: i64 = 500;

/// Adds the applied movements since `counted_at` to the quantity in each row of `items`.
pub(super) async fn add_movements_since(
    connection: &mut Connection,
    rows: &mut [RowChange],
    counted_at: i64,
) -> Result<()> {
    // A document is never applied before its business time.
    let changes = sum_movements(connection, counted_at, |_, business_time| business_time >= counted_at).await?;
    for row in rows {
        let Some([sku, _name, _price, qty, ..]) = row.after.as_deref_mut() else { continue };
        if row.previous_count.is_some_and(|count| count.counted_at > counted_at) {
            let message = Message::new(format!("{sku} 已有更晚的盘点"), format!("{sku} already has a later count"));
            return Err(add_line_number(row.line_number.unwrap_or_default(), &message).into());
        }
        if let Some(change) = changes.get(sku) {
            *qty = (qty.parse::<Decimal>().map_err(Error::internal)? + change).normalize().to_string();
        }
    }
    Ok(())
}

/// Sums by SKU the signed quantities of the lines that were applied since `applied_since`. `is_included` takes a line
/// and its document's business time.
pub(super) async fn sum_movements(
    connection: &mut Connection,
    applied_since: i64,
    is_included: impl Fn(&PostedLine, i64) -> bool,
) -> Result<HashMap<String, Decimal>> {
    let mut changes = HashMap::<_, Decimal>::new();
    let mut end_position = feed::get_last_position(connection).await? + 1;
    loop {
        let mut page = documents::list_applied_before(connection, end_position, FEED_PAGE_ROWS).await?;
        page.retain(|entry| entry.judged_at >= applied_since);
        if page.is_empty() {
            return Ok(changes);
        }
        for entry in page.iter().filter(|entry| Stock::KINDS.contains(&&*entry.document.kind)) {
            let Some(result) = &entry.verdict.result else { continue };
            let lines = Stock::list_signed_lines(&entry.document, result)?.into_iter();
            for line in lines.filter(|line| is_included(line, entry.document.get_business_time())) {
                *changes.entry(line.sku).or_default() += line.qty;
            }
        }
        end_position -= FEED_PAGE_ROWS;
    }
}
