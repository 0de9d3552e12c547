-- From format 1 to format 2, for both stores, in one transaction. It reads the log only where a grant was used.

CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request BIGINT NOT NULL,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    note TEXT NOT NULL,
    entry BIGINT,
    fingerprint TEXT,
    detail TEXT NOT NULL
);
CREATE INDEX steps_by_request ON steps (request);
CREATE INDEX steps_by_fingerprint ON steps (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX releases_by_entry ON releases (entry);

INSERT INTO steps (request, at, kind, person, note, detail)
SELECT request, at, verdict, person, note, '{}' FROM decisions ORDER BY request;

-- The call that used a grant was logged at the same moment, with the request and its approver.
INSERT INTO steps (request, at, kind, person, note, entry, detail)
SELECT c.request, c.at, c.how, '', '', (
    SELECT l.id FROM log l WHERE c.how = 'used' AND l.at = c.at AND l.kind = 'call'
    AND l.verdict IN ('pass', 'warn', 'ask') AND l.detail LIKE '%"request":' || c.request || ',"person":%'
    AND l.session || '' = (SELECT session FROM requests WHERE id = c.request) LIMIT 1
), '{}' FROM closings c ORDER BY c.request;

INSERT INTO steps (request, at, kind, person, note, detail)
SELECT s.request, r.at, CASE
    WHEN r.verdict = 'failed' OR EXISTS (SELECT 1 FROM releases WHERE entry = s.entry) THEN 'failed' ELSE 'succeeded'
END, '', '', '{}'
FROM steps s JOIN log l ON l.id = s.entry JOIN log r ON r.session = l.session AND r.call_id = l.call_id AND r.start = l.id
ORDER BY r.id;

DROP TABLE decisions;
DROP TABLE closings;

ALTER TABLE requests ADD COLUMN waiting_since BIGINT;
UPDATE requests SET is_open = 1 WHERE kind = 'approval' AND (
    SELECT kind FROM steps WHERE request = requests.id ORDER BY id DESC LIMIT 1
) IN ('approved', 'used');
UPDATE requests SET waiting_since = COALESCE((SELECT MAX(at) FROM steps WHERE request = requests.id), at) WHERE is_open = 1;
CREATE INDEX requests_to_remind ON requests (waiting_since) WHERE waiting_since IS NOT NULL;

ALTER TABLE approvers ADD COLUMN roles TEXT NOT NULL DEFAULT '[]';
ALTER TABLE approvers ADD COLUMN is_for_metrics BIGINT NOT NULL DEFAULT 0;
