//! `init`'s options, and `uninstall`.

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const LAUNCHER: &str = ".claude/hooks/hookgate";
const NATIVE: &str = "[paths.keys]\nmatch = ['.env', '/secrets/', '~/.ssh/']\ndeny = ['read', 'write']\nreason = 'No.'
[paths.most]\nmatch = ['*.sql', '!a.sql']\ndeny = 'write'\nreason = 'No.'\n[rules.web]\ntool = ['WebFetch', 'shop/wipe']\nreason = 'No.'";

#[test]
fn uninstall_gives_back_the_original_bytes() {
    let theirs = r#"{"hooks": [{"type": "command", "command": "a", "timeout": 5.0}]}"#;
    let mut originals = vec![
        String::new(),
        "{}".into(),
        "{ }\n".into(),
        r#"{"hooks":{"Stop":[]},"permissions":{"deny":[]}}"#.into(),
    ];
    originals.push(format!("\u{feff}{{\r\n\t\"a\": \"\\u2014\",\r\n\t\"hooks\": {{\r\n\t\t\"Stop\": [\r\n\t\t\t{theirs}\r\n\t\t]\r\n\t}}\r\n}}"));
    for original in originals {
        let repo = Repo::with(NATIVE);
        repo.write("team.json", &original);
        repo.sh("chmod 640 team.json; ln -s ../team.json .claude/settings.json");
        for arguments in [
            &["init"][..],
            &["init", "--direct", "--native"],
            &["uninstall"],
        ] {
            assert_eq!(repo.run(arguments).code, 0, "{original}");
        }
        assert_eq!(
            (repo.read("team.json"), repo.mode("team.json")),
            (original, 0o640)
        );
        assert_eq!(
            repo.sh("test -L .claude/settings.json; ls .claude"),
            "hookgate.toml\nsettings.json\n"
        );
    }
}

#[test]
fn uninstall_keeps_later_edits_and_works_on_another_machine() {
    let repo = Repo::with(NATIVE);
    repo.write(SETTINGS, "{\n    \"model\": \"a\"\n}\n");
    assert_eq!(repo.run(&["init", "--native"]).code, 0);
    repo.write(SETTINGS, repo.read(SETTINGS).replace("\"a\"", "\"b\""));
    assert_eq!(
        (repo.run(&["uninstall"]).code, repo.read(SETTINGS).as_str()),
        (0, "{\n    \"model\": \"b\"\n}\n")
    );
    assert_eq!(repo.run(&["init"]).code, 0);
    repo.sh("rm -r ../state");
    assert_eq!(
        (repo.run(&["uninstall"]).code, repo.read(SETTINGS).as_str()),
        (0, "{\n    \"model\": \"b\"\n}\n")
    );
    repo.run(&["uninstall"])
        .prints("hookgate is not wired into these settings. Nothing changed.\n");
}

#[test]
fn a_dry_run_shows_the_diff_and_the_warnings() {
    let repo = Repo::empty();
    repo.write(
        SETTINGS,
        r#"{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "npx prettier --write"}]}]}}"#,
    );
    repo.sh("git init -q; echo hookgate > .gitignore; echo {} > .prettierrc; touch a.js");
    let shown = repo.run(&["init", "--dry-run"]).stdout;
    assert!(
        shown.starts_with("--- /dev/null\n+++ /repo/.claude/hookgate.toml\n@@")
            && shown.contains("\n-{\"hooks\""),
        "{shown}"
    );
    assert!(shown.ends_with(
        "Warning: another hook already formats edits, so that would run twice. Remove it: npx prettier --write\n\
         Warning: git ignores .claude/hooks/hookgate, so your team will not get it. Change .gitignore, or use `git add -f`.\n"
    ));
    assert_eq!(
        repo.sh("ls .claude ../home"),
        "../home:\n\n.claude:\nsettings.json\n"
    );
}

#[test]
fn native_writes_what_is_exact_and_names_the_rest() {
    let repo = Repo::with(NATIVE);
    let said = repo.run(&["init", "--native"]).stdout;
    assert!(
        said.contains("Warning: most has no native form, because it uses `!` or braces. Only the hook enforces it.\n"),
        "{said}"
    );
    let settings: Value = repo.read(SETTINGS).parse().unwrap();
    assert_eq!(
        settings["permissions"]["deny"],
        json!([
            "Read(/**/.env)",
            "Edit(/**/.env)",
            "Read(/secrets/**)",
            "Edit(/secrets/**)",
            "Read(~/.ssh/**)",
            "Edit(~/.ssh/**)",
            "WebFetch",
            "mcp__shop__wipe"
        ])
    );
    assert_eq!(
        settings["sandbox"],
        json!({"filesystem": {"denyRead": ["./secrets", "~/.ssh"], "denyWrite": ["./secrets", "~/.ssh"]}})
    );
    repo.set_policy(&NATIVE.replace("'.env', ", ""));
    assert_eq!(repo.run(&["init", "--native"]).code, 0);
    assert!(
        !repo.read(SETTINGS).contains(".env") && repo.read(SETTINGS).contains("Read(/secrets/**)")
    );
    assert_eq!(
        (
            repo.run(&["uninstall"]).code,
            repo.sh("ls -A .claude").as_str()
        ),
        (0, "hookgate.toml\n")
    );
}

#[test]
fn native_never_forbids_more_than_the_policy() {
    let repo = Repo::with(
        "[paths.logs]\nmatch = ['/logs/']\ndeny = 'read'\nreason = 'No.'
[paths.keys]\nmatch = ['/keys/']\ndeny = ['show', 'write']\nreason = 'No.'",
    );
    let said = repo.run(&["init", "--native"]).stdout;
    assert!(said.contains(
        "Warning: logs has no native form, because a native rule against reading also blocks writing. Only the hook enforces it.\n\
         Warning: keys has a native form only for `write`, because programs may still use its files. Only the hook enforces `show`.\n"
    ), "{said}");
    let settings: Value = repo.read(SETTINGS).parse().unwrap();
    assert_eq!(settings["permissions"], json!({"deny": ["Edit(/keys/**)"]}));
    assert_eq!(
        settings["sandbox"],
        json!({"filesystem": {"denyWrite": ["./keys"]}})
    );
}

#[test]
fn native_leaves_out_what_depends_on_git_or_on_a_files_being_there() {
    let rule = |name: &str, keys: &str| {
        format!("[paths.{name}]\nmatch = '/{name}'\n{keys}\nreason = 'No.'\n")
    };
    let repo = Repo::with(
        &[
            rule("a", "deny = 'write'\nonly = 'committed'"),
            rule("b", "deny = 'create'"),
            rule("c", "deny = ['read', 'change']"),
            rule("d", "deny = ['create', 'change']"),
        ]
        .concat(),
    );
    let said = repo.run(&["init", "--native"]).stdout;
    for words in [
        "a has no native form, because it depends on what git tracks.",
        "b has no native form, because a native rule cannot tell creating a file from changing it.",
        "c has no native form, because a native rule against reading also blocks writing.",
    ] {
        assert!(said.contains(words), "{said}");
    }
    let settings: Value = repo.read(SETTINGS).parse().unwrap();
    assert_eq!(settings["permissions"], json!({"deny": ["Edit(/d)"]}));
}

#[test]
fn only_a_hook_that_formats_the_same_edits_runs_twice() {
    for (matcher, command, runs_twice) in [
        (
            "Edit|Write",
            "jq -r .tool_input.file_path | xargs npx prettier --write",
            true,
        ),
        ("", "$CLAUDE_PROJECT_DIR/.claude/hooks/auto-format.sh", true),
        ("Write", "pnpm format", true),
        ("Bash", "npx prettier --write .", false),
        ("Edit", "npx prettier --check .", false),
        ("Edit", "npm run format:check", false),
        ("Edit", "eslint --format json .", false),
        ("Edit", "./log-information.sh blacklist", false),
        ("Edit", "ruff format .", false),
        ("Edit", "mix format", false),
    ] {
        let repo = Repo::with("");
        repo.sh("echo {} > .prettierrc; touch a.js");
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        repo.write(
            SETTINGS,
            json!({"hooks": {"PostToolUse": [group]}}).to_string(),
        );
        let warns = || repo.run(&["init"]).stdout.contains("run twice");
        assert_eq!([warns(), warns()], [runs_twice; 2], "{command}");
    }
}

#[test]
fn a_clone_with_crlf_gets_a_launcher_that_runs() {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init"]).code, 0);
    repo.sh("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a");
    repo.sh("git clone -q -c core.autocrlf=true . ../clone");
    assert_eq!(
        [LAUNCHER, SETTINGS].map(|file| repo.read(&format!("../clone/{file}")).contains('\r')),
        [false, true]
    );
}

#[test]
fn init_warns_when_the_client_would_drop_the_settings() {
    let repo = Repo::empty();
    repo.write(
        SETTINGS,
        r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "command": "./lint.sh"}]}}"#,
    );
    let warning = "Warning: the gate is off: Claude Code drops these settings, because `hooks.PreToolUse[0].hooks` is missing, \
                   where a list belongs. Correct that value.\n";
    assert!(repo.run(&["init"]).stdout.contains(warning));
}

#[test]
fn user_wiring_leaves_the_projects_settings_alone() {
    let repo = Repo::with("");
    assert_eq!(repo.run(&["init", "--user"]).code, 0);
    let settings: Value = repo.read("../home/.claude/settings.json").parse().unwrap();
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    assert_eq!(
        (&hook["command"], &hook["args"]),
        (&json!(BINARY), &json!(["hook", "--if-policy"]))
    );
    repo.run(&["uninstall"])
        .prints("hookgate is not wired into these settings. Nothing changed. It is wired into your own: add --user.\n");
    assert_eq!(
        (
            repo.run(&["uninstall", "--user"]).code,
            repo.sh("ls -A .claude ../home").as_str()
        ),
        (0, "../home:\n\n.claude:\nhookgate.toml\n")
    );
}

#[test]
fn an_older_binary_says_so_and_nothing_else() {
    let repo = Repo::with("[gate]\nmin_version = '99.1'\n[future]\na = 1");
    let version = env!("CARGO_PKG_VERSION");
    repo.call("x", json!({})).denies(&format!(
        "hookgate blocked this call because the policy needs hookgate 99.1 or later, and this is {version}. Upgrade hookgate on this machine."
    ));
    Repo::with(&format!("[gate]\nmin_version = '{version}'"))
        .call("x", json!({}))
        .passes();
}

#[test]
fn the_schema_completions_and_manual_come_from_the_code() {
    let repo = Repo::empty();
    assert!(
        repo.run(&["schema"]).stdout == read_source("settings-templates/hookgate.schema.json"),
        "run: cargo run -q -- schema > settings-templates/hookgate.schema.json"
    );
    assert!(
        repo.run(&["completions", "bash"])
            .stdout
            .contains("--dry-run")
            && repo
                .run(&["man"])
                .stdout
                .contains("HOOKGATE APPROVALS REJECT")
    );
}
