//! The requests that upload one attachment, in each mode.

mod tus;
mod whole_file;

use stowline_protocol::{ATTACHMENTS_PATH, DocNo};
use uuid::Uuid;

use super::{Response, multipart::build_wire_name, rest::percent_encode};
use crate::{
    config::{Config, Protocol, Template, UploadMode},
    encoding::FileSource,
    http::HttpRequest,
    model::{AttachmentOutcome, AttachmentTiming, AttachmentUpload, Error, RequestFailure, Result},
};

/// An attachment, with what identifies its document to a backend.
#[derive(Debug)]
pub(crate) struct OutgoingAttachment {
    pub upload: AttachmentUpload,
    pub source: FileSource,
    pub doc_no: DocNo,
    pub kind: String,
    pub install_id: Uuid,
    pub origin_seq: i64,
}

/// One request of an upload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttachmentStep {
    CreateUpload,
    QueryOffset,
    AppendChunk,
    PostForm,
    RequestPresignedUrl,
    PutFile,
}

impl AttachmentStep {
    /// An interrupted request of this step must send the whole file again.
    pub(crate) fn sends_whole_file(self) -> bool {
        matches!(self, Self::PostForm | Self::PutFile)
    }

    /// A presigned URL carries its own authorization, and must not get the app's.
    pub(crate) fn needs_credentials(self) -> bool {
        self != Self::PutFile
    }
}

impl OutgoingAttachment {
    /// `is_position_current` if the last request for any attachment was this one's, and succeeded.
    ///
    /// Fails with `InvalidInput` if a change of the config has left it without a way to be uploaded.
    pub(crate) fn choose_step(&self, config: &Config, is_position_current: bool) -> Result<AttachmentStep> {
        let has_location = self.upload.location.is_some();
        Ok(match self.get_mode(config)? {
            Some(UploadMode::Multipart { .. }) => AttachmentStep::PostForm,
            Some(UploadMode::Presigned { .. }) if has_location && is_position_current => AttachmentStep::PutFile,
            Some(UploadMode::Presigned { .. }) => AttachmentStep::RequestPresignedUrl,
            _ if !has_location => AttachmentStep::CreateUpload,
            _ if is_position_current => AttachmentStep::AppendChunk,
            _ => AttachmentStep::QueryOffset,
        })
    }

    /// `chunk` is the body of [`AttachmentStep::AppendChunk`].
    pub(crate) fn encode_request(&self, config: &Config, step: AttachmentStep, chunk: Vec<u8>) -> Result<HttpRequest> {
        use AttachmentStep as Step;
        match (step, self.get_mode(config)?) {
            (Step::CreateUpload, Some(UploadMode::Tus { path })) => {
                tus::encode_creation(config, self, &self.render_path(path)?)
            }
            (Step::CreateUpload, _) => tus::encode_creation(config, self, ATTACHMENTS_PATH),
            (Step::QueryOffset, _) => tus::encode_query(config, self),
            (Step::AppendChunk, _) => tus::encode_chunk(config, self, chunk),
            (Step::PostForm, Some(UploadMode::Multipart { path, field, .. })) => {
                whole_file::encode_form(config, self, &self.render_path(path)?, field)
            }
            (Step::RequestPresignedUrl, Some(UploadMode::Presigned { path, .. })) => {
                Ok(super::build_request(config, http::Method::GET, &self.render_path(path)?))
            }
            _ => whole_file::encode_put(self),
        }
    }

    pub(crate) fn decode_response(
        &self,
        config: &Config,
        step: AttachmentStep,
        response: &Response,
    ) -> Result<AttachmentOutcome, RequestFailure> {
        match (step, self.get_mode(config).ok().flatten()) {
            (AttachmentStep::PostForm, Some(UploadMode::Multipart { value_at, .. })) => {
                whole_file::decode_form_response(config, self, response, value_at)
            }
            (AttachmentStep::RequestPresignedUrl, Some(UploadMode::Presigned { url_at, value_at, .. })) => {
                whole_file::decode_presigned_url(config, self, response, url_at, value_at)
            }
            (AttachmentStep::PutFile, _) => whole_file::decode_put_response(self, response),
            _ => tus::decode_response(self, step, response),
        }
    }

    /// `None` for the receiver's tus endpoint.
    fn get_mode<'a>(&self, config: &'a Config) -> Result<Option<&'a UploadMode>> {
        match (self.upload.timing, config.backend.get_attachment_endpoint(&self.kind)) {
            (AttachmentTiming::After, _) if config.backend.protocol == Protocol::Batch => Ok(None),
            (AttachmentTiming::Before, Some(endpoint)) if endpoint.get_timing() == AttachmentTiming::Before => {
                Ok(Some(&endpoint.mode))
            }
            _ => Err(Error::InvalidInput("the config has changed how files are uploaded".to_owned())),
        }
    }

    fn get_wire_name(&self) -> String {
        build_wire_name(&self.doc_no, self.upload.id.get_index() as usize, &self.upload.file.info)
    }

    fn render_path(&self, path: &Template) -> Result<String> {
        let info = &self.upload.file.info;
        path.render(|placeholder| {
            Ok(percent_encode(&match placeholder {
                "docNo" => self.doc_no.to_string(),
                // URL parsers resolve these even when they are escaped, which would lead to another route.
                "name" if matches!(&*info.name, "." | "..") => {
                    return Err(Error::InvalidInput("its name is only dots".to_owned()));
                }
                "name" => info.name.clone(),
                "fileName" => self.get_wire_name(),
                "mediaType" => info.media_type.clone(),
                _ => info.size.to_string(),
            }))
        })
    }
}
