//! Long-running verification: the simulation, the soak, and the sabotage check that the tests detect defects.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::{Profile, Project, WORKSPACE_ARGS, clean_of_cargo, jvm};

const SIMULATION: &str = "simulation::run_with_first_seeds";

/// Each of the core's fault points, which breaks a promise, and the tests that must then fail.
const FAULT_POINTS: [(&str, &str); 10] = [
    ("skip_sync", "power_loss::"),
    ("prune_unsynced", SIMULATION),
    ("trust_http_200", SIMULATION),
    ("resend_unknown_outcome", SIMULATION),
    ("restart_serial", SIMULATION),
    ("ignore_order_keys", SIMULATION),
    ("count_outages", "isolation::requests_interrupted_by_outage"),
    ("reserialize_payload", SIMULATION),
    ("omit_gaps", "streams::append_to_full_ring"),
    ("ignore_restored_receiver", SIMULATION),
];

pub(crate) fn simulate(project: &Project, from: u64, seeds: u64) -> Result<()> {
    let run =
        project.cargo().args(["run", "--locked", "--release", "--package", "stowline-tests", "--bin", "simulate"]);
    Ok(run.args([from, seeds].map(|number| number.to_string())).run()?)
}

pub(crate) fn soak(project: &Project) -> Result<()> {
    project.build(Profile::Release)?;
    project.sh.set_var("STOWLINE_SOAK", "1");
    // A thousand terminals in one process need a dozen descriptors each.
    let test = "cargo test --locked --release --package stowline-tests --test faults -- --nocapture --test-threads 2";
    let script = format!("ulimit -n \"$(ulimit -Hn)\" && {test}");
    clean_of_cargo(cmd!(project.sh, "sh -c {script}")).run()?;
    let leaks = ["-pl", "tests/jvm", "-am", "test", "-Dtest=LeakTest", "-Dsurefire.failIfNoSpecifiedTests=false"];
    Ok(jvm::maven(project, Profile::Release)?.args(leaks).run()?)
}

/// Builds the tests once with the core's fault points, and enables each in turn.
pub(crate) fn sabotage(project: &Project) -> Result<()> {
    let cargo = |command: &str| project.cargo().args([command, "--quiet"]).args(WORKSPACE_ARGS).quiet();
    let tests = || cargo("test").args(["--test", "faults", "--test", "suite"]);
    cargo("build").args(["--lib", "--bins", "--tests"]).run()?;
    let passes = |filter: &str, fault: &str| {
        tests().arg(filter).env("STOWLINE_FAULT", fault).ignore_stdout().ignore_stderr().run().is_ok()
    };
    for filter in BTreeSet::from(FAULT_POINTS.map(|(_, filter)| filter)) {
        ensure!(passes(filter, ""), "{filter} fails with no fault enabled");
    }
    let mut missed_faults = Vec::new();
    for (fault, filter) in FAULT_POINTS {
        let is_missed = passes(filter, fault);
        println!("{fault}: {} by {filter}", if is_missed { "MISSED" } else { "caught" });
        missed_faults.extend(is_missed.then_some(fault));
    }
    ensure!(missed_faults.is_empty(), "the tests missed: {}", missed_faults.join(", "));
    Ok(())
}
