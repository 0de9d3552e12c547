use crate::support::*;

fn edit(repo: &Repo, path: &str, content: &str) -> Output {
    repo.write(path, content);
    let event = success(&before("Write", json!({"file_path": repo.root.join(path)})), json!({}));
    repo.feed(&mut repo.command(&["format"]), &repo.wire(&event))
}

#[test]
fn rustfmt_gets_the_workspace_edition_and_only_the_one_file() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", "[workspace.package]\nedition = '2021'");
    repo.write("a/Cargo.toml", "[package]\nedition.workspace = true");
    edit(&repo, "a/src/lib.rs", "mod absent;\nasync fn  f( ){}")
        .tells_claude("PostToolUse", "rustfmt reformatted a/src/lib.rs. Read it again before the next edit.");
    assert_eq!(repo.read("a/src/lib.rs"), "mod absent;\nasync fn f() {}\n");
}

#[test]
fn a_formatter_that_is_missing_or_prints_nothing_changes_nothing() {
    let repo = Repo::empty();
    repo.write(".prettierrc", "{}");
    edit(&repo, "a.js", "a ( )")
        .tells_user("This project uses prettier, which is not installed. Install it to have edits formatted.");
    repo.script("node_modules/.bin/prettier", "exit 0");
    edit(&repo, "a.js", "a ( )").passes();
    assert_eq!(repo.read("a.js"), "a ( )");
}
