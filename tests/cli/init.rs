use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn init_writes_the_template_and_a_second_run_changes_nothing() {
    let repo = Repo::empty();
    repo.run(&["init", "--template", "refunds"]).prints(
        "Created /repo/.claude/hookgate.toml\nCreated /repo/.claude/hookgate-tests/cases.toml\n\
         Created /repo/.claude/hookgate.schema.json\nCreated /repo/.claude/hooks/hookgate\n\
         Created /repo/.claude/hooks/.gitattributes\nCreated /repo/.claude/settings.json\n\
         Next: read .claude/hookgate.toml, run `hookgate doctor`, and commit the .claude folder.\n",
    );
    assert_eq!(
        repo.read(SETTINGS),
        read_source("settings-templates/refunds/settings.json")
    );
    assert_eq!(
        repo.read(".claude/hookgate.toml"),
        read_source("settings-templates/refunds/hookgate.toml")
    );
    repo.run(&["init"])
        .prints("hookgate is already set up in /repo. Nothing changed.\n");
}

#[test]
fn init_keeps_what_is_there() {
    let repo = Repo::empty();
    let theirs = "\u{feff}{\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"lint\", \"timeout\": 5.0 }] }";
    repo.write(
        SETTINGS,
        format!("{theirs}\r\n\t\t]\r\n\t}},\r\n\t\"model\": \"x\"\r\n}}"),
    );
    assert_eq!(repo.run(&["init"]).code, 0);
    let settings = repo.read(SETTINGS);
    assert!(
        settings.starts_with(&format!("{theirs},\r\n\t\t\t{{\r\n\t\t\t\t\"hooks\": [")),
        "{settings}"
    );
    assert!(
        settings.ends_with("\r\n\t},\r\n\t\"model\": \"x\"\r\n}")
            && !settings.replace("\r\n", "").contains('\n')
    );
    repo.run(&["init"])
        .prints("hookgate is already set up in /repo. Nothing changed.\n");
}

#[test]
fn invalid_settings_are_refused_before_anything_is_written() {
    let repo = Repo::empty();
    repo.write(SETTINGS, "{\n  // ours\n}");
    repo.run(&["init"]).fails(
        "/repo/.claude/settings.json: it is not valid JSON: key must be a string at line 2 column 3. \
         Fix that and run this again. Nothing was changed.",
    );
    assert_eq!(repo.sh("ls .claude"), "settings.json\n");
}

#[test]
fn the_launcher_finds_the_binary_or_blocks_calls_alone() {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init"]).code, 0);
    let launch = |job: &str, event: &Value| {
        repo.feed(
            repo.program(repo.root.join(".claude/hooks/hookgate"))
                .arg(job)
                .env("PATH", "/nowhere:."),
            &repo.wire(event),
        )
    };
    repo.script("hookgate", "exit 0");
    let read = before(
        "Read",
        json!({"file_path": ".env", "hook_event_name": "Stop"}),
    );
    launch("gate", &read).denies(
        "hookgate is not installed, so tool calls are blocked. Ask the user to install it: \
         cargo install --locked --path <a clone of hookgate>",
    );
    launch("gate", &event("Stop", json!({}))).passes();
    launch("format", &success(&read, json!({}))).passes();
    repo.sh(&format!(
        "mkdir -p ~/.cargo/bin; ln -s '{BINARY}' ~/.cargo/bin/hookgate"
    ));
    launch("gate", &read).denies_by("secrets");
}
