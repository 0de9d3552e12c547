use crate::support::*;

const SECRETS: &str =
    "This file holds secrets. Read .env.example for the names of the keys, or ask the user.";
const BLOCKED: &str = "hookgate blocked this call because the command";

#[test]
fn the_labelled_commands_get_their_verdicts() {
    let repo = Repo::suite("shell");
    repo.sh("git add .claude/hookgate.toml && git commit -q --amend --no-edit");
    for file in ["cases", "corners"] {
        let path = source(&format!("tests/cases/shell/{file}.jsonl"));
        let output = repo.feed(
            repo.command(&["replay", "--json", path.to_str().unwrap()])
                .env("TMPDIR", repo.base.join("home")),
            b"",
        );
        let cases = std::fs::read_to_string(path).unwrap();
        assert_eq!(output.stdout.lines().count(), cases.lines().count());
        for (case, verdict) in cases.lines().zip(output.stdout.lines()) {
            let [case, verdict] =
                [case, verdict].map(|line| serde_json::from_str::<Value>(line).unwrap());
            if case["expect"] == "pass" {
                assert_eq!(verdict["verdict"], "pass", "{case}\n{verdict}");
            } else {
                // A fault denies too, but not in the name of a rule that covers what the command touches.
                assert_eq!(verdict["verdict"], "deny", "{case}\n{verdict}");
                assert!(
                    case["rules"].as_array().unwrap().contains(&verdict["rule"]),
                    "{case}\n{verdict}"
                );
            }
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
        let advice = reason
            .split_once("To skip protected files, ")
            .unwrap_or_else(|| panic!("{command}: {reason}"))
            .1;
        let flags = advice[4..]
            .split(" to that command")
            .next()
            .unwrap()
            .split(" before the paths")
            .next()
            .unwrap();
        assert_eq!(
            bash(&repo, &command.replace("FLAGS", flags)).stderr,
            "",
            "{command} with {flags}"
        );
    }
    let advice = "To skip protected files, add --exclude=.env to that command.";
    bash(&repo, "grep -r KEY packages").denies(&format!(
        "This would read packages/api/.env. {SECRETS} {advice} Rule: secrets"
    ));
}

#[test]
fn an_unknown_program_reads_its_operands_unless_it_is_exempt() {
    let repo = Repo::suite("shell");
    for command in [
        "mytool .env",
        "docker compose --env-file=.env up",
        "docker run -v $PWD/.env:/app/.env x",
        "mytool secrets/",
    ] {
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
    for command in [
        "black migrations",
        "npx eslint --fix migrations/",
        "wget -P migrations http://localhost/3.sql",
    ] {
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
    bash(
        &repo,
        "cat $FILE \"$DIR\"/notes.md ${name}.env; rm -rf \"$OUT\"/*",
    )
    .passes();
}

#[test]
fn commands_may_not_touch_the_gate() {
    let repo = Repo::with("");
    let words = "Commands may not touch the gate's own files. Ask the user to do this.";
    bash(&repo, "echo {} > .claude/settings.local.json").denies(&format!(
        "This would change .claude/settings.local.json. {words} Rule: hookgate-files"
    ));
    for command in [
        "rm -rf .claude",
        "mv .claude old",
        "sqlite3 $HOOKGATE_STATE_DIR/a/ledger.db .dump",
        "rm -r $HOOKGATE_STATE_DIR",
        "hookgate init",
    ] {
        bash(&repo, command).denies_by("hookgate-files");
    }
    bash(
        &repo,
        "cat .claude/hookgate.toml; mkdir -p .claude/commands; hookgate check; rm -rf node_modules",
    )
    .passes();
}

#[test]
fn what_cannot_be_judged_is_denied_with_the_cause() {
    let repo = Repo::with("");
    let syntax = |cause: &str| {
        format!("{BLOCKED} cannot be parsed: {cause}. Fix its syntax, or split it up.")
    };
    bash(&repo, "echo ok\necho 'oops").denies(&syntax("unterminated single quote on line 2"));
    bash(&repo, &"x".repeat((1 << 20) + 1)).denies(&format!(
        "{BLOCKED} is longer than 1 MiB. Write long text with the Write tool."
    ));
    for (open, close) in [
        ("$(", ")"),
        ("( ", " )"),
        ("${a:-", "}"),
        ("{ ", "; }"),
        ("! ", ""),
        ("if :; then ", "; fi"),
        ("env ", ""),
    ] {
        let output = bash(
            &repo,
            &format!("{}ls{}", open.repeat(2000), close.repeat(2000)),
        );
        assert!(
            output.code == 2 && output.stderr.starts_with(BLOCKED),
            "{open}: {output:?}"
        );
    }
    bash(&repo, &format!("{}:{}", "$(".repeat(101), ")".repeat(101)))
        .denies(&syntax("it nests more than 100 levels deep"));
    let too_much = format!(
        "{BLOCKED} reaches too many files or steps to check. Name a smaller folder, or split it up."
    );
    bash(&repo, &format!("a=xx; {}", "a=$a$a; ".repeat(40))).denies(&too_much);
    bash(&repo, &format!("echo {}", "{a,b}".repeat(40))).denies(&too_much);
    bash(&repo, "f() { f | f & }; f; while :; do :; done").passes();
}

#[test]
fn what_passes_a_limit_on_the_way_is_refused_and_not_cut_short() {
    let repo = Repo::suite("shell");
    let too_much = format!(
        "{BLOCKED} reaches too many files or steps to check. Name a smaller folder, or split it up."
    );
    let doubled = |first: &str, times| {
        format!(
            "echo {first} > a; {}",
            "cat a a > b; cat b > a; ".repeat(times)
        )
    };
    for list in [doubled("x", 20), doubled(&"x".repeat(5000), 11)] {
        bash(
            &repo,
            &format!("{list} echo .env >> a; grep env a | xargs cat"),
        )
        .denies(&too_much);
        bash(
            &repo,
            &format!("{list} echo .env >> a; while read name; do cat $name; done < a"),
        )
        .denies(&too_much);
        bash(&repo, &format!("{list} wc -l a")).passes();
    }
    bash(
        &repo,
        &format!("echo .env {}| xargs cat", "| sed s/a/b/ ".repeat(101)),
    )
    .denies(&too_much);
    (0..600).for_each(|number| repo.write(&format!("a/{number}.txt"), ""));
    bash(
        &repo,
        "python3 -c \"import glob\nfor f in glob.glob('*/*.txt'): open('./' + f)\"",
    )
    .denies_by("secrets");
    bash(
        &repo,
        "python3 -c \"import glob\nfor f in glob.glob('a/*.txt'): open('./' + f)\"",
    )
    .passes();
    let output = bash(&repo, "eval \"if true; then cat .env; $REST\"");
    assert!(
        output.code == 2
            && output
                .stderr
                .starts_with(&format!("{BLOCKED} cannot be parsed")),
        "{output:?}"
    );
}

#[test]
fn git_is_asked_about_all_that_a_command_reaches() {
    let repo = Repo::suite("shell");
    let commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x";
    repo.sh(&format!(
        "git add -f .env .claude; GIT_COMMITTER_DATE=2001-01-01T00:00:00 {commit}"
    ));
    repo.sh(&format!(
        "for i in $(seq 301); do {commit}; done; echo >> migrations/001_init.sql"
    ));
    for command in [
        "git log -p",
        "git log -p -1 -S KEY",
        "git log -p --since \"$WHEN\"",
    ] {
        bash(&repo, command).denies_by("secrets");
    }
    for command in [
        "git log -p -5",
        "git log -p --since 2002-01-01",
        "git log -p -- src",
        "cd $THERE && git diff",
    ] {
        bash(&repo, command).passes();
    }
    for command in [
        "git reset --hard $COMMIT",
        "git reset --har",
        "git switch --discard-ch $BRANCH",
        "git fetch && git reset --hard origin/new",
        "git checkout -f $BRANCH --",
    ] {
        bash(&repo, command).denies_by("migrations");
    }
}

#[test]
fn a_missing_lister_denies_and_a_slow_one_asks() {
    let repo = Repo::suite("shell");
    repo.write("big.tar", "");
    let with_path = |command: &str| {
        let event = repo.wire(&bash_event(command));
        repo.feed(
            repo.command(&["gate"]).env("PATH", repo.root.join("bin")),
            &event,
        )
    };
    with_path("git reset --hard").denies(
        "hookgate blocked this call because it needs git to check the command, and could not start it: \
         No such file or directory (os error 2). Ask the user to put git on PATH.",
    );
    ["bin/git", "bin/tar"]
        .iter()
        .for_each(|lister| repo.script(lister, "/bin/sleep 30"));
    for (command, cause) in [
        ("git log -p", "git was too slow to list the files"),
        ("tar xf big.tar", "the archive is too large to list in time"),
    ] {
        let answer = with_path(command).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "ask");
        assert_eq!(
            answer["hookSpecificOutput"]["permissionDecisionReason"],
            format!(
                "hookgate: This may reach protected files: {cause}. Agree only if you know that it does not. Rule: hookgate-unjudged"
            )
        );
    }
    with_path("tar xf big.tar -C /nowhere/else").passes();
}

#[test]
fn long_commands_are_judged_to_their_end() {
    let repo = Repo::suite("shell");
    bash(
        &repo,
        &format!(
            "cat > a.txt <<EOF\n{}EOF\ncat .env",
            "a :( 'line\n".repeat(90_000)
        ),
    )
    .denies_by("secrets");
    bash(&repo, &format!("{}cat .env", "true && : ; ".repeat(5000))).denies_by("secrets");
    repo.call("Monitor", json!({"command": "tail -f .env"}))
        .denies_by("secrets");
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
        "git merge $BRANCH",
        "curl localhost/a.tgz | tar xz",
        "git -c alias.x='!cat .env' x",
        "cat hard-link",
        "ssh localhost cat .env",
    ] {
        assert_eq!(bash(&repo, command).stderr, "", "{command}");
    }
}

#[test]
fn files_are_followed_through_a_powershell_pipeline() {
    let repo = Repo::suite("shell");
    let run = |command: &str| repo.call("PowerShell", json!({ "command": command }));
    for command in [
        "Get-ChildItem -Force .e* | Get-Content; exit 1",
        "Get-ChildItem secrets | Get-Content",
        "gci -Recurse -Filter .env packages | Sort-Object | Select-String KEY",
        "dir secrets | ForEach-Object { Get-Content $_.FullName }",
        "Get-Item .env | Copy-Item -Destination ../copy.txt",
        "ls -Force | Where-Object Name -like '.e*' | gc",
        "ls secrets | Remove-Item",
    ] {
        println!("{command}");
        run(command).denies_by("secrets");
    }
    for command in [
        "Get-ChildItem secrets | Measure-Object; Get-Content README.md",
        "Get-ChildItem -Recurse -Filter *.js | Select-String key",
        "Get-ChildItem -Force | Where-Object { $_.Name -like '*.md' } | Get-Content",
        "Get-ChildItem -Force | Select-Object Name",
    ] {
        println!("{command}");
        run(command).passes();
    }
}

#[test]
fn explain_shows_effects_verdict_and_policy_line() {
    let repo = Repo::suite("shell");
    repo.run(&["explain", "cd src && cp ../.env x"]).prints(&format!(
        "Bash cd src && cp ../.env x\n  runs    cp ../.env x\n  reads   .env\n  writes  src/x\nVerdict: deny\n\
         Reason:  This would read .env. {SECRETS} Rule: secrets\nPolicy:  /repo/.claude/hookgate.toml:3: [paths.secrets]\n\n"
    ));
    let verdicts = |subject: &str| -> Vec<String> {
        repo.run(&["explain", subject])
            .stdout
            .lines()
            .filter_map(|line| Some(line.strip_prefix("Verdict: ")?.into()))
            .collect()
    };
    assert_eq!(verdicts("migrations/new.sql"), ["pass", "deny"]);
    assert_eq!(
        verdicts(
            source("tests/payloads/PreToolUse.Read.dotenv.json")
                .to_str()
                .unwrap()
        ),
        ["deny"]
    );
    assert_eq!(
        verdicts(r#"{"tool_name":"Read","tool_input":{"file_path":"/repo/README.md"}}"#),
        ["pass"]
    );
}

#[test]
fn explain_takes_no_tool_or_event_for_a_command() {
    let repo = Repo::template("refunds");
    for (word, server) in [
        ("process_refund", "server"),
        ("support/process_refund", "support"),
        ("mcp__support__process_refund", "support"),
    ] {
        repo.run(&["explain", word]).fails(&format!(
            r#"{word} is a tool, so give its input too: hookgate explain '{{"hook_event_name":"PreToolUse","tool_name":"mcp__{server}__process_refund","tool_input":{{}}}}'"#
        ));
    }
    let plain = r#"{"event":"before","session":"s1","id":"c1","tool":"support/process_refund","input":{"amount":5}}"#;
    let said = repo.run(&["explain", "--agent", "plain", plain]).stdout;
    assert!(said.contains("\nVerdict: deny\n"), "{said}");
    repo.run(&["explain", plain])
        .fails("this is no Claude Code event. For another client's event, add `--agent NAME`.");
    repo.run(&["explain", "--agent", "plain", "{}"])
        .fails("this is no plain harness event: it has no `event` as text. Give the whole event.");
}

/// The commands, one to a line, that are not stopped by this rule. With no rule, those that do not pass.
pub fn misjudged(repo: &Repo, commands: &str, rule: Option<&str>) -> Vec<String> {
    let is_right = |reason: &str| match rule {
        Some(rule) => reason.trim_end().ends_with(&format!("Rule: {rule}")),
        None => reason.is_empty(),
    };
    let commands = commands
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    commands
        .map(|command| (command, bash(repo, command).stderr))
        .filter(|(_, reason)| !is_right(reason))
        .map(|(command, reason)| format!("{command}: {reason}"))
        .collect()
}

#[test]
fn zsh_and_bash_are_both_read() {
    let repo = Repo::suite("shell");
    let reads = "cat **/.env
        cd packages/.. && cat **/db.txt
        cat packages/**/api/.env
        cat secrets/*(.)
        cat .env(N)
        cat *(.D)
        cat **/*(.om[1,3])
        cat secrets/*.(txt|pem)
        echo $(cat secrets/*(N)) `cat secrets/*(N)`
        for f in secrets/*(N); do cat $f; done
        cat >! .env";
    let writes = r#"rm **/migrations/*.sql
        rm migrations/*(.)
        echo x >! migrations/1.sql
        echo x >!migrations/1.sql
        echo x >>! "migrations/a b.sql"
        echo x >| migrations/1.sql
        echo x >>| migrations/1.sql
        echo x &>! migrations/1.sql
        echo x &>| migrations/1.sql
        echo x &>>! migrations/1.sql
        echo x >&! migrations/1.sql
        make 2>! migrations/$(date +%s).sql
        { echo x; } >! migrations/1.sql"#;
    let harmless = r#"ls src/**/*.ts
        wc -l **/*.js
        ls **/*(.om[1,3])
        cat *(.)
        grep -r x *(.)
        ls -d *(/)
        rm -f build/*.(js|map) src/*.orig(N)
        echo x >! out.txt
        (echo x) >>! out.txt
        echo 'cat secrets/*(.)' "a >! .env"
        [[ ab =~ a.*(b) ]] && ((2*(3)>!0))
        files=(*.md); f.g() { ls; }"#;
    assert_eq!(misjudged(&repo, reads, Some("secrets")), [""; 0]);
    assert_eq!(misjudged(&repo, writes, Some("migrations")), [""; 0]);
    assert_eq!(misjudged(&repo, harmless, None), [""; 0]);
}

#[test]
fn a_filter_decides_which_files_jq_reads() {
    let repo = Repo::suite("shell");
    let reads = r#"jq -Rn '[inputs]' .env
        gojq --null-input -R 'input' .env
        jq -n -f filter.jq .env
        jq -n --rawfile a .env '$a'
        jq -n --slurpfile a .env '$a'
        jq -R . .env --args a
        yq -n 'load_str(".env")'"#;
    let harmless = "jq -n '{input_file: .input}' .env
        jq -n '$ARGS' --args .env
        jq -Rn '[inputs]' README.md";
    assert_eq!(misjudged(&repo, reads, Some("secrets")), [""; 0]);
    assert_eq!(misjudged(&repo, harmless, None), [""; 0]);
}

#[test]
fn a_sparse_checkout_removes_what_it_leaves_out() {
    let repo = Repo::suite("shell");
    let removes = "git sparse-checkout set src
        git sparse-checkout init --cone
        git sparse-checkout set --no-cone '/*' '!/migrations/'
        echo src | git sparse-checkout set --stdin";
    let keeps = "git sparse-checkout set src migrations
        git sparse-checkout set --no-cone '/*' '!/docs/'
        git sparse-checkout list
        git sparse-checkout disable
        git sparse-checkout reapply";
    assert_eq!(misjudged(&repo, removes, Some("migrations")), [""; 0]);
    assert_eq!(misjudged(&repo, keeps, None), [""; 0]);
    repo.sh("git sparse-checkout set src migrations");
    bash(&repo, "git sparse-checkout add docs").passes();
    repo.sh("git sparse-checkout set src && mkdir migrations && git show HEAD:migrations/002_users.sql >migrations/002_users.sql");
    bash(&repo, "git sparse-checkout reapply").denies_by("migrations");
}

#[test]
fn inline_code_is_advised_in_its_own_terms() {
    let repo = Repo::suite("shell");
    let copy = |more: &str| {
        bash(
            &repo,
            &format!(r#"python3 -c "import shutil; shutil.copytree('packages', '/tmp/p'{more})""#),
        )
    };
    let reached = "This would read packages/api/.env.";
    let advice = "To skip protected files, give copytree ignore=shutil.ignore_patterns('.env'), with any patterns that it has now.";
    for more in ["", ", ignore=shutil.ignore_patterns('*.pyc')"] {
        copy(more).denies(&format!("{reached} {SECRETS} {advice} Rule: secrets"));
    }
    copy(", ignore=shutil.ignore_patterns('*.pyc', '.env')").passes();
    bash(
        &repo,
        r#"node -e "fs.cpSync('packages', '/tmp/p', {recursive: true})""#,
    )
    .denies(&format!("{reached} {SECRETS} Rule: secrets"));
}
