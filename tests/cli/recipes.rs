//! The recipes, as docs/rollout.md has them.

use crate::support::*;

fn recipe(title: &str) -> Repo {
    let page = read_source("docs/rollout.md");
    let (_, rest) = page
        .split_once(&format!("### {title}\n\n```toml\n"))
        .unwrap();
    let repo = Repo::with(rest.split_once("```").unwrap().0);
    assert_eq!(repo.run(&["check"]).code, 0, "{title}");
    repo.sh("mkdir src && echo a > src/a.ts && touch CHANGELOG.md NOTES.md && git init -qb main && git add -A");
    repo.sh("git -c user.name=a -c user.email=a@example.com commit -qm a");
    repo
}

fn write(path: &str, content: &str) -> Value {
    before("Write", json!({"file_path": path, "content": content}))
}

/// Each call with the rule that stops it, or none.
#[track_caller]
fn judges(repo: &Repo, calls: &[(Value, &str)]) {
    for (call, rule) in calls {
        let output = repo.gate(call);
        let decided = output
            .stdout
            .rsplit_once("Rule: ")
            .map(|(_, rest)| rest.trim_end_matches(['"', '}', '\n']));
        assert_eq!(
            decided.unwrap_or(&output.stdout),
            *rule,
            "{call}: {output:?}"
        );
    }
}

#[test]
fn work_on_a_branch() {
    judges(
        &recipe("Work on a branch"),
        &[
            (bash_event("git commit -m a"), "commit-on-a-branch"),
            (
                bash_event("git switch -c fix && git commit -m a && git push -u origin HEAD"),
                "",
            ),
            (
                bash_event("git switch -c fix && git push origin HEAD:main"),
                "push-a-branch",
            ),
        ],
    );
}

#[test]
fn use_the_teams_package_manager() {
    judges(
        &recipe("Use the team's package manager"),
        &[
            (bash_event("cd src && npm i zod"), "use-pnpm"),
            (bash_event("pnpm install && npm view zod"), ""),
        ],
    );
}

#[test]
fn write_conventional_commit_messages() {
    judges(
        &recipe("Write conventional commit messages"),
        &[
            (
                bash_event("git commit -am 'Round the total'"),
                "commit-message",
            ),
            (bash_event("git commit -m 'fix(cart): round the total'"), ""),
            (
                bash_event(
                    "git commit -m \"$(cat <<'EOF'\nfeat: add a cart\n\nIt's new.\nEOF\n)\"",
                ),
                "",
            ),
            (bash_event("git commit --amend --no-edit"), ""),
        ],
    );
}

#[test]
fn keep_the_changelog_with_the_code() {
    let repo = recipe("Keep the changelog with the code");
    repo.sh("echo b | tee src/a.ts CHANGELOG.md NOTES.md");
    judges(
        &repo,
        &[
            (bash_event("git add src && git commit -m a"), "changelog"),
            (bash_event("git add NOTES.md && git commit -m a"), ""),
            (bash_event("git commit -am a"), ""),
        ],
    );
}

#[test]
fn silence_no_checker() {
    let repo = recipe("Silence no checker");
    repo.write("src/old.ts", "// @ts-ignore\n");
    judges(
        &repo,
        &[
            (
                write("/repo/src/a.ts", "// @ts-ignore\na"),
                "no-suppressions",
            ),
            (write("/repo/src/old.ts", "// @ts-ignore\nb\n"), ""),
            (write("/repo/NOTES.md", "Never use @ts-ignore."), ""),
        ],
    );
}

#[test]
fn leave_no_stray_notes() {
    judges(
        &recipe("Leave no stray notes"),
        &[
            (write("/repo/SUMMARY.md", "a"), "no-notes"),
            (bash_event("echo a > src/PLAN.md"), "no-notes"),
            (write("/repo/NOTES.md", "a"), ""),
            (write("/repo/docs/cart.md", "a"), ""),
        ],
    );
}

#[test]
fn write_only_in_the_project() {
    judges(
        &recipe("Write only in the project"),
        &[
            (write("/etc/hosts", "a"), "stay-inside"),
            (
                bash_event("echo a > src/b 2> /dev/null && cp src/b /tmp/b && cat /etc/hosts"),
                "",
            ),
        ],
    );
}

#[test]
fn ask_before_production() {
    judges(
        &recipe("Ask before production"),
        &[
            (bash_event("terraform -chdir=infra apply"), "production"),
            (
                bash_event("psql shop -c 'DROP TABLE orders'"),
                "keep-the-data",
            ),
            (bash_event("terraform plan && psql shop -c 'select 1'"), ""),
        ],
    );
}

#[test]
fn keep_a_reviewer_read_only() {
    let reviewer = |call: Value| with(&call, json!({"agent_id": "a1", "agent_type": "reviewer"}));
    judges(
        &recipe("Keep a reviewer read-only"),
        &[
            (
                reviewer(bash_event("sed -i s/a/b/ src/a.ts")),
                "reviewers-only-read",
            ),
            (reviewer(bash_event("cat src/a.ts 2> /dev/null")), ""),
            (write("/repo/src/a.ts", "b"), ""),
        ],
    );
}

#[test]
fn finish_with_passing_tests() {
    let repo = recipe("Finish with passing tests");
    let stop = event("Stop", json!({}));
    judges(
        &repo,
        &[
            (stop.clone(), ""),
            (write("/repo/src/a.ts", "b"), ""),
            (stop.clone(), "finish-tested"),
        ],
    );
    repo.complete(
        "Bash",
        json!({"command": "make test"}),
        json!({"stdout": "", "stderr": ""}),
    );
    judges(&repo, &[(stop, "")]);
}
