//! Queries whose conditions depend on a user's search and filters. Every value is bound, never spliced.

use sqlx::{AssertSqlSafe, FromRow, any::AnyRow, query_as_with};

use super::{Connection, Value, bulk::bind_arguments};
use crate::{
    Result,
    domain::list::{ListPage, ListQuery, PageRange},
};

/// The conditions of a query, and their values.
#[derive(Default)]
pub(crate) struct Select<'a> {
    conditions: Vec<String>,
    values: Vec<Value<'a>>,
    is_incomplete: bool,
}

impl<'a> Select<'a> {
    /// Returns the placeholder for `value`, which the query must use.
    pub(crate) fn bind(&mut self, value: impl Into<Value<'a>>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    pub(crate) fn add_condition(&mut self, condition: &str) {
        self.conditions.push(format!("({condition})"));
    }

    /// Adds `condition` with `value` in place of its `?`, unless there is no value.
    pub(crate) fn add_filter(&mut self, condition: &'static str, value: Option<impl Into<Value<'a>>>) {
        if let Some(value) = value {
            let placeholder = self.bind(value);
            self.add_condition(&condition.replace('?', &placeholder));
        }
    }

    /// Requires that each word of `text` is in one of `columns`, in any case.
    pub(crate) fn add_search(&mut self, columns: &[&'static str], text: &str) {
        for word in text.split_whitespace() {
            let condition = self.format_search(columns, word);
            self.add_condition(&condition);
        }
    }

    /// The condition that one of `columns` contains `text`, in any case.
    pub(crate) fn format_search(&mut self, columns: &[&'static str], text: &str) -> String {
        let pattern = self.bind(format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_")));
        let matches = columns.iter().map(|column| format!("LOWER({column}) LIKE LOWER({pattern}) ESCAPE '!'"));
        matches.collect::<Vec<_>>().join(" OR ")
    }

    pub(crate) fn add_time_filter(&mut self, column: &'static str, query: &ListQuery) {
        if let Some(times) = &query.times {
            let (start, end) = (self.bind(times.start), self.bind(times.end));
            self.add_condition(&format!("{column} >= {start} AND {column} < {end}"));
        }
    }

    /// Records that the conditions may omit rows that the user's search matches.
    pub(crate) fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    pub(crate) fn is_complete(&self) -> bool {
        !self.is_incomplete
    }

    pub(crate) fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub(crate) fn format_conditions(&self) -> String {
        if self.has_conditions() { self.conditions.join(" AND ") } else { "TRUE".to_owned() }
    }

    /// The statement is not kept, so that PostgreSQL plans it for these values.
    pub(crate) async fn fetch_all<Row>(&self, connection: &mut Connection, sql: String) -> Result<Vec<Row>>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let select = query_as_with(AssertSqlSafe(sql), bind_arguments(&self.values)?);
        Ok(select.persistent(false).fetch_all(connection).await?)
    }

    /// Reads `range` of the matching rows, and counts all of them.
    pub(crate) async fn fetch_page<Row>(
        &self,
        connection: &mut Connection,
        [columns, tables, order]: [&str; 3],
        PageRange { limit, offset }: PageRange,
    ) -> Result<ListPage<Row>>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let source = format!("FROM {tables} WHERE {}", self.format_conditions());
        let page_sql = format!("SELECT {columns} {source} ORDER BY {order} LIMIT {limit} OFFSET {offset}");
        let rows: Vec<Row> = self.fetch_all(connection, page_sql).await?;
        let mut total = rows.len() as i64;
        if offset > 0 || total == limit {
            let counts: Vec<(i64,)> = self.fetch_all(connection, format!("SELECT COUNT(*) {source}")).await?;
            total = counts.iter().map(|(count,)| count).sum();
        }
        Ok(ListPage { rows, total, is_total_exact: self.is_complete() })
    }
}
