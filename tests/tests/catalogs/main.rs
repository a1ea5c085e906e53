//! Catalogs, end to end.

mod command_line;
mod paging;
mod queries;
mod receiver;
mod scheduling;
mod storage;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use stowline::{Catalog, CatalogStatus, Options, RowPage, Stowline};
use stowline_tests::*;

/// An existing backend with the catalog `items`, which accepts every document.
struct RestSite {
    server: MockHttpServer,
    list: Arc<Mutex<ListBackend>>,
    directory: tempfile::TempDir,
}

impl RestSite {
    fn new(list: ListBackend) -> Self {
        let server = MockHttpServer::start(|_| Reply::Disconnect);
        let site = Self { server, list: Arc::new(Mutex::new(list)), directory: create_tmpfs_directory() };
        site.stop_intercepting();
        site
    }

    /// Routes each request for the list to `handler`.
    fn intercept(&self, handler: impl Fn(&Request, &Mutex<ListBackend>) -> Reply + Send + Sync + 'static) {
        let list = self.list.clone();
        self.server.set_handler(move |request| {
            if is_list_request(request) { handler(request, &list) } else { json_reply(json!({ "code": 200 })) }
        });
    }

    fn stop_intercepting(&self) {
        self.intercept(|request, list| list.lock().handle(request));
    }

    /// The queries of the requests for the list, from the one at `start_index` on.
    fn list_queries(&self, start_index: usize) -> Vec<String> {
        let requests = self.server.requests().into_iter().filter(is_list_request).skip(start_index);
        requests.map(|request| request.0.uri().query().unwrap_or_default().to_owned()).collect()
    }

    fn get_store_path(&self) -> PathBuf {
        self.directory.path().join("store")
    }

    /// `patch` is merged into the catalog's settings.
    fn build_config(&self, patch: &Value) -> Value {
        let items = json!({ "path": "/items", "key": "id", "index": ["barcode"], "pageSize": 10 });
        json!({
            "terminalId": "WH0007",
            "backend": {
                "url": self.server.url(), "protocol": "rest", "idempotent": true, "reply": "ruoyi",
                "routes": { "note": "/notes" },
            },
            "catalogs": { "items": merge_json(items, patch) },
        })
    }

    /// Opens the store, which refreshes only on request.
    fn open(&self, patch: &Value) -> (Stowline, Catalog) {
        self.open_with(patch, Options::default().without_automatic_refresh())
    }

    fn open_with(&self, patch: &Value, options: Options) -> (Stowline, Catalog) {
        let stowline = Stowline::open(self.get_store_path(), parse_config(&self.build_config(patch)), options).unwrap();
        let catalog = stowline.get_catalog("items", None).unwrap();
        (stowline, catalog)
    }

    #[track_caller]
    fn assert_copy_equals_list(&self, catalog: &Catalog) {
        assert_eq!(list_all_rows(catalog), self.list.lock().list_rows());
    }
}

fn is_list_request(request: &Request) -> bool {
    request.path().starts_with("/items")
}

fn is_page(request: &Request, page_number: u32) -> bool {
    request.path().contains(&format!("pageNum={page_number}&"))
}

fn try_refresh(catalog: &Catalog) -> CatalogStatus {
    pollster::block_on(catalog.refresh(TEST_TIMEOUT)).unwrap()
}

#[track_caller]
fn refresh(catalog: &Catalog) -> CatalogStatus {
    let status = try_refresh(catalog);
    assert_eq!(status.failure, None);
    status
}

fn list_all_rows(catalog: &Catalog) -> Vec<String> {
    catalog.list_rows(&RowPage::ALL).unwrap()
}
