use crate::support::*;

fn busy() -> Repo {
    let repo = Repo::suite("refunds");
    repo.gate(&refund(5)).denies_by("verify-first");
    repo.verify_and_look_up(750.0);
    let (paid, failed) = (refund(5), refund(6));
    for event in [
        &paid,
        &success(&paid, json!({"refund_id": "R-1"})),
        &failed,
        &failure(&failed, "=cmd|' /C calc'!A0"),
    ] {
        repo.gate(event).passes();
    }
    repo
}

#[test]
fn the_log_shows_verdict_evidence_policy_and_outcome() {
    let repo = busy();
    let rows = |flags: &[&str]| {
        repo.run(&[&["log", "--json"], flags].concat())
            .json()
            .as_array()
            .unwrap()
            .clone()
    };
    let paid = &rows(&["--tool", "process_refund", "--verdict", "pass"])[0];
    assert_eq!(
        (&paid["outcome"], &paid["result"]["refund_id"]),
        (&json!("succeeded"), &json!("R-1"))
    );
    assert_eq!(
        (
            &paid["facts"][0]["value"]["verified"],
            &paid["facts"][1]["key"]
        ),
        (&json!(true), &json!("55107"))
    );
    assert_eq!(
        paid["policy"],
        repo.sh("sha256sum .claude/hookgate.toml")[..64]
    );
    for (flags, count) in [
        (&["--since", "1h", "--session", "s1"][..], 5),
        (&["--until", "2020-01-01"], 0),
        (&["--rule", "verify-first"], 1),
        (&["--tool", "support/*"], 5),
        (&["--tool", "refund"], 0),
        (&["--session", "' OR 1=1 --"], 0),
    ] {
        assert_eq!(rows(flags).len(), count, "{flags:?}");
    }
    assert!(
        repo.run(&["log", "--csv"])
            .stdout
            .contains(r#","'=cmd|' /C calc'!A0","#)
    );
    repo.run(&["log", "--summary"]).prints(
        "Stops by rule\n      1  verify-first (deny)\n\nWarnings by rule\n   none\n\nError rate by tool\n  50.0%  process_refund (1 of 2 failed)\n   \
         0.0%  get_customer (0 of 1 failed)\n   0.0%  lookup_order (0 of 1 failed)\n\n\
         Repeated calls\n      2  process_refund in session s1, first as entry 1\n",
    );
}

#[test]
fn the_audit_lists_what_ran_without_a_passing_decision() {
    let repo = busy();
    let clean = repo.run(&["audit"]);
    assert!(
        clean.code == 0
            && clean.stdout.contains(
                "\n4 gated calls ran, each with a passing decision for exactly its input.\nThe ledger's hash chain is whole. Checkpoint: "
            )
    );
    assert!(
        clean.stdout.contains(
            "decision: pass, on customer (customer_id: C-1, verified: true); order 55107 ("
        )
    );
    let (denied, swapped) = (refund(900), refund(7));
    repo.gate(&denied).denies_by("refund-size");
    repo.gate(&swapped).passes();
    for ran in [
        denied,
        with(&swapped, json!({"tool_input": {"amount": 700}})),
        refund(8),
    ] {
        repo.gate(&success(&ran, json!({}))).passes();
    }
    let audit = repo.run(&["audit", "--problems", "--json"]);
    assert_eq!(
        (audit.code, audit.stderr.as_str()),
        (
            1,
            "\n7 gated calls ran, 3 of them without a passing decision for that input.\n"
        )
    );
    let problems: Vec<Value> = audit
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["problem"].clone())
        .collect();
    assert_eq!(
        problems,
        [
            "it ran although the rule refund-size stopped it",
            "it ran with other input than was judged",
            "it ran with no decision"
        ]
    );
}

#[test]
fn the_audit_names_the_calls_whose_end_was_never_recorded() {
    let repo = busy();
    let lost = refund(7);
    repo.gate(&lost).passes();
    let mut during_outage = repo.command(&["gate"]);
    repo.feed(during_outage.env("HOOKGATE_LEDGER", "none"), &repo.wire(&success(&lost, json!({})))).tells_claude(
        "PostToolUse",
        "hookgate could not record this result because HOOKGATE_LEDGER is not a usable URL. Write it like \
         postgres://user:password@host/database. The call itself succeeded: repeat it only if that is harmless.",
    );
    let note = "1 more call was let through with no result seen, and may have run. Run `hookgate audit --unconfirmed` for a list.\n";
    let audit = repo.run(&["audit", "--csv"]);
    assert_eq!((audit.code, audit.stderr.as_str()), (0, note));
    let listed = repo.run(&["audit", "--unconfirmed", "--json"]).json();
    assert_eq!(
        (
            listed.as_array().unwrap().len(),
            &listed[0]["input"]["amount"]
        ),
        (1, &json!(7))
    );
}

#[test]
fn neither_file_contents_nor_masked_fields_are_logged() {
    let repo = Repo::with(
        "[log]\nmask = ['email', 'card.number']\n[rules.seen]\notherwise = 'warn'\nreason = 'Saw {input.email}.'",
    );
    for (tool, input) in [
        ("Write", json!({"file_path": "a", "content": "hush"})),
        (
            "fs/edit_file",
            json!({"path": "a", "edits": [{"newText": "hush"}]}),
        ),
        (
            "shop/find",
            json!({"email": "hush@example.com", "note": "to hush@example.com", "card": {"number": "hush1"}, "number": 7}),
        ),
    ] {
        let call = before(tool, input);
        assert_eq!(
            (
                repo.gate(&call).code,
                repo.gate(&success(
                    &call,
                    json!({"content": "hush", "rows": [{"email": "hush2"}]})
                ))
                .code
            ),
            (0, 0)
        );
    }
    for command in [
        "cat > a <<E\nhush\nE",
        "sudo sh -c 'echo hush > a'",
        "sed -i s/a/hush/ a",
    ] {
        assert_eq!(bash(&repo, command).code, 0);
    }
    assert_eq!(bash(&repo, "echo 'hush > a").code, 2);
    assert_eq!(
        repo.run(&["log", "--json", "--verdict", "deny"]).json()[0]["rule"],
        "hookgate-unjudged"
    );
    let log = repo.run(&["log", "--json"]).stdout + &repo.run(&["audit", "--json"]).stdout;
    assert!(
        !log.contains("hush")
            && log.contains("Saw ***.")
            && log.contains(r#""number":7"#)
            && log.contains("cat # writes /repo/a"),
        "{log}"
    );
}

#[test]
fn old_entries_go_and_sums_stay() {
    let repo = busy();
    for payment in repo.needing_attention() {
        assert_eq!(
            repo.approvals(&format!("settle {payment} --failed")).code,
            0
        );
    }
    repo.set_policy(&(repo.read(".claude/hookgate.toml") + "[log]\nkeep = '1m'"));
    repo.advance_clock(61);
    repo.run(&["log", "--json"]).prints("[]\n");
    assert!(
        repo.run(&["audit"])
            .stdout
            .contains("The ledger's hash chain is whole. `log.keep` has removed ")
    );
    repo.set_policy(&read_source("tests/cases/refunds/policy.toml"));
    repo.verify_and_look_up(750.0);
    repo.gate(&refund(490)).denies_by("customer-day");
}

#[test]
fn a_session_can_be_named_as_the_table_shows_it() {
    let repo = busy();
    repo.gate(&with(&refund(5), json!({"session_id": "a37f90d5-82ad"})))
        .denies_by("verify-first");
    assert_eq!(
        repo.run(&["log", "--session", "a37f90d5"])
            .stdout
            .lines()
            .count(),
        2
    );
}

#[test]
fn the_summary_counts_what_warn_mode_would_have_stopped() {
    let repo = Repo::with(
        "[gate]\nmode = 'warn'\n[rules.no-deploy]\ncommand = 'deploy'\nrequire = 'false'\nreason = 'No.'",
    );
    assert_eq!(bash(&repo, "deploy").code, 0);
    let summary = repo.run(&["log", "--summary"]).stdout;
    let start = "Stops by rule\n   none\n\nWarnings by rule\n      1  no-deploy\n";
    assert!(summary.starts_with(start), "{summary}");
}
