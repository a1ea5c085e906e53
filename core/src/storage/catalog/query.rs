//! Reading a catalog. Each call sees one version.

use super::{
    CatalogFile,
    blocks::{CatalogTables, Location, SEPARATOR, Table},
    term_list::TermList,
};
use crate::{
    encoding::catalog_terms::{encode_indexed_value, encode_key, find_key, normalize_search_text},
    model::{CatalogState, Error, IndexedFields, Result, RowPage, StoredIndex},
    storage::error::StorageResult,
};

impl CatalogFile {
    pub(crate) fn read_state(&self) -> Result<CatalogState> {
        self.read(|tables| tables.load_state())
    }

    pub(crate) fn find_by_key(&self, key: &str) -> Result<Option<String>> {
        let mut rows = self.read_version(|tables, index| {
            let list = TermList { tables, index_id: index.id, field_index: None };
            tables.load_rows(&list.find_locations(&encode_key(key))?)
        })?;
        Ok(rows.pop())
    }

    /// The rows are in the order of their keys.
    pub(crate) fn find_by_field(&self, field: &str, value: &str) -> Result<Vec<String>> {
        self.read_version(|tables, index| {
            let field_index = find_field_index(&index.fields, field)?;
            let term = if field_index.is_some() { encode_indexed_value(value) } else { encode_key(value) };
            let list = TermList { tables, index_id: index.id, field_index };
            let mut rows = tables.load_rows(&list.find_locations(&term)?)?;
            rows.sort_by_cached_key(|row| find_key(row, &index.fields.key).map(|key| encode_key(&key)));
            Ok(rows)
        })
    }

    /// The first `limit` rows whose search texts contain every word of `text`.
    pub(crate) fn search(&self, text: &str, limit: u32) -> Result<Vec<String>> {
        let text = normalize_search_text(text);
        let words: Vec<_> = text.split_whitespace().collect();
        let has_every_word = |text: &str| words.iter().all(|word| text.contains(word));
        if words.is_empty() {
            return self.list(&RowPage { limit, ..RowPage::ALL });
        }
        self.read_version(|tables, index| {
            let mut locations = Vec::new();
            tables.scan_texts(Table::SearchTexts, 0, |blocks| {
                while locations.len() < limit as usize
                    && let Some((block_id, block)) = blocks.next().transpose()?
                    && block_id <= index.last_block_id
                {
                    if has_every_word(&block) {
                        let matches = block.split(SEPARATOR).enumerate().filter(|(_, text)| has_every_word(text));
                        locations.extend(matches.map(|(slot, _)| Location::new(block_id, slot)));
                    }
                }
                Ok(())
            })?;
            locations.truncate(limit as usize);
            tables.load_rows(&locations)
        })
    }

    pub(crate) fn list(&self, RowPage { sort_by, descending, offset, limit }: &RowPage) -> Result<Vec<String>> {
        self.read_version(|tables, index| {
            let field_index = find_field_index(&index.fields, sort_by.as_ref().unwrap_or(&index.fields.key))?;
            let list = TermList { tables, index_id: index.id, field_index };
            tables.load_rows(&list.list_locations(*descending, *offset, *limit)?)
        })
    }

    /// Without a version there are no rows.
    fn read_version(
        &self,
        query: impl Fn(CatalogTables<'_>, &StoredIndex) -> StorageResult<Vec<String>>,
    ) -> Result<Vec<String>> {
        self.read(|tables| tables.load_state()?.version.map_or(Ok(Vec::new()), |it| query(tables, &it.index)))
    }
}

/// `None` for the key, unless it is indexed too.
fn find_field_index(fields: &IndexedFields, field: &str) -> Result<Option<u32>> {
    let field_index = (0..).zip(&fields.index).find_map(|(index, name)| (name == field).then_some(index));
    if field_index.is_none() && field != fields.key {
        return Err(Error::InvalidInput(format!(
            "the field {field:?} is not indexed: add it to the catalog's `index`, which has {:?}",
            fields.index
        )));
    }
    Ok(field_index)
}
