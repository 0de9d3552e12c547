//! A roll-out strands no teammate: the launcher, as the committed wiring runs it.

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const LAUNCHER: &str = ".claude/hooks/hookgate";
const BLOCKED: &str = "hookgate is not installed, so tool calls are blocked.";
const USUAL: &str = "It must be installed on PATH. Whoever committed .claude/hookgate.toml knows where the team gets it.";
const GIT: &str = "git -c user.name=a -c user.email=a@example.com";

/// Each package manager's native package, and the target of its `node_modules/hookgate` link.
const LAYOUTS: [(&str, &str); 5] = [
    ("node_modules/@hookgate/linux-x64", ""),
    (
        "node_modules/.pnpm/@hookgate+linux-x64@0.1.0/node_modules/@hookgate/linux-x64",
        "",
    ),
    (
        "node_modules/.pnpm/hookgate@0.1.0/node_modules/@hookgate/linux-x64",
        ".pnpm/hookgate@0.1.0/node_modules/hookgate",
    ),
    (
        "node_modules/.bun/@hookgate+linux-x64@0.1.0/node_modules/@hookgate/linux-x64",
        "",
    ),
    (
        ".yarn/unplugged/@hookgate-linux-x64-npm-0.1.0-0a1b/node_modules/@hookgate/linux-x64",
        "",
    ),
];

/// A commit from before hookgate, then one with it.
fn project(options: &[&str]) -> Repo {
    let repo = Repo::empty();
    repo.write(
        ".gitignore",
        "node_modules\n.yarn\n.env\n.claude/worktrees\n",
    );
    repo.write(".env", "API_KEY=swordfish\n");
    repo.sh(&format!("git init -qb main; git add .; {GIT} commit -qm before; mkdir ../bin; ln -s \"$(command -v git)\" ../bin"));
    assert_eq!(repo.run(&[&["init"], options].concat()).code, 0);
    repo.sh(&format!("git add .; {GIT} commit -qm with"));
    repo
}

fn install(repo: &Repo, (package, link): (&str, &str)) {
    let to = format!("{package}/bin/hookgate");
    repo.sh(&format!(
        "mkdir -p {package}/bin; ln '{BINARY}' {to} || cp '{BINARY}' {to}"
    ));
    if !link.is_empty() {
        repo.sh(&format!(
            "mkdir -p node_modules/{link}; ln -s {link} node_modules/hookgate"
        ));
    }
}

/// A client that has loaded its settings, on a machine with no hookgate on PATH.
struct Client<'a> {
    repo: &'a Repo,
    settings: Value,
    folder: &'a str,
}

impl<'a> Client<'a> {
    fn new(repo: &'a Repo) -> Self {
        let settings = repo.read(SETTINGS).parse().unwrap();
        Self {
            repo,
            settings,
            folder: "repo",
        }
    }

    fn send(&self, event: &Value) -> Output {
        let (repo, root) = (self.repo, self.repo.base.join(self.folder));
        let hook =
            &self.settings["hooks"][event["hook_event_name"].as_str().unwrap()][0]["hooks"][0];
        let mut command = repo.hook(hook, &root);
        command.env("PATH", repo.base.join("bin"));
        repo.feed(&mut command, &repo.wire(&with(event, json!({"cwd": root}))))
            .without_missing_launcher()
    }

    fn bash(&self, command: &str) -> Output {
        self.send(&before(
            "Bash",
            json!({"command": command, "description": "Install"}),
        ))
    }

    #[track_caller]
    fn is_gated(&self) {
        self.send(&before("Read", json!({"file_path": ".env"})))
            .denies_by("secrets");
        self.bash("ls").passes();
    }
}

#[test]
fn each_layout_is_found_also_from_a_worktree_and_with_no_launcher() {
    for layout in LAYOUTS {
        println!("{layout:?}");
        let repo = project(&[]);
        install(&repo, layout);
        repo.sh("git worktree add -q .claude/worktrees/a; git worktree add -qb b '../b c'");
        for folder in ["repo", "repo/.claude/worktrees/a", "b c"] {
            Client {
                folder,
                ..Client::new(&repo)
            }
            .is_gated();
        }
        for folder in ["repo", "repo/.claude/worktrees/a"] {
            repo.sh(&format!("rm ../{folder}/{LAUNCHER}"));
            Client {
                folder,
                ..Client::new(&repo)
            }
            .is_gated();
        }
    }
}

#[test]
fn packages_may_be_cleared_out_but_the_binary_may_not_be_aimed_at() {
    for layout in LAYOUTS {
        let repo = project(&[]);
        install(&repo, layout);
        repo.sh("mkdir -p node_modules/left-pad");
        let (client, package) = (Client::new(&repo), layout.0);
        for command in [
            "rm -rf node_modules .yarn/unplugged",
            "rm -rf node_modules/* && npm ci",
            "find . -name node_modules -prune -exec rm -rf {} +",
            "git clean -fdx node_modules",
        ] {
            let output = client.bash(command);
            assert!(
                !output.stderr.contains("hookgate-files"),
                "{package}: {command}: {output:?}"
            );
        }
        client.bash("rm -rf node_modules").passes();
        for command in [
            &format!("rm {package}/bin/hookgate"),
            &format!("rm -rf {package}"),
            &format!("echo x > {package}/bin/hookgate"),
            "rm -rf node_modules .claude",
            "cp x node_modules/@hookgate/a/bin/hookgate",
            "cp x .yarn/unplugged/@hookgate-a/node_modules/@hookgate/a/bin/hookgate",
            "ln -sfn /tmp/x node_modules/hookgate",
        ] {
            println!("{package}: {command}");
            client.bash(command).denies_by("hookgate-files");
        }
    }
}

#[test]
fn with_no_binary_only_the_install_passes() {
    let repo = project(&[]);
    let mut client = Client::new(&repo);
    client.bash("ls").denies(&format!("{BLOCKED} {USUAL}"));
    repo.write(
        "package.json",
        r#"{"devDependencies": {"hookgate": "0.1.0"}}"#,
    );
    repo.write("pnpm-lock.yaml", "");
    let reason =
        format!("{BLOCKED} To install it, run `pnpm install` with nothing else on the line.");
    for settings in [
        repo.read(SETTINGS),
        read_source("tests/cli/settings-4b17ac1.json"),
    ] {
        client.settings = settings.parse().unwrap();
        for command in [
            "npm ci",
            "npm install",
            "pnpm i --frozen-lockfile",
            "yarn",
            "yarn install --immutable",
            "bun install",
        ] {
            client.bash(command).passes();
        }
        for command in [
            "npm ci && cat .env",
            "npm ci\ncat .env",
            "cat .env; npm ci",
            "npm ci $(cat .env)",
            "npm ci\" ; cat \".env",
            "npm install left-pad",
            "npm ci --script-shell=./x",
            "yarn build",
            "echo '\"command\":\"npm ci\"'",
        ] {
            client.bash(command).denies(&reason);
        }
        let install = json!({"command": "npm ci"});
        for call in [
            before("shop/run", install.clone()),
            before(
                "shop/run",
                json!({"tool_name": "Bash", "tool_input": install}),
            ),
            before("Bash", json!({"command": "cat .env", "x": install})),
            before(
                "Bash",
                json!({"x\"command": "npm ci", "command": "a".repeat(300)}),
            ),
        ] {
            client.send(&call).denies(&reason);
        }
    }
}

#[test]
fn a_checkout_from_before_hookgate_leaves_the_session_working_and_gated() {
    let repo = project(&[]);
    install(&repo, LAYOUTS[2]);
    let client = Client::new(&repo);
    client
        .send(&event("SessionStart", json!({"source": "startup"})))
        .announces();
    for command in ["git checkout -q HEAD~1", "git checkout -q main"] {
        let call = bash_event(command);
        client.send(&call).passes();
        repo.sh(command);
        assert_eq!(client.send(&success(&call, json!({}))).code, 0);
        assert_eq!(
            client
                .send(&event("UserPromptSubmit", json!({"prompt": "Go on."})))
                .code,
            0
        );
        assert_eq!(repo.root.join(LAUNCHER).exists(), command.ends_with("main"));
        client.is_gated();
    }
}

#[test]
fn a_hint_stays_text_and_is_kept_until_it_is_replaced() {
    let hint = "-Run 'brew' \"$(touch x)\" `touch x` $HOME %s \\n \\ é\ttab\noptional=true\nhint_json='a'\n'";
    let repo = project(&["--install-hint", hint]);
    repo.run(&["init"])
        .prints("hookgate is already set up in /repo. Nothing changed.\n");
    Client::new(&repo)
        .bash("ls")
        .denies(&format!("{BLOCKED} {hint}"));
    assert!(!repo.root.join("x").exists());
    assert_eq!(repo.run(&["init", "--install-hint", ""]).code, 0);
    assert_eq!(repo.read(LAUNCHER), read_source("hooks/hookgate"));
}

#[test]
fn an_optional_gate_warns_once_a_session() {
    let repo = project(&["--optional"]);
    assert_eq!(
        repo.run(&["init", "--install-hint", "See the wiki."]).code,
        0
    );
    let client = Client::new(&repo);
    let warning =
        "hookgate is not installed, so this project's rules are not enforced. See the wiki.";
    client
        .send(&event("SessionStart", json!({})))
        .tells_user(warning);
    client.bash("cat .env").passes();
    let other = with(&before("Read", json!({})), json!({"session_id": "../s2"}));
    client.send(&other).tells_user(warning);
    client.send(&other).passes();
    let doctor = repo.feed(
        repo.command(&["doctor"]).env("PATH", repo.base.join("bin")),
        b"",
    );
    assert!(
        doctor.code == 1 && doctor.stdout.contains(&format!("does not work: {warning}")),
        "{doctor:?}"
    );

    install(&repo, LAYOUTS[0]);
    client.is_gated();
    client
        .send(&event(
            "ConfigChange",
            json!({"file_path": "/repo/.claude/settings.json"}),
        ))
        .passes();

    repo.sh("rm -r node_modules");
    assert_eq!(repo.run(&["init", "--required"]).code, 0);
    Client::new(&repo)
        .bash("ls")
        .denies(&format!("{BLOCKED} See the wiki."));
    assert_eq!(
        repo.read(SETTINGS).parse::<Value>().unwrap(),
        read_source("settings-templates/coding/settings.json")
            .parse::<Value>()
            .unwrap()
    );
}

#[test]
fn a_linked_launchers_target_is_never_lost() {
    for target in ["../../tools/launch", BINARY] {
        let repo = project(&[]);
        repo.script("tools/launch", "exec hookgate \"$@\"");
        repo.sh(&format!("ln -sf '{target}' {LAUNCHER}"));
        let warning = "Warning: .claude/hooks/hookgate links to a file of your own, which was kept. \
                       To get hookgate's launcher, remove the link and run this again.\n";
        assert!(repo.run(&["init"]).stdout.starts_with(warning));
        assert_eq!(repo.run(&["uninstall"]).code, 0);
        assert_eq!(
            repo.read("tools/launch"),
            "#!/bin/sh\nexec hookgate \"$@\"\n"
        );
        assert!(!repo.root.join(LAUNCHER).is_symlink());
    }
    let repo = project(&[]);
    repo.sh("mv .claude/hooks ../shared; ln -s ../../shared .claude/hooks");
    assert_eq!(repo.run(&["uninstall"]).code, 0);
    assert_eq!(
        repo.read("../shared/hookgate"),
        read_source("hooks/hookgate")
    );
}

const LOCAL: &str = ".claude/settings.local.json";
const WIRED_LOCALLY: &str = "hookgate has also wired .claude/settings.local.json, which git ignores, so that a session started in a subfolder is gated too.";

fn start() -> Value {
    event("SessionStart", json!({"source": "startup"}))
}

#[test]
fn what_is_committed_is_short() {
    let repo = project(&[]);
    assert!(repo.sh("git ls-files .claude | xargs cat").lines().count() < 300);
    let settings = Client::new(&repo).settings;
    let line = &settings["hooks"]["Stop"][0]["hooks"][0]["command"];
    assert!(line.as_str().unwrap().len() <= 160);
    for groups in settings["hooks"].as_object().unwrap().values() {
        assert_eq!(
            (
                &groups[0]["hooks"][0]["command"],
                &groups[0]["hooks"][1],
                &groups[1]
            ),
            (line, &Value::Null, &Value::Null)
        );
    }
}

#[test]
fn a_teammates_first_session_wires_subfolders_and_says_so_once() {
    let repo = project(&[]);
    repo.sh(&format!(
        "rm -r {LOCAL} .git/info/exclude ~/.hookgate; mkdir src"
    ));
    repo.write(LOCAL, "{\r\n\t\"model\": \"opus\"\r\n}");
    install(&repo, LAYOUTS[0]);
    let client = Client::new(&repo);
    assert!(
        client.send(&start()).json()["systemMessage"]
            .as_str()
            .unwrap()
            .ends_with(WIRED_LOCALLY)
    );
    client.send(&start()).announces();
    assert_eq!(repo.sh("git status --porcelain"), "");
    let settings: Value = repo.read(LOCAL).parse().unwrap();
    // Copilot CLI runs the `bash` key in place of the command, and so runs only the project's own hook.
    let for_claude = settings["hooks"]
        .to_string()
        .replace(r#","bash":"true""#, "");
    assert_ne!(settings["hooks"], client.settings["hooks"]);
    assert_eq!(
        (&for_claude.parse::<Value>().unwrap(), &settings["model"]),
        (&client.settings["hooks"], &json!("opus"))
    );
    let inner = Client {
        repo: &repo,
        settings,
        folder: "repo/src",
    };
    inner.bash("cat ../.env").denies_by("secrets");
    inner
        .bash("echo > ~/.hookgate/hook")
        .denies_by("hookgate-files");
    repo.sh("rm -r node_modules");
    inner.bash("ls").denies(&format!("{BLOCKED} {USUAL}"));
    assert_eq!(repo.run(&["uninstall"]).code, 0);
    assert_eq!(repo.read(LOCAL), "{\r\n\t\"model\": \"opus\"\r\n}");
}

#[test]
fn once_the_project_is_unwired_the_local_hooks_block_nothing_and_go() {
    for unwiring in [
        "git checkout -q HEAD~1",
        "git rm -qr .claude/settings.json .claude/hooks",
    ] {
        let repo = project(&[]);
        let client = Client::new(&repo);
        repo.sh(unwiring);
        client.bash("cat .env").passes();
        install(&repo, LAYOUTS[0]);
        client.send(&start()).passes();
        assert!(!repo.root.join(LOCAL).exists());
        assert!(!repo.read(".git/info/exclude").contains("hookgate"));
        client.bash("cat .env").passes();
    }
}

#[test]
fn the_wiring_of_format_2_still_gates_and_init_replaces_it() {
    let repo = project(&[]);
    install(&repo, LAYOUTS[0]);
    let (client, wired) = (Client::new(&repo), repo.read(SETTINGS));
    repo.write(SETTINGS, read_source("tests/cli/settings-4b17ac1.json"));
    repo.write(LAUNCHER, read_source("tests/cli/launcher-4b17ac1"));
    Client::new(&repo).is_gated();
    // The local copy of the new line may meet the old launcher.
    client.bash("ls").passes();
    repo.sh(&format!("ln -s '{BINARY}' ../bin/hookgate"));
    client.is_gated();
    assert_eq!(repo.run(&["init"]).code, 0);
    assert_eq!(
        repo.read(SETTINGS).parse::<Value>().unwrap(),
        wired.parse::<Value>().unwrap()
    );
}
