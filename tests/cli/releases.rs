//! The ledgers that releases 1 and 2 wrote, with what each printed of its own. In release 1's SQLite ledger, the last
//! five entries are only in the -wal file.

use crate::support::*;

/// With the folder of what was printed. Nothing has opened the ledger yet.
fn restored(repo: Repo, release: u32) -> (Repo, String) {
    let folder = format!("tests/cli/release-{release}");
    repo.write(
        ".claude/hookgate.toml",
        read_source("tests/cli/release-1/hookgate.toml"),
    );
    if let Some(url) = &repo.database {
        for role in ["hookgate_gate", "hookgate_approver"] {
            let create = format!("CREATE ROLE {role}; EXCEPTION WHEN duplicate_object THEN NULL");
            psql(url, &format!("DO $$ BEGIN {create}; END $$"));
        }
        let dump = source(&format!("{folder}/postgres/ledger.sql"));
        repo.sh(&format!(
            "psql -qX -v ON_ERROR_STOP=1 '{url}' <'{}'",
            dump.display()
        ));
        return (repo, folder + "/postgres");
    }
    assert_eq!(repo.run(&["log"]).code, 0);
    let (archive, file) = (
        source(&format!("{folder}/ledger.tar.gz")),
        repo.ledger_file(),
    );
    repo.sh(&format!(
        "tar -xzf '{}' -C '{}'",
        archive.display(),
        file.parent().unwrap().display()
    ));
    (repo, folder)
}

fn upgraded() -> [Repo; 2] {
    [1, 2].map(|release| restored(Repo::empty(), release).0)
}

/// A later release may add fields.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => old
            .iter()
            .all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old))),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

fn reads_as_it_did(repo: &Repo, printed: &str) {
    for view in ["log --json", "audit --json", "approvals list --all --json"] {
        let arguments: Vec<&str> = view.split(' ').collect();
        let old = read_source(&format!("{printed}/{}.json", arguments[0]));
        let new = repo.run(&arguments).json();
        assert!(
            holds(&new, &serde_json::from_str(&old).unwrap()),
            "{view}: {new:#}"
        );
    }
}

#[test]
fn it_reads_as_it_did_when_many_open_it_at_once() {
    for release in [1, 2] {
        let (repo, printed) = restored(Repo::empty(), release);
        std::thread::scope(|threads| {
            for _ in 0..6 {
                threads.spawn(|| reads_as_it_did(&repo, &printed));
            }
        });
    }
}

#[test]
fn its_rows_join_the_chain_with_the_first_hook() {
    for repo in upgraded() {
        repo.gate(&refund(1)).passes();
        assert_eq!(repo.run(&["audit"]).code, 0);
    }
    for repo in upgraded() {
        repo.gate(&refund(1)).passes();
        repo.execute("UPDATE amounts SET amount = '4' WHERE amount = '400.25'");
        assert!(
            repo.run(&["audit"])
                .stderr
                .contains("an amount that entry 4 has counted was changed.")
        );
    }
}

#[test]
fn a_migration_that_fails_near_its_end_leaves_the_ledger_as_it_was() {
    let (repo, printed) = restored(Repo::empty(), 1);
    // In the way of the last statement, which comes after the old tables are dropped.
    repo.execute("ALTER TABLE approvers ADD COLUMN is_for_metrics TEXT");
    assert_eq!(repo.run(&["log"]).code, 1);
    assert_eq!(repo.gate(&refund(600)).code, 2);
    repo.execute("ALTER TABLE approvers DROP COLUMN is_for_metrics");
    reads_as_it_did(&repo, &printed);
}

#[test]
#[ignore = "it needs strace, so .ci/run runs it"]
fn a_migration_that_is_killed_at_any_write_loses_nothing() {
    let was_killed = |write: u32| {
        let (repo, printed) = restored(Repo::empty().on_sqlite(), 1);
        let mut traced = repo.program("strace");
        traced.args(["-fo", "/dev/null", "-e"]);
        traced.arg(format!("inject=pwrite64:signal=KILL:when={write}"));
        let code = repo.feed(traced.args([BINARY, "log"]), b"").code;
        reads_as_it_did(&repo, &printed);
        code != 0
    };
    let kills = (1..).step_by(3).take_while(|write| was_killed(*write));
    assert!(kills.count() > 5);
}

#[test]
fn a_migrated_file_has_the_tables_of_a_new_one() {
    let shape = |repo: Repo| {
        assert_eq!(repo.run(&["log"]).code, 0);
        let file = rusqlite::Connection::open(repo.ledger_file()).unwrap();
        let sql = "SELECT group_concat(line, '\n' ORDER BY line) FROM (
            SELECT concat_ws(' ', s.name, c.name, c.type, c.\"notnull\", c.dflt_value) AS line
            FROM sqlite_schema s, pragma_table_info(s.name) c UNION SELECT sql FROM sqlite_schema WHERE type = 'index')";
        file.query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    for release in [1, 2] {
        assert_eq!(
            shape(restored(Repo::empty().on_sqlite(), release).0),
            shape(Repo::with("").on_sqlite())
        );
    }
}

#[test]
fn its_requests_go_on_with_their_lives() {
    for repo in upgraded() {
        assert_eq!(
            repo.approvals("show req-1 --json").json()["outcome"],
            "succeeded"
        );
        assert_eq!(
            repo.approvals("claim req-2 --json").json()["input"]["amount"],
            600
        );
        assert_eq!(repo.approvals("settle req-2 --never-ran").code, 0);
        assert_eq!(repo.approvals("revoke req-2").code, 0);
        assert_eq!(repo.approvals("approve req-4 --set amount=750").code, 0);
        repo.gate(&refund(750)).passes();
        repo.gate(&refund(499))
            .denies("348.75 is left. Rule: order-total");
    }
}

#[test]
fn its_facts_totals_decisions_and_halt_still_hold() {
    for repo in upgraded() {
        repo.gate(&refund(1100))
            .denies("1098.75 is left. Rule: order-total");
        assert!(repo.gate(&refund(700)).stderr.contains("Too much."));
        assert!(repo.gate(&refund(800)).stderr.contains("req-4"));
        repo.gate(&refund(600)).passes();
        repo.gate(&refund(499))
            .denies("498.75 is left. Rule: order-total");
        let halted = with(
            &before("support/lookup_order", json!({})),
            json!({"session_id": "s2"}),
        );
        assert!(
            repo.gate(&halted)
                .stdout
                .contains("A person will take over.")
        );
    }
}

#[test]
fn its_approvers_are_still_known() {
    for repo in upgraded() {
        let mut inbox = repo.program(env!("CARGO_BIN_EXE_hookgate-inbox"));
        let listed = repo.feed(inbox.args(["token", "list"]), b"");
        assert!(listed.stdout.contains("Support lead"), "{listed:?}");
    }
}

#[test]
fn a_failed_payment_needs_attention_and_a_revoked_token_counts_no_more() {
    let (repo, _) = restored(Repo::empty(), 2);
    repo.execute(
        r#"UPDATE steps SET kind = 'failed' WHERE kind = 'succeeded';
           UPDATE steps SET detail = '{"roles":[]}' WHERE request = 2"#,
    );
    assert_eq!(repo.queue(), ["req-2", "req-4", "req-5"]);
    assert!(repo.approvals("list").stdout.contains("req-1      failed"));
}
