-- Format version 3, for both stores. Times are milliseconds since 1970, amounts are exact decimal text.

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
CREATE INDEX releases_by_entry ON releases (entry);

-- Small notes on a session: that it is halted, how often its Stop has been blocked, and its recent calls.
CREATE TABLE marks (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, name)
);

-- Calls that wait for a person, and cases. A case has its rule's name as its fingerprint.
-- The last two columns only find rows: those that wait for anything, or are to be reminded of.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at BIGINT NOT NULL,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    rule TEXT NOT NULL,
    detail TEXT NOT NULL, -- JSON: see `RequestDetail` in model/request.rs
    is_open BIGINT NOT NULL,
    waiting_since BIGINT
);
CREATE INDEX requests_by_session ON requests (session, fingerprint);
CREATE INDEX requests_by_fingerprint ON requests (fingerprint);
CREATE INDEX open_requests ON requests (id) WHERE is_open = 1;
CREATE INDEX requests_to_remind ON requests (waiting_since) WHERE waiting_since IS NOT NULL;

-- Digests of a request's `per` values, which tie it to earlier requests about the same customer or order.
CREATE TABLE request_topics (
    topic TEXT NOT NULL,
    request BIGINT NOT NULL,
    PRIMARY KEY (topic, request)
);

-- All that has happened to a request, from which alone its status follows. Rows are never changed.
-- `entry` is the call that used the grant, and `fingerprint` that of a call which an approver has changed.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request BIGINT NOT NULL,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    note TEXT NOT NULL,
    entry BIGINT,
    fingerprint TEXT,
    detail TEXT NOT NULL -- JSON: see `Detail` in steps.rs
);
CREATE INDEX steps_by_request ON steps (request);
CREATE INDEX steps_by_fingerprint ON steps (fingerprint) WHERE fingerprint IS NOT NULL;

-- Who holds a token.
CREATE TABLE approvers (
    name TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL UNIQUE,
    at BIGINT NOT NULL,
    roles TEXT NOT NULL DEFAULT '[]', -- JSON
    is_for_metrics BIGINT NOT NULL DEFAULT 0
);

-- The sessions that have made a request's call, and whether each knows how it stands.
CREATE TABLE request_sessions (
    session TEXT NOT NULL,
    request BIGINT NOT NULL,
    is_told BIGINT NOT NULL,
    PRIMARY KEY (session, request)
);
CREATE INDEX sessions_by_request ON request_sessions (request);

-- The log entries of payments that are neither known to have succeeded nor settled. `request` is the grant's.
CREATE TABLE payments (
    entry BIGINT NOT NULL PRIMARY KEY,
    session TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    request BIGINT,
    has_result BIGINT NOT NULL,
    waiting_since BIGINT
);
CREATE INDEX payments_by_fingerprint ON payments (fingerprint);

-- Each limit that has counted across sessions, with the name that its amounts are kept under.
CREATE TABLE sums (
    name TEXT NOT NULL PRIMARY KEY,
    kept_as TEXT NOT NULL,
    definition TEXT NOT NULL,
    is_dropped BIGINT NOT NULL
);

-- At most one row: whether the totals can be trusted, since when, and in which PostgreSQL database.
CREATE TABLE origin (
    id BIGINT NOT NULL PRIMARY KEY,
    state TEXT NOT NULL,
    at BIGINT NOT NULL,
    place TEXT NOT NULL
);

-- One link for each transaction. Its hash covers its parent's and its digests.
CREATE TABLE chain (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    parent BIGINT NOT NULL,
    hash TEXT NOT NULL
);

-- A digest of each row that a transaction has added. An empty one says that `log.keep` has removed the row.
CREATE TABLE digests (
    link BIGINT NOT NULL,
    position BIGINT NOT NULL,
    source TEXT NOT NULL,
    row_id BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (link, position)
) WITHOUT ROWID;

-- The rows from an earlier format that are yet to be added to the chain.
CREATE TABLE unchained (
    source TEXT NOT NULL PRIMARY KEY,
    after_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL
);
