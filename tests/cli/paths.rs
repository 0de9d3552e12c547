use crate::support::*;

fn file(path: &str) -> Value {
    json!({"file_path": path})
}

#[test]
fn links_are_judged_at_every_step() {
    let repo = Repo::suite("files");
    repo.sh("echo KEY=1 > ../vault; ln -s ../vault .env.production; ln -s .env.production notes; ln -s loop loop; ln -s packages/api api");
    for path in [
        "/repo/notes",
        "/repo/config/current",
        "/repo/api/../../secrets/db.txt",
        r"/repo/secrets\db.txt",
    ] {
        repo.call("Read", file(path)).denies_by("secrets");
    }
    repo.call("Write", file("/repo/dangling"))
        .denies_by("secrets");
    repo.call("Write", file("/repo/db/new/folder/003.sql"))
        .denies_by("migrations");
    repo.call("Read", file("/repo/loop")).passes();
}

#[test]
fn worktrees_anywhere_share_the_rules_and_the_ledger() {
    let repo = Repo::suite("files");
    repo.set_policy(
        &(repo.read(".claude/hookgate.toml")
            + "[limits.once]\ntool = 'pay'\nmax = 1\nwithin = '1d'\nreason = 'Once.'"),
    );
    repo.sh("git add .claude/hookgate.toml; git commit -qm policy; git worktree add -q ../outside");
    let outside = repo.base.join("outside");
    repo.call(
        "Edit",
        file(outside.join("migrations/001_init.sql").to_str().unwrap()),
    )
    .denies_by("migrations");
    repo.call("shop/pay", json!({})).passes();
    let from_worktree = |event| {
        repo.feed(
            repo.command(&["gate"]).env("CLAUDE_PROJECT_DIR", &outside),
            &repo.wire(&event),
        )
    };
    from_worktree(before("shop/pay", json!({}))).denies("Once. Rule: once");
    from_worktree(before("Read", file("/repo/.env"))).denies_by("secrets");
}

#[test]
fn writing_can_be_confined_and_patterns_can_leave_the_project() {
    let repo = Repo::with(
        "[paths.confine]\nmatch = ['//**', '!/src/']\ndeny = 'write'\nreason = 'Only src.'
         [paths.keys]\nmatch = '~/.ssh/'\ndeny = 'read'\nreason = 'No keys.'",
    );
    repo.call("Write", file("/repo/src/a/b.rs")).passes();
    repo.call("Write", file("/repo/README.md"))
        .denies("This would change README.md. Only src. Rule: confine");
    repo.call("Write", file("/tmp/src/a")).denies_by("confine");
    repo.call("Read", file("~/.ssh/id_ed25519"))
        .denies("This would read /home/.ssh/id_ed25519. No keys. Rule: keys");
    repo.call(
        "airline/book_flight",
        json!({"source": "JFK", "destination": "SEA"}),
    )
    .passes();
}

#[test]
fn grep_is_stopped_only_when_it_would_reach_a_secret() {
    let repo = Repo::suite("files");
    let grep = |fields| repo.call("Grep", with(&json!({"pattern": "KEY"}), fields));
    grep(json!({})).passes();
    grep(json!({"glob": "*.js,*.py *.{md,txt}", "path": "src"})).passes();
    grep(json!({"glob": "*"})).denies_by("secrets");
    grep(json!({"glob": "*.js .env"})).denies_by("secrets");
    repo.write(".env.staging", "KEY=1");
    grep(json!({})).denies_by("secrets");
    grep(json!({"glob": "!.env*"})).passes();
    grep(json!({"type": "py"})).passes();
    repo.call("Glob", json!({"pattern": "*", "path": "secrets"}))
        .passes();
}

#[test]
fn mcp_file_tools_are_judged_by_what_they_do() {
    let repo = Repo::suite("files");
    for (tool, input, rule) in [
        (
            "read_multiple_files",
            json!({"paths": ["README.md", ".env"]}),
            "secrets",
        ),
        (
            "read_media_file",
            json!({"path": "secrets/db.txt"}),
            "secrets",
        ),
        (
            "edit_file",
            json!({"path": "/repo/migrations/001_init.sql", "edits": []}),
            "migrations",
        ),
        (
            "edit_file",
            json!({"path": "/repo/.env", "dryRun": true}),
            "secrets",
        ),
        (
            "create_directory",
            json!({"path": "/repo/migrations/next"}),
            "migrations",
        ),
        (
            "move_file",
            json!({"source": "/repo/packages", "destination": "/repo/old"}),
            "secrets",
        ),
        (
            "move_file",
            json!({"source": "/repo/README.md", "destination": "/repo/migrations/a"}),
            "migrations",
        ),
        (
            "deleteFile",
            json!({"filePath": "/repo/migrations"}),
            "migrations",
        ),
        (
            "navigate",
            json!({"url": format!("file://{}/%2Eenv", repo.root.display())}),
            "secrets",
        ),
    ] {
        repo.call(&format!("fs/{tool}"), input).denies_by(rule);
    }
    for (tool, input) in [
        ("list_directory", json!({"path": "/repo/secrets"})),
        ("directory_tree", json!({"path": "/repo"})),
        ("get_file_info", json!({"path": "/repo/.env"})),
        ("search_files", json!({"path": "/repo", "pattern": ".env"})),
        (
            "edit_file",
            json!({"path": "/repo/migrations/001_init.sql", "dryRun": true}),
        ),
        (
            "move_file",
            json!({"source": "/repo/docs", "destination": "/repo/manual"}),
        ),
        (
            "create_issue",
            json!({"title": ".env", "body": "secrets/db.txt"}),
        ),
    ] {
        repo.call(&format!("fs/{tool}"), input).passes();
    }
}

#[test]
fn an_mcp_tool_that_is_not_known_only_to_look_reads_and_writes() {
    let repo = Repo::suite("shell");
    let migration = "migrations/001_init.sql";
    let uri = format!("file://{}/{migration}", repo.root.display());
    for tool in
        "find_and_replace search_replace apply_diff put_file overwrite_file frobnicate stamp_info \
                 read_write_file findAndMangle str_replace_editor"
            .split(' ')
    {
        repo.call(&format!("fs/{tool}"), json!({"path": migration}))
            .denies_by("migrations");
    }
    for input in [
        json!({"target": migration}),
        json!({"uri": uri}),
        json!({"args": ["-x", migration]}),
        json!({"where": "migrations/003_new.sql"}),
        json!({"directory": "migrations"}),
        json!({"changes": [{"file": {"path": migration}, "text": "x"}]}),
        json!({"files": {migration: "x"}}),
        json!({"files": [{"name": migration, "content": "x"}]}),
        json!({"diff": format!("--- a/{migration}\n+++ b/{migration}\n@@ -1 +1 @@\n-a\n+b\n")}),
        json!({"patch": "--- /dev/null\n+++ migrations/003.sql\n"}),
        json!({"input": "*** Begin Patch\n*** Add File: migrations/003.sql\n+x\n*** End Patch"}),
    ] {
        repo.call("fs/apply", input).denies_by("migrations");
    }
    for (tool, input) in [
        ("run_tests", json!({"path": "/repo"})),
        (
            "build",
            json!({"project_root": "/repo", "cwd": "/repo/migrations"}),
        ),
        ("replace_in_files", json!({"directory": "/repo/packages"})),
        ("query", json!({"schema": "migrations", "sql": "select 1"})),
        (
            "file_bug",
            json!({"title": ".env", "labels": ["secrets"], "details": "It fails when .env is absent"}),
        ),
        (
            "add_comment",
            json!({"body": format!("--- a/{migration}\n+++ b/{migration}\n")}),
        ),
        ("search_code", json!({"q": ".env"})),
        (
            "find_file",
            json!({"path": "secrets", "file_mask": "*.txt"}),
        ),
        ("get_file_contents", json!({"path": migration})),
        ("view", json!({"uri": uri})),
        (
            "git_diff",
            json!({"repo_path": "/repo", "target": migration}),
        ),
        (
            "git_add",
            json!({"repo_path": "/repo", "files": [migration]}),
        ),
        (
            "move_booking",
            json!({"source": "secrets", "destination": "migrations"}),
        ),
    ] {
        let output = repo.call(&format!("fs/{tool}"), input);
        assert_eq!(output.stderr, "", "{tool}");
    }
}

#[test]
fn the_gate_guards_its_own_files() {
    let repo = Repo::with("");
    repo.sh("echo {} > team.json; ln -s ../team.json .claude/settings.json");
    let words = "It is one of the gate's own files. Agree only if you want its rules changed.";
    for path in [
        ".claude/hookgate.toml",
        ".claude/settings.local.json",
        ".claude/hooks/hookgate",
        "team.json",
    ] {
        repo.call("Write", file(path)).asks(&format!(
            "This would change {path}. {words} Rule: hookgate-files"
        ));
    }
    for path in ["~/.claude/settings.json", "../state/x/ledger.db", BINARY] {
        assert_eq!(
            repo.call("Write", file(path)).json()["hookSpecificOutput"]["permissionDecision"],
            "ask",
            "{path}"
        );
    }
    repo.call("Read", file(".claude/settings.json")).passes();
}

#[test]
fn the_strongest_outcome_wins_and_then_the_first() {
    let rule = |name: &str, pattern: &str, outcome: &str| {
        format!(
            "[paths.{name}]\nmatch = '{pattern}'\ndeny = 'write'\nreason = 'No.'\notherwise = '{outcome}'\n"
        )
    };
    let repo = Repo::with(
        &[
            rule("w", "*.txt", "warn"),
            rule("z", "a*", "ask"),
            rule("b", "a*", "ask"),
            rule("d", "ab*", "deny"),
        ]
        .concat(),
    );
    repo.call("Write", file("x.txt"))
        .tells_claude("PreToolUse", "This would change x.txt. No. Rule: w");
    repo.call("Write", file("a.txt"))
        .asks("This would change a.txt. No. Rule: z");
    repo.call("Write", file("ab.txt")).denies_by("d");
}

#[test]
fn the_coding_template_raises_no_false_alarms() {
    let repo = Repo::template("coding");
    for path in [
        ".env.example",
        ".env/lib/site.py",
        "src/secrets/index.js",
        "docs/migrations/guide.md",
        "~/.ssh/id_rsa.pub",
    ] {
        repo.call("Edit", file(path)).passes();
    }
    repo.call("Read", file("apps/api/.env.production"))
        .denies_by("secrets");
    repo.call("Write", file("shop/migrations/0002_total.py"))
        .passes();
}
