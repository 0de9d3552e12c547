//! MCP calls that the client moves to the background, in its own words.

use crate::support::*;

const NOT_FOUND: &str = "No order 55107 was found for the verified customer. Ask them to check the order id. Rule: own-order-only";

fn send_away(repo: &Repo, call: &Value, task: &str) {
    let notice = format!(
        "MCP tool \"support/a\" is still running after 1s. It was moved to the background as task {task} and keeps running"
    );
    repo.gate(call).passes();
    let response = json!({"tool_response": [{"type": "text", "text": notice}]});
    repo.gate(&with(&success(call, json!({})), response))
        .passes();
}

fn notification(task: &str, tool: &str, status: &str, result: &str) -> String {
    format!(
        "<task-notification>\n<task-id>{task}</task-id>\n<status>{status}</status>\n\
         <summary>MCP task {task} (support/{tool}) {status}.</summary>\n<result>\n{result}\n</result>\n</task-notification>"
    )
}

fn looking_up() -> Repo {
    let repo = Repo::template("refunds").on_sqlite();
    let customer = json!({"customer_id": "C-1", "verified": true});
    repo.complete("support/get_customer", json!({}), customer);
    send_away(
        &repo,
        &before("support/lookup_order", json!({"order_id": "55107"})),
        "k1",
    );
    repo
}

fn found(task: &str, customer: &str) -> String {
    notification(
        task,
        "lookup_order",
        "completed",
        &order(customer, 90.0).to_string(),
    )
}

#[track_caller]
fn is_withheld(answer: &Output) -> String {
    assert_eq!(answer.json()["decision"], "block");
    answer.json()["reason"].as_str().unwrap().to_owned()
}

#[test]
fn the_real_result_earns_the_fact_and_ends_the_call() {
    let repo = looking_up();
    repo.gate(&refund(20)).denies_by("look-up-first");
    assert!(
        repo.run(&["audit", "--unconfirmed"])
            .stdout
            .contains("lookup_order")
    );
    let blocks = format!("Found.\n{:#}\nReturns are free.", order("C-1", 90.0));
    for _ in 0..2 {
        repo.prompt(&notification("k1", "lookup_order", "completed", &blocks))
            .passes();
    }
    assert!(
        !repo
            .run(&["audit", "--unconfirmed"])
            .stdout
            .contains("lookup_order")
    );
    assert_eq!(repo.run(&["audit"]).code, 0);
    repo.gate(&refund(20)).passes();
}

#[test]
fn a_result_that_breaks_a_rule_is_withheld_and_claude_is_told_later() {
    let repo = looking_up();
    assert_eq!(is_withheld(&repo.prompt(&found("k1", "C-2"))), NOT_FOUND);
    repo.gate(&refund(20)).denies_by("look-up-first");
    repo.prompt("Well?").tells_claude(
        "UserPromptSubmit",
        &format!("From hookgate:\nThe result of task k1 was withheld: {NOT_FOUND}"),
    );
    repo.prompt("Well?").passes();
}

#[test]
fn a_guarded_result_that_cannot_be_judged_is_withheld() {
    let repo = looking_up();
    assert_eq!(
        is_withheld(&repo.prompt(&found("k2", "C-1"))),
        "hookgate withheld the result of this call, which did run, because this session has no record of the call that \
         became task k2. Repeat the call only if that is harmless."
    );
    repo.prompt(&notification("k2", "get_customer", "completed", "{}"))
        .passes();
    let cut = "Error: result (480,160 characters across 1 line) exceeds maximum allowed tokens.";
    is_withheld(&repo.prompt(&notification("k1", "lookup_order", "completed", cut)));
    std::fs::write(repo.ledger_file(), "damaged").unwrap();
    repo.set_policy("[rules");
    is_withheld(&repo.prompt(&found("k1", "C-1")));
    assert_eq!(repo.prompt("Hello").json()["decision"], Value::Null);
}

#[test]
fn a_notification_that_is_only_quoted_earns_nothing() {
    let repo = looking_up();
    let report =
        "<task-notification>\n<summary>Agent finished</summary>\n<result></task-notification>";
    for start in ["See ", report] {
        repo.prompt(&format!("{start}{}", found("k1", "C-1")))
            .passes();
    }
    repo.gate(&refund(20)).denies_by("look-up-first");
}

#[test]
fn a_late_failure_gives_the_amount_back_and_the_id_is_spent_meanwhile() {
    let repo = Repo::with(
        "[limits.sum]\namount = 'input.amount'\nmax = 500\nwithin = '1h'\nrelease_when = \"error == '<declined> & done'\"\nreason = 'No.'",
    );
    let call = refund(400);
    send_away(&repo, &call, "k1");
    repo.gate(&refund(400)).denies_by("sum");
    let error = "Task failed: &lt;declined&gt; &amp; done";
    repo.prompt(&notification("k1", "process_refund", "failed", error))
        .passes();
    send_away(&repo, &call, "k2");
    repo.gate(&call).denies_by("sum");
}
