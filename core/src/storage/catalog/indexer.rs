//! Adds downloaded blocks to an index.
//!
//! Merging each page's terms as it arrives would rewrite most of a list for every page. So they are collected in chunks,
//! which bound the memory, and each chunk is merged at once.

use super::{
    blocks::{CatalogTables, Location, SEPARATOR, Table},
    term_list::{Entry, EntryBuffer, EntryKind, TermList},
};
use crate::{
    encoding::catalog_terms::{RowTerms, encode_key, extract_terms},
    model::{Error, IndexedFields, StoredIndex},
    storage::error::{StorageError, StorageResult},
};

/// A chunk is merged at about this size. It is small in unit tests, so that they have several.
const CHUNK_BYTES: usize = if cfg!(test) { 16 << 10 } else { 16 << 20 };

/// The terms of the blocks that follow those of an index.
#[derive(Default)]
pub(crate) struct IndexChunk {
    keys: EntryBuffer,
    key_count: i64,
    /// One for each indexed field.
    field_entries: Vec<EntryBuffer>,
    last_block_id: Option<i64>,
}

/// Adds every block after those of `index` to it.
pub(super) fn index_blocks(tables: CatalogTables<'_>, index: &mut StoredIndex) -> StorageResult<()> {
    IndexChunk::default().add_blocks(tables, index)?.merge_into(tables, index)
}

impl IndexChunk {
    /// Reads the blocks that neither it nor `index` has, and stores their search texts. A full chunk is merged.
    pub(super) fn add_blocks(mut self, tables: CatalogTables<'_>, index: &mut StoredIndex) -> StorageResult<Self> {
        loop {
            self.field_entries.resize_with(index.fields.index.len(), EntryBuffer::default);
            tables.scan_texts(Table::Blocks, self.last_block_id.unwrap_or(index.last_block_id), |blocks| {
                while !self.is_full()
                    && let Some((block_id, block)) = blocks.next().transpose()?
                {
                    let search_text = self.add_block(block_id, &block, &index.fields)?;
                    tables.save_text(Table::SearchTexts, block_id, search_text)?;
                }
                Ok(())
            })?;
            if !self.is_full() {
                return Ok(self);
            }
            std::mem::take(&mut self).merge_into(tables, index)?;
        }
    }

    /// A row replaces any earlier one with its key.
    pub(super) fn merge_into(mut self, tables: CatalogTables<'_>, index: &mut StoredIndex) -> StorageResult<()> {
        let Some(last_block_id) = self.last_block_id else { return Ok(()) };
        let get_list = |field_index| TermList { tables, index_id: index.id, field_index };
        let obsolete = get_list(None).merge(&std::mem::take(&mut self.keys))?;
        let row_count = index.row_count + self.key_count - obsolete.len() as i64;
        self.remove_rows(tables, &index.fields, obsolete)?;
        for (field_index, entries) in (0..).zip(self.field_entries) {
            get_list(Some(field_index)).merge(&entries)?;
        }
        (index.row_count, index.last_block_id) = (row_count, last_block_id);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.field_entries.iter().chain([&self.keys]).map(EntryBuffer::get_byte_count).sum::<usize>() >= CHUNK_BYTES
    }

    /// Returns the block's search text.
    fn add_block(&mut self, block_id: i64, block: &str, fields: &IndexedFields) -> StorageResult<String> {
        let mut search_text = String::with_capacity(block.len());
        for (slot, text) in block.split(SEPARATOR).enumerate() {
            let location = Location::new(block_id, slot);
            if slot > 0 {
                search_text.push(SEPARATOR);
            }
            if text.starts_with('"') {
                let key = encode_key(&serde_json::from_str::<String>(text).map_err(Error::internal)?);
                self.keys.push(Entry { term: &key, location, kind: EntryKind::Removal });
            } else if !text.is_empty() {
                let terms = extract_terms(text, fields).ok_or_else(|| {
                    StorageError::InvalidPage(format!("a row has no key in its member {:?}", fields.key))
                })?;
                self.keys.push(Entry { term: &terms.key, location, kind: EntryKind::SortKey });
                self.add_field_entries(&terms, location, None);
                search_text.push_str(&terms.search_text);
            }
            self.key_count += i64::from(!text.is_empty());
        }
        self.last_block_id = Some(block_id);
        Ok(search_text)
    }

    /// `kind`, if it is given, replaces each entry's own.
    fn add_field_entries(&mut self, terms: &RowTerms, location: Location, kind: Option<EntryKind>) {
        for entry in &terms.entries {
            let kind = kind.unwrap_or(if entry.is_sort_key { EntryKind::SortKey } else { EntryKind::Other });
            self.field_entries[entry.field_index as usize].push(Entry { term: &entry.term, location, kind });
        }
    }

    /// Empties the slots at `locations`, and adds the removal of their rows' field entries.
    fn remove_rows(
        &mut self,
        tables: CatalogTables<'_>,
        fields: &IndexedFields,
        mut locations: Vec<Location>,
    ) -> StorageResult<()> {
        locations.sort_unstable();
        for group in locations.chunk_by(|first, second| first.get_block_id() == second.get_block_id()) {
            let (block_id, slots) = (group[0].get_block_id(), group.iter().map(|it| it.get_slot()).collect::<Vec<_>>());
            tables.clear_slots(Table::SearchTexts, block_id, &slots)?;
            for (row, location) in tables.clear_slots(Table::Blocks, block_id, &slots)?.iter().zip(group) {
                if let Some(terms) = extract_terms(row, fields) {
                    self.add_field_entries(&terms, *location, Some(EntryKind::Removal));
                }
            }
        }
        Ok(())
    }
}
