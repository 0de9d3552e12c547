use crate::support::*;

fn showing(expression: &str) -> Repo {
    Repo::with(&format!("[rules.r]\nreason = \"{{{expression}}}\""))
}

#[test]
fn an_entry_that_mentions_command_is_judged_for_each_run() {
    let repo = Repo::with(
        "[rules.r]\nwhen = \"'prod' in command.args\"\nreason = '{command.program} in {command.cwd}'
        [limits.l]\ncommand = 'pay'\namount = 'command.args[0]'\nmax = 10\nwithin = 'session'\nreason = '{left} left.'",
    );
    repo.gate(&bash_event("ls && cd .claude && deploy prod"))
        .denies("deploy in .claude Rule: r");
    repo.call("Read", json!({"file_path": "/repo/prod"}))
        .passes();
    repo.gate(&bash_event("pay 6; pay 6"))
        .denies("4 left. Rule: l");
    repo.gate(&bash_event("pay 4; pay 5")).passes();
    repo.gate(&bash_event("pay 2")).denies("1 left. Rule: l");
}

#[test]
fn a_field_of_git_that_cannot_matter_decides_nothing() {
    let repo = Repo::with(
        "[rules.r]\nwhen = \"git.changed != [] && 'x' in command.args\"\nreason = 'No.'",
    );
    repo.sh("git init -q .");
    repo.gate(&bash_event("ls")).passes();
}

#[test]
fn paths_added_text_and_the_agent() {
    showing("[reads, writes]")
        .gate(&bash_event("cat a > b/c"))
        .denies(r#"[["a"],["b/c"]] Rule: r"#);
    let edit =
        json!({"file_path": "/repo/a", "old_string": "kept\r\nold", "new_string": "kept\nnew"});
    showing("added_text")
        .call("Edit", edit)
        .denies("new Rule: r");
    showing("agent.client + ' ' + agent.type")
        .gate(&with(&bash_event("ls"), json!({"agent_type": "Explore"})))
        .denies("claude Explore Rule: r");
}

#[test]
fn a_sum_is_exact() {
    showing("[[0.1, 0.2].sum() == 0.3, ['19.99', 1].sum(), [].sum(), [1, 2].sum() + 1]")
        .gate(&bash_event("ls"))
        .denies("[true,20.99,0,4] Rule: r");
}

#[test]
fn the_context_is_read_and_logged_or_fails_closed() {
    let repo = showing("context.ticket");
    let under = |context| {
        repo.feed(
            repo.command(&["gate"]).env("HOOKGATE_CONTEXT", context),
            &repo.wire(&bash_event("ls")),
        )
    };
    under(r#"{"ticket": "T-1"}"#).denies("T-1 Rule: r");
    assert!(repo.run(&["log", "--json"]).stdout.contains("\"ticket\""));
    under("[]").denies(
        r#"hookgate blocked this call because HOOKGATE_CONTEXT is not a JSON object. Set it to one, such as {"ticket": "T-1"}, or unset it."#,
    );
}

#[test]
fn a_fact_shadows_a_name_and_check_knows_the_fields() {
    let repo = Repo::with(
        "[facts.git]\ntool = 'a'\n[rules.r]\ntool = 'b'\nrequire = 'git.ok'\nreason = 'No.'",
    );
    assert_eq!(repo.run(&["check"]).code, 0);
    repo.complete("s/a", json!({}), json!({"ok": true}));
    repo.call("s/b", json!({})).passes();
    let problems = showing("git.brnch + command.pushes.map(p, p.forse)[0]")
        .run(&["check"])
        .stderr;
    assert!(
        problems.contains("Did you mean `branch`?") && problems.contains("Did you mean `force`?")
    );
}

#[test]
fn only_a_commands_own_failure_earns_a_fact() {
    let repo = Repo::with(
        "[facts.red]\non = 'failure'\ncommand = 'pytest'\nwhen = \"error.contains('FAILED')\"
        [rules.r]\ntool = 'Write'\nneeds = 'red'\nreason = 'No.'",
    );
    for (command, error, is_interrupt, earns) in [
        ("cd . && uv run pytest", "Exit code 1\nFAILED", false, true),
        ("pytest", "Exit code 2", false, false),
        ("pytest", "FAILED", true, false),
        (
            "pytest",
            "Exit code 143\nCommand timed out\nFAILED",
            false,
            false,
        ),
        ("make && pytest", "FAILED", false, false),
        ("pytest; false", "FAILED", false, false),
    ] {
        let call = bash_event(command);
        repo.gate(&call).passes();
        repo.gate(&with(
            &failure(&call, error),
            json!({"is_interrupt": is_interrupt}),
        ))
        .passes();
        let write = repo.call("Write", json!({"file_path": "/repo/a", "content": ""}));
        assert_eq!(write.code == 0, earns, "{command}: {error}");
    }
}

#[test]
fn each_worktree_has_its_own_facts() {
    let repo = Repo::with(
        "[facts.t]\ncommand = 'npm test'\nwhile_unchanged = '*.js'
        [rules.r]\ncommand = 'git commit'\nneeds = 't'\nreason = 'No.'",
    );
    repo.sh("git init -q . && touch a.js && git add . && git -c user.name=a -c user.email=a@b commit -qm a
        git worktree add -q ../wt && echo x > ../wt/a.js");
    repo.complete("Bash", json!({"command": "npm test"}), json!({}));
    repo.gate(&bash_event("git -C ../wt commit")).denies_by("r");
    repo.gate(&bash_event("cd ../wt && git commit"))
        .denies_by("r");
    let tests = bash_event("cd ../wt && npm test");
    repo.gate(&tests).passes();
    repo.gate(&success(&tests, json!({}))).passes();
    repo.gate(&bash_event("git commit && git -C ../wt commit"))
        .passes();
}

#[test]
fn the_manuals_examples_of_dates_and_of_all_records_work() {
    let manual = read_source("docs/expressions.md");
    let example = |name: &str| {
        let block = manual
            .split("```toml\n")
            .find(|block| block.starts_with(name))
            .unwrap();
        Repo::with(block.split("```").next().unwrap())
    };
    let repo = example("[rules.refund-window]");
    let delivered = |day: String| repo.call("support/process_refund", json!({"delivered_on": day}));
    delivered(chrono::Utc::now().date_naive().to_string()).passes();
    delivered("2020-03-14".into())
        .denies("It was delivered more than 30 days ago. Rule: refund-window");
    let repo = example("[facts.orders]");
    for (status, code) in [("delivered", 0), ("disputed", 2)] {
        repo.complete(
            "support/list_orders",
            json!({}),
            json!({"orders": [{"status": "paid"}, {"status": status}]}),
        );
        assert_eq!(repo.gate(&refund(5)).code, code);
    }
}
