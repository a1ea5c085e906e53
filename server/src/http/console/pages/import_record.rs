//! One import: what it changed, and the form that undoes it.

use axum::{Router, extract::Path, response::Response, routing::get};
use maud::{Render, html};

use super::{audit::translate_actor, import_changes, tables};
use crate::{
    http::console::{error::PageResult, form::Completion, layout::DATA, session::ConsoleUser},
    service::{Context, import},
};

pub(in crate::http::console) fn build_routes() -> Router<Context> {
    Router::new().route(&format_path("{import_id}"), get(show_page).post(handle_undo))
}

pub(super) fn format_path(import_id: impl std::fmt::Display) -> String {
    format!("{}/imports/{import_id}", DATA.path)
}

pub(super) fn format_title(user: &ConsoleUser, import_id: i64) -> String {
    user.t(format!("第 {import_id} 次导入"), format!("Import {import_id}"))
}

async fn show_page(user: ConsoleUser, Path(import_id): Path<i64>) -> PageResult<Response> {
    let (record, changes) = import::get_import(&user.context, &user.actor, import_id).await?;
    let (list, table) = (import_changes::create_list(&user)?, record.table_name);
    let (headings, page) = import_changes::select_page(&user, &list, table, &changes.rows);
    let fields = user.render_fields([
        (("数据", "Table"), html! { a href=(tables::format_path(table)) { (user.translate(table)) } }),
        (("文件", "File"), record.file_name.render()),
        (("文件行数", "Rows in the file"), record.row_count.render()),
        (("变更", "Changes"), import_changes::format_counts(&user, &changes.rows).render()),
        (("操作人", "Who"), translate_actor(&user, &record.actor).render()),
        (("时间", "When"), user.render_time(record.imported_at)),
        (("已撤销", "Undone"), record.undone_at.map(|time| user.render_time(time)).unwrap_or_default()),
    ]);
    let effect = user.t(
        "恢复下列各行的原值。导入之后的单据仍然有效。",
        "Restores the old values of the rows below. Documents since the import keep their effect.",
    );
    let wrap = |list| {
        html! {
            section.card {
                (fields)
                @if record.undone_at.is_none() && !changes.rows.is_empty() {
                    (user.create_form(&format_path(import_id)).render_collapsed(("撤销这次导入", "Undo this import"), html! { p.hint { (effect) } }))
                }
            }
            (list)
        }
    };
    list.respond((&DATA, Some(&format_title(&user, import_id))), &headings, page, wrap).await
}

async fn handle_undo(user: ConsoleUser, Path(import_id): Path<i64>) -> PageResult<Completion> {
    let count = import::undo_import(&user.context, &user.actor, import_id).await?;
    Ok(Completion::new(
        format_path(import_id),
        format!("已撤销，恢复了 {count} 行。"),
        format!("The import is undone. Rows restored: {count}."),
    ))
}
