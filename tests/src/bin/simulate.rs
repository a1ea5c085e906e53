//! Runs the simulation over a range of seeds: `simulate FIRST COUNT`.

use std::{
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Instant,
};

use stowline_tests::simulation::{self, Totals};

fn main() -> ExitCode {
    let args: Vec<u64> = std::env::args().skip(1).map(|number| number.parse().unwrap()).collect();
    let (next_seed, end_seed, start_time) = (AtomicU64::new(args[0]), args[0] + args[1], Instant::now());
    let worker = || {
        let seeds =
            std::iter::repeat_with(|| next_seed.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end_seed);
        seeds.map(|seed| simulation::run(seed).inspect_err(|failure| println!("{failure}"))).collect::<Vec<_>>()
    };
    let runs: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let sum = |count: fn(&Totals) -> u64| runs.iter().flatten().map(count).sum::<u64>();
    println!(
        "{} documents ({} with dependencies), {} readings, {} refreshes, {} requests and {} faults in {:.0?}",
        sum(|run| run.documents),
        sum(|run| run.dependencies),
        sum(|run| run.readings),
        sum(|run| run.refreshes),
        sum(|run| run.requests),
        sum(|run| run.faults),
        start_time.elapsed()
    );
    let failed_count = runs.iter().filter(|run| run.is_err()).count();
    println!("{} passed, {failed_count} failed", runs.len() - failed_count);
    ExitCode::from(u8::from(failed_count > 0))
}
