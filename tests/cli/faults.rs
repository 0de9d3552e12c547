use crate::support::*;

const BLOCKED: &str = "hookgate blocked this call because";

fn send(repo: &Repo, bytes: impl AsRef<[u8]>) -> Output {
    repo.feed(&mut repo.command(&["gate"]), bytes.as_ref())
}

#[test]
fn an_unreadable_event_denies() {
    let repo = Repo::with("");
    for (event, cause) in [
        ("", "it is not a JSON object"),
        ("[]", "it is not a JSON object"),
        ("{", "EOF while parsing an object at line 1 column 1"),
        ("{}", "it has no hook_event_name"),
        (r#"{"hook_event_name":"PreToolUse"}"#, "it has no tool_name"),
        (
            r#"{"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":7}"#,
            "its tool_input is not an object",
        ),
    ] {
        let repair = "The hook must get one Claude Code event as JSON on stdin.";
        send(&repo, event).denies(&format!(
            "{BLOCKED} the event is unreadable: {cause}. {repair}"
        ));
    }
    repo.call("Read", json!({"file_path": 7})).denies(&format!(
        "{BLOCKED} the call has no `file_path`. Send it as text."
    ));
}

#[test]
fn events_past_the_limits_are_refused() {
    let repo = Repo::with("");
    let nested = |depth| (0..depth).fold(json!("[[["), |inner, _| json!([inner]));
    repo.call("shop/x", json!({"a": nested(98)})).passes();
    repo.call("shop/x", json!({"a": nested(99)}))
        .denies(&format!(
            "{BLOCKED} the event nests more than 100 levels deep. Send a flatter input."
        ));
    send(&repo, vec![b' '; (64 << 20) + 1]).denies(&format!(
        "{BLOCKED} the event is larger than 64 MiB. Send less in one call."
    ));
}

#[test]
fn odd_but_readable_events_are_judged() {
    let repo = Repo::with("[rules.no]\ntool = 'x'\nreason = '{input.a}'");
    let event = String::from_utf8(repo.wire(&before("shop/x", json!({"a": "TEXT"})))).unwrap();
    send(
        &repo,
        event.replace("TEXT", r"\ud800 \ud83d\ude00 \\ud800 \udc00"),
    )
    .denies("\u{fffd} 😀 \\ud800 \u{fffd} Rule: no");
    send(&repo, format!("\u{feff}{event}\r\n")).denies("TEXT Rule: no");
    send(
        &repo,
        r#"{"hook_event_name":"Future","tool_input":3,"cwd":[]}"#,
    )
    .passes();
}

#[test]
fn a_missing_policy_denies_unless_it_is_optional() {
    let repo = Repo::empty();
    let read = before("Read", json!({"file_path": "a"}));
    repo.gate(&read).denies(&format!(
        "{BLOCKED} there is no .claude/hookgate.toml in or above /repo. Run `hookgate init` there."
    ));
    repo.feed(
        &mut repo.command(&["gate", "--if-policy"]),
        &repo.wire(&read),
    )
    .passes();
}

#[test]
fn a_broken_policy_denies_all_but_reading_it_and_traps_nobody() {
    let repo = Repo::with("[rules.a]\nreason = 'No.'\nrequir = 'true'");
    let problem = "/repo/.claude/hookgate.toml:4: unknown key `requir` in `requir = 'true'`. Did you mean `require`?";
    let cause =
        format!("the policy is broken. {problem} Fix that line, then run `hookgate check`.");
    repo.call("Read", json!({"file_path": "a"}))
        .denies(&format!("{BLOCKED} {cause}"));
    repo.call("Read", json!({"file_path": "/repo/.claude/hookgate.toml"}))
        .passes();
    for name in ["Stop", "UserPromptSubmit"] {
        let answer = repo.gate(&event(name, json!({"prompt": "Hi"})));
        assert!(
            answer.code == 0 && !answer.stdout.contains("\"decision\""),
            "{answer:?}"
        );
    }
    let cut_short = send(
        &repo,
        r#"{"hook_event_name":"Stop","last_assistant_message":"#,
    );
    assert!(
        cut_short.code == 0 && cut_short.json()["systemMessage"].is_string(),
        "{cut_short:?}"
    );
}

#[test]
fn a_passed_deadline_denies() {
    let repo = Repo::with("");
    let mut child = repo.command(&["gate"]).spawn().unwrap();
    let _never_closed = child.stdin.take();
    repo.wait(child).denies(&format!(
        "{BLOCKED} it took longer than 5 seconds. Retry, or make the call smaller."
    ));
}
