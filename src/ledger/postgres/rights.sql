GRANT SELECT ON hookgate_format, log, facts, amounts, releases, marks, requests, request_topics, steps
    TO hookgate_gate, hookgate_approver;
GRANT UPDATE (is_open, is_told, waiting_since) ON requests TO hookgate_gate, hookgate_approver;
GRANT INSERT (at, session, kind, call_id, tool, fingerprint, verdict, rule, reason, policy, start, detail) ON log
    TO hookgate_gate, hookgate_approver;
GRANT INSERT (request, at, kind, person, note, entry, fingerprint, detail) ON steps TO hookgate_gate, hookgate_approver;
GRANT INSERT ON releases, request_topics TO hookgate_gate, hookgate_approver;

-- The gate can queue a request and use a grant. It cannot grant, reword a request, or take anything back.
GRANT INSERT (at, session, kind, fingerprint, rule, detail, is_open, is_told, waiting_since) ON requests TO hookgate_gate;
GRANT INSERT ON amounts TO hookgate_gate;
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
    WITH CHECK (kind IN ('used', 'succeeded', 'failed', 'expired', 'replaced', 'met') AND detail = '{}');
CREATE POLICY deciding ON steps FOR INSERT TO hookgate_approver
    WITH CHECK (kind IN ('approved', 'rejected', 'revoked', 'succeeded', 'failed', 'never_ran'));
