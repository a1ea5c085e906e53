//! The table `sync_tokens`. `installs::record_request` adds to it.
//!
//! Every token is kept, not only the latest: a reply may be lost, and a terminal may itself be restored.

use sqlx::{query_as, query_scalar};
use stowline_protocol::Sender;

use super::Connection;
use crate::{
    Result,
    domain::{macros::from_row, secret},
};

from_row! {
    /// The stored state that every request of a terminal needs.
    pub(crate) struct StoredSender {
        /// Read in each transaction, since a PostgreSQL database can be replaced while the receiver runs.
        pub(crate) receiver_id: String,
        /// The sync token's id, if it is known.
        pub(crate) token_id: Option<String>,
        /// The sender's last attachment, if it has arrived.
        pub(crate) attachment_id: Option<String>,
        /// The end of the feed, or 0.
        pub(crate) last_position: i64,
        pub(crate) skew_ms: Option<i64>,
        pub(crate) restored_hold_history: Option<String>,
    }
}

/// The receiver's id, unless it knows `token_id`.
pub(crate) async fn find_receiver_without_token(connection: &mut Connection, token_id: &str) -> Result<Option<String>> {
    let select = query_scalar(
        "SELECT receiver_id FROM receiver_identity WHERE NOT EXISTS (SELECT 1 FROM sync_tokens WHERE token = $1)",
    );
    Ok(select.bind(if secret::is_well_formed(token_id) { token_id } else { "" }).fetch_optional(connection).await?)
}

/// One statement, since every upload runs it under the write lock.
pub(crate) async fn load_sender(
    connection: &mut Connection,
    sender: &Sender,
    token_id: Option<&str>,
) -> Result<StoredSender> {
    let select = query_as(
        "SELECT receiver_id, (SELECT token FROM sync_tokens WHERE token = $1) AS token_id, skew_ms,
             restored_hold_history,
             (SELECT id FROM attachments WHERE id = $4 AND received_bytes = size) AS attachment_id,
             (SELECT COALESCE(MAX(position), 0) FROM documents WHERE position IS NOT NULL) AS last_position
         FROM receiver_identity LEFT JOIN installs ON terminal_id = $2 AND install_id = $3",
    );
    let [token_id, attachment_id] = [token_id, sender.last_attachment_id.as_deref()]
        .map(|id| id.filter(|id| secret::is_well_formed(id)).unwrap_or_default());
    let select = select.bind(token_id).bind(sender.terminal_id.as_str()).bind(sender.install_id.to_string());
    Ok(select.bind(attachment_id).fetch_one(connection).await?)
}
