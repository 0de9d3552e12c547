use crate::support::*;

#[test]
fn a_prompt_may_not_attach_a_secret() {
    let repo = Repo::suite("shell");
    let prompt = |text: &str| repo.gate(&event("UserPromptSubmit", json!({"prompt": text})));
    for text in [
        "@.env",
        "See @./.env, please",
        "@\"config/current\"",
        "first\n@.env#L1-2",
        "@src/../.env?",
    ] {
        prompt(text).blocks(ATTACHED_SECRET);
    }
    prompt("Mail me@.env about .env, @.env.example, @migrations/001_init.sql, @secrets/ and @secrets/sdk").passes();
}

#[test]
fn a_report_attaches_nothing() {
    let repo = Repo::suite("shell");
    for tag in ["task-notification", "agent-message from=\"a\""] {
        repo.prompt(&format!("<{tag}>\nI left @.env alone"))
            .passes();
    }
    repo.prompt("<b> see @.env").blocks(ATTACHED_SECRET);
}

const SHARED: &str = ".claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";

/// A project after `init`, and its settings.
fn wired() -> (Repo, String) {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init"]).code, 0);
    let settings = repo.read(SHARED);
    (repo, settings)
}

fn change(repo: &Repo, file: &str, content: &str) -> Output {
    repo.write(file, content);
    let source = if file == LOCAL {
        "local_settings"
    } else {
        "project_settings"
    };
    repo.gate(&event(
        "ConfigChange",
        json!({"source": source, "file_path": format!("/repo/{file}")}),
    ))
}

fn refusal(file: &str, how: &str) -> String {
    format!(
        "hookgate kept this session's hooks, because the change to /repo/{file} {how}. \
         To switch hookgate off on purpose, run `hookgate uninstall` in your own terminal and restart Claude Code."
    )
}

/// The settings, with one key of an event's first hook set.
fn with_key(settings: &str, event: &str, key: &str, value: Value) -> String {
    let mut settings: Value = settings.parse().unwrap();
    let group = &mut settings["hooks"][event][0];
    match key {
        "matcher" => group[key] = value,
        _ => group["hooks"][0][key] = value,
    }
    settings.to_string()
}

#[test]
fn a_settings_change_may_not_switch_the_gate_off() {
    let (repo, wired) = wired();
    let before = |key, value| with_key(&wired, "PreToolUse", key, value);
    let command = "changes the command of the gate's PreToolUse hook";
    for (content, how) in [
        (String::new(), "takes the gate off some or all tool calls"),
        (
            wired.replace("\"Stop\"", "\"Other\""),
            "takes the gate off Stop",
        ),
        (
            before("timeout", json!("10")),
            "makes Claude Code drop that file: `hooks.PreToolUse[0].hooks[0].timeout` is \"10\", where a number above 0 belongs",
        ),
        (
            before("async", json!(true)),
            "gives the gate's PreToolUse hook the key `async`",
        ),
        (
            before("if", json!("Bash(ls)")),
            "gives the gate's PreToolUse hook the key `if`",
        ),
        (
            with_key(&wired, "ConfigChange", "once", json!(true)),
            "gives the gate's ConfigChange hook the key `once`",
        ),
        (
            with_key(&wired, "Stop", "timeout", json!("10")),
            "breaks the gate's Stop hook: `timeout` is \"10\", where a number above 0 belongs",
        ),
        (
            before("timeout", json!(0.01)),
            "cuts the timeout of the gate's PreToolUse hook to 0.01 s",
        ),
        (
            before("onFailure", json!("continue")),
            "takes `onFailure: \"block\"` from the gate's PreToolUse hook",
        ),
        (
            with_key(&wired, "SessionStart", "matcher", json!("resume")),
            "narrows the gate's SessionStart hook to `resume`",
        ),
        (wired.replacen(";command", ";exit;command", 1), command),
        (wired.replacen(" -D ", " --if-policy ", 1), command),
    ] {
        let saved_on_windows = format!("\u{feff}{}", content.replace('\n', "\r\n"));
        for content in [content, saved_on_windows] {
            change(&repo, SHARED, &content).blocks(&refusal(SHARED, how));
        }
    }
    repo.write(SHARED, &wired);
    change(&repo, LOCAL, r#"{"disableAllHooks": true}"#)
        .blocks(&refusal(LOCAL, "sets disableAllHooks"));
    let moves = "would give the gate another policy or ledger";
    for (name, effect) in [
        ("HOOKGATE_STATE_DIR", moves),
        ("HOOKGATE_ANYTHING", moves),
        ("XDG_STATE_HOME", moves),
        ("XDG_CONFIG_HOME", moves),
        ("HOME", moves),
        ("PATH", "would change what the hooks run"),
        (
            "CLAUDE_ENV_FILE",
            "would change how hooks and commands start",
        ),
        ("CLAUDE_CODE_SIMPLE", "switches hooks off"),
    ] {
        change(&repo, LOCAL, &json!({"env": {name: 1}}).to_string())
            .blocks(&refusal(LOCAL, &format!("sets {name}, which {effect}")));
    }
}

#[test]
fn a_harmless_settings_change_passes() {
    let (repo, wired) = wired();
    for content in [
        with_key(&wired, "PreToolUse", "timeout", json!(30)),
        with_key(&wired, "PreToolUse", "async", json!(false)),
        with_key(&wired, "PreToolUse", "statusMessage", json!("Checking")),
        with_key(&wired, "PreToolUse", "matcher", json!("*")),
        wired.replacen('{', r#"{"model": "opus","#, 1),
    ] {
        change(&repo, SHARED, &content).passes();
    }
    for content in [
        json!({"permissions": {"allow": ["Bash(ls)"]}}),
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "lint", "async": true}]}]}}),
        json!({"env": {"NODE_ENV": "test", "HOME": repo.base.join("home"), "CLAUDE_CODE_SIMPLE": "0"}}),
    ] {
        change(&repo, LOCAL, &content.to_string()).passes();
    }
    for options in [&["init", "--direct"], &["init", "--user"]] {
        assert_eq!(repo.run(options).code, 0);
        change(&repo, LOCAL, "{}").passes();
    }
    change(&repo, SHARED, "{}").passes();
}

#[test]
fn a_refused_change_is_not_loaded_with_another_file() {
    let (repo, _) = wired();
    repo.start();
    repo.sh("rm .claude/settings.json");
    repo.gate(&event("SessionStart", json!({"source": "compact"})))
        .passes();
    change(&repo, LOCAL, "{}").blocks(&refusal(
        LOCAL,
        "would also load /repo/.claude/settings.json, which takes the gate off some or all tool calls. \
         Put that file right first",
    ));
}

#[test]
fn what_a_session_started_with_is_no_reason_to_refuse() {
    let (repo, wired) = wired();
    let narrow = with_key(&wired, "PreToolUse", "matcher", json!("Bash|Read"));
    repo.write(SHARED, &narrow);
    repo.gate(&event("SessionStart", json!({"source": "startup"})))
        .announces();
    change(&repo, LOCAL, r#"{"model": "opus"}"#).passes();
    change(
        &repo,
        SHARED,
        &with_key(&narrow, "PreToolUse", "async", json!(true)),
    )
    .blocks(&refusal(
        SHARED,
        "gives the gate's PreToolUse hook the key `async`",
    ));
}

const POLICY: &str = "[paths.keys]\nmatch = ['.env']\ndeny = 'read'\nreason = 'No.'
[paths.notes]\nmatch = ['notes.txt']\ndeny = 'read'\notherwise = 'ask'\nreason = 'Private.'
[rules.push]\ncommand = 'git push'\nreason = 'Not from here.'
[rules.refund]\ntool = ['Stripe/create_refund', 'paypal/pay', 'wipe']\nreason = 'Never.'";

#[test]
fn a_skill_is_judged_by_what_it_attaches() {
    let repo = Repo::with(POLICY);
    repo.sh("touch .env notes.txt");
    let used = |name: &str, arguments: &str| {
        repo.gate(&before("Skill", json!({"skill": name, "args": arguments})))
    };
    let typed = |name: &str, arguments: &str| {
        repo.gate(&event(
            "UserPromptExpansion",
            json!({"command_name": name, "command_args": arguments}),
        ))
    };
    let stopped_at = |output: Output, place: &str| {
        let start = format!("hookgate: The skill attaches a file at {place}. ");
        assert!(
            output.code == 2 && output.stderr.starts_with(&start),
            "{place}: {}",
            output.stderr
        );
    };
    let skill = ".claude/skills/peek/SKILL.md";
    for (body, arguments) in [
        ("See @.env, please", ""),
        ("See @${CLAUDE_PROJECT_DIR}/.env", ""),
        ("See @${CLAUDE_SKILL_DIR}/../../../.env", ""),
    ] {
        let text = format!("\u{feff}---\nname: look\narguments: [file]\n---\n{body}\n");
        repo.write(skill, text.replace('\n', "\r\n"));
        stopped_at(used("look", arguments), &format!("{skill}:5"));
        stopped_at(typed("peek", arguments), &format!("{skill}:5"));
    }
    repo.write(".claude/commands/team/up.md", "First\n@.env");
    used("team:up", "").denies("The skill attaches a file at .claude/commands/team/up.md:2. This would read .env. No. Rule: keys");
    repo.write("../plugin/skills/up/SKILL.md", "@.env");
    let installed = json!({"plugins": {"kit@shop": [{"installPath": repo.base.join("plugin")}]}});
    repo.write(
        "../home/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    stopped_at(used("kit:up", ""), "/plugin/skills/up/SKILL.md:1");

    repo.write(
        skill,
        "Never run `cat .env`!`cat .env` or mail me@.env. !`git status` @README.md @$ARGUMENTS",
    );
    used("peek", ".env").passes();
    used("unknown", "").passes();
    typed("peek", "notes.txt").passes();
    stopped_at(typed("peek", ".env"), &format!("{skill}:1"));
    repo.write(skill, "@notes.txt");
    assert_eq!(
        used("peek", "").json()["hookSpecificOutput"]["permissionDecision"],
        "ask"
    );
}

#[test]
fn any_built_in_tool_that_names_a_file_is_judged() {
    let repo = Repo::with(POLICY);
    for (tool, input) in [
        (
            "ReadMcpResourceTool",
            json!({"server": "files", "uri": "file:///repo/.env"}),
        ),
        ("LSP", json!({"filePath": ".env"})),
        ("Workflow", json!({"scriptPath": ".env"})),
        ("Projects", json!({"path": "a", "local_path": ".env"})),
        ("Artifact", json!({"file_path": ".env"})),
        ("Artifact", json!({"file_paths": ["a.png", ".env"]})),
        ("NextYearsTool", json!({"files": [".env"]})),
    ] {
        let call = repo.wire(&before(tool, input));
        let call = String::from_utf8(call)
            .unwrap()
            .replace("file:///repo", &format!("file://{}", repo.root.display()));
        repo.feed(&mut repo.command(&["gate"]), call.as_bytes())
            .denies_by("keys");
    }
    for (tool, input) in [
        (
            "ReadMcpResourceTool",
            json!({"server": "docs", "uri": "docs://.env"}),
        ),
        ("Glob", json!({"pattern": "*", "path": ".env"})),
        ("Projects", json!({"path": ".env"})),
        ("NextYearsTool", json!({"prompt": ".env"})),
    ] {
        repo.gate(&before(tool, input)).passes();
    }
}

#[test]
fn a_connector_goes_by_its_title() {
    let repo = Repo::with(POLICY);
    let call = |name: &str| repo.gate(&before(&format!("mcp__claude_ai_{name}"), json!({})));
    for name in ["Stripe__create_refund", "PayPal__pay", "Any_Shop__wipe"] {
        call(name).denies_by("refund");
    }
    call("Not_Stripe__create_refund").passes();
}

#[test]
fn a_skills_command_is_judged_by_its_own_event() {
    let repo = Repo::with(POLICY);
    let run = |command: &str, by: &str| {
        let fields = json!({"hook_event_name": "PreSkillShellCommand", "invoked_by": by});
        repo.gate(&with(&bash_event(command), fields))
    };
    run("ls", "claude").passes();
    run("git push", "user").blocks("Not from here. Rule: push");
    run("cat notes.txt", "user").passes();
    run("cat notes.txt", "claude").blocks("This would read notes.txt. Private. Rule: notes Only the user can start this skill, by typing it.");
}

#[test]
fn a_scheduled_prompt_is_no_persons_yes() {
    let repo = Repo::with(
        "[facts.yes]\non = 'prompt'\nwhen = 'prompt == \"yes\"'\n[rules.a]\ncommand = 'a'\nneeds = 'yes'\nreason = 'No.'",
    );
    for (source, code) in [("schedule_wakeup", 2), ("loop_wakeup", 2), ("user", 0)] {
        repo.gate(&event(
            "UserPromptSubmit",
            json!({"prompt": "yes", "source": source}),
        ))
        .passes();
        assert_eq!(bash(&repo, "a").code, code, "{source}");
    }
}
