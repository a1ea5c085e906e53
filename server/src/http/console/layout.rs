//! The layout around every page.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::{
    HOME, error::PageResult, language::Language, pages::account::SIGN_OUT, session::ConsoleUser, widgets::Label,
};
use crate::{Role, domain::fleet::Totals, service::fleet};

/// An entry in the navigation.
pub(super) struct Section {
    pub(super) path: &'static str,
    pub(super) label: Label,
    /// The least role that may open it.
    pub(super) role: Role,
    badge: fn(&Totals) -> i64,
}

const fn create_section(path: &'static str, zh: &'static str, en: &'static str, role: Role) -> Section {
    Section { path, label: (zh, en), role, badge: |_| 0 }
}

pub(super) const FLEET: Section = create_section(HOME, "终端", "Fleet", Role::Viewer);
pub(super) const TODO: Section = Section {
    badge: |totals| totals.held - totals.approvals,
    ..create_section("/console/todo", "待办", "To do", Role::Viewer)
};
pub(super) const APPROVALS: Section = Section {
    badge: |totals| totals.approvals,
    ..create_section("/console/approvals", "审批", "Approvals", Role::Viewer)
};
pub(super) const DOCUMENTS: Section = create_section("/console/documents", "单据", "Documents", Role::Viewer);
pub(super) const STOCK: Section = create_section("/console/tables/items", "库存", "Stock", Role::Viewer);
pub(super) const LESSONS: Section = create_section("/console/tables/lesson-packs", "课时", "Lessons", Role::Viewer);
pub(super) const STREAMS: Section = create_section("/console/streams", "数据流", "Streams", Role::Viewer);
pub(super) const RECONCILIATION: Section =
    create_section("/console/reconciliation", "对账", "Reconciliation", Role::Viewer);
pub(super) const DATA: Section = create_section("/console/data", "导入导出", "Import and export", Role::Supervisor);
pub(super) const CATALOGS: Section = create_section("/console/catalogs", "目录", "Catalogs", Role::Supervisor);
pub(super) const CATALOG_GRANTS: Section =
    create_section("/console/catalogs/grants", "目录授权", "Catalog grants", Role::Admin);
pub(super) const AUDIT: Section = create_section("/console/audit", "操作记录", "Audit", Role::Supervisor);
pub(super) const TOKENS: Section = create_section("/console/tokens", "登记", "Enrolment", Role::Admin);
pub(super) const USERS: Section = create_section("/console/users", "用户", "Users", Role::Admin);
pub(super) const ACCOUNT: Section = create_section("/console/account", "我的账号", "My account", Role::Viewer);

const NAVIGATION: &[Section] =
    &[FLEET, TODO, APPROVALS, DOCUMENTS, STOCK, LESSONS, RECONCILIATION, STREAMS, DATA, CATALOGS, AUDIT, TOKENS, USERS];

impl ConsoleUser {
    /// A page of `section`, headed by the section's name.
    pub(super) async fn render_page(&self, section: &Section, content: Markup) -> PageResult {
        self.render_titled_page(section, self.select_label(section.label), content).await
    }

    pub(super) async fn render_titled_page(&self, section: &Section, title: &str, content: Markup) -> PageResult {
        let totals = fleet::get_totals(&self.context).await?;
        let body = html! {
            a.skip href="#content" { (self.t("跳到正文", "Skip to the content")) }
            header {
                a.brand href=(HOME) { "Stowline" }
                nav {
                    @for entry in NAVIGATION.iter().filter(|entry| self.actor.role >= entry.role) {
                        a href=(entry.path) aria-current=[(entry.path == section.path).then_some("page")] {
                            (self.select_label(entry.label))
                            @if let count @ 1.. = (entry.badge)(&totals) { span.count { (count) } }
                        }
                    }
                }
                div.account {
                    (render_language_link(self.language))
                    a href=(ACCOUNT.path) title=(self.select_label(ACCOUNT.label)) { (self.actor.name) }
                    (self.create_form(SIGN_OUT).render(html! { button { (self.t("退出", "Sign out")) } }))
                }
            }
            main #content tabindex="-1" {
                h1 { (title) }
                @if let Some(outcome) = &self.outcome { (outcome.render_notice(self.language)) }
                (content)
            }
        };
        Ok(render_document(self.language, title, &body))
    }
}

pub(super) fn render_language_link(language: Language) -> Markup {
    html! { a href={ "/console/language?to=" (language.t("en", "zh")) } { (language.t("English", "中文")) } }
}

pub(super) fn render_document(language: Language, title: &str, body: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang=(language.t("zh-Hans", "en")) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Stowline" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console/style.css";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}
