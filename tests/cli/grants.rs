//! What becomes of a request once a person has it: changed, revoked, claimed, settled or overdue.

use crate::support::*;

const POLICY: &str = "[limits.size]\ntitle = 'Refund'\ntool = 'process_refund'\namount = 'input.amount'\ncurrency = 'USD'
max = 500\notherwise = 'approve'\nreason = 'Too much.'
[limits.order]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 1000\nper = 'input.order_id'\nwithin = '24h'
reason = '{left} is left.'\n";
const CALL: &str = r#"process_refund {"amount":750,"customer_id":"C-1","order_id":"55107"}"#;
const RESUME: &str = "Claude is told at the next prompt, or when you resume the session:\n  cd /repo && claude --resume s1\n";

fn held(extra: &str) -> Repo {
    let repo = Repo::with(&format!("{POLICY}{extra}"));
    repo.gate(&refund(750)).denies_by("size");
    repo
}

fn approved(extra: &str) -> Repo {
    let repo = held(extra);
    assert_eq!(repo.approvals("approve req-1").code, 0);
    repo
}

/// The status, the outcome and the words for a person.
fn standing(repo: &Repo) -> String {
    let shown = repo.approvals("show req-1 --json").json();
    let words = ["status", "outcome", "state"].map(|field| shown[field].as_str().unwrap_or("-"));
    words.join(", ")
}

fn found(repo: &Repo, flags: &str) -> String {
    let list = repo.approvals(&format!("list --json {flags}")).json();
    let ids = list.as_array().unwrap().iter();
    Vec::from_iter(ids.map(|request| request["id"].as_str().unwrap())).join(" ")
}

#[test]
fn a_request_is_followed_until_it_is_paid() {
    let repo = held("");
    assert_eq!(standing(&repo), "open, -, open");
    repo.approvals("approve req-1");
    assert_eq!(standing(&repo), "approved, -, not yet paid");
    assert_eq!(
        timeless(&repo.approvals("list").stdout),
        format!(
            "No open requests.\n\nThese need attention. `hookgate approvals show ID` says what to do.\n\
             ID         STATUS        OPENED                RULE                WHAT\n\
             req-1      not yet paid  TIME  size                {CALL}\n"
        )
    );
    let call = refund(750);
    repo.gate(&call).passes();
    assert_eq!(standing(&repo), "used, unconfirmed, unconfirmed");
    assert_eq!(found(&repo, "--status attention"), "req-1");
    repo.gate(&success(&call, json!({"id": "R-1"}))).passes();
    assert_eq!(standing(&repo), "used, succeeded, paid");
    assert_eq!(found(&repo, "--status paid"), "req-1");
    repo.approvals("list").prints("No open requests.\n");
    repo.approvals("settle req-1 --never-ran").fails(
        "req-1 is used (succeeded), and only a call that has failed or is unconfirmed can be settled. Nothing changed.",
    );
}

#[test]
fn a_failed_call_and_an_expired_grant_say_so() {
    let (repo, call) = (approved(""), refund(750));
    repo.gate(&call).passes();
    repo.gate(&failure(&call, "timeout"));
    assert_eq!(standing(&repo), "used, failed, failed");

    let repo = approved("[approvals]\nexpires = '1m'");
    repo.advance_clock(61);
    assert_eq!(standing(&repo), "expired, -, expired");
    assert_eq!(found(&repo, "--status attention"), "req-1");
    repo.approvals("claim req-1").fails(
        "req-1 is expired, and only an approval that has neither been used nor expired can be claimed. Nothing changed.",
    );
    assert_eq!(repo.approvals("revoke req-1").code, 0);
    assert_eq!(found(&repo, "--status attention"), "");
}

#[test]
fn a_smaller_amount_is_granted_in_place_of_the_call() {
    let repo = held("");
    repo.approvals("approve req-1 --set amount=600.5")
        .prints(&format!("Approved req-1 with amount=600.5. {RESUME}"));
    repo.prompt("Go on").tells_claude(
        "UserPromptSubmit",
        &format!(
            "From hookgate:\nsam approved request req-1 for {CALL}, with amount=600.5. Make exactly this call now, once, \
             in its place: {}",
            CALL.replace("750", "600.5")
        ),
    );
    let original = repo.gate(&refund(750));
    original.denies_by("size");
    assert!(original.stderr.contains("600.5"), "{original:?}");
    assert_eq!(repo.queue(), [""; 0]);
    repo.gate(&refund(600.5)).passes();
    repo.gate(&refund(400))
        .denies("399.50 is left. Rule: order");
}

#[test]
fn an_amount_lowered_under_the_limit_still_uses_its_grant() {
    let repo = held("");
    assert_eq!(repo.approvals("approve req-1 --set amount=400").code, 0);
    repo.gate(&refund(400)).passes();
    assert_eq!(standing(&repo), "used, unconfirmed, unconfirmed");
}

#[test]
fn the_original_stays_denied_once_less_has_been_paid() {
    let repo = held("");
    repo.approvals("approve req-1 --set amount=100");
    repo.gate(&refund(100)).passes();
    assert!(
        repo.gate(&refund(750))
            .stderr
            .contains("That call has been made")
    );
    assert_eq!(repo.queue(), [""; 0]);
}

#[test]
fn an_amount_in_cents_is_not_taken_for_dollars() {
    let repo = Repo::with(&POLICY.replace("'USD'", "'USD'\nunits = 'minor'"));
    repo.gate(&refund(750)).denies_by("size");
    repo.approvals("approve req-1 --set amount=4.00")
        .fails("4.00 has too many decimals. Write it as the call does, where 750 is $7.50.");
    repo.approvals("approve req-1 --set amount=400")
        .prints(&format!("Approved req-1 with amount=400 ($4.00). {RESUME}"));
}

#[test]
fn only_what_a_limit_counts_can_be_set_and_only_lower() {
    let repo = held("");
    for (set, words) in [
        (
            "amount=751",
            "`amount` can only be lowered, and 751 is more than 750. Nothing changed.",
        ),
        (
            "amount=-5",
            "`-5` is no amount. Write a positive number in plain digits, such as 19.99.",
        ),
        (
            "customer_id=C-2",
            "`customer_id` is not a number in this call, and only what a limit counts can be lowered. \
             Its numbers are: amount, order_id.",
        ),
        (
            "amount=400 --set order_id=55106",
            "changing `order_id` does not lower what a limit counts, and nothing else can be changed. \
             Reject the request, and say in the note what Claude should do instead.",
        ),
    ] {
        repo.approvals(&format!("approve req-1 --set {set}"))
            .fails(words);
    }
    assert_eq!(standing(&repo), "open, -, open");
}

#[test]
fn a_revoked_grant_lets_nothing_through() {
    let repo = held("");
    repo.approvals("revoke req-1").fails(
        "req-1 is open, and only an approval that has not been used can be revoked. Nothing changed.",
    );
    repo.approvals("approve req-1");
    repo.prompt("Go on");
    repo.approvals("revoke req-1 --note Fraud")
        .prints(&format!("Revoked req-1. {RESUME}"));
    let news = format!(
        "sam revoked the approval of request req-1 for {CALL}. Do not retry it. Their note: \"Fraud\""
    );
    repo.prompt("Go on")
        .tells_claude("UserPromptSubmit", &format!("From hookgate:\n{news}"));
    repo.gate(&refund(750))
        .denies(&format!("Too much. ({news}) Rule: size"));
    assert_eq!(standing(&repo), "revoked, -, revoked");
}

#[test]
fn of_claims_and_retries_at_once_one_gets_the_grant() {
    let repo = &approved("");
    let codes = std::thread::scope(|threads| {
        let take = |turn: usize| match turn % 2 {
            0 => repo.approvals("claim req-1 --json").code,
            _ => repo.gate(&refund(750)).code,
        };
        let running = Vec::from_iter((0..8).map(|turn| threads.spawn(move || take(turn))));
        Vec::from_iter(running.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert_eq!(codes.iter().filter(|code| **code == 0).count(), 1);
    repo.gate(&refund(251)).denies("250 is left. Rule: order");
}

#[test]
fn a_harness_claims_the_call_and_settles_it() {
    let repo = approved("");
    assert_eq!(
        repo.approvals("claim req-1 --json").json(),
        json!({
            "id": "req-1", "session": "s1", "tool": "mcp__support__process_refund", "server": "support",
            "name": "process_refund", "input": refund(750)["tool_input"], "folder": "/repo",
        })
    );
    repo.approvals("settle req-1 --succeeded")
        .prints("Settled req-1 as succeeded.\n");
    repo.prompt("Go on").tells_claude(
        "UserPromptSubmit",
        &format!(
            "From hookgate:\nsam approved request req-1 for {CALL}. That call has been made, and its outcome is: \
             succeeded. Do not make it again."
        ),
    );
    let audit = repo.run(&["audit", "--json"]);
    assert_eq!((audit.code, audit.stderr.as_str()), (0, ""));
    assert_eq!(audit.json()[0]["settled_by"], "sam");
}

#[test]
fn a_claim_is_judged_by_the_other_rules() {
    let repo = approved("");
    repo.gate(&refund(300)).passes();
    repo.approvals("claim req-1")
        .fails("the call of req-1 may not run: 700 is left. Rule: order");
    assert_eq!(standing(&repo), "approved, -, not yet paid");
}

#[test]
fn a_call_that_never_ran_gives_back_its_amount_and_its_grant() {
    let repo = approved("");
    repo.gate(&refund(750)).passes();
    repo.gate(&refund(750)).denies("250 is left. Rule: order");
    repo.approvals("settle req-1 --never-ran").prints(&format!(
        "Settled req-1 as never run, and gave back its amount and its approval. {RESUME}"
    ));
    assert!(repo.prompt("Go on").stdout.contains("Make that call again"));
    repo.gate(&refund(750)).passes();
    repo.approvals("settle req-1 --failed")
        .prints("Settled req-1 as failed.\n");
    repo.gate(&refund(251)).denies("250 is left. Rule: order");
}

#[test]
fn a_result_after_never_ran_counts_again_and_fails_the_audit() {
    let (repo, call) = (approved(""), refund(750));
    repo.gate(&call).passes();
    repo.approvals("settle req-1 --never-ran");
    repo.gate(&success(&call, json!({"id": "R-1"})));
    assert_eq!(standing(&repo), "used, succeeded, paid");
    repo.gate(&refund(750)).denies("250 is left. Rule: order");
    assert_eq!(repo.run(&["audit"]).code, 1);
}

#[test]
fn claude_cannot_revoke_claim_or_settle() {
    let repo = approved("");
    for action in ["revoke 1", "claim 1 --json", "settle 1 --never-ran"] {
        let command = format!("hookgate approvals {action}");
        bash(&repo, &command).denies_by("hookgate-approvals");
    }
}

#[test]
fn approvers_need_their_number_and_their_role() {
    let approvers = "otherwise = 'approve'\napprovers = { count = 2, role = 'finance' }";
    let repo = Repo::with(&POLICY.replace("otherwise = 'approve'", approvers));
    repo.gate(&refund(750)).denies_by("size");
    let [ana, ben, cy] =
        [("Ana", "finance"), ("Ben", "Finance"), ("Cy", "support")].map(|(name, role)| {
            let mut inbox = repo.program(env!("CARGO_BIN_EXE_hookgate-inbox"));
            let added = repo.feed(inbox.args(["token", "add", name, "--role", role]), b"");
            added.stdout.lines().last().unwrap().to_owned()
        });
    let approve = |token: &str, flags: &[&str]| {
        let mut command = repo.command(&["approvals", "approve", "req-1"]);
        repo.feed(command.args(flags).env("HOOKGATE_TOKEN", token), b"")
    };
    repo.approvals("approve req-1").fails(
        "req-1 needs 2 approvers with the role finance, and sam has shown no token. Sign in with yours, or set HOOKGATE_TOKEN to it.",
    );
    approve("guess", &[]).fails(
        "HOOKGATE_TOKEN is no approver's token, or it was revoked. Ask for a new one, or unset it.",
    );
    approve(&cy, &[]).fails(
        "req-1 needs 2 approvers with the role finance, which the token of Cy lacks. Ask someone who has that role.",
    );
    approve(&ana, &["--by", "Ben"]).fails("HOOKGATE_TOKEN says that you are Ana. Leave out --by.");
    let lacking = "It still needs 1 approver with the role finance.\n";
    approve(&ana, &[]).prints(&format!("Recorded your approval of req-1. {lacking}"));
    approve(&ana, &[]).fails(
        "Ana has approved req-1 already, and it still needs 1 approver with the role finance. Ask someone else.",
    );
    repo.gate(&refund(750)).denies_by("size");
    approve(&ben, &["--set", "amount=700"]).prints(&format!(
        "Recorded your approval of req-1 with amount=700. {lacking}"
    ));
    repo.gate(&refund(700)).denies_by("size");
    assert_eq!(repo.queue(), ["req-1"]);
    let shown = repo.approvals("show req-1").stdout;
    assert!(shown.contains("no longer counts, since the call was changed: approved by Ana"));
    approve(&ana, &[]).prints(&format!("Approved req-1 with amount=700. {RESUME}"));
    repo.complete(
        "support/process_refund",
        refund(700)["tool_input"].clone(),
        json!({}),
    );
    assert!(repo.run(&["audit", "--csv"]).stdout.contains("Ben and Ana"));
}

#[test]
fn each_wait_gets_one_reminder() {
    let repo = held("[approvals]\nremind = '1m'\nnotify = 'cat > new && mv new seen'");
    let next = || {
        let sent: Value = repo.awaited("seen").parse().unwrap();
        std::fs::remove_file(repo.root.join("seen")).unwrap();
        format!("{} {}", sent["status"], sent["reminder"])
    };
    let wait = || repo.advance_clock(61);
    assert_eq!(next(), "\"open\" null");
    wait();
    repo.complete(
        "support/process_refund",
        refund(1)["tool_input"].clone(),
        json!({}),
    );
    assert_eq!(next(), "\"open\" true");
    wait();
    repo.queue();
    repo.approvals("approve req-1");
    wait();
    assert!(!repo.root.join("seen").exists());
    repo.queue();
    assert_eq!(next(), "\"approved\" true");
}

#[test]
fn the_list_is_narrowed_by_status_customer_order_and_person() {
    let repo = held("");
    for (customer, order) in [("C-2", "A-7"), ("C-2", "A-8")] {
        let input = json!({"customer_id": customer, "order_id": order, "amount": 600});
        repo.call("support/process_refund", input).denies_by("size");
    }
    repo.approvals("reject req-2 --by Noor");
    for (flags, ids) in [
        ("", "req-1 req-3"),
        ("--all", "req-1 req-2 req-3"),
        ("--status rejected", "req-2"),
        ("--search c-2", "req-2 req-3"),
        ("--search C-2 --status open", "req-3"),
        ("--search 55107", "req-1"),
        ("--search noor", "req-2"),
        ("--search %", ""),
    ] {
        assert_eq!(found(&repo, flags), ids, "{flags}");
    }
}

#[test]
fn the_approver_sees_the_whole_input_but_no_secret_and_the_log_stays_masked() {
    let repo = Repo::with(&format!(
        "{POLICY}[log]\nmask = ['iban']\n[paths.secrets]\nmatch = '.env'\ndeny = 'show'\nreason = 'No.'"
    ));
    let hold = |more: Value| {
        let input = with(&refund(750)["tool_input"], more);
        repo.call("support/process_refund", input)
    };
    repo.write(".env", "API_KEY=invented-9f8e7d6c5b4a\n");
    hold(json!({"memo": "invented-9f8e7d6c5b4a"})).denies_by("hookgate-secrets");
    hold(json!({"memo": "word ".repeat(220_000)})).denies(
        "hookgate blocked this call because it needs a person, and its input is larger than the 1 MiB that a request \
         can show. Make the call smaller.",
    );
    assert_eq!(repo.queue(), [""; 0]);
    let memo = format!("{} the end", "word ".repeat(2000));
    hold(json!({"iban": "XX00 1234", "memo": memo})).denies_by("size");
    let shown = repo.approvals("show req-1").stdout;
    assert!(shown.contains("\n  iban: XX00 1234\n") && shown.contains(" the end\n"));
    assert!(!repo.run(&["log", "--json"]).stdout.contains("XX00"));
}

#[test]
fn a_search_finds_a_request_as_people_type_it() {
    let repo = Repo::template("refunds");
    for (number, name) in [
        (12, "José O'Brien"),
        (1, "Dana Whitfield"),
        (13, "Lars Tromsø"),
    ] {
        let (customer, order_id) = (format!("C-{number}"), format!("549{number:02}"));
        for (tool, input, result) in [
            (
                "get_customer",
                json!({"email": format!("u{number}@example.com")}),
                json!({"customer_id": customer, "verified": true, "name": name}),
            ),
            (
                "lookup_order",
                json!({"order_id": order_id}),
                json!({"customer_id": customer, "total": 900}),
            ),
            (
                "process_refund",
                json!({"customer_id": customer, "order_id": order_id, "amount": 750}),
                Value::Null,
            ),
        ] {
            let call = with(
                &before(&format!("support/{tool}"), input),
                json!({"session_id": format!("s{number}")}),
            );
            if repo.gate(&call).code == 0 {
                repo.gate(&success(&call, result)).passes();
            }
        }
    }
    repo.decide(
        "reject",
        "req-3",
        &("A long story. ".repeat(60) + "Chargeback"),
    );
    for (words, ids) in [
        ("u1@example.com", "req-2"),
        ("Jose O’Brien", "req-1"),
        ("#54913", "req-3"),
        ("Whitfield, Dana", "req-2"),
        ("chargeback tromso", "req-3"),
        ("C-1", "req-2 req-1 req-3"),
    ] {
        let found = repo
            .run(&["approvals", "list", "--json", "--search", words])
            .json();
        let found = Vec::from_iter(
            found
                .as_array()
                .unwrap()
                .iter()
                .map(|request| request["id"].as_str().unwrap()),
        );
        assert_eq!(found.join(" "), ids, "{words}");
    }
}
