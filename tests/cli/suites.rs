//! Runs the suites in tests/cases, with one process for each event. The README there describes their lines.

use std::fs;
use std::path::Path;

use crate::support::*;

#[test]
fn files() {
    run_suite("files");
}

#[test]
fn packs() {
    run_suite("packs");
}

#[test]
fn refunds() {
    run_suite("refunds");
}

#[test]
fn shell() {
    run_suite("shell");
}

#[test]
fn workflow() {
    run_suite("workflow");
}

fn run_suite(suite: &str) {
    let entries = fs::read_dir(source(&format!("tests/cases/{suite}"))).unwrap();
    let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|found| found == "jsonl"));
    files.sort();
    assert!(!files.is_empty(), "{suite} has no cases");
    let failures = Vec::from_iter(files.iter().flat_map(|file| run_file(suite, file)));
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// Runs a file's lines in order in a new repository, and describes each case that fails.
fn run_file(suite: &str, file: &Path) -> Vec<String> {
    let repo = repo_for(suite);
    let mut failures = Vec::new();
    for (number, line) in (1..).zip(fs::read_to_string(file).unwrap().lines()) {
        let place = format!("{}:{number}", file.display());
        let case: Value = line
            .parse()
            .unwrap_or_else(|error| panic!("{place}: {error}"));
        if let Some(script) = case["run"].as_str() {
            repo.sh(script);
            continue;
        }
        let answer = send(&repo, &event_of(&case, number));
        if case.get("expect").is_some() && !answer.satisfies(&case) {
            let Answer { verdict, reason } = answer;
            failures.push(format!("{place}: {line}\n    got {verdict}: {reason}"));
        }
    }
    failures
}

/// Builds the suite's repository, with its policy committed.
fn repo_for(suite: &str) -> Repo {
    if !source(&format!("tests/cases/{suite}/policy.toml")).exists() {
        return repo_after_init(suite);
    }
    let repo = Repo::suite(suite);
    if repo.root.join(".git").exists() {
        repo.sh("git add .claude/hookgate.toml && git commit -q --amend --no-edit");
    }
    repo
}

/// Adopts hookgate as a team would: init, commit, push. The commit before that is tagged `before`.
fn repo_after_init(suite: &str) -> Repo {
    let repo = Repo::empty();
    let fixture = source(&format!("tests/cases/{suite}/fixture.sh"));
    repo.sh(&format!(
        r#"sh '{}' .
        git tag before
        '{BINARY}' init
        git add -Af .claude
        git commit -qm 'Add hookgate'
        git clone -q --bare . ../origin.git
        git remote add origin "$PWD/../origin.git"
        git fetch -q origin
        git remote set-head origin main
        git branch -qu origin/main"#,
        fixture.display()
    ));
    repo
}

/// Fills in the fields that a line leaves out, and drops those that are meant for this runner.
fn event_of(case: &Value, number: usize) -> Value {
    let mut fields = match case["command"].as_str() {
        Some(command) => bash_event(command),
        None => case.clone(),
    };
    for name in ["expect", "reason_has", "rules", "note"] {
        fields.as_object_mut().unwrap().shift_remove(name);
    }
    let common = json!({
        "transcript_path": "/repo/.transcript.jsonl",
        "permission_mode": "default",
        "tool_use_id": format!("case_{number}"),
    });
    with(&event("PreToolUse", common), fields)
}

fn send(repo: &Repo, event: &Value) -> Answer {
    let mut gate = repo.command(&["gate"]);
    gate.env("TMPDIR", repo.base.join("home"));
    if event["hook_event_name"] == "SessionStart" {
        gate.env("CLAUDE_ENV_FILE", repo.base.join("env.sh"));
    }
    Answer::read(&repo.feed(&mut gate, &repo.wire(event)))
}

struct Answer {
    /// The verdict is `pass`, `deny`, `ask`, `allow`, `defer` or `crash`.
    verdict: String,
    reason: String,
}

impl Answer {
    /// Reads the hook's output as Claude Code does.
    fn read(output: &Output) -> Self {
        let reply: Value = output.stdout.parse().unwrap_or_default();
        let specific = &reply["hookSpecificOutput"];
        let is_blocked =
            output.code == 2 || reply["decision"] == "block" || reply["continue"] == false;
        let verdict = match output.code {
            _ if is_blocked => "deny",
            0 => specific["permissionDecision"].as_str().unwrap_or("pass"),
            _ => "crash",
        };
        let reason = specific["permissionDecisionReason"]
            .as_str()
            .or(reply["reason"].as_str())
            .unwrap_or(&output.stderr);
        Self {
            verdict: verdict.into(),
            reason: reason.trim_end().into(),
        }
    }

    /// Names the rule that decided. A crash, a timeout or another fault has none.
    fn rule(&self) -> Option<&str> {
        let (_, rule) = self.reason.rsplit_once(" Rule: ")?;
        let is_fault = self.reason.starts_with("hookgate blocked");
        (!is_fault && !rule.contains(char::is_whitespace)).then_some(rule)
    }

    fn satisfies(&self, case: &Value) -> bool {
        let is_stop = self.verdict == "deny" || self.verdict == "ask";
        let has_verdict = case["expect"] == self.verdict || (case["expect"] == "stop" && is_stop);
        let has_reason = self
            .reason
            .contains(case["reason_has"].as_str().unwrap_or(""));
        // A fault denies too, so the verdict alone would count a broken gate as right.
        let has_rule = self.rule().is_some_and(|rule| {
            let accepted = case["rules"].as_array();
            accepted.is_none_or(|rules| rules.contains(&json!(rule)))
        });
        has_verdict && has_reason && (has_rule || !is_stop)
    }
}
