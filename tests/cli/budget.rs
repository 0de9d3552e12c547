//! An event has one deadline, holds the ledger's lock briefly, and is answered whatever the system does to it.

use crate::support::*;

const BLOCKED: &str = "hookgate blocked this call because";
const TESTS_FIRST: &str =
    "[facts.tested]\ncommand = 'npm test'\nwhile_unchanged = ['*.js', '/generated/']
[rules.test-first]\ncommand = 'git commit'\nneeds = 'tested'\nreason = 'Test.'";

fn tested_repo() -> Repo {
    let repo = Repo::with(TESTS_FIRST);
    for file in [
        "a.js",
        "src/b.js",
        "notes.md",
        "generated/c",
        "generated/kept",
        "build/d.js",
    ] {
        repo.write(file, "one\n");
    }
    repo.write(".gitignore", "/generated\n/build\n");
    repo.sh("git init -q; git config user.name a; git config user.email a@example.com; git init -q inner");
    repo.sh("ln -s notes.md link.js; git add .gitignore a.js src link.js; git add -f generated/kept; git commit -qm a");
    repo
}

fn run_tests(repo: &Repo) {
    repo.complete("Bash", json!({"command": "npm test"}), json!({}));
}

#[test]
fn the_index_notices_every_change_to_a_watched_file_and_nothing_else() {
    for (before, after, lapses) in [
        (":", "echo two > a.js", true),
        (":", "echo two > a.js; git add a.js", true),
        (
            ":",
            "touch -r a.js time; echo two > a.js; touch -r time a.js",
            true,
        ),
        (":", "rm src/b.js", true),
        (":", "git mv a.js z.js", true),
        (":", "echo new > 'src/new \"file\".js'", true),
        (":", "echo two > generated/c", true),
        (":", "echo two > notes.md", true),
        (":", "echo new > inner/e.js", true),
        (
            "git update-index --assume-unchanged a.js",
            "echo two > a.js",
            true,
        ),
        (
            "git update-index --skip-worktree a.js",
            "echo two > a.js",
            true,
        ),
        ("echo two > a.js", "echo tri > a.js", true),
        (
            ":",
            "echo one > a.js; echo two > build/d.js; echo new > README.md",
            false,
        ),
        (
            "echo two > a.js; echo new > new.js; rm src/b.js",
            "git add a.js new.js src; git commit -qm b",
            false,
        ),
        (":", "git rm -q --cached a.js", false),
    ] {
        let repo = tested_repo();
        repo.sh(before);
        run_tests(&repo);
        repo.sh(after);
        assert_eq!(
            bash(&repo, "git commit").stderr,
            if lapses {
                "hookgate: Test. Rule: test-first\n"
            } else {
                ""
            },
            "{after}"
        );
    }
}

#[test]
fn watched_files_are_read_outside_the_lock() {
    let repo = tested_repo();
    run_tests(&repo);
    // This git answers only once another session's call has been counted, which needs the lock.
    repo.script(
        "bin/git",
        "echo >> asked; until [ -e go ]; do sleep 0.01; done; PATH=${PATH#*:} exec git \"$@\"",
    );
    let path = format!(
        "{}/bin:{}",
        repo.root.display(),
        std::env::var("PATH").unwrap()
    );
    let commit = repo.wire(&bash_event("git commit"));
    std::thread::scope(|threads| {
        let waiting =
            threads.spawn(|| repo.feed(repo.command(&["gate"]).env("PATH", path), &commit));
        repo.awaited("asked");
        let other = with(&bash_event("git commit"), json!({"session_id": "other"}));
        repo.gate(&other).denies("Test. Rule: test-first");
        repo.write("go", "");
        waiting.join().unwrap().passes();
    });
}

#[test]
fn a_hold_is_owed_a_handoff_however_many_calls_follow() {
    let repo = Repo::template("refunds");
    repo.verify_and_look_up(750.0);
    repo.gate(&refund(750)).denies_by("refund-size");
    for number in 0..40 {
        let customer = json!({"customer_id": "C-1", "verified": true});
        repo.complete("support/get_customer", json!({"email": number}), customer);
    }
    let stop = event("Stop", json!({}));
    assert!(
        repo.gate(&stop)
            .stdout
            .contains("Rule: hand-off-held-refunds")
    );
    repo.complete("support/escalate_to_human", handoff(), json!({}));
    repo.gate(&stop).passes();
    repo.gate(&refund(700)).denies_by("refund-size");
    assert_eq!(repo.gate(&stop).code, 2);
}

#[test]
fn recent_calls_are_the_last_twenty_and_the_newest_of_each_other_kind() {
    let repo = Repo::with(
        "[rules.even]\ntool = 'a'\nrequire = 'input.ok'\nreason = 'No.'
         [rules.show]\ntool = 'show'\nreason = '{size(session.calls)} {size(session.recent)} {session.recent[0]}'",
    );
    (0..2).for_each(|_| repo.call("x/a", json!({"ok": false})).denies_by("even"));
    (0..45).for_each(|_| repo.complete("x/a", json!({"ok": true}), json!({})));
    let first = r#"{"n":1,"ok":false,"stopped_by":"even","tool":"a"} Rule: show"#;
    repo.call("x/show", json!({}))
        .denies(&format!("47 21 {first}"));
    repo.call("x/show", json!({}))
        .denies(&format!("48 21 {first}"));
}

#[test]
fn an_expression_that_runs_out_of_time_keeps_claude_from_finishing() {
    let list = format!("{:?}", [0; 200]);
    let repo = Repo::with(&format!(
        "[rules.slow]\non = 'stop'\nreason = 'No.'\nrequire = '[{list}].all(l, l.all(a, l.all(b, l.all(c, l.all(d, a == d)))))'"
    ));
    repo.gate(&event("Stop", json!({}))).blocks(
        "Line 5 of hookgate.toml could not be evaluated: it took too long. So the rule counts as broken. Its words are: No. Rule: slow",
    );
}

#[test]
fn an_ignore_file_that_is_a_pipe_is_named() {
    let words = "is not a regular file, so reading it might never end. Ask the user to remove it.";
    for pipe in [".gitignore", "src/.gitignore", "src/.ignore"] {
        let repo = Repo::with("[paths.secrets]\nmatch = '.env'\ndeny = 'read'\nreason = 'No.'");
        repo.sh(&format!("git init -q; mkdir src; mkfifo {pipe}"));
        let denial = format!("{pipe} {words} No. Rule: secrets");
        repo.call("Grep", json!({"pattern": "a"})).denies(&denial);
        bash(&repo, "rg a").denies(&denial);
        bash(&repo, "grep -r a .").passes();
    }
    let repo = Repo::with(TESTS_FIRST);
    repo.sh("git init -q; mkfifo .gitignore");
    for command in ["git add -A", "npm test"] {
        bash(&repo, command).denies(&format!("{BLOCKED} .gitignore {words}"));
    }
}

#[test]
fn an_abort_denies() {
    let repo = Repo::with("");
    let mut child = repo.command(&["gate"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // More than a pipe holds, so the gate has begun to read.
    std::io::Write::write_all(&mut stdin, &[b' '; 1 << 20]).unwrap();
    repo.sh(&format!("kill -ABRT {}", child.id()));
    repo.wait(child).denies(&format!(
        "{BLOCKED} it ran out of memory. Make the call smaller."
    ));
}

#[test]
fn the_programs_that_hookgate_starts_get_no_credentials() {
    let repo = Repo::with(
        "[formatters.env]\nmatch = '*.txt'\ncommand = ['sh', '-c', 'cat; env | grep ^X_ | sort > seen']",
    );
    repo.write("a.txt", "text\n");
    let kept = [
        ("X_COLOUR", "red"),
        ("X_KEY_0", "name"),
        ("X_URL", "https://user@example.com"),
    ];
    let removed = [
        ("X_API_KEY", "a"),
        ("X_PAT", "b"),
        ("X_TOKEN_2", "c"),
        ("X_DATABASE", "postgres://a:b@host/c"),
    ];
    assert_eq!(
        repo.feed(
            repo.command(&["format", "a.txt"]).envs(kept).envs(removed),
            b""
        )
        .code,
        0
    );
    assert_eq!(
        repo.read("seen"),
        "X_COLOUR=red\nX_KEY_0=name\nX_URL=https://user@example.com\n"
    );
}

#[test]
fn a_shared_ledger_without_its_program_denies() {
    let repo = Repo::template("refunds");
    repo.sh(&format!("cp '{BINARY}' alone"));
    let mut gate = repo.program(repo.root.join("alone"));
    repo.feed(gate.arg("gate").env("HOOKGATE_LEDGER", "postgres://localhost/a"), &repo.wire(&refund(1))).denies(&format!(
        "{BLOCKED} the shared ledger needs hookgate-postgres, which is not beside hookgate. Install hookgate again, whole."
    ));
}
