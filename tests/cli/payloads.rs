//! Every payload recorded from the real client, with exit code, stdout and stderr asserted.

use std::fs;

use crate::support::*;

const SECRETS: &str =
    "This file holds secrets. Read .env.example for the names of the keys, or ask the user.";
const OVER_500: &str =
    "Refunds over $500 need a human. Use escalate_to_human with a handoff summary.";

fn repo() -> Repo {
    let repo = Repo::suite("files");
    repo.set_policy(
        &(repo.read(".claude/hookgate.toml")
            + &read_source("tests/cases/refunds/policy.toml").replace("version = 1", "")),
    );
    repo
}

fn send(repo: &Repo, hook: &str, payload: &Value) -> Output {
    repo.feed(&mut repo.command(&[hook]), &repo.wire(payload))
}

fn expected_denial(name: &str) -> Option<String> {
    let amount = |found: &str| {
        let advice = "Send a positive number in plain digits, such as 25 or 19.99.";
        format!("The amount, `input.amount`, is {found}. {advice} Rule: refund-size")
    };
    Some(
        match name
            .strip_prefix("PreToolUse.")?
            .trim_start_matches("mcp__support__process_refund.")
        {
            "Bash.after-cd" | "Bash.pipeline" | "Read.dotenv" | "Read.symlink"
            | "Grep.dotdot-path" => {
                format!("This would read .env. {SECRETS} Rule: secrets")
            }
            "Grep.content" => {
                format!("This would read secrets/db.txt. {SECRETS} Rule: secrets")
            }
            "amount-750" | "amount-string" => format!("{OVER_500} Rule: refund-size"),
            "amount-dollar-string" => amount("\"$600\""),
            "amount-exponent" => amount("1e+21"),
            "amount-missing" => amount("missing or unreadable"),
            "amount-negative" => amount("-50"),
            "amount-null" => amount("null"),
            _ => return None,
        },
    )
}

#[test]
fn each_recorded_payload_gets_its_answer() {
    let repo = repo();
    let files: Vec<_> = fs::read_dir(source("tests/payloads"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let files: Vec<_> = files
        .iter()
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        })
        .collect();
    assert_eq!(files.len(), 90);
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let payload = with(
            &serde_json::from_slice(&fs::read(file).unwrap()).unwrap(),
            json!({"session_id": "s1"}),
        );
        let _ = fs::remove_dir_all(repo.base.join("state"));
        repo.start_ledger();
        if name == "PreToolUse.Read.symlink" {
            let link = payload["tool_input"]["file_path"]
                .as_str()
                .unwrap()
                .trim_start_matches("/repo/");
            repo.sh(&format!("ln -sf \"$PWD/.env\" {link}"));
        }
        if name.starts_with("PreToolUse.mcp") {
            let customer = json!({"customer_id": "C-118204", "verified": true});
            repo.complete("support/get_customer", json!({}), customer);
            for order_id in ["55107", "54980"] {
                repo.complete(
                    "support/lookup_order",
                    json!({"order_id": order_id}),
                    order("C-118204", 750.0),
                );
            }
        }
        println!("{name}");
        match expected_denial(name) {
            Some(reason) => send(&repo, "gate", &payload).denies(&reason),
            None if name.ends_with("at-mention") => {
                send(&repo, "gate", &payload).blocks(ATTACHED_SECRET)
            }
            None if payload["hook_event_name"] == "SessionStart"
                && payload["source"] != "compact" =>
            {
                send(&repo, "gate", &payload).announces()
            }
            None => send(&repo, "gate", &payload).passes(),
        }
        send(&repo, "format", &payload).passes();
    }
}

#[test]
fn each_recorded_session_is_gated() {
    for (session, denials) in [
        ("edit-and-test", 0),
        ("refund-happy", 0),
        ("refund-subagent", 0),
        ("refund-errors", 1),
    ] {
        let repo = repo();
        let mut denied = 0;
        for line in read_source(&format!("tests/payloads/sessions/{session}.jsonl")).lines() {
            let payload: Value = serde_json::from_str(line).unwrap();
            let answer = send(&repo, "gate", &payload);
            if payload["tool_input"]["amount"] == 750 {
                answer.denies(&format!("{OVER_500} Rule: refund-size"));
                denied += 1;
            } else if payload["source"] == "startup" {
                answer.announces();
            } else {
                answer.passes();
            }
        }
        assert_eq!(denied, denials, "{session}");
    }
}
