//! `hookgate settings` and `hookgate finish`. tests/client runs them with the real SDKs.

use std::process::Command;

use crate::support::*;

const POLICY: &str = r#"
[rules.large]
tool = "process_refund"
require = "input.amount <= 500"
otherwise = "approve"
reason = "Ask a person."

[rules.hand-off]
on = "stop"
tool = "process_refund"
require = "session.recent.exists(call, call.tool == 'escalate_to_human' && call.ok)"
reason = "Hand it off."

[approvals]
notify = "cat >> notified"
"#;

/// The gate as the printed settings start it, in a session that runs in `folder`.
fn wired(repo: &Repo, printing: &mut Command, folder: &str) -> Command {
    // The raw output, since `Output` has the scratch folder taken out.
    let settings: Value = serde_json::from_slice(&printing.output().unwrap().stdout).unwrap();
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let variables = settings["env"].as_object().unwrap().iter();
    let mut gate = repo.program(text(&hook["command"]));
    gate.args(hook["args"].as_array().unwrap().iter().map(text))
        .env_remove("HOOKGATE_STATE_DIR")
        .envs(variables.map(|(name, value)| (name, text(value))))
        .env("CLAUDE_PROJECT_DIR", repo.base.join(folder));
    gate
}

fn judge(repo: &Repo, folder: &str, event: &Value) -> Output {
    let mut gate = wired(repo, &mut repo.command(&["settings"]), folder);
    repo.feed(&mut gate, &repo.wire(event))
}

fn merged(repo: &Repo, own: &[u8]) -> Output {
    repo.feed(&mut repo.command(&["settings", "--merge", "-"]), own)
}

#[test]
fn every_hook_of_a_project_is_wired_by_absolute_paths() {
    let repo = Repo::with(POLICY).on_sqlite();
    repo.write("service/README", "");
    let printed = repo.run(&["settings", "--project", "service"]).json();
    let mut wanted: Value =
        serde_json::from_str(&read_source("settings-templates/coding/settings.json")).unwrap();
    let events = wanted["hooks"].as_object_mut().unwrap().values_mut();
    for group in events.flat_map(|groups| groups.as_array_mut().unwrap()) {
        for hook in group["hooks"].as_array_mut().unwrap() {
            hook["args"] = json!(["hook", "--project", "/repo"]);
            hook["command"] = json!(dunce::canonicalize(BINARY).unwrap());
        }
    }
    assert_eq!(printed["hooks"], wanted["hooks"]);
    assert_eq!(printed["env"]["HOOKGATE_STATE_DIR"], "/state");
}

#[test]
fn the_named_policy_holds_below_the_root_outside_it_and_under_a_nearer_one() {
    let repo = Repo::with(POLICY);
    repo.write("lax/.claude/hookgate.toml", "version = 1");
    for folder in ["repo", "repo/lax", "home"] {
        judge(&repo, folder, &refund(750)).denies_by("large");
        judge(&repo, folder, &refund(20)).passes();
    }
    assert_eq!(repo.queue(), ["req-1"]);
}

#[test]
fn the_settings_of_a_folder_outside_the_root_are_guarded() {
    let repo = Repo::with(POLICY);
    let command = format!("echo > {}/work/.claude/settings.json", repo.base.display());
    judge(&repo, "work", &bash_event(&command)).denies_by("hookgate-files");
}

#[test]
fn a_policy_that_has_gone_blocks_and_the_one_above_is_not_taken() {
    let repo = Repo::with("");
    repo.write("desk/.claude/hookgate.toml", "version = 1");
    let mut printing = repo.command(&["settings", "--project", "desk"]);
    let mut gate = wired(&repo, &mut printing, "repo/desk");
    repo.sh("rm -r desk/.claude");
    repo.feed(&mut gate, &repo.wire(&refund(20))).denies(
        "hookgate blocked this call because there is no .claude/hookgate.toml in /repo/desk. Put it back, or run `hookgate settings` again.",
    );
}

#[test]
fn a_shared_ledger_is_required_and_its_address_is_never_printed() {
    let repo = Repo::with(POLICY).on_sqlite();
    let mut printing = repo.command(&["settings"]);
    printing.env("HOOKGATE_LEDGER", "postgres://gate:invented@db.invalid/a");
    assert!(!repo.feed(&mut printing, b"").stdout.contains("invented"));
    let mut gate = wired(&repo, &mut printing, "repo");
    repo.feed(&mut gate, &repo.wire(&refund(20))).denies(
        "hookgate blocked this call because it was wired for the shared ledger, and HOOKGATE_LEDGER has not reached it. \
         Pass that variable on in the application's `env` option.",
    );
}

#[test]
fn nothing_is_printed_for_a_gate_that_could_not_work() {
    let repo = Repo::empty();
    repo.run(&["settings"])
        .fails("there is no .claude/hookgate.toml in or above /repo. Run `hookgate init` there.");
    repo.set_policy("");
    repo.run(&["settings", "--project", "dsek"])
        .fails("dsek is not a folder. Name the one that holds .claude.");
    repo.set_policy("[rule.a]");
    let broken = repo.run(&["settings"]);
    assert_eq!((broken.code, broken.stdout.as_str()), (1, ""));
    assert!(broken.stderr.starts_with("hookgate: the policy is broken."));
}

#[test]
fn own_settings_are_kept_but_cannot_switch_the_gate_off() {
    let repo = Repo::with(POLICY);
    let theirs = json!({"hooks": [{"type": "command", "command": "./trace"}]});
    let own = json!({
        "model": "opus", "disableAllHooks": true, "hooks": {"PreToolUse": [theirs]},
        "env": {"REGION": "eu", "CLAUDE_CODE_SIMPLE": "1"},
    });
    let mut wanted = repo.run(&["settings"]).json();
    (wanted["model"], wanted["env"]["REGION"]) = (json!("opus"), json!("eu"));
    let groups = wanted["hooks"]["PreToolUse"].as_array_mut().unwrap();
    groups.insert(0, theirs);
    let saved = format!("\u{feff}{own:#}\n").replace('\n', "\r\n");
    assert_eq!(merged(&repo, saved.as_bytes()).json(), wanted);
    assert_eq!(wanted["disableAllHooks"], false);
}

#[test]
fn a_projects_own_wiring_gives_way() {
    let repo = Repo::with(POLICY);
    let own = read_source("settings-templates/coding/settings.json");
    assert_eq!(
        merged(&repo, own.as_bytes()).json(),
        repo.run(&["settings"]).json()
    );
}

#[test]
fn own_settings_that_would_take_the_gate_with_them_are_refused() {
    let repo = Repo::with(POLICY);
    merged(&repo, br#"{"model": 5}"#).fails(
        "Claude Code would drop the merged settings, and the gate with them, because `model` is 5, where a string belongs. Correct that.",
    );
    for own in [
        "[]",
        "null",
        "{",
        r#"{"env": 1}"#,
        r#"{"hooks": {"Stop": 1}}"#,
    ] {
        let output = merged(&repo, own.as_bytes());
        assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{own}");
    }
    merged(&repo, b"\xff\xfe{\0}\0").fails("stdin is not UTF-8. Save it as UTF-8.");
    merged(&repo, &vec![b' '; (1 << 20) + 1])
        .fails("stdin holds over 1 MiB. Name a file of settings.");
}

#[test]
fn the_command_that_resumes_such_a_session_wires_it_again() {
    let repo = Repo::with(POLICY);
    judge(&repo, "my app", &refund(750)).denies_by("large");
    assert_eq!(
        repo.run(&["approvals", "show", "req-1", "--json"]).json()["resume"],
        r#"gate=$(hookgate settings --project /repo) && cd '/my app' && claude --resume s1 --settings "$gate""#
    );
}

#[test]
fn finish_opens_one_case_which_closes_when_the_session_goes_on_to_meet_the_rule() {
    let repo = Repo::with(&format!(
        "{POLICY}\n[facts.handed]\ntool = 'escalate_to_human'"
    ));
    repo.run(&["finish", "s1"])
        .prints("Session s1 has no open case.\n");
    repo.complete("support/process_refund", json!({"amount": 20}), json!({}));
    for _ in 0..2 {
        repo.run(&["finish", "s1"])
            .prints("Case req-1 is open, under the rule hand-off.\n");
    }
    let notified: Value = serde_json::from_str(&repo.awaited("notified")).unwrap();
    assert_eq!(notified["kind"], "case");
    repo.run(&["finish", "s2"])
        .prints("Session s2 has no open case.\n");
    repo.complete("support/escalate_to_human", json!({}), json!({}));
    assert_eq!(repo.queue(), [""; 0]);
}
