use super::*;

/// What a user pays for one tool call: every hook process that `init` wires for it, each beside one `cat`.
pub fn run() {
    let repo = project();
    let tests = before("Bash", json!({"command": "npm test 2>&1 | tail -20"}));
    let read = before("Read", json!({"file_path": "/repo/README.md"}));
    for (name, events) in [
        (
            "Edit, before it",
            vec![in_session("PreToolUse.Edit.single")],
        ),
        (
            "Edit",
            vec![
                in_session("PreToolUse.Edit.single"),
                in_session("PostToolUse.Edit.single"),
            ],
        ),
        (
            "Read",
            vec![
                read.clone(),
                success(&read, json!({"file": {"content": "text"}})),
            ],
        ),
        (
            "Bash: npm test",
            vec![tests.clone(), success(&tests, json!({"stdout": "ok"}))],
        ),
    ] {
        let hooks: Vec<(&Value, Value)> = events
            .iter()
            .flat_map(|event| {
                hooks_for(&repo, event)
                    .into_iter()
                    .map(move |hook| (event, hook))
            })
            .collect();
        let [yardstick, time] = race(
            501,
            [
                &|| hooks.iter().map(|(event, _)| cat(&repo, event)).sum(),
                &|| {
                    hooks
                        .iter()
                        .map(|(event, hook)| {
                            timed(&repo, &mut command(&repo, hook), &repo.wire(event))
                        })
                        .sum()
                },
            ],
        );
        report(
            &format!("As wired, {name}: {} processes", hooks.len()),
            time,
            "as many cats",
            yardstick,
        );
    }
}

fn hooks_for(repo: &Repo, event: &Value) -> Vec<Value> {
    let settings: Value = repo.read(".claude/settings.json").parse().unwrap();
    let takes = |group: &&Value| {
        group["matcher"]
            .as_str()
            .is_none_or(|names| names.split('|').any(|name| event["tool_name"] == name))
    };
    let groups = settings["hooks"][event["hook_event_name"].as_str().unwrap()]
        .as_array()
        .unwrap();
    groups
        .iter()
        .filter(takes)
        .flat_map(|group| group["hooks"].as_array().unwrap().clone())
        .collect()
}

fn command(repo: &Repo, hook: &Value) -> Command {
    let folder = std::path::Path::new(BINARY).parent().unwrap();
    let mut command = repo.hook(hook, &repo.root);
    command.env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
    command
}
