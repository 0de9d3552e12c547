//! git's state, against what git really does. The packs' own cases are in tests/cases/packs.

use crate::support::*;

const START: &str =
    "git init -qb main && git config user.name Dev && git config user.email dev@example.com
    mkdir -p src && echo a >src/a && echo b >b && git add -A && git commit -qm One
    git branch old && echo c >c && git add c && git commit -qm Two && git tag start";
const RESET: &str = "git checkout -qfB main start && git clean -qfd && git stash clear";

/// Each denial's reason is the expression's value.
fn showing(command: &str, value: &str) -> Repo {
    let repo = Repo::with(&format!(
        "[rules.show]\ncommand = '{command}'\nrequire = 'git.branch == \"?\"'\nreason = '{value}'"
    ));
    repo.sh(START);
    repo
}

#[test]
fn work_is_said_to_be_lost_exactly_when_git_loses_it() {
    let repo = Repo::with("extends = 'hookgate:git'");
    repo.sh(START);
    let states = [
        "echo WORK >>src/a",
        "echo WORK >>b && git add b",
        "echo WORK >src/new",
        "echo WORK >new && git add new",
        "echo WORK >>b && git stash -q",
    ];
    let commands = [
        "git reset --hard",
        "git checkout -f old",
        "git checkout -- .",
        "git checkout HEAD b",
        "cd src && git restore .",
        "git restore -SW :/",
        "git reset && git checkout .",
        "git clean -fd",
        "git reset && git clean -f",
        "git stash && git reset --hard && git clean -fd",
        "git stash -u && git stash clear",
        "git stash drop",
        "git commit -am Three && git reset --hard && git clean -fd",
    ];
    let is_kept = "grep -rq --exclude-dir=.git WORK . || git grep -q --cached WORK ||
        git grep -q WORK HEAD $(git stash list --format=%H) && echo kept; true";
    for (state, command) in states
        .iter()
        .flat_map(|state| commands.map(|it| (state, it)))
    {
        repo.sh(&format!("{RESET} && {state}"));
        let is_stopped = !bash(&repo, command).stdout.is_empty();
        let ran = repo.sh(&format!("({command}) >/dev/null 2>&1 && echo ran; true"));
        if !ran.is_empty() {
            assert_eq!(
                is_stopped,
                repo.sh(is_kept).is_empty(),
                "{state}; {command}"
            );
        }
    }
}

#[test]
fn a_commit_is_judged_by_what_the_line_stages() {
    let repo = showing("git commit", "{git.branch} {git.staged}");
    repo.sh("echo 1 >>src/a && echo 1 >>b && echo 1 >new && git add b");
    for (command, shown) in [
        ("git commit", r#"main ["b"]"#),
        ("git commit -a", r#"main ["b","src/a"]"#),
        ("git commit src", r#"main ["src/a"]"#),
        ("git add -A && git commit", r#"main ["b","new","src/a"]"#),
        (
            "git reset && cd src && git add . && git commit",
            r#"main ["src/a"]"#,
        ),
        (
            "git stash && echo 1 >d && git add d && git commit",
            r#"main ["d"]"#,
        ),
        ("git switch -c topic && git commit", r#"topic ["b"]"#),
        (
            "git worktree add -b side ../side && cd ../side && git commit",
            "side []",
        ),
    ] {
        bash(&repo, command).denies(&format!("{shown} Rule: show"));
    }
}

#[test]
fn the_default_branch_is_the_remotes_and_else_a_usual_one() {
    let repo = showing("git push", "{git.default_branch}");
    let is = |name: &str| bash(&repo, "git push").denies(&format!("{name} Rule: show"));
    is("main");
    repo.sh("git branch -m master");
    is("master");
    repo.sh("git update-ref refs/remotes/origin/dev HEAD
        git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev");
    is("dev");
}

#[test]
fn each_entry_names_its_cause_and_the_next_step() {
    let repo = Repo::with("extends = ['hookgate:git', 'hookgate:files']");
    repo.sh(&format!("{START} && echo 1 >>b"));
    for (command, reason) in [
        (
            "git push -f",
            "This would rewrite or delete main, which the team shares. Agree only if its commits may go: git revert undoes one safely. Rule: force-push",
        ),
        (
            "git restore b",
            "This would discard work that no commit holds: b. Agree only if it may go, or have it committed first. Rule: lose-work",
        ),
        (
            "git commit -n",
            "This would skip the repository's git hooks. Agree only if what they report need not be fixed. Rule: skip-hooks",
        ),
        (
            "HUSKY=0 git commit",
            "This would switch off the repository's git hooks. Agree only if what they report need not be fixed. Rule: switch-off-hooks",
        ),
        (
            "rm .git/hooks/pre-push",
            "This would remove one of the repository's git hooks. Agree only if it is no longer wanted. Rule: remove-hooks",
        ),
        (
            "rm .git/HEAD",
            "This would change .git/HEAD. This is the repository's history, which may hold the only copy of a commit. Agree only if git's own commands cannot do it. Rule: repository",
        ),
    ] {
        bash(&repo, command).asks(reason);
    }
    bash(&repo, "rm -r *").denies("This would remove the whole project or the home folder, or all that is in it. Name the files that should go. Rule: remove-all");
}
