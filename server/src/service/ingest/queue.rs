//! Group commit: batches that arrive while the write lock is busy share the next transaction.
//!
//! A group costs one lock, one sync, and one read and one write of each row that its rules use. No batch waits for
//! others to arrive, so a lone one is a group by itself.

use std::{
    collections::{HashSet, VecDeque},
    fmt, iter,
    mem::DropGuard,
    panic::AssertUnwindSafe,
    slice,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::FutureExt;
use stowline_protocol::{Batch, BatchReply, limits::BATCH_RECORDS};
use tokio::{sync::oneshot, time::timeout};

use super::{batch::judge_batches, incoming::IncomingBatch};
use crate::{
    Error, Result,
    repository::{Lock, Transaction},
    rules::RuleExecutor,
    service::Context,
};

/// The limit on the wait for earlier groups.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(15);

/// Lets full batches share a transaction too, and still keeps it under a second.
const MAX_GROUP_RECORDS: usize = 4 * BATCH_RECORDS;

#[derive(Default)]
pub(in crate::service) struct BatchQueue(Mutex<QueueState>);

#[derive(Default)]
struct QueueState {
    entries: VecDeque<QueueEntry>,
    last_id: u64,
    /// A task is judging groups, and goes on until there is no entry.
    has_worker: bool,
}

struct QueueEntry {
    id: u64,
    batch: IncomingBatch,
    executor: RuleExecutor,
    reply_sender: ReplySender,
}

/// A terminal that has disconnected gets the stored verdicts when it sends the batch again, so a send may fail.
type ReplySender = oneshot::Sender<Result<BatchReply>>;

pub(crate) async fn handle_batch(context: &Context, batch: Batch) -> Result<BatchReply> {
    let (batch, (reply_sender, mut reply)) = (IncomingBatch::new(batch, context.now_ms()), oneshot::channel());
    let (executor, queue) = (parse_payloads(context, &batch).await?, &context.batch_queue);
    let id = {
        let mut state = queue.lock();
        state.last_id += 1;
        let id = state.last_id;
        state.entries.push_back(QueueEntry { id, batch, executor, reply_sender });
        if !std::mem::replace(&mut state.has_worker, true) {
            // Unlike a request, a task is never cancelled.
            tokio::spawn(process_groups(context.clone()));
        }
        id
    };
    // A request that is cancelled or times out withdraws its batch, unless a group has taken it.
    let _withdrawal = DropGuard::new(id, |id| _ = queue.remove(id));
    let result = match timeout(QUEUE_TIMEOUT, &mut reply).await {
        Ok(result) => result,
        Err(_) if queue.remove(id) => return Err(Error::database_timeout()),
        Err(_) => reply.await,
    };
    result.map_err(|_| Error::internal("the batch got no reply"))?
}

async fn process_groups(context: Context) {
    while context.batch_queue.continue_work() {
        let tx = context.database.begin(Lock::Documents).await;
        let group = context.batch_queue.take_group();
        match tx {
            Ok(_) if group.is_empty() => {}
            Ok(tx) => process_group(&context, tx, group).await,
            Err(error) => {
                let errors = iter::once(error).chain(iter::repeat_with(Error::database_timeout));
                group.into_iter().zip(errors).for_each(|(entry, error)| _ = entry.reply_sender.send(Err(error)));
            }
        }
    }
}

async fn process_group(context: &Context, tx: Transaction, group: Vec<QueueEntry>) {
    let (mut batches, mut reply_senders) = (Vec::new(), Vec::new());
    let mut executor = RuleExecutor::parse(&context.settings.rules, []);
    for entry in group {
        batches.push(entry.batch);
        reply_senders.push(entry.reply_sender);
        executor.merge(entry.executor);
    }
    match catch_panic(judge_batches(context, tx, &mut batches, executor)).await {
        Ok(replies) => reply_senders.into_iter().zip(replies).for_each(|(sender, reply)| _ = sender.send(Ok(reply))),
        Err(error) if batches.len() == 1 => _ = reply_senders.remove(0).send(Err(error)),
        // One terminal's record must not fail the batches of the others.
        Err(_) => {
            for (sender, batch) in reply_senders.into_iter().zip(&mut batches) {
                if !sender.is_closed() {
                    _ = sender.send(catch_panic(judge_single_batch(context, batch)).await);
                }
            }
        }
    }
}

/// A rule is the site's own code.
async fn catch_panic<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(future).catch_unwind().await.unwrap_or_else(|_| Err(Error::internal("a rule panicked")))
}

async fn parse_payloads(context: &Context, batch: &IncomingBatch) -> Result<RuleExecutor> {
    let documents = Vec::from_iter(batch.documents.iter().map(|incoming| &incoming.document));
    catch_panic(async { Ok(RuleExecutor::parse(&context.settings.rules, documents)) }).await
}

async fn judge_single_batch(context: &Context, batch: &mut IncomingBatch) -> Result<BatchReply> {
    let executor = parse_payloads(context, batch).await?;
    let tx = context.database.begin(Lock::Documents).await?;
    let mut replies = judge_batches(context, tx, slice::from_mut(batch), executor).await?;
    replies.pop().ok_or_else(|| Error::internal("judge_batches returned no reply"))
}

impl BatchQueue {
    /// Takes the oldest batches that can share a transaction.
    fn take_group(&self) -> Vec<QueueEntry> {
        let entries = &mut self.lock().entries;
        let (mut terminal_ids, mut record_count) = (HashSet::new(), 0);
        let shareable = entries.iter().take_while(|QueueEntry { batch, .. }| {
            record_count += batch.documents.len();
            record_count <= MAX_GROUP_RECORDS
                && batch.can_share_transaction()
                && terminal_ids.insert(&batch.sender.terminal_id)
        });
        let entry_count = shareable.count().max(1).min(entries.len());
        entries.drain(..entry_count).collect()
    }

    /// Returns false if there is no entry, and the worker must then end.
    fn continue_work(&self) -> bool {
        let mut state = self.lock();
        state.has_worker = !state.entries.is_empty();
        state.has_worker
    }

    /// Returns false if the entry has been taken.
    fn remove(&self, id: u64) -> bool {
        let entries = &mut self.lock().entries;
        entries.binary_search_by_key(&id, |entry| entry.id).map(|index| entries.remove(index)).is_ok()
    }

    fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Omits the payloads.
impl fmt::Debug for BatchQueue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BatchQueue").finish_non_exhaustive()
    }
}
