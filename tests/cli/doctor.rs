use crate::support::*;

const KEYS: &str = "[paths.keys]\nmatch = ['.env']\ndeny = 'read'\nreason = 'No.'";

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
    let repo = project("coding");
    repo.set_policy(KEYS);
    doctor(&repo).prints(
        "ok       The policy is valid.
ok       The hook `${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate` denied a forbidden call.
warning  A session started in a subdirectory skips the project's settings and has no gate.
         Fix: Run `hookgate init` at the top of a git repository, or else `hookgate init --user`.
ok       Claude Code 2.1.358 honours onFailure.
ok       The ledger works.

The gate holds.
",
    );
}

#[test]
fn each_way_to_be_off_is_found_and_only_those_fail() {
    let edit = |change: &str| format!("perl -0pi -e 's/{change}/' .claude/settings.json");
    let hook = r#"{"type": "command", "command": "${CLAUDE_PROJECT_DIR}/.claude/hooks/hookgate", "args": ["gate"]}"#;
    let by_hand = format!(
        r#"echo '{{"hooks": {{"PreToolUse": [{{"hooks": [{hook}]}}]}}}}' > .claude/settings.json"#
    );
    let older = format!(
        "rm ../bin/hookgate; printf '#!/bin/sh\\n[ $1 = hook ] && exec {BINARY} hook\\necho hookgate 0.0.1' > ../bin/hookgate; chmod +x ../bin/hookgate"
    );
    for (damage, code, finding) in [
        (
            r#"mkdir ~/.claude; echo '{"disableAllHooks":true}' > ~/.claude/settings.json"#,
            1,
            "/home/.claude/settings.json sets disableAllHooks, so no hook runs.\n         Fix: Remove that key.",
        ),
        (
            &edit(r#""block"/"deny""#),
            1,
            "Claude Code drops all of .claude/settings.json, because `hooks.PreToolUse[0].hooks[0].onFailure` is \"deny\", \
             where \"block\" or \"continue\" belongs.",
        ),
        (
            &edit(r#""hooks": \[/"matcher": "process_refund|mcp__support", $&"#),
            1,
            "The gate's PreToolUse matcher misses mcp__SERVER__escalate_to_human,",
        ),
        (
            &edit(r#""timeout"/"async": true, $&"#),
            1,
            "No settings file that Claude Code loads runs the gate before every call.",
        ),
        (
            "rm ../bin/hookgate",
            1,
            "does not work: hookgate is not installed",
        ),
        (
            &format!("{by_hand}; perl -pi -e 's/$/\\r/' .claude/hooks/hookgate"),
            1,
            "does not work: it is missing, is not executable, or has CRLF line ends",
        ),
        (
            "perl -pi -e '$_ .= qq(exit 0\\n) if $. == 1' .claude/hooks/hookgate",
            1,
            "does not work: it let through a call that it must deny",
        ),
        (
            r#"echo '{"mcpServers":{"suport":{}}}' > .mcp.json"#,
            1,
            "The policy names the server `support`, which is not in .mcp.json.\n         Fix: Did you mean `suport`?",
        ),
        (
            &format!("{by_hand}; {}", edit(r"\$\{CLAUDE_PROJECT_DIR\}./")),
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
            "perl -pi -e 's/^.gate.$/$&\\nshared_ledger = true/' .claude/hookgate.toml",
            1,
            "postgres:// URL.\n         Fix: See to the cause that it names.",
        ),
        (
            &edit(r#""hooks": \[/"matcher": "^(?!Glob)", $&"#),
            0,
            "The matcher `^(?!Glob)` cannot be checked from here.",
        ),
        (
            r#"mkdir ~/.claude; echo '{"disableAllHooks":true}' > ~/.claude/settings.json; sed s/true/false/ ~/.claude/settings.json > .claude/settings.local.json"#,
            0,
            "sets disableAllHooks, which only a stronger settings file undoes.",
        ),
        (
            r#"mkdir ~/.claude; echo '{"env":{"CLAUDE_CODE_SAFE_MODE":"1"}}' > ~/.claude/settings.json"#,
            1,
            "settings.json sets CLAUDE_CODE_SAFE_MODE, which switches hooks off.\n         Fix: Remove it from `env`.",
        ),
        (
            r#"echo '{"env":{"XDG_STATE_HOME":"/x"}}' > .claude/settings.local.json"#,
            0,
            ".claude/settings.local.json sets XDG_STATE_HOME, which would give the gate another policy or ledger.",
        ),
        (
            &edit(r#""timeout"/"once": true, $&"#),
            1,
            ".claude/settings.json gives the gate's PreToolUse hook the key `once`.",
        ),
        (
            "true",
            0,
            "Claude Code moves a slow MCP call to the background, where Claude goes on without its facts, and learns late of a withheld result.\n         \
             Fix: Add \"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS\": \"0\" and \"CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND\": \"1\" \
             to `env` in .claude/settings.json.",
        ),
        (
            &older,
            0,
            "The hook runs hookgate 0.0.1, which is older than this",
        ),
        (
            "perl -pi -e s/358/197/ ../bin/claude",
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

fn finds(output: &Output, code: i32, finding: &str) {
    assert!(
        output.code == code && output.stdout.contains(finding),
        "{finding}\n{}",
        output.stdout
    );
}

#[test]
fn a_variable_in_the_environment_can_switch_hooks_off() {
    let repo = project("coding");
    let mut command = repo.command(&["doctor"]);
    command
        .env("PATH", repo.base.join("bin"))
        .env("CLAUDE_CODE_SIMPLE", "true");
    finds(
        &repo.feed(&mut command, b""),
        1,
        "CLAUDE_CODE_SIMPLE is set here, which switches hooks off.\n         Fix: Unset it before you start Claude Code.",
    );
}

#[test]
fn imports_and_skills_are_named_by_file_and_line() {
    let repo = project("coding");
    repo.set_policy(KEYS);
    repo.write(".env", "A=1");
    repo.write(
        "CLAUDE.md",
        "Not ` @.env `, me@.env, <!-- @.env -->\n```\n@.env\n```\n@docs/more.md @CLAUDE.md",
    );
    finds(&doctor(&repo), 0, "The gate holds.");
    repo.write(".claude/commands/peek.md", "Look:\n!`cat .env`");
    finds(
        &doctor(&repo),
        0,
        "warning  .claude/commands/peek.md:2 runs or attaches what the policy stops (`keys`).\n         \
         Fix: Change that line. The gate refuses the skill, unless a subagent preloads it.",
    );
    for (file, path) in [
        ("docs/more.md", "../.env"),
        ("CLAUDE.local.md", ".env"),
        (".claude/rules/team/a.md", "../../../.env"),
        ("src/CLAUDE.md", "../.env"),
    ] {
        repo.write(file, format!("\u{feff}# Keys\r\nSee @{path}\r\n"));
        let finding = format!(
            "error    {file}:2 imports a file that no hook can then keep from Claude (`keys`).\n         \
             Fix: Remove the @, or put the name in backticks."
        );
        finds(&doctor(&repo), 1, &finding);
    }
}

#[test]
fn it_says_whether_values_can_be_hidden_and_leaves_nothing_behind() {
    let repo = project("coding").on_sqlite();
    repo.set_policy(&KEYS.replace("read", "show"));
    let files = "find . ../home ../state | sort";
    let before = repo.sh(files);
    doctor(&repo);
    assert_eq!(repo.sh(files), before);

    let launcher = |first_line: &str| {
        repo.script(
            ".claude/hooks/hookgate",
            &format!("{first_line}\nexec hookgate \"$@\""),
        )
    };
    launcher(":");
    finds(
        &doctor(&repo),
        0,
        "ok       The output filter hid a secret in a failing command's output.\n",
    );
    let with_local = |settings: Value| {
        repo.write(".claude/settings.local.json", settings.to_string());
        doctor(&repo)
    };
    let sandbox =
        |paths: Value| with_local(json!({"sandbox": {"enabled": true, "filesystem": paths}}));
    finds(
        &sandbox(json!({"denyRead": ["~/", "./.env"]})),
        0,
        "The output filter hid a secret",
    );
    finds(
        &sandbox(json!({"denyRead": ["/tmp"]})),
        1,
        ", which the output filter needs, so no command would run.\n",
    );
    repo.write(
        "trim.py",
        "print(json.dumps({'updatedToolOutput': trimmed}))",
    );
    let hook = json!({"type": "command", "command": "python3 \"$CLAUDE_PROJECT_DIR\"/trim.py"});
    finds(
        &with_local(json!({"hooks": {"PostToolUse": [{"hooks": [hook]}]}})),
        1,
        "The hook `python3 $CLAUDE_PROJECT_DIR/trim.py` in .claude/settings.local.json also replaces results, and can \
         bring back the secrets that hookgate has hidden in them.\n         Fix: Remove it, or limit its matcher to Bash.\n",
    );
    launcher("[ \"$CLAUDE_ENV_FILE\" ] && echo : >> \"$CLAUDE_ENV_FILE\" && exit");
    finds(
        &with_local(json!({})),
        1,
        "The output filter does not work: a secret came through",
    );
    let cannot = |cause: &str| {
        format!("The output filter cannot start, because {cause}. So `show` is judged as `read`.")
    };
    launcher("unset CLAUDE_ENV_FILE");
    finds(
        &doctor(&repo),
        0,
        &cannot("the SessionStart hook did not set it up"),
    );
    let narrow = |event: &str, matcher: &str| {
        let mut settings: Value = repo.read(".claude/settings.json").parse().unwrap();
        settings["hooks"][event][0]["matcher"] = json!(matcher);
        repo.write(".claude/settings.json", settings.to_string());
        doctor(&repo)
    };
    finds(
        &narrow("SessionStart", "startup"),
        0,
        &cannot("the gate does not run on every SessionStart"),
    );
    finds(
        &narrow("PostToolUse", "Bash"),
        1,
        "The gate does not run on every PostToolUse, so secret values in a tool's result are not hidden.",
    );
}

#[test]
fn the_other_layers_and_warn_mode_are_named() {
    let repo = project("coding");
    let denied = "denied a forbidden call.";
    finds(&doctor(&repo), 0, denied);
    repo.write(
        "../home/.config/hookgate/policy.toml",
        format!("version = 1\n{KEYS}"),
    );
    repo.set_policy("extends = 'hookgate:migrations'\n[gate]\nmode = 'warn'");
    let output = doctor(&repo);
    finds(&output, 0, denied);
    finds(
        &output,
        0,
        "ok       The user's policy, /home/.config/hookgate/policy.toml, adds to the project's.\n",
    );
    finds(
        &output,
        0,
        "warning  Under `mode = \"warn\"`, these only warn: migrations",
    );
    finds(
        &output,
        0,
        ".\n         Fix: See `hookgate log` for what they would have stopped, then remove that line.\n",
    );
}
