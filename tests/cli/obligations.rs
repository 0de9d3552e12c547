//! Rules on Stop and on results, halts, and reminders.

use crate::support::*;

const HAND_OFF: &str = "A refund was held for a person, who has had no handoff. Hand it off with escalate_to_human, then tell the customer. Rule: hand-off-held-refunds";

fn with_held_refund() -> Repo {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(750.0);
    repo.gate(&event("Stop", json!({}))).passes();
    repo.gate(&refund(750)).denies_by("refund-size");
    repo
}

#[test]
fn after_three_blocks_a_case_opens_and_closes_once_the_rule_is_met() {
    let repo = with_held_refund();
    let stop = || repo.gate(&event("Stop", json!({})));
    (0..3).for_each(|_| stop().blocks(HAND_OFF));
    stop().tells_user(
        "Claude finished without meeting the rule hand-off-held-refunds. See `hookgate approvals show req-2`.",
    );
    repo.gate(&event("SessionEnd", json!({}))).passes();
    assert_eq!(repo.queue(), ["req-1", "req-2"]);
    assert!(
        repo.run(&["approvals", "show", "req-2"])
            .stdout
            .contains("customer: customer_id: C-1")
    );
    repo.prompt("Carry on").passes();
    stop().blocks(HAND_OFF);
    repo.complete("support/escalate_to_human", handoff(), json!({}));
    assert_eq!(repo.queue(), ["req-1"]);
    stop().passes();
}

#[test]
fn a_broken_ledger_never_blocks_stop_and_withholds_guarded_results() {
    let repo = Repo::template("refunds").on_sqlite();
    repo.verify_and_look_up(750.0);
    std::fs::write(repo.ledger_file(), "").unwrap();
    assert!(
        repo.gate(&event("Stop", json!({}))).json()["systemMessage"]
            .as_str()
            .unwrap()
            .starts_with("hookgate is not working because the ledger")
    );
    let answer = repo.gate(&success(
        &before("support/lookup_order", json!({})),
        order("C-2", 1.0),
    ));
    assert!(
        answer.code == 0 && answer.json()["hookSpecificOutput"]["updatedToolOutput"].is_array(),
        "{answer:?}"
    );
}

#[test]
fn another_customers_order_is_withheld_and_earns_nothing() {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(750.0);
    let lookup = before("support/lookup_order", json!({"order_id": "55107"}));
    repo.gate(&lookup).passes();
    let text = "No order 55107 was found for the verified customer. Ask them to check the order id. Rule: own-order-only";
    let answer = json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": [{"type": "text", "text": text}]}});
    (0..2).for_each(|_| {
        repo.gate(&success(&lookup, order("C-2", 89.0)))
            .prints(&format!("{answer}\n"))
    });
    repo.gate(&refund(5)).denies_by("look-up-first");
    assert!(!repo.run(&["log", "--json"]).stdout.contains("C-2"));
}

#[test]
fn a_budget_halts_until_the_next_prompt_and_outlives_it() {
    let repo = Repo::with(
        "[limits.budget]\ntool = 'search'\nmax = 1\nwithin = 'session'\notherwise = 'halt'\nreason = 'Spent.'",
    );
    let halts = |answer: Output, reason: &str| {
        let reason = signed(reason);
        assert_eq!(
            (
                answer.code,
                &answer.json()["continue"],
                &answer.json()["stopReason"]
            ),
            (2, &json!(false), &json!(reason))
        );
        assert_eq!(
            answer.json()["hookSpecificOutput"]["permissionDecision"],
            "deny"
        );
    };
    let read = || repo.call("Read", json!({"file_path": "a"}));
    repo.call("web/search", json!({})).passes();
    halts(repo.call("web/search", json!({})), "Spent. Rule: budget");
    repo.prompt("<task-notification>").passes();
    halts(
        read(),
        "Spent. (The run is halted until the user's next prompt.) Rule: budget",
    );
    assert_eq!(repo.decide("approve", "req-1", "").code, 0);
    repo.prompt("Go on")
        .tells_claude("UserPromptSubmit", "From hookgate:\nsam closed case req-1.");
    read().passes();
    halts(repo.call("web/search", json!({})), "Spent. Rule: budget");
    assert_eq!(repo.queue(), ["req-2"]);
}

#[test]
fn after_compaction_claude_is_reminded() {
    let repo = with_held_refund();
    repo.gate(&event("SessionStart", json!({"source": "startup"})))
        .announces();
    repo.gate(&event("SessionStart", json!({"source": "compact"}))).tells_claude(
        "SessionStart",
        r#"From hookgate:
The fact `customer` is held: {"customer_id":"C-1","verified":true}
The fact `order` is held for 55107.
Request req-1 for process_refund {"amount":750,"customer_id":"C-1","order_id":"55107"} is waiting for a person to decide."#,
    );
}
