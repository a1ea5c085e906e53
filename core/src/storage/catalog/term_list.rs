//! The sorted terms of one field, in blocks, so that indexing costs one insert for hundreds of terms.
//!
//! The blocks of a list hold disjoint ranges of it, and each is found by its first entry.

use std::{borrow::Cow, cmp::Ordering, iter};

use rusqlite::types::ValueRef;

use super::blocks::{CatalogTables, Location};
use crate::storage::{
    connection::Parameters,
    error::{StorageError, StorageResult},
};

/// A lookup reads a whole block, and a change rewrites one.
const TARGET_BLOCK_BYTES: usize = 8 << 10;

/// An encoded entry is the term's length, the location and the kind, and then the term.
const HEADER_BYTES: usize = 4 + 8 + 1;

/// Of the entries with one term and one location, the least kind takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EntryKind {
    /// Removes an entry. It is never stored.
    Removal,
    /// The entry by which its row is sorted. A row has one in each list.
    SortKey,
    /// A further value of an array.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry<'a> {
    pub term: &'a [u8],
    pub location: Location,
    pub kind: EntryKind,
}

/// Encoded entries: a stored block, or unsorted changes to a list.
#[derive(Default)]
pub(super) struct EntryBuffer(Vec<u8>);

impl EntryBuffer {
    pub(super) fn push(&mut self, Entry { term, location, kind }: Entry<'_>) {
        self.0.extend_from_slice(&(term.len() as u32).to_le_bytes());
        self.0.extend_from_slice(&location.0.to_le_bytes());
        self.0.push(kind as u8);
        self.0.extend_from_slice(term);
    }

    pub(super) fn get_byte_count(&self) -> usize {
        self.0.len()
    }

    fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut remaining = &self.0[..];
        iter::from_fn(move || {
            let (length, rest) = remaining.split_first_chunk()?;
            let (location, rest) = rest.split_first_chunk()?;
            let (kind, rest) = rest.split_first()?;
            let term;
            (term, remaining) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            let kind = *[EntryKind::Removal, EntryKind::SortKey, EntryKind::Other].get(usize::from(*kind))?;
            Some(Entry { term, location: Location(i64::from_le_bytes(*location)), kind })
        })
    }

    /// Each entry follows the first bytes of its term as an integer, which decides most comparisons.
    fn sort(&self) -> Vec<(u64, Entry<'_>)> {
        let get_prefix = |term: &[u8]| {
            u64::from_be_bytes(term.first_chunk().copied().unwrap_or_else(|| {
                let mut prefix = [0; 8];
                prefix[..term.len()].copy_from_slice(term);
                prefix
            }))
        };
        let mut entries = Vec::with_capacity(self.iter().count());
        entries.extend(self.iter().map(|entry| (get_prefix(entry.term), entry)));
        entries.sort_unstable();
        entries
    }
}

/// A stored block's first term and location, by which blocks are ordered.
type BlockKey = (Vec<u8>, i64);

/// One list of one index, in an open transaction.
#[derive(Clone, Copy)]
pub(super) struct TermList<'a> {
    pub tables: CatalogTables<'a>,
    pub index_id: i64,
    /// The field's index in `IndexedFields::index`, or `None` for the keys, of which each occurs once.
    pub field_index: Option<u32>,
}

impl TermList<'_> {
    /// The locations of the rows that have `term`.
    pub(super) fn find_locations(self, term: &[u8]) -> StorageResult<Vec<Location>> {
        let (start_term, start_location) = self.find_block_key(term, Location(0))?.unwrap_or_default();
        let clause = "AND (first_term, first_location) >= (?, ?) AND first_term <= ?";
        let mut locations = Vec::new();
        self.scan_blocks(clause, &[&&start_term[..], &start_location, &term], |block| {
            locations.extend(block.iter().filter(|entry| entry.term == term).map(|entry| entry.location));
            true
        })?;
        Ok(locations)
    }

    /// The locations of up to `limit` rows in the list's order, after the first `offset`.
    pub(super) fn list_locations(self, is_descending: bool, offset: u32, limit: u32) -> StorageResult<Vec<Location>> {
        let direction = if is_descending { "DESC" } else { "ASC" };
        let (mut locations, mut offset, limit) = (Vec::new(), offset as usize, limit as usize);
        self.scan_blocks(&format!("ORDER BY first_term {direction}, first_location {direction}"), &[], |block| {
            let sort_keys = block.iter().filter(|entry| entry.kind == EntryKind::SortKey);
            let mut block_locations: Vec<_> = sort_keys.map(|entry| entry.location).collect();
            if is_descending {
                block_locations.reverse();
            }
            locations.extend(block_locations.iter().skip(offset).take(limit - locations.len()));
            offset = offset.saturating_sub(block_locations.len());
            locations.len() < limit
        })?;
        Ok(locations)
    }

    /// Applies `changes`, and rewrites only the blocks that they fall in. Returns the locations of the keys that are
    /// replaced or removed, and of the removals themselves.
    pub(super) fn merge(self, changes: &EntryBuffer) -> StorageResult<Vec<Location>> {
        let (sorted, mut obsolete) = (changes.sort(), Vec::new());
        let mut remaining = &sorted[..];
        while let Some((_, first)) = remaining.first() {
            let (block, next_key) = self.take_block(first)?;
            let precedes_next_block = |(_, entry): &(u64, Entry<'_>)| {
                next_key.as_ref().is_none_or(|(term, location)| (entry.term, entry.location.0) < (term, *location))
            };
            let block_changes;
            (block_changes, remaining) = remaining.split_at(remaining.partition_point(precedes_next_block));
            let added = block_changes.iter().map(|(_, entry)| *entry);
            let byte_count = block.0.len() + added.clone().map(|it| HEADER_BYTES + it.term.len()).sum::<usize>();
            let mut merged = merge_sorted(block.iter(), added).peekable();
            let resolved = iter::from_fn(|| {
                let mut entry = merged.next()?;
                if self.field_index.is_some() {
                    while merged.next_if(|next| (next.location, next.term) == (entry.location, entry.term)).is_some() {}
                    return Some(entry);
                }
                while let Some(later) = merged.next_if(|next| next.term == entry.term) {
                    obsolete.push(std::mem::replace(&mut entry, later).location);
                }
                obsolete.extend((entry.kind == EntryKind::Removal).then_some(entry.location));
                Some(entry)
            });
            // Equal parts, so that an insertion into a full block leaves no tiny one.
            let block_bytes = byte_count.div_ceil(byte_count.div_ceil(TARGET_BLOCK_BYTES));
            self.insert_blocks(resolved.filter(|entry| entry.kind != EntryKind::Removal), block_bytes)?;
        }
        Ok(obsolete)
    }

    /// Deletes the block that `entry` belongs in. Returns its entries, and the key of the block after it.
    fn take_block(self, entry: &Entry<'_>) -> StorageResult<(EntryBuffer, Option<BlockKey>)> {
        let key = match self.find_block_key(entry.term, entry.location)? {
            None => self.select_block_key("ORDER BY first_term, first_location", &[])?,
            key => key,
        };
        let Some((term, location)) = key else { return Ok((EntryBuffer::default(), None)) };
        let (clause, parameters): (_, Parameters<'_>) =
            ("AND first_term = ? AND first_location = ?", &[&&term[..], &location]);
        let mut taken = EntryBuffer::default();
        self.scan_blocks(clause, parameters, |block| {
            taken = block;
            false
        })?;
        self.run_sql("DELETE", clause, parameters, |rows| rows.next().transpose(), |_| Ok(()))?;
        let next_clause = "AND (first_term, first_location) > (?, ?) ORDER BY first_term, first_location";
        Ok((taken, self.select_block_key(next_clause, parameters)?))
    }

    fn insert_blocks<'a>(self, entries: impl Iterator<Item = Entry<'a>>, block_bytes: usize) -> StorageResult<()> {
        let mut entries = entries.peekable();
        while let Some(&Entry { term, location, .. }) = entries.peek() {
            let mut block = EntryBuffer(Vec::with_capacity(2 * block_bytes));
            while block.0.len() < block_bytes
                && let Some(entry) = entries.next()
            {
                block.push(entry);
            }
            let data = self.tables.seal_value(block.0, &self.build_associated_data(term, location.0))?;
            let parameters: Parameters<'_> = &[&self.index_id, &self.get_list_number(), &term, &location.0, &data];
            self.tables.run("INSERT INTO term_blocks VALUES (?, ?, ?, ?, ?)", parameters)?;
        }
        Ok(())
    }

    /// The key of the last block that starts at or before this entry.
    fn find_block_key(self, term: &[u8], location: Location) -> StorageResult<Option<BlockKey>> {
        let clause = "AND (first_term, first_location) <= (?, ?) ORDER BY first_term DESC, first_location DESC";
        self.select_block_key(clause, &[&term, &location.0])
    }

    fn select_block_key(self, clause: &str, parameters: Parameters<'_>) -> StorageResult<Option<BlockKey>> {
        let decode = |values: &[ValueRef<'_>]| {
            decode_block_key(values).map(|(term, location)| (term.to_vec(), location)).ok_or_else(build_corruption)
        };
        self.run_sql("SELECT first_term, first_location", clause, parameters, |keys| keys.next().transpose(), decode)
    }

    /// Calls `visit` with the blocks that `clause` selects, until it returns false.
    fn scan_blocks(
        self,
        clause: &str,
        parameters: Parameters<'_>,
        mut visit: impl FnMut(EntryBuffer) -> bool,
    ) -> StorageResult<()> {
        let open_block = |values: &[ValueRef<'_>]| {
            let (term, location) = decode_block_key(values)?;
            self.tables
                .open_value(values.get(2)?.as_blob().ok()?, &self.build_associated_data(term, location))
                .map(Cow::into_owned)
        };
        let consume = |blocks: &mut dyn Iterator<Item = StorageResult<Vec<u8>>>| {
            while blocks.next().transpose()?.is_some_and(|block| visit(EntryBuffer(block))) {}
            Ok(())
        };
        let decode = |values: &[ValueRef<'_>]| open_block(values).ok_or_else(build_corruption);
        self.run_sql("SELECT first_term, first_location, data", clause, parameters, consume, decode)
    }

    /// Runs the statement that starts with `verb` on this list's blocks.
    fn run_sql<R, T>(
        self,
        verb: &str,
        clause: &str,
        parameters: Parameters<'_>,
        consume: impl FnOnce(&mut dyn Iterator<Item = StorageResult<R>>) -> StorageResult<T>,
        decode: impl Fn(&[ValueRef<'_>]) -> StorageResult<R>,
    ) -> StorageResult<T> {
        let sql = format!("{verb} FROM term_blocks WHERE index_id = ? AND list_number = ? {clause}");
        let list_parameters: Parameters<'_> = &[&self.index_id, &self.get_list_number()];
        self.tables.scan_sql(&sql, &[list_parameters, parameters].concat(), decode, consume)
    }

    fn get_list_number(self) -> i64 {
        self.field_index.map_or(0, |index| i64::from(index) + 1)
    }

    fn build_associated_data(self, first_term: &[u8], first_location: i64) -> Vec<u8> {
        let numbers = [self.index_id, self.get_list_number(), first_location].map(i64::to_le_bytes);
        [b"catalog term_blocks", numbers.as_flattened(), first_term].concat()
    }
}

pub(super) fn delete_term_lists(tables: CatalogTables<'_>, index_id: i64) -> StorageResult<()> {
    tables.run("DELETE FROM term_blocks WHERE index_id = ?", &[&index_id]).map(drop)
}

fn decode_block_key<'a>(values: &'a [ValueRef<'_>]) -> Option<(&'a [u8], i64)> {
    Some((values.first()?.as_blob().ok()?, values.get(1)?.as_i64().ok()?))
}

fn build_corruption() -> StorageError {
    StorageError::Corrupt("a value in term_blocks fails its check".to_owned())
}

fn merge_sorted<T: Ord>(first: impl Iterator<Item = T>, second: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let (mut first, mut second) = (first.peekable(), second.peekable());
    iter::from_fn(move || match first.peek().zip(second.peek()).map(|(first, second)| first.cmp(second)) {
        Some(Ordering::Greater) => second.next(),
        _ => first.next().or_else(|| second.next()),
    })
}
