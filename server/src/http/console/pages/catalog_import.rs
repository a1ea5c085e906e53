//! Importing a file into a catalog: the upload, its preview and the confirmation.

use axum::{Router, extract::Path, routing::get};
use encoding_rs::Encoding;
use maud::{Markup, html};
use serde::{Deserialize, de::IgnoredAny};
use stowline_protocol::limits::LABEL_BYTES;

use super::{
    catalogs::{CATALOG, format_url},
    data::{complete_upload, render_file_input, save_posted_file},
    import_preview::{ENCODING, ENCODINGS},
};
use crate::{
    CatalogImportOptions, CatalogImportSummary, ChangeCounts, Message,
    domain::catalog::MAX_CATALOG_NAME_CHARS,
    http::console::{
        error::{PageError, PageResult, split_refusal},
        form::{Completion, PostedForm},
        layout::CATALOGS,
        page_url::PageUrl,
        session::ConsoleUser,
        widgets::render_error_notice,
    },
    service::{
        Context,
        import::{self, CatalogImportRequest},
    },
};

/// The fields of the upload form, which the URL of the preview repeats.
const OPTION_NAMES: [&str; 4] = ["catalog", "key", "encoding", "replace"];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(&format_path("{upload_id}"), get(show_preview).post(handle_confirm))
}

fn format_path(upload_id: &str) -> String {
    format!("{}/previews/{upload_id}", CATALOGS.path)
}

pub(super) fn render_upload_form(user: &ConsoleUser) -> Markup {
    let form = user.create_form(CATALOGS.path);
    let fields = html! {
        (form.render_text_input(CATALOG, "catalog", MAX_CATALOG_NAME_CHARS))
        label {
            (user.t("主键列（新目录必填）", "Key column (for a new catalog)"))
            input name="key" value=(form.get_value("key", "")) maxlength=(LABEL_BYTES) autocapitalize="none";
        }
        (render_file_input(user))
        (form.render_select(ENCODING, "encoding", &ENCODINGS, ""))
        label.choice {
            input name="replace" type="checkbox" checked[!form.get_value("replace", "").is_empty()];
            (user.t("删除文件里没有的行和列", "Delete the rows and columns that the file lacks"))
        }
        button.primary { (user.t("上传并预览", "Upload and preview")) }
    };
    html! { section.card { (form.render_with_file(fields)) } }
}

/// Its input is [`OPTION_NAMES`].
pub(super) async fn handle_upload(PostedForm { user, fields, .. }: PostedForm<IgnoredAny>) -> PageResult<Completion> {
    let url = PageUrl::new(&format_path(&save_posted_file(&user, &fields).await?));
    Ok(complete_upload(&OPTION_NAMES.iter().fold(url, |url, name| url.with_parameter(name, fields.get_value(name)))))
}

/// A dry run with the options in `url`.
async fn create_request(user: &ConsoleUser, upload_id: &str, url: &PageUrl) -> PageResult<CatalogImportRequest> {
    let (_, file) = import::get_upload(&user.context, &user.actor, upload_id).await?;
    let [name, key, encoding, replace] = OPTION_NAMES.map(|name| url.get_parameter(name).trim());
    let options = CatalogImportOptions {
        key_column: (!key.is_empty()).then(|| key.to_owned()),
        replace: !replace.is_empty(),
        dry_run: true,
    };
    let encoding = Encoding::for_label_no_replacement(encoding.as_bytes()).ok_or_else(PageError::bad_form)?;
    Ok(CatalogImportRequest { name: name.to_owned(), file, encoding, options, upload_id: None })
}

async fn show_preview(user: ConsoleUser, Path(upload_id): Path<String>) -> PageResult {
    let request = create_request(&user, &upload_id, &user.url).await?;
    let title = format!("{}{}", user.t("预览：", "Preview: "), request.name);
    let content = match split_refusal(import::import_catalog(&user.context, &user.actor, request).await)? {
        Ok(summary) => render_preview(&user, &summary),
        Err(message) => html! { (render_error_notice(user.language, &message)) (render_upload_form(&user)) },
    };
    user.render_titled_page(&CATALOGS, &title, content).await
}

fn render_preview(user: &ConsoleUser, summary: &CatalogImportSummary) -> Markup {
    let buttons = html! {
        div.buttons {
            button.primary { (user.t("确认导入", "Import these changes")) }
            a href=(CATALOGS.path) { (user.t("取消", "Cancel")) }
        }
    };
    html! {
        p.lead #counts { (user.language.select_text(&describe_counts(summary.counts))) }
        @if !summary.notes.is_empty() {
            div.notice.warn { @for note in &summary.notes { p.sentence { (user.language.select_text(note)) } } }
        }
        section.card { (user.create_form(&user.url.path).render(buttons)) }
        h2 { (user.t("文件的前几行", "The first rows of the file")) }
        table {
            thead { tr { @for member in &summary.members { th scope="col" { (member) } } } }
            tbody {
                @for cells in &summary.sample_rows {
                    tr { @for (member, cell) in summary.members.iter().zip(cells) { td data-label=(member) { div { (cell) } } } }
                }
            }
        }
    }
}

fn describe_counts(ChangeCounts { added, changed, deleted }: ChangeCounts) -> Message {
    Message::new(
        format!("新增 {added} 行，修改 {changed} 行，删除 {deleted} 行。"),
        format!("Rows added: {added}, changed: {changed}, deleted: {deleted}."),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoInput {}

async fn handle_confirm(
    Path(upload_id): Path<String>,
    PostedForm { user, fields, .. }: PostedForm<NoInput>,
) -> PageResult<Completion> {
    let mut request = create_request(&user, &upload_id, &fields.get_page()).await?;
    (request.options.dry_run, request.upload_id) = (false, Some(upload_id));
    let url = format_url(&request.name);
    let summary = import::import_catalog(&user.context, &user.actor, request).await?;
    let Message { zh, en } = describe_counts(summary.counts);
    Ok(Completion::new(url, zh, en).with_notes(summary.notes))
}
