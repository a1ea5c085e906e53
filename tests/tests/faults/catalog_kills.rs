//! `kill -9` at random moments of a catalog's refresh.

use std::{collections::HashSet, fs, process::Stdio, thread, time::Duration};

use serde_json::json;
use stowline::{Options, RowPage, Stowline};
use stowline_tests::*;

const ROW_COUNT: usize = 2000;

#[test]
fn random_kills_leave_one_whole_version_and_the_last_refresh_equals_the_source() {
    let directory = tempfile::tempdir().unwrap();
    let mut receiver = ReceiverProcess::start(directory.path());
    let cli = receiver.cli("WH0007", &json!({ "catalogs": { "parts": {} } }));
    let file = directory.path().join("parts.csv");
    let import = |receiver: &ReceiverProcess, generation: usize| {
        let padding = "x".repeat(190);
        let rows: String =
            (0..ROW_COUNT).map(|index| format!("S{index},{generation},{}\n", [&*padding; 4].join(","))).collect();
        fs::write(&file, format!("sku,generation,a,b,c,d\n{rows}")).unwrap();
        receiver.run(&["import-catalog", "parts", file.to_str().unwrap(), "--key", "sku"]);
    };
    import(&receiver, 0);
    receiver.run(&["grant-catalog", "WH0007", "parts"]);
    let config = parse_config(&fs::read_to_string(&cli.config).unwrap().parse().unwrap());
    let reader = Stowline::open(&cli.store, config, Options::default().without_uploader()).unwrap();
    let catalog = reader.get_catalog("parts", None).unwrap();
    let list_generations = || {
        let rows = catalog.list_rows(&RowPage::ALL).unwrap();
        assert!([0, ROW_COUNT].contains(&rows.len()), "{} rows", rows.len());
        let read_generation = |row: &String| row.parse::<serde_json::Value>().unwrap()["generation"].take();
        rows.iter().map(read_generation).collect::<HashSet<_>>()
    };

    let (mut rng, mut generation, mut max_delay_us) = (fastrand::Rng::with_seed(7), 0, 200_000);
    for _ in 0..crate::get_iteration_count(16, 400) {
        let process = ChildGuard::spawn(cli.command("catalog refresh").stdout(Stdio::null()).stderr(Stdio::null()));
        thread::sleep(Duration::from_micros(rng.u64(..max_delay_us)));
        if rng.u8(..4) == 0 {
            receiver.kill_and_restart();
        }
        drop(process);
        let generations = list_generations();
        assert!(generations.len() <= 1, "{generations:?}");
        // About half of the refreshes are to be killed before their end, however fast the machine is.
        if generations.contains(&json!(generation.to_string())) {
            (generation, max_delay_us) = (generation + 1, max_delay_us * 3 / 4);
            import(&receiver, generation);
        } else {
            max_delay_us = max_delay_us * 4 / 3;
        }
    }

    cli.run("catalog refresh", "").assert_success();
    assert_eq!(list_generations(), HashSet::from([json!(generation.to_string())]));
}
