GRANT SELECT ON hookgate_format, log, facts, amounts, releases, marks, requests, request_topics, steps,
    request_sessions, payments, sums, origin, chain, digests, unchained TO hookgate_gate, hookgate_approver;
GRANT UPDATE (is_open, waiting_since) ON requests TO hookgate_gate, hookgate_approver;
GRANT INSERT (at, session, kind, call_id, tool, fingerprint, verdict, rule, reason, policy, start, detail) ON log
    TO hookgate_gate, hookgate_approver;
GRANT INSERT (request, at, kind, person, note, entry, fingerprint, detail) ON steps TO hookgate_gate, hookgate_approver;
GRANT INSERT ON amounts, releases, request_topics, digests TO hookgate_gate, hookgate_approver;
GRANT INSERT (parent, hash) ON chain TO hookgate_gate, hookgate_approver;
GRANT INSERT, UPDATE (is_told) ON request_sessions TO hookgate_gate, hookgate_approver;
GRANT DELETE, UPDATE (has_result, waiting_since) ON payments TO hookgate_gate, hookgate_approver;
GRANT DELETE, UPDATE (after_id) ON unchained TO hookgate_gate, hookgate_approver;
GRANT UPDATE (state) ON origin TO hookgate_gate, hookgate_approver;

-- The gate can queue a request and use a grant. It cannot grant, reword a request, or take anything back.
GRANT INSERT (at, session, kind, fingerprint, rule, detail, is_open, waiting_since) ON requests TO hookgate_gate;
GRANT INSERT ON payments, origin TO hookgate_gate;
GRANT INSERT, UPDATE (definition, is_dropped) ON sums TO hookgate_gate;
GRANT INSERT, UPDATE, DELETE ON facts, marks TO hookgate_gate;

GRANT SELECT, INSERT, UPDATE, DELETE ON approvers TO hookgate_approver;

-- Each may add only its own kinds of entry to the log, and of step to a request.
ALTER TABLE log ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON log;
DROP POLICY IF EXISTS judging ON log;
DROP POLICY IF EXISTS deciding ON log;
CREATE POLICY reading ON log FOR SELECT USING (true);
CREATE POLICY judging ON log FOR INSERT TO hookgate_gate WITH CHECK (kind <> 'decision');
CREATE POLICY deciding ON log FOR INSERT TO hookgate_approver
    WITH CHECK (kind IN ('decision', 'announcement') OR (kind = 'result' AND rule = 'hookgate-settled'));

ALTER TABLE steps ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON steps;
DROP POLICY IF EXISTS judging ON steps;
DROP POLICY IF EXISTS deciding ON steps;
CREATE POLICY reading ON steps FOR SELECT USING (true);
CREATE POLICY judging ON steps FOR INSERT TO hookgate_gate
    WITH CHECK (kind IN ('used', 'retried', 'succeeded', 'failed', 'unconfirmed', 'expired', 'replaced', 'met') AND detail = '{}');
CREATE POLICY deciding ON steps FOR INSERT TO hookgate_approver
    WITH CHECK (kind IN ('approved', 'rejected', 'revoked', 'withdrawn', 'succeeded', 'failed', 'never_ran'));

-- Each may find that the ledger was restored. Only the owner puts it back in use.
ALTER TABLE origin ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON origin;
DROP POLICY IF EXISTS judging ON origin;
DROP POLICY IF EXISTS stopping ON origin;
CREATE POLICY reading ON origin FOR SELECT USING (true);
CREATE POLICY judging ON origin FOR INSERT TO hookgate_gate WITH CHECK (true);
CREATE POLICY stopping ON origin FOR UPDATE USING (true) WITH CHECK (state = 'restored');
