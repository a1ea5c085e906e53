//! Changing a catalog: storing pages where readers do not see them, and then publishing them as the next version.

use super::{
    CatalogFile,
    blocks::{CatalogTables, RowBlocks, SEPARATOR, Table},
    indexer::{IndexChunk, index_blocks},
    term_list::delete_term_lists,
};
use crate::{
    config::CatalogConfig,
    model::{CatalogState, Download, Failure, Result, StoredIndex, StoredVersion},
    storage::error::{StorageError, StorageResult},
};

/// What one response changes.
pub(crate) struct CatalogUpdate {
    /// The pages that were stored before it are discarded.
    pub is_first_page: bool,
    pub blocks: RowBlocks,
    pub download: Download,
    /// The download becomes the version that readers see.
    pub is_last_page: bool,
}

pub(crate) enum UpdateOutcome {
    /// The new state, and the chunk for the next update.
    Applied(Box<CatalogState>, IndexChunk),
    /// Another refresh has changed the copy, so the update has not.
    Conflict,
    /// The download cannot become a version, for this reason.
    Invalid(String),
}

impl CatalogFile {
    /// Applies `update` in one transaction, if the state is still `expected`. `chunk` is empty, or came with `expected`.
    pub(crate) fn apply_update(
        &self,
        config: &CatalogConfig,
        expected: &CatalogState,
        update: CatalogUpdate,
        mut chunk: IndexChunk,
    ) -> Result<UpdateOutcome> {
        let CatalogUpdate { is_first_page, blocks, download, is_last_page } = update;
        self.require_free_space(blocks.get_byte_count())?;
        let result = self.write(|tables| {
            let mut state = tables.load_state()?;
            if state != (CatalogState { failure: state.failure.clone(), ..expected.clone() }) {
                return Ok(UpdateOutcome::Conflict);
            }
            if is_first_page {
                discard_download(tables, &mut state)?;
                chunk = IndexChunk::default();
            }
            let mut index = select_index(tables, config, &state, &download)?;
            tables.append_blocks(index.last_block_id, blocks)?;
            // Changes go into the version's own index, so readers would see them before the last page.
            if download.is_full || is_last_page {
                chunk = chunk.add_blocks(tables, &mut index)?;
            }
            if is_last_page {
                std::mem::take(&mut chunk).merge_into(tables, &mut index)?;
                let version = publish_download(tables, state.version, download, index)?;
                state = CatalogState { version: Some(version), ..CatalogState::default() };
            } else {
                (state.download_index, state.download) = (download.is_full.then_some(index), Some(download));
            }
            tables.save_state(&state).map(|()| UpdateOutcome::Applied(Box::new(state), chunk))
        });
        if !is_last_page {
            self.limit_download_wal();
        }
        match result {
            Err(StorageError::InvalidPage(problem)) => Ok(UpdateOutcome::Invalid(problem)),
            Err(StorageError::Corrupt(cause)) => Ok(UpdateOutcome::Invalid(format!("the copy was corrupt: {cause}"))),
            result => Ok(result?),
        }
    }

    /// Records why a refresh failed. Unless it `is_resumable`, its pages are discarded.
    pub(crate) fn record_failure(&self, failure: Failure, is_resumable: bool) -> Result<()> {
        Ok(self.write(|tables| {
            let stored = tables.load_state()?;
            let mut state = CatalogState { failure: Some(failure), ..stored.clone() };
            if !is_resumable {
                discard_download(tables, &mut state)?;
            }
            if state == stored { Ok(()) } else { tables.save_state(&state) }
        })?)
    }

    /// Rebuilds the index if the config names other fields, which needs no network.
    pub(super) fn update_indexes(&self, config: &CatalogConfig) -> Result<()> {
        let is_outdated = |version: &StoredVersion| version.index.fields != config.get_fields(&version.origin);
        if !self.read_state()?.version.as_ref().is_some_and(is_outdated) {
            return Ok(());
        }
        Ok(self.write(|tables| {
            let mut state = tables.load_state()?;
            discard_download(tables, &mut state)?;
            if let Some(version) = &mut state.version {
                (version.id, version.index.fields) = (fastrand::i64(1..), config.get_fields(&version.origin));
                rebuild_index(tables, &mut version.index)?;
            }
            tables.save_state(&state)
        })?)
    }

    /// Copies the version of `source`, unless this has one.
    pub(super) fn copy_version_from(&self, source: &Self) -> Result<()> {
        source.read(|source| {
            let Some(mut version) = source.load_state()?.version else { return Ok(()) };
            self.write(|tables| {
                if tables.load_state()?.version.is_some() {
                    return Ok(());
                }
                source.scan_texts(Table::Blocks, 0, |blocks| {
                    while let Some((id, block)) = blocks.next().transpose()?
                        && id <= version.index.last_block_id
                    {
                        tables.save_text(Table::Blocks, id, block)?;
                    }
                    Ok(())
                })?;
                rebuild_index(tables, &mut version.index)?;
                tables.save_state(&CatalogState { version: Some(version), ..CatalogState::default() })
            })
        })
    }

    /// Calls `visit` with each row that has been downloaded and is not visible yet. Returns the state that they are of.
    pub(crate) fn scan_download(&self, mut visit: impl FnMut(&str)) -> Result<CatalogState> {
        self.read_for_refresh(|tables| {
            let state = tables.load_state()?;
            tables.scan_texts(Table::Blocks, get_last_visible_id(&state), |blocks| {
                while let Some((_, block)) = blocks.next().transpose()? {
                    block.split(SEPARATOR).for_each(&mut visit);
                }
                Ok(state)
            })
        })
    }
}

fn get_last_visible_id(state: &CatalogState) -> i64 {
    state.version.as_ref().map_or(0, |version| version.index.last_block_id)
}

fn discard_download(tables: CatalogTables<'_>, state: &mut CatalogState) -> StorageResult<()> {
    state.download = None;
    state.download_index.take().map_or(Ok(()), |index| delete_term_lists(tables, index.id))?;
    tables.delete_blocks(get_last_visible_id(state) + 1..=i64::MAX)
}

fn rebuild_index(tables: CatalogTables<'_>, index: &mut StoredIndex) -> StorageResult<()> {
    delete_term_lists(tables, index.id)?;
    (index.row_count, index.last_block_id) = (0, 0);
    index_blocks(tables, index)
}

/// The index that gets the rows of `download`: the version's for changes, and another for a full copy.
fn select_index(
    tables: CatalogTables<'_>,
    config: &CatalogConfig,
    state: &CatalogState,
    download: &Download,
) -> StorageResult<StoredIndex> {
    let visible = state.version.as_ref().map(|version| &version.index);
    if !download.is_full {
        let problem = || StorageError::InvalidPage("the server sent changes, but there is no copy to change".into());
        return visible.cloned().ok_or_else(problem);
    }
    let (id, fields) = (visible.map_or(0, |index| index.id + 1), config.get_fields(&download.origin));
    match &state.download_index {
        Some(index) if index.fields == fields => Ok(index.clone()),
        // There is none yet, or the config has changed since the download began.
        _ => delete_term_lists(tables, id).map(|()| StoredIndex {
            id,
            fields,
            row_count: 0,
            last_block_id: get_last_visible_id(state),
        }),
    }
}

fn publish_download(
    tables: CatalogTables<'_>,
    previous: Option<StoredVersion>,
    Download { is_full, origin, .. }: Download,
    index: StoredIndex,
) -> StorageResult<StoredVersion> {
    let (mut id, mut full_copy_at) = (fastrand::i64(1..), origin.device_time);
    match previous {
        Some(previous) if is_full => {
            delete_term_lists(tables, previous.index.id)?;
            tables.delete_blocks(0..=previous.index.last_block_id)?;
        }
        Some(previous) => {
            full_copy_at = previous.full_copy_at;
            if previous.index == index && previous.origin.reflected_seqs == origin.reflected_seqs {
                id = previous.id;
            }
        }
        None => {}
    }
    Ok(StoredVersion { id, index, full_copy_at, origin })
}
