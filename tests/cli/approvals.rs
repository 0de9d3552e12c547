use crate::support::*;

const POLICY: &str = "[limits.total]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 500\nwithin = '24h'
otherwise = 'approve'\nreason = 'Too much.'\n[rules.closed]\ntool = 'process_refund'\nrequire = '!(\"closed\" in session.facts)'
reason = 'Closed.'\n[facts.closed]\ntool = 'close'\n";
const CALL: &str = r#"process_refund {"amount":750,"customer_id":"C-1","order_id":"55107"}"#;

fn held(before: &str, id: u32) -> String {
    format!(
        "Too much. ({before}A person will decide request req-{id}. Do not retry until you are told their decision.) Rule: total"
    )
}

fn approved(extra: &str) -> Repo {
    let repo = Repo::with(&format!("{POLICY}{extra}"));
    repo.gate(&refund(750)).denies(&held("", 1));
    repo.gate(&refund(750)).denies(&held("", 1));
    assert_eq!(repo.queue(), ["req-1"]);
    repo.decide("approve", "req-1", "Fine")
        .prints("Approved req-1. Claude is told at the next prompt, or when you resume the session:\n  cd /repo && claude --resume s1\n");
    repo
}

#[test]
fn a_grant_is_for_one_input_and_context_and_works_once() {
    let repo = approved("");
    let news = format!(
        "From hookgate:\nsam approved request req-1 for {CALL}. Make that call again now, once, with exactly the same input. Their note: \"Fine\""
    );
    repo.prompt("Go on").tells_claude("UserPromptSubmit", &news);
    repo.prompt("Go on").passes();
    repo.gate(&event("SessionStart", json!({"source": "compact"})))
        .tells_claude("SessionStart", &news);
    repo.gate(&refund(751)).denies(&held("", 2));
    let elsewhere = repo.wire(&with(&refund(750), json!({"session_id": "s2"})));
    repo.feed(
        repo.command(&["gate"])
            .env("HOOKGATE_CONTEXT", r#"{"ticket": 2}"#),
        &elsewhere,
    )
    .denies(&held("", 3));
    let passed = std::thread::scope(|threads| {
        let running: Vec<_> = (0..8)
            .map(|_| threads.spawn(|| repo.gate(&refund(750)).code))
            .collect();
        running
            .into_iter()
            .filter_map(|thread| thread.join().ok())
            .filter(|code| *code == 0)
            .count()
    });
    assert_eq!(passed, 1);
    repo.gate(&refund(1)).denies(&held("", 5));
    repo.decide("reject", "req-1", "")
        .fails("req-1 was already approved by sam. Nothing changed.");
    repo.decide("approve", "req-99", "")
        .fails("there is no request req-99. Run `hookgate approvals list` to see the open ones.");
}

#[test]
fn a_grant_waives_only_what_the_person_saw() {
    let repo = approved("");
    repo.gate(&refund(10)).passes();
    repo.gate(&refund(750))
        .denies(&held("More is at stake than when req-1 was approved. ", 2));
    assert_eq!(repo.decide("approve", "2", "").code, 0);
    repo.complete("shop/close", json!({}), json!({}));
    repo.gate(&refund(750)).denies("Closed. Rule: closed");
    repo.gate(&refund(900)).denies("Closed. Rule: closed");
    assert_eq!(repo.queue(), [""; 0]);
}

#[test]
fn a_grant_expires() {
    let repo = approved("[approvals]\nexpires = '1m'");
    repo.advance_clock(61);
    repo.gate(&refund(750))
        .denies(&held("The approval of req-1 has expired. ", 2));
}

#[test]
fn a_rejected_call_stays_denied_with_the_note() {
    let repo = Repo::with(POLICY);
    repo.gate(&refund(750)).denies(&held("", 1));
    assert_eq!(repo.decide("reject", "req-1", "Worn, not faulty").code, 0);
    repo.gate(&refund(750))
        .denies(&format!("Too much. (sam rejected request req-1 for {CALL}. Do not retry it. Their note: \"Worn, not faulty\") Rule: total"));
    assert_eq!(repo.queue(), [""; 0]);
}

#[test]
fn claude_cannot_decide() {
    let repo = Repo::with(POLICY);
    repo.gate(&refund(750)).denies(&held("", 1));
    for command in [
        "hookgate approvals approve req-1",
        "env -u CLAUDECODE ./hg approvals --json reject 1",
        "sh -c 'hookgate approvals $X 1'",
        "hookgate-inbox &",
    ] {
        let words = "Only a person may decide a request. Tell the user its id, and go on with what does not depend on it.";
        bash(&repo, command).denies(&format!("{words} Rule: hookgate-approvals"));
    }
    bash(
        &repo,
        "hookgate approvals list; echo hookgate approvals approve req-1",
    )
    .passes();
    repo.feed(repo.command(&["approvals", "approve", "req-1"]).env("CLAUDECODE", "1"), b"")
        .fails("only a person may decide requests, and this is running under Claude Code. Use your own terminal.");
    assert_eq!(repo.queue(), ["req-1"]);
}

#[test]
fn notify_gets_each_new_request_and_is_not_waited_for() {
    let repo = Repo::with(&format!(
        "{POLICY}[approvals]\nnotify = 'while [ -d .claude ] && [ ! -e go ]; do sleep 0.1; done; cat >> seen; exit 1'"
    ));
    repo.gate(&refund(750)).denies(&held("", 1));
    repo.gate(&refund(750)).denies(&held("", 1));
    repo.write("go", "");
    let request: Value = repo.awaited("seen").parse().unwrap();
    assert_eq!(
        (&request["id"], &request["input"]["amount"]),
        (&json!("req-1"), &json!(750))
    );
    repo.set_policy(&format!(
        "{POLICY}[approvals]\nnotify = ['no-such-program', 'x']"
    ));
    repo.gate(&refund(800)).denies(&held("", 2));
}

#[test]
fn show_is_a_handoff_that_stands_alone() {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(900.0);
    repo.gate(&refund(800)).denies_by("refund-size");
    assert_eq!(repo.decide("reject", "req-1", "Too\u{1b}[2J high").code, 0);
    repo.gate(&refund(750)).denies_by("refund-size");
    repo.complete(
        "support/escalate_to_human",
        handoff(),
        json!({"ticket_id": "T-1"}),
    );
    let shown = timeless(&repo.run(&["approvals", "show", "req-2"]).stdout);
    for part in [
        &format!("req-2 (open): {CALL}\n"),
        "\nWhy it needs you\n  refund-size: Refunds over $500 need a human.",
        "\n  customer-day: $750.00 on top of $0.00, against a limit of $500.00\n",
        "\nWhat was verified\n  customer: customer_id: C-1, verified: true\n  from get_customer {\"email\":\"dana@example.com\"} at TIME\n  order 55107: ",
        "\nClaude's summary\n  actions_taken: <b>told</b>\n",
        "-> held as req-2 by refund-size\n",
        "-> succeeded: ticket_id: T-1\n",
        "rejected by sam on TIME: Too [2J high\n",
    ] {
        assert!(
            shown.replace("    from", "  from").contains(part),
            "{part} is not in\n{shown}"
        );
    }
}

#[test]
fn of_two_decisions_at_once_one_stands_and_is_announced() {
    let repo = Repo::with(&format!(
        "{POLICY}[approvals]\non_decision = 'cat >> decided'"
    ));
    repo.gate(&refund(750)).denies(&held("", 1));
    let repo = &repo;
    let codes = std::thread::scope(|threads| {
        ["approve", "reject"]
            .map(|action| threads.spawn(move || repo.decide(action, "req-1", "").code))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(codes[0] + codes[1], 1);
    let decision: Value = repo.awaited("decided").parse().unwrap();
    assert_eq!(
        (&decision["session"], &decision["decision"]["verdict"]),
        (
            &json!("s1"),
            &json!(if codes[0] == 0 {
                "approved"
            } else {
                "rejected"
            })
        )
    );
}

#[test]
fn each_request_shows_the_escalation_that_is_about_it() {
    let repo = Repo::with(&format!(
        "{POLICY}[facts.handoff]\ntool = 'escalate_to_human'"
    ));
    let hold = |order: &str| {
        repo.call(
            "support/process_refund",
            json!({"order_id": order, "amount": 750}),
        )
        .denies_by("total")
    };
    let escalate = |issue: &str| {
        repo.complete(
            "support/escalate_to_human",
            json!({"issue": issue}),
            json!({}),
        )
    };
    let shown = |id: &str| {
        repo.run(&["approvals", "show", id, "--json"]).json()["summary"]["issue"].clone()
    };
    hold("A-1");
    escalate("a tent");
    escalate("a torn tent");
    hold("A-2");
    hold("A-3");
    assert_eq!(shown("req-2"), Value::Null);
    escalate("A-2 leaks");
    escalate("A-3 is late");
    assert_eq!(
        ["req-1", "req-2", "req-3"].map(shown),
        ["a torn tent", "A-2 leaks", "A-3 is late"]
    );
}

#[test]
fn a_total_is_todays_until_the_call_can_no_longer_run() {
    let repo = Repo::with(POLICY);
    repo.gate(&refund(400)).passes();
    repo.gate(&refund(200)).denies_by("total");
    repo.gate(&refund(50)).passes();
    let shows = |words: &str| repo.approvals("show req-1").stdout.contains(words);
    assert!(shows(
        "Amounts now\n  total: 200 on top of 450, against a limit of 500\n"
    ));
    repo.approvals("reject req-1");
    assert!(shows(
        "Amounts at the time of the call\n  total: 200 on top of 400, against a limit of 500\n"
    ));
}

#[test]
fn a_grant_for_a_command_is_for_its_folder_whatever_the_description() {
    let repo =
        Repo::with("[rules.ship]\ncommand = 'make deploy'\notherwise = 'approve'\nreason = 'Ask.'");
    repo.sh("mkdir staging production");
    let deploy = |folder: &str, more: Value| {
        let call = before("Bash", with(&json!({"command": "make deploy"}), more));
        repo.gate(&with(&call, json!({"cwd": format!("/repo/{folder}")})))
    };
    deploy("staging", json!({})).denies_by("ship");
    deploy("staging", json!({"description": "Again"})).denies_by("ship");
    assert_eq!(repo.queue(), ["req-1"]);
    assert!(
        repo.run(&["approvals", "show", "req-1"])
            .stdout
            .contains("\n  working folder: /repo/staging\n")
    );
    assert_eq!(repo.decide("approve", "req-1", "").code, 0);
    repo.prompt("Go on").tells_claude(
        "UserPromptSubmit",
        "From hookgate:\nsam approved request req-1 for Bash {\"command\":\"make deploy\"} in the working folder /repo/staging. \
         Make that call again now, once, with exactly the same input.",
    );
    deploy("production", json!({})).denies_by("ship");
    deploy("staging", json!({"dangerouslyDisableSandbox": true})).denies_by("ship");
    deploy(
        "staging",
        json!({"description": "As approved", "timeout": 9000}),
    )
    .passes();
    assert_eq!(repo.decide("reject", "req-2", "").code, 0);
    let reworded = deploy("production", json!({"description": "Please"}));
    assert!(
        reworded.stderr.contains("sam rejected request req-2"),
        "{reworded:?}"
    );
}

#[test]
fn a_grant_for_an_mcp_call_is_for_its_description_whatever_the_folder() {
    let repo = approved("");
    let input = with(
        &refund(750)["tool_input"],
        json!({"description": "Sent to the bank"}),
    );
    repo.call("support/process_refund", input)
        .denies(&held("", 2));
    repo.gate(&with(&refund(750), json!({"cwd": "/repo/.claude"})))
        .passes();
}
