//! Encodes `multipart/form-data`, with files that the HTTP client streams.

use http::{HeaderValue, header::CONTENT_TYPE};
use stowline_protocol::{AttachmentInfo, DocNo};

use crate::{
    encoding::{FileSource, compute_digest},
    http::{BodyPart, HttpRequest},
    model::{Error, Result},
};

pub(super) enum FormPart<'a> {
    Text { name: &'a str, media_type: &'static str, text: &'a str },
    File { name: &'a str, file_name: String, info: &'a AttachmentInfo, source: FileSource },
}

/// An ASCII name that no other file has, with the extension that backends filter on.
pub(super) fn build_wire_name(doc_no: &DocNo, index: usize, info: &AttachmentInfo) -> String {
    let is_plain =
        |extension: &&str| (1..=8).contains(&extension.len()) && extension.bytes().all(|it| it.is_ascii_alphanumeric());
    let extension = info.file_name.rsplit_once('.').map(|(_, extension)| extension).filter(is_plain).unwrap_or("bin");
    format!("{doc_no}-{}.{}", index + 1, extension.to_ascii_lowercase())
}

/// The boundary is a digest of the content, so the content cannot contain it and a resend is identical.
pub(super) fn set_form_body(request: &mut HttpRequest, parts: Vec<FormPart<'_>>) -> Result<()> {
    let boundary = compute_digest(parts.iter().map(|part| match part {
        FormPart::Text { text, .. } => text.as_bytes(),
        FormPart::File { info, .. } => info.sha256.as_bytes(),
    }));
    let content_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
    request.headers.insert(CONTENT_TYPE, content_type.map_err(Error::internal)?);
    let format_disposition = |name: &str| {
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"")
    };
    let mut pending_text = String::new();
    for part in parts {
        match part {
            FormPart::Text { name, media_type, text } => {
                pending_text +=
                    &format!("{}\r\nContent-Type: {media_type}\r\n\r\n{text}\r\n", format_disposition(name));
            }
            FormPart::File { name, file_name, info, source } => {
                let head = format!(
                    "{}; filename=\"{file_name}\"\r\nContent-Type: {}\r\n\r\n",
                    format_disposition(name),
                    info.media_type
                );
                let head = std::mem::replace(&mut pending_text, "\r\n".to_owned()) + &head;
                request
                    .streamed_parts
                    .extend([BodyPart::Bytes(head.into()), BodyPart::File { source, length: info.size }]);
            }
        }
    }
    request.streamed_parts.push(BodyPart::Bytes(format!("{pending_text}--{boundary}--\r\n").into()));
    Ok(())
}
