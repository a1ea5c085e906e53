//! Reading a rescue file, in bounded memory.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use stowline_protocol::{AttachmentInfo, check_attachments, check_label, check_labels, check_payload, limits};

use super::{BYTES_PER_LINE, CURRENT_FORMAT, ENCRYPTED_FORMAT, Entry, Header, Line, PLAIN_FORMAT, compute_line_digest};
use crate::{
    encoding::{ChunkReader, EncryptionKey, FileSource, copy_with_digest},
    model::{Error, ExportedDocument, Imported, Result, StoredFile},
    policy::validate_references,
    storage::Store,
};

/// Writes the file at `source`, in plaintext, to a new file at `target`.
pub(in crate::api) fn decrypt_file(source: &Path, target: &Path, rescue_key: &EncryptionKey) -> Result<()> {
    let (header, mut lines) = LineReader::open(source, Some(rescue_key))?;
    let header = Header { stowline_rescue: header.stowline_rescue.min(CURRENT_FORMAT), key_check: None, ..header };
    let copied = FileSource::new(target).create(|writer| {
        writeln!(writer, "{}", serde_json::to_string(&header)?)?;
        io::copy(&mut lines.reader, writer)
    });
    copied.map(drop).map_err(|error| Error::file("write the plaintext to", target, &error))
}

pub(in crate::api) fn import_documents(
    store: &Store,
    path: &Path,
    rescue_key: Option<&EncryptionKey>,
) -> Result<Imported> {
    let (header, lines) = LineReader::open(path, rescue_key)?;
    let stager = (header.stowline_rescue >= CURRENT_FORMAT).then(|| store.start_staging()).transpose()?;
    let write_file = stager.as_ref().map(|stager| |reader: &mut dyn BufRead| stager.write_file(reader));
    let result = store.import(lines.read_documents(header.documents, write_file));
    store.finish_staging(stager, result.as_ref().is_ok_and(|imported| imported.added as usize == header.documents));
    result
}

/// Reads the file as an import does, and stores nothing.
pub(in crate::api) fn verify_file(path: &Path, rescue_key: Option<&EncryptionKey>) -> Result<()> {
    let (header, lines) = LineReader::open(path, rescue_key)?;
    let discard_file = |reader: &mut dyn BufRead| {
        let (size, sha256) = copy_with_digest(reader, io::sink()).map_err(|error| Error::file("read", path, &error))?;
        Ok((String::new(), size, sha256))
    };
    let write_file = (header.stowline_rescue >= CURRENT_FORMAT).then_some(discard_file);
    lines.read_documents(header.documents, write_file).try_for_each(|document| document.map(drop))
}

fn parse_line(line: &str, position: usize) -> Result<Entry, String> {
    let Line { sha256, document } = serde_json::from_str(line).map_err(|_| "the line is corrupt")?;
    if sha256 != compute_line_digest(position, document) {
        return Err("the document has been changed or moved since it was exported".to_owned());
    }
    let entry: Entry = serde_json::from_str(document.get()).map_err(|_| "the line is not a document")?;
    let record = &entry.record;
    check_labels(&record.kind, record.key.as_deref(), &record.order_keys, record.operator.as_deref())
        .and_then(|()| check_payload(&record.payload))
        .and_then(|()| entry.sender.as_deref().map_or(Ok(()), |sender| check_label("sender", sender)))
        .map_err(|error| error.to_string())?;
    check_attachments(&record.attachments).map_err(|error| error.to_string())?;
    validate_references(&entry.references.iter().map(|it| it.reference.clone()).collect::<Vec<_>>())
        .map_err(|error| error.to_string())?;
    (entry.attachment_values.len() == record.attachments.len()).ok_or("the line is not a document")?;
    Ok(entry)
}

struct LineReader<'a> {
    reader: Box<dyn BufRead>,
    path: &'a Path,
    number: usize,
}

impl<'a> LineReader<'a> {
    /// Reads the header, and returns a reader of the plaintext after it.
    fn open(path: &'a Path, rescue_key: Option<&EncryptionKey>) -> Result<(Header, Self)> {
        let file = File::open(path).map_err(|error| Error::file("read", path, &error))?;
        let mut lines = Self { reader: Box::new(BufReader::new(file)), path, number: 0 };
        let first = lines.read_line()?.unwrap_or_default();
        let header: Header = serde_json::from_str(first.trim_start_matches('\u{feff}'))
            .map_err(|_| lines.build_error("this is not a Stowline rescue file"))?;
        if !(PLAIN_FORMAT..=ENCRYPTED_FORMAT).contains(&header.stowline_rescue) {
            return Err(lines.build_error("a newer Stowline wrote this file: upgrade this one"));
        }
        if let Some(cipher) = header.create_cipher(rescue_key)? {
            lines.reader = Box::new(ChunkReader::new(lines.reader, cipher));
        }
        Ok((header, lines))
    }

    /// The next line that is not blank. One too long to be a document is truncated, and so fails to parse.
    fn read_line(&mut self) -> Result<Option<String>> {
        loop {
            let mut line = String::new();
            self.number += 1;
            match self.reader.by_ref().take(limits::REQUEST_BYTES as u64).read_line(&mut line) {
                Ok(0) => return Ok(None),
                Ok(_) if line.trim().is_empty() => {}
                Ok(_) => return Ok(Some(line)),
                Err(error) => return Err(self.build_error(&error.to_string())),
            }
        }
    }

    /// The `document_count` documents, and then an error unless the file ends. `write_file` consumes an attachment's
    /// bytes and returns its file's id, size and digest. It is `None` for a format that has no attachments.
    fn read_documents(
        mut self,
        document_count: usize,
        write_file: Option<impl Fn(&mut dyn BufRead) -> Result<(String, u64, String)>>,
    ) -> impl Iterator<Item = Result<ExportedDocument>> {
        let mut read_document = move |read_count: usize| match self.read_line()? {
            Some(line) if read_count < document_count => {
                let entry = parse_line(&line, read_count + 1).map_err(|problem| self.build_error(&problem))?;
                let read_file = |info| match &write_file {
                    Some(write_file) => self.read_attachment(info, write_file),
                    None => Err(self.build_error("the line is not a document")),
                };
                let files = entry.record.attachments.iter().map(read_file).collect::<Result<_>>()?;
                Ok(Some(entry.into_document(files)))
            }
            Some(_) => Err(self.build_error("there are more documents than the header says")),
            None if read_count < document_count => {
                Err(self.build_error(&format!("the file ends after {read_count} of its {document_count} documents")))
            }
            None => Ok(None),
        };
        (0..=document_count).map_while(move |read_count| read_document(read_count).transpose())
    }

    /// Passes the bytes of one attachment to `write_file`, and verifies their size and digest.
    fn read_attachment(
        &mut self,
        info: &AttachmentInfo,
        write_file: impl Fn(&mut dyn BufRead) -> Result<(String, u64, String)>,
    ) -> Result<StoredFile> {
        let mut decoder = AttachmentDecoder {
            remaining_line_count: info.size.div_ceil(BYTES_PER_LINE),
            lines: self,
            bytes: VecDeque::new(),
        };
        let (file_id, size, sha256) = write_file(&mut BufReader::new(&mut decoder))?;
        let problem = format!("the attachment {:?} is truncated, or has been changed since it was exported", info.name);
        ((size, &sha256) == (info.size, &info.sha256)).ok_or_else(|| self.build_error(&problem))?;
        Ok(StoredFile { file_id, info: info.clone() })
    }

    fn build_error(&self, problem: &str) -> Error {
        Error::InvalidInput(format!("{}, line {}: {problem}; nothing was imported", self.path.display(), self.number))
    }
}

/// Reads one attachment's bytes. It ends early at an invalid line, which the digest then reveals.
struct AttachmentDecoder<'a, 'b> {
    lines: &'a mut LineReader<'b>,
    remaining_line_count: u64,
    bytes: VecDeque<u8>,
}

impl Read for AttachmentDecoder<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.is_empty() && self.remaining_line_count > 0 {
            self.remaining_line_count -= 1;
            let line = self.lines.read_line().ok().flatten().unwrap_or_default();
            self.bytes = BASE64_STANDARD.decode(line.trim().trim_matches('"')).unwrap_or_default().into();
        }
        self.bytes.read(buffer)
    }
}
