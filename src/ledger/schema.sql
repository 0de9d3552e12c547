-- Format version 1, for both stores. Times are milliseconds since 1970, amounts are exact decimal text.

-- What was decided, and how each call ended. Rows are never changed. A result's `start` is its call's row.
CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at BIGINT NOT NULL,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    verdict TEXT NOT NULL,
    rule TEXT NOT NULL,
    reason TEXT NOT NULL,
    policy TEXT NOT NULL,
    start BIGINT,
    detail TEXT NOT NULL -- JSON: see `Detail` in entry.rs
);
CREATE INDEX log_by_call ON log (session, call_id);
CREATE INDEX log_by_time ON log (at);

-- `started` is the log id of the call that decides the record. A withdrawn record has no value.
CREATE TABLE facts (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    started BIGINT NOT NULL,
    value TEXT,
    earned_at BIGINT NOT NULL,
    snapshot TEXT,
    summary TEXT,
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

-- Small notes on a session: that it is halted, how often its Stop has been blocked, and its recent calls.
CREATE TABLE marks (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, name)
);

-- Calls that wait for a person, and cases. A case has its rule's name as its fingerprint.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at BIGINT NOT NULL,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    rule TEXT NOT NULL,
    detail TEXT NOT NULL, -- JSON: see `RequestDetail` in model/request.rs
    is_open BIGINT NOT NULL,
    is_told BIGINT NOT NULL
);
CREATE INDEX requests_by_session ON requests (session, fingerprint);
CREATE INDEX open_requests ON requests (id) WHERE is_open = 1;

-- Digests of a request's `per` values, which tie it to earlier requests about the same customer or order.
CREATE TABLE request_topics (
    topic TEXT NOT NULL,
    request BIGINT NOT NULL,
    PRIMARY KEY (topic, request)
);

-- What a person decided. A row here is the only thing that grants a request.
CREATE TABLE decisions (
    request BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    person TEXT NOT NULL,
    note TEXT NOT NULL
);

-- Requests that the gate is done with: `used`, `replaced` or `met`.
CREATE TABLE closings (
    request BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    how TEXT NOT NULL
);

-- Who may sign in to the inbox. A token is random, so its SHA-256 is enough.
CREATE TABLE approvers (
    name TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL UNIQUE,
    at BIGINT NOT NULL
);
