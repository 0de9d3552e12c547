use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn init_writes_the_template_and_a_second_run_changes_nothing() {
    let repo = Repo::empty();
    let said = repo.run(&["init", "--template", "refunds"]).stdout;
    assert!(said.starts_with(
        "Created /repo/.claude/hookgate.toml\nCreated /repo/.claude/hookgate-tests/cases.toml\n\
         Created /repo/.claude/hooks/hookgate\nCreated /repo/.claude/hooks/.gitattributes\n\
         Created /repo/.claude/hooks/hookgate.ps1\nCreated /repo/.claude/settings.json\n\nFrom now on:\n",
    ), "{said}");
    assert_eq!(
        repo.read(SETTINGS),
        read_source("settings-templates/refunds/settings.json")
    );
    assert_eq!(
        regex::Regex::new("ledger = \"repo-[0-9a-f]{8}\"")
            .unwrap()
            .replace(&repo.read(".claude/hookgate.toml"), "# ledger = \"NAME\""),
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
        "hookgate is not installed, so tool calls are blocked. It must be installed on PATH. \
         Whoever committed .claude/hookgate.toml knows where the team gets it.",
    );
    launch("gate", &event("Stop", json!({}))).passes();
    launch("format", &success(&read, json!({}))).passes();
    repo.sh(&format!(
        "mkdir -p ~/.cargo/bin; ln -s '{BINARY}' ~/.cargo/bin/hookgate"
    ));
    launch("gate", &read).denies_by("secrets");
}

/// Runs an event's first hook as the client would.
fn run_hook(repo: &Repo, event: &Value, path: &str) -> Output {
    let settings: Value = repo.read(SETTINGS).parse().unwrap();
    let hook = &settings["hooks"][event["hook_event_name"].as_str().unwrap()][0]["hooks"][0];
    let mut command = repo.hook(hook, &repo.root);
    repo.feed(command.env("PATH", path), &repo.wire(event))
        .without_missing_launcher()
}

#[test]
fn the_wiring_outlives_the_launcher() {
    let repo = Repo::empty();
    assert_eq!(repo.run(&["init"]).code, 0);
    repo.script("hookgate", "exit 0");
    let read = before("Read", json!({"file_path": ".env"}));
    let path = format!(".::{}/my tools", repo.base.display());
    repo.sh("rm .claude/hooks/hookgate");
    let blocked = run_hook(&repo, &read, &path);
    assert_eq!(
        (blocked.code, blocked.stderr.as_str()),
        (
            2,
            "hookgate is not installed, so tool calls are blocked. It must be installed on PATH. Whoever committed .claude/hookgate.toml knows where the team gets it.\n"
        )
    );
    for name in ["UserPromptSubmit", "Stop", "SessionStart", "PostToolUse"] {
        run_hook(&repo, &event(name, json!({})), &path).passes();
    }
    for folder in [
        "node_modules/@hookgate/linux-x64/bin",
        ".venv/bin",
        "../my tools",
        "../home/.cargo/bin",
        "../home/.local/bin",
    ] {
        repo.sh(&format!(
            "mkdir -p '{folder}'; ln -s '{BINARY}' '{folder}/hookgate'"
        ));
        run_hook(&repo, &read, &path).denies_by("secrets");
        repo.sh(&format!("rm '{folder}/hookgate'"));
    }
    // A shell's syntax error is exit 2, which would block Stop.
    repo.write(".claude/hooks/hookgate", "<<<<<<< HEAD\nfi\n");
    assert_eq!(run_hook(&repo, &event("Stop", json!({})), &path).code, 0);
}

#[test]
fn released_wiring_is_upgraded_and_removed() {
    let released = read_source("tests/cli/settings-4b17ac1.json");
    let repo = Repo::with("");
    repo.write(SETTINGS, &released);
    assert_eq!(repo.run(&["uninstall"]).code, 0);
    assert_eq!(repo.sh("ls .claude"), "hookgate.toml\n");
    repo.write(SETTINGS, &released);
    assert_eq!(repo.run(&["init"]).code, 0);
    let parsed = |text: String| text.parse::<Value>().unwrap();
    assert_eq!(
        parsed(repo.read(SETTINGS)),
        parsed(read_source("settings-templates/coding/settings.json"))
    );
}

#[test]
fn init_says_what_it_found_and_what_the_policy_stops() {
    let repo = Repo::with(
        "[paths.keys]\nmatch = '.env'\ndeny = ['show', 'change']\nonly = 'untracked'\nreason = 'No.'
[paths.schema]\nmatch = '*.sql'\ndeny = 'change'\nonly = 'committed'\notherwise = 'ask'\nreason = 'No.'
[rules.publish]\ncommand = 'npm publish'\nreason = 'Only CI publishes. Tag the commit.'",
    );
    repo.sh("git init -qb master; mkdir a b node_modules; touch 1.sql 2.sql 3.sql 4.sql a/.env a.js go.mod; echo {} > .prettierrc
             git add .; git -c user.name=a -c user.email=a@example.com commit -qm a
             echo .env > .gitignore; touch 5.sql b/.env node_modules/.env");
    let said = repo.run(&["init"]).stdout;
    let (_, summary) = said.split_once("\n\n").unwrap();
    let (summary, rest) = summary
        .split_once("To require tests before each commit, run `hookgate init --tests 'go test")
        .unwrap();
    assert_eq!(
        summary,
        "Found:
  keys: b/.env
  schema: 1.sql, 2.sql, 3.sql and 1 more
  formatters: prettier
  default branch: master
From now on:
  deny  keys: showing or changing untracked files such as .env
  ask   schema: changing committed files such as *.sql
  deny  publish: Only CI publishes.
"
    );
    assert!(rest.ends_with(
        "'`, if that is your test command.\nTo have Claude fix the new findings of go-vet, run `hookgate init --checks`.\n\nNext: read .claude/hookgate.toml, run `hookgate doctor`, and commit the .claude folder.\n"
    ));
}

#[test]
fn the_tests_rule_is_on_only_when_asked_for() {
    let repo = Repo::empty();
    repo.write("Makefile", "test:\n\ttrue\n");
    let commit = || bash(&repo, "git commit -m a");
    assert_eq!(repo.run(&["init"]).code, 0);
    commit().passes();
    let said = repo.run(&["init", "--tests", "make test"]).stdout;
    assert!(
        said.contains("  deny  test-before-commit: ") && !said.contains("--tests"),
        "{said}"
    );
    commit().denies_by("test-before-commit");
    assert_eq!(repo.run(&["test"]).code, 0);
    repo.run(&["init"])
        .prints("hookgate is already set up in /repo. Nothing changed.\n");
}

#[test]
fn new_settings_are_indented_as_the_project_wants() {
    for (file, config, unit) in [
        (".prettierrc", "\u{feff}useTabs: true\r\n", "\t"),
        (
            "prettier.config.js",
            "export default { tabWidth: 4, overrides: [{ useTabs: true }] }",
            "    ",
        ),
        ("package.json", r#"{"prettier": {"tabWidth": 3}}"#, "   "),
        (".editorconfig", "[*]\nindent_style = tab\n", "\t"),
        (".editorconfig", "[*.py]\nindent_size = 4\n", "  "),
    ] {
        let repo = Repo::empty();
        repo.write(file, config);
        assert_eq!(repo.run(&["init"]).code, 0);
        let start = format!("{{\n{unit}\"hooks\": {{\n{unit}{unit}\"PreToolUse\"");
        assert!(repo.read(SETTINGS).starts_with(&start), "{config}");
    }
}

#[test]
fn a_schema_that_the_policy_names_is_renewed_but_keeps_its_layout() {
    let repo = Repo::with("#:schema ./hookgate.schema\nversion = 1");
    let file = ".claude/hookgate.schema";
    repo.write(file, "{}");
    assert_eq!(repo.run(&["init"]).code, 0);
    let schema = repo.run(&["schema"]);
    assert_eq!(repo.read(file), schema.stdout);
    repo.write(file, schema.json().to_string());
    repo.run(&["init"])
        .prints("hookgate is already set up in /repo. Nothing changed.\n");
}
