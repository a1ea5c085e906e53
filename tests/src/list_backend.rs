//! A model of an existing backend's list, in the style of RuoYi.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use crate::{Reply, Request, json_reply};

/// Rows by `id`. It pages by `pageNum` or by the cursor `after`, and repeats its last page.
#[derive(Clone, Default)]
pub struct ListBackend {
    pub rows: BTreeMap<u64, Value>,
}

impl ListBackend {
    /// The rows 1 to `row_count`, each with the member `generation`.
    pub fn generate(row_count: u64, generation: u64) -> Self {
        Self { rows: (1..=row_count).map(|id| (id, Self::build_row(id, generation))).collect() }
    }

    pub fn build_row(id: u64, generation: u64) -> Value {
        json!({ "id": id, "name": format!("item {id}"), "barcode": format!("69{id:011}"), "generation": generation })
    }

    /// The text of each row, by key.
    pub fn list_rows(&self) -> Vec<String> {
        self.rows.values().map(Value::to_string).collect()
    }

    pub fn handle(&self, request: &Request) -> Reply {
        let query = request.0.uri().query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let query: HashMap<_, usize> = query.filter_map(|(name, value)| Some((name, value.parse().ok()?))).collect();
        let page_size = query.get("pageSize").copied().unwrap_or(usize::MAX);
        let page_index = query.get("pageNum").map_or(0, |number| number.saturating_sub(1));
        let last_page_index = self.rows.len().saturating_sub(1) / page_size;
        let rows = self.rows.range(query.get("after").map_or(0, |id| *id as u64 + 1)..).map(|(_, row)| row);
        let rows: Vec<_> = rows.skip(page_index.min(last_page_index) * page_size).take(page_size).collect();
        let next = rows.last().filter(|_| rows.len() == page_size).map(|row| &row["id"]);
        json_reply(json!({ "code": 200, "total": self.rows.len(), "rows": rows, "next": next }))
    }
}
