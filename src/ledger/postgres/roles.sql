-- Two roles for a shared hookgate ledger. Run this as the owner of its tables, after `hookgate ledger create`.
-- Then give each role a login:
--   CREATE ROLE agents LOGIN PASSWORD '...' IN ROLE hookgate_gate;
--   CREATE ROLE leads LOGIN PASSWORD '...' IN ROLE hookgate_approver;
SET client_min_messages = warning;
DO $$ BEGIN CREATE ROLE hookgate_gate; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
DO $$ BEGIN CREATE ROLE hookgate_approver; EXCEPTION WHEN duplicate_object THEN NULL; END $$;

GRANT SELECT ON hookgate_format, log, facts, amounts, releases, marks, requests, request_topics, decisions, closings
    TO hookgate_gate, hookgate_approver;
GRANT UPDATE (is_open, is_told) ON requests TO hookgate_gate, hookgate_approver;
GRANT INSERT (at, session, kind, call_id, tool, fingerprint, verdict, rule, reason, policy, start, detail) ON log
    TO hookgate_gate, hookgate_approver;

-- The gate can queue a request and use a grant. It cannot grant, reword a request, or take anything back.
GRANT INSERT (at, session, kind, fingerprint, rule, detail, is_open, is_told) ON requests TO hookgate_gate;
GRANT INSERT ON amounts, releases, request_topics, closings TO hookgate_gate;
GRANT INSERT, UPDATE, DELETE ON facts, marks TO hookgate_gate;

GRANT INSERT ON decisions TO hookgate_approver;
GRANT SELECT, INSERT, UPDATE, DELETE ON approvers TO hookgate_approver;

-- Each may add only its own kind of entry to the log.
ALTER TABLE log ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS reading ON log;
DROP POLICY IF EXISTS judging ON log;
DROP POLICY IF EXISTS deciding ON log;
CREATE POLICY reading ON log FOR SELECT USING (true);
CREATE POLICY judging ON log FOR INSERT TO hookgate_gate WITH CHECK (kind <> 'decision');
CREATE POLICY deciding ON log FOR INSERT TO hookgate_approver WITH CHECK (kind IN ('decision', 'announcement'));
