//! `init`, `uninstall`, `doctor` and `check` for the other clients.

use crate::clients::Step::{Read, Shell};
use crate::clients::{Client, OTHERS, each};
use crate::support::*;

const FILES: [&str; 5] = [
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".github/hooks/hookgate.json",
    ".opencode/plugins/hookgate.js",
    ".cursor/hooks.json",
];

fn file(client: &Client) -> &'static str {
    FILES[OTHERS.iter().position(|name| *name == client.name).unwrap()]
}

fn installed() -> Repo {
    let repo = Repo::empty();
    repo.sh(&format!(
        "git init -q; mkdir ../bin; ln -s '{BINARY}' ../bin/hookgate"
    ));
    repo
}

fn with_path(repo: &Repo, program: &str) -> std::process::Command {
    let mut command = repo.program(program);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", repo.base.display()));
    command
}

fn doctor(repo: &Repo) -> Output {
    repo.feed(with_path(repo, BINARY).arg("doctor"), b"")
}

#[test]
fn a_new_file_is_wired_once_tried_and_removed() {
    each(&OTHERS, installed, |client| {
        let (repo, init) = (client.repo, ["init", "--agent", client.name]);
        let printed = repo.run(&init).stdout;
        let next = format!(
            "`hookgate check --agent {}`, and commit the .claude folder and {}.\n",
            client.name,
            file(client)
        );
        assert!(printed.ends_with(&next), "{printed}");
        let again = repo.run(&init).stdout;
        assert!(again.ends_with("hookgate is already set up in /repo. Nothing changed.\n"));
        let found = doctor(repo);
        assert_eq!(found.code, 0, "{found:?}");
        assert!(found.stdout.contains(&format!(
            "The hook in {} denied a forbidden call of ",
            file(client)
        )));
        assert_eq!(
            found.stdout.contains("Fix: Trust the "),
            client.name != "opencode"
        );
        assert!(
            !found.stdout.contains("Claude Code") && !found.stdout.contains("not as `init`"),
            "{found:?}"
        );
        repo.sh("rm ../bin/hookgate");
        assert!(
            doctor(repo)
                .stdout
                .contains("does not work: hookgate is not installed")
        );
        assert_eq!(repo.run(&["uninstall"]).code, 0);
        assert!(
            !repo.root.join(file(client)).exists()
                && !repo.root.join(".claude/hooks/hookgate").exists()
        );
    });
}

#[test]
fn a_teams_own_file_keeps_every_byte() {
    let groups = "\u{feff}{\r\n\t// Ours.\r\n\t\"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"lint; hookgate gate --agent codex\"}]}]},\r\n\t\"n\": 1.0\r\n}";
    let flat = r#"{"version": 1, "hooks": {"stop": [{"command": "./notify.sh"}]}}"#;
    for (name, own) in [
        ("codex", groups),
        ("gemini", groups),
        ("copilot", flat),
        ("cursor", flat),
    ] {
        for keeps_receipt in [true, false] {
            let repo = installed();
            let file = file(&Client::new(name, &repo));
            repo.write(file, own);
            assert_eq!(repo.run(&["init", "--agent", name]).stderr, "");
            let wired = repo.read(file);
            let mut bytes = wired.bytes();
            assert!(
                own.bytes().all(|byte| bytes.any(|kept| kept == byte)),
                "{wired}"
            );
            assert_eq!(doctor(&repo).code, 0);
            if !keeps_receipt {
                repo.sh("rm -r ../state");
            }
            assert_eq!(repo.run(&["uninstall", "--agent", name]).stderr, "");
            assert_eq!(repo.read(file), own);
        }
    }
}

#[test]
fn a_plugin_of_the_teams_own_is_not_replaced() {
    let repo = installed();
    repo.write(FILES[3], "export const Mine = () => ({});\n");
    repo.run(&["init", "--agent", "opencode"]).fails(
        "/repo/.opencode/plugins/hookgate.js: it is a plugin of your own. Rename it and run this again. Nothing was changed.",
    );
}

#[test]
fn the_launcher_stays_while_a_client_needs_it() {
    let repo = installed();
    assert_eq!(
        repo.run(&["init", "--agent", "claude,codex,gemini"]).code,
        0
    );
    for (client, is_kept) in [("claude", true), ("gemini", true), ("codex", false)] {
        assert_eq!(repo.run(&["uninstall", "--agent", client]).code, 0);
        assert_eq!(repo.root.join(".claude/hooks/hookgate").exists(), is_kept);
    }
}

#[test]
fn doctor_finds_a_switch_and_a_narrowed_hook() {
    for (name, path, text, words) in [
        (
            "codex",
            ".codex/config.toml",
            "[features]\nhooks = false",
            ".codex/config.toml sets features.hooks to false, so Codex CLI runs no hook.",
        ),
        (
            "gemini",
            "../home/.gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "settings.json sets hooksConfig.enabled to false, so Gemini CLI runs no hook.",
        ),
        (
            "copilot",
            ".github/copilot/settings.local.json",
            r#"{"disableAllHooks": true}"#,
            "settings.local.json sets disableAllHooks to true, so Copilot CLI runs no hook.",
        ),
        (
            "codex",
            FILES[0],
            r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "hookgate gate --agent codex"}]}]}}"#,
            ".codex/hooks.json cannot be read, or does not run the gate before every call of Codex CLI.",
        ),
    ] {
        let repo = installed();
        repo.run(&["init", "--agent", name]);
        repo.write(path, text);
        let found = doctor(&repo);
        assert!(found.code == 1 && found.stdout.contains(words), "{found:?}");
    }
}

/// They drop `args`, and give `command` to a shell.
#[test]
fn claude_codes_wiring_gates_the_clients_that_borrow_it() {
    each(&["copilot", "cursor"], installed, |client| {
        let repo = client.repo;
        repo.run(&["init"]);
        repo.write(".env", "A=1\n");
        let settings: Value = repo.read(".claude/settings.json").parse().unwrap();
        let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap();
        let send = |step| {
            let event = repo.wire(&client.before(&client.call(step)));
            repo.feed(with_path(repo, "sh").args(["-c", line]), &event)
        };
        assert!(
            client
                .denial(&send(Read(".env")))
                .ends_with("Rule: secrets")
        );
        assert_eq!(client.denial(&send(Shell("echo $(touch ran)"))), "");
        repo.sh("test ! -e ran; rm ../bin/hookgate");
        assert_eq!(send(Shell("ls")).code, 2);
    });
}

#[test]
fn check_lists_what_changes() {
    let repo = Repo::template("refunds");
    let checked = |name| repo.run(&["check", "--agent", name]).stdout;
    assert!(checked("claude").ends_with("\nIn Claude Code it works as written.\n"));
    assert_eq!(
        checked("codex").split_once("\n\n").unwrap().1,
        "In Codex CLI:\n\
         - `ask` becomes `deny`: hookgate-files.\n\
         - An error gives no amount back, and its call stays unconfirmed: order-total, customer-day, order-split, duplicate-refund.\n\
         - `halt` denies every call, and does not end the run: stuck.\n\
         - What the model types into a program that is still running, such as a shell, is not judged.\n"
    );
    repo.set_policy("[paths.keys]\nmatch = '.env'\ndeny = 'show'\nreason = 'No.'\n[facts.tested]\ncommand = 'make test'");
    assert!(checked("codex").contains(
        "- `show` becomes `read`, so a command may not use the file either: keys.\n\
         - A command earns no fact, since its exit code is not told. Join it to the next with `&&`: tested.\n"
    ));
}

#[test]
fn what_stays_gated_and_what_does_not_is_said() {
    let repo = installed();
    let printed = repo
        .run(&["init", "--agent", "claude,gemini,copilot"])
        .stdout;
    assert!(printed.ends_with(
        "`hookgate check --agent gemini,copilot`, and commit the .claude folder and .gemini/settings.json, .github/hooks/hookgate.json.\n"
    ));
    assert_eq!(
        repo.run(&["check", "--agent", "gemini,copilot"])
            .stdout
            .matches("\nIn ")
            .count(),
        2
    );
    let gap = "A session of Gemini CLI that starts in a subfolder has no gate.\n         Fix: Start it in the root, or run `hookgate init --agent gemini --user`.";
    assert!(doctor(&repo).stdout.contains(gap));
    repo.run(&["init", "--agent", "gemini", "--user"]);
    assert!(!doctor(&repo).stdout.contains(gap));
    let printed = repo.run(&["uninstall", "--agent", "copilot"]).stdout;
    assert!(printed.ends_with(
        "Copilot CLI also runs the hooks in .claude/settings.json, so it stays gated.\n"
    ));
}
