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
    repo.write("a.toml", "\u{feff}[[case]]\r\nname = 'n'\r\nsteps = [\r\n{ read = 'a', rule = 'secrets' },\r\n]");
    repo.write("b.jsonl", r#"{"command": "cat .env", "expect": "stop", "reason_has": ".env.example"}"#);
    let output = repo.run(&["test", "a.toml", "b.jsonl"]);
    let shown = "a.toml:4 (n): Read a\n  expected stop by secrets\n  got      pass\n\nNo case exercises: migrations\n1 passed, 1 failed\n";
    assert_eq!((output.code, output.stdout.as_str()), (1, shown));
    repo.write("a.toml", "[[case]]\nname = 'n'\nsteps = [{ read = 'a', expekt = 'deny' }]");
    assert!(repo.run(&["test", "a.toml"]).stderr.starts_with("hookgate: a.toml:3: unknown field `expekt`"));
}

#[test]
fn a_recording_is_portable_masked_and_passes() {
    let policy = read_source("settings-templates/refunds/hookgate.toml")
        + "[log]\nmask = 'email'\n[paths.a]\nmatch = '/a'\ndeny = 'read'\nreason = 'No.'";
    let repo = Repo::with(&policy);
    let send =
        |event: &Value| repo.feed(repo.command(&["gate"]).env("HOOKGATE_RECORD", "live.jsonl"), &repo.wire(event)).code;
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
    assert_eq!((repo.decide("approve", "req-1", "").code, send(&refund(750))), (0, 0));
    let (recording, elsewhere) = (repo.read("live.jsonl"), Repo::with(&policy));
    assert!(!recording.contains("hush") && !recording.contains(repo.base.to_str().unwrap()), "{recording}");
    elsewhere.write("live.jsonl", recording);
    assert!(elsewhere.run(&["test", "live.jsonl"]).stdout.ends_with("7 passed, 0 failed\n"));
}

#[test]
fn a_transcript_is_replayed_in_the_order_that_its_calls_ran() {
    let repo = Repo::with(
        "[paths.a]\nmatch = '/a'\ndeny = 'read'\nreason = 'No.'\n[facts.f]\ntool = 'find'\n[rules.r]\ntool = 'pay'\nneeds = 'f'\nreason = 'No.'",
    );
    let row = |kind: &str, block: Value| {
        format!("{}\n", json!({"type": kind, "cwd": "/old/place", "sessionId": "s", "message": {"content": [block]}}))
    };
    let call = |id: &str, name: &str, input: Value| {
        row("assistant", json!({"type": "tool_use", "id": id, "name": name, "input": input}))
    };
    let result = |id: &str| row("user", json!({"type": "tool_result", "tool_use_id": id, "content": "{}"}));
    let rows = [
        call("1", "mcp__s__find", json!({})),
        call("2", "mcp__s__pay", json!({})),
        result("1"),
        result("2"),
        call("3", "Bash", json!({"command": "cat /old/place/a"})),
    ];
    repo.write("past/t.jsonl", format!("{{\"type\":\"summary\"}}\n{}", rows.concat()));
    repo.run(&["replay", "--stops", "past"]).prints("deny    Bash cat a\n        No. (This would read a.) Rule: a\n\n3 calls: 2 let through, 1 stopped.\n      1  a\n");
}
