//! Uploading a file for import, downloading a table, and the latest imports.

use axum::{Router, extract::Path, response::Response, routing::get};
use maud::{Markup, html};
use serde::Deserialize;

use super::{audit::translate_actor, import_preview, import_record, tables};
use crate::{
    ImportRecord, MAX_IMPORT_BYTES, Message, Table,
    domain::import::MAX_IMPORT_ROWS,
    http::console::{
        error::PageResult,
        form::{Completion, Fields, PostedForm},
        layout::DATA,
        list::{Cell, Filter, List, create_csv_download, list_cells},
        page_url::PageUrl,
        session::ConsoleUser,
        widgets::{Severity, cells, render_code, render_tag},
    },
    service::{Context, import, tables::export_table},
};

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new()
        .route(DATA.path, get(show_page).post(handle_upload))
        .route(&format!("{}/{{table}}", DATA.path), get(handle_export))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UploadInput {
    table: Table,
    encoding: String,
}

async fn handle_upload(PostedForm { user, input, fields }: PostedForm<UploadInput>) -> PageResult<Completion> {
    let url = PageUrl::new(&import_preview::format_path(&save_posted_file(&user, &fields).await?));
    Ok(complete_upload(&url.with_parameter("table", input.table.as_str()).with_parameter("encoding", &input.encoding)))
}

/// Returns the id of the upload.
pub(super) async fn save_posted_file(user: &ConsoleUser, fields: &Fields) -> PageResult<String> {
    let (file_name, file) = fields.file.as_ref().ok_or_else(|| Message::new("请选择文件", "Choose a file"))?;
    Ok(import::save_upload(&user.context, &user.actor, file_name, file).await?)
}

pub(super) fn complete_upload(preview_url: &PageUrl) -> Completion {
    Completion::new(
        preview_url,
        "文件已上传，尚未导入。请核对下面的预览。",
        "The file is uploaded, and not yet imported. Check the preview below.",
    )
}

async fn handle_export(user: ConsoleUser, Path(table): Path<Table>) -> PageResult<Response> {
    Ok(create_csv_download(table.as_str(), &export_table(&user.context, &user.actor, table).await?))
}

async fn show_page(user: ConsoleUser) -> PageResult<Response> {
    let table_label = ("数据", "Table");
    let filters = vec![Filter::Choice("table", table_label, import_preview::list_table_choices())];
    let list = List::new(&user, "imports", ("文件名或操作人", "File name or user"), filters)?;
    let mut imports = import::list_imports(&user.context, &user.actor).await?;
    imports.retain(|record| {
        list.query.matches_search([&record.file_name, &record.actor])
            && list.query.matches_filter("table", record.table_name.as_str())
    });
    let page = list.query.select_page(imports).map(|record| create_import_cells(&user, &record));
    let table_rows = Table::ALL.iter().map(|&table| {
        let columns: Vec<_> =
            table.get_columns().iter().map(|column| user.t(column.header_zh, column.header)).collect();
        cells![
            html! { a href=(tables::format_path(table)) { (user.translate(table)) } },
            render_code(columns.join(", ")),
            html! { a href={ (DATA.path) "/" (table.as_str()) } { (table.as_str()) ".csv" } },
        ]
    });
    let wrap = |list| {
        html! {
            (render_upload_form(&user))
            (user.render_table([table_label, ("列", "Columns"), ("下载", "Download")], table_rows))
            h2 { (user.t("最近的导入（打开后可撤销）", "Latest imports (open one to undo it)")) }
            (list)
        }
    };
    let headings = [
        ("导入", "Import"),
        table_label,
        ("文件", "File"),
        ("变更行数", "Rows changed"),
        ("操作人", "Who"),
        ("时间", "When"),
    ];
    list.respond((&DATA, None), &headings, page, wrap).await
}

pub(super) fn render_file_input(user: &ConsoleUser) -> Markup {
    let size_mib = MAX_IMPORT_BYTES >> 20;
    html! {
        label.grow {
            (user.t(
                format!("CSV 或 .xlsx 文件（最大 {size_mib} MiB、{MAX_IMPORT_ROWS} 行）"),
                format!("CSV or .xlsx file (up to {size_mib} MiB and {MAX_IMPORT_ROWS} rows)"),
            ))
            input name="file" type="file" accept=".csv,.tsv,.txt,.xlsx" required;
        }
    }
}

fn render_upload_form(user: &ConsoleUser) -> Markup {
    let form = user.create_form(DATA.path);
    let fields = html! {
        (form.render_select(import_preview::TABLE, "table", &import_preview::list_table_choices(), user.url.get_parameter("into")))
        (render_file_input(user))
        (form.render_select(import_preview::ENCODING, "encoding", &import_preview::ENCODINGS, ""))
        button.primary { (user.t("上传并预览", "Upload and preview")) }
    };
    html! {
        section.card { (form.render_with_file(fields)) }
        p.hint {
            (user.t(
                "确认预览之后才会写入。导入是设定数量，不是累加。更新已有的商品或课时包时，文件只需编号和要改的列，例如“商品编码, 数量”。",
                "Nothing is written until you confirm the preview. An import sets balances, and does not add to them. To update \
                 existing items or packs, a file needs only the id and the columns to change, such as sku and qty.",
            ))
        }
    }
}

fn create_import_cells(user: &ConsoleUser, record: &ImportRecord) -> Vec<Cell> {
    let (title, state) =
        (import_record::format_title(user, record.id), record.undone_at.map(|_| user.t("已撤销", "Undone")));
    let link = html! {
        a href=(import_record::format_path(record.id)) { (title) }
        @if let Some(state) = state { " " (render_tag(Severity::Plain, state)) }
    };
    list_cells![
        Cell::new(format!("{title} {}", state.unwrap_or_default()).trim_end(), link),
        user.translate(record.table_name),
        &record.file_name,
        record.changed_row_count,
        translate_actor(user, &record.actor),
        user.create_time_cell(record.imported_at),
    ]
}
