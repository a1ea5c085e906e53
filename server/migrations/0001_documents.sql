-- Runs on SQLite and on PostgreSQL, so columns are BIGINT or TEXT. Times are milliseconds since the Unix epoch.

CREATE TABLE tokens (
    digest     TEXT PRIMARY KEY,
    scope      TEXT NOT NULL,
    holder     TEXT NOT NULL,
    issued_at  BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Every sync token ever issued. A terminal that shows another has seen commits that this database has lost.
CREATE TABLE sync_tokens (token TEXT PRIMARY KEY);

-- What each installation last said of itself.
CREATE TABLE installs (
    terminal_id     TEXT NOT NULL,
    install_id      TEXT NOT NULL,
    first_seen_at   BIGINT NOT NULL,
    last_seen_at    BIGINT NOT NULL,
    waiting         BIGINT,
    needs_review    BIGINT,
    warn_depth      BIGINT,
    skew_ms         BIGINT,
    backlog_alerted BIGINT NOT NULL DEFAULT 0,
    silence_alerted BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (terminal_id, install_id)
);

-- A number has several rows only after a clash.
CREATE TABLE documents (
    doc_no      TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    install_id  TEXT NOT NULL,
    seq         BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    occurred_at BIGINT NOT NULL,
    kind        TEXT NOT NULL,
    key         TEXT,
    operator    TEXT,
    replaces    TEXT,
    round       BIGINT NOT NULL,
    sent_by     TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    outcome     TEXT NOT NULL,
    judged_at   BIGINT NOT NULL,
    position    BIGINT, -- in the feed, once applied
    reason      TEXT,
    result      TEXT,
    payload     TEXT NOT NULL,
    PRIMARY KEY (doc_no, fingerprint)
);
CREATE UNIQUE INDEX documents_by_position ON documents (position) WHERE position IS NOT NULL;
CREATE INDEX documents_by_install ON documents (install_id, seq);
CREATE INDEX documents_by_replaced ON documents (replaces) WHERE replaces IS NOT NULL;

-- The to-do list: documents that are, or once were, held for a person.
CREATE TABLE sync_conflict (
    fingerprint  TEXT PRIMARY KEY,
    doc_no       TEXT NOT NULL,
    cause        TEXT NOT NULL,
    held_at      BIGINT NOT NULL,
    escalated_at BIGINT,
    decided_at   BIGINT
);
CREATE INDEX sync_conflict_open ON sync_conflict (held_at) WHERE decided_at IS NULL;

-- Sequences that a restore lost and that their terminal no longer has.
CREATE TABLE gaps (
    install_id  TEXT NOT NULL,
    from_seq    BIGINT NOT NULL,
    to_seq      BIGINT NOT NULL,
    terminal_id TEXT NOT NULL,
    reported_at BIGINT NOT NULL,
    PRIMARY KEY (install_id, from_seq)
);

CREATE TABLE audit (
    id       BIGINT PRIMARY KEY,
    acted_at BIGINT NOT NULL,
    actor    TEXT NOT NULL,
    act      TEXT NOT NULL,
    subject  TEXT NOT NULL,
    detail   TEXT NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject);
