//! `count_held`.

use crate::support::*;

const POLICY: &str = "[limits.total]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 500\nwithin = '24h'
count_held = true\nrelease_when = \"error == 'declined'\"\notherwise = 'approve'\nreason = '{used} used.'\n";

#[track_caller]
fn is_held(repo: &Repo, call: &Value, used: u32) {
    let answer = repo.gate(call);
    assert!(
        answer
            .stderr
            .starts_with(&format!("hookgate: {used} used. (")),
        "{answer:?}"
    );
}

#[track_caller]
fn decide(repo: &Repo, action: &str, id: &str) {
    assert_eq!(repo.decide(action, id, "").code, 0);
}

#[test]
fn an_unpaid_request_counts_whatever_its_status_and_session() {
    for action in [None, Some("approve"), Some("reject")] {
        let repo = Repo::template("refunds");
        repo.verify_and_look_up(750.0);
        repo.gate(&refund(750)).denies_by("refund-size");
        action
            .into_iter()
            .for_each(|action| decide(&repo, action, "req-1"));
        repo.gate(&refund(500)).denies(
            "This order has had $750.00 refunded or asked for, and over $500 needs a human. Use escalate_to_human with a \
             handoff summary. (A person will decide request req-2. Do not retry until you are told their decision.) Rule: order-split",
        );
        let line = "order-split: $500.00 on top of $750.00 ($750.00 of it asked for and not paid), against a limit of $500.00\n";
        assert!(
            repo.run(&["approvals", "show", "req-2"])
                .stdout
                .contains(line)
        );
    }
    let repo = Repo::with(POLICY);
    is_held(&repo, &refund(750), 0);
    is_held(&repo, &with(&refund(1), json!({"session_id": "s2"})), 750);
}

#[test]
fn a_request_counts_once_and_not_against_itself() {
    let repo = Repo::with(POLICY);
    is_held(&repo, &refund(750), 0);
    is_held(&repo, &refund(750), 0);
    is_held(&repo, &refund(500), 750);
    decide(&repo, "approve", "req-1");
    repo.gate(&refund(750)).passes();
    is_held(&repo, &refund(1), 1250);
    decide(&repo, "approve", "req-2");
    repo.gate(&refund(500)).passes();
}

#[test]
fn a_grant_is_asked_for_again_once_more_has_been_paid_than_the_person_saw() {
    let repo = Repo::with(POLICY);
    is_held(&repo, &refund(750), 0);
    is_held(&repo, &refund(500), 750);
    decide(&repo, "approve", "req-1");
    decide(&repo, "approve", "req-2");
    repo.gate(&refund(500)).passes();
    is_held(&repo, &refund(750), 500);
    is_held(&repo, &refund(1), 1250);
}

#[test]
fn a_later_request_does_not_undo_a_grant_under_another_rule() {
    let repo = Repo::with(&format!(
        "{POLICY}[rules.odd]\nwhen = 'input.amount == 7'\notherwise = 'approve'\nreason = 'Odd.'"
    ));
    repo.gate(&refund(7)).denies_by("odd");
    is_held(&repo, &refund(499), 7);
    decide(&repo, "approve", "req-1");
    repo.gate(&refund(7)).passes();
}

#[test]
fn a_grant_that_was_declined_has_not_been_paid() {
    let repo = Repo::with(POLICY);
    is_held(&repo, &refund(750), 0);
    decide(&repo, "approve", "req-1");
    let call = refund(750);
    repo.gate(&call).passes();
    repo.gate(&failure(&call, "declined")).passes();
    is_held(&repo, &refund(500), 750);
}

#[test]
fn a_request_counts_only_in_its_own_sum_and_span() {
    let by_customer = POLICY.replace("total", "customer").replace("500", "9000");
    let repo = Repo::with(&format!(
        "{POLICY}per = 'input.order'\n{by_customer}per = 'input.customer'"
    ));
    repo.write("cases.toml", r#"[[case]]
name = "a"
steps = [
  { tool = "process_refund", input = { customer = 1, order = 2, amount = 750 }, at = "2026-03-14", rule = "total" },
  { tool = "process_refund", input = { customer = 1, order = 1, amount = 500 } },
  { tool = "process_refund", input = { customer = 1, order = 2, amount = 5 }, rule = "total" },
  { tool = "process_refund", input = { customer = 1, order = 2, amount = 500 }, at = "2026-03-16" },
]"#);
    let tested = repo.run(&["test", "cases.toml"]);
    assert!(tested.stdout.contains("4 passed, 0 failed"), "{tested:?}");
}

#[test]
fn it_needs_a_sum_to_count_toward() {
    let checked = Repo::with(
        &POLICY
            .replace("within = '24h'", "")
            .replace("release_when", "#"),
    )
    .run(&["check"]);
    assert!(
        format!("{checked:?}").contains("`within` is missing"),
        "{checked:?}"
    );
}

#[test]
fn what_an_approver_takes_off_goes_on_counting() {
    let repo = Repo::with(POLICY);
    is_held(&repo, &refund(750), 0);
    assert_eq!(repo.approvals("approve req-1 --set amount=100").code, 0);
    let reworded = with(&refund(100)["tool_input"], json!({"reason": "Torn"}));
    is_held(&repo, &before("support/process_refund", reworded), 750);
    repo.gate(&refund(100)).passes();
    is_held(&repo, &refund(400), 850);
}

#[test]
fn a_lowered_grant_that_has_expired_is_asked_for_again() {
    let repo = Repo::with(&format!("{POLICY}[approvals]\nexpires = '1m'"));
    is_held(&repo, &refund(750), 0);
    assert_eq!(repo.approvals("approve req-1 --set amount=400").code, 0);
    repo.advance_clock(61);
    repo.approvals("approve req-1").fails(
        "the approval of req-1 has expired. Resume the session to have the call asked for again.",
    );
    assert!(
        repo.prompt("Go on")
            .stdout
            .contains(", with amount=400 has expired.")
    );
    is_held(&repo, &refund(400), 350);
}
