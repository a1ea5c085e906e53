//! Writing a rescue file.

use std::{
    io::{self, BufWriter, Read, Seek, Write},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    BYTES_PER_LINE, CURRENT_FORMAT, ENCRYPTED_FORMAT, Entry, Header, KEY_CHECK_ASSOCIATED_DATA, Line, PLAIN_FORMAT,
    compute_line_digest,
};
use crate::{
    encoding::{ChunkWriter, EncryptionKey, FileSource, create_private_file},
    model::{EncryptionProblem, Error, Result},
    storage::Store,
};

/// Writes a new file at `path`, readable by its owner only, and returns how many documents it holds.
pub(in crate::api) fn export_documents(store: &Store, path: &Path, rescue_key: Option<&EncryptionKey>) -> Result<u32> {
    (rescue_key.is_some() || store.get_cipher().is_none()).ok_or(EncryptionProblem::MissingRescueKey)?;
    let key_check = rescue_key.map(|key| key.create_cipher()?.seal(&[], KEY_CHECK_ASSOCIATED_DATA)).transpose()?;
    let build_error = |error: io::Error| Error::file("write", path, &error);
    let mut file = &create_private_file(path).map_err(build_error)?;
    let exported = store.export(|count, documents| {
        let mut header = Header {
            stowline_rescue: if key_check.is_some() { ENCRYPTED_FORMAT } else { PLAIN_FORMAT },
            terminal_id: store.get_config().terminal_id.clone(),
            exported_at: store.get_device_time().0,
            documents: count,
            key_check: key_check.map(|sealed| BASE64_STANDARD.encode(sealed)),
        };
        let format_header = |header: &Header| serde_json::to_string(header).map_err(|error| build_error(error.into()));
        // Spaces stand in for the header until the store has recorded the export, so that a kill leaves no usable file.
        let mut writer = BufWriter::new(file);
        writeln!(writer, "{:1$}", "", format_header(&header)?.len()).map_err(build_error)?;
        let mut writer = ChunkWriter::new(writer, header.create_cipher(rescue_key)?);
        for (position, document) in (1..).zip(documents) {
            let document = document?;
            if !(document.references.is_empty() && document.attachments.is_empty()) {
                header.stowline_rescue = header.stowline_rescue.max(CURRENT_FORMAT);
            }
            let sources: Vec<_> =
                document.attachments.iter().map(|it| store.get_files().get_source(&it.file)).collect();
            write_document(&mut writer, position, &document.into()).map_err(build_error)?;
            sources.iter().try_for_each(|source| write_attachment(&mut writer, source)).map_err(build_error)?;
        }
        writer.finish().and_then(|()| file.sync_all()).map_err(build_error)?;
        Ok((format_header(&header)?, count))
    });
    let finished = exported.and_then(|(header, count)| {
        file.rewind()
            .and_then(|()| file.write_all(header.as_bytes()))
            .and_then(|()| file.sync_all())
            .map_err(build_error)?;
        Ok(count as u32)
    });
    finished.inspect_err(|_| _ = std::fs::remove_file(path))
}

fn write_document(writer: &mut impl Write, position: usize, entry: &Entry) -> io::Result<()> {
    let document = serde_json::value::to_raw_value(entry)?;
    serde_json::to_writer(
        &mut *writer,
        &Line { sha256: &compute_line_digest(position, &document), document: &document },
    )?;
    writeln!(writer)
}

fn write_attachment(writer: &mut impl Write, source: &FileSource) -> io::Result<()> {
    let (mut reader, mut bytes) = (source.open()?, Vec::new());
    while reader.by_ref().take(BYTES_PER_LINE).read_to_end(&mut bytes)? > 0 {
        writeln!(writer, "\"{}\"", BASE64_STANDARD.encode(std::mem::take(&mut bytes)))?;
    }
    Ok(())
}
