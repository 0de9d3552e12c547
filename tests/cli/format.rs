use crate::support::*;

pub fn edit(repo: &Repo, path: &str, content: &str) -> Output {
    repo.write(path, content);
    let event = success(
        &before("Write", json!({"file_path": repo.root.join(path)})),
        json!({}),
    );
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
fn without_a_manifest_rustfmt_keeps_its_configured_edition() {
    let repo = Repo::empty();
    repo.write("rustfmt.toml", "edition = '2024'");
    edit(&repo, "a.rs", "use a::{b10, b2};\n");
    assert_eq!(repo.read("a.rs"), "use a::{b2, b10};\n");
}

#[test]
fn a_formatter_that_is_missing_or_prints_nothing_changes_nothing() {
    let repo = Repo::empty();
    repo.write(".prettierrc", "{}");
    edit(&repo, "a.js", "a ( )").tells_user(
        "This project uses prettier, which is not installed. Install it to have edits formatted.",
    );
    edit(&repo, "b.js", "b ( )").passes();
    repo.script("node_modules/.bin/prettier", "exit 0");
    edit(&repo, "a.js", "a ( )").passes();
    assert_eq!(repo.read("a.js"), "a ( )");
}

/// A project whose `*.txt` files go through this script, with the file as `$1`.
pub fn with_script(script: &str, settings: &str) -> Repo {
    let repo = Repo::with(&format!(
        "[formatters.shout]\nmatch = '*.txt'\ncommand = ['./shout', '{{file}}']\n{settings}"
    ));
    repo.script("shout", script);
    repo
}

pub const SHOUT: &str = r#"perl -pi -e '$_ = uc' "$1""#;
/// Changes layout alone, so that a part of its work can be applied.
pub const SQUEEZE: &str = r#"perl -pi -e 's/  */ /g' "$1""#;

#[test]
fn claude_is_told_the_lines_and_the_file_keeps_its_mode_and_links() {
    let repo = with_script(SHOUT, "");
    repo.sh("touch real.txt; chmod 751 real.txt; ln real.txt hard; ln -s real.txt '$(a) b.txt'");
    edit(&repo, "$(a) b.txt", "a\nb\nC\nd\n").tells_claude(
        "PostToolUse",
        "shout reformatted $(a) b.txt: lines 1-2, 4 changed. Your next Edit must match the new text.",
    );
    assert_eq!(
        (repo.read("hard").as_str(), repo.mode("real.txt")),
        ("A\nB\nC\nD\n", 0o751)
    );
    assert_eq!(repo.sh("ls"), "$(a) b.txt\nhard\nreal.txt\nshout\n");
    edit(&repo, "real.txt", "A\n").passes();
}

#[test]
fn a_formatter_that_fails_hangs_or_empties_the_file_leaves_it_as_written() {
    for (script, cause) in [
        (
            r#": > "$1"; echo "$1:3: no" >&2; exit 1"#,
            Some("a.txt:3: no"),
        ),
        (
            r#": > "$1"; sleep 60"#,
            Some("it did not finish in 1 s. Raise `[format] timeout` if it needs longer."),
        ),
        (r#": > "$1""#, None),
    ] {
        let repo = with_script(script, "[format]\ntimeout = '1s'");
        let answer = edit(&repo, "a.txt", "a\n");
        cause.map_or_else(
            || answer.passes(),
            |cause| {
                answer.tells_claude(
                    "PostToolUse",
                    &format!("shout could not format a.txt, which is unchanged: {cause}"),
                )
            },
        );
        assert_eq!(repo.read("a.txt"), "a\n");
    }
}

#[test]
fn an_edit_made_while_the_formatter_runs_is_kept() {
    let repo = with_script(
        &format!("[ -e once ] || echo b >> a.txt; touch once; {SHOUT}"),
        "",
    );
    assert_eq!(edit(&repo, "a.txt", "a\n").code, 0);
    assert_eq!(repo.read("a.txt"), "A\nB\n");
}

#[test]
fn some_files_are_left_alone() {
    let repo = with_script(
        SHOUT,
        "[format]\nexclude = 'old/'\nuntidy = 'skip'\n[paths.frozen]\nmatch = 'frozen.txt'\ndeny = 'write'\nreason = 'No.'",
    );
    repo.sh("ln -s ../outside.txt link.txt; echo a > locked.txt; chmod 444 locked.txt");
    for path in [
        "old/a.txt",
        "frozen.txt",
        "../outside.txt",
        "link.txt",
        "a.md",
    ] {
        edit(&repo, path, "a\n").passes();
    }
    repo.run(&["format", "locked.txt", "old/a.txt"]).prints(
        "locked.txt was left alone, because it is not a writable file of at most 8 MiB.\nold/a.txt was left alone, because `[format] exclude` lists it.\n",
    );
    for (original, expected) in [("untidy\n", "a\n"), ("TIDY\n", "A\n")] {
        repo.write("a.txt", "a\n");
        let event = success(
            &before("Edit", json!({"file_path": "/repo/a.txt"})),
            json!({"originalFile": original}),
        );
        repo.feed(&mut repo.command(&["format"]), &repo.wire(&event));
        assert_eq!(repo.read("a.txt"), expected);
    }
}

#[test]
fn stop_formats_what_the_turn_changed_and_not_the_users_earlier_work() {
    for setup in [
        "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a",
        ":",
    ] {
        let repo = with_script(SQUEEZE, "");
        repo.sh(&format!("echo 'a  a' | tee old.txt mine.txt theirs.txt; {setup}; echo 'b  b' | tee -a mine.txt draft.txt"));
        let send = |name: &str| send(&repo, name, json!({"prompt": "Go"}));
        send("Stop").passes();
        send("UserPromptSubmit").passes();
        repo.sh("echo 'c  c' | tee -a theirs.txt new.txt");
        send("Stop")
            .tells_user("shout reformatted new.txt: line 1 changed.\nshout reformatted theirs.txt: line 2 changed.");
        assert_eq!(
            repo.sh("cat old.txt mine.txt draft.txt theirs.txt"),
            "a  a\na  a\nb  b\nb  b\na  a\nc c\n"
        );
        send("Stop").passes();
    }
}

pub const GIT: &str = "git -c user.name=a -c user.email=a@example.com";

pub fn send(repo: &Repo, name: &str, fields: Value) -> Output {
    repo.feed(
        &mut repo.command(&["format"]),
        &repo.wire(&event(name, fields)),
    )
}

/// What Stop says after a turn that runs this script.
pub fn turn(repo: &Repo, script: &str) -> Output {
    send(repo, "UserPromptSubmit", json!({"prompt": "Go"})).passes();
    repo.sh(script);
    send(repo, "Stop", json!({}))
}

pub fn committed(settings: &str) -> Repo {
    let repo = with_script(SHOUT, settings);
    repo.sh(&format!(
        "git init -qb main; seq 9 | sed s/^/a/ | tee a.txt b.txt; echo T > t.txt; git add .; {GIT} commit -qm a"
    ));
    repo
}

#[test]
fn stop_leaves_earlier_work_that_the_turn_only_moved() {
    let other = format!(
        "git checkout -qb other; perl -0pi -e s/a/o/ a.txt b.txt; {GIT} commit -qam o; git checkout -q main"
    );
    for (earlier, script) in [
        (
            format!("echo b >> a.txt; echo c > new.txt; {GIT} stash -qu"),
            "git stash pop".into(),
        ),
        (
            "mkdir wip; echo c > wip/c.txt".into(),
            "mv wip moved".into(),
        ),
        (":".into(), "git mv a.txt c.txt; mv b.txt d.txt".into()),
        (
            format!("echo b >> a.txt; {GIT} commit -qam b"),
            "git reset --soft HEAD~".into(),
        ),
        (other.clone(), "git checkout other -- a.txt".into()),
        (
            format!(
                "{other}; perl -0pi -e s/a/m/ a.txt; perl -pi -e 's/a/m/ if $. == 9' b.txt; {GIT} commit -qam m"
            ),
            format!("! {GIT} merge other"),
        ),
    ] {
        let repo = committed("");
        repo.sh(&earlier);
        assert_eq!(turn(&repo, &script).stdout, "", "{script}");
    }
    turn(&committed(""), "cp a.txt c.txt; git add c.txt")
        .tells_user("shout reformatted c.txt: lines 1-9 changed.");
}

#[test]
fn stop_is_not_misled_by_a_new_repository_or_an_earlier_conflict() {
    let repo = with_script(SHOUT, "");
    repo.write("users.txt", "a\n");
    turn(&repo, "git init -q; echo a > new.txt")
        .tells_user("shout reformatted new.txt: line 1 changed.");
    let repo = committed("");
    repo.sh(&format!(
        "echo s > t.txt; {GIT} stash -q; echo c > t.txt; {GIT} commit -qam c; ! git stash pop"
    ));
    turn(&repo, "echo a > new.txt; git add new.txt")
        .tells_user("shout reformatted new.txt: line 1 changed.");
}

#[test]
fn stop_judges_untidiness_by_the_start_of_the_turn() {
    let repo = committed("[format]\nuntidy = 'skip'");
    repo.sh("echo untidy | tee t.txt draft.txt; echo TIDY > a.txt");
    turn(&repo, "echo more | tee -a t.txt draft.txt a.txt b.txt")
        .tells_user("shout reformatted a.txt: line 2 changed.");
}

#[test]
fn a_background_notice_starts_a_turn_only_after_a_stop() {
    let repo = committed("");
    let notice = || {
        send(
            &repo,
            "UserPromptSubmit",
            json!({"prompt": "<task-notification>"}),
        )
        .passes()
    };
    turn(&repo, ":").passes();
    repo.write("users.txt", "a\n");
    notice();
    repo.write("claudes.txt", "b\n");
    notice();
    send(&repo, "Stop", json!({})).tells_user("shout reformatted claudes.txt: line 1 changed.");
}

#[test]
fn stop_follows_a_turn_into_a_submodule_and_a_new_worktree() {
    let repo = committed("");
    repo.sh(&format!(
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib; {GIT} commit -qm s"
    ));
    turn(&repo, "echo b >> lib/t.txt").tells_user("shout reformatted lib/t.txt: line 2 changed.");
    repo.sh("git worktree add -q .claude/worktrees/new; echo b >> .claude/worktrees/new/t.txt");
    send(&repo, "Stop", json!({"cwd": "/repo/.claude/worktrees/new"}))
        .tells_user("shout reformatted t.txt: line 2 changed.");
}

#[test]
fn a_command_that_takes_no_input_cannot_replace_the_file() {
    let repo = Repo::with(
        "[formatters.all]\nmatch = '*.txt'\ncommand = ['tidy-all']\n[formatters.up]\nmatch = '*.md'\ncommand = ['tr', 'a', 'A']",
    );
    repo.script("node_modules/.bin/tidy-all", "echo 1 file reformatted");
    edit(&repo, "a.txt", "a\n").tells_claude(
        "PostToolUse",
        "all could not format a.txt, which is unchanged: its command did not read stdin. Add \"{file}\" to it.",
    );
    edit(&repo, "a.md", "a\n");
    repo.write(".git/info/exclude", "b.md");
    edit(&repo, "b.md", "a\n").passes();
    repo.write("c.md", "<<<<<<< HEAD\na\n=======\n>>>>>>> other\n");
    repo.run(&["format", "c.md"])
        .prints("c.md was left alone, because it holds a merge conflict.\n");
    assert_eq!(repo.sh("cat a.txt a.md b.md"), "a\nA\na\n");
}

#[test]
fn only_a_real_sign_chooses_a_formatter() {
    let off = r#"{"formatter": {"enabled": false}}"#;
    let (ruff, clang) = (("pyproject.toml", "[tool.ruff]"), (".clang-format", ""));
    for (files, file, formatter) in [
        (
            &[(
                "pyproject.toml",
                "[tool.ruff]\nline-length = 120 # wider than black",
            )][..],
            "a.py",
            "ruff",
        ),
        (
            &[(
                "pyproject.toml",
                "description = 'black'\nreadme = 'A black-box optimizer'",
            )],
            "a.py",
            "none,",
        ),
        (
            &[("pyproject.toml", "dev = ['pytest', 'black>=24']")],
            "a.py",
            "black",
        ),
        (
            &[(
                "pyproject.toml",
                "[tool.poetry.group.dev.dependencies]\r\nblack = '^24'",
            )],
            "a.py",
            "black",
        ),
        (
            &[("requirements-dev.txt", "black[d]==24.1")],
            "a.py",
            "black",
        ),
        (
            &[
                ("pyproject.toml", "[tool.black]"),
                ("svc/pyproject.toml", "[tool.ruff]"),
            ],
            "svc/a.py",
            "ruff",
        ),
        (
            &[
                ("pyproject.toml", "[tool.black]"),
                ("svc/pyproject.toml", "[tool.ruff.lint]"),
            ],
            "svc/a.py",
            "black",
        ),
        (&[ruff, (".style.yapf", "")], "a.py", "none,"),
        (&[ruff, ("other/.git/HEAD", "")], "other/a.py", "none,"),
        (
            &[clang, ("a.m", "function y = f(x)\n% it's {\nend")],
            "a.m",
            "none,",
        ),
        (&[clang, ("a.m", "#import <a.h>")], "a.m", "clang-format"),
        (
            &[(
                ".editorconfig",
                "[*]\nindent_size = 2\n[*.sh]\nend_of_line = lf\n[*.{ps1,fish}]\nindent_size = 2",
            )],
            "a.sh",
            "none,",
        ),
        (
            &[(".editorconfig", "[*.{sh,zsh}]\nindent_size = 2")],
            "a.sh",
            "shfmt",
        ),
        (
            &[
                (
                    "biome.json",
                    r#"{"javascript": {"formatter": {"enabled": false}}}"#,
                ),
                (".prettierrc", ""),
            ],
            "a.ts",
            "prettier",
        ),
        (
            &[(
                "biome.json",
                r#"{"formatter": {"enabled": false}, "json": {"formatter": {"enabled": true}}}"#,
            )],
            "a.json",
            "biome",
        ),
        (
            &[(
                "package.json",
                r#"{"prettier": "@acme/style", "devDependencies": {"@biomejs/biome": "2"}}"#,
            )],
            "a.js",
            "prettier",
        ),
        (&[(".biome.json", "{}")], "a.ts", "biome"),
        (&[("oxfmt.config.ts", "")], "a.ts", "oxfmt"),
        (
            &[
                ("biome.json", r#"{"extends": ["./base.json"]}"#),
                ("base.json", off),
            ],
            "a.ts",
            "none,",
        ),
        (
            &[
                ("web/biome.json", r#"{"extends": "//"}"#),
                ("biome.json", off),
            ],
            "web/a.ts",
            "none,",
        ),
        (
            &[
                (
                    "biome.json",
                    r#"{"extends": ["base.json"], "formatter": {"enabled": true}}"#,
                ),
                ("base.json", off),
            ],
            "a.ts",
            "biome",
        ),
        (
            &[
                ("biome.json", r#"{"extends": ["@acme/style/biome"]}"#),
                (
                    "node_modules/@acme/style/package.json",
                    r#"{"exports": {"./biome": "./lint.json"}}"#,
                ),
                ("node_modules/@acme/style/lint.json", off),
            ],
            "a.ts",
            "none,",
        ),
        (
            &[(".pre-commit-config.yaml", "  - id: blacken-docs")],
            "a.py",
            "none,",
        ),
        (
            &[(".pre-commit-config.yaml", "  - id: black\r\n")],
            "a.py",
            "black",
        ),
        (
            &[(".pre-commit-config.yaml", "  - id: ruff-format")],
            "a.py",
            "ruff",
        ),
        (
            &[("ruff.toml", "include = ['src/**/*.py']")],
            "src/a.py",
            "ruff",
        ),
        (
            &[("pyproject.toml", "[tool.ruff]\ninclude = ['src/**/*.py']")],
            "docs/a.py",
            "none,",
        ),
        (
            &[(
                "ruff.toml",
                "include = ['src/*.py']\nextend-include = ['a.py']",
            )],
            "docs/a.py",
            "ruff",
        ),
        (
            &[
                ("ruff.toml", "extend = 'base.toml'"),
                ("base.toml", "include = ['*.pyi']"),
            ],
            "a.py",
            "none,",
        ),
        (&[(".prettierrc", "")], "src/.babelrc", "prettier"),
        (&[("main.tf", "")], "a.tftest.hcl", "tofu"),
        (&[("main.tf", "")], "terragrunt.hcl", "none,"),
    ] {
        let repo = Repo::empty();
        files
            .iter()
            .for_each(|(name, content)| repo.write(name, content));
        let answer = repo.run(&["explain", file]).stdout;
        assert!(
            answer.starts_with(&format!("Formatter: {formatter} ")),
            "{files:?}: {answer}"
        );
    }
}

#[test]
fn explain_says_which_formatter_and_why() {
    let repo = Repo::empty();
    for (file, content) in [
        (".prettierrc", "{}"),
        (".prettierignore", "dist"),
        ("web/biome.json", "{}"),
        (
            "lint/biome.jsonc",
            "// Linting only\n{\"formatter\": {\"enabled\": false}}",
        ),
        ("a/pyproject.toml", "[tool.ruff]\n[tool.black]"),
        ("b/pyproject.toml", "[tool.ruff.format]\n[tool.black]"),
        ("c/pyproject.toml", "[tool.isort]\nprofile = 'black'"),
    ] {
        repo.write(file, content);
    }
    repo.script("node_modules/.bin/prettier", "cat");
    let prettier = "prettier (node_modules/.bin/prettier), because of .prettierrc";
    for (file, formatter) in [
        (
            "web/a.ts",
            "biome (not installed), because of web/biome.json",
        ),
        ("web/a.md", prettier),
        ("lint/a.ts", prettier),
        ("lint/dist/a.ts", "none, because .prettierignore ignores it"),
        (
            "a/a.py",
            "black (not installed), because of a/pyproject.toml",
        ),
        (
            "b/a.py",
            "ruff (not installed), because of b/pyproject.toml",
        ),
        (
            "c/a.py",
            "none, because the project shows no formatter for it",
        ),
    ] {
        repo.feed(repo.command(&["explain", file]).env("PATH", ""), b"")
            .prints(&format!("Formatter: {formatter}\n"));
    }
    repo.set_policy("[format]\ndisable = 'biome'");
    assert!(
        repo.run(&["explain", "web/a.ts"])
            .stdout
            .ends_with(&format!("{prettier}\n"))
    );
}

#[test]
fn a_worktree_uses_the_main_checkouts_formatter() {
    let repo = Repo::suite("files");
    repo.script("node_modules/.bin/prettier", "tr a A");
    repo.write(".claude/worktrees/fix/.prettierrc", "{}");
    assert_eq!(edit(&repo, ".claude/worktrees/fix/a.js", "a\n").code, 0);
    assert_eq!(repo.read(".claude/worktrees/fix/a.js"), "A\n");
}
