use std::{iter, thread};

use serde_json::{Value, json};
use stowline::{Catalog, Document, Filter, Options, Page, State, Stowline, Submission};
use stowline_tests::{get_states, list_documents, merge_json, parse_config, submit_all, wait_until};

use super::Backend;

/// A store whose config has only the `backend` section that `docs/existing-backends.md` asks for.
pub struct Terminal {
    stowline: Stowline,
}

impl Terminal {
    pub fn open(backend: &Backend) -> Self {
        Self::open_patched(backend, &json!({}))
    }

    pub fn open_patched(backend: &Backend, patch: &Value) -> Self {
        Self::open_with(backend, patch, Options::default().token("first-session"))
    }

    pub fn open_with(backend: &Backend, patch: &Value, options: Options) -> Self {
        let config = json!({
            "terminalId": "WH0007",
            "backend": {
                "url": format!("https://localhost:{}", backend.nginx.address.port()),
                "caFile": backend.get_path("server.pem"),
                "protocol": "rest",
                "idempotent": true,
                "probePath": "/actuator/health",
                "routes": { "stock.issue": "/api/outbound" },
                "reply": "ruoyi",
            },
        });
        let config = parse_config(&merge_json(config, patch));
        Self { stowline: Stowline::open(backend.get_path("store"), config, options).unwrap() }
    }

    /// Submits `orders` in one transaction, and returns their numbers.
    pub fn submit(&self, orders: impl IntoIterator<Item = Submission>) -> Vec<String> {
        submit_all(&self.stowline, orders)
    }

    /// Submits `orders`, waits until none is pending, and returns their numbers.
    #[track_caller]
    pub fn upload(&self, orders: impl IntoIterator<Item = Submission>) -> Vec<String> {
        let numbers = self.submit(orders);
        self.wait_until_settled();
        numbers
    }

    /// Polls, because `drain` would end the backoff that the tests exercise.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        wait_until(|| !self.get_states().into_iter().any(State::is_waiting));
    }

    #[track_caller]
    pub fn wait_until_request_fails(&self) {
        wait_until(|| self.stowline.summary().unwrap().last_failure.is_some());
    }

    pub fn get_catalog(&self, name: &str) -> Catalog {
        self.stowline.get_catalog(name, None).unwrap()
    }

    pub fn get_states(&self) -> Vec<State> {
        get_states(&self.stowline)
    }

    pub fn get_documents(&self) -> Vec<Document> {
        list_documents(&self.stowline)
    }

    /// The `data` member of the stored response of the document at `index`.
    #[track_caller]
    pub fn get_response_data(&self, index: usize) -> Value {
        serde_json::from_str::<Value>(self.get_documents()[index].reply.as_ref().unwrap()).unwrap()["data"].take()
    }

    #[track_caller]
    pub fn assert_reason_contains(&self, index: usize, expected: &str) {
        let reason = self.get_documents().remove(index).failure.expect("the document has no failure").reason;
        assert!(reason.contains(expected), "expected {expected:?} in {reason:?}");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{:?}", self.stowline.summary());
            for document in self.stowline.documents(&Filter::default(), Page::ALL).unwrap_or_default() {
                eprintln!("{document:?}");
            }
        }
    }
}

pub fn make_order(sku: &str, qty: u32) -> Submission {
    Submission::new("stock.issue", json!({ "sku": sku, "qty": qty }).to_string())
}

/// Orders for one bolt each.
pub fn make_valid_orders(count: usize) -> impl Iterator<Item = Submission> {
    iter::repeat_n(make_order("bolt", 1), count)
}

/// Four orders, of which all but the second are valid.
pub fn insert_among_valid_orders(second: Submission) -> impl Iterator<Item = Submission> {
    make_valid_orders(1).chain([second]).chain(make_valid_orders(2))
}

/// A config patch that sends the orders to the endpoint that is not idempotent and responds in GBK.
pub fn build_legacy_route_patch() -> Value {
    json!({ "backend": { "routes": { "stock.issue": { "path": "/api/legacy/outbound", "idempotent": false } } } })
}
