//! Rows in blocks, so that a download costs one insert, one checksum and one encryption for many rows.
//!
//! A block is texts that [`SEPARATOR`] divides into slots. A slot of `blocks` holds a row, or nothing once the row has
//! been replaced. Until it is indexed, it may hold a JSON string instead: the key of a row to delete.

use std::{borrow::Cow, ops::Deref};

use encoding_rs::UTF_8;

use crate::{
    encoding::Cipher,
    model::{CatalogState, Error},
    storage::{
        connection::Connection,
        error::{StorageError, StorageResult},
    },
};

/// Neither JSON nor a search text can contain it.
pub(super) const SEPARATOR: char = '\0';

/// A lookup reads a whole block, so a block ends at either limit.
const MAX_SLOT_COUNT: i64 = 64;
const TARGET_BLOCK_BYTES: usize = 16 << 10;

/// A block's id and a slot in it. A row that was downloaded later has a greater location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Location(pub i64);

impl Location {
    pub(super) fn new(block_id: i64, slot: usize) -> Self {
        Self(block_id * MAX_SLOT_COUNT + slot as i64)
    }

    pub(super) fn get_block_id(self) -> i64 {
        self.0 / MAX_SLOT_COUNT
    }

    pub(super) fn get_slot(self) -> usize {
        (self.0 % MAX_SLOT_COUNT) as usize
    }
}

/// The blocks of one response, before they have ids.
pub(crate) struct RowBlocks(Vec<String>);

impl RowBlocks {
    /// `slots` are rows, and JSON strings that are the keys of deleted rows.
    pub(crate) fn new(mut slots: &[&str]) -> Self {
        let mut blocks = Vec::new();
        while !slots.is_empty() {
            let block_slots;
            (block_slots, slots) = slots.split_at(count_fitting_slots(slots));
            blocks.push(join_slots(block_slots));
        }
        Self(blocks)
    }

    pub(super) fn get_byte_count(&self) -> u64 {
        self.0.iter().map(|block| block.len() as u64).sum()
    }
}

/// The tables whose values are texts with ids.
#[derive(Clone, Copy)]
pub(super) enum Table {
    State,
    Blocks,
    SearchTexts,
}

impl Table {
    fn get_name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Blocks => "blocks",
            Self::SearchTexts => "search_texts",
        }
    }
}

/// An open transaction on a catalog's database.
#[derive(Clone, Copy)]
pub(super) struct CatalogTables<'a> {
    pub connection: &'a Connection,
    pub cipher: Option<&'a Cipher>,
}

impl Deref for CatalogTables<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl CatalogTables<'_> {
    pub(super) fn load_state(self) -> StorageResult<CatalogState> {
        let Some(json) = self.find_text(Table::State, 1)? else { return Ok(CatalogState::default()) };
        serde_json::from_str(&json).map_err(|error| StorageError::Corrupt(error.to_string()))
    }

    pub(super) fn save_state(self, state: &CatalogState) -> StorageResult<()> {
        self.save_text(Table::State, 1, serde_json::to_string(state).map_err(Error::internal)?)
    }

    /// The new ids are above `last_indexed_id` and above every stored one.
    pub(super) fn append_blocks(self, last_indexed_id: i64, blocks: RowBlocks) -> StorageResult<()> {
        let last_id = last_indexed_id.max(self.select_value("SELECT coalesce(max(id), 0) FROM blocks", &[])?);
        (last_id + 1..).zip(blocks.0).try_for_each(|(id, block)| self.save_text(Table::Blocks, id, block))
    }

    /// The rows at `locations`, in that order. Each block is read once.
    pub(super) fn load_rows(self, locations: &[Location]) -> StorageResult<Vec<String>> {
        let mut requests: Vec<_> = locations.iter().copied().zip(0_usize..).collect();
        requests.sort_unstable();
        let mut rows = vec![String::new(); locations.len()];
        for group in requests.chunk_by(|(first, _), (second, _)| first.get_block_id() == second.get_block_id()) {
            let block = self.get_text(Table::Blocks, group[0].0.get_block_id())?;
            let slots: Vec<_> = block.split(SEPARATOR).collect();
            for (location, index) in group {
                let row = slots.get(location.get_slot()).filter(|row| !row.is_empty());
                rows[*index] = (*row.ok_or_else(|| StorageError::Corrupt("an index names no row".to_owned()))?).into();
            }
        }
        Ok(rows)
    }

    /// Empties `slots` of a block. Returns their texts.
    pub(super) fn clear_slots(self, table: Table, id: i64, slots: &[usize]) -> StorageResult<Vec<String>> {
        let block = self.get_text(table, id)?;
        let mut texts: Vec<_> = block.split(SEPARATOR).collect();
        let cleared = slots.iter().filter_map(|slot| Some(std::mem::take(texts.get_mut(*slot)?).to_owned())).collect();
        if matches!(table, Table::Blocks) && texts.iter().all(|text| text.is_empty()) {
            self.delete_blocks(id..=id)?;
        } else {
            self.save_text(table, id, join_slots(&texts))?;
        }
        Ok(cleared)
    }

    pub(super) fn delete_blocks(self, ids: std::ops::RangeInclusive<i64>) -> StorageResult<()> {
        for sql in ["DELETE FROM blocks WHERE id BETWEEN ? AND ?", "DELETE FROM search_texts WHERE id BETWEEN ? AND ?"]
        {
            self.run(sql, &[ids.start(), ids.end()])?;
        }
        Ok(())
    }

    /// Passes `consume` the ids and texts after `after_id`, read as it asks for them.
    pub(super) fn scan_texts<T>(
        self,
        table: Table,
        after_id: i64,
        consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<(i64, String)>>) -> StorageResult<T>,
    ) -> StorageResult<T> {
        let sql = format!("SELECT id, data FROM {} WHERE id > ? ORDER BY id", table.get_name());
        let decode = |values: &[rusqlite::types::ValueRef<'_>]| {
            let open = || {
                let id = values.first()?.as_i64().ok()?;
                Some((id, self.open_text(table, id, values.get(1)?.as_blob().ok()?)?))
            };
            open().ok_or_else(|| StorageError::Corrupt(format!("a value in {} fails its check", table.get_name())))
        };
        self.scan_sql(&sql, &[&after_id], decode, consume)
    }

    pub(super) fn save_text(self, table: Table, id: i64, text: String) -> StorageResult<()> {
        let data = self.seal_value(text.into_bytes(), &build_associated_data(table, id))?;
        self.run(&format!("REPLACE INTO {} (id, data) VALUES (?, ?)", table.get_name()), &[&id, &data]).map(drop)
    }

    /// Encrypts `bytes`, or appends their checksum.
    pub(super) fn seal_value(self, mut bytes: Vec<u8>, associated_data: &[u8]) -> StorageResult<Vec<u8>> {
        match self.cipher {
            Some(cipher) => return Ok(cipher.seal(&bytes, associated_data)?),
            None => bytes.extend(crc32fast::hash(&bytes).to_le_bytes()),
        }
        Ok(bytes)
    }

    /// Reverses [`seal_value`](Self::seal_value). Returns `None` if `data` is corrupt.
    pub(super) fn open_value<'a>(self, data: &'a [u8], associated_data: &[u8]) -> Option<Cow<'a, [u8]>> {
        match self.cipher {
            Some(cipher) => cipher.open(data, associated_data).map(Cow::Owned),
            None => {
                let (bytes, checksum) = data.split_last_chunk()?;
                (crc32fast::hash(bytes).to_le_bytes() == *checksum).then_some(Cow::Borrowed(bytes))
            }
        }
    }

    fn open_text(self, table: Table, id: i64, data: &[u8]) -> Option<String> {
        let bytes = self.open_value(data, &build_associated_data(table, id))?;
        // Unlike the standard library, this validates with SIMD.
        UTF_8.decode_without_bom_handling_and_without_replacement(&bytes).map(Cow::into_owned)
    }

    fn find_text(self, table: Table, id: i64) -> StorageResult<Option<String>> {
        let first = self.scan_texts(table, id - 1, |texts| texts.next().transpose())?;
        Ok(first.filter(|(found_id, _)| *found_id == id).map(|(_, text)| text))
    }

    fn get_text(self, table: Table, id: i64) -> StorageResult<String> {
        self.find_text(table, id)?.ok_or_else(|| StorageError::Corrupt(format!("{} lacks {id}", table.get_name())))
    }
}

fn join_slots(slots: &[&str]) -> String {
    slots.join(SEPARATOR.encode_utf8(&mut [0]))
}

fn count_fitting_slots(slots: &[&str]) -> usize {
    let end_offsets = slots.iter().take(MAX_SLOT_COUNT as usize).scan(0, |offset, slot| {
        *offset += slot.len();
        Some(*offset)
    });
    end_offsets.take_while(|offset| *offset <= TARGET_BLOCK_BYTES).count().max(1)
}

fn build_associated_data(table: Table, id: i64) -> Vec<u8> {
    [b"catalog ", table.get_name().as_bytes(), &id.to_le_bytes()].concat()
}
