-- From format 2 to format 3, for both stores, in one transaction. The old rows join the chain afterwards, a few at a
-- time, so that a large ledger does not keep a hook waiting.

CREATE TABLE request_sessions (
    session TEXT NOT NULL,
    request BIGINT NOT NULL,
    is_told BIGINT NOT NULL,
    PRIMARY KEY (session, request)
);
CREATE INDEX sessions_by_request ON request_sessions (request);

CREATE TABLE payments (
    entry BIGINT NOT NULL PRIMARY KEY,
    session TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    request BIGINT,
    has_result BIGINT NOT NULL,
    waiting_since BIGINT
);
CREATE INDEX payments_by_fingerprint ON payments (fingerprint);

CREATE TABLE sums (
    name TEXT NOT NULL PRIMARY KEY,
    kept_as TEXT NOT NULL,
    definition TEXT NOT NULL,
    is_dropped BIGINT NOT NULL
);

CREATE TABLE origin (
    id BIGINT NOT NULL PRIMARY KEY,
    state TEXT NOT NULL,
    at BIGINT NOT NULL,
    place TEXT NOT NULL
);

CREATE TABLE chain (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    parent BIGINT NOT NULL,
    hash TEXT NOT NULL
);

CREATE TABLE digests (
    link BIGINT NOT NULL,
    position BIGINT NOT NULL,
    source TEXT NOT NULL,
    row_id BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (link, position)
) WITHOUT ROWID;

CREATE TABLE unchained (
    source TEXT NOT NULL PRIMARY KEY,
    after_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL
);

CREATE INDEX requests_by_fingerprint ON requests (fingerprint);
INSERT INTO request_sessions SELECT session, id, is_told FROM requests;
ALTER TABLE requests DROP COLUMN is_told;

INSERT INTO sums SELECT DISTINCT name, name, '', 0 FROM amounts WHERE key NOT LIKE 'session %';

-- An approved payment that has failed needs attention.
UPDATE requests SET is_open = 1 WHERE kind = 'approval' AND detail LIKE '%"counts_calls":false%' AND (
    SELECT kind || person FROM steps WHERE request = requests.id ORDER BY id DESC LIMIT 1
) = 'failed';

-- An unused approval by a token that has been revoked no longer counts.
INSERT INTO steps (request, at, kind, person, note, detail)
SELECT s.request, MAX(s.at), 'withdrawn', s.person, '', '{}' FROM requests r JOIN steps s ON s.request = r.id
WHERE r.is_open = 1 AND s.kind = 'approved' AND s.detail LIKE '{"roles":%'
AND s.person NOT IN (SELECT name FROM approvers)
AND (SELECT kind FROM steps WHERE request = r.id ORDER BY id DESC LIMIT 1) IN ('approved', 'never_ran')
GROUP BY s.request, s.person;

INSERT INTO unchained SELECT * FROM (
    SELECT 'log' AS source, (SELECT MIN(id) - 1 FROM log) AS after_id, (SELECT MAX(id) FROM log) AS last_id
    UNION ALL SELECT 'amounts', (SELECT MIN(entry) - 1 FROM amounts), (SELECT MAX(entry) FROM amounts)
    UNION ALL SELECT 'releases', (SELECT MIN(entry) - 1 FROM releases), (SELECT MAX(entry) FROM releases)
    UNION ALL SELECT 'requests', (SELECT MIN(id) - 1 FROM requests), (SELECT MAX(id) FROM requests)
    UNION ALL SELECT 'steps', (SELECT MIN(id) - 1 FROM steps), (SELECT MAX(id) FROM steps)
) bounds WHERE last_id IS NOT NULL;
