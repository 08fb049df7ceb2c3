-- Store version 2: what cannot be made again. Times are Unix milliseconds, and hashes are 64-bit integers.

CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    machine TEXT,
    agent TEXT NOT NULL,
    reader_version INTEGER NOT NULL,
    format TEXT NOT NULL,
    state_version INTEGER NOT NULL,
    is_on_disk INTEGER NOT NULL,
    line_set INTEGER NOT NULL,
    last_at INTEGER,
    fingerprint INTEGER NOT NULL,
    size_bytes INTEGER NOT NULL,
    modified_at INTEGER NOT NULL,
    file_identity INTEGER NOT NULL,
    file_change INTEGER NOT NULL,
    offset_bytes INTEGER NOT NULL,
    recent_bytes INTEGER NOT NULL,
    in_long_line INTEGER NOT NULL,
    lineage INTEGER NOT NULL,
    damaged_lines INTEGER NOT NULL,
    too_long_lines INTEGER NOT NULL,
    state BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX logs_on_disk ON logs (line_set, name, fingerprint, size_bytes, damaged_lines, too_long_lines, is_on_disk)
    WHERE is_on_disk;

CREATE TABLE threads (
    log INTEGER NOT NULL,
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    is_imported INTEGER NOT NULL,
    has_records INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    parent TEXT,
    forked_from TEXT,
    role TEXT,
    title TEXT,
    title_trust TEXT,
    folder TEXT,
    folder_trust TEXT,
    started_at INTEGER,
    listed_from INTEGER,
    totalled_until INTEGER,
    last_prompt_at INTEGER,
    own_totals TEXT,
    running_totals TEXT,
    checksum INTEGER NOT NULL,
    UNIQUE (log, id)
);
CREATE INDEX threads_by_id ON threads (id);
CREATE INDEX threads_by_parent ON threads (parent) WHERE parent IS NOT NULL;
CREATE INDEX threads_by_fork ON threads (forked_from) WHERE forked_from IS NOT NULL;

CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    agent TEXT NOT NULL,
    machine TEXT,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    record_count INTEGER NOT NULL,
    records BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX pages_by_log ON pages (log);

CREATE TABLE limits (
    agent TEXT NOT NULL,
    window_minutes INTEGER NOT NULL,
    used_percent REAL NOT NULL,
    resets_at INTEGER,
    seen_at INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);

CREATE TABLE forgotten (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL);

CREATE TABLE losses (
    kept_in TEXT NOT NULL,
    what TEXT NOT NULL,
    has_messages INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
