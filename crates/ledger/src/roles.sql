-- Two roles for a shared hookgate ledger. Run this as the owner of its tables, after `hookgate ledger create`.
-- Then give each role a login:
--   CREATE ROLE agents LOGIN PASSWORD '...' IN ROLE hookgate_gate;
--   CREATE ROLE leads LOGIN PASSWORD '...' IN ROLE hookgate_approver;
SET client_min_messages = warning;
DO $$ BEGIN CREATE ROLE hookgate_gate; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
DO $$ BEGIN CREATE ROLE hookgate_approver; EXCEPTION WHEN duplicate_object THEN NULL; END $$;

