//! Tests a backend against the contract that exactly-once delivery depends on.

mod advice;
mod catalogs;
mod clauses;
mod report;
mod test_client;

pub use report::{CheckPlan, CheckResult, Clause, Conclusion};
use test_client::TestClient;

use super::Stowline;
use crate::model::{Error, Result};

impl Stowline {
    /// Sends test documents to the backend, and reports whether it keeps the contract. Use a test backend.
    ///
    /// The documents get numbers from this store, but are not stored in it. The report ends at a failed probe or a
    /// refused valid document, because every later clause depends on those.
    pub async fn check(&self, plan: CheckPlan) -> Result<Vec<CheckResult>> {
        if !(plan.valid.attachments.is_empty() && plan.valid.references.is_empty()) {
            return Err(Error::InvalidInput("a check's document cannot have attachments or references".to_owned()));
        }
        self.validate_submission(&plan.valid)?;
        let client = TestClient::new(self.context.clone(), plan);
        self.storage_thread.run_task(async move { clauses::check_all(&client).await }).await
    }
}
