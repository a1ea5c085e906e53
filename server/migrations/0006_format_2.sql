-- One row, written by the migration: the `receiverId` of every reply.
CREATE TABLE receiver_identity (receiver_id TEXT PRIMARY KEY, health_check_count BIGINT NOT NULL DEFAULT 0);

-- The sending terminal's clock minus the receiver's, if the difference is significant.
ALTER TABLE documents ADD COLUMN clock_skew_ms BIGINT NOT NULL DEFAULT 0;

-- The least role that may decide the document, or reverse its rejection. NULL if no user was ever involved.
ALTER TABLE documents ADD COLUMN required_role TEXT;
UPDATE documents SET required_role = CASE WHEN escalated_at IS NULL THEN 'lead' ELSE 'supervisor' END
FROM sync_conflict
WHERE sync_conflict.doc_no = documents.doc_no AND sync_conflict.fingerprint = documents.fingerprint;
-- A rejection by a higher role requires that role. MIN prefers 'admin' to 'supervisor'.
UPDATE documents SET required_role = (
    SELECT MIN(role) FROM audit JOIN users ON name = actor
    WHERE subject = documents.doc_no AND act = 'reject' AND role IN ('admin', 'supervisor')
)
WHERE outcome = 'rejected' AND required_role IS NOT NULL AND doc_no IN (
    SELECT subject FROM audit JOIN users ON name = actor WHERE act = 'reject' AND role IN ('admin', 'supervisor')
);

-- The documents that this installation saw held before a restore: see domain/hold_history.rs.
ALTER TABLE installs ADD COLUMN restored_hold_history TEXT;

-- The id without case, width or invisible characters, filled in by the migration: see domain/identifier.rs.
ALTER TABLE items ADD COLUMN match_key TEXT;
ALTER TABLE lesson_packs ADD COLUMN match_key TEXT;
CREATE INDEX items_by_match_key ON items (match_key);
CREATE INDEX lesson_packs_by_match_key ON lesson_packs (match_key);
CREATE INDEX lesson_flows_by_student ON lesson_flows (student_id, date);

-- When the latest stock count was taken, and when it was imported.
ALTER TABLE items ADD COLUMN counted_at BIGINT;
ALTER TABLE items ADD COLUMN count_imported_at BIGINT;

-- The latest files that were exported or imported, to find what a user changed in one.
CREATE TABLE table_snapshots (
    table_name TEXT NOT NULL,
    digest     TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    content    TEXT NOT NULL,
    PRIMARY KEY (table_name, digest)
);

-- The attachments that documents declare: see domain/attachments.rs.
CREATE TABLE attachments (
    id              TEXT PRIMARY KEY,
    doc_no          TEXT NOT NULL,
    fingerprint     TEXT NOT NULL,
    ordinal         BIGINT NOT NULL,
    name            TEXT NOT NULL,
    file_name       TEXT NOT NULL,
    media_type      TEXT NOT NULL,
    size            BIGINT NOT NULL,
    sha256          TEXT NOT NULL,
    uploaded_by     TEXT,
    upload_metadata TEXT,
    received_bytes  BIGINT NOT NULL DEFAULT 0,
    expires_at      BIGINT,
    UNIQUE (doc_no, fingerprint, name)
);
CREATE INDEX attachments_by_expiry ON attachments (expires_at) WHERE expires_at IS NOT NULL;

-- The terminals that have sent a document with attachments, and so may upload them.
CREATE TABLE attachment_senders (
    fingerprint TEXT NOT NULL,
    terminal_id TEXT NOT NULL,
    declared_at BIGINT NOT NULL,
    PRIMARY KEY (fingerprint, terminal_id)
);

-- The objects that hold the bytes of unfinished uploads.
CREATE TABLE attachment_parts (
    attachment_id TEXT NOT NULL,
    start_offset  BIGINT NOT NULL,
    name          TEXT NOT NULL UNIQUE,
    PRIMARY KEY (attachment_id, start_offset)
);

-- The sum of `attachments.size` for each `uploaded_by`.
CREATE TABLE attachment_usage (terminal_id TEXT PRIMARY KEY, used_bytes BIGINT NOT NULL);

-- The objects themselves, if they are not kept in a directory or a bucket. SQLite stores a BYTEA as a blob.
CREATE TABLE attachment_chunks (
    object_key  TEXT NOT NULL,
    chunk_index BIGINT NOT NULL,
    written_at  BIGINT NOT NULL,
    data        BYTEA NOT NULL,
    PRIMARY KEY (object_key, chunk_index)
);
-- The old and new values of an action, as JSON: see domain/audit.rs.
ALTER TABLE audit ADD COLUMN changes TEXT;

-- Each submission of a console form, so that a repeated one has no effect. The outcome is NULL while its action runs.
CREATE TABLE form_submissions (id TEXT PRIMARY KEY, submitted_at BIGINT NOT NULL, encrypted_outcome TEXT);

-- The order keys of a document that was not applied, and the records that it blocked in its request, as JSON.
CREATE TABLE order_blocks (fingerprint TEXT PRIMARY KEY, order_keys TEXT NOT NULL, blocked_documents TEXT NOT NULL);

-- The search index, which is filled after the upload: see service/search_index.rs. INTEGER makes the id SQLite's rowid.
CREATE TABLE search_entries (
    id            INTEGER PRIMARY KEY,
    doc_no        TEXT NOT NULL,
    operator_key  TEXT NOT NULL,
    kind          TEXT NOT NULL,
    business_time BIGINT NOT NULL,
    feed_position BIGINT -- NULL if the document was not applied when it was indexed; it then has a search_id
);
CREATE TABLE search_terms (term TEXT NOT NULL, entry_id INTEGER NOT NULL, PRIMARY KEY (term, entry_id));
CREATE TABLE search_names (name TEXT PRIMARY KEY); -- every operator_key, and every terminal id in a number
CREATE TABLE search_progress (indexed_position BIGINT NOT NULL);
INSERT INTO search_progress (indexed_position) VALUES (0);
ALTER TABLE documents ADD COLUMN search_id BIGINT;
CREATE INDEX documents_unapplied ON documents (search_id, outcome, received_at) WHERE position IS NULL;

-- Files that were uploaded to the console and are not yet imported, in base64.
CREATE TABLE import_uploads (
    id          TEXT PRIMARY KEY,
    file_name   TEXT NOT NULL,
    uploaded_at BIGINT NOT NULL,
    content     TEXT NOT NULL
);

-- The latest imports, with what is needed to undo them as JSON: see domain/import.rs.
CREATE TABLE imports (
    id                BIGINT PRIMARY KEY,
    table_name        TEXT NOT NULL,
    file_name         TEXT NOT NULL,
    actor             TEXT NOT NULL,
    imported_at       BIGINT NOT NULL,
    row_count         BIGINT NOT NULL,
    changed_row_count BIGINT NOT NULL,
    undone_at         BIGINT,
    snapshot_digest   TEXT,
    changes           TEXT NOT NULL
);

-- 1 if the row refunds a doubled deduction.
ALTER TABLE lesson_ledger ADD COLUMN is_extra_refund BIGINT NOT NULL DEFAULT 0;

-- Changes whenever a source of the report does: see repository/reports.rs.
ALTER TABLE reports ADD COLUMN source_version TEXT NOT NULL DEFAULT '';

-- Lists are separated by semicolons: see domain/table.rs.
ALTER TABLE items ADD COLUMN barcodes TEXT NOT NULL DEFAULT '';
ALTER TABLE lesson_packs ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE lesson_packs ADD COLUMN classes TEXT NOT NULL DEFAULT '';

-- See repository/catalogs/mod.rs. A built-in catalog has a row here from its first grant on.
CREATE TABLE catalogs (
    name               TEXT PRIMARY KEY,
    key_member         TEXT NOT NULL,
    last_change_number BIGINT NOT NULL,
    version_digest     TEXT NOT NULL,
    feed_position      BIGINT -- the last document whose effect the rows have; NULL if they never lag behind the feed
);

-- Every version_digest that a catalog has had. A terminal that presents another has changes that this database lacks.
CREATE TABLE catalog_versions (catalog TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (catalog, digest));

-- The whole of each catalog, whose filter is '{}', and each part of it that is granted.
CREATE TABLE catalog_subsets (
    id         BIGINT PRIMARY KEY,
    catalog    TEXT NOT NULL,
    row_filter TEXT NOT NULL,
    row_count  BIGINT NOT NULL
);

CREATE TABLE catalog_rows (
    key           TEXT NOT NULL,
    subset_id     BIGINT NOT NULL,
    change_number BIGINT NOT NULL,
    is_deleted    BIGINT NOT NULL,
    content       TEXT NOT NULL, -- JSON: the row, or its key if it is deleted
    PRIMARY KEY (key, subset_id)
);
CREATE INDEX catalog_rows_by_change ON catalog_rows (subset_id, change_number);

-- The items that may differ from the catalog `items`. Triggers fill it, whose SQL depends on the dialect.
CREATE TABLE changed_items (sku TEXT PRIMARY KEY);

CREATE TABLE catalog_grants (
    terminal_id         TEXT NOT NULL,
    catalog             TEXT NOT NULL,
    subset_id           BIGINT NOT NULL,
    grant_id            TEXT NOT NULL, -- random, and part of every position that is issued under this grant
    start_change_number BIGINT NOT NULL, -- the catalog's last_change_number when it was granted
    granted_at          BIGINT NOT NULL,
    PRIMARY KEY (terminal_id, catalog)
);
