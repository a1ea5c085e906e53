//! The route by which terminals copy catalogs.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use stowline_protocol::CatalogRequest;

use super::{ApiError, ApiState, check_terminal};
use crate::{
    domain::token::Scope,
    service::catalogs::{self, PageRefusal},
};

pub(super) async fn handle_request(
    State(api): State<Arc<ApiState>>,
    request: Request,
) -> Result<impl IntoResponse, ApiError> {
    let holder = api.authenticate(Scope::Terminal, request.headers()).await?;
    // The permit is released at once, so that uploads do not queue behind pages. The database's readers limit those.
    let (request, _) = api.admission.read_json::<CatalogRequest>(&holder, request).await?;
    check_terminal(&request.terminal_id, &holder)?;
    let page = catalogs::get_page(&api.context, &request).await?;
    Ok(([(CONTENT_TYPE, "application/json")], page.map_err(|refusal| describe_refusal(&refusal, &request))?))
}

fn describe_refusal(refusal: &PageRefusal, request: &CatalogRequest) -> ApiError {
    let CatalogRequest { terminal_id, catalog, from_seq, .. } = request;
    let command = format!("`stowline-server grant-catalog {terminal_id} {catalog:.80}`");
    // A terminal that has a copy deletes it on 410.
    let select_status = |status| if request.position.is_some() { StatusCode::GONE } else { status };
    match refusal {
        PageRefusal::UnknownCatalog => ApiError::new(
            select_status(StatusCode::NOT_FOUND),
            format!("the receiver has no catalog {catalog:.80}: check the name, or import it and run {command}"),
        ),
        PageRefusal::NotGranted => ApiError::new(
            select_status(StatusCode::FORBIDDEN),
            format!("the catalog {catalog} is not granted to terminal {terminal_id}: run {command}"),
        ),
        PageRefusal::TooManyAppliedRanges => ApiError::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("appliedSeqs from fromSeq {from_seq} does not fit a reply: send a higher fromSeq"),
        ),
    }
}
