-- What is stored only for speed. It is made again from the other tables whenever any of it is missing.

DROP TABLE IF EXISTS sums;
DROP TABLE IF EXISTS verdicts;
DROP TABLE IF EXISTS key_index;
DROP TABLE IF EXISTS edition;
DROP TRIGGER IF EXISTS pages_deleted;

CREATE TABLE edition (id INTEGER PRIMARY KEY, sums_version INTEGER NOT NULL, token INTEGER NOT NULL);

CREATE TABLE sums (
    session INTEGER PRIMARY KEY,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    folder TEXT,
    summary BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX sums_by_time ON sums (last_at, first_at, checksum);
CREATE INDEX sums_by_folder ON sums (folder);

CREATE TABLE verdicts (
    page INTEGER PRIMARY KEY,
    close_calls_log INTEGER,
    verdicts BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX verdicts_with_close_calls ON verdicts (close_calls_log) WHERE close_calls_log IS NOT NULL;

CREATE TABLE key_index (shard INTEGER PRIMARY KEY, entries BLOB NOT NULL, checksum INTEGER NOT NULL);

-- tallytop writes a new edition with each change. Rows that anyone else deletes leave none.
CREATE TRIGGER sums_deleted AFTER DELETE ON sums BEGIN DELETE FROM edition; END;
CREATE TRIGGER verdicts_deleted AFTER DELETE ON verdicts BEGIN DELETE FROM edition; END;
CREATE TRIGGER key_index_deleted AFTER DELETE ON key_index BEGIN DELETE FROM edition; END;
CREATE TRIGGER pages_deleted AFTER DELETE ON pages BEGIN DELETE FROM edition; END;
