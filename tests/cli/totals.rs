//! A total never restarts in silence: it holds, or the call is denied with the repair.

use crate::support::*;

const UNSTARTED: &str = "the policy keeps totals, and no ledger has been started for them here, so what was paid before is \
    unknown. Ask the user to put the earlier ledger back, or to point HOOKGATE_STATE_DIR or HOOKGATE_LEDGER at it. To count \
    from zero, they run `hookgate ledger create`.";
const DAY: &str = "version = 1\n[limits.day]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 500\nwithin = '24h'
otherwise = 'approve'\nreason = '{used} used.'\n";
const POLICY: &str = ".claude/hookgate.toml";

#[track_caller]
fn is_blocked(repo: &Repo, cause: &str) {
    repo.gate(&refund(1))
        .denies(&format!("hookgate blocked this call because {cause}"));
}

#[track_caller]
fn has_used(repo: &Repo, amount: u32) {
    let answer = repo.gate(&refund(9000));
    assert!(
        answer
            .stderr
            .starts_with(&format!("hookgate: {amount} used.")),
        "{answer:?}"
    );
}

fn moved(mut repo: Repo, name: &str) -> Repo {
    repo.sh(&format!("cp -R . ../{name}"));
    repo.root = repo.base.join(name);
    repo
}

#[test]
fn the_gate_starts_no_totals_and_lets_other_calls_go_on() {
    let repo = Repo::empty();
    repo.write(
        POLICY,
        format!("{DAY}[facts.customer]\ntool = 'get_customer'"),
    );
    repo.complete("support/get_customer", json!({}), json!({"id": 1}));
    is_blocked(&repo, UNSTARTED);
    repo.run(&["audit"]).fails(UNSTARTED);
    assert!(repo.run(&["doctor"]).stdout.contains(UNSTARTED));
    bash(&repo, "hookgate ledger create").denies_by("hookgate-files");
    repo.feed(repo.command(&["ledger", "create"]).env("CLAUDECODE", "1"), b"")
        .fails("only a person may start a ledger, and this is running under Claude Code. Use your own terminal.");
    assert_eq!(repo.run(&["ledger", "create"]).code, 0);
    repo.gate(&refund(400)).passes();
    assert_eq!(repo.run(&["ledger", "create"]).code, 0);
    has_used(&repo, 400);
}

#[test]
fn a_template_keeps_its_totals_in_a_new_folder_and_misses_a_lost_state_folder() {
    let repo = Repo::empty().on_sqlite();
    assert!(
        repo.run(&["init", "--template", "refunds"])
            .stdout
            .contains("Its totals count from zero.")
    );
    repo.verify_and_look_up(750.0);
    repo.gate(&refund(400)).passes();
    let repo = moved(repo, "release-2");
    repo.gate(&refund(200)).denies_by("customer-day");
    repo.sh("rm -r ../state .claude/hooks");
    assert!(repo.run(&["init"]).stdout.contains(
        "This policy keeps totals. If it has no ledger yet, run `hookgate ledger create`."
    ));
    repo.verify_and_look_up(750.0);
    is_blocked(&repo, UNSTARTED);
}

#[test]
fn a_ledger_that_was_kept_by_its_path_moves_to_its_name() {
    let repo = Repo::with(DAY).on_sqlite();
    repo.gate(&refund(400)).passes();
    let named = format!("{DAY}[gate]\nledger = 'shop.eu'\n");
    repo.write(POLICY, &named);
    has_used(&repo, 400);
    repo.run(&["ledger", "create"])
        .prints("The ledger /state/ledger_shop+eu/ledger.db is ready, and has kept its totals. A new limit counts from zero.\n");
    repo.write(POLICY, DAY);
    assert!(repo.gate(&refund(1)).stderr.ends_with("has moved to the name that `ledger` under [gate] gave it. Put that line back in the policy.\n"));
    let repo = moved(repo, "release-2");
    is_blocked(&repo, UNSTARTED);
    repo.write(POLICY, &named);
    has_used(&repo, 400);
    repo.write(POLICY, named + "broken =");
    assert_eq!(repo.queue(), ["req-1"]);
}

#[test]
fn a_renamed_limit_keeps_its_total_or_is_denied() {
    let repo = Repo::with(DAY);
    repo.gate(&refund(400)).passes();
    let renamed = DAY
        .replace("limits.day", "limits.daily")
        .replace("500", "450");
    repo.write(POLICY, &renamed);
    repo.gate(&refund(10)).passes();
    has_used(&repo, 410);
    repo.write(POLICY, DAY);
    has_used(&repo, 410);
    repo.write(
        POLICY,
        DAY.replace("limits.day", "limits.each")
            .replace("max =", "per = 'input.order_id'\nmax ="),
    );
    is_blocked(
        &repo,
        "the limit `each` is new, and `daily` has totals but is gone from the policy. If it was renamed, ask the user to give it \
         its old name back, which keeps its totals. To count from zero, they run `hookgate ledger create`.",
    );
    repo.run(&["ledger", "create"]);
    has_used(&repo, 0);
}

#[test]
fn a_limit_that_was_dropped_earlier_keeps_no_new_one_waiting() {
    let other = |name: &str| {
        DAY.replace("version = 1", "")
            .replace("day]", &format!("{name}]"))
            .replace("max =", &format!("per = \"'{name}'\"\nmax ="))
    };
    let repo = Repo::with(&(DAY.to_owned() + &other("old")));
    for policy in [
        DAY.to_owned() + &other("old"),
        DAY.into(),
        DAY.to_owned() + &other("new"),
    ] {
        repo.write(POLICY, policy);
        repo.gate(&refund(10)).passes();
    }
}

#[test]
fn a_limit_that_moves_into_a_pack_keeps_its_total() {
    let own = "[limits.payment-total]\ntool = 'create_refund'\namount = 'input.amount'\nmax = 50000\nper = 'input.payment_intent'
within = '3650d'\nreason = 'No.'";
    let repo = Repo::with(own);
    let pay = |amount: u32| {
        repo.call(
            "stripe/create_refund",
            json!({"payment_intent": "pi_1", "amount": amount}),
        )
    };
    pay(40000).passes();
    repo.write(
        POLICY,
        read_source("settings-templates/stripe/hookgate.toml"),
    );
    pay(10001).denies_by("payment-total");
}

#[test]
#[ignore = "it needs PostgreSQL, so .ci/run runs it"]
fn a_restored_database_is_noticed() {
    let restored = "the ledger in PostgreSQL was restored from a backup, and may have lost payments. Ask the user to put its \
        latest state back, or to run `hookgate ledger accept` as its owner, which goes on without what was lost.";
    // A dump makes new tables. A snapshot of the disk keeps them, and only a machine that wrote later can tell.
    for is_dump in [true, false] {
        let repo = Repo::with(DAY);
        repo.gate(&refund(750)).denies_by("day");
        repo.approvals("approve req-1");
        let flags = if is_dump { "--clean" } else { "--data-only" };
        repo.sh(&format!("pg_dump {flags} \"$HOOKGATE_LEDGER\" > ../dump"));
        repo.gate(&refund(750)).passes();
        match is_dump {
            true => drop(repo.sh("rm ../state/shared_*")),
            false => repo.execute(
                "DO $$ BEGIN EXECUTE (SELECT 'TRUNCATE ' || string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'); END $$",
            ),
        }
        repo.sh("psql -qX \"$HOOKGATE_LEDGER\" < ../dump");
        is_blocked(&repo, restored);
        repo.sh("rm -f ../state/shared_*");
        is_blocked(&repo, restored);
        repo.run(&["ledger", "create"]).fails(restored);
        assert_eq!(repo.run(&["ledger", "accept"]).code, 0);
        assert!(repo.gate(&refund(750)).stderr.contains("request req-1003."));
        assert!(repo.run(&["audit"]).stderr.contains("This log has a gap"));
    }
}
