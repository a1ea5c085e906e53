//! Fault injection tests: simulated faults, and real faults on files and processes.
//!
//! `STOWLINE_SOAK=1` runs each at its full size.

mod catalog_kills;
mod corruption;
mod fleet;
mod full_disk;
mod fuzz;
mod kills;
mod limits;
mod power_loss;
mod simulation;
mod statuses;

/// Returns `full` if `STOWLINE_SOAK` is set, and otherwise `quick`.
fn get_iteration_count(quick: usize, full: usize) -> usize {
    if std::env::var_os("STOWLINE_SOAK").is_some() { full } else { quick }
}
