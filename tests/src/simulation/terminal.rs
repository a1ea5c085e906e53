//! One simulated device: its store, its uploader and its fault history.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};
use stowline::{
    CredentialsRequest, Filter, Options, Page, Reading, State, Stowline,
    simulation::{self, Outcome, PlannedRequest, Uploader},
};

use super::network::NetworkCondition;
use crate::{TestClock, copy_store_directory, merge_json, parse_config, request_decoder::RequestDecoder};

pub(super) struct Terminal {
    pub id: String,
    pub token: String,
    pub clock: TestClock,
    pub skew_ms: i64,
    pub now: Duration,
    pub network_condition: NetworkCondition,
    /// The operator whose sign-in has expired.
    pub expired_operator: Option<String>,
    /// Incremented when the store is wiped or restored. Order is guaranteed only within one generation.
    pub store_generation: u32,
    /// The readings of this installation, by sequence from 1.
    pub readings: Vec<Reading>,
    pub was_restored: bool,
    /// The terminal may reissue a number: it was restored or reinstalled while its clock was behind its serial.
    pub may_reissue: bool,
    pub requests_in_flight: HashMap<u64, (PlannedRequest, Outcome, Duration)>,
    pub decoder: RequestDecoder,
    /// The time for which a wake-up is scheduled.
    pub wake_time: Option<Duration>,
    pub app: Option<App>,
    directory: PathBuf,
    config: Value,
}

pub(super) struct App {
    pub uploader: Uploader,
    pub stowline: Stowline,
}

impl Terminal {
    pub(super) fn new(id: String, token: String, root: &Path, shared_config: &Value) -> Self {
        Self {
            directory: root.join(&id),
            config: merge_json(shared_config.clone(), &json!({ "terminalId": id })),
            id,
            token,
            clock: TestClock::default(),
            skew_ms: 0,
            now: Duration::ZERO,
            network_condition: NetworkCondition::Healthy,
            expired_operator: None,
            store_generation: 0,
            readings: Vec::new(),
            was_restored: false,
            may_reissue: false,
            requests_in_flight: HashMap::new(),
            decoder: RequestDecoder::default(),
            wake_time: None,
            app: None,
        }
    }

    pub(super) fn stowline(&self) -> &Stowline {
        &self.app.as_ref().unwrap().stowline
    }

    pub(super) fn get_directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn uploader(&mut self) -> &mut Uploader {
        &mut self.app.as_mut().unwrap().uploader
    }

    pub(super) fn get_states_by_payload(&self) -> HashMap<String, State> {
        let documents = self.stowline().documents(&Filter::default(), Page::ALL).unwrap();
        documents.iter().map(|it| (self.stowline().payload(&it.doc_no).unwrap().unwrap(), it.state)).collect()
    }

    /// Kills the app if it is running, calls `modify_store` on the store directory, and starts the app.
    pub(super) fn restart(&mut self, seed: u64, modify_store: impl FnOnce(&Path)) {
        self.app = None;
        self.requests_in_flight.clear();
        modify_store(&self.directory);
        // The simulator supplies the headers itself. Registering a callback only enables per-operator credentials.
        let by_operator = |_: CredentialsRequest| std::future::ready(Ok(Vec::new()));
        let options =
            simulation::configure(Options::default().clock(self.clock.clone()).credentials(by_operator), seed);
        let stowline = Stowline::open(&self.directory, parse_config(&self.config), options).unwrap();
        self.app = Some(App { uploader: Uploader::attach(&stowline, seed, self.now).unwrap(), stowline });
    }

    pub(super) fn reinstall(&mut self, seed: u64) {
        self.restart(seed, |directory| {
            fs::remove_dir_all(directory).unwrap();
            _ = fs::remove_dir_all(directory.with_extension("copy"));
        });
        self.readings.clear();
    }

    /// Backs up the store if there is no backup, and otherwise restores it. Returns true after a restore.
    pub(super) fn back_up_or_restore(&mut self, seed: u64) -> bool {
        let copy = self.directory.with_extension("copy");
        let is_restore = copy.exists();
        self.restart(seed, |directory| {
            if is_restore {
                fs::remove_dir_all(directory).unwrap();
                fs::rename(&copy, directory).unwrap();
            } else {
                copy_store_directory(directory, &copy);
            }
        });
        self.was_restored |= is_restore;
        is_restore
    }
}
