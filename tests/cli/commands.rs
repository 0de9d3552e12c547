//! Facts and rules on commands.

use crate::support::*;

const RULE: &str = "test-before-commit";

fn run(repo: &Repo, command: &str) {
    repo.complete(
        "Bash",
        json!({"command": command}),
        json!({"stdout": "", "interrupted": false}),
    );
}

#[test]
fn a_fact_is_earned_only_when_success_of_the_call_proves_it() {
    let repo = Repo::suite("workflow");
    for (command, proves) in [
        (
            "cd packages/api && CI=1 timeout 60 npm --silent test > /tmp/log 2>&1",
            true,
        ),
        ("set -e; cargo +nightly test; echo done", true),
        ("npm test || exit 1; echo done", true),
        ("npm test; code=$?; echo done; exit $code", true),
        ("bash -o pipefail -c 'npm test | tail'", true),
        ("perl -pi -e s/a/b/ src/app.js && npm test", true),
        ("npm test; echo done", false),
        ("npm test &", false),
        ("! npm test", false),
        ("make || npm test", false),
        ("if npm test; then echo ok; fi", false),
        ("echo $(npm test)", false),
        ("set -e; npm test && echo ok; echo done", false),
        ("trap 'exit 0' EXIT; npm test", false),
        ("cargo test --no-run", false),
        ("cargo test -- --list", false),
        ("cd ../home && npm test", false),
        ("npm test && echo x >> src/app.js", false),
    ] {
        run(&repo, command);
        assert_eq!(
            bash(&repo, "git commit -m x").code == 0,
            proves,
            "{command}"
        );
    }
}

#[test]
fn one_call_may_test_and_commit_unless_a_watched_file_changes_between() {
    let repo = Repo::suite("workflow");
    for command in [
        "npm test && echo x >> README.md && git commit",
        "if npm test; then git commit; fi",
        "echo x > src/a && npm test && git commit",
    ] {
        bash(&repo, command).passes();
    }
    for command in [
        "npm test && echo x >> src/app.js && git commit",
        "npm test && > src/app.js && git commit",
        "npm test && rm -r tests && git commit",
        "npm test && npx prettier --write . && git commit",
        "npm test && npm run format && git commit",
        "npm test | tail && git commit",
        "npm test || git commit",
        "npm() { :; }; npm test && git commit",
    ] {
        assert!(
            bash(&repo, command).stderr.ends_with(&format!("{RULE}\n")),
            "{command}"
        );
    }
    run(&repo, "npm test");
    bash(&repo, "touch src/new.js; git commit").denies_by(RULE);
    bash(&repo, "npm test; git commit").denies_by(RULE);
    repo.call("PowerShell", json!({"command": "git push -f"}))
        .denies_by("no-force-push");
}

#[test]
fn the_fact_lapses_when_anyone_changes_a_watched_file() {
    for (change, lapses) in [
        ("echo x > src/new.js", true),
        ("rm tests/test_secrets.py", true),
        ("mv src/app.js src/main.js", true),
        (
            "cp -p src/app.js old; perl -pi -e s/key/kez/ src/app.js; touch -r old src/app.js",
            true,
        ),
        (
            "touch src/app.js; mkdir src/build; echo x > src/build/ignored",
            false,
        ),
    ] {
        let repo = Repo::suite("workflow");
        run(&repo, "npm test");
        repo.sh(change);
        assert_eq!(bash(&repo, "git commit").code == 2, lapses, "{change}");
    }
}

#[test]
fn a_change_while_the_tests_run_earns_nothing() {
    let repo = Repo::suite("workflow");
    let tests = bash_event("npm test");
    repo.gate(&tests).passes();
    repo.sh("echo x >> src/app.js");
    repo.gate(&success(&tests, json!({}))).passes();
    bash(&repo, "git commit").denies_by(RULE);
}

#[test]
fn commands_match_by_program_subcommands_and_flags() {
    for (pattern, matching, other) in [
        (
            "git push -f",
            "git -C x push -uf origin",
            "git stash push -f",
        ),
        ("git commit -n", "git commit -anm x", "git commit -m '-n'"),
        ("rm -rf", "xargs rm -f -r", "rm -r a"),
        (
            "kubectl delete",
            "kubectl -n prod delete pod",
            "kubectl get delete",
        ),
        (
            "terraform apply -auto-approve",
            "terraform apply -auto-approve",
            "terraform apply -var x",
        ),
        (
            "deploy --env=prod",
            "./bin/deploy --env prod",
            "deploy --env=test",
        ),
        (
            "make deploy",
            "make ENV=prod build deploy",
            "make deploy-docs",
        ),
        (
            "npm publish",
            "npm --loglevel silent publish",
            "npm run publish",
        ),
        (
            "python manage.py migrate",
            "python3 ./manage.py migrate",
            "python manage.py test",
        ),
        ("./deploy.sh", "bash deploy.sh", "cat deploy.sh"),
        (
            "pytest",
            "uv run python3 -m pytest -x",
            "pip install pytest",
        ),
        ("python -m pytest", "python -m pytest", "python -m pip"),
    ] {
        let repo = Repo::with(&format!(
            "[rules.no]\ncommand = '{pattern}'\nreason = 'No.'"
        ));
        assert_eq!(
            (bash(&repo, matching).code, bash(&repo, other).code),
            (2, 0),
            "{pattern}"
        );
    }
}
