use crate::support::*;

fn verdicts(repo: &Repo, events: &[Value], flags: &[&str]) -> Vec<String> {
    repo.write(
        "events.jsonl",
        events
            .iter()
            .map(|event| format!("{event}\n"))
            .collect::<String>(),
    );
    let _ = std::fs::remove_dir_all(repo.base.join("state"));
    let output = repo.run(&[&["replay", "events.jsonl", "--json"], flags].concat());
    assert!(!repo.base.join("state").exists());
    output
        .stdout
        .lines()
        .map(|line| {
            serde_json::from_str::<Value>(line).unwrap()["verdict"]
                .as_str()
                .unwrap()
                .into()
        })
        .collect()
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = read_source("README.md");
    let command = readme
        .lines()
        .find_map(|line| line.strip_prefix("cargo run -q -- "))
        .unwrap();
    let repo = Repo::empty();
    let output = repo.feed(
        repo.command(&command.split(' ').collect::<Vec<_>>())
            .current_dir(source("")),
        b"",
    );
    assert!(
        output.stdout.contains("stopped") && readme.contains(&output.stdout),
        "{}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn time_comes_from_the_recording() {
    let repo = Repo::with(
        "[facts.seen]\ntool = 'find'\nexpires = '30m'\n[rules.fresh]\ntool = 'pay'\nneeds = 'seen'\nreason = 'No.'
         [limits.day]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 100\nwithin = '24h'\nreason = 'No.'",
    );
    let at = |event: Value, time: &str| with(&event, json!({"at": format!("2026-03-{time}:00Z")}));
    let find = before("s/find", json!({}));
    let events = [
        at(find.clone(), "01T10:00"),
        success(&find, json!({})),
        at(before("s/pay", json!({})), "01T10:29"),
        at(before("s/pay", json!({})), "01T10:30"),
        at(refund(60), "01T11:00"),
        at(refund(40), "01T12:00"),
        at(refund(1), "02T10:59"),
        at(refund(60), "02T11:01"),
        refund(1),
    ];
    assert_eq!(
        verdicts(&repo, &events, &[]),
        [
            "pass", "pass", "deny", "pass", "pass", "deny", "pass", "deny"
        ]
    );
    repo.set_policy("[rules.closed]\nrequire = 'now.getFullYear() == 2020'\nreason = 'No.'");
    assert_eq!(
        verdicts(&repo, &[refund(1)], &["--now", "2020-05-01"]),
        ["pass"]
    );
}

#[test]
fn indented_and_windows_recordings_are_read() {
    let repo = Repo::suite("files");
    let payload = read_source("tests/payloads/PreToolUse.Read.dotenv.json");
    repo.write(
        "events.json",
        format!("\u{feff}{payload}\n{payload}").replace('\n', "\r\n"),
    );
    let denial = "deny    Read .env\n        This would read .env. This file holds secrets. Read .env.example for the names of the keys, \
                  or ask the user. Rule: secrets\n";
    repo.run(&["replay", "events.json"]).prints(&format!(
        "{denial}{denial}\n2 calls: 0 let through, 2 stopped.\n"
    ));
    repo.write("events.json", "\nnonsense");
    repo.run(&["replay", "events.json"]).fails(
        "events.json: line 2 is not valid JSON: expected ident at line 1 column 2. Put one hook event on each line.",
    );
}

#[test]
fn against_an_old_policy_only_changed_verdicts_are_listed() {
    let rule = |name: &str, files: &str| {
        format!("[paths.{name}]\nmatch = {files}\ndeny = 'read'\nreason = 'No.'")
    };
    let repo = Repo::with(&rule("new", "['a', 'b']"));
    repo.write(
        "old.toml",
        format!("version = 1\n{}", rule("old", "['b', 'c']")),
    );
    let events = ["a", "b", "c", "d"].map(|file| before("Read", json!({"file_path": file})));
    assert_eq!(
        verdicts(&repo, &events, &["--against", "old.toml"]),
        ["deny", "pass"]
    );
    let arguments = ["replay", "events.jsonl", "--against", "old.toml"];
    repo.run(&arguments).prints(
        "pass -> deny  Read a\n        This would read a. No. Rule: new\n\
         deny -> pass  Read c\n        This would read c. No. Rule: old\n\n4 calls: 2 verdicts changed.\n",
    );
    let rows = repo.run(&[&arguments[..], &["--json"]].concat()).stdout;
    assert!(
        rows.ends_with("\"was\":{\"verdict\":\"deny\",\"rule\":\"old\"}}\n"),
        "{rows}"
    );
}

#[test]
fn a_missing_file_is_named_with_where_to_look() {
    Repo::with("").run(&["replay", "YOUR-PROJECT"]).fails(
        "YOUR-PROJECT cannot be read: No such file or directory (os error 2). Name a recording, a transcript or a \
         folder in ~/.claude/projects.",
    );
}
