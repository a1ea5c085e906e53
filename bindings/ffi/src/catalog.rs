//! The exported calls on catalogs.

use std::{sync::Arc, time::Duration};

use stowline::{Catalog, CatalogChanges, CatalogStatus, CheckResult, RowPage};
use tokio::sync::Mutex;

use crate::{
    error::Result,
    handle::{StowlineHandle, wording},
    localized::LocalizedDocument,
};

#[derive(uniffi::Record)]
pub(crate) struct LocalizedUnreflectedDocument {
    document: LocalizedDocument,
    payload: String,
}

#[uniffi::export]
impl StowlineHandle {
    fn get_catalog(self: Arc<Self>, name: &str, operator: Option<String>) -> Result<CatalogHandle> {
        Ok(CatalogHandle { catalog: self.0.get_catalog(name, operator.as_deref())?, stowline: self })
    }

    async fn check_catalogs(&self, operator: Option<String>) -> Result<Vec<CheckResult>> {
        Ok(self.0.check_catalogs(operator.as_deref()).await?)
    }
}

#[derive(uniffi::Object)]
pub(crate) struct CatalogHandle {
    catalog: Catalog,
    stowline: Arc<StowlineHandle>,
}

#[uniffi::export]
impl CatalogHandle {
    fn get_row(&self, key: &str) -> Result<Option<String>> {
        Ok(self.catalog.get_row(key)?)
    }

    fn find_rows(&self, field: &str, value: &str) -> Result<Vec<String>> {
        Ok(self.catalog.find_rows(field, value)?)
    }

    fn search_rows(&self, text: &str, limit: u32) -> Result<Vec<String>> {
        Ok(self.catalog.search_rows(text, limit)?)
    }

    fn list_rows(&self, page: RowPage) -> Result<Vec<String>> {
        Ok(self.catalog.list_rows(&page)?)
    }

    fn get_status(&self) -> Result<CatalogStatus> {
        Ok(self.catalog.get_status()?)
    }

    async fn refresh(&self, timeout_ms: u64) -> Result<CatalogStatus> {
        Ok(self.catalog.refresh(Duration::from_millis(timeout_ms)).await?)
    }

    fn list_unreflected_documents(&self, kind: &str, locale: &str) -> Result<Vec<LocalizedUnreflectedDocument>> {
        let unreflected = self.catalog.list_unreflected_documents(kind)?;
        let (documents, payloads): (_, Vec<_>) = unreflected.into_iter().map(|it| (it.document, it.payload)).unzip();
        let documents = LocalizedDocument::all(documents, wording(self.stowline.0.config(), locale));
        let documents = documents.into_iter().zip(payloads);
        Ok(documents.map(|(document, payload)| LocalizedUnreflectedDocument { document, payload }).collect())
    }

    fn observe_status(&self) -> CatalogSubscription {
        CatalogSubscription(Mutex::new(self.catalog.observe_status()))
    }

    fn delete_copy(&self) -> Result<()> {
        Ok(self.catalog.delete_copy()?)
    }
}

#[derive(uniffi::Object)]
pub(crate) struct CatalogSubscription(Mutex<CatalogChanges>);

#[uniffi::export]
impl CatalogSubscription {
    async fn next(&self) -> Result<Option<CatalogStatus>> {
        Ok(self.0.lock().await.next().await?)
    }
}
