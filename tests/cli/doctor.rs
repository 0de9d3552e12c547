use crate::support::*;

/// A project after `init`, whose PATH has only hookgate and a stand-in for the client.
fn project(template: &str) -> Repo {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init", "--template", template]).code, 0);
    repo.script("../bin/claude", "echo '2.1.358 (Claude Code)'");
    repo.sh(&format!("ln -s '{BINARY}' ../bin/hookgate"));
    repo
}

fn doctor(repo: &Repo) -> Output {
    repo.feed(
        repo.command(&["doctor"]).env("PATH", repo.base.join("bin")),
        b"",
    )
}

#[test]
fn a_sound_project_holds() {
    doctor(&project("coding")).prints(
        "ok       The policy is valid.
ok       The hook `${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate` denied a forbidden call.
warning  A session started in a subdirectory skips the project's settings, and has no gate.
         Fix: Start Claude Code in the root, or run `hookgate init --user`.
ok       Claude Code 2.1.358 honours onFailure.
ok       The ledger works.

The gate holds.
",
    );
}

#[test]
fn each_way_to_be_off_is_found_and_only_those_fail() {
    let edit = |change: &str| format!("sed -i '0,/{change}/' .claude/settings.json");
    let released = format!(
        "cp '{}' .claude/settings.json",
        source("tests/cli/settings-0.1.json").display()
    );
    let older = format!(
        "rm ../bin/hookgate; printf '#!/bin/sh\\n[ $1 = gate ] && exec {BINARY} gate\\necho hookgate 0.0.1' > ../bin/hookgate; chmod +x ../bin/hookgate"
    );
    for (damage, code, finding) in [
        (
            r#"mkdir ~/.claude; echo '{"disableAllHooks":true}' > ~/.claude/settings.json"#,
            1,
            "/home/.claude/settings.json sets disableAllHooks, so no hook runs.\n         Fix: Remove that key.",
        ),
        (
            &edit(r#""block"/s//"deny""#),
            1,
            "Claude Code drops all of .claude/settings.json, because `hooks.PreToolUse[0].hooks[0].onFailure` is \"deny\", \
             where \"block\" or \"continue\" belongs.",
        ),
        (
            &edit(r#""hooks": \[/s//"matcher": "process_refund|mcp__support", &"#),
            1,
            "The gate's PreToolUse matcher misses mcp__SERVER__escalate_to_human,",
        ),
        (
            &edit(r#""timeout"/s//"async": true, &"#),
            1,
            "No settings file that Claude Code loads runs the gate before every call.",
        ),
        (
            "rm ../bin/hookgate",
            1,
            "does not work: hookgate is not installed",
        ),
        (
            &format!("{released}; sed -i 's/$/\\r/' .claude/hooks/hookgate"),
            1,
            "does not work: it is missing, is not executable, or has CRLF line ends",
        ),
        (
            "echo 'exit 0' > x; sed -i '1r x' .claude/hooks/hookgate",
            1,
            "does not work: it let through a call that it must deny",
        ),
        (
            r#"echo '{"mcpServers":{"suport":{}}}' > .mcp.json"#,
            1,
            "The policy names the server `support`, which is not in .mcp.json.\n         Fix: Did you mean `suport`?",
        ),
        (
            &format!("{released}; {}", edit("${CLAUDE_PROJECT_DIR}./s//")),
            1,
            "works only from the root, and a hook's folder follows `cd`.",
        ),
        (
            r#"echo '{"env":{"PATH":"/nowhere"}}' > .claude/settings.local.json"#,
            1,
            "does not work: hookgate is not installed",
        ),
        (
            "cp -L ../bin/hookgate .; ./hookgate init --user; rm hookgate",
            1,
            "and run `hookgate init --user`.",
        ),
        (
            "printf '[gate]\\nshared_ledger = true' >> .claude/hookgate.toml",
            1,
            "postgres:// URL.\n         Fix: See to the cause that it names.",
        ),
        (
            &edit(r#""hooks": \[/s//"matcher": "^(?!Glob)", &"#),
            0,
            "The matcher `^(?!Glob)` cannot be checked from here.",
        ),
        (
            r#"mkdir ~/.claude; echo '{"disableAllHooks":true}' > ~/.claude/settings.json; sed s/true/false/ ~/.claude/settings.json > .claude/settings.local.json"#,
            0,
            "sets disableAllHooks, which only a stronger settings file undoes.",
        ),
        (
            &released,
            0,
            "The hooks need the launcher file, so a checkout from before hookgate is stopped.\n         \
             Fix: Run `hookgate init` to upgrade the wiring.",
        ),
        (
            &older,
            0,
            "The hook runs hookgate 0.0.1, which is older than this",
        ),
        (
            "sed -i s/358/197/ ../bin/claude",
            0,
            "Claude Code 2.1.197 may ignore onFailure",
        ),
        (
            "echo {} > .prettierrc; touch a.js",
            0,
            "This project uses prettier, which is not installed.",
        ),
        (
            "rm -r ../state; touch ../state",
            0,
            "The calls that need the ledger are denied.",
        ),
    ] {
        let repo = project("refunds");
        repo.sh(damage);
        let output = doctor(&repo);
        assert!(
            output.code == code && output.stdout.contains(finding),
            "{damage}\n{}",
            output.stdout
        );
    }
}
