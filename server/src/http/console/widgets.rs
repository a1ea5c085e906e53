//! Reusable page components.

use maud::{Markup, Render, html};

use super::{
    labels::{KINDS, Labeled},
    language::Language,
    layout::DOCUMENTS,
    list::Cell,
    session::ConsoleUser,
};
use crate::Message;

/// A label in Chinese and in English.
pub(super) type Label = (&'static str, &'static str);

/// Rows on one page of a list.
pub(super) const PAGE_ROWS: i64 = 100;

/// The cells of a table row, from anything that renders.
macro_rules! cells {
    ($($cell:expr),+ $(,)?) => { [$(maud::Render::render(&$cell)),+] };
}
pub(super) use cells;

#[derive(Clone, Copy)]
pub(super) enum Severity {
    Plain,
    Good,
    Warn,
    Bad,
}

impl Severity {
    pub(super) fn get_css_class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

pub(super) fn render_tag(severity: Severity, text: &str) -> Markup {
    html! { span.tag.(severity.get_css_class()) { (text) } }
}

pub(super) fn render_code(text: impl Render) -> Markup {
    html! { code { (text) } }
}

pub(super) fn format_document_path(doc_no: &str) -> String {
    format!("{}/{doc_no}", DOCUMENTS.path)
}

pub(super) fn render_document_link(doc_no: &str) -> Markup {
    html! { a href=(format_document_path(doc_no)) { code { (doc_no) } } }
}

/// An old value and its replacement. Either may be empty.
pub(super) fn render_change(old: &str, new: &str) -> Markup {
    html! { @if !old.is_empty() { del { (old) } } @if !old.is_empty() && !new.is_empty() { " → " } @if !new.is_empty() { ins { (new) } } }
}

pub(super) fn render_error_notice(language: Language, message: &Message) -> Markup {
    html! {
        div.notice.bad role="alert" { @for line in language.select_text(message).lines() { p.sentence { (line) } } }
    }
}

impl ConsoleUser {
    pub(super) fn translate(&self, word: impl Labeled) -> &'static str {
        self.select_label(word.get_label())
    }

    pub(super) fn select_label(&self, (zh, en): Label) -> &'static str {
        self.t(zh, en)
    }

    /// The display name of a kind that the bundled rules handle. Any other is shown as the app named it.
    pub(super) fn translate_kind<'a>(&self, kind: &'a str) -> &'a str {
        KINDS.iter().find(|(name, _)| *name == kind).map_or(kind, |(_, label)| self.select_label(*label))
    }

    /// A table that turns into a stack of cards on a phone.
    pub(super) fn render_table<const N: usize>(
        &self,
        headings: [Label; N],
        rows: impl IntoIterator<Item = [Markup; N]>,
    ) -> Markup {
        self.render_rows(&headings, rows, ("暂无记录", "Nothing here"))
    }

    pub(super) fn render_rows(
        &self,
        headings: &[Label],
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Render>>,
        empty_label: Label,
    ) -> Markup {
        let mut rows = rows.into_iter().peekable();
        html! {
            @if rows.peek().is_none() {
                p.card.empty { (self.select_label(empty_label)) }
            } @else {
                table {
                    thead { tr { @for &heading in headings { th scope="col" { (self.select_label(heading)) } } } }
                    tbody {
                        @for row in rows {
                            tr {
                                @for (&heading, cell) in headings.iter().zip(row) {
                                    td data-label=(self.select_label(heading)) { div { (cell) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    pub(super) fn render_select(&self, label: Label, name: &str, choices: &[(&str, Label)], selected: &str) -> Markup {
        html! {
            label {
                (self.select_label(label))
                select name=(name) {
                    @for &(value, label) in choices { option value=(value) selected[value == selected] { (self.select_label(label)) } }
                }
            }
        }
    }

    /// Labelled values, without those that are empty.
    pub(super) fn render_fields(&self, facts: impl IntoIterator<Item = (Label, Markup)>) -> Markup {
        html! {
            dl {
                @for (label, value) in facts.into_iter().filter(|(_, value)| !value.0.is_empty()) {
                    div { dt { (self.select_label(label)) } dd { (value) } }
                }
            }
        }
    }

    /// The site's date and time.
    pub(super) fn format_time(&self, ms: i64) -> String {
        let local = self.context.settings.to_local_time(ms);
        local.map_or_else(|| ms.to_string(), |time| time.format("%Y-%m-%d %H:%M:%S").to_string())
    }

    pub(super) fn render_time(&self, ms: i64) -> Markup {
        html! { time { (self.format_time(ms)) } }
    }

    pub(super) fn create_time_cell(&self, ms: i64) -> Cell {
        Cell::new(self.format_time(ms), self.render_time(ms))
    }

    /// Shown as an age, and exported as a time.
    pub(super) fn create_age_cell(&self, ms: i64) -> Cell {
        Cell::new(self.format_time(ms), self.render_age(ms))
    }

    pub(super) fn render_age(&self, ms: i64) -> Markup {
        let text = match self.context.now_ms().saturating_sub(ms) {
            ..60_000 => self.t("刚刚", "just now").to_owned(),
            elapsed => self.format_duration(elapsed.unsigned_abs()) + self.t("前", " ago"),
        };
        html! { time title=(self.format_time(ms)) { (text) } }
    }

    pub(super) fn format_duration(&self, ms: u64) -> String {
        let (count, unit) = match ms / 1000 {
            seconds @ ..60 => (seconds, ("秒", "s")),
            seconds @ ..7200 => (seconds / 60, ("分钟", "min")),
            seconds @ ..172_800 => (seconds / 3600, ("小时", "h")),
            seconds => (seconds / 86_400, ("天", "days")),
        };
        format!("{count} {}", self.select_label(unit))
    }
}
