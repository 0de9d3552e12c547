use crate::support::*;

const NEEDS: &str = "[rules.first]\ntool = 'pay'\nneeds = 'order'\nreason = 'Look it up.'\n[facts.order]\ntool = 'find'\n";

fn pay(repo: &Repo, id: Value) -> Output {
    repo.call("shop/pay", json!({"id": id}))
}

#[test]
fn the_call_that_started_last_decides() {
    let repo = Repo::with(NEEDS);
    let (first, second) = (
        before("shop/find", json!({})),
        before("shop/find", json!({})),
    );
    for event in [
        &first,
        &second,
        &failure(&second, "no"),
        &success(&first, json!({})),
        &first,
    ] {
        repo.gate(event).passes();
    }
    pay(&repo, json!(1)).denies("Look it up. Rule: first");
}

#[test]
fn a_list_earns_one_fact_for_each_record() {
    let repo = Repo::with(&format!(
        "{NEEDS}key = 'input.id'\neach = 'result.orders'\neach_key = 'item.id'\nwhen = 'item.open'"
    ));
    repo.complete(
        "shop/find",
        json!({}),
        json!({"orders": [{"id": 1, "open": true}, {"id": 2, "open": false}, {}]}),
    );
    pay(&repo, json!("1")).passes();
    pay(&repo, json!(2)).denies_by("first");
    repo.complete(
        "shop/find",
        json!({}),
        json!({"orders": [{"id": 3, "open": true}]}),
    );
    pay(&repo, json!(1)).denies_by("first");
    pay(&repo, json!(3)).passes();
}

#[test]
fn keep_on_failure_and_value() {
    let rule = "[rules.cheap]\ntool = 'pay'\nrequire = 'order < 10'\nreason = 'It costs {order}.'";
    let repo = Repo::with(&format!(
        "{NEEDS}keep_on_failure = true\nvalue = 'result.total'\n{rule}"
    ));
    repo.complete("shop/find", json!({}), json!({"total": 12.5}));
    let lost = before("shop/find", json!({}));
    repo.gate(&lost).passes();
    repo.gate(&failure(&lost, "down")).passes();
    pay(&repo, json!(1)).denies("It costs 12.5. Rule: cheap");
}

#[test]
fn a_call_that_when_rules_out_withdraws_nothing() {
    let repo = Repo::with(&format!(
        "{NEEDS}when = \"input.kind == 'order' && result.found\""
    ));
    repo.complete(
        "shop/find",
        json!({"kind": "order"}),
        json!({"found": true}),
    );
    repo.complete("shop/find", json!({"kind": "stock"}), json!({}));
    pay(&repo, json!(1)).passes();
}

#[test]
fn a_denied_call_neither_withdraws_nor_earns() {
    let repo = Repo::with(&format!(
        "{NEEDS}key = 'input.id'\n[rules.no]\nwhen = 'has(input.bad)'\nreason = 'No.'"
    ));
    repo.complete("shop/find", json!({"id": 1}), json!({}));
    for id in [1, 2] {
        let call = before("shop/find", json!({"id": id, "bad": true}));
        repo.gate(&call).denies("No. Rule: no");
        repo.gate(&success(&call, json!({}))).passes();
    }
    pay(&repo, json!(1)).passes();
    pay(&repo, json!(2)).denies_by("first");
}

#[test]
fn a_call_that_uses_up_its_own_fact_can_be_delivered_twice() {
    let repo = Repo::with(&NEEDS.replace("'find'", "['find', 'pay']"));
    repo.complete("shop/find", json!({}), json!({}));
    let call = before("shop/pay", json!({}));
    repo.gate(&call).passes();
    repo.gate(&call).passes();
    pay(&repo, json!(1)).denies_by("first");
}

#[test]
fn the_session_lists_its_facts_and_calls() {
    let repo = Repo::with(&format!(
        "{NEEDS}[rules.show]\ntool = 'show'\nreason = '{{session.facts}} {{session.calls}}'"
    ));
    pay(&repo, json!(1)).denies_by("first");
    repo.call("shop/other", json!({})).passes();
    repo.complete("shop/find", json!({}), json!({}));
    let calls = r#"[{"n":1,"ok":false,"stopped_by":"first","tool":"pay"},{"n":2,"ok":true,"stopped_by":"","tool":"find"}]"#;
    repo.call("shop/show", json!({}))
        .denies(&format!("[\"order\"] {calls} Rule: show"));
}

#[test]
fn values_in_a_reason_stay_text() {
    let repo = Repo::with("[rules.no]\nreason = '{{{input.a}}} {input.missing} {tool}'");
    repo.call("shop/x", json!({"a": "{tool}\n\u{1b}[2J"}))
        .denies("{{tool}  [2J} ? x Rule: no");
    repo.call("shop/x", json!({"a": "é".repeat(5000)}))
        .denies(&format!("{{{}…}} ? x Rule: no", "é".repeat(200)));
}

#[test]
fn a_rule_that_cannot_be_evaluated_denies_unless_it_only_warns() {
    let rule = "[rules.r]\nrequire = 'input.n > 1'\nreason = 'Send n.'\notherwise = ";
    let reason = "Line 3 of hookgate.toml could not be evaluated: `n` is missing. So the rule counts as broken. Its words are: Send n. Rule: r";
    Repo::with(&format!("{rule}'ask'"))
        .call("shop/x", json!({}))
        .denies(reason);
    Repo::with(&format!("{rule}'warn'"))
        .call("shop/x", json!({}))
        .tells_claude("PreToolUse", reason);
}

#[test]
fn tools_are_chosen_by_name_server_or_wildcard() {
    for (pattern, chosen, other) in [
        ("Write", "Write", "TodoWrite"),
        ("pay", "mcp__a__b__pay", "mcp__a__repay"),
        (
            "shop/pay",
            "mcp__plugin_acme_shop__pay",
            "mcp__my_shop__pay",
        ),
        ("my.shop/*", "mcp__my_shop__pay", "mcp__shop__pay"),
        ("mcp__shop__*", "mcp__shop__pay", "mcp__shop2__pay"),
        ("*refund*", "mcp__shop__create_refund", "mcp__refunds__list"),
    ] {
        let repo = Repo::with(&format!("[rules.no]\ntool = '{pattern}'\nreason = 'No.'"));
        repo.call(chosen, json!({"file_path": "a"}))
            .denies("No. Rule: no");
        repo.call(other, json!({})).passes();
    }
}

#[test]
fn a_fact_that_could_never_be_earned_is_reported() {
    Repo::with(&format!("{NEEDS}when = 'result.'")).call("shop/find", json!({})).denies(
        "hookgate blocked this call because the policy is broken. /repo/.claude/hookgate.toml:8: invalid expression: \
         expected identifier after '.'. Run `hookgate check`.",
    );
}

#[test]
fn a_notice_that_a_call_went_to_the_background_earns_nothing() {
    let repo = Repo::with(
        "[facts.found]\ntool = 'look_up'\n[rules.first]\ntool = 'pay'\nneeds = 'found'\nreason = 'No.'",
    );
    let notice = "MCP tool \"a/look_up\" is still running after 1s. It was moved to the background as task k1 and keeps running";
    let call = success(&before("a/look_up", json!({})), json!({}));
    repo.gate(&with(
        &call,
        json!({"tool_response": [{"type": "text", "text": notice}]}),
    ))
    .passes();
    repo.call("a/pay", json!({})).denies_by("first");
    repo.complete("a/look_up", json!({}), json!({}));
    repo.call("a/pay", json!({})).passes();
}

#[test]
fn a_prompt_earns_a_fact_until_the_next_that_the_user_types() {
    let repo = Repo::with(
        "[facts.yes]\non = 'prompt'\nwhen = \"prompt.contains('yes')\"\n[rules.first]\ntool = 'pay'\nneeds = 'yes'\nreason = 'Ask.'
        [paths.a]\nmatch = '/a'\ndeny = 'read'\nreason = 'No.'",
    );
    let reports = ["task-notification", "agent-message", "teammate-message"];
    let report =
        |words: &str| reports.map(|tag| repo.prompt(&format!("<{tag}>{words}</{tag}>")).passes());
    report("yes");
    repo.complete("shop/find", json!({}), json!({}));
    pay(&repo, json!(1)).denies_by("first");
    repo.prompt("yes, card 4242").passes();
    report("no");
    repo.complete("shop/pay", json!({}), json!({}));
    pay(&repo, json!(1)).passes();
    let elsewhere = with(&before("shop/pay", json!({})), json!({"session_id": "s2"}));
    repo.gate(&elsewhere).denies_by("first");
    assert!(!repo.run(&["log", "--json"]).stdout.contains("card"));
    repo.prompt("wait").passes();
    pay(&repo, json!(1)).denies_by("first");
    repo.write("a", "");
    repo.prompt("yes").passes();
    assert_eq!(repo.prompt("yes, if @a says so").code, 2);
    pay(&repo, json!(1)).denies_by("first");
}

#[test]
fn a_prompt_can_name_records_which_calls_then_use_up() {
    let repo = Repo::with(&NEEDS.replace(
        "tool = 'find'",
        "on = 'prompt'\neach = \"prompt.split(' ')\"\neach_key = 'item'\nkey = 'input.id'\nwithdrawn_by = 'pay'",
    ));
    assert_eq!(repo.run(&["check"]).code, 0);
    repo.prompt("1 2 3").passes();
    let first = before("shop/pay", json!({"id": 1}));
    repo.gate(&first).passes();
    repo.gate(&first).passes();
    pay(&repo, json!(1)).denies_by("first");
    pay(&repo, json!(2)).passes();
    repo.prompt("1").passes();
    repo.gate(&success(&first, json!({}))).passes();
    pay(&repo, json!(3)).denies_by("first");
    pay(&repo, json!(1)).passes();
}

#[test]
fn check_knows_what_a_fact_from_a_prompt_can_read() {
    for (keys, message) in [
        (
            "on = 'prompt'\ntool = 'pay'",
            "a fact from a prompt has no `tool`",
        ),
        (
            "on = 'prompt'\nwhen = 'result.ok'",
            "`result` has no value here",
        ),
        (
            "on = 'prompt'\nkey = 'input.id'",
            "`input` has no value here",
        ),
        ("tool = 'a'\nfixed = 'prompt'", "`prompt` has no value here"),
        (
            "tool = 'a'\nwithdrawn_by = 'Wrte'",
            "`Wrte` is unlikely to be a tool",
        ),
    ] {
        let checked = Repo::with(&format!("[facts.yes]\n{keys}")).run(&["check"]);
        assert!(format!("{checked:?}").contains(message), "{checked:?}");
    }
}

#[test]
fn a_call_that_is_let_through_withdraws_what_it_may_change() {
    let repo = Repo::with(&format!(
        "{NEEDS}key = 'input.id'\nkeep_on_failure = true\nwithdrawn_by = 'edit'\n[rules.no]\nwhen = 'has(input.bad)'\nreason = 'No.'"
    ));
    let find = |id: u32| repo.complete("shop/find", json!({"id": id}), json!({}));
    find(1);
    repo.call("shop/edit", json!({"id": 1, "bad": true}))
        .denies_by("no");
    pay(&repo, json!(1)).passes();

    // Neither a look-up that started before the change, nor one during it, is fresh.
    let (early, edit) = (
        before("shop/find", json!({"id": 1})),
        before("shop/edit", json!({"id": 1})),
    );
    for event in [&early, &edit, &success(&early, json!({}))] {
        repo.gate(event).passes();
    }
    pay(&repo, json!(1)).denies_by("first");
    find(1);
    repo.gate(&success(&edit, json!({}))).passes();
    pay(&repo, json!(1)).denies_by("first");

    find(2);
    repo.call("shop/edit", json!({"all": true})).passes();
    pay(&repo, json!(2)).denies_by("first");
}

#[test]
fn a_call_can_earn_anew_what_it_withdraws() {
    let repo = Repo::with(&format!(
        "{}withdrawn_by = 'edit'",
        NEEDS.replace("'find'", "['find', 'edit']")
    ));
    repo.complete("shop/edit", json!({}), json!({}));
    pay(&repo, json!(1)).passes();
}

#[test]
fn a_conversation_serves_its_first_customer_only() {
    let repo = Repo::template("refunds");
    let verify = |session: &str, result: Value| {
        let call = with(
            &before("support/get_customer", result.clone()),
            json!({"session_id": session}),
        );
        repo.gate(&call).passes();
        repo.gate(&success(&call, result))
    };
    let second = json!({"customer_id": "C-2", "verified": true});
    verify("s1", json!({"customer_id": "C-2", "verified": false})).passes();
    verify("s1", json!({"verified": true})).passes();
    repo.verify_and_look_up(90.0);
    verify("s1", second.clone()).tells_claude(
        "PostToolUse",
        "From hookgate:\nThe fact `customer` was not earned, because `result.customer_id` differs from its first value \
         in this session. Go back to the first, or tell the user that another needs a new conversation.",
    );
    repo.call("support/lookup_order", json!({"order_id": "61002"}))
        .denies_by("verify-first");
    verify("s2", second).passes();
    repo.verify_and_look_up(90.0);
    repo.gate(&refund(20)).passes();
}

#[test]
fn fixed_holds_across_the_records_of_a_list() {
    let repo = Repo::with(&format!(
        "{NEEDS}key = 'input.id'\neach = 'result'\neach_key = 'item.id'\nfixed = 'item.owner'"
    ));
    let orders =
        json!([{"id": 1}, {"id": 2, "owner": 7}, {"id": 3, "owner": 8}, {"id": 4, "owner": "7"}]);
    repo.gate(&success(&before("shop/find", json!({})), orders));
    assert_eq!(
        [1, 2, 3, 4].map(|id| pay(&repo, json!(id)).code),
        [2, 0, 2, 0]
    );
}

#[test]
fn long_ids_keep_every_digit() {
    let repo = Repo::with(&format!(
        "{NEEDS}key = 'input.id'\neach = 'result'\neach_key = 'item.id'
        [rules.same]\ntool = 'pay'\nrequire = 'order.id != order.next && string(order.id) == input.id'\nreason = 'No.'"
    ));
    for id in [
        (1_i128 << 53) - 1,
        1 << 53,
        -(1 << 53) - 1,
        1 << 63,
        1 << 64,
        1 << 100,
    ] {
        let listed = format!(r#"[{{"id": {id}, "next": {}}}]"#, id + 1);
        repo.complete("shop/find", json!({}), listed.into());
        pay(&repo, json!((id + 1).to_string())).denies_by("first");
        pay(&repo, json!(id.to_string())).passes();
    }
}
