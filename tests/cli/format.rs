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
    edit(&repo, "a/src/lib.rs", "mod absent;\nasync fn  f( ){}").tells_claude(
        "PostToolUse",
        "rustfmt reformatted a/src/lib.rs: line 2 changed. Your next Edit must match the new text.",
    );
    assert_eq!(repo.read("a/src/lib.rs"), "mod absent;\nasync fn f() {}\n");
}

#[test]
fn a_formatter_that_is_missing_or_prints_nothing_changes_nothing() {
    let repo = Repo::empty();
    repo.write(".prettierrc", "{}");
    edit(&repo, "a.js", "a ( )")
        .tells_user("This project uses prettier, which is not installed. Install it to have edits formatted.");
    edit(&repo, "b.js", "b ( )").passes();
    repo.script("node_modules/.bin/prettier", "exit 0");
    edit(&repo, "a.js", "a ( )").passes();
    assert_eq!(repo.read("a.js"), "a ( )");
}

/// A project whose `*.txt` files go through this script, with the file as `$1`.
fn with_script(script: &str, settings: &str) -> Repo {
    let repo =
        Repo::with(&format!("[formatters.shout]\nmatch = '*.txt'\ncommand = ['./shout', '{{file}}']\n{settings}"));
    repo.script("shout", script);
    repo
}

const SHOUT: &str = r#"sed -i 's/.*/\U&/' "$1""#;

#[test]
fn claude_is_told_the_lines_and_the_file_keeps_its_mode_and_links() {
    let repo = with_script(SHOUT, "");
    repo.sh("touch real.txt; chmod 751 real.txt; ln real.txt hard; ln -s real.txt '$(a) b.txt'");
    edit(&repo, "$(a) b.txt", "a\nb\nC\nd\n").tells_claude(
        "PostToolUse",
        "shout reformatted $(a) b.txt: lines 1-2, 4 changed. Your next Edit must match the new text.",
    );
    assert_eq!((repo.read("hard").as_str(), repo.mode("real.txt")), ("A\nB\nC\nD\n", 0o751));
    assert_eq!(repo.sh("ls"), "$(a) b.txt\nhard\nreal.txt\nshout\n");
    edit(&repo, "real.txt", "A\n").passes();
}

#[test]
fn a_formatter_that_fails_hangs_or_empties_the_file_leaves_it_as_written() {
    for (script, cause) in [
        (r#": > "$1"; echo "$1:3: no" >&2; exit 1"#, Some("a.txt:3: no")),
        (r#": > "$1"; sleep 60"#, Some("it did not finish in 1 s. Raise `[format] timeout` if it needs longer.")),
        (r#": > "$1""#, None),
    ] {
        let repo = with_script(script, "[format]\ntimeout = '1s'");
        let answer = edit(&repo, "a.txt", "a\n");
        cause.map_or_else(
            || answer.passes(),
            |cause| {
                answer
                    .tells_claude("PostToolUse", &format!("shout could not format a.txt, which is unchanged: {cause}"))
            },
        );
        assert_eq!(repo.read("a.txt"), "a\n");
    }
}

#[test]
fn an_edit_made_while_the_formatter_runs_is_kept() {
    let repo = with_script(&format!("[ -e once ] || echo b >> a.txt; touch once; {SHOUT}"), "");
    assert_eq!(edit(&repo, "a.txt", "a\n").code, 0);
    assert_eq!(repo.read("a.txt"), "A\nB\n");
}

#[test]
fn some_files_are_left_alone() {
    let repo = with_script(
        SHOUT,
        "[format]\nexclude = 'old/'\nskip_unformatted = true\n[paths.frozen]\nmatch = 'frozen.txt'\ndeny = 'write'\nreason = 'No.'",
    );
    repo.sh("ln -s ../outside.txt link.txt; echo a > locked.txt; chmod 444 locked.txt");
    for path in ["old/a.txt", "frozen.txt", "../outside.txt", "link.txt", "a.md"] {
        edit(&repo, path, "a\n").passes();
    }
    repo.run(&["format", "locked.txt", "old/a.txt"]).prints(
        "locked.txt was left alone, because it is not a writable file of at most 8 MiB.\nold/a.txt was left alone, because `[format] exclude` lists it.\n",
    );
    for (original, expected) in [("untidy\n", "a\n"), ("TIDY\n", "A\n")] {
        repo.write("a.txt", "a\n");
        let event = success(&before("Edit", json!({"file_path": "/repo/a.txt"})), json!({"originalFile": original}));
        repo.feed(&mut repo.command(&["format"]), &repo.wire(&event));
        assert_eq!(repo.read("a.txt"), expected);
    }
}

#[test]
fn stop_formats_what_the_turn_changed_and_not_the_users_earlier_work() {
    for setup in ["git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a", ":"] {
        let repo = with_script(SHOUT, "");
        repo.sh(&format!("echo a | tee old.txt mine.txt theirs.txt; {setup}; echo b >> mine.txt; echo b > draft.txt"));
        let send =
            |name: &str| repo.feed(&mut repo.command(&["format"]), &repo.wire(&event(name, json!({"prompt": "Go"}))));
        send("Stop").passes();
        send("UserPromptSubmit").passes();
        repo.sh("echo c >> theirs.txt; echo c > new.txt");
        send("Stop")
            .tells_user("shout reformatted new.txt: line 1 changed.\nshout reformatted theirs.txt: lines 1-2 changed.");
        assert_eq!(repo.sh("cat old.txt mine.txt draft.txt"), "a\na\nb\nb\n");
        send("Stop").passes();
    }
}

#[test]
fn explain_says_which_formatter_and_why() {
    let repo = Repo::empty();
    for (file, content) in [
        (".prettierrc", "{}"),
        (".prettierignore", "dist"),
        ("web/biome.json", "{}"),
        ("lint/biome.jsonc", "// Linting only\n{\"formatter\": {\"enabled\": false}}"),
        ("a/pyproject.toml", "[tool.ruff]\n[tool.black]"),
        ("b/pyproject.toml", "[tool.ruff.format]\n[tool.black]"),
        ("c/pyproject.toml", "[tool.isort]\nprofile = 'black'"),
    ] {
        repo.write(file, content);
    }
    repo.script("node_modules/.bin/prettier", "cat");
    let prettier = "prettier (node_modules/.bin/prettier), because of .prettierrc";
    for (file, formatter) in [
        ("web/a.ts", "biome (not installed), because of web/biome.json"),
        ("web/a.md", prettier),
        ("lint/a.ts", prettier),
        ("lint/dist/a.ts", "none, because .prettierignore ignores it"),
        ("a/a.py", "black (not installed), because of a/pyproject.toml"),
        ("b/a.py", "ruff (not installed), because of b/pyproject.toml"),
        ("c/a.py", "none, because the project shows no formatter for it"),
    ] {
        repo.feed(repo.command(&["explain", file]).env("PATH", ""), b"").prints(&format!("Formatter: {formatter}\n"));
    }
    repo.set_policy("[format]\ndisable = 'biome'");
    assert!(repo.run(&["explain", "web/a.ts"]).stdout.ends_with(&format!("{prettier}\n")));
}

#[test]
fn a_worktree_uses_the_main_checkouts_formatter() {
    let repo = Repo::suite("files");
    repo.script("node_modules/.bin/prettier", "tr a b");
    repo.write(".claude/worktrees/fix/.prettierrc", "{}");
    assert_eq!(edit(&repo, ".claude/worktrees/fix/a.js", "a\n").code, 0);
    assert_eq!(repo.read(".claude/worktrees/fix/a.js"), "b\n");
}
