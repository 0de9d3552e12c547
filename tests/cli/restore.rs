//! No work is lost: a removal of the user's asks, and all else that is displaced can be brought back.

use std::collections::BTreeSet;

use crate::noticing::{GIT, POLICY, copies_of, is_told, make, prompt, repo_with, stop};
use crate::support::*;

const KEYS: &str = "KEY=only-in-this-file\n";

/// A session has started, with the user's notes and an ignored folder of hers in the tree.
fn repo() -> Repo {
    let repo = repo_with("extends = ['hookgate:git']\n[restore]\nmax_size = '1MiB'");
    repo.write("notes/plan.md", "a day of my own notes\n");
    repo.write("config/local.ini", "ignored settings\n");
    repo.write("dist/app.js", "built\n");
    repo.sh("echo /config/ >> .git/info/exclude; echo /data/ >> .git/info/exclude");
    repo.start();
    repo
}

#[track_caller]
fn asks(repo: &Repo, command: &str, names: &str) {
    let answer = repo.gate(&bash_event(command)).json()["hookSpecificOutput"].take();
    let reason = format!(
        "hookgate: This would discard work that no commit holds: {names}. Agree only if it may go, or have it \
         committed first. Rule: lose-work"
    );
    assert_eq!(
        (
            &answer["permissionDecision"],
            &answer["permissionDecisionReason"]
        ),
        (&json!("ask"), &json!(reason)),
        "{command}"
    );
}

/// The command passes, and then runs. Gives the answer to its result.
#[track_caller]
fn run(repo: &Repo, command: &str) -> Output {
    let call = bash_event(command);
    repo.gate(&call).passes();
    repo.sh(command);
    repo.gate(&success(&call, json!({"stdout": ""})))
}

/// The user does this between two turns.
fn between_turns(repo: &Repo, script: &str) {
    repo.gate(&stop()).passes();
    repo.sh(script);
    repo.gate(&prompt()).passes();
}

#[track_caller]
fn restores(repo: &Repo, path: &str, content: &str) {
    repo.run(&["restore", path])
        .prints(&format!("Restored {path}.\n"));
    assert_eq!(repo.read(path), content);
}

#[test]
fn removing_the_users_work_asks_whatever_the_program() {
    let repo = repo();
    repo.write("draft.md", "Claude's");
    for command in [
        "rm -rf notes",
        "rm notes/*",
        "find notes -type f -delete",
        "find . -name 'plan*' | xargs rm",
        "python3 -c 'import shutil; shutil.rmtree(\"notes\")'",
        "mv draft.md notes/plan.md",
        "rsync -a --delete db/ notes/",
        "git clean -fd notes",
        "rm -rf \"notes/$UNSET\"",
    ] {
        asks(&repo, command, "notes/plan.md");
    }
    let output = repo.call(
        "PowerShell",
        json!({"command": "Remove-Item -Recurse -Force notes"}),
    );
    assert!(
        output.stdout.contains("holds: notes/plan.md."),
        "{output:?}"
    );
    for command in [
        r#"rm -rf "$UNSET"/*"#,
        r#"rm -rf "$UNSET"/*; set -u"#,
        r#"set -u; set +o nounset; rm -rf "$UNSET"/*"#,
        r#"(set -u); rm -rf "$UNSET"/*"#,
    ] {
        assert!(
            bash(&repo, command).stdout.contains(r#""ask""#),
            "{command}"
        );
    }
    for command in [
        "rm -rf db dist draft.md config",
        "mv notes docs",
        "sort notes/plan.md > new && mv new notes/plan.md",
        "git add -A && git commit -m a && rm -rf notes",
        "rm -rf \"${UNSET:?}\"/*",
        "set -eu; rm -rf \"$UNSET\"/*",
        r#"set -euo pipefail; rm -rf "$UNSET"/*"#,
        r#"bash -uc 'rm -rf "$UNSET"/*'"#,
        "[ -n \"$UNSET\" ] && rm -rf \"$UNSET\"/*",
        "d=$(mktemp -d); rm -rf \"$d\"/*",
    ] {
        repo.gate(&bash_event(command)).passes();
    }
}

#[test]
fn work_is_the_users_if_it_came_outside_claudes_turns() {
    let repo = repo();
    run(&repo, "echo a > scratch.txt; echo more >> notes/plan.md").passes();
    between_turns(
        &repo,
        "echo b > mine.txt; echo changed >> db/migrations/1.sql",
    );
    repo.gate(&bash_event("rm scratch.txt")).passes();
    asks(
        &repo,
        "rm -r db notes *.txt",
        "db/migrations/1.sql, notes/plan.md, mine.txt",
    );
    between_turns(&repo, "echo mine >> scratch.txt");
    asks(&repo, "rm scratch.txt", "scratch.txt");
}

#[test]
fn outside_the_project_only_what_can_be_had_again_may_go() {
    let repo = repo();
    between_turns(&repo, &format!(
        "cd ..; git clone -q repo pushed; git clone -q repo unsaved; git clone -q repo ahead; echo a > unsaved/idea.md
         {GIT} -C ahead commit -q --allow-empty -m a; mkdir -p home/Documents home/.cache/x loose
         echo a | tee home/Documents/thesis.txt home/.cache/x/a > loose/a"
    ));
    asks(&repo, "rm -rf ../unsaved", "/unsaved/idea.md");
    asks(&repo, "rm -rf ../unsaved/.git", "/unsaved/.git");
    asks(&repo, "rm -rf ../ahead", "/ahead/.git");
    asks(&repo, "rm -rf ~/Documents", "/home/Documents/thesis.txt");
    run(&repo, "git init -q ../trial && echo a > ../trial/a").passes();
    repo.gate(&bash_event("rm -rf ../pushed ../loose ../trial ~/.cache/x"))
        .passes();
}

#[test]
fn an_ignored_folder_is_kept_or_else_asks() {
    let repo = repo();
    repo.write("data/scans.bin", vec![0; 1 << 20]);
    asks(&repo, "rm -rf data", "data");
    asks(&repo, "git clean -fdX data", "data");
    run(&repo, "git clean -qfdX config").passes();
    restores(&repo, "config/local.ini", "ignored settings\n");
}

#[test]
fn the_users_work_comes_back_and_she_is_told_once() {
    let write = |repo: &Repo| {
        let call = before(
            "Write",
            json!({"file_path": "/repo/notes/plan.md", "content": "other"}),
        );
        repo.gate(&call).passes();
        repo.write("notes/plan.md", "other");
        repo.gate(&success(&call, json!({})))
    };
    type Loss<'a> = &'a dyn Fn(&Repo) -> Output;
    let ways: [(Loss, _); 4] = [
        (&write, "changed"),
        (&|repo| run(repo, "echo > notes/plan.md"), "changed"),
        (&|repo| make(repo, "rm -r notes"), "deleted"),
        (&|repo| make(repo, "git clean -qfd"), "deleted"),
    ];
    for (lose, how) in ways {
        let repo = repo();
        let objects = repo.sh("find .git -type f | sort | xargs cksum");
        assert_eq!(
            lose(&repo).json()["systemMessage"],
            format!(
                "hookgate: Uncommitted work has gone: notes/plan.md was {how}. To bring it back, run `hookgate restore notes/plan.md`."
            )
        );
        make(&repo, "true").passes();
        repo.gate(&stop()).passes();
        repo.gate(&event("SessionEnd", json!({}))).passes();
        restores(&repo, "notes/plan.md", "a day of my own notes\n");
        assert_eq!(repo.sh("find .git -type f | sort | xargs cksum"), objects);
    }
}

#[test]
fn an_edit_a_move_or_a_stash_of_her_work_is_no_loss() {
    let repo = repo();
    make(&repo, "echo and more >> notes/plan.md").passes();
    make(&repo, &format!("{GIT} stash -qu")).passes();
    make(&repo, "git stash pop -q").passes();
    run(&repo, "mv notes docs && sh -c true").passes();
}

#[test]
fn what_claude_has_written_is_kept_before_a_script() {
    let repo = repo();
    run(&repo, "echo first > new.txt").passes();
    make(&repo, "rm new.txt").passes();
    restores(&repo, "new.txt", "first\n");
}

#[test]
fn an_interrupted_command_loses_nothing() {
    for next in [
        None,
        Some(stop()),
        Some(prompt()),
        Some(event("SessionEnd", json!({}))),
    ] {
        let repo = repo_with(POLICY);
        repo.gate(&bash_event("make")).passes();
        repo.write(".env", "half");
        repo.sh("touch db/migrations/2.sql");
        let unheard = match next.inspect(|event| assert_eq!(repo.gate(event).code, 0)) {
            Some(_) => "",
            None => {
                "`make` was interrupted, so what has changed since is taken for its work. If you changed a file \
                     below yourself, `hookgate restore PATH` brings your change back.\n"
            }
        };
        repo.run(&["restore"])
            .prints(&format!("{unheard}Restored .env.\n"));
        assert_eq!(repo.read(".env"), KEYS);
        restores(&repo, ".env", "half");
    }
}

#[test]
fn a_command_that_overlaps_never_takes_a_half_written_file_for_the_original() {
    let (repo, slow) = (repo_with(POLICY), bash_event("make slow"));
    repo.gate(&slow).passes();
    repo.write(".env", "half");
    make(&repo, "echo whole > .env").passes();
    is_told(
        &repo.gate(&success(&slow, json!({}))),
        ".env was changed",
        "keys",
    );
    restores(&repo, ".env", KEYS);
}

#[test]
fn a_linked_file_is_noticed_and_restored() {
    let repo = repo_with(POLICY);
    repo.sh("mv .env ../keys; ln -s ../keys .env");
    is_told(&make(&repo, "echo > .env"), ".env was changed", "keys");
    assert_eq!(repo.run(&["restore", ".env"]).code, 0);
    assert_eq!(
        (
            repo.read("../keys").as_str(),
            repo.root.join(".env").is_symlink()
        ),
        (KEYS, true)
    );
}

#[test]
fn neither_a_full_disk_nor_a_later_session_takes_the_copy() {
    let (repo, call) = (repo_with(POLICY), bash_event("make"));
    repo.gate(&call).passes();
    repo.write(".env", "gone");
    let mut full = repo.program("sh");
    full.args(["-c", "ulimit -f 0; exec \"$0\" gate", BINARY]);
    let told = repo.feed(&mut full, &repo.wire(&success(&call, json!({}))));
    assert!(told.stdout.contains(".env was changed"), "{told:?}");
    repo.sh("find ../state -exec touch -d '25 hours ago' {} +");
    repo.gate(&event(
        "SessionStart",
        json!({"session_id": "s2", "source": "startup"}),
    ))
    .announces();
    restores(&repo, ".env", KEYS);
}

#[test]
fn the_users_saves_beside_a_server_are_not_claudes() {
    let repo = repo_with(POLICY);
    let server = before(
        "Bash",
        json!({"command": "npm run dev", "run_in_background": true}),
    );
    let stop = event("Stop", json!({"background_tasks": [{"id": "b1"}]}));
    repo.gate(&server).passes();
    repo.gate(&success(&server, json!({}))).passes();
    repo.gate(&stop).passes();
    repo.write(".env", "KEY=second");
    repo.gate(&prompt()).passes();
    repo.write(".env", "KEY=third");
    repo.gate(&stop).tells_user(
        "hookgate: While `npm run dev` ran in the background, .env was changed. If that was not you, run `hookgate restore .env`.",
    );
    repo.write(".env", "KEY=fourth");
    is_told(
        &make(&repo, "echo x >> db/migrations/1.sql"),
        "db/migrations/1.sql was changed",
        "migrations",
    );
    repo.run(&["restore"])
        .prints("Restored db/migrations/1.sql.\n");
    repo.gate(&stop).passes();
    assert_eq!(
        repo.read(".env") + &repo.read("db/migrations/1.sql"),
        "KEY=fourthone\n"
    );
}

#[test]
fn what_git_has_brought_is_never_undone() {
    let file = "db/migrations/1.sql";
    for (before, during, is_told) in [
        (
            "git config core.logAllRefUpdates false; rm -r .git/logs",
            "git checkout -q other",
            false,
        ),
        (
            "echo mine > db/migrations/2.sql; COMMIT",
            "! GIT merge other",
            false,
        ),
        ("echo theirs > FILE; GIT stash -q", "git stash pop -q", true),
        (":", "echo theirs > FILE; COMMIT", true),
    ] {
        let repo = repo_with(&POLICY.replace(
            "deny = \"write\"",
            "deny = \"write\"\nif_changed = 'restore'",
        ));
        let filled = |script: &str| {
            script
                .replace("COMMIT", "GIT commit -qam a")
                .replace("GIT", GIT)
                .replace("FILE", file)
        };
        repo.sh(&filled("git switch -qc other; echo theirs | tee FILE > db/migrations/2.sql; COMMIT; git switch -q main"));
        repo.sh(&filled(before));
        let output = make(&repo, &filled(during));
        assert_eq!(
            (repo.read(file).as_str(), !output.stdout.is_empty()),
            ("theirs\n", is_told),
            "{during}: {output:?}"
        );
    }
}

#[test]
fn a_restore_writes_through_no_link_and_is_not_taken_for_a_commands_change() {
    let repo = repo();
    assert_eq!(make(&repo, "rm -r notes; ln -s db notes").code, 0);
    repo.run(&["restore"]).fails(
        "notes/plan.md cannot be restored: its folder is now a link to /repo/db. See to that and retry, or look for it in git or a backup.",
    );
    let repo = repo_with(&POLICY.replace("\"write\"]", "\"write\"]\nif_changed = 'restore'"));
    assert_eq!(make(&repo, "echo new > .env").code, 0);
    make(&repo, &format!("'{BINARY}' restore .env")).passes();
    assert_eq!(repo.read(".env"), "new\n");
}

#[test]
fn any_session_prunes_every_store_by_age() {
    let repo = repo_with(&format!("{POLICY}\n[restore]\nkeep = '1s'"));
    is_told(&make(&repo, "echo new > .env"), ".env was changed", "keys");
    repo.write("../other/.claude/hookgate.toml", "version = 1");
    repo.sh("sleep 1.1");
    let mut gate = repo.command(&["gate"]);
    gate.env("CLAUDE_PROJECT_DIR", repo.base.join("other"));
    repo.feed(
        &mut gate,
        &repo.wire(&event("SessionStart", json!({"source": "startup"}))),
    )
    .announces();
    assert_eq!(copies_of(&repo, "only-in-this-file"), 0);
    assert_eq!(
        repo.sh("cat ../state/repo-*/restore/contents/* | grep -cx new"),
        "1\n"
    );
}

#[test]
fn over_its_size_the_oldest_go_and_a_paths_last_copy_goes_last() {
    let repo = repo_with(&format!("{POLICY}\n[restore]\nmax_size = '100 kB'"));
    assert_eq!(make(&repo, "echo new > .env").code, 0);
    for round in 0..20 {
        run(&repo, &format!("seq {round} 3000 > numbers")).passes();
        let bytes: u64 = repo
            .sh("cat ../state/*/restore/list ../state/*/restore/contents/* | wc -c")
            .trim()
            .parse()
            .unwrap();
        assert!(bytes <= 100_000, "{bytes}");
    }
    restores(&repo, ".env", KEYS);
    restores(&repo, "numbers", &repo.sh("seq 18 3000"));
}

#[test]
fn copies_that_release_2_kept_can_be_restored() {
    let repo = repo_with(POLICY);
    repo.sh("echo gone > .env; echo new > db/migrations/3.sql");
    assert_eq!(repo.run(&["log"]).code, 0);
    repo.sh(&format!(
        "cd ../state/repo-*; cp -r '{}' .; sed -i.old 's#\"/repo#\"{}#' kept/changes/*; rm kept/changes/*.old",
        source("tests/cli/release-2/kept").display(),
        repo.root.display()
    ));
    repo.run(&["restore"])
        .prints("Restored .env.\nRemoved db/migrations/3.sql.\n");
    assert_eq!(
        (repo.read(".env").as_str(), repo.mode(".env")),
        ("KEY=from-release-2\n", 0o640)
    );
}

#[test]
fn judging_a_command_leaves_gits_index_alone() {
    let repo = repo_with("extends = ['hookgate:git', 'hookgate:migrations']");
    repo.sh("touch -t 202001010000 db/migrations/*");
    let index = repo.sh("ls -i .git/index; cksum .git/index");
    for command in [
        "git reset --hard",
        "git diff",
        "git stash",
        "git checkout .",
    ] {
        repo.gate(&bash_event(command)).passes();
    }
    assert_eq!(repo.sh("ls -i .git/index; cksum .git/index"), index);
}

#[test]
fn every_content_that_a_hook_saw_can_be_got_back() {
    for seed in 0..4 {
        let (repo, mut random) = (repo_with(POLICY), fastrand::Rng::with_seed(seed));
        let (files, mut seen, mut running) = ([".env", "notes.md"], BTreeSet::new(), Vec::new());
        repo.write("notes.md", "first");
        for step in 0..40 {
            let (session, file) = (
                json!({"session_id": random.choice(["a", "b"])}),
                random.choice(files).unwrap(),
            );
            let sent = match random.u8(..8) {
                0 => Some(with(&prompt(), session)),
                1 | 2 => Some(with(&bash_event("make"), session))
                    .inspect(|call| running.push(call.clone())),
                3 if !running.is_empty() => Some(success(
                    &running.swap_remove(random.usize(..running.len())),
                    json!({}),
                )),
                // The command is killed, and no hook hears of it.
                4 => running.pop().and(None),
                5 => Some(repo.run(&["restore", file])).and(None),
                _ => {
                    repo.write(file, format!("saved at {step}"));
                    None
                }
            };
            if let Some(event) = sent {
                assert_eq!(repo.gate(&event).code, 0);
                // A result is looked at only if its call is still thought to run.
                let saw = files
                    .iter()
                    .filter(|_| event["hook_event_name"] != "PostToolUse");
                seen.extend(saw.map(|file| (*file, repo.read(file))));
            }
        }
        repo.sh("echo last | tee .env > notes.md");
        for version in repo
            .run(&["restore", "--list", "--json"])
            .json()
            .as_array()
            .unwrap()
        {
            assert_eq!(
                repo.run(&["restore", "--version", version["id"].as_str().unwrap()])
                    .code,
                0
            );
            seen.retain(|(file, content)| version["path"] != *file || repo.read(file) != *content);
        }
        assert_eq!(seen, BTreeSet::new(), "seed {seed}");
    }
}

#[test]
fn a_clean_worktree_may_go_with_its_copy_of_the_keys() {
    let repo = repo_with("extends = ['hookgate:git', 'hookgate:secrets', 'hookgate:migrations']");
    repo.sh("git worktree add -q ../other; cp .env ../other");
    repo.start();
    repo.gate(&bash_event("rm -rf ../other")).passes();
    repo.gate(&bash_event("rm -rf ../other/.claude"))
        .denies_by("hookgate-files");
    repo.write("../other/.env", "KEY=only-in-that-file");
    repo.gate(&bash_event("rm -rf ../other"))
        .denies_by("secrets");
}
