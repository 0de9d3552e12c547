use std::fs;

use crate::support::*;

const RESTORE: &str = "Ask the user to restore it from a backup, or to move its folder away, and then to run `hookgate ledger accept`.";

fn used_repo() -> (Repo, String) {
    let repo = Repo::suite("refunds");
    repo.set_policy(
        &(repo.read(".claude/hookgate.toml")
            + "[paths.secrets]\nmatch = '.env'\ndeny = 'read'\nreason = 'No.'"),
    );
    repo.verify_and_look_up(750.0);
    let name = repo
        .ledger_file()
        .to_str()
        .unwrap()
        .replace(repo.base.to_str().unwrap(), "");
    (
        repo,
        format!("hookgate blocked this call because the ledger {name}"),
    )
}

#[test]
fn the_ledger_is_private() {
    let (repo, _) = used_repo();
    assert_eq!(
        (
            repo.mode(repo.ledger_file()),
            repo.mode(repo.ledger_file().parent().unwrap())
        ),
        (0o600, 0o700)
    );
}

#[test]
fn a_call_that_nothing_concerns_opens_no_ledger() {
    let repo = Repo::suite("refunds").on_sqlite();
    repo.sh("rm -r ../state/*");
    repo.call("Edit", json!({"file_path": "a.js"})).passes();
    assert_eq!(repo.sh("find ../state -name 'ledger*'"), "");
}

#[test]
fn a_damaged_ledger_is_reported_and_left_while_paths_keep_working() {
    for (content, cause) in [
        ("x".repeat(8192), "file is not a database"),
        (String::new(), "it has no format version"),
    ] {
        let (repo, blocked) = used_repo();
        fs::write(repo.ledger_file(), &content).unwrap();
        repo.gate(&refund(5))
            .denies(&format!("{blocked} is damaged: {cause}. {RESTORE}"));
        repo.call("Read", json!({"file_path": ".env"}))
            .denies("This would read .env. No. Rule: secrets");
        repo.call("Read", json!({"file_path": "a.js"})).passes();
        assert_eq!(fs::read_to_string(repo.ledger_file()).unwrap(), content);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let (repo, blocked) = used_repo();
    rusqlite::Connection::open(repo.ledger_file())
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    repo.gate(&refund(5)).denies(&format!(
        "{blocked} has format version 99, from a newer hookgate. Upgrade hookgate."
    ));
}

#[test]
fn a_locked_ledger_denies() {
    let (repo, blocked) = used_repo();
    let holder = rusqlite::Connection::open(repo.ledger_file()).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    repo.gate(&refund(5)).denies(&format!(
        "{blocked} is locked by another process. A retry may work."
    ));
    drop(holder);
    repo.gate(&refund(500)).passes();
}

#[test]
fn a_policy_can_insist_on_the_shared_ledger() {
    let repo = Repo::with("[gate]\nshared_ledger = true").on_sqlite();
    let cause = "the policy needs the shared ledger, and HOOKGATE_LEDGER is not set. Set it to the team's postgres:// URL.";
    repo.gate(&refund(5))
        .denies(&format!("hookgate blocked this call because {cause}"));
    repo.run(&["approvals", "list"]).fails(cause);
}
