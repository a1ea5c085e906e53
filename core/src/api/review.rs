//! Users' actions on documents. Each is recorded, with who did it and why.

use stowline_protocol::{DocNo, check_payload};

use super::Stowline;
use crate::{
    model::{Act, ActKind, Attachment, Error, Principal, Receipt, Result, Signoff},
    storage::{Correction, Store},
};

impl Stowline {
    /// Sends a document in review again, under its own number, for a new verdict. If the server has the document, this
    /// sends its attachments in review again.
    pub fn retry(&self, doc_no: &DocNo, signoff: &Signoff) -> Result<()> {
        self.apply_action(signoff, |store| store.review(ActKind::Retry, doc_no, signoff))
    }

    /// Retries every document in review, and returns how many.
    ///
    /// It skips those that the server holds and, on a route that is not idempotent, those that may have arrived: each
    /// of these needs its own decision.
    pub fn retry_all(&self, signoff: &Signoff) -> Result<u32> {
        self.apply_action(signoff, |store| store.retry_all(signoff))
    }

    /// Marks a document in review as synced, because a user states that it has arrived.
    pub fn confirm(&self, doc_no: &DocNo, signoff: &Signoff) -> Result<()> {
        self.apply_action(signoff, |store| store.review(ActKind::Confirm, doc_no, signoff))
    }

    /// Withdraws a document and frees its key. One that may have arrived needs [`Signoff::not_on_server`].
    pub fn void(&self, doc_no: &DocNo, signoff: &Signoff) -> Result<()> {
        self.apply_action(signoff, |store| store.review(ActKind::Void, doc_no, signoff))
    }

    /// Like [`confirm`](Self::confirm), and stores `reply` as the backend's response, from which the documents that refer
    /// to this one get their values. The document may be synced already.
    pub fn confirm_with_reply(&self, doc_no: &DocNo, reply: &str, signoff: &Signoff) -> Result<()> {
        check_payload(reply).map_err(|error| Error::InvalidInput(format!("the reply is invalid: {error}")))?;
        self.apply_action(signoff, |store| store.confirm_with_reply(doc_no, reply, signoff))
    }

    /// Withdraws one unsynced attachment. With `rest` a document cannot go without it, and must be replaced instead.
    pub fn void_attachment(&self, doc_no: &DocNo, name: &str, signoff: &Signoff) -> Result<()> {
        self.apply_action(signoff, |store| store.void_attachment(doc_no, name, signoff))
    }

    /// Voids a document, and stores `payload` under a new number at its queue position, with its kind, key, operator, time
    /// and attachments. Documents that refer to it then refer to the replacement.
    ///
    /// `order_keys` are the old document's unless given. A reference is kept unless `payload` has a value at its target.
    pub fn replace(
        &self,
        doc_no: &DocNo,
        payload: String,
        order_keys: Option<Vec<String>>,
        signoff: &Signoff,
    ) -> Result<Receipt> {
        self.apply_correction(doc_no, Correction { payload, order_keys, attachments: None }, signoff)
    }

    /// Like [`replace`](Self::replace), with `attachments` instead of the old document's.
    pub fn replace_with_attachments(
        &self,
        doc_no: &DocNo,
        payload: String,
        order_keys: Option<Vec<String>>,
        attachments: Vec<Attachment>,
        signoff: &Signoff,
    ) -> Result<Receipt> {
        self.apply_correction(doc_no, Correction { payload, order_keys, attachments: Some(attachments) }, signoff)
    }

    /// Sends the unsynced documents and attachments of `operator`, who has left, with the credentials of whoever signs
    /// off. They are still that operator's documents. Returns how many documents there were.
    pub fn send_for(&self, operator: &str, signoff: &Signoff) -> Result<u32> {
        self.apply_action(signoff, |store| store.send_for(operator, signoff))
    }

    /// Uploads the stored documents that an earlier backend has applied to the current one. Returns how many.
    ///
    /// A terminal that is moved to another backend never does this by itself.
    pub fn resend_history(&self, signoff: &Signoff) -> Result<u32> {
        self.apply_action(signoff, |store| store.resend_history(signoff))
    }

    /// The recorded actions on one document, or on all, oldest first.
    pub fn acts(&self, doc_no: Option<&DocNo>) -> Result<Vec<Act>> {
        self.read_store(|store| store.read_acts(doc_no))
    }

    fn apply_correction(&self, doc_no: &DocNo, correction: Correction, signoff: &Signoff) -> Result<Receipt> {
        self.apply_action(signoff, |store| {
            store.replace(doc_no, correction, signoff, |it| self.validate_submission(it))
        })
    }

    /// An action may unblock documents while the user waits, so it requests a sync, which overrides the backoff.
    fn apply_action<T>(&self, signoff: &Signoff, action: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        signoff.validate()?;
        // The action is committed, and stands even if the request cannot be written.
        self.change_store(|store| action(store).inspect(|_| _ = store.request_sync(&Principal::Terminal)))
    }
}
