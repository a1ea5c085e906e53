//! A deterministic simulation of terminals, their backend and their operators, on virtual time and from one seed.
//!
//! The engine, the store and the receiver are the real ones; only time, randomness and the network are replaced. A run
//! first injects faults, then disables them and requires convergence. The `invariants` module reads only the submitted
//! documents and public state, and shares no code with the engine.

mod backend;
mod catalogs;
mod dependencies;
mod invariants;
mod network;
mod operators;
mod scenario;
mod simulator;
mod terminal;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// One seed in this many also runs the simulation of a catalog.
const CATALOG_SEED_INTERVAL: u64 = 4;

/// The counters of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub documents: u64,
    /// Documents with an attachment or a parent.
    pub dependencies: u64,
    pub readings: u64,
    /// Completed refreshes of a catalog.
    pub refreshes: u64,
    pub requests: u64,
    pub faults: u64,
    /// A hash of every request and its time. It differs if a run does not replay exactly.
    pub trace: u64,
}

/// Runs `seed`. The error names the violated invariant and the command that replays the run.
pub fn run(seed: u64) -> Result<Totals, String> {
    let simulate = || Totals {
        refreshes: if seed.is_multiple_of(CATALOG_SEED_INTERVAL) { catalogs::run(seed) } else { 0 },
        ..simulator::Simulator::new(seed).run()
    };
    catch_unwind(AssertUnwindSafe(simulate)).map_err(|panic| {
        let cause =
            panic.downcast_ref::<String>().map_or_else(|| panic.downcast_ref::<&str>().copied(), |text| Some(text));
        let scenario = scenario::Scenario::generate(&mut fastrand::Rng::with_seed(seed));
        format!(
            "seed {seed}: {}\n{scenario:?}\nreplay it with `cargo xtask simulate --from {seed} --seeds 1`",
            cause.unwrap_or("a panic")
        )
    })
}
