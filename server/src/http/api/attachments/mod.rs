//! The routes of attachments: tus 1.0.0 with creation and expiration for terminals, and a download for feed readers.

mod headers;
mod locks;
mod patch;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::any,
};
use stowline_protocol::{ATTACHMENTS_PATH, limits};

use self::{headers::TUS_VERSION, locks::UploadLocks};
use super::{ApiError, ApiState, buffer_budget::BufferBudget};
use crate::{
    Error,
    domain::{
        attachments::{Attachment, UploadError},
        token::Scope,
    },
    service::attachments,
};

/// "Checksum Mismatch", which tus defines.
const DIGEST_MISMATCH_STATUS: u16 = 460;

#[derive(Default)]
pub(super) struct AttachmentsState {
    locks: UploadLocks,
    /// Separate from that of documents, which attachments must not crowd out.
    budget: BufferBudget,
}

/// The handlers dispatch on the method themselves, because a header may override it.
pub(super) fn build_router() -> Router<Arc<ApiState>> {
    Router::new()
        .route(ATTACHMENTS_PATH, any(handle_collection))
        .route(&format!("{ATTACHMENTS_PATH}/{{id}}"), any(handle_attachment))
        .route_layer(middleware::map_response(add_version_headers))
}

async fn handle_collection(State(api): State<Arc<ApiState>>, request: Request) -> Result<Response, ApiError> {
    match get_method(&request) {
        Method::OPTIONS => Ok(describe_capabilities()),
        Method::POST => create_upload(&api, request.headers()).await,
        _ => Ok(reject_method("OPTIONS, POST")),
    }
}

async fn handle_attachment(State(api): State<Arc<ApiState>>, request: Request) -> Result<Response, ApiError> {
    let id = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    match get_method(&request) {
        Method::OPTIONS => Ok(describe_capabilities()),
        Method::GET => download_attachment(&api, request.headers(), &id).await,
        Method::HEAD => {
            // A cache may otherwise keep a 404, although the upload is then created under the same id.
            let cache_control = [(header::CACHE_CONTROL, "no-store")];
            Ok((cache_control, describe_upload(&api, request.headers(), &id).await).into_response())
        }
        Method::PATCH => {
            let terminal_id = authenticate_terminal(&api, request.headers()).await?;
            // A handler is dropped when its connection closes, and what has arrived must still be stored.
            let task = tokio::spawn(async move { patch::handle_patch(&api, &terminal_id, &id, request).await });
            task.await.map_err(Error::internal)?
        }
        _ => Ok(reject_method("GET, HEAD, OPTIONS, PATCH")),
    }
}

async fn create_upload(api: &ApiState, request_headers: &HeaderMap) -> Result<Response, ApiError> {
    let terminal_id = authenticate_terminal(api, request_headers).await?;
    let request = headers::parse_upload_request(request_headers)?;
    let upload = attachments::create_upload(&api.context, &terminal_id, request).await?;
    let upload = interrupt_patch(api, &terminal_id, upload).await?;
    // Relative to the request's URL, so that it is right behind a proxy that changes the scheme, host or path prefix.
    let location = [(header::LOCATION, format!("attachments/{}", upload.id))];
    Ok((StatusCode::CREATED, location, headers::describe_progress(&upload)).into_response())
}

async fn describe_upload(api: &ApiState, request_headers: &HeaderMap, id: &str) -> Result<HeaderMap, ApiError> {
    let terminal_id = authenticate_terminal(api, request_headers).await?;
    let upload = attachments::get_upload(&api.context, &terminal_id, id).await?;
    Ok(headers::describe_upload(&interrupt_patch(api, &terminal_id, upload).await?))
}

/// Ends any PATCH of `upload` that is in progress, and returns the state from which the next one can continue.
async fn interrupt_patch(api: &ApiState, terminal_id: &str, upload: Attachment) -> Result<Attachment, ApiError> {
    if upload.has_arrived() {
        return Ok(upload);
    }
    if !api.attachments.locks.interrupt_holder(&upload.id).await {
        return Err(create_locked_error());
    }
    Ok(attachments::get_upload(&api.context, terminal_id, &upload.id).await?)
}

async fn download_attachment(api: &ApiState, request_headers: &HeaderMap, id: &str) -> Result<Response, ApiError> {
    api.authenticate(Scope::Feed, request_headers).await?;
    let attachment = attachments::find_by_id(&api.context, id).await?;
    let attachment = attachment.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "no attachment has this id"))?;
    let content = attachments::read_content(&api.context, &attachment).await?;
    let type_headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((type_headers, [(header::CONTENT_LENGTH, attachment.size)], Body::from_stream(content)).into_response())
}

async fn authenticate_terminal(api: &ApiState, request_headers: &HeaderMap) -> Result<String, ApiError> {
    let terminal_id = api.authenticate(Scope::Terminal, request_headers).await?;
    headers::check_version(request_headers).map(|()| terminal_id)
}

fn get_method(request: &Request) -> Method {
    let overriding = request.headers().get("x-http-method-override");
    overriding.and_then(|name| Method::from_bytes(name.as_bytes()).ok()).unwrap_or_else(|| request.method().clone())
}

fn describe_capabilities() -> Response {
    let features = [("tus-version", TUS_VERSION), ("tus-extension", "creation,expiration")];
    (StatusCode::NO_CONTENT, features, [("tus-max-size", limits::ATTACHMENT_BYTES)], ()).into_response()
}

fn reject_method(allowed_methods: &'static str) -> Response {
    let error = ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method for this path");
    ([(header::ALLOW, allowed_methods)], error).into_response()
}

async fn add_version_headers(mut response: Response) -> Response {
    let version = HeaderValue::from_static(TUS_VERSION);
    if response.status() == StatusCode::PRECONDITION_FAILED {
        response.headers_mut().insert("tus-version", version.clone());
    }
    response.headers_mut().insert("tus-resumable", version);
    response
}

fn create_locked_error() -> ApiError {
    ApiError::new(StatusCode::LOCKED, "another request is writing to the upload")
}

impl From<UploadError> for ApiError {
    fn from(error: UploadError) -> Self {
        let status = match error {
            UploadError::Failed(error) => return error.into(),
            UploadError::Undeclared(_) => StatusCode::UNPROCESSABLE_ENTITY,
            UploadError::OverQuota(_) => StatusCode::INSUFFICIENT_STORAGE,
            UploadError::NotFound => StatusCode::NOT_FOUND,
            UploadError::OffsetChanged => StatusCode::CONFLICT,
            UploadError::DigestMismatch => {
                StatusCode::from_u16(DIGEST_MISMATCH_STATUS).unwrap_or(StatusCode::BAD_REQUEST)
            }
        };
        Self::new(status, error.to_string())
    }
}
