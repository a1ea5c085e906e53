//! Readings arrive in any order, and are read back with every sequence accounted for.

use axum::{body::Body, http::Request};
use serde_json::json;
use stowline_protocol::{Block, READINGS_PATH, Reading, ReadingsReply, StreamPage, limits::LAST_SEQ};
use stowline_server::{ReadingsFilter, StreamEntry};

use crate::support::*;

on_both_databases!(
    readings_and_gaps_cover_every_sequence_once_whatever_the_order,
    late_reading_splits_large_lost_range,
    values_round_trip_bit_for_bit,
    conflicting_reading_is_stored_once_beside_first,
    entries_are_ordered_by_time_with_gap_before_its_reading,
    filtered_query_includes_gaps_in_its_range,
    pagination_covers_stream_of_several_installs,
    readings_command_prints_json_lines,
    invalid_readings_request_is_refused_with_cause,
);

const ALL: &ReadingsFilter = &ReadingsFilter { point: None, from: None, to: None };

async fn open_station(database: TestDatabase) -> (Site, Terminal) {
    let site = Site::open(database).await;
    let station = site.enroll_terminal("MINE01").await;
    (site, station)
}

async fn query_readings(site: &Site, token: &str, parameters: &str) -> Reply {
    let request = Request::get(format!("{READINGS_PATH}?terminalId=MINE01&{parameters}"));
    site.call(request.header("authorization", format!("Bearer {token}")).body(Body::empty()).unwrap()).await
}

async fn readings_and_gaps_cover_every_sequence_once_whatever_the_order(database: TestDatabase) {
    let site = Site::open(database).await;
    for seed in 0..8 {
        let (station, mut random) = (site.enroll_terminal(&seed.to_string()).await, fastrand::Rng::with_seed(seed));
        // What should be known of each sequence, from 1.
        let mut model = Vec::new();
        for step in 1..25 {
            let mut runs = |max_count| {
                let count = random.usize(..=max_count);
                Vec::from_iter((0..count).map(|_| random.i64(1..step * 5)).map(|from| (from, from + from % 6)))
            };
            let (sent, declared, last_seq) = (runs(2), runs(1), random.i64(0..step * 5));
            let end = sent.iter().chain(&declared).fold(last_seq, |end, run| end.max(run.1));
            model.resize(model.len().max(end as usize), "pending");
            for &(from, to) in &sent {
                model[from as usize - 1..to as usize].fill("stored");
            }
            for &(from, to) in &declared {
                let missing = model[from as usize - 1..to as usize].iter_mut().filter(|state| **state != "stored");
                missing.for_each(|state| *state = "lost");
            }

            let blocks = Vec::from_iter(sent.iter().map(|&(from, to)| create_block(from..=to)));
            let reply = station.send_readings(&site, last_seq, &blocks, &declared).await;

            let position = model.iter().take_while(|state| **state != "pending").count() as i64;
            assert_eq!(reply, ReadingsReply { position, conflicts: 0 }, "seed {seed}");
            let mut to = 0;
            let expected = model.chunk_by(|a, b| a == b && *a != "stored").map(|run| {
                to += run.len();
                if run[0] == "stored" { to.to_string() } else { format!("{}:{}-{to}", run[0], to + 1 - run.len()) }
            });
            assert_eq!(
                format_outline(&station.read_stream(&site, ALL).await),
                Vec::from_iter(expected).join(" "),
                "seed {seed}"
            );
        }
    }
}

async fn late_reading_splits_large_lost_range(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    assert_eq!(station.send_readings(&site, 0, &[], &[]).await.position, 0);
    assert_eq!(station.send_readings(&site, LAST_SEQ, &[], &[(1, 99), (100, LAST_SEQ)]).await.position, LAST_SEQ);
    assert_eq!(station.send_readings(&site, 7, &[create_block(7..=7)], &[]).await.position, LAST_SEQ);
    assert_eq!(format_outline(&station.read_stream(&site, ALL).await), format!("lost:1-6 7 lost:8-{LAST_SEQ}"));
}

async fn values_round_trip_bit_for_bit(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    let values = [-0.0, 0.0, 0.1 + 0.2, -1.5, f64::MAX, f64::MIN, 5e-324, -5e-324];
    let sent = [Block::pack(1, &values.map(|value| Reading { value, quality: i32::MIN, ..create_reading(1) }))];
    station.send_readings(&site, 8, &sent, &[]).await;
    assert_eq!(station.send_readings(&site, 8, &sent, &[]).await.conflicts, 0);

    let reader = site.receiver.enroll_reader("scada").await.unwrap();
    let page: StreamPage = query_readings(&site, &reader, "stream=gas").await.json();
    let read_values = page.entries.iter().map(|entry| match entry {
        StreamEntry::Reading(reading) => (reading.value.to_bits(), reading.quality),
        StreamEntry::Gap(gap) => panic!("{gap:?}"),
    });
    assert_eq!(Vec::from_iter(read_values), values.map(|value| (value.to_bits(), i32::MIN)));
}

async fn conflicting_reading_is_stored_once_beside_first(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    station.send_readings(&site, 3, &[create_block(1..=3)], &[]).await;
    let restored =
        [Block::pack(2, &[create_reading(2), Reading { value: 9.0, ..create_reading(3) }, create_reading(4)])];
    for _ in 0..2 {
        assert_eq!(station.send_readings(&site, 4, &restored, &[]).await, ReadingsReply { position: 4, conflicts: 1 });
    }
    assert_eq!(format_outline(&station.read_stream(&site, ALL).await), "1 2 3 3! 4");
}

async fn entries_are_ordered_by_time_with_gap_before_its_reading(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    let earlier_block = Block::pack(7, &[7, 8].map(|seq| Reading { ts: -5, ..create_reading(seq) }));
    station.send_readings(&site, 10, &[create_block(1..=2), earlier_block], &[(3, 4)]).await;
    assert_eq!(format_outline(&station.read_stream(&site, ALL).await), "lost:3-4 pending:5-6 7 8 1 2 pending:9-10");
}

async fn filtered_query_includes_gaps_in_its_range(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    station
        .send_readings(
            &site,
            23,
            &[create_block(3..=5), create_block(10..=14), create_block(20..=22)],
            &[(1, 2), (6, 9)],
        )
        .await;
    for (point, from, to, expected) in [
        (Some("ch4"), 4, 13, "5 lost:6-9 11"),
        (None, 7, 8, "lost:6-9"),
        (None, 11, 13, "11 12"),
        (Some("co"), 13, 17, "14 pending:15-19"),
        (None, 22, 99, "22 pending:23-23"),
    ] {
        let filter = ReadingsFilter {
            point: point.map(Into::into),
            from: Some(create_reading(from).ts),
            to: Some(create_reading(to).ts),
        };
        assert_eq!(format_outline(&station.read_stream(&site, &filter).await), expected);
    }
}

async fn pagination_covers_stream_of_several_installs(database: TestDatabase) {
    let (site, old) = open_station(database).await;
    let new = site.enroll_terminal("MINE01").await;
    old.send_readings(&site, 7, &[create_block(1..=1), create_block(5..=6)], &[(2, 3)]).await;
    assert_eq!(
        new.send_readings(&site, 8, &[create_block(4..=6)], &[(1, 3)]).await,
        ReadingsReply { position: 6, conflicts: 0 }
    );

    let all_entries = old.read_stream(&site, ALL).await;
    assert_eq!(format_outline(&all_entries), "1 lost:1-3 4 lost:2-3 pending:4-4 5 5 6 6 pending:7-7 pending:7-8");
    assert_eq!(json!(all_entries[0])["installId"], json!(old.sender.install_id));
    assert_eq!(json!(all_entries[1]), json!({ "gap": { "from": 1, "to": 3 }, "installId": new.sender.install_id }));

    let reader = site.receiver.enroll_reader("scada").await.unwrap();
    for limit in 1..=4 {
        let (mut paged, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page: StreamPage =
                query_readings(&site, &reader, &format!("stream=gas&limit={limit}{cursor}")).await.json();
            assert!((1..=limit).contains(&page.entries.len()));
            paged.extend(page.entries);
            after = page.next.map(|next| format!("&after={next}"));
        }
        assert_eq!(paged, all_entries, "limit {limit}");
    }
}

async fn readings_command_prints_json_lines(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    station.send_readings(&site, 43, &[create_block(41..=42)], &[(1, 40)]).await;
    let lines = [
        r#"{"gap":{"from":1,"to":40}}"#,
        r#"{"seq":41,"ts":1799024441000,"point":"ch4","value":0.41,"quality":0}"#,
        r#"{"seq":42,"ts":1799024442000,"point":"co","value":0.42,"quality":0}"#,
        r#"{"gap":{"from":43,"to":43},"pending":true}"#,
    ];
    assert_eq!(Vec::from_iter(site.database.run(&["readings", "mine01", "gas"]).lines()), lines);
    let later = site.database.run(&["readings", "MINE01", "gas", "--from", "2027-01-04T09:00:42+08:00"]);
    assert_eq!(Vec::from_iter(later.lines()), lines[2..]);
}

async fn invalid_readings_request_is_refused_with_cause(database: TestDatabase) {
    let (site, station) = open_station(database).await;
    let valid_request = json!(station.create_readings_request(2, &[create_block(1..=2)], &[]));
    for (member, value, status, cause) in [
        ("/terminalId", json!("OTHER"), 403, "the token is for terminal MINE01"),
        ("/stream", json!("a\0"), 422, "the stream contains a NUL"),
        ("/lastSeq", json!(-1), 422, "lastSeq must be"),
        ("/blocks/0/quality", json!([0]), 422, "differ in length"),
        ("/blocks", json!([create_block(1..=6000), create_block(1..=6000)]), 413, "over the limit of 10000"),
    ] {
        let mut request = valid_request.clone();
        *request.pointer_mut(member).unwrap() = value;
        site.call(station.post_json(READINGS_PATH, &request)).await.assert(status, cause);
    }
    let backwards = station.create_readings_request(9, &[create_block(1..=2)], &[(9, 3)]);
    site.call(station.post_json(READINGS_PATH, &backwards)).await.assert(422, "the gap from 9 to 3");

    let reader = site.receiver.enroll_reader("scada").await.unwrap();
    query_readings(&site, &reader, "stream=gas").await.assert(404, "MINE01 has no stream");
    query_readings(&site, &reader, "stream=gas&after=7").await.assert(422, "an earlier page");
    query_readings(&site, &station.token, "stream=gas").await.assert(401, "not for this path");
}

#[tokio::test]
async fn protocol_page_example_decodes_to_its_table() {
    let (site, station) = open_station(TestDatabase::sqlite()).await;
    let (_, section) = include_str!("../../../docs/protocol.md").split_once("## `POST /v1/readings`").unwrap();
    let example = find_between(section, "```json", "```").unwrap();
    site.call(station.post(READINGS_PATH, example)).await.assert(200, r#"{"position":43}"#);

    let entries = station.read_stream(&site, ALL).await;
    assert_eq!(format_outline(&entries), "lost:1-40 41 42 43 pending:44-90");
    for entry in entries {
        if let StreamEntry::Reading(read) = entry {
            assert!(section.contains(&format!("| {} | {} | `{}` | {} |", read.seq, read.ts, read.point, read.value)));
        }
    }
}

#[tokio::test]
async fn readings_reply_is_small_and_has_two_headers() {
    let (site, station) = open_station(TestDatabase::sqlite()).await;
    let mut request =
        station.post_json(READINGS_PATH, &station.create_readings_request(LAST_SEQ, &[], &[(1, LAST_SEQ)]));
    request.headers_mut().insert("accept-encoding", "gzip".parse().unwrap());
    let reply = site.call(request).await;
    assert_eq!(reply.text(), format!(r#"{{"position":{LAST_SEQ}}}"#));
    assert_eq!(Vec::from_iter(reply.headers.keys()), ["content-type", "content-length"]);
}
