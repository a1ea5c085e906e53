use std::time::Duration;

use serde_json::{Value, json};
use stowline::{
    FixedCredentials, Options, Stowline,
    simulation::{self, Outcome, PlannedRequest, Step, Uploader},
};
use stowline_server::Settings;
use tempfile::TempDir;

use crate::{Reply, Request, TestClock, TestReceiver, merge_json, parse_config, request_decoder::RequestDecoder};

const START: &str = "2027-01-04T08:00:00Z";

/// A terminal with the default config and a receiver, both on virtual time.
pub struct VirtualTerminal {
    pub stowline: Stowline,
    pub uploader: Uploader,
    pub receiver: TestReceiver,
    pub now: Duration,
    /// Every request, with the time at which it began.
    pub requests: Vec<(Duration, Request)>,
    pub bits_per_second: f64,
    pub round_trip: Duration,
    /// How long the backend takes for each upload.
    pub upload_processing_time: Duration,
    /// The terminal's clock minus the receiver's.
    pub skew_ms: i64,
    token: String,
    decoder: RequestDecoder,
    clocks: [TestClock; 2],
    directory: TempDir,
}

impl VirtualTerminal {
    pub fn new(patch: &Value) -> Self {
        let directory = crate::create_tmpfs_directory();
        let clocks = [TestClock::at(START), TestClock::at(START)];
        let receiver = TestReceiver::open(
            directory.path(),
            Settings { clock: clocks[1].to_receiver_clock(), ..Settings::default() },
        );
        let base = json!({ "terminalId": "WH0007", "backend": { "url": "https://wms.example.com" } });
        let options = simulation::configure(Options::default().clock(clocks[0].clone()), 1);
        let stowline =
            Stowline::open(directory.path().join("store"), parse_config(&merge_json(base, patch)), options).unwrap();
        Self {
            uploader: Uploader::attach(&stowline, 1, Duration::ZERO).unwrap(),
            token: receiver.enroll("WH0007"),
            decoder: RequestDecoder::default(),
            now: Duration::ZERO,
            requests: Vec::new(),
            bits_per_second: 20e6,
            round_trip: Duration::from_millis(20),
            upload_processing_time: Duration::ZERO,
            skew_ms: 0,
            stowline,
            receiver,
            clocks,
            directory,
        }
    }

    /// Advances virtual time by `seconds` with a healthy backend.
    pub fn run(&mut self, seconds: u64) {
        self.run_with(seconds, |request, receiver| receiver.handle(request));
    }

    /// Advances virtual time by `seconds`, routing uploads to `handler` and probes to the receiver.
    pub fn run_with_uploads(&mut self, seconds: u64, mut handler: impl FnMut(&Request, &TestReceiver) -> Reply) {
        self.run_with(
            seconds,
            |request, receiver| {
                if request.is_probe() { receiver.handle(request) } else { handler(request, receiver) }
            },
        );
    }

    /// Advances virtual time by `seconds`, routing all requests to `handler`. A request in flight at the end is
    /// completed.
    pub fn run_with(&mut self, seconds: u64, mut handler: impl FnMut(&Request, &TestReceiver) -> Reply) {
        let end = self.now + Duration::from_secs(seconds);
        while self.now < end {
            let mut planned = match self.uploader.poll(self.now).unwrap() {
                Step::Request(planned) => planned,
                Step::SleepUntil(time) => {
                    self.advance_to(time.min(end));
                    continue;
                }
                Step::Idle => return self.advance_to(end),
            };
            let Some(request) = self.begin(&mut planned) else { continue };
            let processing_time = if request.is_probe() { Duration::ZERO } else { self.upload_processing_time };
            let duration = processing_time
                + self.round_trip
                + Duration::from_secs_f64(request.0.body().len() as f64 * 8.0 / self.bits_per_second);
            let reply = if duration > planned.get_deadline() { Reply::Hang } else { handler(&request, &self.receiver) };
            let (outcome, elapsed) = match reply {
                Reply::Http(response) => (Outcome::Response(response), duration),
                Reply::Refuse => (Outcome::NotConnected, Duration::from_millis(1)),
                Reply::Disconnect => (Outcome::ConnectionClosed, duration),
                Reply::Hang | Reply::EndlessBody(_) => (Outcome::TimedOut, planned.get_deadline()),
            };
            self.requests.push((self.now, request));
            self.advance_to(self.now + elapsed);
            self.uploader.finish_request(planned, outcome, elapsed, self.now).unwrap();
        }
    }

    /// Adds the terminal's token to `request`.
    pub fn authorize(&self, mut request: http::Request<Vec<u8>>) -> Request {
        request.headers_mut().insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        Request(request)
    }

    /// Begins the request that is due now, if there is one.
    pub fn begin_next(&mut self) -> Option<(PlannedRequest, Request)> {
        let Step::Request(mut planned) = self.uploader.poll(self.now).unwrap() else { return None };
        let request = self.begin(&mut planned).unwrap();
        Some((planned, request))
    }

    /// Simulates a crash: passes the next upload to `handler` and never reports its outcome to the uploader.
    pub fn stop_during_next_upload(&mut self, handler: impl Fn(&Request, &TestReceiver) -> Reply) {
        while let Some((planned, request)) = self.begin_next() {
            let (true, Reply::Http(response)) = (request.is_probe(), handler(&request, &self.receiver)) else { return };
            self.uploader.finish_request(planned, Outcome::Response(response), self.round_trip, self.now).unwrap();
        }
        panic!("no upload was started");
    }

    pub fn store(&self) -> std::path::PathBuf {
        self.directory.path().join("store")
    }

    /// The start time and document count of each upload.
    pub fn uploads(&self) -> Vec<(Duration, usize)> {
        let uploads = self.requests.iter().filter(|(_, request)| !request.is_probe());
        uploads.map(|(time, request)| (*time, request.doc_numbers().len())).collect()
    }

    fn begin(&mut self, planned: &mut PlannedRequest) -> Option<Request> {
        let headers = Some(FixedCredentials::bearer(&self.token).0);
        let request = self.uploader.begin_request(planned, headers, self.now).unwrap()?;
        Some(self.decoder.decode_request(Request(request)))
    }

    fn advance_to(&mut self, now: Duration) {
        self.now = now;
        let server_time_ms = TestClock::at(START).now_ms() + now.as_millis() as i64;
        self.clocks[0].set_ms(server_time_ms + self.skew_ms);
        self.clocks[1].set_ms(server_time_ms);
    }
}
