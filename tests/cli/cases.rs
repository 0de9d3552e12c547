//! `hookgate test`, recordings and transcripts.

use crate::support::*;

#[test]
fn every_template_passes_its_cases_which_exercise_every_rule() {
    for template in ["coding", "refunds", "stripe", "paypal", "square"] {
        let repo = Repo::empty();
        repo.write("Cargo.toml", "");
        assert_eq!(repo.run(&["init", "--template", template]).code, 0);
        let output = repo.run(&["test"]);
        assert!(
            output.code == 0 && output.stdout.lines().count() == 1,
            "{template}: {}{}",
            output.stdout,
            output.stderr
        );
    }
}

#[test]
fn differences_and_idle_rules_are_shown() {
    let repo = Repo::suite("shell");
    repo.run(&["test"]).fails(
        "there is no case to run. Put scenarios in .claude/hookgate-tests, or give recorded events an `expect`.",
    );
    repo.write(
        "a.toml",
        "\u{feff}[[case]]\r\nname = 'n'\r\nsteps = [\r\n{ read = 'a', rule = 'secrets' },\r\n]",
    );
    repo.write(
        "b.jsonl",
        r#"{"command": "cat .env", "expect": "stop", "reason_has": ".env.example"}"#,
    );
    let output = repo.run(&["test", "a.toml", "b.jsonl"]);
    let shown = "a.toml:4 (n): Read a\n  expected stop by secrets\n  got      pass\n\nNo case exercises: migrations\n1 passed, 1 failed\n";
    assert_eq!((output.code, output.stdout.as_str()), (1, shown));
    repo.write(
        "a.toml",
        "[[case]]\nname = 'n'\nsteps = [{ read = 'a', expekt = 'deny' }]",
    );
    assert!(
        repo.run(&["test", "a.toml"])
            .stderr
            .starts_with("hookgate: a.toml:3: unknown field `expekt`")
    );
}

#[test]
fn a_recording_is_portable_masked_and_passes() {
    let policy = read_source("settings-templates/refunds/hookgate.toml")
        + "[log]\nmask = 'email'\n[paths.a]\nmatch = '/a'\ndeny = 'read'\nreason = 'No.'";
    let repo = Repo::with(&policy);
    let send = |event: &Value| {
        repo.feed(
            repo.command(&["gate"]).env("HOOKGATE_RECORD", "live.jsonl"),
            &repo.wire(event),
        )
        .code
    };
    let (verify, lookup) = (
        before("support/get_customer", json!({"email": "hush@example.com"})),
        before("support/lookup_order", json!({"order_id": "55107"})),
    );
    let customer = json!({"customer_id": "C-1", "verified": true, "email": "hush2@example.com"});
    let events = [
        &verify,
        &success(&verify, customer),
        &lookup,
        &success(&lookup, order("C-1", 750.0)),
        &refund(750),
        &before("Read", json!({"file_path": "/repo/a"})),
    ];
    assert_eq!(events.map(send), [0, 0, 0, 0, 2, 2]);
    assert_eq!(
        (repo.decide("approve", "req-1", "").code, send(&refund(750))),
        (0, 0)
    );
    let (recording, elsewhere) = (repo.read("live.jsonl"), Repo::with(&policy));
    assert!(
        !recording.contains("hush") && !recording.contains(repo.base.to_str().unwrap()),
        "{recording}"
    );
    elsewhere.write("live.jsonl", recording);
    assert!(
        elsewhere
            .run(&["test", "live.jsonl"])
            .stdout
            .ends_with("7 passed, 0 failed\n")
    );
}

#[test]
fn a_transcript_is_replayed_in_the_order_that_its_calls_ran() {
    let repo = Repo::with(
        "[paths.a]\nmatch = '/a'\ndeny = 'read'\nreason = 'No.'\n[facts.f]\ntool = 'find'\n[rules.r]\ntool = 'pay'\nneeds = 'f'\nreason = 'No.'",
    );
    let row = |kind: &str, block: Value| {
        format!(
            "{}\n",
            json!({"type": kind, "cwd": "/old/place", "sessionId": "s", "message": {"content": [block]}})
        )
    };
    let call = |id: &str, name: &str, input: Value| {
        row(
            "assistant",
            json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        )
    };
    let result = |id: &str| {
        row(
            "user",
            json!({"type": "tool_result", "tool_use_id": id, "content": "{}"}),
        )
    };
    let rows = [
        call("1", "mcp__s__find", json!({})),
        call("2", "mcp__s__pay", json!({})),
        result("1"),
        result("2"),
        call("3", "Bash", json!({"command": "cat /old/place/a"})),
    ];
    repo.write(
        "past/t.jsonl",
        format!("{{\"type\":\"summary\"}}\n{}", rows.concat()),
    );
    repo.run(&["replay", "--stops", "past"]).prints("deny    Bash cat a\n        This would read a. No. Rule: a\n\n3 calls: 2 let through, 1 stopped.\n      1  a\n");
}

#[test]
fn a_subagent_is_replayed_among_its_parents_calls_and_a_cut_line_is_skipped() {
    let repo = Repo::with(
        "[paths.a]\nmatch = '/Read'\ndeny = 'read'\nreason = 'No.'\n[facts.one]\ntool = 'one'\n[facts.two]\ntool = 'two'
         [rules.two]\ntool = 'two'\nneeds = 'one'\nreason = 'No.'\n[rules.three]\ntool = 'three'\nneeds = 'two'\nreason = 'No.'",
    );
    let call = |second: u32, cwd: &str, name: &str| {
        let row = |kind: &str, block: Value| {
            let at = format!("2026-03-01T10:00:0{second}.000Z");
            json!({"type": kind, "cwd": cwd, "sessionId": "s", "timestamp": at, "message": {"content": [block]}})
        };
        let start = row(
            "assistant",
            json!({"type": "tool_use", "id": name, "name": name, "input": {"file_path": format!("/old/{name}")}}),
        );
        format!(
            "{start}\n{}\n",
            row(
                "user",
                json!({"type": "tool_result", "tool_use_id": name, "content": "{}"})
            )
        )
    };
    repo.write(
        "past/s.jsonl",
        call(1, "/old", "mcp__s__one") + &call(4, "/old", "mcp__s__three") + r#"{"type":"us"#,
    );
    repo.write(
        "past/s/subagents/agent-1.jsonl",
        call(2, "/old/sub", "mcp__s__two") + &call(3, "/old/sub", "Read"),
    );
    let output = repo.run(&["replay", "--stops", "past"]);
    assert!(
        output
            .stdout
            .ends_with("4 calls: 3 let through, 1 stopped.\n      1  a\n"),
        "{output:?}"
    );
    let warning = "hookgate: past/s.jsonl: skipped what is not valid JSON, first on line 5. A killed session leaves such a line.\n";
    assert_eq!((output.code, output.stderr.as_str()), (0, warning));
}

#[test]
fn a_rehearsed_write_makes_a_fact_lapse() {
    let repo = Repo::with(
        "[facts.tested]\ncommand = 'npm test'\nwhile_unchanged = '/src/'\n[rules.r]\ncommand = 'git commit'\nneeds = 'tested'\nreason = 'No.'",
    );
    let steps =
        "{ command = 'npm test', at = 2026-01-01T00:00:00Z }, { write = 'notes.md' }, { command = 'git commit' },
                 { write = 'src/a.js' }, { command = 'git commit', rule = 'r' },
                 { command = 'touch src/b.js && npm test' }, { command = 'git commit' }";
    repo.write("a.toml", format!("[[case]]\nname = 'n'\nsteps = [{steps}]"));
    repo.run(&["test", "a.toml"]).prints("7 passed, 0 failed\n");
    repo.write("a.jsonl", r#"{"command": "ls", "expected": "deny"}"#);
    repo.run(&["test", "a.jsonl"])
        .fails("a.jsonl:1: its expectation cannot be read. Write it like \"expect\": \"deny\".");
}

#[test]
fn a_named_policy_brings_its_own_cases_and_root() {
    let repo = Repo::with("");
    let policy = "version = 1\n[paths.a]\nmatch = '/a'\ndeny = 'change'\nreason = 'No.'\n";
    let case = |steps: &str| format!("[[case]]\nname = 'n'\nsteps = [{steps}]");
    repo.write(
        ".claude/hookgate-tests/a.toml",
        case("{ read = 'a' }, { read = 'b' }"),
    );
    repo.write("../other/a", "");
    repo.write(
        "../other/.claude/hookgate-tests/a.toml",
        case("{ write = 'a', expect = 'deny' }"),
    );
    for mode in ["enforce", "warn"] {
        repo.write(
            "../other/.claude/hookgate.toml",
            format!("{policy}[gate]\nmode = '{mode}'"),
        );
        repo.run(&["test", "--policy", "../other/.claude/hookgate.toml"])
            .prints("1 passed, 0 failed\n");
    }
    repo.write("draft.toml", policy);
    repo.run(&["test", "--policy", "draft.toml"])
        .prints("No case exercises: a\n2 passed, 0 failed\n");
}
