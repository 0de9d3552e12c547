//! An edit of the ledger shows.

use crate::support::*;

/// $900 was approved and paid, as entries 1 to 4, and $30 declined, as entries 5 and 6.
fn books() -> Repo {
    let repo = Repo::with(
        "[limits.day]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 500\nper = 'input.amount'\nwithin = '24h'
         release_when = \"error == 'declined'\"\notherwise = 'approve'\nreason = 'Ask.'",
    );
    repo.gate(&refund(900)).denies_by("day");
    repo.approvals("approve req-1");
    repo.complete(
        "support/process_refund",
        refund(900)["tool_input"].clone(),
        json!({"id": "R\u{0}1"}),
    );
    let declined = refund(30);
    repo.gate(&declined).passes();
    repo.gate(&failure(&declined, "declined")).passes();
    repo
}

fn checkpoint(repo: &Repo) -> String {
    let audit = repo.run(&["audit"]);
    assert_eq!(audit.code, 0, "{audit:?}");
    audit
        .stdout
        .split_once("Checkpoint: ")
        .unwrap()
        .1
        .trim()
        .into()
}

#[test]
fn each_edit_is_named() {
    for (edit, place) in [
        (
            "DELETE FROM log WHERE id IN (3, 4)",
            "entry 3 of the log was deleted",
        ),
        (
            "DELETE FROM log WHERE id = 6",
            "entry 6 of the log was deleted",
        ),
        (
            "UPDATE log SET detail = REPLACE(detail, '900', '90') WHERE id = 3",
            "entry 3 of the log was changed",
        ),
        (
            "UPDATE amounts SET amount = '90', running = '90' WHERE entry = 3",
            "an amount that entry 3 has counted was changed",
        ),
        (
            "DELETE FROM releases",
            "an amount that entry 5 has given back was deleted",
        ),
        (
            "INSERT INTO releases SELECT name, key, at, entry, amount FROM amounts WHERE entry = 3",
            "an amount that entry 3 has given back was added by something other than hookgate",
        ),
        (
            "UPDATE steps SET person = 'noor' WHERE kind = 'approved'",
            "step 1 of the requests' decisions was changed",
        ),
        (
            "UPDATE requests SET detail = REPLACE(detail, '900', '90')",
            "request req-1 was changed",
        ),
        (
            "DELETE FROM log WHERE id = 3; DELETE FROM digests WHERE source = 'log' AND row_id = 3",
            "the chain is broken at link 3, near row 3 of amounts",
        ),
        (
            "DELETE FROM log WHERE id = 5; DELETE FROM amounts WHERE entry = 5; DELETE FROM digests WHERE link = 5; DELETE FROM chain WHERE id = 5",
            "the chain is broken at link 6, near row 6 of log",
        ),
    ] {
        let repo = books();
        repo.execute(edit);
        let words = format!("The ledger is not as hookgate wrote it: {place}.");
        for flags in [&["audit"][..], &["audit", "--json"]] {
            let audit = repo.run(flags);
            assert!(
                audit.code == 1
                    && audit.stderr.contains(&words)
                    && !audit.stdout.contains("Checkpoint"),
                "{edit}: {audit:?}"
            );
        }
        assert!(repo.run(&["doctor"]).stdout.contains(&words));
    }
}

#[test]
fn a_checkpoint_outlives_later_entries_and_not_a_cut() {
    let repo = books();
    let early = checkpoint(&repo);
    repo.gate(&refund(5)).passes();
    let late = checkpoint(&repo);
    let proof = repo.run(&["audit", "--checkpoint", &early]).stdout;
    assert!(proof.ends_with(&format!(
        "is whole, and nothing up to the earlier checkpoint was rewritten. Checkpoint: {late}\n"
    )));
    repo.execute("DELETE FROM log WHERE id = 7; DELETE FROM amounts WHERE entry = 7; DELETE FROM digests WHERE link = 7; DELETE FROM chain WHERE id = 7");
    // The machine that wrote the last link to a shared ledger would miss it.
    repo.sh("rm -f ../state/shared_*");
    assert_eq!(checkpoint(&repo), early);
    for (other, checkpoint) in [(repo, late), (books(), early)] {
        let audit = other.run(&["audit", "--checkpoint", &checkpoint]);
        let words = format!(
            "what the checkpoint {checkpoint} stands for was rewritten or lost, or is another ledger's."
        );
        assert!(
            audit.code == 1 && audit.stderr.contains(&words),
            "{audit:?}"
        );
    }
}
