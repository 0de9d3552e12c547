//! Changes that a command's text does not show.

use crate::support::*;

pub const POLICY: &str = r#"
[paths.migrations]
match = "migrations/"
deny = "write"
reason = "No."

[paths.keys]
match = ".env"
deny = ["read", "write"]
reason = "No."
"#;
const KEEPS_POLICY: &str = "and this session keeps the policy that it had. A committed policy is taken up at your next \
    prompt, and any other when you save it again or start a new session.";
pub const GIT: &str = "git -c user.name=t -c user.email=t@example.com";

pub fn repo_with(policy: &str) -> Repo {
    let repo = Repo::with(policy);
    repo.write("db/migrations/1.sql", "one\n");
    repo.write("db/migrations/2.sql", "two\n");
    repo.write(".env", "KEY=only-in-this-file\n");
    repo.write(".gitignore", ".env\n*.log\n");
    repo.sh(&format!(
        "git init -qb main && git add -A && {GIT} commit -qm one"
    ));
    repo
}

/// `make`, which really does this.
pub fn make(repo: &Repo, script: &str) -> Output {
    let call = bash_event("make");
    repo.gate(&call).passes();
    repo.sh(script);
    repo.gate(&success(&call, json!({"stdout": ""})))
}

#[track_caller]
pub fn is_told(output: &Output, what: &str, rule: &str) {
    let paths = what.split(", ").map(|file| file.split(' ').next().unwrap());
    let command = format!("`hookgate restore {}`", Vec::from_iter(paths).join(" "));
    let (json, what) = (
        output.json(),
        format!("While a command ran, protected files changed: {what}."),
    );
    assert_eq!(output.code, 0);
    assert_eq!(
        json["hookSpecificOutput"]["additionalContext"],
        format!(
            "{what} Do not undo this, since it may be the user's own save. Tell the user, who can run {command}. Rule: {rule}"
        )
    );
    assert!(
        json["systemMessage"]
            .as_str()
            .unwrap()
            .starts_with(&format!(
                "hookgate: {what} If you did not mean this, run {command}."
            )),
        "{json}"
    );
}

pub fn copies_of(repo: &Repo, text: &str) -> usize {
    repo.sh(&format!("grep -rlF '{text}' ../state || true"))
        .lines()
        .count()
}

pub fn stop() -> Value {
    event("Stop", json!({"background_tasks": []}))
}

pub fn prompt() -> Value {
    event("UserPromptSubmit", json!({"prompt": "Go on."}))
}

fn edit_migration(repo: &Repo) -> Output {
    repo.call(
        "Write",
        json!({"file_path": "/repo/db/migrations/1.sql", "content": ""}),
    )
}

#[test]
fn each_kind_of_change_is_told_and_can_be_restored() {
    for (script, what) in [
        (
            "echo x >> db/migrations/1.sql",
            "db/migrations/1.sql was changed",
        ),
        (
            "cp -p db/migrations/1.sql t; tr a-z A-Z <t >db/migrations/1.sql; touch -r t db/migrations/1.sql; rm t",
            "db/migrations/1.sql was changed",
        ),
        (
            "chmod +x db/migrations/1.sql",
            "db/migrations/1.sql was changed",
        ),
        (
            "ln -sf 2.sql db/migrations/1.sql",
            "db/migrations/1.sql was changed",
        ),
        (
            "git checkout -q db/migrations",
            "db/migrations/1.sql was changed",
        ),
        ("git reset -q --hard", "db/migrations/1.sql was changed"),
        (
            "mkdir -p a/b/migrations; echo x > a/b/migrations/3.sql",
            "a/b/migrations/3.sql was added",
        ),
        (
            "rm -r db",
            "db/migrations/1.sql was deleted, db/migrations/2.sql was deleted",
        ),
        (
            "cd db/migrations; mv 1.sql 3.sql",
            "db/migrations/1.sql was deleted, db/migrations/3.sql was added",
        ),
    ] {
        let repo = repo_with(POLICY);
        repo.write("db/migrations/1.sql", "uncommitted\r\n");
        let state = || repo.sh("git status --short; git diff");
        let earlier = state();
        is_told(&make(&repo, script), what, "migrations");
        assert_ne!(state(), earlier);
        assert_eq!(repo.run(&["restore"]).code, 0);
        assert_eq!(state(), earlier, "{script}");
        repo.gate(&stop()).passes();
    }
}

#[test]
fn what_changes_nothing_protected_is_not_told() {
    let repo = repo_with(POLICY);
    for script in [
        "echo x > main.c",
        "touch db/migrations/1.sql; cp .env t; mv t .env",
        "mkdir db/migrations/__pycache__; echo x > db/migrations/__pycache__/a.pyc",
        "echo x > db/migrations/run.log",
        "mkdir -p node_modules/a/migrations; echo x > node_modules/a/migrations/1.sql",
        r#"echo '{"permissions": {"allow": ["Bash(make)"]}}' > .claude/settings.local.json"#,
    ] {
        make(&repo, script).passes();
    }
    repo.write("db/migrations/1.sql", "saved between two commands");
    make(&repo, "true").passes();
}

#[test]
fn a_merge_in_a_script_is_no_change_but_a_commit_is() {
    let repo = repo_with(POLICY);
    repo.sh(&format!(
        "git switch -qc other; echo x | tee db/migrations/2.sql > db/migrations/3.sql; git add -A; {GIT} commit -qm two; git switch -q main"
    ));
    make(
        &repo,
        &format!("echo x > a.c; git add -A; {GIT} commit -qm a; {GIT} rebase -q other"),
    )
    .passes();
    let output = make(
        &repo,
        &format!("echo y > db/migrations/3.sql; {GIT} commit -qam three"),
    );
    is_told(&output, "db/migrations/3.sql was changed", "migrations");
}

#[test]
fn a_failing_command_is_told_logged_and_blocks_one_stop() {
    let (repo, call) = (repo_with(POLICY), bash_event("make"));
    repo.gate(&call).passes();
    repo.write(".env", "");
    is_told(
        &repo.gate(&failure(&call, "Exit code 2")),
        ".env was changed",
        "keys",
    );
    let log = repo.run(&["log", "--json"]).stdout;
    assert!(
        log.contains(r#""event":"change""#) && log.contains(".env was changed"),
        "{log}"
    );
    repo.gate(&stop()).blocks(
        "Before you finish, tell the user what a command did to protected files: .env was changed. Say that \
         `hookgate restore .env` undoes it. Rule: keys",
    );
    repo.gate(&stop()).passes();
}

#[test]
fn a_background_command_is_watched_until_nothing_runs() {
    for (input, response) in [
        (
            json!({"command": "make", "run_in_background": true}),
            json!({}),
        ),
        (
            json!({"command": "make"}),
            json!({"backgroundTaskId": "b1"}),
        ),
        (json!({"command": "nohup make >/dev/null &"}), json!({})),
    ] {
        let (repo, call) = (repo_with(POLICY), before("Bash", input));
        repo.gate(&call).passes();
        repo.gate(&success(&call, response)).passes();
        repo.gate(&event("Stop", json!({"background_tasks": [{"id": "b1"}]})))
            .passes();
        repo.sh("rm .env");
        let notification = event("UserPromptSubmit", json!({"prompt": "<task-notification>"}));
        is_told(&repo.gate(&notification), ".env was deleted", "keys");
        repo.gate(&notification).passes();
        repo.run(&["restore"]).prints("Restored .env.\n");
        repo.gate(&stop()).passes();
        repo.write(".env", "the user's own");
        repo.gate(&prompt()).passes();
    }
}

#[test]
fn a_copy_is_private_guarded_and_kept_once_until_it_is_forgotten() {
    let repo = repo_with(POLICY);
    repo.sh("chmod 640 .env");
    for _ in 0..2 {
        repo.write(".env", "KEY=only-in-this-file\n");
        is_told(
            &make(&repo, "echo newer > .env"),
            ".env was changed",
            "keys",
        );
    }
    let copy = repo.sh("grep -rlF only-in-this-file ../state");
    assert_eq!((copy.lines().count(), repo.mode(copy.trim())), (1, 0o600));
    repo.gate(&bash_event(&format!("cat {copy}")))
        .denies_by("hookgate-files");
    repo.run(&["restore", "db"]).fails(
        "no earlier version of db is kept. If it is committed, use `git restore`. `hookgate restore --list` shows what is kept.",
    );
    repo.run(&["restore", ".env"]).prints("Restored .env.\n");
    assert_eq!(
        (repo.read(".env").as_str(), repo.mode(".env")),
        ("KEY=only-in-this-file\n", 0o640)
    );
    repo.run(&["restore"]).prints(
        "No reported change is left to undo. Name a path, or run `hookgate restore --list`.\n",
    );
    repo.run(&["restore", ".env"]).prints("Restored .env.\n");
    assert_eq!(repo.read(".env"), "newer\n");

    repo.gate(&event("SessionEnd", json!({}))).passes();
    assert_eq!(
        (
            repo.sh("ls ../state/sessions").as_str(),
            copies_of(&repo, "only-in-this-file")
        ),
        ("", 1)
    );
    repo.run(&["restore", "--forget"])
        .prints("Left .env as it is, and erased its versions.\n");
    assert_eq!(copies_of(&repo, "only-in-this-file"), 0);
}

#[test]
fn a_save_between_two_changes_loses_neither_version() {
    let repo = repo_with(POLICY);
    is_told(&make(&repo, "echo one > .env"), ".env was changed", "keys");
    repo.write(".env", "the user's second");
    is_told(&make(&repo, "echo two > .env"), ".env was changed", "keys");
    assert_eq!(repo.run(&["restore"]).code, 0);
    assert_eq!(repo.read(".env"), "the user's second");
    assert_eq!(copies_of(&repo, "only-in-this-file"), 1);
}

#[test]
fn a_value_that_a_command_has_removed_stays_hidden() {
    let key = concat!("q7Zp2LmX9vKd", "4TbR8sWn3HyC");
    for script in ["rm .env", "echo API_KEY=changeme > .env", "mv .env old"] {
        let repo = repo_with("extends = ['hookgate:secrets']");
        repo.write(".env", format!("API_KEY={key}\n"));
        repo.start();
        assert_eq!(make(&repo, script).code, 0);
        let filtered = || {
            repo.feed(
                &mut repo.command(&["filter", "--root", "."]),
                key.as_bytes(),
            )
        };
        filtered().prints("[hidden: API_KEY]");
        let read = before("Read", json!({"file_path": "/repo/app.log"}));
        let answer = repo
            .gate(&success(&read, json!({"file": {"content": key}})))
            .json();
        assert_eq!(
            answer["hookSpecificOutput"]["updatedToolOutput"]["file"]["content"],
            "[hidden: API_KEY]"
        );
    }
}

#[test]
fn a_file_too_large_to_keep_is_still_noticed() {
    let repo = repo_with(POLICY);
    repo.sh("dd if=/dev/null of=db/migrations/dump bs=1048576 seek=17 2>/dev/null");
    repo.prompt("Go on.").tells_user(
        "hookgate keeps no copy of db/migrations/dump, because too much is uncommitted. Commit it, or list it in .gitignore.",
    );
    assert_eq!(
        make(&repo, "rm db/migrations/dump").json()["systemMessage"],
        "hookgate: While a command ran, protected files changed: db/migrations/dump was deleted. No copy could be \
         kept, so look for the earlier content in git or a backup."
    );
    repo.run(&["restore"]).fails(
        "db/migrations/dump cannot be restored: no copy of it was kept. See to that and retry, or look for it in git or a backup.",
    );
}

#[test]
fn restoring_and_committing_need_the_user() {
    let repo = repo_with(POLICY);
    is_told(
        &make(&repo, "echo x | tee a.c > db/migrations/1.sql"),
        "db/migrations/1.sql was changed",
        "migrations",
    );
    for command in [
        "hookgate restore",
        "npx hookgate restore --forget",
        "./bin/hookgate restore db",
    ] {
        repo.gate(&bash_event(command)).asks(
            "The change may be the user's own, so they must agree before it is undone or its copy is dropped. Rule: hookgate-changes",
        );
    }
    let asks = |command: &str| {
        repo.gate(&bash_event(command)).asks(
            "This commit takes in db/migrations/1.sql, a protected file that a command has changed, so the user must \
             agree to it. `hookgate restore db/migrations/1.sql` undoes the change. Rule: hookgate-changes",
        );
    };
    for command in [
        "git commit -am x",
        "git add -A && git commit -m x",
        "git add . && git commit -m '../a: b'",
        "cd db && git add -u && git commit",
        "git -C db commit -m '/a is fixed' migrations",
    ] {
        asks(command);
    }
    for command in [
        "hookgate restore --list",
        "git add a.c && git commit -m x",
        "git commit -m db",
        "git add -A",
    ] {
        repo.gate(&bash_event(command)).passes();
    }
    repo.sh("git add -A");
    asks("git commit -m x");
    assert_eq!(repo.run(&["restore", "--forget"]).code, 0);
    repo.gate(&bash_event("git commit -m x")).passes();
}

#[test]
fn if_changed_restores_or_ignores() {
    let with = |line: &str| {
        repo_with(&POLICY.replace("deny = \"write\"", &format!("deny = \"write\"\n{line}")))
    };
    let repo = with("if_changed = \"restore\"");
    let json = make(
        &repo,
        "echo made | tee db/migrations/1.sql > db/migrations/3.sql",
    )
    .json();
    assert_eq!(
        json["hookSpecificOutput"]["additionalContext"],
        "While a command ran, protected files changed: db/migrations/1.sql was changed, db/migrations/3.sql was added. \
         That has been undone. Do not repeat it: find another way, or ask the user. Rule: migrations"
    );
    assert_eq!(
        (
            repo.sh("git status --short").as_str(),
            copies_of(&repo, "made")
        ),
        ("", 1)
    );
    repo.gate(&stop()).passes();

    make(&with("if_changed = \"ignore\""), "rm -r db").passes();
    make(&with("unless_command = \"make\""), "rm -r db").passes();
}

#[test]
fn a_session_keeps_its_policy_until_a_person_saves_or_commits_another() {
    for (script, how) in [
        ("echo 'version = 1' > .claude/hookgate.toml", "has changed"),
        ("echo broken > .claude/hookgate.toml", "has changed"),
        ("rm -r .claude", "is gone"),
    ] {
        let repo = repo_with(POLICY);
        let notice = make(&repo, script).json()["systemMessage"].to_string();
        assert!(
            notice.ends_with(&format!(
                "hookgate: .claude/hookgate.toml {how}, {KEEPS_POLICY}\""
            )),
            "{notice}"
        );
        repo.gate(&prompt()).passes();
        make(&repo, "true").passes();
        edit_migration(&repo).denies_by("migrations");
        assert_eq!(repo.run(&["restore"]).code, 0);
        assert_eq!(repo.sh("git status --short"), "");
    }

    let repo = repo_with(POLICY);
    for version in ["1", "1 # again"] {
        assert_eq!(
            make(
                &repo,
                &format!("echo 'version = {version}' > .claude/hookgate.toml")
            )
            .code,
            0
        );
        edit_migration(&repo).denies_by("migrations");
    }
    let other_session = json!({"session_id": "s2"});
    repo.gate(&with(&bash_event("rm -r db"), other_session))
        .passes();
    repo.set_policy("# saved by a person");
    edit_migration(&repo).passes();
}

#[test]
fn git_may_move_the_policy() {
    let repo = repo_with(POLICY);
    repo.sh(&format!(
        "git switch -qc newer; echo 'version = 1' > .claude/hookgate.toml; {GIT} commit -qam newer
         git switch -qc older; git rm -qr .claude; {GIT} commit -qm older; git switch -q main"
    ));
    for (branch, how) in [("older", "is gone"), ("newer", "has changed")] {
        let call = bash_event(&format!("git checkout {branch}"));
        repo.gate(&call).passes();
        repo.sh(&format!("git checkout -q {branch}"));
        repo.gate(&success(&call, json!({}))).tells_user(&format!(
            "hookgate: .claude/hookgate.toml {how}, {KEEPS_POLICY}"
        ));
        edit_migration(&repo).denies_by("migrations");
        repo.gate(&stop()).passes();
    }
    repo.gate(&prompt()).passes();
    edit_migration(&repo).passes();
}

#[test]
fn the_scripts_that_the_gate_runs_are_its_own_files() {
    let repo = repo_with(
        "[approvals]\nnotify = \"python3 bin/tell.py out.log >> sent\"\non_decision = [\"./bin/resume\"]",
    );
    for file in ["bin/tell.py", "out.log", "sent"] {
        repo.write(file, "");
    }
    repo.gate(&bash_event("echo x > bin/tell.py"))
        .denies_by("hookgate-files");
    repo.gate(&bash_event("echo x > bin/resume"))
        .denies_by("hookgate-files");
    repo.gate(&bash_event("rm out.log sent")).passes();
    is_told(
        &make(&repo, "echo x > bin/tell.py"),
        "bin/tell.py was changed",
        "hookgate-files",
    );
}
