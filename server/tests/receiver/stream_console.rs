//! What the console and the metrics show of streams.

use axum::{body::Body, http::Request};
use stowline_protocol::{Block, READINGS_PATH, Reading, Readings, Ring};
use stowline_server::Role;

use crate::support::*;

on_both_databases!(
    stream_page_shows_ring_backlog_losses_and_conflicts,
    readings_count_as_contact_and_leave_the_document_backlog,
    plot_keeps_extremes_and_breaks_at_gaps_at_every_zoom,
    plot_renders_extreme_values_and_times,
    plot_draws_every_gap_and_defaults_to_present,
);

const PLOT: &str = "/console/streams/plot?terminal=MINE01&stream=gas";

/// The subpaths of the plotted line, each as its vertices in percent.
fn parse_plot_paths(page: &Reply) -> Vec<Vec<(f64, f64)>> {
    let parse_vertex =
        |pair: &str| pair.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).unwrap();
    let path = find_between(page.text(), r#"<path d=""#, "\"").unwrap();
    path.split('M').skip(1).map(|subpath| subpath.split_whitespace().map(parse_vertex).collect()).collect()
}

async fn stream_page_shows_ring_backlog_losses_and_conflicts(database: TestDatabase) {
    let site = Site::open(database).await;
    let station = site.enroll_terminal("MINE01").await;
    let ring = Ring { stored: 500, capacity: 2000, earliest_ts: Some(START), covers_ms: Some(5_400_000) };
    let request =
        Readings { ring: Some(ring), ..station.create_readings_request(67, &[create_block(41..=50)], &[(1, 45)]) };
    site.call(station.post_json(READINGS_PATH, &request)).await.assert(200, "50");
    station
        .send_readings(&site, 67, &[Block::pack(50, &[Reading { point: "<b>".into(), ..create_reading(7) }])], &[])
        .await;
    let mut viewer = site.sign_in_as(Role::Viewer).await;

    let list = viewer.get("/console/streams").await;
    for (column, shown) in [
        ("Readings", ">10<"),
        ("Backlog", ">17<"),
        ("Lost", ">40<"),
        ("Conflicts", ">1<"),
        ("Ring", "25%"),
        ("Can resend from", "2027-01-04 09:00:00"),
        ("Outage covered", "90 min"),
    ] {
        assert!(
            find_between(list.text(), &format!(r#"data-label="{column}""#), "</td>").unwrap().contains(shown),
            "{column}"
        );
    }
    let page = viewer.get(PLOT).await;
    for shown in ["1–40", "51–67", "co = 0.5", "&lt;b&gt; = 0.07"] {
        page.assert(200, shown);
    }
    let metrics = site.call(Request::get("/metrics").body(Body::empty()).unwrap()).await;
    for line in
        ["readings_total 11", "stored_readings 10", "pending_readings 17", "lost_readings 40", "ing_readings 1."]
    {
        metrics.assert(200, line);
    }
}

async fn readings_count_as_contact_and_leave_the_document_backlog(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut station = site.enroll_terminal("MINE01").await;
    station.report_backlog(37, START);
    station.send_hello(&site, &[], &[]).await;
    site.advance(chrono::TimeDelta::hours(2));
    station.send_readings(&site, 1, &[create_block(1..=1)], &[]).await;

    let fleet = site.sign_in_as(Role::Viewer).await.get("/console").await;
    fleet.assert(200, "just now");
    fleet.assert(200, "37</strong>Waiting on terminals");
}

async fn plot_keeps_extremes_and_breaks_at_gaps_at_every_zoom(database: TestDatabase) {
    let site = Site::open(database).await;
    let station = site.enroll_terminal("MINE01").await;
    let spike = Block::pack(1001, &[Reading { value: -7.5, ..create_reading(1001) }]);
    station
        .send_readings(
            &site,
            7200,
            &[create_block(1..=1000), create_block(1002..=1200), create_block(1801..=2400)],
            &[(1201, 1800)],
        )
        .await;
    station.send_readings(&site, 7200, &[create_block(3001..=7200), spike], &[]).await;
    site.advance(chrono::TimeDelta::hours(3));
    let mut viewer = site.sign_in_as(Role::Viewer).await;

    // An hour is drawn from the readings, and the others from rollups of two widths.
    for to in ["2027-01-04T10:00", "2027-01-04T11:00:01", "2027-01-05T12:00"] {
        let page = viewer.get(&format!("{PLOT}&point=ch4&from=2027-01-04T09:00&to={to}")).await;
        page.assert(200, "Lowest -7.5, highest 0.99");
        page.assert(200, r#"<rect class="bad""#);
        page.assert(200, r#"<rect class="warn""#);
        let subpaths = parse_plot_paths(&page);
        assert_eq!(subpaths.len(), 3, "to {to}");
        assert!(subpaths[0].iter().any(|&(_, y)| y > 90.0), "the spike is not drawn, to {to}");
    }
    viewer.get(&format!("{PLOT}&point=co")).await.assert(200, "Lowest 0, highest 0.98");
    viewer.get(&format!("{PLOT}&from=2027-01-04T09:22&to=2027-01-04T09:25")).await.assert(200, r#"width="100.00%""#);
    viewer.get(&format!("{PLOT}&from=2028-01-01T00:00")).await.assert(200, "From must be before To");
}

async fn plot_renders_extreme_values_and_times(database: TestDatabase) {
    let site = Site::open(database).await;
    let station = site.enroll_terminal("MINE01").await;
    let create_sample = |ts, point: &str, value| Reading { ts, point: point.into(), value, quality: 0 };
    let readings = [
        create_sample(-1, "wide", f64::MIN),
        create_sample(START * 100, "wide", f64::MAX),
        create_sample(START, "flat", 5e-324),
    ];
    station.send_readings(&site, 3, &[Block::pack(1, &readings)], &[]).await;
    let mut viewer = site.sign_in_as(Role::Viewer).await;

    for (point, readings) in [("wide", 2), ("flat", 1)] {
        let vertices = parse_plot_paths(
            &viewer.get(&format!("{PLOT}&point={point}&from=1900-01-01T00:00&to=9000-01-01T00:00")).await,
        )
        .concat();
        assert_eq!(vertices.len(), 2 * readings);
        assert!(vertices.iter().all(|(x, y)| (0.0..=100.0).contains(x) && (0.0..=100.0).contains(y)), "{vertices:?}");
    }
}

async fn plot_draws_every_gap_and_defaults_to_present(database: TestDatabase) {
    let site = Site::open(database).await;
    let station = site.enroll_terminal("MINE01").await;
    site.advance(chrono::TimeDelta::seconds(3000));
    let blocks = [create_block(601..=1200), create_block(1801..=2400)];
    station.send_readings(&site, 3000, &blocks, &[(1, 600), (1201, 1500)]).await;
    let future = Reading { ts: START + 400 * 86_400_000, point: "ch4".into(), value: 77.0, quality: 0 };
    site.enroll_terminal("MINE01").await.send_readings(&site, 1, &[Block::pack(1, &[future])], &[]).await;
    let mut viewer = site.sign_in_as(Role::Viewer).await;

    let page = viewer.get(&format!("{PLOT}&from=2027-01-04T09:00&to=2027-01-04T09:50")).await;

    for rectangle in [
        r#"class="bad" x="0.00%" width="20.03%" y="0" height="100%""#,
        r#"class="bad" x="40.00%" width="20.03%" y="0" height="50%""#,
        r#"class="warn" x="40.00%" width="20.03%" y="50%" height="50%""#,
        r#"class="warn" x="80.00%" width="20.00%" y="0" height="100%""#,
    ] {
        page.assert(200, rectangle);
    }
    let default_page = viewer.get(PLOT).await;
    assert_eq!(default_page.get_field("to"), "2027-01-04T09:50:01");
    default_page.assert(200, "highest 0.99");
}
