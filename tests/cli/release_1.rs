//! A ledger that release 1 wrote, with what that release printed of it. Its last five entries are only in its log.

use crate::support::*;

fn upgraded() -> Repo {
    let repo = Repo::with(&read_source("tests/cli/release-1/hookgate.toml")).on_sqlite();
    assert_eq!(repo.run(&["log"]).code, 0);
    let (archive, file) = (
        source("tests/cli/release-1/ledger.tar.gz"),
        repo.ledger_file(),
    );
    let folder = file.parent().unwrap();
    repo.sh(&format!(
        "tar -xzf '{}' -C '{}'",
        archive.display(),
        folder.display()
    ));
    repo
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

#[test]
fn it_reads_as_it_did() {
    let repo = upgraded();
    for view in ["log --json", "audit --json", "approvals list --all --json"] {
        let arguments: Vec<&str> = view.split(' ').collect();
        let old = read_source(&format!("tests/cli/release-1/{}.json", arguments[0]));
        let new = repo.run(&arguments).json();
        assert!(
            holds(&new, &serde_json::from_str(&old).unwrap()),
            "{view}: {new:#}"
        );
    }
}

#[test]
fn its_facts_totals_decisions_and_halt_still_hold() {
    let repo = upgraded();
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

#[cfg(feature = "inbox")]
#[test]
fn its_approvers_are_still_known() {
    let repo = upgraded();
    let mut inbox = repo.program(env!("CARGO_BIN_EXE_hookgate-inbox"));
    let listed = repo.feed(inbox.args(["token", "list"]), b"");
    assert!(listed.stdout.contains("Support lead"), "{listed:?}");
}
