//! Tests each catalog's config, by downloading the catalog.

use std::time::Duration;

use super::{
    CheckPlan, CheckResult, Clause, Conclusion,
    test_client::{TestClient, Token},
};
use crate::{
    api::{Catalog, Stowline},
    config::{CatalogConfig, Paging},
    encoding::catalog_terms::{ABSENT_TERM, extract_terms, find_key},
    model::{IndexedFields, PagePosition, Result, RowPage, Submission},
    protocol::catalog::{RestQuery, decode_rest_page, encode_rest_request},
};

const REFRESH_TIMEOUT: Duration = Duration::from_mins(10);

/// A field that none of this many rows has is reported.
const SAMPLE_ROW_COUNT: u32 = 10_000;

impl Stowline {
    /// Downloads each catalog, with `operator`'s credentials, and reports whether its config fits the backend.
    pub async fn check_catalogs(&self, operator: Option<&str>) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for (name, config) in &self.config().catalogs {
            let (conclusion, finding) = if config.is_per_operator && operator.is_none() {
                (Conclusion::Unproven, "it has perOperator, so name an operator".to_owned())
            } else {
                let catalog = self.get_catalog(name, operator)?;
                match check_catalog(&catalog).await? {
                    (Conclusion::Kept, _) if self.has_earlier_page(&catalog, config, operator).await? => (
                        Conclusion::Broken,
                        "the page before the first has other rows: set \"firstPage\": 0".to_owned(),
                    ),
                    finding => finding,
                }
            };
            results.push(CheckResult {
                clause: Clause::Catalog,
                conclusion,
                explanation: format!("{name}: {finding}."),
            });
        }
        Ok(results)
    }

    /// Without a total, only a request for page 0 shows that the list starts there.
    async fn has_earlier_page(
        &self,
        catalog: &Catalog,
        config: &CatalogConfig,
        operator: Option<&str>,
    ) -> Result<bool> {
        let Some(source) = config.rest.as_ref().filter(|it| it.paging == Paging::Numbered && it.first_page > 0) else {
            return Ok(false);
        };
        let position = PagePosition { page_count: -1, ..PagePosition::default() };
        let query = RestQuery { position: &position, changed_since: None, etag: None };
        let request = encode_rest_request(self.config(), source, &query);
        let valid = Submission { operator: operator.map(str::to_owned), ..Submission::default() };
        let client = TestClient::new(self.context.clone(), CheckPlan { valid, ..CheckPlan::default() });
        let sending = async move { Ok(client.send_request(request, Token::Valid).await.ok()) };
        let response = self.storage_thread.run_task(sending).await?;
        let rows = response.as_ref().and_then(|it| decode_rest_page(source, it).ok()).map(|page| page.rows);
        let first_key = rows.unwrap_or_default().first().and_then(|row| find_key(row.get_source(), &source.key));
        first_key.map_or(Ok(false), |key| Ok(catalog.get_row(&key)?.is_none()))
    }
}

async fn check_catalog(catalog: &Catalog) -> Result<(Conclusion, String)> {
    // The second refresh asks for changes, which is another request.
    for step in ["the download", "the request for changes"] {
        if let Some(failure) = catalog.refresh(REFRESH_TIMEOUT).await?.failure {
            return Ok((Conclusion::Broken, format!("{step} failed: {}", failure.reason)));
        }
    }
    let rows = catalog.list_rows(&RowPage { limit: SAMPLE_ROW_COUNT, ..RowPage::ALL })?;
    let Some(version) = catalog.open_file()?.read_state()?.version.filter(|_| !rows.is_empty()) else {
        return Ok((Conclusion::Unproven, "it has no rows".to_owned()));
    };
    let IndexedFields { key, index, search } = &version.index.fields;
    for field in index.iter().chain(search.iter().flatten()) {
        let fields = IndexedFields { key: key.clone(), index: vec![field.clone()], search: Some(Vec::new()) };
        let mut entries = rows.iter().filter_map(|row| extract_terms(row, &fields)).flat_map(|terms| terms.entries);
        if !version.origin.announced_index.contains(field) && entries.all(|entry| *entry.term == *ABSENT_TERM) {
            let finding = format!("none of {} rows has a value in {field:?}: check `index` and `search`", rows.len());
            return Ok((Conclusion::Broken, finding));
        }
    }
    Ok((Conclusion::Kept, format!("{} rows, each with its own key", version.index.row_count)))
}
