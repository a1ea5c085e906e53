//! Writes changes to a catalog, and to each of its subsets.

use std::collections::HashMap;

use ring::digest;
use serde_json::Value;

use super::{save_catalog, subsets};
use crate::{
    ChangeCounts, Error, Result,
    domain::catalog::{Catalog, CatalogChanges, check_row_size},
    repository::Transaction,
    row,
};

/// Bounds the memory for stored rows and for statements' values.
const CHUNK_ROWS: usize = 1024;

/// A row that equals the stored one is not a change, so no terminal downloads it again.
pub(crate) async fn write_changes(
    tx: &mut Transaction,
    catalog: &mut Catalog,
    changes: &CatalogChanges,
) -> Result<ChangeCounts> {
    let mut subsets = subsets::list_subsets(tx.connection(), &catalog.name).await?;
    let whole_id = subsets.iter().find(|subset| subset.filter.is_empty()).map(|subset| subset.id);
    let whole_id = whole_id.ok_or_else(|| Error::internal(format!("the catalog {} has no subset", catalog.name)))?;
    let (mut counts, mut version) = (ChangeCounts::default(), digest::Context::new(&digest::SHA256));
    version.update(catalog.version_digest.as_bytes());

    for chunk in Vec::from_iter(changes).chunks(CHUNK_ROWS) {
        let stored_rows = load_rows(tx, chunk.iter().map(|(key, _)| key.as_str()).collect()).await?;
        let mut rows = Vec::with_capacity(chunk.len());
        for &(key, content) in chunk {
            let find_stored = |subset_id| stored_rows.get(key)?.get(&subset_id);
            match (find_stored(whole_id), content) {
                (old, new) if old == new.as_ref() => continue,
                (None, _) => counts.added += 1,
                (_, None) => counts.deleted += 1,
                _ => counts.changed += 1,
            }
            let tombstone = Value::from(key.as_str()).to_string();
            let json = content.as_ref().unwrap_or(&tombstone);
            check_row_size(&catalog.name, key, json)?;
            catalog.last_change_number += 1;
            version.update(json.as_bytes());

            // Only a filter needs the members.
            let members = if subsets.len() > 1 { serde_json::from_str(json) } else { Ok(Value::Null) };
            let (members, number) = (members.map_err(Error::internal)?, catalog.last_change_number);
            for subset in &mut subsets {
                let was_member = find_stored(subset.id).is_some();
                let new_content = content.as_ref().filter(|_| subset.filter.matches(&members));
                subset.row_count += i64::from(new_content.is_some()) - i64::from(was_member);
                match new_content {
                    Some(content) => rows.push(row![key, subset.id, number, 0, content]),
                    None if was_member => rows.push(row![key, subset.id, number, 1, tombstone.clone()]),
                    None => {}
                }
            }
        }
        tx.write_rows(
            "INSERT INTO catalog_rows (key, subset_id, change_number, is_deleted, content) VALUES {rows}
             ON CONFLICT (key, subset_id) DO UPDATE SET change_number = excluded.change_number,
                 is_deleted = excluded.is_deleted, content = excluded.content",
            &rows,
        )
        .await?;
    }

    if counts != ChangeCounts::default() {
        catalog.version_digest = hex::encode(version.finish());
        subsets::save_row_counts(tx, &subsets).await?;
        save_catalog(tx, catalog).await?;
    }
    Ok(counts)
}

/// The content by key and subset id. The query names no subset, so that only the primary key can serve it.
async fn load_rows(tx: &mut Transaction, keys: Vec<&str>) -> Result<HashMap<String, HashMap<i64, String>>> {
    let select = "SELECT key, subset_id, content FROM catalog_rows WHERE key IN ({keys}) AND is_deleted = 0";
    let mut rows = HashMap::<_, HashMap<_, _>>::new();
    for (key, subset_id, content) in tx.select_by_keys::<(String, i64, String)>(select, keys).await? {
        rows.entry(key).or_default().insert(subset_id, content);
    }
    Ok(rows)
}
