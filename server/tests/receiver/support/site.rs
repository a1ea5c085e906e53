//! A receiver in this process, on a clock that the test moves.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request, StatusCode},
};
use chrono::{FixedOffset, TimeDelta};
use serde::de::DeserializeOwned;
use stowline_protocol::Verdict;
use stowline_server::{Clock, Decision, FeedEntry, Receiver, Resolution, Settings, Table, UTF_8};
use tower::ServiceExt;

use super::{Terminal, TestDatabase};

/// Monday 4 January 2027, 09:00 in China.
pub(crate) const START: i64 = 1_799_024_400_000;

pub(crate) struct Site {
    pub(crate) receiver: Receiver,
    pub(crate) router: Router,
    pub(crate) database: TestDatabase,
    settings: Settings,
    now: Arc<AtomicI64>,
}

impl Site {
    pub(crate) async fn open(database: TestDatabase) -> Self {
        Self::open_with(database, Settings::default()).await
    }

    pub(crate) async fn open_with(database: TestDatabase, settings: Settings) -> Self {
        let now = Arc::new(AtomicI64::new(START));
        let clock = Clock::new({
            let now = now.clone();
            move || now.load(Ordering::SeqCst)
        });
        let settings = Settings { clock, utc_offset: FixedOffset::east_opt(8 * 3600).unwrap(), ..settings };
        let receiver = Receiver::open_with(&database.location, settings.clone()).await.unwrap();
        Self { router: receiver.router(), receiver, database, settings, now }
    }

    pub(crate) fn now(&self) -> i64 {
        self.now.load(Ordering::SeqCst)
    }

    pub(crate) fn advance(&self, time: TimeDelta) {
        self.now.fetch_add(time.num_milliseconds(), Ordering::SeqCst);
    }

    /// Another receiver on the same database and clock.
    pub(crate) async fn open_second_receiver(&self) -> Receiver {
        Receiver::open_with(&self.database.location, self.settings.clone()).await.unwrap()
    }

    /// Stops the receiver, copies its database, and starts it again.
    pub(crate) async fn back_up(&mut self) -> TestDatabase {
        self.receiver.close().await;
        let backup = self.database.create_copy().await;
        self.reopen().await;
        backup
    }

    pub(crate) async fn restore(&mut self, backup: &TestDatabase) {
        self.receiver.close().await;
        self.database = backup.create_copy().await;
        self.reopen().await;
    }

    async fn reopen(&mut self) {
        self.receiver = self.open_second_receiver().await;
        self.router = self.receiver.router();
    }

    pub(crate) async fn import(&self, table: Table, csv: &str) {
        self.receiver.import(table, csv.as_bytes(), UTF_8).await.unwrap();
    }

    pub(crate) async fn get_balances(&self, table: Table) -> Vec<String> {
        parse_balances(&self.receiver.export(table).await.unwrap())
    }

    pub(crate) async fn decide(&self, held: &Verdict, resolution: Resolution) -> stowline_server::Result<()> {
        let decision = Decision { resolution, by: "li".into(), reason: "counted again".into() };
        self.receiver.decide(held.hold_id.as_ref().unwrap(), &decision).await
    }

    pub(crate) async fn enroll_terminal(&self, id: &str) -> Terminal {
        let id = id.parse().unwrap();
        let token = self.receiver.enroll(&id).await.unwrap();
        Terminal::new(id, token)
    }

    pub(crate) async fn get_feed(&self) -> Vec<FeedEntry> {
        self.receiver.feed(0, u32::MAX).await.unwrap()
    }

    pub(crate) async fn get_health_status(&self) -> u16 {
        self.call(Request::get("/healthz").body(Body::empty()).unwrap()).await.status.as_u16()
    }

    pub(crate) async fn call(&self, request: Request<Body>) -> Reply {
        let (head, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        Reply { status: head.status, headers: head.headers, body: to_bytes(body, usize::MAX).await.unwrap() }
    }
}

/// The last column of each row: the stock of each item, or the lessons left in each pack.
pub(crate) fn parse_balances(csv: &str) -> Vec<String> {
    csv.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().to_owned()).collect()
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn json<T: DeserializeOwned>(&self) -> T {
        assert_eq!(self.status, StatusCode::OK, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert(&self, status: u16, containing: &str) {
        assert_eq!(self.status, status, "{}", self.text());
        assert!(self.text().contains(containing), "{containing:?} is not in: {}", self.text());
    }
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: stowline_server::Result<T>, containing: &str) {
    let Err(stowline_server::Error::Refused(message)) = outcome else { panic!("not refused: {outcome:?}") };
    assert!(message.en.contains(containing), "{containing:?} is not in {:?}", message.en);
}
