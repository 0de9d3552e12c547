//! The default policy: what the person is told, a slow git, and the ignore file. Its verdicts are in tests/cases/packs.

use crate::support::*;

const DEFAULT: &str = "extends = 'hookgate:default'";
const COMMIT: &str =
    "git init -qb main && git config user.name Dev && git config user.email dev@example.com
    echo .env >.gitignore && mkdir -p src && echo a >src/a && git add -A && git commit -qm One";

fn committed(policy: &str) -> Repo {
    let repo = Repo::with(policy);
    repo.sh(COMMIT);
    repo
}

#[test]
fn the_start_says_that_hookgate_is_on_and_in_which_mode() {
    let start =
        |repo: &Repo, source: &str| repo.gate(&event("SessionStart", json!({ "source": source })));
    let rule = "[rules.a]\ncommand = 'a'\nreason = 'No.'";
    let repo = Repo::with(rule);
    start(&repo, "startup").tells_user("hookgate is on, in enforce mode, with 1 rule.");
    let repo = Repo::with(&format!("[gate]\nmode = 'warn'\n{rule}"));
    start(&repo, "startup")
        .tells_user("hookgate is on, in warn mode, with 1 rule: 1 softened to a warning.");
}

#[test]
fn an_ask_is_for_the_person_and_lists_what_would_be_lost() {
    let repo = committed(DEFAULT);
    let id = repo.sh("git switch -qc idea && git commit -q --allow-empty -m 'An idea' && git rev-parse --short HEAD && git switch -q main");
    repo.start();
    bash(&repo, "git branch -D idea").asks(&format!(
        "This would delete commits that are on no other branch and were never pushed: {} An idea. Agree only if they may go. Rule: lose-commits",
        id.trim()
    ));
    bash(&repo, "psql -c \"SELECT 1; UPDATE leads SET a = 'x'; DROP TABLE b\"").asks(
        "This SQL would drop or overwrite all rows, which cannot be brought back: UPDATE leads SET a = ''; DROP TABLE b. Agree only if they may go. Rule: destructive-sql",
    );
    bash(&repo, "docker compose exec web rails db:reset").asks(
        "This would empty or drop a database, and its rows cannot be brought back: rails db:reset. Agree only if it holds nothing that you need. Rule: reset-database",
    );
}

#[test]
fn a_command_in_a_container_is_chosen_only_by_a_rule_that_says_so() {
    let rule = "[rules.a]\ncommand = '{npm,pnpm} ** install'\nreason = 'No.'";
    let repo = Repo::with(rule);
    bash(&repo, "pnpm a b install").denies("No. Rule: a");
    bash(&repo, "docker exec web npm install").passes();
    repo.set_policy(&format!("{rule}\nremote = true"));
    bash(&repo, "docker exec web npm install").denies("No. Rule: a");
}

#[test]
fn what_the_ignore_file_lists_is_not_read_however_it_was_saved() {
    let list = "# Notes\nprivate/\n*.csv\n!public.csv\ndocs/plan, old.md\nbin/tool\n[unclosed\n";
    let windows = format!(
        "\u{feff}{}",
        list.replace('\n', "  \r\n").replace("bin/", "bin\\")
    );
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [list.as_bytes(), windows.as_bytes(), &utf16] {
        let repo = committed(DEFAULT);
        repo.write(".claudeignore", saved);
        repo.write("private/a", "a");
        repo.script("bin/tool", "true");
        repo.start();
        let read = |path: &str| repo.call("Read", json!({ "file_path": path }));
        for path in ["private/a", "src/b.csv", "docs/plan, old.md", "bin/tool"] {
            read(path).denies(&format!(
                "This would read {path}. The project's .claudeignore lists this file. Do without it, or ask the user. Rule: claudeignore"
            ));
        }
        read("public.csv").passes();
        bash(&repo, "cat private/*").denies_by("claudeignore");
        bash(&repo, "bin/tool && sh bin/tool && rm -f src/b.csv").passes();
        bash(&repo, "echo > .claudeignore").denies_by("hookgate-files");
    }
}

#[test]
fn with_a_slow_git_only_what_is_named_outright_is_denied() {
    let policy = format!(
        "{DEFAULT}\n[rules.on-main]\ncommand = 'deploy'\nrequire = 'git.branch == \"main\"'\nreason = 'No.'"
    );
    let cases = [
        ("git status && git log --oneline -3 && ls", "pass"),
        ("git push", "ask"),
        ("git reset --hard", "ask"),
        ("git diff", "ask"),
        ("git add -A && git commit -m Two", "ask"),
        ("git checkout -b topic && git stash", "ask"),
        ("rm -rf src", "ask"),
        ("cp -r . ../copy", "ask"),
        ("git diff; cat .env", "deny"),
        ("deploy", "deny"),
    ];
    std::thread::scope(|threads| {
        for (command, expected) in cases {
            let policy = &policy;
            threads.spawn(move || {
                let repo = committed(policy);
                repo.write(".env", "API_KEY=7e20c9f4b1a6d3850c7f\n");
                repo.start();
                repo.script("../slow/git", "exec sleep 20");
                let path = format!("{}:/usr/bin:/bin", repo.root.join("../slow").display());
                let call = repo.wire(&bash_event(command));
                let output = repo.feed(repo.command(&["gate"]).env("PATH", path), &call);
                let answer: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
                let answer = &answer["hookSpecificOutput"];
                let verdict = answer["permissionDecision"].as_str().unwrap_or("pass");
                assert_eq!(verdict, expected, "{command}: {output:?}");
                let reason = answer["permissionDecisionReason"].as_str().unwrap_or("");
                assert!(
                    verdict != "ask" || reason.contains("git was too slow"),
                    "{command}: {reason}"
                );
            });
        }
    });
}

#[test]
fn a_log_row_names_the_client_the_user_the_host_and_the_repository() {
    let repo = committed(DEFAULT);
    let host = repo.sh("uname -n");
    for url in [
        "https://me:s3cret@git.example.com/team/shop.git",
        "git@git.example.com:team/shop.git",
    ] {
        repo.sh(&format!("git config remote.origin.url {url}"));
        let call = repo.wire(&bash_event("npm publish"));
        repo.feed(repo.command(&["gate"]).env("USER", "dev"), &call);
    }
    let log: Vec<Value> = serde_json::from_str(&repo.run(&["log", "--json"]).stdout).unwrap();
    assert_eq!(log.len(), 2);
    for row in log {
        assert_eq!(
            ["client", "user", "host", "repository"].map(|name| row[name].as_str().unwrap()),
            ["claude", "dev", host.trim(), "git.example.com/team/shop"]
        );
    }
}
