//! Request bodies and methods, against a server on loopback. The rest of the contract is tested in `tests/jvm`.
#![allow(clippy::unwrap_used, reason = "tests")]

use std::{
    assert_matches,
    io::{BufRead, BufReader, Read, Seek, SeekFrom, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use tempfile::NamedTempFile;

use super::*;
use crate::{encoding::FileSource, http::BodyPart};

const TIMEOUT: Duration = Duration::from_secs(60);

/// More than the socket buffers of both ends hold.
const LARGE_FILE_BYTES: u64 = 64 << 20;

const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";

/// The server's end of a connection, after the request head.
struct Connection {
    head: String,
    reader: BufReader<TcpStream>,
}

impl Connection {
    fn accept(listener: &TcpListener) -> Self {
        let mut reader = BufReader::new(listener.accept().unwrap().0);
        reader.get_ref().set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).unwrap(), 0);
        }
        Self { head, reader }
    }

    fn get_content_length(&self) -> Option<u64> {
        self.head.lines().find_map(|line| line.strip_prefix("content-length: ")).map(|value| value.parse().unwrap())
    }

    /// Reads until `Content-Length` or the end of the connection.
    fn read_body(&mut self) -> Vec<u8> {
        let (content_length, mut body) = (self.get_content_length().unwrap_or(0), Vec::new());
        (&mut self.reader).take(content_length).read_to_end(&mut body).unwrap();
        body
    }

    fn write_response(&mut self, response: &str) {
        self.reader.get_mut().write_all(response.as_bytes()).unwrap();
    }
}

/// A client, and the listener that its requests go to. Dropping it asserts that every connection was expected.
struct Fixture {
    listener: TcpListener,
    client: ReqwestClient,
    runtime: tokio::runtime::Runtime,
}

impl Fixture {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let config = Config::from_json(&format!(r#"{{"terminalId": "WH0007", "backend": {{"url": "{url}"}}}}"#));
        let client = ReqwestClient::new(&config.unwrap(), Some(Vec::new())).unwrap();
        Self { listener, client, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap() }
    }

    fn send_request(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let request = HttpRequest { url: format!("http://{}/files", self.listener.local_addr().unwrap()), ..request };
        let send = async { tokio::time::timeout(TIMEOUT, self.client.send(request, TIMEOUT)).await };
        self.runtime.block_on(send).unwrap()
    }

    /// Sends `request` while `serve` handles one connection, and returns the results of both.
    fn run_exchange<T: Send + 'static>(
        &self,
        request: HttpRequest,
        serve: impl FnOnce(Connection) -> T + Send + 'static,
    ) -> (Result<HttpResponse, HttpError>, T) {
        let listener = self.listener.try_clone().unwrap();
        let server = self.runtime.spawn_blocking(move || serve(Connection::accept(&listener)));
        (self.send_request(request), self.runtime.block_on(server).unwrap())
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.listener.set_nonblocking(true).unwrap();
        assert!(thread::panicking() || self.listener.accept().is_err(), "the client opened an unexpected connection");
    }
}

fn create_file(content: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    file
}

/// Returns a sparse file of `LARGE_FILE_BYTES`, and a request that sends it.
fn create_large_upload() -> (NamedTempFile, HttpRequest) {
    let file = create_file(b"");
    file.as_file().set_len(LARGE_FILE_BYTES).unwrap();
    let streamed_parts = vec![BodyPart::File { source: FileSource::new(file.path()), length: LARGE_FILE_BYTES }];
    (file, HttpRequest { method: Method::PUT, streamed_parts, ..HttpRequest::default() })
}

fn record_request(mut connection: Connection) -> (String, Option<u64>, Vec<u8>) {
    let body = connection.read_body();
    connection.write_response(NO_CONTENT);
    (connection.head.lines().next().unwrap().to_owned(), connection.get_content_length(), body)
}

#[test]
fn send_writes_the_body_and_then_each_part_with_their_total_length() {
    let content: Vec<u8> = (0..200_003_u32).map(|index| (index % 251) as u8).collect();
    let file = create_file(&content);
    let expected_body = [b"head", &content[..], b"middle", &content[..5], b"tail"].concat();
    for method in [Method::POST, Method::PUT, Method::PATCH] {
        let streamed_parts = vec![
            BodyPart::File { source: FileSource::new(file.path()), length: content.len() as u64 },
            BodyPart::Bytes(b"middle".into()),
            BodyPart::Bytes(Vec::new()),
            BodyPart::File { source: FileSource::new(file.path()), length: 5 },
            BodyPart::Bytes(b"tail".into()),
        ];
        let request =
            HttpRequest { method: method.clone(), body: b"head".into(), streamed_parts, ..Default::default() };

        let (result, (request_line, content_length, body)) = Fixture::new().run_exchange(request, record_request);

        assert_eq!(result.unwrap().status, 204);
        assert_eq!(request_line, format!("{method} /files HTTP/1.1"));
        assert_eq!(content_length, Some(expected_body.len() as u64));
        assert!(body == expected_body);
    }
}

#[test]
fn send_declares_an_empty_body_except_for_get_and_head() {
    let cases = [(Method::POST, Some(0)), (Method::PUT, Some(0)), (Method::GET, None), (Method::HEAD, None)];
    for (method, expected_length) in cases {
        let request = HttpRequest { method, ..HttpRequest::default() };

        let (result, (_, content_length, _)) = Fixture::new().run_exchange(request, record_request);

        assert_eq!((result.unwrap().status.as_u16(), content_length), (204, expected_length));
    }
}

#[test]
fn send_reads_no_body_after_a_response_to_head() {
    let request = HttpRequest { method: Method::HEAD, ..HttpRequest::default() };
    let head = "HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\nContent-Encoding: gzip\r\nUpload-Offset: 7\r\n\r\n";

    let (result, _open_connection) = Fixture::new().run_exchange(request, move |mut connection| {
        connection.write_response(head);
        connection
    });

    let response = result.unwrap();
    assert_eq!((response.headers["upload-offset"].as_bytes(), response.body.len()), (&b"7"[..], 0));
}

#[test]
fn send_reads_a_file_only_as_the_server_receives_it() {
    let (mut file, request) = create_large_upload();

    let (result, (_, _, body)) = Fixture::new().run_exchange(request, move |mut connection| {
        connection.reader.fill_buf().unwrap();
        file.seek(SeekFrom::End(-4)).and_then(|_| file.write_all(b"late")).unwrap();
        record_request(connection)
    });

    assert_eq!(result.unwrap().status, 204);
    assert!(body.len() as u64 == LARGE_FILE_BYTES && body.ends_with(b"late"));
}

#[test]
fn send_returns_a_response_that_precedes_the_body_and_stops_transmitting() {
    let ((_file, request), fixture) = (create_large_upload(), Fixture::new());

    let (result, mut connection) = fixture.run_exchange(request, |mut connection| {
        connection.write_response("HTTP/1.1 413 Content Too Large\r\nContent-Length: 5\r\n\r\nlimit");
        connection
    });

    let response = result.unwrap();
    assert_eq!((response.status.as_u16(), response.body), (413, b"limit".into()));
    let body = fixture.runtime.block_on(fixture.runtime.spawn_blocking(move || connection.read_body())).unwrap();
    assert!((body.len() as u64) < LARGE_FILE_BYTES);
}

#[test]
fn send_reports_an_unknown_outcome_after_a_reset_during_the_body() {
    let (_file, request) = create_large_upload();

    // Closing a socket that has unread data resets the connection.
    let (result, ()) = Fixture::new().run_exchange(request, |mut connection| _ = connection.reader.fill_buf());

    assert_matches!(result.err(), Some(HttpError::OutcomeUnknown { .. }));
}

#[test]
fn send_closes_the_connection_if_a_file_is_truncated_during_the_body() {
    let (file, request) = create_large_upload();

    let (result, body) = Fixture::new().run_exchange(request, move |mut connection| {
        file.as_file().set_len(0).unwrap();
        connection.read_body()
    });

    assert_matches!(result.err(), Some(HttpError::OutcomeUnknown { .. }));
    assert!((body.len() as u64) < LARGE_FILE_BYTES);
}

#[test]
fn send_does_not_connect_if_a_file_is_missing_or_short() {
    let file = create_file(b"four");
    for path in [file.path().to_owned(), file.path().with_extension("missing")] {
        let streamed_parts = vec![BodyPart::File { source: FileSource::new(path), length: 5 }];

        let result =
            Fixture::new().send_request(HttpRequest { method: Method::PUT, streamed_parts, ..Default::default() });

        assert_matches!(result.err(), Some(HttpError::NotSent { detail, .. }) if detail.contains("cannot read a file"));
    }
}
