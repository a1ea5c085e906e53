//! A terminal's copy of a catalog, kept as the protocol prescribes.

use std::collections::BTreeMap;

use serde_json::Value;
use stowline_protocol::{CATALOG_PATH, CatalogPage, CatalogRequest};
use stowline_server::{CatalogImportOptions, CatalogImportSummary, RowFilter, UTF_8};

use super::{Reply, Site, Terminal};

#[derive(Clone)]
pub(crate) struct CatalogCopy {
    terminal: Terminal,
    pub(crate) request: CatalogRequest,
    key_member: String,
    pub(crate) rows: BTreeMap<String, Value>,
}

impl CatalogCopy {
    pub(crate) fn new(terminal: &Terminal, catalog: &str) -> Self {
        let request = CatalogRequest {
            terminal_id: terminal.sender.terminal_id.clone(),
            install_id: terminal.sender.install_id,
            catalog: catalog.to_owned(),
            position: None,
            from_seq: 1,
            sync_token: None,
            receiver_id: None,
        };
        Self { terminal: terminal.clone(), request, key_member: String::new(), rows: BTreeMap::new() }
    }

    /// Sends the next request, and stores nothing.
    pub(crate) async fn send_request(&self, site: &Site) -> Reply {
        site.call(self.terminal.post_json(CATALOG_PATH, &self.request)).await
    }

    pub(crate) async fn fetch_page(&mut self, site: &Site) -> CatalogPage {
        let page: CatalogPage = self.send_request(site).await.json();
        if let Some(layout) = &page.full_copy {
            (self.key_member, self.rows) = (layout.key.clone(), BTreeMap::new());
        }
        for row in &page.rows {
            let row: Value = serde_json::from_str(row.get()).unwrap();
            let key = &row[&self.key_member];
            self.rows.insert(key.as_str().map_or_else(|| key.to_string(), str::to_owned), row);
        }
        self.rows.retain(|key, _| !page.deleted_keys.contains(key));
        self.request.position = Some(page.position.clone());
        page
    }

    /// Fetches a page, which must complete a version.
    pub(crate) async fn refresh(&mut self, site: &Site) -> CatalogPage {
        let page = self.fetch_page(site).await;
        assert!(page.version.is_some(), "the changes took more than one page");
        page
    }

    pub(crate) fn list_keys(&self) -> Vec<&str> {
        self.rows.keys().map(String::as_str).collect()
    }
}

/// The `appliedSeqs` of a last page.
pub(crate) fn list_applied_seqs(page: &CatalogPage) -> Vec<(i64, i64)> {
    page.version.as_ref().unwrap().applied_seqs.iter().map(|range| (range.from, range.to)).collect()
}

impl Site {
    /// Returns an empty copy.
    pub(crate) async fn grant_catalog(&self, terminal: &Terminal, catalog: &str, conditions: &[&str]) -> CatalogCopy {
        let filter = RowFilter::parse(conditions).unwrap();
        self.receiver.grant_catalog(&terminal.sender.terminal_id, catalog, &filter).await.unwrap();
        CatalogCopy::new(terminal, catalog)
    }

    /// Imports into the catalog `customers`, whose key is `code`.
    pub(crate) async fn import_customers(
        &self,
        file: impl AsRef<[u8]>,
    ) -> stowline_server::Result<CatalogImportSummary> {
        let options = CatalogImportOptions { key_column: Some("code".into()), ..CatalogImportOptions::default() };
        self.receiver.import_catalog("customers", file.as_ref(), UTF_8, options).await
    }
}
