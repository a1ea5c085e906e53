//! The public facade. It only delegates.

use std::io;

use axum::Router;
use chrono::NaiveDate;
use encoding_rs::Encoding;
use futures_util::TryStreamExt;
use stowline_protocol::{DocNo, FeedEntry, FeedPage, StreamEntry, TerminalId};
use tokio::net::TcpListener;

use crate::{
    AttachmentCopySummary, AttachmentLocation, CatalogGrant, CatalogImportOptions, CatalogImportSummary,
    CatalogSummary, Decision, Error, Hold, ImportOptions, ImportRecord, ImportSummary, ReadingsFilter, Report, Result,
    Role, RowFilter, Settings, Table,
    domain::{
        token::Scope,
        user::{Actor, normalize_name},
    },
    http, jobs,
    service::{
        Context, accounts, attachments, catalogs, decisions, feed, holds, import, reconciliation, streams, tables,
        tokens,
    },
};

/// A receiver on one database. Clones share it.
///
/// All of its state is in the database, so any number can run on one database, and any can be killed.
#[derive(Clone, Debug)]
pub struct Receiver {
    context: Context,
}

impl Receiver {
    /// Opens `database`, which is a file path, a `postgres://` URL or `:memory:`, creating or migrating its tables.
    pub async fn open(database: &str) -> Result<Self> {
        Self::open_with(database, Settings::default()).await
    }

    /// Like [`open`](Self::open), with other settings.
    pub async fn open_with(database: &str, settings: Settings) -> Result<Self> {
        Ok(Self { context: Context::open(database, settings).await? })
    }

    /// Every HTTP route. Limits are counted per router, so build one and clone it.
    pub fn router(&self) -> Router {
        http::build_router(&self.context)
    }

    /// Serves the [`router`](Self::router) and does scheduled work until `shutdown` completes. Then it takes no more
    /// connections, and returns once the requests in progress are answered, or after 10 seconds.
    ///
    /// It raises the process's limit on open files, and returns an error if the SQLite file is deleted or replaced.
    pub async fn serve(&self, listener: TcpListener, shutdown: impl Future<Output = ()>) -> io::Result<()> {
        http::serve(listener, &self.context, jobs::run_scheduler(&self.context), shutdown).await
    }

    /// Runs the scheduled jobs that are due. [`serve`](Self::serve) calls this every few seconds.
    pub async fn run_due_work(&self) -> Result<()> {
        jobs::run_due_jobs(&self.context).await
    }

    /// Waits for open transactions, then closes the database. A SQLite file is then complete without its WAL.
    pub async fn close(&self) {
        self.context.close().await;
    }

    /// Issues a new bearer token for `terminal`. Its earlier tokens stay valid.
    pub async fn enroll(&self, terminal: &TerminalId) -> Result<String> {
        tokens::issue_token(&self.context, &Actor::system(), Scope::Terminal, terminal.as_str()).await
    }

    /// Revokes every token of `terminal`. Its documents wait on it until it is given a new one.
    pub async fn revoke(&self, terminal: &TerminalId) -> Result<()> {
        tokens::revoke_tokens(&self.context, &Actor::system(), Scope::Terminal, terminal.as_str()).await
    }

    /// Issues a bearer token with which the system called `name` can read the feed and streams, and do nothing else.
    pub async fn enroll_reader(&self, name: &str) -> Result<String> {
        tokens::issue_token(&self.context, &Actor::system(), Scope::Feed, &normalize_name(name)?).await
    }

    /// Revokes every token of the feed reader `name`.
    pub async fn revoke_reader(&self, name: &str) -> Result<()> {
        tokens::revoke_tokens(&self.context, &Actor::system(), Scope::Feed, &normalize_name(name)?).await
    }

    /// Adds a console user and returns their random password. One who exists gets this role and a new password.
    pub async fn set_user(&self, name: &str, role: Role) -> Result<String> {
        accounts::set_user(&self.context, &Actor::system(), name, role).await
    }

    /// Removes a console user, and signs them out.
    pub async fn remove_user(&self, name: &str) -> Result<()> {
        accounts::remove_user(&self.context, &Actor::system(), name).await
    }

    /// Every document that waits for a decision, oldest first.
    pub async fn holds(&self) -> Result<Vec<Hold>> {
        holds::list_open_holds(&self.context).await
    }

    /// Resolves a held document. Its terminal gets the decision at its next hello.
    ///
    /// [`Error::Refused`] if it is not held (as when another user has decided it), or if its rule still cannot apply
    /// it.
    pub async fn decide(&self, hold_id: &str, decision: &Decision) -> Result<()> {
        decisions::decide_hold(&self.context, &Actor::system(), hold_id, decision, None).await
    }

    /// Up to `limit` applied documents whose positions follow `after`. Start from 0.
    ///
    /// Positions are assigned under the write lock, so none can appear later behind one that was already read.
    pub async fn feed(&self, after: i64, limit: u32) -> Result<Vec<FeedEntry>> {
        feed::list_entries(&self.context, after, limit).await
    }

    /// Like [`feed`](Self::feed), but takes fewer documents when they are large, so that memory stays bounded.
    ///
    /// Refuses an `after` beyond the end of the feed, which shows that the database was restored from a backup.
    pub async fn feed_page(&self, after: i64, limit: u32) -> Result<FeedPage> {
        feed::get_page(&self.context, after, limit).await
    }

    /// The bytes of a document's attachment, all at once. [`Error::Refused`] if it is unknown or has not arrived.
    pub async fn read_attachment(&self, doc_no: &DocNo, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let collect = |chunk: &[u8]| {
            bytes.extend_from_slice(chunk);
            Result::<()>::Ok(())
        };
        self.visit_attachment(doc_no, name, collect).await.map(|()| bytes)
    }

    /// Like [`read_attachment`](Self::read_attachment), in bounded memory. If the file is damaged, it fails before the
    /// last chunk.
    pub async fn visit_attachment<E: From<Error>>(
        &self,
        doc_no: &DocNo,
        name: &str,
        mut visit: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let attachment = attachments::find_by_name(&self.context, doc_no, name).await?;
        let mut content = attachments::read_content(&self.context, &attachment).await?;
        while let Some(chunk) = content.try_next().await? {
            visit(&chunk)?;
        }
        Ok(())
    }

    /// Copies the attachments that `destination` lacks, verifying each. A receiver on this database, or on a backup of
    /// it, can then use `destination` as its location.
    pub async fn copy_attachments(&self, destination: &AttachmentLocation) -> Result<AttachmentCopySummary> {
        attachments::copy_attachments(&self.context, destination).await
    }

    /// Imports a CSV or .xlsx file, all of it or none, and returns the number of rows.
    ///
    /// Rows and columns that the file lacks stay. So does a balance that is unchanged since the file was exported or
    /// last imported. `consumption` has no key: a file replaces what was imported for the dates and campuses in it.
    pub async fn import(&self, table: Table, file: &[u8], encoding: &'static Encoding) -> Result<usize> {
        Ok(self.import_with(table, file, encoding, ImportOptions::default()).await?.row_count)
    }

    /// Like [`import`](Self::import), with options and a fuller result.
    pub async fn import_with(
        &self,
        table: Table,
        file: &[u8],
        encoding: &'static Encoding,
        options: ImportOptions,
    ) -> Result<ImportSummary> {
        let request = import::ImportRequest { table, file: file.to_vec(), encoding, options, confirmation: None };
        import::import_table(&self.context, &Actor::system(), request).await
    }

    /// The latest imports, newest first.
    pub async fn list_imports(&self) -> Result<Vec<ImportRecord>> {
        import::list_imports(&self.context, &Actor::system()).await
    }

    /// Reverses an import, and keeps the effect of the documents since. Returns the number of rows that it restored.
    ///
    /// [`Error::Refused`] if a later import changed one of its rows, or if documents depend on it.
    pub async fn undo_import(&self, import_id: i64) -> Result<usize> {
        import::undo_import(&self.context, &Actor::system(), import_id).await
    }

    /// A table as CSV, with a header. Text that a spreadsheet would run as a formula gets a leading apostrophe, which
    /// [`import`](Self::import) removes.
    pub async fn export(&self, table: Table) -> Result<String> {
        tables::export_table(&self.context, &Actor::system(), table).await
    }

    /// The built-in catalogs, then the others by name.
    pub async fn list_catalogs(&self) -> Result<Vec<CatalogSummary>> {
        catalogs::list_catalogs(&self.context, &Actor::system()).await
    }

    /// Imports a CSV or .xlsx file into the catalog `name`, all of it or none, creating the catalog if it is new. Every
    /// column becomes a member, and every value a string.
    pub async fn import_catalog(
        &self,
        name: &str,
        file: &[u8],
        encoding: &'static Encoding,
        options: CatalogImportOptions,
    ) -> Result<CatalogImportSummary> {
        let (name, file) = (name.to_owned(), file.to_vec());
        let request = import::CatalogImportRequest { name, file, encoding, options, upload_id: None };
        import::import_catalog(&self.context, &Actor::system(), request).await
    }

    /// Deletes rows of a catalog that is not built in. [`Error::Refused`] if one of `keys` has no row.
    pub async fn delete_catalog_rows(&self, name: &str, keys: &[String]) -> Result<()> {
        catalogs::delete_rows(&self.context, &Actor::system(), name, keys).await
    }

    /// Deletes a catalog that is not built in, with its grants.
    pub async fn delete_catalog(&self, name: &str) -> Result<()> {
        catalogs::delete_catalog(&self.context, &Actor::system(), name).await
    }

    /// Lets `terminal` read the rows of the catalog `name` that pass `filter`, in place of its earlier grant of it.
    ///
    /// [`Error::Refused`] if there is no such catalog, or if `filter` names a member that no row has.
    pub async fn grant_catalog(&self, terminal: &TerminalId, name: &str, filter: &RowFilter) -> Result<CatalogGrant> {
        catalogs::grant_catalog(&self.context, &Actor::system(), terminal, name, filter).await
    }

    /// Refuses every further request of `terminal` for the catalog `name`.
    pub async fn revoke_catalog(&self, terminal: &TerminalId, name: &str) -> Result<()> {
        catalogs::revoke_catalog(&self.context, &Actor::system(), terminal, name).await
    }

    /// Every grant, by terminal and catalog.
    pub async fn list_catalog_grants(&self) -> Result<Vec<CatalogGrant>> {
        catalogs::list_grants(&self.context, &Actor::system()).await
    }

    /// Reconciles `date`, replacing its earlier reports, and returns one for each campus that has data.
    pub async fn reconcile(&self, date: NaiveDate) -> Result<Vec<Report>> {
        reconciliation::reconcile_date(&self.context, &Actor::system(), date).await
    }

    /// A stream's readings and gaps, all at once. Empty if the stream is unknown.
    pub async fn readings(
        &self,
        terminal: &TerminalId,
        stream: &str,
        filter: &ReadingsFilter,
    ) -> Result<Vec<StreamEntry>> {
        let mut entries = Vec::new();
        let collect = |entry| {
            entries.push(entry);
            Result::<()>::Ok(())
        };
        self.visit_readings(terminal, stream, filter, collect).await?;
        Ok(entries)
    }

    /// Like [`readings`](Self::readings), in bounded memory. It shows the stream as it was when the call began, and
    /// returns false if the stream is unknown.
    pub async fn visit_readings<E: From<Error>>(
        &self,
        terminal: &TerminalId,
        stream: &str,
        filter: &ReadingsFilter,
        visit: impl FnMut(StreamEntry) -> Result<(), E>,
    ) -> Result<bool, E> {
        streams::visit_entries(&self.context, terminal, stream, filter, visit).await
    }
}
