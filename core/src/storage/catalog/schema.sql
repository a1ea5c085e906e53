-- One catalog. Each `data` is encrypted, or ends with a checksum.

-- One row: the current version and the refresh in progress, as JSON.
CREATE TABLE state (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- Rows in the order of their download. Readers reach them only through `term_blocks` and `search_texts`.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- The searchable text of each row of the block that has this id.
CREATE TABLE search_texts (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- Parts of the sorted lists of keys and of indexed values. A full copy's lists are built beside the version's.
CREATE TABLE term_blocks (
    index_id       INTEGER NOT NULL,
    list_number    INTEGER NOT NULL,
    first_term     BLOB    NOT NULL,
    first_location INTEGER NOT NULL,
    data           BLOB    NOT NULL,
    UNIQUE (index_id, list_number, first_term, first_location)
) STRICT;

PRAGMA user_version = 2;
