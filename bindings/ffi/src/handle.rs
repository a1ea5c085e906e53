//! The exported objects. Each `locale` parameter is the device's language at the time of the call.

use std::{sync::Arc, time::Duration};

use stowline::{
    Act, Attachment, CheckPlan, CheckResult, Config, DocNo, Drained, EncryptionKey, Error, Filter, Imported, Language,
    Network, Options, Page, Reading, Receipt, RefusedReading, Shift, Signoff, Stowline, StreamStatus, Submission,
    Summary, Wording,
};
use tokio::sync::{Mutex, watch};

use crate::{
    error::Result,
    foreign::{ForeignAdapter, ForeignClock, ForeignCredentials},
    http_client::ForeignHttpClient,
    localized::{LocalizedDocument, LocalizedHandover, LocalizedSummary},
};

/// Validates a document number. uniffi would report an invalid `DocNo` argument as a panic.
#[uniffi::export]
fn parse_doc_no(text: &str) -> Result<DocNo> {
    Ok(text.parse::<DocNo>().map_err(|error| Error::InvalidInput(error.to_string()))?)
}

#[derive(uniffi::Object)]
pub(crate) struct ConfigHandle(Config);

#[uniffi::export]
impl ConfigHandle {
    #[uniffi::constructor]
    fn new(json: &str, terminal_id: Option<String>) -> Result<Self> {
        Ok(Self(terminal_id.map_or_else(|| Config::from_json(json), |id| Config::for_terminal(json, &id))?))
    }

    fn backend_url(&self) -> String {
        self.0.backend_url().to_string()
    }

    fn ca_file(&self) -> Option<String> {
        self.0.ca_file().map(|path| path.display().to_string())
    }

    fn proxy_url(&self) -> Option<String> {
        self.0.proxy().map(ToString::to_string)
    }
}

#[derive(uniffi::Record)]
pub(crate) struct OpenOptions {
    token: Option<String>,
    credentials: Option<Arc<dyn ForeignCredentials>>,
    clock: Option<Arc<dyn ForeignClock>>,
    http_client: Arc<dyn ForeignHttpClient>,
    network: Network,
    encryption_key: Option<Vec<u8>>,
    previous_encryption_key: Option<Vec<u8>>,
}

#[derive(uniffi::Object)]
pub(crate) struct StowlineHandle(pub Stowline);

#[uniffi::export]
impl StowlineHandle {
    #[uniffi::constructor]
    fn open(store_directory: &str, config: &ConfigHandle, open_options: OpenOptions) -> Result<Self> {
        let mut options =
            Options::default().http_client(ForeignAdapter(open_options.http_client)).network(open_options.network);
        if let Some(token) = open_options.token {
            options = options.token(&token);
        }
        if let Some(credentials) = open_options.credentials {
            options = options.credentials(ForeignAdapter(credentials));
        }
        if let Some(clock) = open_options.clock {
            options = options.clock(ForeignAdapter(clock));
        }
        if let Some(key) = open_options.encryption_key {
            options = options.encryption_key(EncryptionKey::from_bytes(&key)?);
        }
        if let Some(key) = open_options.previous_encryption_key {
            options = options.previous_encryption_key(EncryptionKey::from_bytes(&key)?);
        }
        Ok(Self(Stowline::open(store_directory, config.0.clone(), options)?))
    }

    /// Closes the store. In Kotlin, the name `close` is taken by the method that frees the object.
    fn shut_down(&self) {
        self.0.close();
    }

    fn submit(&self, submission: Submission) -> Result<Receipt> {
        Ok(self.0.submit(submission)?)
    }

    fn submit_all(&self, submissions: Vec<Submission>) -> Result<Vec<Receipt>> {
        Ok(self.0.submit_all(submissions)?)
    }

    fn append(&self, stream: &str, reading: Reading) -> Result<()> {
        Ok(self.0.append(stream, reading)?)
    }

    fn append_all(&self, stream: &str, readings: Vec<Reading>) -> Result<Vec<RefusedReading>> {
        Ok(self.0.append_all(stream, readings)?)
    }

    fn streams(&self) -> Result<Vec<StreamStatus>> {
        Ok(self.0.streams()?)
    }

    fn summary(&self, locale: &str) -> Result<LocalizedSummary> {
        Ok(LocalizedSummary::new(self.0.summary()?, wording(self.0.config(), locale)))
    }

    fn summaries(&self) -> Result<SummarySubscription> {
        Ok(SummarySubscription(Mutex::new(self.0.summaries()?)))
    }

    fn documents(&self, filter: Filter, page: Page, locale: &str) -> Result<Vec<LocalizedDocument>> {
        Ok(LocalizedDocument::all(self.0.documents(&filter, page)?, wording(self.0.config(), locale)))
    }

    fn changes(&self, filter: Filter) -> Result<ChangeSubscription> {
        Ok(ChangeSubscription { changes: Mutex::new(self.0.changes(filter)?), config: self.0.config().clone() })
    }

    fn payload(&self, doc_no: DocNo) -> Result<Option<String>> {
        Ok(self.0.payload(&doc_no)?)
    }

    fn copy_attachment(&self, doc_no: DocNo, name: &str, target: &str) -> Result<()> {
        Ok(self.0.copy_attachment(&doc_no, name, target)?)
    }

    fn sync_now(&self) {
        self.0.sync_now();
    }

    fn credentials_changed(&self) {
        self.0.credentials_changed();
    }

    fn network_changed(&self, network: Network) {
        self.0.network_changed(network);
    }

    async fn drain(&self, timeout_ms: u64) -> Result<Drained> {
        Ok(self.0.drain(Duration::from_millis(timeout_ms)).await?)
    }

    async fn handover(&self, shift: Shift, timeout_ms: u64, locale: String) -> Result<LocalizedHandover> {
        let handover = self.0.handover(shift, Duration::from_millis(timeout_ms)).await?;
        Ok(LocalizedHandover::new(handover, wording(self.0.config(), &locale)))
    }

    fn retry(&self, doc_no: DocNo, signoff: Signoff) -> Result<()> {
        Ok(self.0.retry(&doc_no, &signoff)?)
    }

    fn retry_all(&self, signoff: Signoff) -> Result<u32> {
        Ok(self.0.retry_all(&signoff)?)
    }

    fn confirm(&self, doc_no: DocNo, signoff: Signoff) -> Result<()> {
        Ok(self.0.confirm(&doc_no, &signoff)?)
    }

    fn confirm_with_reply(&self, doc_no: DocNo, reply: &str, signoff: Signoff) -> Result<()> {
        Ok(self.0.confirm_with_reply(&doc_no, reply, &signoff)?)
    }

    fn void_attachment(&self, doc_no: DocNo, name: &str, signoff: Signoff) -> Result<()> {
        Ok(self.0.void_attachment(&doc_no, name, &signoff)?)
    }

    fn void_document(&self, doc_no: DocNo, signoff: Signoff) -> Result<()> {
        Ok(self.0.void(&doc_no, &signoff)?)
    }

    fn replace(
        &self,
        doc_no: DocNo,
        payload: String,
        order_keys: Option<Vec<String>>,
        attachments: Option<Vec<Attachment>>,
        signoff: Signoff,
    ) -> Result<Receipt> {
        Ok(match attachments {
            Some(attachments) => self.0.replace_with_attachments(&doc_no, payload, order_keys, attachments, &signoff),
            None => self.0.replace(&doc_no, payload, order_keys, &signoff),
        }?)
    }

    fn send_for(&self, operator: &str, signoff: Signoff) -> Result<u32> {
        Ok(self.0.send_for(operator, &signoff)?)
    }

    fn resend_history(&self, signoff: Signoff) -> Result<u32> {
        Ok(self.0.resend_history(&signoff)?)
    }

    fn acts(&self, doc_no: Option<DocNo>) -> Result<Vec<Act>> {
        Ok(self.0.acts(doc_no.as_ref())?)
    }

    fn export_to(&self, file: &str, rescue_key: Option<Vec<u8>>) -> Result<u32> {
        Ok(match rescue_key {
            Some(key) => self.0.export_encrypted(file, &EncryptionKey::from_bytes(&key)?),
            None => self.0.export(file),
        }?)
    }

    fn import_from(&self, file: &str, rescue_key: Option<Vec<u8>>) -> Result<Imported> {
        Ok(match rescue_key {
            Some(key) => self.0.import_encrypted(file, &EncryptionKey::from_bytes(&key)?),
            None => self.0.import(file),
        }?)
    }

    fn diagnostics(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(&self.0.diagnostics()?).map_err(|error| Error::Internal(error.to_string()))?)
    }

    fn acknowledge_losses(&self) -> Result<()> {
        Ok(self.0.acknowledge_losses()?)
    }

    async fn check(&self, plan: CheckPlan) -> Result<Vec<CheckResult>> {
        Ok(self.0.check(plan).await?)
    }
}

#[derive(uniffi::Object)]
pub(crate) struct SummarySubscription(Mutex<watch::Receiver<Summary>>);

#[uniffi::export]
impl SummarySubscription {
    /// Waits for the summary to change. Returns false after the store is closed.
    async fn changed(&self) -> bool {
        self.0.lock().await.changed().await.is_ok()
    }
}

#[derive(uniffi::Object)]
pub(crate) struct ChangeSubscription {
    changes: Mutex<stowline::Changes>,
    config: Config,
}

#[uniffi::export]
impl ChangeSubscription {
    async fn next(&self, locale: String) -> Option<Vec<LocalizedDocument>> {
        let documents = self.changes.lock().await.next().await?;
        Some(LocalizedDocument::all(documents, wording(&self.config, &locale)))
    }
}

pub(crate) fn wording<'a>(config: &'a Config, locale: &str) -> Wording<'a> {
    config.wording(Language::of_locale(locale))
}
