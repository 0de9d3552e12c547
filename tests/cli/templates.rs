use crate::support::*;

/// Each input with the rule that stops it, or `""`.
fn judge(template: &str, tool: &str, cases: &[(Value, &str)]) {
    let repo = Repo::template(template);
    for (input, rule) in cases {
        println!("{input}");
        if rule.is_empty() {
            repo.call(tool, input.clone()).passes()
        } else {
            repo.call(tool, input.clone()).denies_by(rule)
        }
    }
}

#[test]
fn refunds() {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(750.0);
    repo.call("support/lookup_order", json!({"order_id": "../1"}))
        .denies_by("order-id-format");
    repo.call("support/lookup_order", json!({"order_id": 55108}))
        .passes();
    repo.call(
        "support/escalate_to_human",
        with(&handoff(), json!({"root_cause": " "})),
    )
    .denies_by("complete-handoff");
    repo.gate(&refund(200)).passes();
    repo.gate(&refund("200.00")).denies_by("duplicate-refund");
    repo.gate(&refund(301)).denies_by("customer-day");
    repo.gate(&refund(551)).denies_by("order-total");
    assert_eq!(repo.queue().len(), 2);
    let old = with(
        &order("C-1", 750.0),
        json!({"delivered_at": "2020-01-01T00:00:00Z"}),
    );
    (0..4).for_each(|_| {
        repo.complete(
            "support/lookup_order",
            json!({"order_id": "55107"}),
            old.clone(),
        )
    });
    repo.gate(&refund(1)).denies_by("refund-window");
    repo.call("support/lookup_order", json!({"order_id": "55107"}))
        .denies_by("repeated-call");
}

#[test]
fn stripe() {
    let refund = |fields| with(&json!({"payment_intent": "pi_1"}), fields);
    judge(
        "stripe",
        "stripe/create_refund",
        &[
            (refund(json!({})), "state-amount"),
            (refund(json!({"amount": null})), "state-amount"),
            (refund(json!({"amount": 19.99})), "whole-units"),
            (
                refund(json!({"amount": 100, "currency": "kwd"})),
                "listed-currency",
            ),
            (refund(json!({"amount": 50000})), ""),
            (refund(json!({"amount": 1})), "payment-total"),
        ],
    );
    let hosted = |operation: &str, parameters| json!({"stripe_api_operation_id": operation, "parameters": parameters});
    judge(
        "stripe",
        "stripe/stripe_api_write",
        &[
            (hosted("PostCustomers", json!({})), ""),
            (
                hosted("PostRefunds", json!({"charge": "ch_1"})),
                "state-amount",
            ),
            (
                hosted("PostRefunds", json!({"charge": "ch_1", "amount": 50001})),
                "payment-total",
            ),
            (
                hosted("PostRefunds", json!({"charge": "ch_1", "amount": 1999})),
                "",
            ),
        ],
    );
}

#[test]
fn paypal() {
    let refund = |id: u32, value: &str, code: &str| json!({"capture_id": id, "amount": {"value": value, "currency_code": code}});
    let mut cases = vec![
        (json!({"capture_id": 0}), "state-amount"),
        (refund(0, "5.00", "CHF"), "listed-currency"),
        (refund(0, "500.01", "USD"), "payment-total"),
        (refund(0, "5000", "JPY"), ""),
    ];
    cases.extend((1..=11).map(|id| {
        (
            refund(id, "500.00", "usd"),
            if id <= 10 { "" } else { "daily-total" },
        )
    }));
    judge("paypal", "paypal/create_refund", &cases);
}

#[test]
fn square() {
    let money = |amount: u32, currency: &str| json!({"payment_id": "p", "amount_money": {"amount": amount, "currency": currency}});
    let call = |service: &str, method: &str, request| json!({"service": service, "method": method, "request": request});
    judge(
        "square",
        "square/make_api_request",
        &[
            (call("refunds", "list", json!({})), ""),
            (call("refunds", "payment", json!({})), "state-amount"),
            (
                call("Refunds", "payment", money(100, "AUD")),
                "listed-currency",
            ),
            (call("Refunds", "payment", money(30000, "USD")), ""),
            (
                call(
                    "terminal",
                    "createRefund",
                    json!({"refund": money(30000, "USD")}),
                ),
                "payment-total",
            ),
        ],
    );
}
