//! The preview of an uploaded file, with the options for reading it and the form that imports it.

use axum::{
    Router,
    extract::Path,
    response::{IntoResponse, Response},
    routing::get,
};
use encoding_rs::Encoding;
use maud::{Markup, html};
use serde::Deserialize;

use super::{import_changes, import_record};
use crate::{
    DateOrder, DecimalMark, ImportOptions, ImportSummary, Table,
    domain::table::CellFormat,
    http::console::{
        error::{PageError, PageResult, split_refusal},
        form::{Completion, PostedForm},
        labels::Labeled,
        layout::DATA,
        page_url::PageUrl,
        session::ConsoleUser,
        time_field::parse_time_field,
        widgets::{Label, render_error_notice},
    },
    service::{
        Context,
        import::{self, ImportRequest, PreviewConfirmation},
    },
};

pub(super) const TABLE: Label = ("导入到", "Import into");
pub(super) const ENCODING: Label = ("CSV 编码", "CSV encoding");
pub(super) const ENCODINGS: [(&str, Label); 4] = [
    ("UTF-8", ("UTF-8", "UTF-8")),
    ("GB18030", ("GB18030（GBK）", "GB18030 (GBK)")),
    ("Big5", ("Big5", "Big5")),
    ("windows-1252", ("西欧（1252）", "Western (1252)")),
];

/// The fields that decide how the file is read. The URL has those of the current preview.
const OPTION_NAMES: [&str; 6] = ["table", "encoding", "decimalMark", "dateOrder", "countedAt", "overwrite"];

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(&format_path("{upload_id}"), get(show_page).post(handle_submit))
}

pub(super) fn format_path(upload_id: &str) -> String {
    format!("{}/previews/{upload_id}", DATA.path)
}

pub(super) fn list_table_choices() -> Vec<(&'static str, Label)> {
    Table::ALL.iter().filter(|table| table.is_importable()).map(|table| (table.as_str(), table.get_label())).collect()
}

/// A dry run with the options in `url`.
async fn create_request(user: &ConsoleUser, upload_id: &str, url: &PageUrl) -> PageResult<ImportRequest> {
    let (file_name, file) = import::get_upload(&user.context, &user.actor, upload_id).await?;
    let options = ImportOptions {
        overwrite: !url.get_parameter("overwrite").is_empty(),
        counted_at: parse_time_field(user, url.get_parameter("countedAt"))?,
        decimal_mark: parse_option(url.get_parameter("decimalMark"))?,
        date_order: parse_option(url.get_parameter("dateOrder"))?,
        dry_run: true,
        file_name,
    };
    let table = parse_option(url.get_parameter("table"))?.ok_or_else(PageError::bad_form)?;
    let encoding =
        Encoding::for_label_no_replacement(url.get_parameter("encoding").as_bytes()).ok_or_else(PageError::bad_form)?;
    Ok(ImportRequest { table, file, encoding, options, confirmation: None })
}

fn parse_option<T: std::str::FromStr>(text: &str) -> PageResult<Option<T>> {
    (!text.is_empty()).then(|| text.parse().map_err(|_| PageError::bad_form())).transpose()
}

async fn show_page(user: ConsoleUser, Path(upload_id): Path<String>) -> PageResult<Response> {
    let request = create_request(&user, &upload_id, &user.url).await?;
    let (table, title) = (request.table, format!("{}{}", user.t("预览：", "Preview: "), request.options.file_name));
    let summary = match split_refusal(import::import_table(&user.context, &user.actor, request).await)? {
        Ok(summary) => summary,
        Err(message) => {
            let content = html! {
                (render_error_notice(user.language, &message))
                (render_form(&user, table, None))
                p { a href=(PageUrl::new(DATA.path).with_parameter("into", table.as_str())) { (user.t("上传改好的文件", "Upload a corrected file")) } }
            };
            return Ok(user.render_titled_page(&DATA, &title, content).await?.into_response());
        }
    };
    let list = import_changes::create_list(&user)?;
    let (headings, page) = import_changes::select_page(&user, &list, table, &summary.rows);
    let wrap = |list| {
        html! {
            p.lead #counts { strong { (user.translate(table)) } ": " (import_changes::format_counts(&user, &summary.rows)) }
            @if !summary.notes.is_empty() {
                div.notice.warn { @for note in &summary.notes { p.sentence { (user.language.select_text(note)) } } }
            }
            (render_form(&user, table, Some(&summary)))
            (list)
        }
    };
    list.respond((&DATA, Some(&title)), &headings, page, wrap).await
}

/// One form has both buttons, so that an option cannot be changed and then left out of the import.
fn render_form(user: &ConsoleUser, table: Table, summary: Option<&ImportSummary>) -> Markup {
    let form = user.create_form(&user.url.path);
    let get_option = |name| user.url.get_parameter(name);
    let render_select = |label, name, choices: &[_]| form.render_select(label, name, choices, get_option(name));
    let add_automatic = |choices| [vec![("", ("按文件判断", "As the file shows"))], choices].concat();
    let has_dates = table.get_columns().iter().any(|column| column.format == CellFormat::Date);
    let fields = html! {
        (render_select(TABLE, "table", &list_table_choices()))
        (render_select(ENCODING, "encoding", &ENCODINGS))
        @if has_dates {
            (render_select(("日期顺序", "Date order"), "dateOrder", &add_automatic(DateOrder::list_choices())))
        } @else {
            (render_select(("小数点符号", "Decimal mark"), "decimalMark", &add_automatic(DecimalMark::list_choices())))
        }
        @if table == Table::Items || !get_option("countedAt").is_empty() {
            label {
                (user.t("盘点时间（留空为现在）", "Counted at (empty means now)"))
                input name="countedAt" type="datetime-local" value=(form.get_value("countedAt", get_option("countedAt")));
            }
        }
        @if !has_dates {
            label.choice {
                input name="overwrite" type="checkbox" checked[!form.get_value("overwrite", get_option("overwrite")).is_empty()];
                (user.t("未改动的值也写入", "Also set values that I did not edit"))
            }
        }
        div.buttons {
            button { (user.t("更新预览", "Update the preview")) }
            @if let Some(summary) = summary.filter(|summary| summary.row_count > 0) {
                button.primary name="digest" value=(summary.digest) { (user.t("确认导入", "Import these changes")) }
            }
            a href=(DATA.path) { (user.t("取消", "Cancel")) }
        }
    };
    html! { section.card { (form.render(fields)) } }
}

/// Its other fields are [`OPTION_NAMES`].
#[derive(Deserialize)]
struct SubmitInput {
    /// Of the previewed changes. Only the button that imports sends it.
    digest: Option<String>,
}

async fn handle_submit(
    Path(upload_id): Path<String>,
    PostedForm { user, input, fields }: PostedForm<SubmitInput>,
) -> PageResult<Completion> {
    let url = OPTION_NAMES
        .iter()
        .fold(PageUrl::new(&user.url.path), |url, name| url.with_parameter(name, fields.get_value(name)));
    let mut request = create_request(&user, &upload_id, &url).await?;
    let previewed_url = fields.get_page();
    let has_new_options = OPTION_NAMES.iter().any(|name| url.get_parameter(name) != previewed_url.get_parameter(name));
    let Some(digest) = input.digest.filter(|_| !has_new_options) else {
        return Ok(Completion::new(
            url,
            "已按这些选项更新预览，尚未导入。",
            "The preview now uses these options. Nothing is imported yet.",
        ));
    };
    request.options.dry_run = false;
    request.confirmation = Some(PreviewConfirmation { upload_id, digest });
    let ImportSummary { import_id, row_count, notes, .. } =
        import::import_table(&user.context, &user.actor, request).await?;
    let (zh, en) = (format!("已导入 {row_count} 行。"), format!("Rows imported: {row_count}."));
    Ok(Completion::new(import_record::format_path(import_id.unwrap_or_default()), zh, en).with_notes(notes))
}
