-- One installation's part of a stream. Each of its sequences up to last_seq is in readings or in holes, never both.
CREATE TABLE streams (
    id               BIGINT PRIMARY KEY,
    terminal_id      TEXT NOT NULL,
    name             TEXT NOT NULL,
    install_id       TEXT NOT NULL,
    last_seen_at     BIGINT NOT NULL,
    last_seq         BIGINT NOT NULL DEFAULT 0,
    stored           BIGINT NOT NULL DEFAULT 0, -- sequences that have a reading
    conflicts        BIGINT NOT NULL DEFAULT 0, -- further readings under those
    ring_reported_at BIGINT,
    ring_stored      BIGINT,
    ring_capacity    BIGINT,
    ring_earliest_ts BIGINT,
    ring_covers_ms   BIGINT,
    UNIQUE (terminal_id, name, install_id)
);

CREATE TABLE readings (
    stream_id BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    variant   BIGINT NOT NULL, -- 0 for the first to arrive
    ts        BIGINT NOT NULL,
    point     TEXT NOT NULL,
    value     BIGINT NOT NULL, -- a double's bits: see streams/bits.rs
    quality   BIGINT NOT NULL,
    PRIMARY KEY (stream_id, seq, variant)
);
CREATE INDEX readings_by_time ON readings (stream_id, ts, seq, variant);
CREATE INDEX readings_in_conflict ON readings (stream_id, seq) WHERE variant > 0;

-- Runs of sequences that have no reading: declared lost, or still to come. The readings on either side place a hole
-- in time; where there is none, it reaches to the start or the end of time.
CREATE TABLE holes (
    stream_id   BIGINT NOT NULL,
    from_seq    BIGINT NOT NULL,
    to_seq      BIGINT NOT NULL,
    lost        BIGINT NOT NULL,
    previous_ts BIGINT NOT NULL DEFAULT 0,
    next_ts     BIGINT NOT NULL DEFAULT 0,
    next_seq    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (stream_id, from_seq)
);
CREATE INDEX holes_by_time ON holes (stream_id, next_ts, next_seq, from_seq);
CREATE INDEX holes_pending ON holes (stream_id, from_seq) WHERE lost = 0;

-- Each point's extremes in buckets of several widths, so that a plot reads few rows whatever its range.
CREATE TABLE rollups (
    stream_id BIGINT NOT NULL,
    width_ms  BIGINT NOT NULL,
    point     TEXT NOT NULL,
    start_ts  BIGINT NOT NULL,
    first_ts  BIGINT NOT NULL,
    last_ts   BIGINT NOT NULL,
    low       BIGINT NOT NULL,
    high      BIGINT NOT NULL,
    PRIMARY KEY (stream_id, width_ms, point, start_ts)
);
