-- Format version 1. Times are milliseconds since 1970, amounts are exact decimal text.

-- What was decided about each call, and how it ended. Rows are only ever added.
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    verdict TEXT NOT NULL,
    rule TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL -- JSON: see `Detail` in log.rs
);
CREATE INDEX log_by_call ON log (session, call_id);

-- `started` is the log id of the call that decides the record. A withdrawn record has no value.
CREATE TABLE facts (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    started BIGINT NOT NULL,
    value TEXT,
    earned_at BIGINT NOT NULL,
    snapshot TEXT,
    PRIMARY KEY (session, name, key)
);

-- `running` is the total of this sum up to and including the row, so any window takes two lookups.
CREATE TABLE amounts (
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    at BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    amount TEXT NOT NULL,
    running TEXT NOT NULL,
    PRIMARY KEY (name, key, at, entry)
) WITHOUT ROWID;
CREATE INDEX amounts_by_entry ON amounts (entry);

-- Amounts that were given back.
CREATE TABLE releases (
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    at BIGINT NOT NULL,
    entry BIGINT NOT NULL,
    amount TEXT NOT NULL,
    PRIMARY KEY (name, key, at, entry)
) WITHOUT ROWID;
