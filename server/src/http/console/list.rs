//! The one mechanism behind every list: search, filters, paging, a total and CSV export, all kept in the URL.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{NaiveDate, NaiveTime, TimeDelta};
use maud::{Markup, Render, html};

use super::{
    error::PageResult,
    layout::Section,
    page_url::PageUrl,
    session::ConsoleUser,
    widgets::{Label, PAGE_ROWS, Severity, render_tag},
};
use crate::{
    Message,
    domain::list::{ListPage, ListQuery, PageRange},
    service::tables::{EXPORT_ROLE, export_rows},
};

/// The heading of a column of forms, which is not exported.
pub(super) const ACTION: Label = ("处理", "Action");

const MAX_EXPORT_ROWS: i64 = 100_000;
const MAX_SEARCH_CHARS: usize = 200;

/// The cells of a list's row, from anything that converts to a [`Cell`].
macro_rules! list_cells {
    ($($cell:expr),+ $(,)?) => { vec![$($crate::http::console::list::Cell::from($cell)),+] };
}
pub(super) use list_cells;

/// A value as it is exported, and as it is shown.
pub(super) struct Cell {
    text: String,
    markup: Markup,
}

impl Cell {
    pub(super) fn new(text: impl ToString, markup: Markup) -> Self {
        Self { text: text.to_string(), markup }
    }

    pub(super) fn from_tags<'t>(tags: impl Iterator<Item = (Severity, &'t str)> + Clone) -> Self {
        let text = Vec::from_iter(tags.clone().map(|(_, text)| text)).join(", ");
        Self { text, markup: html! { @for (severity, text) in tags { (render_tag(severity, text)) " " } } }
    }
}

impl<T: std::fmt::Display> From<T> for Cell {
    fn from(value: T) -> Self {
        let text = value.to_string();
        Self { markup: text.render(), text }
    }
}

impl Render for Cell {
    fn render_to(&self, buffer: &mut String) {
        self.markup.render_to(buffer);
    }
}

pub(super) enum Filter {
    Text(&'static str, Label),
    Date(&'static str, Label),
    Choice(&'static str, Label, Vec<(&'static str, Label)>),
}

/// The two filters that set [`ListQuery::times`]. Both dates are included.
pub(super) const FROM_DATE: Filter = Filter::Date("from", ("开始日期", "From"));
pub(super) const TO_DATE: Filter = Filter::Date("to", ("结束日期", "To"));

impl Filter {
    fn get_name_and_label(&self) -> (&'static str, Label) {
        let (Self::Text(name, label) | Self::Date(name, label) | Self::Choice(name, label, _)) = self;
        (name, *label)
    }

    fn accepts(&self, value: &str) -> bool {
        match self {
            Self::Text(..) => value.chars().count() <= MAX_SEARCH_CHARS,
            Self::Date(..) => value.len() == 10 && value.parse::<NaiveDate>().is_ok(),
            Self::Choice(.., choices) => choices.iter().any(|(choice, _)| *choice == value),
        }
    }
}

pub(super) struct List<'a> {
    user: &'a ConsoleUser,
    /// The name of its export.
    name: &'static str,
    /// What the search covers.
    search_label: Label,
    filters: Vec<Filter>,
    /// Replaces the headings in an export that can be imported.
    export_headers: Option<Vec<&'static str>>,
    pub(super) query: ListQuery,
}

impl<'a> List<'a> {
    /// Reads the query from the URL. An invalid value is an error, never ignored.
    pub(super) fn new(
        user: &'a ConsoleUser,
        name: &'static str,
        search_label: Label,
        filters: Vec<Filter>,
    ) -> PageResult<Self> {
        let get_parameter = |name| user.url.get_parameter(name).trim();
        let create_error = |(zh, en): Label, value: &str| {
            Message::new(format!("{zh}“{value:.40}”无效"), format!("{en} \"{value:.40}\" is not valid"))
        };
        let page_number = match get_parameter("page") {
            "" => 1,
            text => text
                .parse::<u32>()
                .ok()
                .filter(|&number| number > 0)
                .ok_or_else(|| create_error(("页码", "Page"), text))?,
        };
        let mut range = PageRange { limit: PAGE_ROWS, offset: i64::from(page_number - 1) * PAGE_ROWS };
        if is_export(user) {
            user.require_role(EXPORT_ROLE)?;
            range = PageRange { limit: MAX_EXPORT_ROWS, offset: 0 };
        }
        let mut query =
            ListQuery { search: get_parameter("q").to_owned(), filters: Default::default(), times: None, range };
        if query.search.chars().count() > MAX_SEARCH_CHARS {
            return Err(create_error(("搜索内容", "Search"), &query.search).into());
        }
        for filter in &filters {
            let (name, label) = filter.get_name_and_label();
            match get_parameter(name) {
                "" => {}
                value if filter.accepts(value) => _ = query.filters.insert(name, value.to_owned()),
                value => return Err(create_error(label, value).into()),
            }
        }
        let mut list = Self { user, name, search_label, filters, export_headers: None, query };
        let [from, to] = ["from", "to"].map(|name| list.query.get_filter(name).and_then(|date| date.parse().ok()));
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Message::new("开始日期晚于结束日期", "The start date is after the end date").into());
        }
        list.restrict_dates(from, to);
        Ok(list)
    }

    pub(super) fn with_export_headers(self, headers: Vec<&'static str>) -> Self {
        Self { export_headers: Some(headers), ..self }
    }

    /// Narrows the query to the site's days from `from` to `to`.
    pub(super) fn restrict_dates(&mut self, from: Option<NaiveDate>, to: Option<NaiveDate>) {
        let get_start = |date: NaiveDate| {
            let offset_ms = i64::from(self.user.context.settings.utc_offset.local_minus_utc()) * 1000;
            date.and_time(NaiveTime::MIN).and_utc().timestamp_millis() - offset_ms
        };
        if from.or(to).is_some() {
            let times = self.query.times.clone().unwrap_or(i64::MIN..i64::MAX);
            let end = to.map_or(i64::MAX, |date| get_start(date) + TimeDelta::days(1).num_milliseconds());
            self.query.times = Some(from.map_or(i64::MIN, get_start).max(times.start)..end.min(times.end));
        }
    }

    /// The export if one was requested. Otherwise the page that `wrap` builds around the list.
    pub(super) async fn respond(
        &self,
        (section, title): (&Section, Option<&str>),
        headings: &[Label],
        page: ListPage<Vec<Cell>>,
        wrap: impl FnOnce(Markup) -> Markup,
    ) -> PageResult<Response> {
        if is_export(self.user) {
            return self.export(headings, page).await;
        }
        let summary = self.render_summary(&page);
        let pager = self.render_pager(&page);
        let table = self.user.render_rows(headings, page.rows, self.get_empty_label());
        let content = wrap(html! { (self.render_controls()) (summary) (table) (pager) });
        let title = title.unwrap_or(self.user.select_label(section.label));
        Ok(self.user.render_titled_page(section, title, content).await?.into_response())
    }

    async fn export(&self, headings: &[Label], page: ListPage<Vec<Cell>>) -> PageResult<Response> {
        if page.total > MAX_EXPORT_ROWS || !page.is_total_exact {
            return Err(Message::new(
                format!("一次最多导出 {MAX_EXPORT_ROWS} 行，请先筛选"),
                format!("An export has at most {MAX_EXPORT_ROWS} rows: narrow the list with a filter"),
            )
            .into());
        }
        let labels =
            headings.iter().filter(|&&heading| heading != ACTION).map(|&heading| self.user.select_label(heading));
        let headers = self.export_headers.clone().unwrap_or_else(|| labels.collect());
        let rows = page.rows.into_iter().map(|cells| {
            cells
                .into_iter()
                .zip(headings)
                .filter(|(_, heading)| **heading != ACTION)
                .map(|(cell, _)| cell.text)
                .collect()
        });
        let csv = export_rows(&self.user.context, &self.user.actor, self.name, &headers, rows.collect()).await?;
        Ok(create_csv_download(self.name, &csv))
    }

    fn is_narrowed(&self) -> bool {
        !self.user.url.get_parameter("q").is_empty() || !self.query.filters.is_empty()
    }

    fn get_empty_label(&self) -> Label {
        if self.is_narrowed() {
            ("没有符合条件的记录", "Nothing matches")
        } else {
            ("暂无记录", "Nothing here")
        }
    }

    /// The page's URL without the list's own parameters.
    fn get_unfiltered_url(&self) -> PageUrl {
        let names = self.filters.iter().map(|filter| filter.get_name_and_label().0);
        names.chain(["q", "page"]).fold(self.user.url.clone(), |url, name| url.with_parameter(name, ""))
    }

    fn render_controls(&self) -> Markup {
        let (user, url) = (self.user, self.get_unfiltered_url());
        html! {
            form.card.filters method="get" action=(url.path) role="search" {
                @for (name, value) in &url.parameters { input type="hidden" name=(name) value=(value); }
                label.search {
                    (user.select_label(self.search_label))
                    input name="q" type="search" value=(user.url.get_parameter("q")) maxlength=(MAX_SEARCH_CHARS);
                }
                @for filter in &self.filters {
                    @let (name, label) = filter.get_name_and_label();
                    @let value = self.query.get_filter(name).unwrap_or_default();
                    @match filter {
                        Filter::Choice(.., choices) => {
                            (user.render_select(label, name, &[&[("", ("全部", "All"))], choices.as_slice()].concat(), value))
                        }
                        Filter::Date(..) => label { (user.select_label(label)) input name=(name) type="date" value=(value); }
                        Filter::Text(..) => label { (user.select_label(label)) input name=(name) size="8" value=(value); }
                    }
                }
                button.primary { (user.t("查找", "Search")) }
            }
        }
    }

    fn render_summary(&self, page: &ListPage<Vec<Cell>>) -> Markup {
        let (user, total, offset) = (self.user, page.total, self.query.range.offset);
        let total_text = match page.is_total_exact {
            true => user.t(format!("共 {total} 条"), format!("{total} in all")),
            false => user.t(
                format!("至少 {total} 条；缩小搜索范围可查看全部"),
                format!("At least {total}: narrow the search to cover all"),
            ),
        };
        html! {
            p.summary {
                strong #total { (total_text) }
                @if (1..total).contains(&(page.rows.len() as i64)) {
                    span.hint { (user.t("本页 ", "Showing ")) (offset + 1) "–" (offset + page.rows.len() as i64) }
                }
                @if self.is_narrowed() || offset > 0 { a href=(self.get_unfiltered_url()) { (user.t("清除条件", "Reset")) } }
                @if user.actor.role >= EXPORT_ROLE && total > 0 {
                    a href=(user.url.with_parameter("page", "").with_parameter("format", "csv")) { (user.t("导出 CSV", "Export CSV")) }
                }
            }
        }
    }

    fn render_pager(&self, page: &ListPage<Vec<Cell>>) -> Markup {
        let (user, number) = (self.user, self.query.range.offset / PAGE_ROWS + 1);
        let last_number = (page.total + PAGE_ROWS - 1) / PAGE_ROWS;
        let links = [
            (number > 2, 1, user.t("首页", "First")),
            (number > 1, number - 1, user.t("上一页", "Previous")),
            (number < last_number, number + 1, user.t("下一页", "Next")),
            (number + 1 < last_number && page.is_total_exact, last_number, user.t("末页", "Last")),
        ];
        html! {
            p.pager {
                @for (_, number, label) in links.into_iter().filter(|link| link.0) {
                    a href=(user.url.with_parameter("page", &number.to_string())) { (label) }
                }
            }
        }
    }
}

fn is_export(user: &ConsoleUser) -> bool {
    user.url.get_parameter("format") == "csv"
}

pub(super) fn create_csv_download(name: &str, csv: &str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    // Without a byte-order mark, Excel garbles Chinese.
    (headers, format!("\u{feff}{csv}")).into_response()
}
