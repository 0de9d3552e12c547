//! The recipes, as docs/support-recipes.md has them.

use crate::support::*;

fn recipes() -> Vec<String> {
    let page = read_source("docs/support-recipes.md").replace('\r', "");
    let blocks = page.split("```toml\n").skip(1);
    blocks
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

fn recipe(number: usize) -> Repo {
    Repo::with(&recipes()[number])
}

fn look_up(repo: &Repo, id: &str, result: Value) {
    repo.complete("support/lookup_order", json!({"order_id": id}), result);
}

#[test]
fn they_can_be_combined() {
    let checked = Repo::with(&recipes().concat()).run(&["check"]);
    assert_eq!(
        (checked.code, checked.stderr.as_str()),
        (0, ""),
        "{checked:?}"
    );
}

#[test]
fn the_signed_in_customer_is_the_only_one() {
    let repo = recipe(0);
    let signed_in = |event: &Value| {
        let mut gate = repo.command(&["gate"]);
        gate.env("HOOKGATE_CONTEXT", r#"{"customer_id": "C-1"}"#);
        repo.feed(&mut gate, &repo.wire(event))
    };
    let found = |owner: &str| {
        let call = before("support/lookup_order", json!({"order_id": "55107"}));
        signed_in(&call).passes();
        signed_in(&success(&call, order(owner, 90.0)))
    };
    let withheld = found("C-2").json();
    assert_eq!(
        withheld["hookSpecificOutput"]["updatedToolOutput"][0]["text"],
        "Nothing like that was found for the signed-in customer. Ask them to check it. Rule: signed-in-records"
    );
    signed_in(&refund(20)).denies_by("signed-in-refunds");
    found("C-1").passes();
    let to_another = json!({"customer_id": "C-2", "order_id": "55107", "amount": 20});
    signed_in(&before("support/process_refund", to_another)).denies_by("signed-in-refunds");
    repo.gate(&refund(20)).denies_by("signed-in-refunds");
    signed_in(&refund(20)).passes();
}

#[test]
fn one_yes_is_for_one_action() {
    let repo = recipe(1);
    let preview = |amount: u32| {
        repo.complete(
            "support/preview_refund",
            refund(amount)["tool_input"].clone(),
            json!({}),
        );
    };
    let is_denied = |amount: u32| repo.gate(&refund(amount)).denies_by("confirm-first");
    repo.prompt("yes").passes();
    preview(20);
    is_denied(20);
    for no_yes in [
        "No",
        "Yesterday",
        "Yes, but to my other card",
        "I never said yes",
    ] {
        repo.prompt("yes").passes();
        repo.prompt(no_yes).passes();
        is_denied(20);
    }
    repo.prompt(" Yes, please!\r\n").passes();
    preview(90);
    is_denied(90);
    repo.gate(&refund(20)).passes();
    is_denied(20);
    repo.prompt("yes").passes();
    is_denied(20);
    is_denied(90);
}

#[test]
fn an_order_is_looked_up_again_after_it_is_changed() {
    let repo = recipe(2);
    look_up(&repo, "55107", json!({}));
    look_up(&repo, "61002", json!({}));
    let change = before("support/modify_order", json!({"order_id": 55107}));
    repo.gate(&change).passes();
    repo.gate(&failure(&change, "timed out")).passes();
    repo.gate(&refund(20)).denies(
        "Order 55107 may have changed. Look it up with lookup_order, then try again. Rule: look-again",
    );
    repo.call("support/cancel_order", json!({"order_id": "61002"}))
        .passes();
    look_up(&repo, "55107", json!({}));
    repo.gate(&refund(20)).passes();
}

#[test]
fn the_items_prices_add_up_to_the_refund() {
    let repo = recipe(3);
    let pay = |items: &[&str], amount: Value| {
        let input = json!({"order_id": "55107", "item_ids": items, "amount": amount});
        repo.call("support/process_refund", input)
    };
    pay(&["a"], json!(0.1)).denies_by("items-of-the-order");
    let line = |id: &str, price: Value| json!({"item_id": id, "price": price});
    let items = [
        line("a", json!(0.1)),
        line("b", json!("0.20")),
        line("c", json!(5)),
        line("coupon", json!("-1.50")),
    ];
    look_up(&repo, "55107", json!({"items": items}));
    pay(&["a", "b"], json!(0.3)).passes();
    pay(&["c", "coupon"], json!("3.50")).passes();
    pay(&["a", "c"], json!(5.11))
        .denies("These items come to 5.1. Refund exactly that. Rule: prices-add-up");
    pay(&["c", "c"], json!(10)).denies_by("items-of-the-order");
    pay(&["c", "z"], json!(5)).denies_by("items-of-the-order");
}
