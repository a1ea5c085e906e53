//! The receiver's side of the batch protocol, apart from HTTP.

mod batch;
mod hello;
mod incoming;
mod order_blocks;
mod queue;
mod sender;

use stowline_protocol::limits;

pub(super) use self::queue::BatchQueue;
pub(crate) use self::{hello::handle_hello, queue::handle_batch};
use super::Context;
use crate::{
    Resolution, Result,
    domain::hold::StockOverride,
    repository::Transaction,
    rules::{Case, Document, Judgement, RuleExecutor},
};

/// A reply takes no more verdicts once they reach this size, which leaves room for the largest single result.
const REPLY_BUDGET_BYTES: usize = limits::REPLY_BYTES / 2;

/// Passes one document through its rule. The caller stores the verdict.
pub(super) async fn judge_single_document(
    context: &Context,
    tx: &mut Transaction,
    document: &Document,
    resolution: Option<&Resolution>,
    stock_override: Option<StockOverride>,
    now: i64,
) -> Result<Judgement> {
    let mut executor = RuleExecutor::parse(&context.settings.rules, [document]);
    executor.load(tx).await?;
    let judgement =
        executor.judge(&Case { document, resolution, now, utc_offset: context.settings.utc_offset, stock_override })?;
    executor.save(tx).await?;
    Ok(judgement)
}
