//! Querying and observing documents.

use std::path::Path;

use stowline_protocol::DocNo;
use tokio::sync::{mpsc, watch};

use super::Stowline;
use crate::{
    model::{Document, Error, Filter, Page, Reference, Result, Summary},
    storage::Store,
};

/// Documents as they are submitted or change state. Changes queue up until they are read, so drop this when done.
#[derive(Debug)]
pub struct Changes(mpsc::UnboundedReceiver<Vec<Document>>);

impl Changes {
    /// The next documents to have changed, or `None` once Stowline is closed. A brief state may be skipped.
    pub async fn next(&mut self) -> Option<Vec<Document>> {
        self.0.recv().await
    }
}

impl Stowline {
    /// Counts, link state and warnings. It costs the same however many documents there are.
    pub fn summary(&self) -> Result<Summary> {
        self.read_store(Store::read_summary).map(|(summary, _)| summary)
    }

    /// The summary, pushed as it changes. It ends when the store is closed or its files are gone;
    /// [`summary`](Self::summary) then returns the reason.
    pub fn summaries(&self) -> Result<watch::Receiver<Summary>> {
        self.context.notifier.subscribe_to_summaries().ok_or_else(|| self.get_final_error())
    }

    /// The document with this number, unless it has been pruned.
    pub fn document(&self, doc_no: &DocNo) -> Result<Option<Document>> {
        Ok(self.documents(&Filter { doc_no: Some(doc_no.clone()), ..Filter::default() }, Page::ALL)?.pop())
    }

    /// A page of the documents that match, by sequence.
    pub fn documents(&self, filter: &Filter, page: Page) -> Result<Vec<Document>> {
        self.read_store(|store| store.read_documents(filter, page))
    }

    /// A document's text, exactly as it was submitted.
    pub fn payload(&self, doc_no: &DocNo) -> Result<Option<String>> {
        self.read_store(|store| store.read_payload(doc_no))
    }

    /// A document's references. One whose parent has been replaced names the replacement.
    pub fn list_references(&self, doc_no: &DocNo) -> Result<Vec<Reference>> {
        self.read_store(|store| store.read_references(doc_no))
    }

    /// Writes a document's attachment to a new file, as long as the store has it.
    pub fn copy_attachment(&self, doc_no: &DocNo, name: &str, target: impl AsRef<Path>) -> Result<()> {
        self.read_store(|store| store.copy_attachment(doc_no, name, target.as_ref()))
    }

    /// Observes the documents that match, in any state: leaving the filter's state is a change too.
    ///
    /// To miss nothing, call this first and read the current state afterwards.
    pub fn changes(&self, filter: Filter) -> Result<Changes> {
        self.context.notifier.subscribe_to_documents(filter).map(Changes).ok_or_else(|| self.get_final_error())
    }

    fn get_final_error(&self) -> Error {
        self.context.store.get_final_error().unwrap_or(Error::Closed)
    }
}
