//! A power loss at every write of a migration, a submit, a verdict, a prune and a checkpoint.
//!
//! The real program runs under strace. Its system calls are replayed on a disk model, and after each call the store is
//! opened from the crash images that a power loss could leave.

mod deferred_commits;
mod disk;
mod encryption;

use std::{
    collections::HashSet,
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use disk::{DiskModel, PowerLoss, unescape};
use serde_json::{Value, json};
use stowline::{
    DocNo, Options, State, Stowline,
    simulation::{Uploader, disable_copy_detection},
};
use stowline_tests::*;

const TRACED_SYSCALLS: &str =
    "trace=?open,openat,write,pwrite64,ftruncate,fsync,fdatasync,?unlink,unlinkat,?rename,?renameat,renameat2,writev";

/// Runs the program under strace, waiting for one output line after each line of `input`, and returns the trace.
fn trace_syscalls(cli: &Cli, args: &str, input: &[String]) -> String {
    let mut child = spawn_traced(cli, args, &[]);
    let mut output_lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for line in input {
        writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
        output_lines.next().unwrap().unwrap();
    }
    assert!(child.wait().unwrap().success());
    read_trace(cli)
}

fn spawn_traced(cli: &Cli, args: &str, strace_options: &[&str]) -> Child {
    let (program, mut strace) = (cli.command(args), Command::new("strace"));
    strace.args(["-f", "-qq", "-z", "-y", "-xx", "-s", "1000000", "-e", TRACED_SYSCALLS, "-e", "signal=none"]);
    strace.args(strace_options).arg("-o").arg(cli.config.with_extension("trace"));
    strace.arg(program.get_program()).args(program.get_args()).env("STOWLINE_TOKEN", &cli.token).env("TZ", "UTC");
    strace.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

fn read_trace(cli: &Cli) -> String {
    fs::read_to_string(cli.config.with_extension("trace")).unwrap()
}

fn get_written_bytes(line: &str) -> Vec<u8> {
    line.split('"').nth(1).map(unescape).unwrap_or_default()
}

/// The number in a receipt that this system call prints.
fn parse_receipt(line: &str) -> Option<DocNo> {
    let bytes = line.contains(" write(1<").then(|| get_written_bytes(line))?;
    serde_json::from_slice::<Value>(&bytes).ok()?["docNo"].as_str()?.parse().ok()
}

/// The receipts and requests that the process had emitted before the power loss.
#[derive(Default)]
struct ObservedOutput {
    receipts: Vec<DocNo>,
    /// The number of documents sent, at one per request.
    sent_count: usize,
}

fn assert_store_consistent(stowline: &Stowline, observed: &ObservedOutput, payloads: &[String]) {
    assert_eq!(stowline.summary().unwrap().warnings, []);
    for (index, doc_no) in observed.receipts.iter().enumerate() {
        let document = stowline.document(doc_no).unwrap();
        let is_unsent = document.as_ref().is_some_and(|it| it.state == State::Pending && !it.in_doubt);
        assert!(
            index + 1 >= observed.sent_count
                || !is_unsent && document.as_ref().is_none_or(|it| it.state == State::Synced),
            "a verdict was lost"
        );
        assert!(index + 1 != observed.sent_count || !is_unsent, "{doc_no} was sent, but is stored as unsent");
        match document {
            Some(_) => assert_eq!(stowline.payload(doc_no).unwrap().as_ref(), Some(&payloads[index])),
            None => assert!(index < observed.sent_count, "the receipt for {doc_no} did not survive"),
        }
    }
    let next = stowline.submit(make_note(0)).unwrap();
    assert!(
        observed.receipts.iter().all(|it| it.day() != next.doc_no.day() || *it < next.doc_no),
        "{} was issued twice",
        next.doc_no
    );
}

#[test]
fn power_loss_at_any_write_keeps_receipts_and_reissues_no_number() {
    let Some(_) = find_tool("strace") else { return };
    let site = TestSite::default();
    // A small `maxBytes` limits the WAL size, so the WAL is checkpointed and overwritten during the run.
    let patch = json!({ "offline": { "maxRecords": 4 }, "queue": { "batchSize": 1 }, "streams": { "gas": { "maxBytes": 500_000 } } });
    let (cli, count) = (site.cli(&patch), crate::get_iteration_count(14, 60));
    let payloads: Vec<_> = (0..count).map(|n| make_large_note(n, 100 + n % 3 * 1400).payload).collect();
    let (first, second) = payloads.split_at(count - 3);
    // The clock is frozen, so that number uniqueness depends on the store alone.
    let clock = TestClock::default();
    clock.set_ms(chrono::Utc::now().timestamp_millis());
    let mut disk = DiskModel::new(&cli.store);
    let submit = "submit --kind note --lines";
    let calls =
        [trace_syscalls(&cli, submit, first), trace_syscalls(&cli, "sync", &[]), trace_syscalls(&cli, submit, second)]
            .concat();

    let (mut observed, mut rng) = (ObservedOutput::default(), fastrand::Rng::with_seed(7));
    let (images, mut image_count, mut syscall_names) = (create_tmpfs_directory(), 0, HashSet::new());
    let config = parse_config(&site.config(&patch));
    for line in calls.lines() {
        if let Some(doc_no) = parse_receipt(line) {
            observed.receipts.push(doc_no);
        } else if get_written_bytes(line).starts_with(b"POST /v1/documents") {
            observed.sent_count += 1;
        } else if !disk.apply(line) {
            continue;
        }
        syscall_names.insert(line.split([' ', '(']).filter(|word| !word.is_empty()).nth(1).unwrap());
        for power_loss in [PowerLoss::DropUnsynced, PowerLoss::TornWrites, PowerLoss::TornWrites, PowerLoss::TornWrites]
        {
            let image = images.path().join("store");
            disk.write_crash_image(power_loss, &image, &mut rng);
            let options = disable_copy_detection(Options::default().without_uploader().clock(clock.clone()));
            assert_store_consistent(&Stowline::open(&image, config.clone(), options).unwrap(), &observed, &payloads);
            fs::remove_dir_all(image).unwrap();
            image_count += 1;
        }
    }
    assert_eq!((observed.receipts.len(), observed.sent_count), (count, count - 3));
    assert!(image_count > 1000 && syscall_names.len() >= 5, "{image_count} crash images at {syscall_names:?}");
    println!("{image_count} crash images");
}

#[test]
fn power_loss_after_a_kill_at_any_sync_keeps_the_receipt_of_a_repeated_submit() {
    let Some(_) = find_tool("strace") else { return };
    let (site, submit) = (TestSite::default(), "submit --kind note --key form-1");
    let (cli, config) = (site.cli(&json!({})), parse_config(&site.config(&json!({}))));
    let mut repeat_count = 0;
    for sync_index in 1..=4 {
        _ = fs::remove_dir_all(&cli.store);
        cli.run("submit --kind note", "{}").assert_success();
        let (mut disk, mut calls) = (DiskModel::new(&cli.store), String::new());
        for options in [&["-e", &format!("inject=fsync,fdatasync:signal=KILL:when={sync_index}")][..], &[]] {
            let mut child = spawn_traced(&cli, submit, options);
            write!(child.stdin.take().unwrap(), "{{}}").unwrap();
            child.wait_with_output().unwrap();
            calls += &read_trace(&cli);
        }
        let receipt_line = calls.lines().find(|line| parse_receipt(line).is_some()).unwrap();
        calls.lines().take_while(|line| *line != receipt_line).for_each(|line| _ = disk.apply(line));
        repeat_count +=
            usize::from(serde_json::from_slice::<Value>(&get_written_bytes(receipt_line)).unwrap()["repeat"] == true);

        let images = create_tmpfs_directory();
        let image = images.path().join("store");
        disk.write_crash_image(PowerLoss::DropUnsynced, &image, &mut fastrand::Rng::with_seed(7));
        let options = disable_copy_detection(Options::default().without_uploader());
        let stowline = Stowline::open(&image, config.clone(), options).unwrap();
        assert!(stowline.document(&parse_receipt(receipt_line).unwrap()).unwrap().is_some(), "sync {sync_index}");
    }
    assert!(repeat_count > 0, "no kill came between the write of the commit and its sync");
}

#[test]
fn power_loss_at_any_write_of_format_1_migration_keeps_contents() {
    let Some(_) = find_tool("strace") else { return };
    let site = TestSite::default();
    let (cli, config) = (site.cli(&json!({})), parse_config(&site.config(&json!({}))));
    let read_contents = |directory: &Path| {
        let options = disable_copy_detection(Options::default().without_uploader());
        let stowline = Stowline::open(directory, config.clone(), options).unwrap();
        let documents = list_documents(&stowline);
        let payloads: Vec<_> = documents.iter().map(|document| stowline.payload(&document.doc_no).unwrap()).collect();
        let readings: Vec<_> = stowline.streams().unwrap().iter().map(|it| (it.last_seq, it.ring.stored)).collect();
        (documents, payloads, readings, stowline.acts(None).unwrap(), stowline.summary().unwrap().warnings)
    };
    copy_store_directory(Path::new(FORMAT_1_STORE), &cli.store);
    let mut disk = DiskModel::new(&cli.store);
    let calls = trace_syscalls(&cli, "status", &[]);
    let expected = read_contents(&cli.store);
    assert!(expected.0.len() > 10);

    let (images, mut rng, mut image_count) = (create_tmpfs_directory(), fastrand::Rng::with_seed(7), 0);
    for line in calls.lines() {
        if !disk.apply(line) {
            continue;
        }
        let image = images.path().join("store");
        disk.write_crash_image(rng.choice([PowerLoss::DropUnsynced, PowerLoss::TornWrites]).unwrap(), &image, &mut rng);
        assert_eq!(read_contents(&image), expected, "after {line:.80}");
        fs::remove_dir_all(image).unwrap();
        image_count += 1;
    }
    assert!(image_count > 100, "{image_count} crash images");
}

#[test]
fn power_loss_at_any_write_keeps_attachments_and_references() {
    let Some(_) = find_tool("strace") else { return };
    let (site, patch) = (TestSite::default(), json!({ "attachments": { "maxKeptBytes": 0 } }));
    let (cli, config, content) = (site.cli(&patch), parse_config(&site.config(&patch)), "0123456789".repeat(300));
    fs::write(site.path("photo"), &content).unwrap();
    fs::write(site.path("payload"), "{}").unwrap();
    let mut disk = DiskModel::new(&cli.store);
    let submit = format!(
        "submit --kind note --attach photo={} {}",
        site.path("photo").display(),
        site.path("payload").display()
    );
    let mut calls = trace_syscalls(&cli, &submit, &[]);
    let parent = calls.lines().find_map(parse_receipt).unwrap();
    calls += &(trace_syscalls(&cli, &format!("{submit} --after {parent}"), &[]) + &trace_syscalls(&cli, "sync", &[]));

    let (images, mut rng) = (create_tmpfs_directory(), fastrand::Rng::with_seed(7));
    let (mut receipts, mut chunk_count, mut states) = (Vec::new(), 0, HashSet::new());
    for line in calls.lines() {
        receipts.extend(parse_receipt(line));
        chunk_count += usize::from(get_written_bytes(line).starts_with(b"POST /v1/attachments/"));
        if !disk.apply(line) && parse_receipt(line).is_none() {
            continue;
        }
        let (image, copy) = (images.path().join("store"), images.path().join("copy"));
        disk.write_crash_image(rng.choice([PowerLoss::DropUnsynced, PowerLoss::TornWrites]).unwrap(), &image, &mut rng);
        let stowline =
            Stowline::open(&image, config.clone(), disable_copy_detection(Options::default().without_uploader()))
                .unwrap();
        drop(Uploader::attach(&stowline, 1, Duration::ZERO).unwrap());
        let documents = list_documents(&stowline);
        assert!(
            receipts.iter().all(|doc_no| documents.iter().any(|it| it.doc_no == *doc_no)),
            "a receipt did not survive"
        );
        assert!(documents.get(1).is_none_or(|child| child.unresolved == (documents[0].state != State::Synced)));
        let unsynced: Vec<_> = documents.iter().filter(|it| it.attachments[0].state != State::Synced).collect();
        assert!(documents.len() - unsynced.len() <= chunk_count, "a file is confirmed before it was sent");
        for document in &unsynced {
            stowline.copy_attachment(&document.doc_no, "photo", &copy).unwrap();
            assert_eq!(fs::read_to_string(&copy).unwrap(), content);
            fs::remove_file(&copy).unwrap();
        }
        assert_eq!(fs::read_dir(image.join("attachments")).unwrap().count(), unsynced.len(), "an orphan stays on disk");
        states.insert((documents.len(), unsynced.len()));
        drop(stowline);
        fs::remove_dir_all(image).unwrap();
    }
    assert_eq!(states, HashSet::from([(0, 0), (1, 1), (2, 2), (2, 1), (2, 0)]));
}
