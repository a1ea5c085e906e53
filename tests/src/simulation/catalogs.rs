//! Refreshes of a catalog, interleaved with changes to its source, uploads, lost responses, kills and restores.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use stowline::{
    Catalog, RowPage, Submission,
    simulation::{CatalogRefresh, RefreshProgress},
};
use stowline_server::{RowFilter, Table, UTF_8};

use crate::{ListBackend, Reply, Request, VirtualTerminal, status_reply};

const STEP_COUNT: u32 = 150;
const ITEM_COUNT: u64 = 8;
const INITIAL_STOCK: i64 = 1000;

/// The terminal is granted the items with this name.
const GRANTED_NAME: &str = "granted";

/// How far the refresh in progress has got. The source and the queue can change between any two stages.
enum Stage {
    Idle,
    Sending(CatalogRefresh, Request),
    /// With the source's rows at the time of the response.
    Receiving(CatalogRefresh, Reply, Vec<Value>),
}

struct CatalogSimulator {
    rng: Rng,
    terminal: VirtualTerminal,
    catalog: Catalog,
    /// `None` if the source is the receiver.
    list: Option<ListBackend>,
    stage: Stage,
    /// What readers must see until the next refresh completes.
    visible_rows: Vec<Value>,
    issued_by_sku: BTreeMap<String, i64>,
    backup: Option<Vec<u8>>,
    are_faults_disabled: bool,
}

/// Panics at a violated invariant. Returns the number of refreshes that completed.
pub(super) fn run(seed: u64) -> u64 {
    let mut simulator = CatalogSimulator::new(seed);
    let mut refresh_count = 0;
    for _ in 0..STEP_COUNT {
        refresh_count += u64::from(simulator.take_random_step());
        simulator.check_invariants();
    }
    simulator.converge();
    refresh_count
}

impl CatalogSimulator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let build_rest_patch = |path: &str, cursor_at: Option<&str>| {
            json!({
                "backend": { "protocol": "rest", "idempotent": true, "reply": "ruoyi", "routes": { "note": "/notes" } },
                "catalogs": { "items": { "path": path, "cursorAt": cursor_at, "key": "id", "pageSize": 3 } },
            })
        };
        let patch = match rng.u8(..4) {
            0 => build_rest_patch("/items", None),
            1 => build_rest_patch("/items?after={cursor}&pageSize={size}", Some("/next")),
            _ => json!({ "catalogs": { "items": {} } }),
        };
        let terminal = VirtualTerminal::new(&patch);
        let simulator = Self {
            catalog: terminal.stowline.get_catalog("items", None).unwrap(),
            list: patch.get("backend").map(|_| ListBackend::generate(ITEM_COUNT, 0)),
            stage: Stage::Idle,
            visible_rows: Vec::new(),
            issued_by_sku: BTreeMap::new(),
            backup: None,
            are_faults_disabled: false,
            terminal,
            rng,
        };
        if simulator.list.is_none() {
            let rows: String =
                (0..ITEM_COUNT).map(|index| format!("S{index},{GRANTED_NAME},1,{INITIAL_STOCK}\n")).collect();
            simulator.import_items(&format!("sku,name,price,qty\n{rows}"));
            let filter = RowFilter::parse([format!("name={GRANTED_NAME}")]).unwrap();
            let terminal_id = simulator.terminal.stowline.config().terminal_id();
            simulator.terminal.receiver.call(async |it| it.grant_catalog(terminal_id, "items", &filter).await);
        }
        simulator
    }

    /// Returns true if a refresh has completed.
    fn take_random_step(&mut self) -> bool {
        match (self.rng.u8(..40), self.list.is_some()) {
            (0, _) => self.stage = Stage::Idle,
            (1..4, true) => self.change_list(),
            (1..4, false) => self.change_item(),
            (4..9, false) => self.issue_stock(),
            (9..13, false) => self.upload(),
            (13, false) if self.rng.bool() => self.back_up_or_restore(),
            _ => return self.advance_refresh(),
        }
        false
    }

    fn advance_refresh(&mut self) -> bool {
        let (mut refresh, progress) = match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Idle => {
                (CatalogRefresh::start(&self.terminal.stowline, "items").unwrap(), RefreshProgress::Continue)
            }
            Stage::Sending(mut refresh, request) => match refresh.store_page().unwrap() {
                Some(progress) => (refresh, progress),
                None => {
                    self.stage = Stage::Receiving(refresh, self.respond(&request), self.list_source_rows());
                    return false;
                }
            },
            Stage::Receiving(mut refresh, Reply::Http(response), source_rows) => {
                let progress = refresh.handle_response(response).unwrap();
                // A resumed pass over a list is published, and the refresh then continues with another.
                let is_list_published = self.list.is_some()
                    && progress == RefreshProgress::Continue
                    && self.catalog.get_status().unwrap().progress.is_none();
                if progress == RefreshProgress::Done || is_list_published {
                    // Only a receiver's pages add up to one instant.
                    self.visible_rows = if self.list.is_some() { self.list_copy_rows() } else { source_rows };
                }
                (refresh, progress)
            }
            Stage::Receiving(..) => return false,
        };
        if progress == RefreshProgress::Continue {
            let request = self.terminal.authorize(refresh.build_request().unwrap());
            self.stage = Stage::Sending(refresh, request);
        }
        progress == RefreshProgress::Done
    }

    fn respond(&mut self, request: &Request) -> Reply {
        let reply = self.list.as_ref().map_or_else(|| self.terminal.receiver.handle(request), |it| it.handle(request));
        match (self.rng.u8(..20), reply) {
            (_, reply) if self.are_faults_disabled => reply,
            (0, _) => Reply::Disconnect,
            (1, _) => status_reply(self.rng.u16(100..600), self.rng.choice(["", "{}", "[]", "<html>"]).unwrap()),
            (2, Reply::Http(response)) => {
                Reply::Http(response.map(|body| body[..self.rng.usize(..body.len())].to_vec()))
            }
            (_, reply) => reply,
        }
    }

    fn change_list(&mut self) {
        let (rows, id) = (&mut self.list.as_mut().unwrap().rows, self.rng.u64(1..=2 * ITEM_COUNT));
        if self.rng.bool() {
            rows.insert(id, ListBackend::build_row(id, self.rng.u64(..100)));
        } else {
            rows.remove(&id);
        }
    }

    fn change_item(&mut self) {
        let name = self.rng.choice([GRANTED_NAME, GRANTED_NAME, "secret"]).unwrap();
        let (index, price) = (self.rng.u64(..ITEM_COUNT), self.rng.u8(1..));
        self.import_items(&format!("sku,name,price\nS{index},{name},{price}\n"));
    }

    fn import_items(&self, csv: &str) {
        self.terminal.receiver.call(async |receiver| receiver.import(Table::Items, csv.as_bytes(), UTF_8).await);
    }

    fn issue_stock(&mut self) {
        let sku = format!("S{}", self.rng.u64(..ITEM_COUNT));
        let payload = json!({ "lines": [{ "sku": sku, "qty": 1 }] }).to_string();
        self.terminal.stowline.submit(Submission::new("stock.issue", payload)).unwrap();
        *self.issued_by_sku.entry(sku).or_default() += 1;
    }

    fn upload(&mut self) {
        let (seconds, is_response_lost) = (self.rng.u64(1..10), self.rng.bool());
        self.terminal.run_with(seconds, |request, receiver| {
            let reply = receiver.handle(request);
            if is_response_lost && !request.is_probe() { Reply::Disconnect } else { reply }
        });
    }

    fn back_up_or_restore(&mut self) {
        match self.backup.take() {
            Some(backup) => self.terminal.receiver.restore(&backup),
            None => self.backup = Some(self.terminal.receiver.backup()),
        }
    }

    fn converge(&mut self) {
        (self.stage, self.are_faults_disabled) = (Stage::Idle, true);
        if self.list.is_none() {
            self.terminal.uploader.request_sync().unwrap();
            self.terminal.run(3600);
        }
        self.terminal.run(1);
        assert!((0..200).any(|_| self.advance_refresh()), "no refresh completes: {:?}", self.catalog.get_status());
        assert_eq!(self.list_copy_rows(), self.list_source_rows(), "the copy differs from its source");
        self.check_invariants();
    }

    fn check_invariants(&self) {
        let rows = self.list_copy_rows();
        assert_eq!(rows, self.visible_rows, "readers see a version that the source never had");
        assert_eq!(self.catalog.get_status().unwrap().row_count, rows.len() as i64);
        if self.list.is_some() {
            return;
        }
        let unreflected = self.catalog.list_unreflected_documents("stock.issue").unwrap();
        for row in &rows {
            let sku = row[0].as_str().unwrap();
            let unreflected_count = unreflected.iter().filter(|it| it.payload.contains(&format!("\"{sku}\""))).count();
            assert_eq!(
                row[3].as_str().unwrap().parse::<i64>().unwrap() - unreflected_count as i64,
                INITIAL_STOCK - self.issued_by_sku.get(sku).unwrap_or(&0),
                "an issue of {sku} is counted twice, or not at all"
            );
        }
    }

    /// An item is the array of its cells.
    fn list_copy_rows(&self) -> Vec<Value> {
        let rows = self.catalog.list_rows(&RowPage::ALL).unwrap().into_iter().map(|row| row.parse().unwrap());
        let convert_item = |row: Value| json!([row["sku"], row["name"], row["price"], row["qty"]]);
        rows.map(|row| if self.list.is_some() { row } else { convert_item(row) }).collect()
    }

    fn list_source_rows(&self) -> Vec<Value> {
        if let Some(list) = &self.list {
            return list.rows.values().cloned().collect();
        }
        let csv = self.terminal.receiver.call(async |receiver| receiver.export(Table::Items).await);
        csv.lines().filter(|line| line.contains(GRANTED_NAME)).map(|line| line.split(',').collect()).collect()
    }
}
