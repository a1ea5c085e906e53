//! Answers a terminal's request for a page of a catalog.

use stowline_protocol::{CatalogLayout, CatalogPage, CatalogRequest, CatalogVersion};

use super::{built_in, has_catalog};
use crate::{
    Error, Result,
    domain::{
        catalog::{BuiltInCatalog, CatalogPosition, is_valid_name},
        sync_token::SyncToken,
    },
    repository::{
        Connection, Lock,
        catalogs::{
            self,
            grants::{self, StoredGrant},
            pages::{self, ChangePage},
        },
        documents, feed, sync_tokens,
    },
    service::Context,
};

/// This many ranges and a full page still fit a reply.
const MAX_APPLIED_RANGES: usize = 40_000;

pub(crate) enum PageRefusal {
    UnknownCatalog,
    NotGranted,
    /// `appliedSeqs` would not fit the reply.
    TooManyAppliedRanges,
}

/// Returns the JSON text of a [`CatalogPage`].
pub(crate) async fn get_page(context: &Context, request: &CatalogRequest) -> Result<Result<String, PageRefusal>> {
    if !is_valid_name(&request.catalog) {
        return Ok(Err(PageRefusal::UnknownCatalog));
    }
    let now = context.now_ms();
    if request.catalog == BuiltInCatalog::Items.as_str() && is_outdated(context, request).await? {
        let mut tx = context.database.begin(Lock::Documents).await?;
        built_in::update_catalog(&mut tx, BuiltInCatalog::Items).await?;
        tx.commit().await?;
    }
    let mut snapshot = context.database.begin_snapshot().await?;
    let page = match grants::find_grant(&mut snapshot, &request.terminal_id, &request.catalog).await? {
        Some(grant) => read_page(&mut snapshot, request, grant, context.settings.catalog_page_bytes, now).await?,
        None if has_catalog(&mut snapshot, &request.catalog).await? => Err(PageRefusal::NotGranted),
        None => Err(PageRefusal::UnknownCatalog),
    };
    snapshot.rollback().await?;
    Ok(page)
}

/// False without a grant, so that such a request never takes the write lock.
async fn is_outdated(context: &Context, request: &CatalogRequest) -> Result<bool> {
    let mut connection = context.database.read().await?;
    let grant = grants::find_grant(&mut connection, &request.terminal_id, &request.catalog).await?;
    match grant.and_then(|grant| grant.catalog.feed_position) {
        Some(position) => Ok(position < feed::get_last_position(&mut connection).await?
            || catalogs::has_changed_skus(&mut connection).await?),
        None => Ok(false),
    }
}

async fn read_page(
    snapshot: &mut Connection,
    request: &CatalogRequest,
    grant: StoredGrant,
    page_bytes: usize,
    now: i64,
) -> Result<Result<String, PageRefusal>> {
    let stored_position = find_valid_position(snapshot, request, &grant).await?;
    let full_copy = stored_position.is_none().then(|| create_layout(&grant));
    let StoredGrant { grant_id, start_change_number: granted_change_number, catalog, subset } = grant;
    let (change_number, start_change_number) = stored_position.map_or((0, catalog.last_change_number), |position| {
        // The terminal could have edited its position.
        (position.change_number, position.start_change_number.max(granted_change_number))
    });
    let mut position =
        CatalogPosition { grant_id, version_digest: catalog.version_digest, change_number, start_change_number };

    let ChangePage { rows, deleted_keys, next_change_number } =
        pages::read_page(snapshot, subset.id, &position, page_bytes).await?;
    position.change_number = next_change_number.map_or(catalog.last_change_number, |number| number - 1);
    let version = match next_change_number {
        Some(_) => None,
        None => match read_version(snapshot, request, catalog.feed_position).await? {
            None => return Ok(Err(PageRefusal::TooManyAppliedRanges)),
            version => version,
        },
    };
    let position = position.to_string();
    encode_page(&CatalogPage { server_time: now, full_copy, rows: (), deleted_keys, position, version }, &rows).map(Ok)
}

/// `rows` are stored as JSON, and parsing them again would take a sixth of the page's time.
fn encode_page(page: &CatalogPage<()>, rows: &str) -> Result<String> {
    let json = serde_json::to_string(page).map_err(Error::internal)?;
    // A quotation mark within a string is escaped, so only the member matches.
    let (head, tail) = json.split_once(r#""rows":null"#).ok_or_else(|| Error::internal("a page has no `rows`"))?;
    Ok([head, r#""rows":["#, rows, "]", tail].concat())
}

/// The request's position, if it was issued under this grant and this database has every change before it.
async fn find_valid_position(
    snapshot: &mut Connection,
    request: &CatalogRequest,
    grant: &StoredGrant,
) -> Result<Option<CatalogPosition>> {
    let position = request.position.as_deref().and_then(CatalogPosition::parse);
    let Some(position) = position.filter(|position| position.grant_id == grant.grant_id) else { return Ok(None) };
    Ok(catalogs::has_version(snapshot, &request.catalog, &position.version_digest).await?.then_some(position))
}

fn create_layout(StoredGrant { catalog, subset, .. }: &StoredGrant) -> CatalogLayout {
    let indexed_members = catalog.name.parse().map_or(&[][..], BuiltInCatalog::get_indexed_members);
    CatalogLayout {
        key: catalog.key_member.clone(),
        index: indexed_members.iter().map(|&member| member.to_owned()).collect(),
        expected_row_count: subset.row_count,
    }
}

/// `None` if it has more than [`MAX_APPLIED_RANGES`].
async fn read_version(
    snapshot: &mut Connection,
    request: &CatalogRequest,
    feed_position: Option<i64>,
) -> Result<Option<CatalogVersion>> {
    let restored = is_restored(snapshot, request).await?;
    let from_seq = if restored { 1 } else { request.from_seq };
    let (last_position, limit) = (feed_position.unwrap_or(i64::MAX), MAX_APPLIED_RANGES as i64 + 1);
    let applied_seqs =
        documents::list_applied_seqs(snapshot, request.install_id, from_seq, last_position, limit).await?;
    Ok((applied_seqs.len() <= MAX_APPLIED_RANGES).then_some(CatalogVersion { applied_seqs, restored }))
}

/// False for another receiver's token, since a terminal does not send that receiver's documents here.
async fn is_restored(snapshot: &mut Connection, request: &CatalogRequest) -> Result<bool> {
    let Some(token) = request.sync_token.as_deref().map(SyncToken::parse) else { return Ok(false) };
    let receiver_id = sync_tokens::find_receiver_without_token(snapshot, &token.id).await?;
    Ok(receiver_id.is_some_and(|own_id| request.receiver_id.is_none_or(|id| id.to_string() == own_id)))
}
