//! A `notify` or `on_decision` command that is missing or fails.

use crate::support::*;

fn holding(approvals: &str) -> Repo {
    Repo::with(&format!(
        "[rules.held]\ntool = 'process_refund'\notherwise = 'approve'\nreason = 'Wait.'\n[approvals]\n{approvals}"
    ))
}

/// Waits for the entry, since nothing else waits for the command.
fn failure_of(repo: &Repo, key: &str) -> Value {
    for _ in 0..500 {
        match repo.run(&["log", "--json", "--rule", key]).json().get(0) {
            Some(entry) => return entry.clone(),
            None => std::thread::sleep(std::time::Duration::from_millis(20)),
        }
    }
    panic!("no failure of {key} was logged");
}

#[test]
fn a_failure_is_logged_and_doctor_finds_it() {
    for (command, cause, is_foreseen) in [
        (
            "['no-such-program', 'x']",
            "`no-such-program` is not on PATH.",
            true,
        ),
        (
            "'./scripts/page --now'",
            "`./scripts/page` does not exist.",
            true,
        ),
        ("['./plain']", "`./plain` is not executable.", true),
        (
            "'sh scripts/page.sh'",
            "`scripts/page.sh` does not exist.",
            true,
        ),
        (
            "['./fails', 'https://example.com/secret']",
            "`./fails` ended with code 3.",
            false,
        ),
        (
            "'cat | no-such-program'",
            "`cat` ended with code 127, for a program that is not found.",
            false,
        ),
        ("'kill -9 $$'", "`kill` was ended by a signal.", false),
    ] {
        let repo = holding(&format!("notify = {command}\non_decision = {command}"));
        repo.write("plain", "");
        repo.script("fails", "echo $1 >&2; exit 3");
        let before = repo.run(&["doctor"]).stdout;
        assert_eq!(
            before.contains(&format!("warning  `notify` cannot run: {cause}\n")),
            is_foreseen,
            "{before}"
        );
        repo.gate(&refund(1)).denies_by("held");
        let decided = repo.decide("approve", "req-1", "");
        let warning = format!("The decision stands, but `on_decision` did not run: {cause}\n");
        assert_eq!((decided.code, decided.stderr == warning), (0, is_foreseen));
        for key in ["notify", "on_decision"] {
            let entry = failure_of(&repo, key);
            assert_eq!(
                ["event", "verdict", "request", "reason"]
                    .map(|field| entry[field].as_str().unwrap()),
                ["announcement", "failed", "req-1", cause]
            );
            let found = timeless(&repo.run(&["doctor"]).stdout);
            let finding = format!(
                "warning  `{key}` has failed 1 time in 7 days, last on TIME: {cause}\n         Fix: To see why, pipe \
                 `hookgate approvals show req-1 --json` into it. `hookgate log --rule {key}` lists what was missed.\n"
            );
            assert!(found.contains(&finding), "{found}");
        }
    }
}

#[test]
fn a_command_that_works_raises_no_alarm() {
    for command in [
        "'cd sub && ./tell'",
        "'A=1 sub/tell'",
        "['sh', 'sub/tell']",
        "'sub/tell'",
    ] {
        let repo = holding(&format!("notify = {command}"));
        repo.script(
            "sub/tell",
            r#"echo "$CHAT_TOKEN" > "$CLAUDE_PROJECT_DIR/told""#,
        );
        repo.feed(
            repo.command(&["gate"]).env("CHAT_TOKEN", "invented"),
            &repo.wire(&refund(1)),
        )
        .denies_by("held");
        assert_eq!(repo.awaited("told"), "invented\n");
        assert!(
            !repo.run(&["doctor"]).stdout.contains("`notify`"),
            "{command}"
        );
    }
}
