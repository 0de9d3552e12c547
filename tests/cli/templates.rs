use crate::support::*;

/// Each input with the rule that stops it, or `""`.
fn judge(template: &str, tool: &str, cases: &[(Value, &str)]) {
    let repo = Repo::template(template);
    for (input, rule) in cases {
        println!("{input}");
        if rule.is_empty() {
            let answer = repo.call(tool, input.clone());
            assert_eq!(
                (answer.code, answer.stdout.contains("permissionDecision")),
                (0, false),
                "{answer:?}"
            );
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
            (hosted("PostCustomers", json!({})), "other-writes"),
            (
                hosted("PostRefunds", json!({"charge": "ch_1"})),
                "state-amount",
            ),
            (
                hosted(
                    "PostRefunds",
                    json!({"payment_intent": "pi_1", "amount": 50001}),
                ),
                "payment-total",
            ),
            (
                hosted(
                    "PostRefunds",
                    json!({"payment_intent": "pi_2", "amount": 1999}),
                ),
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

const CONNECTED_BY_ID: &str = "00f86eb0-3a3c-4c27-acda-6f24a36b05d7";

#[track_caller]
fn is_held(repo: &Repo, tool: &str, input: Value) {
    let waiting = repo.queue().len();
    repo.call(tool, input).denies_by("other-writes");
    assert_eq!(repo.queue().len(), waiting + 1, "{tool}");
}

fn operation(id: &str, parameters: Value) -> Value {
    json!({"stripe_api_operation_id": id, "parameters": parameters})
}

#[test]
fn stripe_holds_every_other_write_and_no_read() {
    let repo = Repo::template("stripe");
    let refund = json!({"payment_intent": "pi_1", "amount": 100});
    for id in [
        "PostCreditNotes",
        "PostPayouts",
        "PostTransfers",
        "PostDisputesDisputeClose",
        "PostRefundsRefundCancel",
    ] {
        is_held(
            &repo,
            "payments/stripe_api_write",
            operation(id, refund.clone()),
        );
    }
    is_held(
        &repo,
        "stripe/stripe_api_write",
        json!({"path": "/v1/refunds"}),
    );
    is_held(
        &repo,
        "stripe/stripe_api_execute",
        operation("PostRefunds", refund),
    );
    for server in [
        "stripe",
        "Stripe-live",
        "claude_ai_Stripe",
        "plugin_stripe_stripe",
    ] {
        is_held(&repo, &format!("{server}/send_money"), json!({}));
        for read in [
            "list_payment_intents",
            "retrieve_balance",
            "search_stripe_documentation",
            "stripe_api_details",
        ] {
            repo.call(&format!("{server}/{read}"), json!({})).passes();
        }
    }
    is_held(
        &repo,
        &format!("{CONNECTED_BY_ID}/update_dispute"),
        json!({}),
    );
    repo.call(
        "stripe/stripe_api_execute",
        operation("GetPayouts", json!({})),
    )
    .passes();
    repo.call("crm/create_customer", json!({})).passes();
    repo.call(&format!("{CONNECTED_BY_ID}/send_message"), json!({}))
        .passes();
}

#[test]
fn a_stripe_payment_has_one_total_under_both_ids() {
    let repo = Repo::template("stripe");
    let by_charge = |id: &str, charge: &str, amount: u32| {
        repo.call(
            "stripe/stripe_api_write",
            operation(id, json!({"charge": charge, "amount": amount})),
        )
    };
    let by_intent = |id: &str| {
        repo.call(
            "stripe/create_refund",
            json!({"payment_intent": id, "amount": 30000}),
        )
    };
    by_charge("PostRefunds", "ch_1", 30000).denies(
        "Send the payment's `payment_intent` in place of `charge`. Or first read that charge with stripe_api_read, \
         then retry. Rule: look-up-charge",
    );
    let both = json!({"payment_intent": "pi_9", "charge": "ch_1", "amount": 1});
    repo.call("stripe/create_refund", both)
        .denies_by("look-up-charge");
    let charge =
        |id: &str, intent: Value| json!({"object": "charge", "id": id, "payment_intent": intent});
    let charges = [
        charge("ch_1", json!("pi_1")),
        charge("ch_2", json!({"id": "pi_2"})),
        charge("ch_3", Value::Null),
    ];
    for (id, result) in [
        ("GetCharges", json!({"object": "list", "data": charges})),
        ("GetBalance", json!({})),
    ] {
        repo.complete("stripe/stripe_api_read", operation(id, json!({})), result);
    }
    by_charge("PostRefunds", "ch_1", 30000).passes();
    by_intent("pi_1").denies_by("payment-total");
    by_intent("pi_2").passes();
    by_charge("PostChargesChargeRefunds", "ch_2", 30000).denies_by("payment-total");
    by_charge("PostRefunds", "ch_3", 50000).passes();
    by_charge("PostRefunds", "ch_3", 1).denies_by("payment-total");
}

#[test]
fn paypal_and_square_hold_every_other_write_and_no_read() {
    let repo = Repo::template("paypal");
    for tool in [
        "billing/accept_dispute_claim",
        "claude_ai_PayPal/pay_order",
        "paypal/create_payout",
    ] {
        is_held(&repo, tool, json!({}));
    }
    for tool in [
        "paypal/list_transactions",
        "paypal/show_subscription_details",
        "shop/pay_order",
    ] {
        repo.call(tool, json!({})).passes();
    }
    let repo = Repo::template("square");
    let call = |service: &str, method: &str, request| json!({"service": service, "method": method, "request": request});
    let refund = |fields| {
        with(
            &json!({"amount_money": {"amount": 100, "currency": "USD"}}),
            fields,
        )
    };
    for input in [
        call("Disputes", "accept", json!({})),
        call("giftcards", "create", json!({})),
        call("giftCardActivities", "createGiftCardActivity", json!({})),
        call("orders", "pay", json!({})),
        call("refunds", "payment", refund(json!({"unlinked": true}))),
        call(
            "refunds",
            "payment",
            refund(json!({"payment_id": "p", "destination_id": "gftc:1"})),
        ),
    ] {
        is_held(&repo, "square/make_api_request", input);
    }
    for method in ["list", "getFromGAN", "batchGetcounts", "searchRefunds"] {
        repo.call("square/make_api_request", call("any", method, json!({})))
            .passes();
    }
    repo.call(
        "square/get_type_info",
        call("disputes", "accept", json!({})),
    )
    .passes();
}

#[test]
fn the_providers_templates_write_no_expression_twice() {
    for name in ["stripe", "paypal", "square"] {
        let policy: toml::Table = read_source(&format!("settings-templates/{name}/hookgate.toml"))
            .parse()
            .unwrap();
        let entries = ["facts", "rules", "limits"]
            .into_iter()
            .filter_map(|kind| policy.get(kind)?.as_table());
        let mut expressions: Vec<&str> = (entries
            .flat_map(|entries| entries.values())
            .chain([&policy["let"]]))
        .flat_map(|entry| entry.as_table().unwrap().values())
        .filter_map(|value| {
            value
                .as_str()
                .filter(|text| text.contains(['.', '(', '[', '&']))
        })
        .collect();
        expressions.sort_unstable();
        assert_eq!(expressions.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}

#[test]
fn a_server_is_chosen_however_it_is_connected() {
    let other_id = CONNECTED_BY_ID.replace('0', "1");
    // Whether a rule chooses it, and whether it earns a fact.
    for (pattern, server, is_chosen, earns) in [
        ("stripe/pay", "claude_ai_Stripe", true, true),
        ("stripe/pay", "claude_ai_Stripe_2", true, true),
        ("acme-pay/pay", "claude_ai_Acme_Pay", true, true),
        ("Acme Pay/pay", "claude_ai_Acme_Pay", true, true),
        ("Acme (EU)/pay", "claude_ai_Acme_EU", true, false),
        ("Paypal/*", "claude_ai_PayPal", true, false),
        ("stripe/pay", "plugin_acme_Stripe", true, false),
        ("stripe/pay", "Stripe", true, false),
        ("stripe/pay", CONNECTED_BY_ID, true, false),
        (&format!("{CONNECTED_BY_ID}/*"), CONNECTED_BY_ID, true, true),
        (&format!("{CONNECTED_BY_ID}/pay"), &other_id, false, false),
        ("stripe/*", CONNECTED_BY_ID, false, false),
        ("stripe/pay", "claude_ai_Stripe_Docs", false, false),
        ("shop_*/pay", "shopify", false, false),
    ] {
        let repo = Repo::with(&format!(
            "[facts.paid]\ntool = '{pattern}'\n[rules.after]\ntool = 'next'\nneeds = 'paid'\nreason = 'No.'
             [rules.flag]\ntool = '{pattern}'\nrequire = '!has(input.flag)'\nreason = 'No.'"
        ));
        let tool = format!("{server}/pay");
        let chosen = repo.call(&tool, json!({"flag": true})).code == 2;
        repo.complete(&tool, json!({}), json!({}));
        let earned = repo.call("a/next", json!({})).code == 0;
        assert_eq!((chosen, earned), (is_chosen, earns), "{pattern} {server}");
    }
    let repo = Repo::with("[rules.no]\nreason = 'No.'");
    repo.call("claude_ai_Acme_Pay/pay", json!({}))
        .denies_by("no");
    let logged = repo
        .run(&["log", "--json", "--tool", "acme-pay/pay"])
        .json();
    assert_eq!(logged[0]["tool"], "mcp__claude_ai_Acme_Pay__pay");
}
