//! Each refund is paid once, under the templates as `init` writes them.

use crate::support::*;

pub const PROVIDERS: [&str; 3] = ["stripe", "paypal", "square"];

/// A provider's tool, and its input for a refund of so many dollars.
pub fn tool_and_input(provider: &str, payment: &str, dollars: u32) -> (String, Value) {
    let (tool, input) = match provider {
        "stripe" => (
            "create_refund",
            json!({"payment_intent": payment, "amount": dollars * 100}),
        ),
        "paypal" => (
            "create_refund",
            json!({"capture_id": payment, "amount": {"value": format!("{dollars}.00"), "currency_code": "USD"}}),
        ),
        _ => (
            "make_api_request",
            json!({"service": "refunds", "method": "payment", "request": {
                "idempotency_key": format!("claudes-{}", fastrand::u32(..)), "payment_id": payment, "amount_money": {"amount": dollars * 100, "currency": "USD"},
            }}),
        ),
    };
    (format!("{provider}/{tool}"), input)
}

pub fn paid_answer(provider: &str) -> Value {
    match provider {
        "stripe" => json!({"id": "re_1", "status": "succeeded"}),
        "paypal" => json!({"id": "RE1", "status": "COMPLETED"}),
        _ => json!({"refund": {"id": "re_1", "status": "PENDING"}}),
    }
}

/// What the server gives as an ordinary result when it has had no answer.
pub fn lost_answer(provider: &str) -> Value {
    match provider {
        "stripe" => json!("\"Failed to create refund\""),
        "paypal" => {
            json!({"ok": false, "code": "PAYPAL_API_HTTP_ERROR", "message": "socket hang up"})
        }
        _ => json!({"error": "fetch failed"}),
    }
}

fn ask(provider: &str, payment: &str, dollars: u32) -> Value {
    let (tool, input) = tool_and_input(provider, payment, dollars);
    before(&tool, input)
}

/// The call as the tool gets it.
#[track_caller]
fn sent(repo: &Repo, call: &Value) -> Value {
    let answer = repo.gate(call);
    assert_eq!(answer.code, 0, "{answer:?}");
    match answer.stdout.is_empty() {
        true => call.clone(),
        false => with(
            call,
            json!({"tool_input": answer.json()["hookSpecificOutput"]["updatedInput"]}),
        ),
    }
}

#[track_caller]
fn ends(repo: &Repo, call: &Value, result: Value) -> Value {
    let call = sent(repo, call);
    repo.gate(&success(&call, result)).passes();
    call
}

fn in_session(session: &str, call: &Value) -> Value {
    with(call, json!({"session_id": session}))
}

fn shown(repo: &Repo, id: &str) -> Value {
    repo.approvals(&format!("show {id} --json")).json()
}

fn outcomes(repo: &Repo) -> Vec<String> {
    let audit = repo.run(&["audit", "--json"]);
    assert_eq!(audit.code, 0, "{audit:?}");
    let rows = audit.json().as_array().unwrap().clone();
    rows.iter()
        .map(|row| row["outcome"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn an_error_in_a_result_is_no_payment() {
    let rejected = json!({"refund": {"id": "re_1", "status": "REJECTED"}});
    for (provider, result, state) in [
        ("stripe", lost_answer("stripe"), "unconfirmed"),
        ("paypal", lost_answer("paypal"), "unconfirmed"),
        ("paypal", json!({"error": {"message": "No"}}), "unconfirmed"),
        ("square", rejected, "failed"),
    ] {
        let repo = Repo::template(provider);
        repo.gate(&ask(provider, "P1", 800)).denies(
            "Refunds of more than $500.00 on one payment need a person, and $0.00 was refunded or asked for before. Tell the \
             customer that it is under review. (A person will decide request req-1. Do not retry until you are told their \
             decision.) Rule: payment-total",
        );
        repo.approvals("approve req-1");
        ends(&repo, &ask(provider, "P1", 800), result);
        assert_eq!(shown(&repo, "req-1")["state"], state);
        assert_eq!(
            (repo.needing_attention(), outcomes(&repo)),
            (vec!["req-1".into()], vec![state.into()])
        );
        assert_eq!(repo.approvals("settle req-1 --never-ran").code, 0);
        ends(&repo, &ask(provider, "P1", 800), paid_answer(provider));
        assert_eq!(shown(&repo, "req-1")["state"], "paid");
        assert_eq!(repo.needing_attention(), [""; 0]);
    }
}

#[test]
fn a_retry_after_a_lost_answer_is_held() {
    for provider in ["stripe", "paypal"] {
        let repo = Repo::template(provider);
        ends(&repo, &ask(provider, "P1", 40), lost_answer(provider));
        repo.gate(&ask(provider, "P1", 40))
            .denies_by("duplicate-refund");
        assert_eq!(repo.needing_attention(), ["pay-1"]);
        assert_eq!(
            shown(&repo, "pay-1")["attention"],
            "The call's result does not show that it has paid. Ask the provider whether it did, and settle it."
        );
        assert_eq!(
            repo.run(&["audit"]).stderr,
            "1 call has a result that does not show whether it paid. Run `hookgate audit --unconfirmed` for a list.\n"
        );
        repo.approvals("approve pay-1").fails("pay-1 has been let through already, and needs no decision. Settle it with how it ended.");
        repo.approvals("settle pay-1 --never-ran")
            .prints("Settled pay-1 as never run, and gave back its amount.\n");
        ends(&repo, &ask(provider, "P1", 40), paid_answer(provider));
        assert_eq!(outcomes(&repo), ["never_ran", "succeeded"]);
    }
}

#[test]
fn a_retry_with_the_same_key_passes_and_counts_once() {
    let repo = Repo::template("square");
    let key = |call: Value| call["tool_input"]["request"]["idempotency_key"].clone();
    let first = key(ends(
        &repo,
        &ask("square", "P1", 300),
        lost_answer("square"),
    ));
    let second = sent(&repo, &in_session("s2", &ask("square", "P1", 300)));
    repo.gate(&failure(&second, "timed out")).passes();
    let third = key(ends(
        &repo,
        &ask("square", "P1", 300),
        paid_answer("square"),
    ));
    assert_eq!([&key(second), &third], [&first; 2]);
    assert_eq!(outcomes(&repo), ["retried", "retried", "succeeded"]);
    assert_eq!(repo.needing_attention(), [""; 0]);
    assert_ne!(
        key(ends(
            &repo,
            &ask("square", "P1", 200),
            paid_answer("square")
        )),
        first
    );
    repo.gate(&ask("square", "P1", 1))
        .denies_by("payment-total");
    assert_eq!(repo.gate(&ask("square", "P1", 300)).code, 2);
}

#[test]
fn an_approved_call_is_retried_under_its_grant() {
    let repo = Repo::template("square");
    repo.gate(&ask("square", "P1", 800))
        .denies_by("payment-total");
    repo.approvals("approve req-1");
    ends(&repo, &ask("square", "P1", 800), lost_answer("square"));
    ends(&repo, &ask("square", "P1", 800), paid_answer("square"));
    assert_eq!(
        (shown(&repo, "req-1")["state"].clone(), repo.queue()),
        (json!("paid"), vec![])
    );
}

#[test]
fn a_retry_is_a_new_call_unless_the_key_was_seen_to_be_sent_within_the_hour() {
    let repo = Repo::template("square");
    let (killed, ignored) = (ask("square", "P1", 40), ask("square", "P2", 40));
    sent(&repo, &killed);
    sent(&repo, &ignored);
    repo.gate(&success(&ignored, lost_answer("square")))
        .passes();
    ends(&repo, &ask("square", "P3", 40), lost_answer("square"));
    repo.execute("UPDATE log SET at = at - 3660000 WHERE id > 3");
    for payment in ["P1", "P2", "P3"] {
        repo.gate(&ask("square", payment, 40))
            .denies_by("duplicate-refund");
    }
}

#[test]
fn less_is_held_after_more_was_held_rejected_or_lowered() {
    for (provider, field) in PROVIDERS.into_iter().zip([
        "amount=10000",
        "amount.value=100.00",
        "request.amount_money.amount=10000",
    ]) {
        for decision in [
            "show req-1",
            "reject req-1",
            &format!("approve req-1 --set {field}"),
        ] {
            let repo = Repo::template(provider);
            repo.gate(&ask(provider, "P1", 750))
                .denies_by("payment-total");
            assert_eq!(repo.approvals(decision).code, 0);
            repo.gate(&in_session("s2", &ask(provider, "P1", 500)))
                .denies_by("payment-total");
        }
    }
}

#[test]
fn only_a_plain_decline_is_given_back() {
    for (error, is_given_back) in [
        ("The card was declined.", true),
        ("Refund declined by the processor", true),
        ("unknown whether approved or declined", false),
        ("Declined: no, it timed out", false),
        ("The gateway neither approved nor declined it", false),
    ] {
        let (repo, call) = (Repo::template("refunds"), refund(400));
        repo.verify_and_look_up(400.0);
        repo.gate(&call).passes();
        repo.gate(&failure(&call, error)).passes();
        assert_eq!(repo.needing_attention(), ["pay-5"]);
        match is_given_back {
            true => repo.gate(&refund(400)).passes(),
            false => repo.gate(&refund(400)).denies(
                "Only $0.00 of this order is left to refund. Refund at most that, or use escalate_to_human. Rule: order-total",
            ),
        }
    }
}

#[test]
fn what_was_given_back_counts_again_when_a_person_finds_it_paid() {
    let repo = Repo::template("stripe");
    ends(
        &repo,
        &ask("stripe", "P1", 400),
        json!({"id": "re_1", "status": "failed"}),
    );
    repo.approvals("settle pay-1 --succeeded")
        .prints("Settled pay-1 as succeeded.\n");
    repo.gate(&ask("stripe", "P1", 101))
        .denies_by("payment-total");
}

#[test]
fn a_customer_who_returns_has_one_request_and_one_payment() {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(2000.0);
    repo.gate(&refund(750)).denies_by("refund-size");
    let again = || in_session("s2", &refund(750));
    repo.gate(&again()).denies_by("verify-first");
    for (tool, input, result) in [
        (
            "get_customer",
            json!({}),
            json!({"customer_id": "C-1", "verified": true}),
        ),
        (
            "lookup_order",
            json!({"order_id": "55107"}),
            order("C-1", 2000.0),
        ),
    ] {
        ends(
            &repo,
            &in_session("s2", &before(&format!("support/{tool}"), input)),
            result,
        );
    }
    assert!(repo.gate(&again()).stderr.contains("request req-1."));
    assert_eq!(repo.queue(), ["req-1"]);
    repo.approvals("approve req-1");
    repo.gate(&in_session("s3", &refund(750)))
        .denies_by("verify-first");
    let news = repo.gate(&in_session(
        "s2",
        &event("UserPromptSubmit", json!({"prompt": "Well?"})),
    ));
    assert!(news.stdout.contains("Make that call again now"));
    ends(&repo, &again(), json!({"refund_id": "R-1"}));
    let made = r#"sam approved request req-1 for process_refund {"amount":750,"customer_id":"C-1","order_id":"55107"}. That call has been made, and its outcome is: succeeded. Do not make it again."#;
    repo.prompt("Well?")
        .tells_claude("UserPromptSubmit", &format!("From hookgate:\n{made}"));
    repo.gate(&refund(750))
        .denies(&format!("({made}) Rule: refund-size"));
    assert_eq!(repo.queue(), [""; 0]);
}

#[test]
fn sessions_that_race_for_one_grant_pay_once() {
    let repo = Repo::template("stripe");
    repo.gate(&ask("stripe", "P1", 750))
        .denies_by("payment-total");
    repo.approvals("approve req-1");
    let tries = |session: u32| {
        repo.gate(&in_session(&session.to_string(), &ask("stripe", "P1", 750)))
            .code
    };
    let codes: Vec<i32> = std::thread::scope(|threads| {
        let running = Vec::from_iter((0..6).map(|session| threads.spawn(move || tries(session))));
        running
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(codes.iter().filter(|code| **code == 0).count(), 1);
}

#[test]
fn a_command_is_never_shared_between_sessions() {
    let repo = Repo::with(
        "[rules.deploy]\ncommand = 'deploy'\nrequire = 'false'\notherwise = 'approve'\nreason = 'Ask.'",
    );
    let deploy = || bash_event("deploy");
    repo.gate(&deploy()).denies_by("deploy");
    repo.approvals("approve req-1");
    assert!(
        repo.gate(&in_session("s2", &deploy()))
            .stderr
            .contains("req-2")
    );
}

#[test]
fn an_old_rejection_sends_a_new_session_to_a_person() {
    let repo = Repo::template("stripe");
    ends(&repo, &ask("stripe", "P1", 40), lost_answer("stripe"));
    repo.gate(&ask("stripe", "P1", 40))
        .denies_by("duplicate-refund");
    repo.approvals("reject req-1");
    repo.approvals("settle pay-1 --never-ran");
    let again = || in_session("s2", &ask("stripe", "P1", 40));
    assert!(
        repo.gate(&in_session("s3", &again()))
            .stderr
            .contains("sam rejected request req-1")
    );
    repo.execute("UPDATE steps SET at = at - 90000000");
    for _ in 0..2 {
        repo.gate(&again()).denies(
            "A person has refused this call before, so it needs one again. (A person will decide request req-2. Do not retry \
             until you are told their decision.) Rule: hookgate-refused",
        );
    }
    repo.approvals("approve req-2");
    repo.gate(&again()).passes();
}

#[test]
fn other_customers_void_no_grant_and_the_same_payment_does() {
    let repo = Repo::template("stripe");
    let pay = |payment: &str, dollars| {
        ends(
            &repo,
            &ask("stripe", payment, dollars),
            paid_answer("stripe"),
        )
    };
    (0..10).for_each(|number| drop(pay(&format!("day{number}"), 499)));
    for payment in ["A", "B", "C", "D", "E"] {
        repo.gate(&ask("stripe", payment, 100))
            .denies_by("daily-total");
    }
    repo.gate(&ask("stripe", "F", 750))
        .denies_by("payment-total");
    repo.gate(&ask("stripe", "F", 20))
        .denies_by("payment-total");
    repo.queue()
        .iter()
        .for_each(|id| drop(repo.approvals(&format!("approve {id}"))));
    pay("other", 10);
    ["A", "B", "C", "D", "E"]
        .into_iter()
        .for_each(|payment| drop(pay(payment, 100)));
    pay("F", 20);
    assert!(
        repo.gate(&ask("stripe", "F", 750))
            .stderr
            .contains("More is at stake than when req-6 was approved.")
    );
}

#[test]
fn a_held_call_that_runs_anyway_is_counted_and_its_request_closed() {
    let (repo, call) = (Repo::template("stripe"), ask("stripe", "P1", 750));
    let reason = repo.gate(&call).stderr;
    let reported = ask("stripe", "P1", 750);
    repo.gate(&reported);
    repo.gate(&failure(&reported, &reason)).passes();
    assert_eq!(repo.queue(), ["req-1"]);
    repo.gate(&success(&call, paid_answer("stripe"))).passes();
    repo.approvals("approve req-1")
        .fails("req-1 is closed (replaced), and needs no decision.");
    assert!(
        repo.gate(&ask("stripe", "P1", 1))
            .stderr
            .contains("and $750.00 was refunded or asked for before")
    );
    assert_eq!(repo.run(&["audit"]).code, 1);
}

#[test]
fn a_rejection_outlives_the_log_without_the_customers_details() {
    let repo = Repo::template("stripe");
    let fraud = || {
        let (tool, input) = tool_and_input("stripe", "P1", 750);
        before(&tool, with(&input, json!({"reason": "Dana's tent"})))
    };
    repo.gate(&fraud()).denies_by("payment-total");
    repo.decide("reject", "req-1", "Dana has lied");
    repo.set_policy(&(repo.read(".claude/hookgate.toml") + "[log]\nkeep = '1m'"));
    repo.advance_clock(61);
    repo.run(&["log", "--json"]).prints("[]\n");
    assert!(!shown(&repo, "req-1").to_string().contains("Dana"));
    assert_eq!(repo.run(&["audit"]).code, 0);
    assert!(
        repo.gate(&fraud())
            .stderr
            .contains("sam rejected request req-1 for create_refund. Do not retry it.")
    );
    repo.gate(&in_session("s2", &ask("stripe", "P1", 500)))
        .denies_by("payment-total");
}

#[test]
fn two_packs_each_judge_their_own_refunds() {
    let repo = Repo::with(
        "extends = ['hookgate:stripe', 'hookgate:paypal']\n[let]\npaypal_payment_max = \"{'USD': 50}\"",
    );
    assert_eq!(repo.run(&["check"]).code, 0);
    repo.gate(&ask("stripe", "P1", 500)).passes();
    repo.gate(&ask("paypal", "P1", 50)).passes();
    repo.gate(&ask("stripe", "P2", 501))
        .denies_by("payment-total");
    repo.gate(&ask("paypal", "P2", 51))
        .denies_by("paypal:payment-total");
}

/// The example in the manual.
fn with_two_approvers() -> Repo {
    let manual = read_source("docs/requests.md");
    let example = manual
        .split("```toml\n")
        .find(|part| part.contains("count = 2"))
        .unwrap();
    Repo::with(example.split("```").next().unwrap())
}

#[test]
fn one_person_is_one_approver_and_a_revoked_token_is_none() {
    let repo = with_two_approvers();
    let tokens = |words: &[&str]| {
        repo.feed(
            repo.program(env!("CARGO_BIN_EXE_hookgate-inbox"))
                .arg("token")
                .args(words),
            b"",
        )
    };
    let approve_as = |name: &str| {
        let added = tokens(&["add", name, "--role", "finance"]).stdout;
        let mut command = repo.command(&["approvals", "approve", "req-1"]);
        repo.feed(
            command.env("HOOKGATE_TOKEN", added.lines().last().unwrap()),
            b"",
        )
    };
    repo.gate(&refund(1999)).passes();
    repo.gate(&refund(1901)).denies_by("large-refund");
    assert_eq!(approve_as("Fiona Park").code, 0);
    for name in ["Fiona Park ", "fiona  park", "Fióna Park"] {
        assert!(
            approve_as(name)
                .stderr
                .contains("has approved req-1 already")
        );
    }
    assert_eq!(tokens(&["list"]).stdout.lines().count(), 1);
    assert!(approve_as("Noor").stdout.starts_with("Approved req-1."));
    tokens(&["revoke", "Fiona Park"])
        .prints("Revoked the token of Fiona Park.\nTheir approval of req-1 no longer counts.\n");
    assert!(
        repo.gate(&refund(1901))
            .stderr
            .contains("A person will decide request req-1.")
    );
    assert!(approve_as("Sam").stdout.starts_with("Approved req-1."));
    repo.gate(&refund(1901)).passes();
}

#[test]
fn the_providers_list_is_read_with_its_currency_status_and_type() {
    let repo = Repo::template("stripe");
    for (payment, dollars) in [("pi_1", 40), ("pi_2", 25), ("pi_2", 5)] {
        ends(
            &repo,
            &ask("stripe", payment, dollars),
            paid_answer("stripe"),
        );
    }
    let compare = |file: &str, flags: &str| {
        repo.write("list.csv", file.replace('|', "\n"));
        let words = format!("audit --json --against list.csv --id source {flags}");
        let output = repo.run(&Vec::from_iter(words.split_whitespace()));
        let differences = output.json().as_array().unwrap().clone();
        let problems = Vec::from_iter(
            differences
                .iter()
                .map(|row| row["problem"].as_str().unwrap()),
        )
        .join(" ");
        assert_eq!(output.code, i32::from(!problems.is_empty()));
        problems
    };
    let rest = "|pi_2,-25.00,usd,succeeded,refund|pi_2,-5.00,usd,succeeded,refund";
    for (header, first, flags, problems) in [
        ("Currency,Status,Type", "usd,succeeded,refund", "", ""),
        (
            "Currency,Status,Type",
            "eur,succeeded,refund",
            "",
            "other_currency",
        ),
        ("Currency,Status,Type", "usd,Failed,refund", "", "failed"),
        (
            "Currency,Status,Type",
            "usd,succeeded,refund|pi_1,-40.00,usd,failed,refund",
            "",
            "",
        ),
        (
            "Currency,Status,Type",
            "usd,Completed,Payment Refund|pi_9,99.00,usd,succeeded,charge|po_1,,usd,paid,payout",
            "",
            "",
        ),
        (
            "Money,How,What",
            "eur,succeeded,refund",
            "--currency money",
            "other_currency",
        ),
        (
            "Money,How,What",
            "usd,succeeded,refund|pi_9,99.00,usd,succeeded,charge",
            "",
            "no_decision",
        ),
        (
            "Money,How,What",
            "usd,succeeded,Refund|pi_9,99.00,usd,succeeded,charge",
            "--where what=refund",
            "",
        ),
    ] {
        let file = format!("Source,Amount,{header}|pi_1,-40.00,{first}{rest}");
        assert_eq!(
            compare(&file, &format!("--amount amount {flags}")),
            problems,
            "{file}"
        );
    }
    let charges = "Source,Amount,Amount Refunded|pi_1,90.00,40.00|pi_3,12.00,0.00|pi_2,30.00,";
    assert_eq!(
        compare(&format!("{charges}30.00"), "--amount amount_refunded"),
        ""
    );
    assert_eq!(
        compare(&format!("{charges}25.00"), "--amount amount_refunded"),
        "no_payment"
    );
}

#[test]
fn notify_gets_a_sentence_and_a_link() {
    let repo = Repo::template("stripe");
    let approvals =
        "[approvals]\nnotify = 'cat > new && mv new seen'\ninbox = 'https://inbox.example.com/'";
    repo.set_policy(&(repo.read(".claude/hookgate.toml") + approvals));
    repo.gate(&ask("stripe", "pi_1", 750))
        .denies_by("payment-total");
    let seen: Value = repo.awaited("seen").parse().unwrap();
    assert_eq!(seen["link"], "https://inbox.example.com/requests/req-1");
    assert_eq!(
        seen["sentence"],
        "Refund $750.00 (amount: 75000, payment_intent: pi_1) waits for a decision as req-1. It would take what was refunded or \
         asked for on this payment past the most that Claude may give alone."
    );
}

#[test]
fn an_unreadable_failure_is_not_called_a_success() {
    let repo = Repo::template("refunds");
    let event = json!({"event": "after", "session": "s", "id": "1", "tool": "support/process_refund", "input": "{}", "error": "declined"});
    let answer = repo
        .feed(
            &mut repo.command(&["gate", "--agent", "plain"]),
            &repo.wire(&event),
        )
        .json();
    let reason = "hookgate could not record this result because the event is unreadable: its `input` is not an object. \
                  The hook must get one plain harness event as JSON on stdin.";
    assert_eq!(answer, json!({"verdict": "warn", "reason": reason}));
}

#[test]
fn a_plain_harness_always_gets_one_object() {
    let repo = Repo::template("stripe");
    let send = |text: &str| {
        let output = repo.feed(
            &mut repo.command(&["gate", "--agent", "plain"]),
            text.as_bytes(),
        );
        (output.code, output.json())
    };
    assert_eq!(
        send(r#"{"event": "stop", "session": "s1"}"#),
        (0, json!({"verdict": "pass"}))
    );
    let (tool, input) = tool_and_input("stripe", "P1", 750);
    let (code, held) = send(
        &json!({"input": input, "tool": tool, "id": "c1", "session": "s1", "event": "before"})
            .to_string(),
    );
    assert_eq!(
        (code, &held["verdict"], &held["rule"], &held["request"]),
        (
            2,
            &json!("approve"),
            &json!("payment-total"),
            &json!("req-1")
        )
    );
    for (text, cause) in [
        ("", "EOF while parsing a value at line 1 column 0"),
        (
            r#"{"event": "befor", "session": "s1"}"#,
            "its `event` is none of before, after, prompt and stop",
        ),
        (
            r#"{"event": "before", "session": "s1", "tool": "a/b", "input": {}}"#,
            "it has no `id` as text",
        ),
    ] {
        let reason = format!(
            "hookgate blocked this call because the event is unreadable: {cause}. The hook must get one plain harness event as JSON on stdin."
        );
        assert_eq!(
            send(text),
            (2, json!({"verdict": "deny", "reason": reason}))
        );
    }
}
