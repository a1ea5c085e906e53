use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{Reply, Request, request_decoder::RequestDecoder};

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

/// An HTTP server on a loopback socket. Its handler can also drop or stall a connection, which HTTP libraries prevent.
pub struct MockHttpServer {
    address: SocketAddr,
    state: Arc<State>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

struct State {
    handler: Mutex<Handler>,
    requests: Mutex<Vec<Request>>,
    decoder: Mutex<RequestDecoder>,
    connections: Mutex<Vec<TcpStream>>,
    abandoned_count: AtomicUsize,
    is_stopped: AtomicBool,
}

impl MockHttpServer {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            handler: Mutex::new(Arc::new(handler)),
            requests: Mutex::default(),
            decoder: Mutex::default(),
            connections: Mutex::default(),
            abandoned_count: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
        });
        Self { address: listener.local_addr().unwrap(), listener: Mutex::new(Some(listen(listener, &state))), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set_handler(&self, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.state.handler.lock() = Arc::new(handler);
    }

    /// All requests received.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    /// All requests received, except probes.
    pub fn uploads(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| !request.is_probe()).collect()
    }

    pub fn connection_count(&self) -> usize {
        self.state.connections.lock().len()
    }

    /// How many requests got [`Reply::Hang`], and have since been cancelled.
    pub fn count_abandoned_requests(&self) -> usize {
        self.state.abandoned_count.load(Ordering::SeqCst)
    }

    /// Closes every connection and refuses new ones until `restart`.
    pub fn stop(&self) {
        if let Some(listener) = self.listener.lock().take() {
            self.state.is_stopped.store(true, Ordering::SeqCst);
            drop(TcpStream::connect(self.address));
            listener.join().unwrap();
            self.state.connections.lock().drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        }
    }

    pub fn restart(&self) {
        self.state.is_stopped.store(false, Ordering::SeqCst);
        *self.listener.lock() = Some(listen(TcpListener::bind(self.address).unwrap(), &self.state));
    }
}

impl Drop for MockHttpServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn listen(listener: TcpListener, state: &Arc<State>) -> JoinHandle<()> {
    let state = state.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten().take_while(|_| !state.is_stopped.load(Ordering::SeqCst)) {
            state.connections.lock().push(stream.try_clone().unwrap());
            let state = state.clone();
            thread::spawn(move || {
                _ = serve(&stream, &state);
                _ = stream.shutdown(Shutdown::Both);
            });
        }
    })
}

fn serve(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_request(&mut reader)?;
        let request = state.decoder.lock().decode_request(request);
        state.requests.lock().push(request.clone());
        let handler = state.handler.lock().clone();
        match handler(&request) {
            Reply::Http(mut response) => {
                let length = response.body().len();
                response.headers_mut().insert("content-length", length.into());
                let mut bytes = format!("HTTP/1.1 {}\r\n", response.status()).into_bytes();
                for (name, value) in response.headers() {
                    write!(bytes, "{name}: {}\r\n", value.to_str().unwrap())?;
                }
                stream.write_all(&[&bytes, &b"\r\n"[..], response.body()].concat())?;
            }
            Reply::Disconnect | Reply::Refuse => return Ok(()),
            Reply::Hang => {
                let result = io::copy(&mut reader, &mut io::sink());
                state.abandoned_count.fetch_add(1, Ordering::SeqCst);
                return result.map(drop);
            }
            Reply::EndlessBody(bytes) => {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                loop {
                    stream.write_all(&vec![b' '; bytes])?;
                    thread::sleep(Duration::from_millis(10));
                }
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let builder = http::Request::builder().method(parsed.method.unwrap()).uri(parsed.path.unwrap());
    let builder = parsed.headers.iter().fold(builder, |builder, header| builder.header(header.name, header.value));
    let mut request = Request(builder.body(Vec::new()).unwrap());
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_end(request.0.body_mut())?;
    if request.0.body().len() as u64 == length { Ok(request) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
