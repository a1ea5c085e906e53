-- Format 2. Every table but `blocks`, whose data has gzip's own CRC, ends in a checksum of its row.
-- A column of type ANY holds TEXT, or a BLOB in an encrypted store.
--
-- `documents` and `blocks` hold nearly all of a store's bytes, and are not rewritten. The other tables of format 1 are
-- renamed here, and `migrations/mod.rs` converts their rows and drops them in the same transaction.

DROP VIEW newcomers;
DROP VIEW ledger;
DROP TRIGGER delivery_admitted;
DROP TRIGGER delivery_changed;
DROP TRIGGER delivery_pruned;
DROP INDEX deliveries_by_state;
DROP INDEX deliveries_held;
DROP INDEX retired_keys_by_key;
DROP INDEX retired_keys_by_age;
DROP INDEX acts_by_document;
DROP TABLE labels;
DROP TABLE changes;
ALTER TABLE store          RENAME TO format1_store;
ALTER TABLE uploader       RENAME TO format1_uploader;
ALTER TABLE deliveries     RENAME TO format1_deliveries;
ALTER TABLE serials        RENAME TO format1_serials;
ALTER TABLE retired_keys   RENAME TO format1_retired_keys;
ALTER TABLE pruned         RENAME TO format1_pruned;
ALTER TABLE last_pruned    RENAME TO format1_last_pruned;
ALTER TABLE acts           RENAME TO format1_acts;
ALTER TABLE streams        RENAME TO format1_streams;
ALTER TABLE loose_readings RENAME TO format1_loose_readings;

-- Three tables of one row, split by how often they are written: a commit costs by the page.
CREATE TABLE store (
    id                       INTEGER PRIMARY KEY,
    install_id               TEXT    NOT NULL,
    file_fingerprint         TEXT,
    backend_url              TEXT,
    receiver_id              TEXT,
    last_attachment_id       TEXT,
    is_pruned_report_pending INTEGER NOT NULL,
    history_lost_count       INTEGER NOT NULL,
    corruption_lost_count    INTEGER,
    sync_request_count       INTEGER NOT NULL,
    sync_principal           TEXT    NOT NULL,
    checksum                 INTEGER NOT NULL
) STRICT;

CREATE TABLE queue (
    id                         INTEGER PRIMARY KEY,
    last_seq                   INTEGER NOT NULL,
    first_waiting_seq          INTEGER NOT NULL,
    preclaimed_count           INTEGER NOT NULL,
    last_revision              INTEGER NOT NULL,
    blocking_generation        INTEGER NOT NULL,
    is_ordered_by_time         INTEGER NOT NULL,
    backend_epoch              INTEGER NOT NULL,
    pending_count              INTEGER NOT NULL,
    blocked_count              INTEGER NOT NULL,
    paused_count               INTEGER NOT NULL,
    awaiting_attachments_count INTEGER NOT NULL,
    in_flight_count            INTEGER NOT NULL,
    synced_count               INTEGER NOT NULL,
    needs_review_count         INTEGER NOT NULL,
    held_count                 INTEGER NOT NULL,
    voided_count               INTEGER NOT NULL,
    paused_sender_count        INTEGER NOT NULL,
    pending_attachment_count   INTEGER NOT NULL,
    ready_attachment_count     INTEGER NOT NULL,
    review_attachment_count    INTEGER NOT NULL,
    releasable_bytes           INTEGER NOT NULL,
    has_released_files         INTEGER NOT NULL,
    sync_token                 TEXT,
    retention_time             INTEGER NOT NULL,
    last_device_time           INTEGER,
    last_server_time           INTEGER,
    checksum                   INTEGER NOT NULL
) STRICT;

CREATE TABLE uploader (id INTEGER PRIMARY KEY, report ANY NOT NULL, checksum INTEGER NOT NULL) STRICT;

-- A wider type changes no stored row, so the definition can be edited: https://sqlite.org/lang_altertable.html#otheralter
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, 'payload        TEXT', 'payload        ANY ') WHERE name = 'documents';
PRAGMA writable_schema = RESET;
ALTER TABLE documents ADD COLUMN declarations ANY;
CREATE INDEX documents_by_replaced ON documents (replaces) WHERE replaces IS NOT NULL;
CREATE INDEX documents_by_operator ON documents (operator) WHERE operator IS NOT NULL;

CREATE TABLE deliveries (
    seq                INTEGER PRIMARY KEY,
    state              TEXT    NOT NULL,
    priority           INTEGER NOT NULL,
    sort_time          INTEGER NOT NULL,
    sort_index         INTEGER NOT NULL,
    blocked_by         INTEGER,
    revision           INTEGER NOT NULL,
    kind               TEXT    NOT NULL,
    sender             TEXT    NOT NULL,
    order_keys         TEXT,
    size_bytes         INTEGER NOT NULL,
    attempts           INTEGER NOT NULL,
    is_outcome_unknown INTEGER NOT NULL,
    number_ownership   INTEGER,
    round              INTEGER NOT NULL,
    hold_id            TEXT,
    failure            ANY,
    reply              ANY,
    reply_headers      ANY,
    dependencies       ANY,
    settled_at         INTEGER,
    applied_by         INTEGER,
    checksum           INTEGER NOT NULL
) STRICT;
-- Omits pending deliveries, so that a submit does not write it. Only a query with a literal `state = '…'` can use it.
CREATE INDEX deliveries_by_state ON deliveries (state)
    WHERE state = 'inFlight' OR state = 'synced' OR state = 'needsReview' OR state = 'voided';
CREATE INDEX deliveries_by_revision ON deliveries (revision) WHERE revision > 0;
CREATE INDEX deliveries_ready ON deliveries (priority, sort_time, sort_index)
    WHERE state = 'pending' AND blocked_by IS NULL;
CREATE INDEX deliveries_blocked ON deliveries (blocked_by, priority, sort_time, sort_index)
    WHERE blocked_by IS NOT NULL;
CREATE INDEX deliveries_paused ON deliveries (sender) WHERE blocked_by = seq;
CREATE INDEX deliveries_held ON deliveries (seq) WHERE hold_id IS NOT NULL;

CREATE TRIGGER delivery_pruned AFTER DELETE ON deliveries BEGIN
    SELECT raise(ABORT, 'an unsynced document is never deleted') WHERE old.state NOT IN ('synced', 'voided');
    DELETE FROM documents WHERE seq = old.seq;
END;

-- The order keys of the deliveries that are in review, blocked or paused. A healthy queue writes nothing here.
CREATE TABLE order_keys (
    order_key  TEXT    NOT NULL,
    priority   INTEGER NOT NULL,
    sort_time  INTEGER NOT NULL,
    sort_index INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    checksum   INTEGER NOT NULL,
    PRIMARY KEY (order_key, priority, sort_time, sort_index, seq)
) STRICT, WITHOUT ROWID;

-- The references of the deliveries that are not settled.
CREATE TABLE children (
    parent_seq INTEGER NOT NULL,
    child_seq  INTEGER NOT NULL,
    checksum   INTEGER NOT NULL,
    PRIMARY KEY (parent_seq, child_seq)
) STRICT, WITHOUT ROWID;

-- An id is 256 times its document's sequence, plus its index.
CREATE TABLE attachments (
    id             INTEGER PRIMARY KEY,
    file           ANY     NOT NULL,
    timing         TEXT    NOT NULL,
    state          TEXT    NOT NULL,
    is_ready       INTEGER NOT NULL,
    has_file       INTEGER NOT NULL,
    is_releasable  INTEGER NOT NULL,
    location       ANY,
    uploaded_bytes INTEGER NOT NULL,
    value          ANY,
    failure        ANY,
    checksum       INTEGER NOT NULL
) STRICT;
CREATE INDEX attachments_ready ON attachments (id) WHERE is_ready;
CREATE INDEX attachments_releasable ON attachments (id) WHERE is_releasable;
CREATE INDEX attachments_unsynced ON attachments (id) WHERE state IN ('pending', 'needsReview');

CREATE TABLE paused_senders (sender TEXT PRIMARY KEY, checksum INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- What is kept after pruning: each day's highest serial, keys, the sequences that the receiver had, and users' actions.
CREATE TABLE serials (
    day         TEXT    PRIMARY KEY,
    last_serial INTEGER NOT NULL,
    checksum    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE retired_keys (
    seq        INTEGER PRIMARY KEY,
    key        TEXT    NOT NULL,
    kind       TEXT    NOT NULL,
    doc_no     TEXT    NOT NULL,
    digest     ANY     NOT NULL,
    settled_at INTEGER NOT NULL,
    checksum   INTEGER NOT NULL
) STRICT;
CREATE INDEX retired_keys_by_key ON retired_keys (key, kind);

CREATE TABLE pruned (last_seq INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, checksum INTEGER NOT NULL) STRICT;

CREATE TABLE last_pruned (
    sort_index INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    checksum   INTEGER NOT NULL,
    PRIMARY KEY (sort_index, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE acts (
    id            INTEGER PRIMARY KEY,
    doc_no        TEXT    NOT NULL,
    act           TEXT    NOT NULL,
    who           TEXT    NOT NULL,
    why           ANY     NOT NULL,
    not_on_server INTEGER NOT NULL,
    at            INTEGER NOT NULL,
    checksum      INTEGER NOT NULL
) STRICT;
CREATE INDEX acts_by_document ON acts (doc_no);

CREATE TABLE streams (
    id            INTEGER PRIMARY KEY,
    name          TEXT    NOT NULL,
    first_seq     INTEGER NOT NULL,
    last_seq      INTEGER NOT NULL,
    sealed_seq    INTEGER NOT NULL,
    confirmed_seq INTEGER NOT NULL,
    sealed_bytes  INTEGER NOT NULL,
    loose_bytes   INTEGER NOT NULL,
    dropped       INTEGER NOT NULL,
    conflicts     INTEGER NOT NULL,
    is_buffering  INTEGER NOT NULL,
    checksum      INTEGER NOT NULL
) STRICT;

CREATE TABLE loose_readings (
    stream     INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    ts         INTEGER NOT NULL,
    point      TEXT    NOT NULL,
    value_bits INTEGER NOT NULL,
    quality    INTEGER NOT NULL,
    checksum   INTEGER NOT NULL,
    PRIMARY KEY (stream, seq)
) STRICT, WITHOUT ROWID;
