use crate::support::*;

fn limit(keys: &str) -> Repo {
    Repo::with(&format!(
        "[limits.sum]\ntool = 'process_refund'\nreason = '{{amount}} + {{used}} > {{max}}, {{left}} left.'\n{keys}"
    ))
}

#[test]
fn sixty_four_parallel_refunds_of_30_let_exactly_16_through() {
    let repo = limit("amount = 'input.amount'\nmax = 500\nwithin = '24h'");
    let answers: Vec<Output> = std::thread::scope(|threads| {
        let running: Vec<_> = (0..64)
            .map(|_| threads.spawn(|| repo.gate(&refund(30))))
            .collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let (passed, denied): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.code == 0);
    assert_eq!(passed.len(), 16, "{denied:#?}");
    denied
        .iter()
        .for_each(|answer| answer.denies("30 + 480 > 500, 20 left. Rule: sum"));
}

#[test]
fn a_count_is_kept_for_each_session_and_value() {
    let repo = limit("max = 1\nwithin = 'session'\nper = 'input'");
    repo.call("s/process_refund", json!({"a": 1, "b": [true]}))
        .passes();
    let again = before("s/process_refund", json!({"b": ["true"], "a": "1"}));
    repo.gate(&again).denies("1 + 1 > 1, 0 left. Rule: sum");
    repo.gate(&with(&again, json!({"session_id": "s2"})))
        .passes();
}

#[test]
fn computed_amounts_are_rounded_and_text_is_exact() {
    let repo = limit("amount = 'input.amount * 3.0'\nmax = 0.3");
    repo.gate(&refund(0.1)).passes();
    let repo = limit("amount = 'input.amount'\nmax = 500");
    repo.gate(&refund("500.0000000001"))
        .denies("500.0000000001 + 0 > 500, 500 left. Rule: sum");
    for unreadable in ["1e2", " 5", "+5", "5.", "1_0", "0x10", "５", "0.00"] {
        assert!(
            repo.gate(&refund(unreadable))
                .stderr
                .contains("Send a positive number"),
            "{unreadable}"
        );
    }
}

#[test]
fn a_call_under_ask_counts_and_a_denied_one_does_not() {
    let repo = limit(
        "amount = 'input.amount'\nmax = 100\nwithin = '1h'\notherwise = 'ask'\n[rules.no]\nwhen = 'input.amount == 7'\nreason = 'No.'",
    );
    repo.gate(&refund(7)).denies("No. Rule: no");
    repo.gate(&refund(100.5))
        .asks("100.50 + 0 > 100, 100 left. Rule: sum");
    repo.gate(&refund(1))
        .asks("1 + 100.50 > 100, 0 left. Rule: sum");
}

#[test]
fn an_amount_is_given_back_once() {
    let repo = limit(
        "amount = 'input.amount'\nmax = 100\nwithin = '1h'\nrelease_when = \"result.status == 'declined'\"",
    );
    let (declined, failed) = (refund(60), refund(30));
    let result = success(&declined, json!({"status": "declined"}));
    for event in [
        &declined,
        &failed,
        &result,
        &result,
        &failure(&failed, "declined"),
    ] {
        repo.gate(event).passes();
    }
    repo.gate(&refund(71))
        .denies("71 + 30 > 100, 70 left. Rule: sum");
}

#[test]
fn a_reused_id_with_another_amount_is_judged_afresh() {
    let repo = limit("amount = 'input.amount'\nmax = 100\nwithin = '1h'");
    repo.gate(&with(&refund(60), json!({"tool_use_id": "same"})))
        .passes();
    repo.gate(&with(&refund(900), json!({"tool_use_id": "same"})))
        .denies_by("sum");
}

#[test]
fn an_id_that_is_used_again_after_its_result_counts_again() {
    let repo = limit("amount = 'input.amount'\nmax = 800\nwithin = '1h'");
    let call = refund(400);
    for ending in [success(&call, json!({})), failure(&call, "timed out")] {
        for event in [&call, &call, &ending, &ending] {
            repo.gate(event).passes();
        }
    }
    repo.gate(&call)
        .denies("400 + 800 > 800, 0 left. Rule: sum");
    assert_eq!(
        repo.run(&["audit", "--json"])
            .stdout
            .matches("\"tool_use_id\"")
            .count(),
        4
    );
    repo.gate(&success(&call, json!({}))).passes();
    assert_eq!(repo.run(&["audit"]).code, 1);
}

#[test]
fn calls_that_share_an_id_are_each_in_the_session_and_the_audit() {
    let repo = Repo::with(
        "[rules.twice]\ntool = 'process_refund'\nrequire = 'size(session.calls) < 2'\nreason = 'No.'",
    );
    let call = refund(1);
    for event in [&call, &success(&call, json!({})), &call, &call] {
        repo.gate(event).passes();
    }
    assert!(
        repo.run(&["audit", "--unconfirmed"])
            .stdout
            .contains("process_refund")
    );
    repo.gate(&success(&call, json!({}))).passes();
    repo.gate(&call).denies("No. Rule: twice");
}

#[test]
fn what_cannot_be_added_up_leads_with_its_cause() {
    let limit = |keys: &str| {
        Repo::with(&format!(
            "[facts.order]\ntool = 'a'\n[limits.size]\nreason = 'Over $500.'\n{keys}"
        ))
        .call("shop/pay", json!({}))
    };
    limit("amount = 'input.amount'\nmax = 500").denies(
        "The amount, `input.amount`, is missing or unreadable. Send a positive number in plain digits, such as 25 or \
         19.99. Rule: size",
    );
    for keys in [
        "amount = 'order.total'\nmax = 500",
        "max = 'order.total'\namount = '1'",
    ] {
        limit(keys).denies(
            "Line 6 of hookgate.toml could not be evaluated: the fact `order` is not held. So the rule counts as \
             broken. Its words are: Over $500. Rule: size",
        );
    }
}
