use crate::support::*;

fn repo(tests: &str) -> Repo {
    let repo = Repo::with("# Ours.\r\n[rules.a]\r\ntool = 'WebFetch'\r\nreason = 'No.'");
    repo.sh("git init -q . && touch a.go a.py a.rs a.js && git add a.*");
    assert_eq!(repo.run(&["init", "--tests", tests]).code, 0);
    assert_eq!(repo.run(&["check"]).stderr, "");
    repo
}

#[test]
fn only_a_whole_run_earns_a_commit() {
    let cases: [(&str, &[&str], &[&str]); 5] = [
        (
            "go test ./...",
            &["go test -v -race -count=1 ./... 2>&1"],
            &[
                "go test -run Nothing ./...",
                "go test -list . ./...",
                "go test",
                "GOFLAGS=-run=X go test ./...",
            ],
        ),
        (
            "uv run pytest",
            &["pytest -xq -n 4", "python -m pytest tests/"],
            &["pytest -k x", "pytest a.py", "cd .claude && pytest"],
        ),
        (
            "cargo test",
            &["cargo test -q -- --nocapture"],
            &["cargo test name", "cargo test --no-run"],
        ),
        (
            "npm run lint && npm test",
            &["npm run lint && npm run test"],
            &["npm test", "npm run lint && npm test -- -t x"],
        ),
        (r#"./t "'''{a}\" é""#, &[r#"./t -v "'''{a}\" é""#], &["./t"]),
    ];
    for (tests, whole, partial) in cases {
        let repo = repo(tests);
        let commit = |run: &str| {
            repo.call(
                "Bash",
                json!({"command": format!("{run} && git commit -m x")}),
            )
        };
        whole
            .iter()
            .chain([&tests])
            .for_each(|run| assert_eq!(commit(run).stderr, "", "{run}"));
        partial
            .iter()
            .for_each(|run| commit(run).denies_by("test-before-commit"));
    }
}

#[test]
fn a_commit_of_unwatched_files_needs_no_run() {
    let repo = repo("pytest");
    let commit = || bash(&repo, "git commit -m x");
    commit().denies_by("test-before-commit");
    repo.sh("git rm -q --cached a.* && touch README.md && git add README.md");
    commit().passes();
}

#[test]
fn a_second_init_replaces_only_its_own_text() {
    let (repo, file) = (repo("pytest"), ".claude/hookgate.toml");
    let first = repo.read(file);
    for tests in ["pytest", "make test", "pytest"] {
        assert_eq!(repo.run(&["init", "--tests", tests]).code, 0);
        assert_eq!(repo.read(file) == first, tests == "pytest");
    }
    repo.write(file, first.replace("then commit", "please"));
    repo.run(&["init", "--tests", "make test"]).fails(
        "the policy has its own `tests_passed` or `test-before-commit`. Edit them there, or remove both and run this again.",
    );
}
