use crate::support::*;

const SECRETS: &str = "This file holds secrets. Read .env.example for the names of the keys, or ask the user.";
const BLOCKED: &str = "hookgate blocked this call because the command";

pub fn bash(repo: &Repo, command: &str) -> Output {
    repo.call("Bash", json!({"command": command}))
}

#[test]
fn the_labelled_commands_get_their_verdicts() {
    let repo = Repo::suite("shell");
    repo.sh("git add .claude/hookgate.toml");
    for file in ["cases", "corners"] {
        let path = source(&format!("tests/cases/shell/{file}.jsonl"));
        let output = repo.feed(
            repo.command(&["replay", "--json", path.to_str().unwrap()]).env("TMPDIR", repo.base.join("home")),
            b"",
        );
        let cases = std::fs::read_to_string(path).unwrap();
        assert_eq!(output.stdout.lines().count(), cases.lines().count());
        for (case, verdict) in cases.lines().zip(output.stdout.lines()) {
            assert_eq!(
                case.contains(r#""expect": "pass""#),
                verdict.contains(r#""verdict":"pass""#),
                "{case}\n{verdict}"
            );
        }
    }
}

#[test]
fn the_flags_in_a_denial_make_the_same_command_pass() {
    let repo = Repo::suite("shell");
    repo.sh("git add -f .env packages/api/.env secrets");
    for command in [
        "grep -rn KEY . FLAGS",
        "grep -R KEY config packages FLAGS",
        "rg -uu KEY FLAGS",
        "git grep KEY -- . FLAGS",
        "tar czf /tmp/all.tgz FLAGS .",
        "rsync -a FLAGS ./ host:backup",
        "zip -r /tmp/all.zip . FLAGS",
        "diff -rN FLAGS . ../home",
    ] {
        let reason = bash(&repo, &command.replace("FLAGS", "")).stderr;
        let advice = reason.split_once("To skip protected files, ").unwrap_or_else(|| panic!("{command}: {reason}")).1;
        let flags = advice[4..].split(" to that command").next().unwrap().split(" before the paths").next().unwrap();
        assert_eq!(bash(&repo, &command.replace("FLAGS", flags)).stderr, "", "{command} with {flags}");
    }
    let advice = "To skip protected files, add --exclude=.env to that command.";
    bash(&repo, "grep -r KEY packages")
        .denies(&format!("{SECRETS} (This would read packages/api/.env. {advice}) Rule: secrets"));
}

#[test]
fn an_unknown_program_reads_its_operands_unless_it_is_exempt() {
    let repo = Repo::suite("shell");
    for command in
        ["mytool .env", "docker compose --env-file=.env up", "docker run -v $PWD/.env:/app/.env x", "mytool secrets/"]
    {
        bash(&repo, command).denies_by("secrets");
    }
    for command in [
        "docker exec web cat .env",
        "gh run view -q .env",
        "kubectl get secrets",
        "gh pr create --title .env",
        "eslint .",
        "mytool migrations/001_init.sql",
    ] {
        bash(&repo, command).passes();
    }
    for command in ["black migrations", "npx eslint --fix migrations/", "wget -P migrations http://localhost/3.sql"] {
        bash(&repo, command).denies_by("migrations");
    }
    repo.set_policy(
        "[paths.secrets]\nmatch = '.env'\ndeny = 'read'\nunless_command = 'docker compose'\nreason = 'No.'",
    );
    bash(&repo, "sudo docker compose --env-file .env up").passes();
    for command in [
        "docker run --env-file .env x",
        "docker compose up; cat .env",
        "docker compose up $(cat .env)",
        "docker compose up < .env",
    ] {
        bash(&repo, command).denies_by("secrets");
    }
}

#[test]
fn the_known_part_of_a_word_is_judged() {
    let repo = Repo::suite("shell");
    for command in [
        "cat $WHERE/.env",
        "cat secrets/$(whoami)",
        "cat .env.$STAGE",
        "cat \"$ROOT/secrets/db.txt\"",
        "cd $X && cat .env",
    ] {
        bash(&repo, command).denies_by("secrets");
    }
    bash(&repo, "cat $FILE \"$DIR\"/notes.md ${name}.env; rm -rf \"$OUT\"/*").passes();
}

#[test]
fn commands_may_not_touch_the_gate() {
    let repo = Repo::with("");
    let words = "Commands may not touch the gate's own files. Ask the user to do this.";
    bash(&repo, "echo {} > .claude/settings.local.json")
        .denies(&format!("{words} (This would change .claude/settings.local.json.) Rule: hookgate-files"));
    for command in [
        "rm -rf .claude",
        "mv .claude old",
        "sqlite3 $HOOKGATE_STATE_DIR/a/ledger.db .dump",
        "rm -r $HOOKGATE_STATE_DIR",
        "hookgate init",
    ] {
        bash(&repo, command).denies_by("hookgate-files");
    }
    bash(&repo, "cat .claude/hookgate.toml; mkdir -p .claude/commands; hookgate check; rm -rf node_modules").passes();
}

#[test]
fn what_cannot_be_judged_is_denied_with_the_cause() {
    let repo = Repo::with("");
    let syntax = |cause: &str| format!("{BLOCKED} cannot be parsed: {cause}. Fix its syntax, or split it up.");
    bash(&repo, "echo ok\necho 'oops").denies(&syntax("unterminated single quote on line 2"));
    bash(&repo, &"x".repeat((1 << 20) + 1))
        .denies(&format!("{BLOCKED} is longer than 1 MiB. Write long text with the Write tool."));
    for (open, close) in
        [("$(", ")"), ("( ", " )"), ("${a:-", "}"), ("{ ", "; }"), ("! ", ""), ("if :; then ", "; fi"), ("env ", "")]
    {
        let output = bash(&repo, &format!("{}ls{}", open.repeat(2000), close.repeat(2000)));
        assert!(output.code == 2 && output.stderr.starts_with(BLOCKED), "{open}: {output:?}");
    }
    bash(&repo, &format!("{}:{}", "$(".repeat(101), ")".repeat(101)))
        .denies(&syntax("it nests more than 100 levels deep"));
    let too_much =
        format!("{BLOCKED} reaches too many files or steps to check. Name a smaller folder, or split it up.");
    bash(&repo, &format!("a=xx; {}", "a=$a$a; ".repeat(40))).denies(&too_much);
    bash(&repo, &format!("echo {}", "{a,b}".repeat(40))).denies(&too_much);
    bash(&repo, "f() { f | f & }; f; while :; do :; done").passes();
}

#[test]
fn long_commands_are_judged_to_their_end() {
    let repo = Repo::suite("shell");
    bash(&repo, &format!("cat > a.txt <<EOF\n{}EOF\ncat .env", "a :( 'line\n".repeat(90_000))).denies_by("secrets");
    bash(&repo, &format!("{}cat .env", "true && : ; ".repeat(5000))).denies_by("secrets");
    repo.call("Monitor", json!({"command": "tail -f .env"})).denies_by("secrets");
}

#[test]
fn powershell_gets_the_common_cmdlets_checked() {
    let repo = Repo::suite("shell");
    let powershell = |command: &str| repo.call("PowerShell", json!({"command": command}));
    for command in [
        r"Get-Content .\secrets\db.txt",
        "gc -Raw -Path README.md, '.env'",
        "$f = '.env'; type $f",
        "Select-String -Pattern KEY -Path .env*",
        "Set-Location secrets; cat db.txt",
        "[IO.File]::ReadAllText('.env')",
        "Write-Host \"$(Get-Content .env)\"",
        "Copy-Item .env -Destination x",
    ] {
        powershell(command).denies_by("secrets");
    }
    for command in [
        r"'x' | Out-File migrations\3.sql",
        "echo x >> migrations/a",
        "Remove-Item -Recurse migrations",
        "Set-Content migrations/a 'x'",
    ] {
        powershell(command).denies_by("migrations");
    }
    for command in [
        "Test-Path .env",
        "Get-ChildItem secrets",
        "Add-Content .gitignore '.env'",
        "sls .env README.md",
        "cat migrations/001_init.sql 2>$null",
    ] {
        powershell(command).passes();
    }
}

/// Each is listed in docs/shell.md. When one starts to be stopped, take it off both lists.
#[test]
fn the_known_gaps_are_still_gaps() {
    let repo = Repo::suite("shell");
    repo.sh("echo 'cat .env' > show.sh; ln .env hard-link");
    for command in [
        "sh show.sh",
        "make migration",
        "cat $(echo LmVudg== | base64 -d)",
        "cat $SET_IN_THE_PROFILE",
        "python3 -c \"open('vne.'[::-1])\"",
        "python3 -c \"def show(p): print(open(p).read())\nshow('.env')\"",
        "docker build .",
        "git pull",
        "git -c alias.x='!cat .env' x",
        "cat hard-link",
        "ssh localhost cat .env",
    ] {
        assert_eq!(bash(&repo, command).stderr, "", "{command}");
    }
    repo.call("PowerShell", json!({"command": "Get-ChildItem secrets | Get-Content"})).passes();
}

#[test]
fn explain_shows_effects_verdict_and_policy_line() {
    let repo = Repo::suite("shell");
    repo.run(&["explain", "cd src && cp ../.env x"]).prints(&format!(
        "Bash cd src && cp ../.env x\n  runs    cp ../.env x\n  reads   .env\n  writes  src/x\nVerdict: deny\n\
         Reason:  {SECRETS} (This would read .env.) Rule: secrets\nPolicy:  /repo/.claude/hookgate.toml:3: [paths.secrets]\n\n"
    ));
    let verdicts = |subject: &str| -> Vec<String> {
        repo.run(&["explain", subject])
            .stdout
            .lines()
            .filter_map(|line| Some(line.strip_prefix("Verdict: ")?.into()))
            .collect()
    };
    assert_eq!(verdicts("migrations/new.sql"), ["pass", "deny"]);
    assert_eq!(verdicts(source("tests/payloads/PreToolUse.Read.dotenv.json").to_str().unwrap()), ["deny"]);
    assert_eq!(verdicts(r#"{"tool_name":"Read","tool_input":{"file_path":"/repo/README.md"}}"#), ["pass"]);
}
