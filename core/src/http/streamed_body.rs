//! A request body for reqwest that holds only a few chunks of its files in memory.

use std::{
    io::{self, BufRead, Read},
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame};
use tokio::{
    sync::mpsc::{self, error::SendError},
    task::spawn_blocking,
};

use super::BodyPart;
use crate::encoding::FileSource;

const CHUNK_BYTES: u64 = 64 * 1024;

enum OpenPart {
    Bytes(Vec<u8>),
    File { reader: Box<dyn BufRead + Send>, length: u64 },
}

/// Feeds a [`StreamedBody`]. Dropping it ends the body, and hyper closes a connection whose body ends before its
/// `Content-Length`.
pub(super) struct BodyWriter {
    parts: Vec<OpenPart>,
    sender: mpsc::Sender<Bytes>,
}

pub(super) struct StreamedBody(mpsc::Receiver<Bytes>);

/// Opens every file first, so that a missing or short one fails the request before it is sent.
pub(super) async fn open_body(
    prefix: Vec<u8>,
    streamed_parts: Vec<BodyPart>,
) -> io::Result<(BodyWriter, StreamedBody)> {
    let mut parts = vec![OpenPart::Bytes(prefix)];
    for part in streamed_parts {
        parts.push(match part {
            BodyPart::Bytes(bytes) => OpenPart::Bytes(bytes),
            BodyPart::File { source, length } => spawn_blocking(move || open_file(&source, length)).await??,
        });
    }
    let (sender, receiver) = mpsc::channel(1);
    Ok((BodyWriter { parts, sender }, StreamedBody(receiver)))
}

fn open_file(source: &FileSource, length: u64) -> io::Result<OpenPart> {
    match source.read_length()? {
        found if found < length => Err(io::Error::other(format!("expected {length} bytes, found {found}"))),
        _ => Ok(OpenPart::File { reader: source.open()?, length }),
    }
}

impl BodyWriter {
    /// Fails only if a file cannot be read. If the connection ends first, the request reports the cause.
    pub(super) async fn write_parts(self) -> io::Result<()> {
        for part in self.parts {
            if write_part(&self.sender, part).await?.is_err() {
                break;
            }
        }
        Ok(())
    }
}

async fn write_part(sender: &mpsc::Sender<Bytes>, part: OpenPart) -> io::Result<Result<(), SendError<Bytes>>> {
    let (mut reader, mut remaining_bytes) = match part {
        OpenPart::Bytes(bytes) => return Ok(sender.send(bytes.into()).await),
        OpenPart::File { reader, length } => (reader, length),
    };
    let mut send_result = Ok(());
    while remaining_bytes > 0 && send_result.is_ok() {
        let mut chunk = vec![0; remaining_bytes.min(CHUNK_BYTES) as usize];
        (reader, chunk) = spawn_blocking(move || reader.read_exact(&mut chunk).map(|()| (reader, chunk))).await??;
        remaining_bytes -= chunk.len() as u64;
        send_result = sender.send(chunk.into()).await;
    }
    Ok(send_result)
}

impl Body for StreamedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
    }
}
