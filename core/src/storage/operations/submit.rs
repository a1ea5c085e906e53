//! Storing new documents: the document, its number and its delivery in one transaction.

use stowline_protocol::DocNo;

use super::registration::require_parents;
use crate::{
    model::{DeviceTime, Error, Receipt, Result, Seq, State, StoredFile, Submission},
    policy::{numbering, releases_key},
    storage::{
        FileStager, Store,
        connection::Connection,
        error::{StorageError, StorageResult},
        group_commit::Group,
        tables::{deliveries, documents, documents::DocumentRow, retired_keys, serials, singletons::QueueRow},
        transaction::WriteTransaction,
    },
};

/// A submission whose attachments have been copied into the store.
pub(in crate::storage) struct StagedSubmission {
    submission: Submission,
    files: Vec<StoredFile>,
}

type SubmitGroup<'a> = Group<'a, Vec<StagedSubmission>, Result<Vec<Receipt>>>;

/// Issues consecutive numbers within one transaction.
pub(super) struct NumberIssuer {
    day_prefix: String,
    next_serial: u32,
    pub device_time: DeviceTime,
}

impl NumberIssuer {
    pub(super) fn new(store: &Store, transaction: &WriteTransaction<'_>) -> StorageResult<Self> {
        let now = store.clock.now();
        let day_prefix = numbering::format_day_prefix(&store.config.terminal_id, now);
        let last_serial = match &transaction.previous_number {
            Some(doc_no) if doc_no.day() == day_prefix => Some(doc_no.serial()),
            _ => serials::find_last_serial(transaction, &day_prefix)?,
        };
        let next_serial = last_serial.map_or_else(|| numbering::get_clock_serial(now), |serial| serial + 1);
        Ok(Self { day_prefix, next_serial, device_time: DeviceTime(now.timestamp_millis()) })
    }

    pub(super) fn issue_number(&mut self) -> Result<DocNo> {
        numbering::build_number(&self.day_prefix, self.next_serial).inspect(|_| self.next_serial += 1)
    }
}

impl Store {
    /// Stores each job, all of it or none, in a commit that concurrent callers share.
    pub(crate) fn submit(&self, jobs: Vec<Vec<Submission>>) -> Vec<Result<Vec<Receipt>>> {
        let mut stager = None;
        let (mut staged_jobs, mut staging_errors) = (Vec::new(), Vec::new());
        for job in jobs {
            let staged =
                job.into_iter().map(|submission| self.stage_submission(&mut stager, submission)).collect::<Result<_>>();
            staging_errors.push(staged.map(|job| staged_jobs.push(job)).err());
        }
        let mut committed =
            if staged_jobs.is_empty() { Vec::new() } else { self.commit_in_group(staged_jobs) }.into_iter();
        let results: Vec<_> =
            staging_errors.into_iter().filter_map(|error| error.map(Err).or_else(|| committed.next())).collect();
        let is_new =
            |result: &Result<Vec<Receipt>>| result.as_ref().is_ok_and(|receipts| receipts.iter().all(|it| !it.repeat));
        self.finish_staging(stager, results.iter().all(is_new));
        results
    }

    /// Copies the attachments of `submission`. On a full disk it gives up the history, and then the catalogs.
    fn stage_submission<'a>(
        &'a self,
        stager: &mut Option<FileStager<'a>>,
        submission: Submission,
    ) -> Result<StagedSubmission> {
        if submission.attachments.is_empty() {
            return Ok(StagedSubmission { submission, files: Vec::new() });
        }
        let is_first = stager.is_none();
        let copy_files = |stager: &mut Option<FileStager<'a>>| match stager {
            Some(stager) => stager.copy_attachments(&submission.attachments),
            None => stager.insert(self.start_staging()?).copy_attachments(&submission.attachments),
        };
        let mut files = copy_files(stager);
        // A sweep needs the lock, which protects the files of earlier submissions.
        if matches!(files, Err(Error::DiskFull)) && is_first {
            *stager = None;
            files = self.reclaim_space().or(Err(Error::DiskFull)).and_then(|()| copy_files(stager));
        }
        if matches!(files, Err(Error::DiskFull)) && self.release_catalogs() {
            files = copy_files(stager);
        }
        Ok(StagedSubmission { files: files?, submission })
    }

    fn commit_in_group(&self, jobs: Vec<Vec<StagedSubmission>>) -> Vec<Result<Vec<Receipt>>> {
        let job_count = jobs.len();
        let results = self.group_commit.run(jobs, |group| {
            let mut results = self.retry_after_recovery(|store| store.commit_jobs(group));
            let has_history = || self.read_snapshot().is_ok_and(|snapshot| snapshot.counts.count_history() > 0);
            if matches!(results, Err(Error::DiskFull)) && has_history() && self.reclaim_space().is_ok() {
                results = self.commit_jobs(group);
            }
            if matches!(results, Err(Error::DiskFull)) && self.release_catalogs() {
                results = self.commit_jobs(group);
            }
            results.unwrap_or_else(|error| vec![Err(error); group.count_jobs()])
        });
        results.unwrap_or_else(|| vec![Err(Error::internal("the leader of the group commit panicked")); job_count])
    }

    /// Takes a number that no document will get.
    pub(crate) fn reserve_number(&self) -> Result<DocNo> {
        self.write(|transaction| {
            let doc_no = NumberIssuer::new(self, transaction)?.issue_number()?;
            serials::reserve_up_to(transaction, doc_no.day(), doc_no.serial()).map(|()| doc_no)
        })
    }

    fn commit_jobs(&self, group: &mut SubmitGroup<'_>) -> Result<Vec<Result<Vec<Receipt>>>> {
        self.write(|transaction| {
            self.reserve.allocate_for_documents()?;
            let mut issuer = NumberIssuer::new(self, transaction)?;
            let mut results = Vec::new();
            while let Some(job) = group.get_job(results.len()) {
                results.push(store_job(self, transaction, &mut issuer, job)?);
            }
            if let Some(last) = results.iter().flatten().flatten().rfind(|receipt| !receipt.repeat) {
                self.recovery_log.record_number(&last.doc_no)?;
                transaction.last_number = Some(last.doc_no.clone());
            }
            Ok(results)
        })
    }
}

/// The outer error fails the whole commit; the inner one refuses only this job.
fn store_job(
    store: &Store,
    transaction: &mut WriteTransaction<'_>,
    issuer: &mut NumberIssuer,
    job: &[StagedSubmission],
) -> StorageResult<Result<Vec<Receipt>>> {
    // A single document is refused before anything is written, so it needs no savepoint.
    let saved_queue = (job.len() > 1).then(|| transaction.queue.clone());
    let (first_seq, first_serial) = (transaction.queue.last_seq.get_next(), issuer.next_serial);
    if saved_queue.is_some() {
        transaction.run("SAVEPOINT job", &[])?;
    }
    let receipts: StorageResult<_> = job.iter().map(|it| store_submission(store, transaction, issuer, it)).collect();
    let result = match receipts {
        Ok(receipts) => Ok(receipts),
        Err(StorageError::Public(Error::KeyConflict { first })) if first.seq >= first_seq.0 => {
            Err(Error::InvalidInput("two of these documents have one kind and key, but different payloads".to_owned()))
        }
        Err(StorageError::Public(
            error @ (Error::KeyConflict { .. }
            | Error::SerialExhausted { .. }
            | Error::UnknownDocument(_)
            | Error::InvalidInput(_)),
        )) => Err(error),
        Err(error) => return Err(error),
    };
    if let Some(queue) = saved_queue {
        if result.is_err() {
            transaction.run("ROLLBACK TO job", &[])?;
            (transaction.queue, issuer.next_serial) = (queue, first_serial);
            transaction.unresolved_seqs.retain(|seq| *seq < first_seq);
        }
        transaction.run("RELEASE job", &[])?;
    }
    Ok(result)
}

fn store_submission(
    store: &Store,
    transaction: &mut WriteTransaction<'_>,
    issuer: &mut NumberIssuer,
    staged @ StagedSubmission { submission, files }: &StagedSubmission,
) -> StorageResult<Receipt> {
    if let Some(receipt) = find_first_receipt(transaction, staged)? {
        return Ok(receipt);
    }
    let parents = require_parents(transaction, &submission.references)?;
    let seq = transaction.queue.last_seq.get_next();
    let document = DocumentRow::new(seq, issuer.issue_number()?, submission.clone(), files.clone(), issuer.device_time);
    transaction.insert(&document)?;
    let delivery = store.register_document(transaction, &document, parents, |_| {})?;
    let preclaimed_count = transaction.queue.preclaimed_count;
    deliveries::insert(transaction, delivery)?;
    if store.should_preclaim(submission) {
        transaction.queue.preclaimed_count = QueueRow::MAX_PRECLAIMED_COUNT.min(preclaimed_count + 1);
    }
    Ok(Receipt { doc_no: document.doc_no, seq: seq.0, repeat: false, state: State::Pending })
}

/// The receipt of the earlier submission that has this kind and key, unless the key has been freed since.
fn find_first_receipt(connection: &Connection, staged: &StagedSubmission) -> StorageResult<Option<Receipt>> {
    let Submission { kind, payload, key: Some(key), references, .. } = &staged.submission else { return Ok(None) };
    for seq in documents::find_seqs_by_key(connection, key)? {
        let holder = KeyHolder::load(connection, seq)?;
        if holder.state == State::Voided {
            continue;
        }
        if releases_key(kind, &holder.kind) {
            break;
        }
        if holder.kind == *kind {
            let first = Receipt { doc_no: holder.doc_no, seq: seq.0, repeat: true, state: holder.state };
            let is_same_content =
                holder.content_digest == documents::compute_content_digest(payload, &staged.files, references);
            return if is_same_content { Ok(Some(first)) } else { Err(Error::KeyConflict { first }.into()) };
        }
    }
    Ok(None)
}

/// A stored or pruned document that has a key.
struct KeyHolder {
    doc_no: DocNo,
    kind: String,
    state: State,
    content_digest: String,
}

impl KeyHolder {
    /// Verifies a stored document's checksum: if that is corrupt, the new submission is its only intact copy.
    fn load(connection: &Connection, seq: Seq) -> StorageResult<Self> {
        let Some(delivery) = deliveries::find(connection, seq)? else {
            let row = retired_keys::get(connection, seq)?;
            return Ok(Self { doc_no: row.doc_no, kind: row.kind, state: State::Synced, content_digest: row.digest });
        };
        let document = documents::get(connection, seq)?;
        let content_digest = document.compute_content_digest();
        Ok(Self { doc_no: document.doc_no, kind: document.kind, state: delivery.state, content_digest })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use chrono::{DateTime, FixedOffset};

    use super::*;
    use crate::{model::Clock, policy::build_test_config, storage::StoreOptions};

    struct FixedClock;

    impl Clock for FixedClock {
        fn now(&self) -> DateTime<FixedOffset> {
            "2027-01-04T10:00:00Z".parse().unwrap()
        }
    }

    #[test]
    fn submit_with_exhausted_serials_fails_and_stores_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let options = StoreOptions {
            clock: Arc::new(FixedClock),
            new_install_id: uuid::Uuid::nil(),
            detects_copies: true,
            keys: Default::default(),
        };
        let store = Store::open(directory.path(), Arc::new(build_test_config(serde_json::json!({}))), options).unwrap();
        let day = store.reserve_number().unwrap().day().to_owned();
        store.write(|transaction| serials::reserve_up_to(transaction, &day, 999_997)).unwrap();
        let submit = |count| {
            let receipts = store.submit(vec![vec![Submission::new("note", "{}"); count]]).remove(0)?;
            Ok(receipts.iter().map(|receipt| (receipt.seq, receipt.doc_no.serial())).collect::<Vec<_>>())
        };

        assert_eq!(submit(3), Err(Error::SerialExhausted { day: day.clone() }));
        assert_eq!(submit(2), Ok(vec![(1, 999_998), (2, 999_999)]));
        assert_eq!(submit(1), Err(Error::SerialExhausted { day }));
    }
}
