//! The catalogs that mirror an importable table.

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{
    Table,
    domain::{
        macros::text_enum,
        table::{CellFormat, Column, split_list},
    },
};

text_enum! {
    pub(crate) enum BuiltInCatalog {
        Items = "items",
        Rosters = "rosters",
        Timetable = "timetable",
    }
}

impl BuiltInCatalog {
    pub(crate) fn find_by_table(table: Table) -> Option<Self> {
        Self::ALL.iter().copied().find(|catalog| catalog.get_table() == table)
    }

    pub(crate) fn get_table(self) -> Table {
        match self {
            Self::Items => Table::Items,
            Self::Rosters => Table::LessonPacks,
            Self::Timetable => Table::Timetable,
        }
    }

    pub(crate) fn get_key_member(self) -> &'static str {
        match self {
            Self::Items => "sku",
            Self::Rosters => "studentId",
            Self::Timetable => "id",
        }
    }

    pub(crate) fn get_indexed_members(self) -> &'static [&'static str] {
        match self {
            Self::Items => &["barcodes"],
            Self::Rosters => &["classes"],
            Self::Timetable => &["date", "class"],
        }
    }

    /// The members of every row, apart from the timetable's `id`.
    pub(crate) fn list_members(self) -> impl Iterator<Item = &'static str> {
        self.list_columns().map(|(_, column)| column.header)
    }

    /// `cells` is a row of the table.
    pub(crate) fn format_key(self, cells: &[String]) -> String {
        match self {
            Self::Items | Self::Rosters => cells[0].clone(),
            Self::Timetable => format!("{}/{}", cells[1], cells[0]),
        }
    }

    pub(crate) fn format_row(self, cells: &[String]) -> serde_json::Result<String> {
        serde_json::to_string(&BuiltInRow { catalog: self, cells })
    }

    /// A roster omits the pack's balance, so that a check-in does not change it.
    fn list_columns(self) -> impl Iterator<Item = (usize, &'static Column<'static>)> {
        self.get_table().get_columns().iter().enumerate().filter(|(_, column)| column.header != "remaining")
    }
}

struct BuiltInRow<'a> {
    catalog: BuiltInCatalog,
    cells: &'a [String],
}

impl Serialize for BuiltInRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self { catalog, cells }, mut members) = (self, serializer.serialize_map(None)?);
        if *catalog == BuiltInCatalog::Timetable {
            members.serialize_entry(catalog.get_key_member(), &catalog.format_key(cells))?;
        }
        for (index, column) in catalog.list_columns() {
            match column.format {
                CellFormat::List | CellFormat::Barcodes => {
                    members.serialize_entry(column.header, &Vec::from_iter(split_list(&cells[index])))?;
                }
                _ => members.serialize_entry(column.header, &cells[index])?,
            }
        }
        members.end()
    }
}
