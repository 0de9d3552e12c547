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
fn a_settings_change_may_not_switch_the_gate_off() {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init"]).code, 0);
    let wired = repo.read(".claude/settings.json");
    let change = |file: &str, content: &str| {
        repo.write(file, content);
        let source = if file.contains("local") {
            "local_settings"
        } else {
            "project_settings"
        };
        repo.gate(&event(
            "ConfigChange",
            json!({"source": source, "file_path": format!("/repo/{file}")}),
        ))
    };
    let (shared, local) = (".claude/settings.json", ".claude/settings.local.json");
    for (file, content, how) in [
        (
            local,
            r#"{"disableAllHooks": true}"#,
            "sets disableAllHooks",
        ),
        (
            local,
            r#"{"env": {"HOOKGATE_STATE_DIR": "/x"}}"#,
            "sets HOOKGATE_STATE_DIR, which would give the gate another policy or ledger",
        ),
        (shared, "", "takes the gate off some or all tool calls"),
        (
            shared,
            &wired.replacen("10", "\"10\"", 1),
            "makes Claude Code drop that file: `hooks.PreToolUse[0].hooks[0].timeout` is \"10\", where a number above 0 belongs",
        ),
    ] {
        change(file, content).blocks(&format!(
            "hookgate kept this session's hooks, because the change to /repo/{file} {how}. \
             To switch hookgate off on purpose, run `hookgate uninstall` in your own terminal and restart Claude Code."
        ));
    }
    change(shared, &wired.replacen('{', r#"{"model": "opus","#, 1)).passes();
    change(local, r#"{"permissions": {"allow": ["Bash(ls)"]}}"#).passes();
}
