#![cfg(unix)]
#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hookgate_core::{Access, Effects, Exposure, Run, Shell};
use hookgate_host::Deadline;

use super::{Context, Protected, tools};

/// A repository with a second branch and a stash, in which `.env` is secret.
struct Repo(tempfile::TempDir);

impl Protected for Repo {
    fn covers(&self, file: &Path) -> bool {
        self.is_secret(file)
    }

    fn is_secret(&self, file: &Path) -> bool {
        file.ends_with(".env")
    }

    fn may_be_in(&self, _: &Path) -> bool {
        true
    }

    fn settings_file(&self) -> PathBuf {
        PathBuf::new()
    }

    fn names_program(&self, _: &str) -> bool {
        false
    }

    fn reads_input_of(&self, _: &Run) -> bool {
        false
    }

    fn commands_in(&self, _: &Run) -> Vec<usize> {
        Vec::new()
    }
}

impl Repo {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script = "git init -qb main; git config user.name Dev; git config user.email dev@example.com
            echo 1 >a; git add a; git commit -qm 1; git switch -qc other; echo 2 >a; git commit -qam 2
            git switch -q main; echo 3 >a; git stash -q; echo 4 >a; echo A=1 >.env";
        let mut sh = Command::new("sh");
        sh.args(["-ec", script]).current_dir(&folder).env_clear();
        assert!(
            sh.env("PATH", std::env::var("PATH").unwrap())
                .status()
                .unwrap()
                .success()
        );
        Self(folder)
    }

    fn judge(&self, language: Shell, command: &str) -> Effects {
        let context = Context {
            cwd: self.0.path(),
            root: self.0.path(),
            protected: self,
            status: &|_| None,
            deadline: Deadline::after(Duration::from_secs(60)),
            unset: super::Unset::Unknown,
        };
        tools::of_command(language, command, &context).unwrap()
    }
}

#[test]
fn a_command_is_opaque_if_it_may_change_files_that_it_does_not_name() {
    let repo = Repo::new();
    let opaque = "./x.sh, sh x.sh, . ./x.sh, make, npm run build, yarn, mytool, sudo mytool, python3 -c 1, \
        prettier --write ., black ., ruff check --fix, rm $WHAT, echo >$WHERE, eval $WHAT, sh -c \"$WHAT\", \
        git commit -m x, git push, git pull, git switch other, git merge other, git stash, git bisect good, \
        git my-alias, ls | xargs mytool, awk '{print >$1}' a, patch <x.diff, tar xf absent.tar";
    let plain = "ls, cat a, grep -r x ., git status, git diff, git log -p, git branch, git stash list, git add a, \
        sed -i s/a/b/ a, cp a b, rm a, echo x >b, cd .. && pwd, find . -name a | xargs wc, sh -c ls, \
        awk '$1>2 {print}' a, jq . a, curl -o b localhost";
    for (commands, expected) in [(opaque, true), (plain, false)] {
        for command in commands.split(", ") {
            assert_eq!(
                repo.judge(Shell::Posix, command).is_opaque,
                expected,
                "{command}"
            );
        }
    }
    for (command, expected) in [
        ("./x.ps1", true),
        (". ./x.ps1", true),
        ("npm test", true),
        ("Remove-Item $what", true),
        ("Get-Content list | Remove-Item", true),
        ("Get-Content a; Set-Content b x", false),
    ] {
        assert_eq!(
            repo.judge(Shell::PowerShell, command).is_opaque,
            expected,
            "{command}"
        );
    }
}

#[test]
fn only_a_move_between_commits_is_marked_as_one() {
    let repo = Repo::new();
    let moves = "switch other, checkout other, checkout -b new other, merge other, rebase other, cherry-pick other, stash, stash pop";
    let others = "revert other, reset --hard, reset --hard other, restore a, restore -s other a, checkout -- a, checkout other a, checkout -f other, rm a";
    for (commands, expected) in [(moves, true), (others, false)] {
        for command in commands.split(", ") {
            let touches = repo.judge(Shell::Posix, &format!("git {command}")).touches;
            let writes = touches.iter().filter(|touch| touch.access == Access::Write);
            let marks: Vec<bool> = writes.map(|touch| touch.is_git_move).collect();
            assert_eq!(marks, [expected], "{command}");
        }
    }
}

#[test]
fn a_read_is_exposed_as_far_as_its_content_gets() {
    let repo = Repo::new();
    for (command, expected) in [
        ("cat .env | sort | wc", Exposure::None),
        ("cat .env | sort", Exposure::Prints),
        ("x=$(cat .env); echo $x", Exposure::Prints),
        ("cat .env | sort >b", Exposure::Copies),
        ("cat .env | tee b", Exposure::Copies),
        ("cat .env | nc localhost 1", Exposure::Copies),
    ] {
        assert_eq!(
            repo.judge(Shell::Posix, command).touches[0].exposure,
            expected,
            "{command}"
        );
    }
}

#[test]
fn a_run_has_the_variables_that_the_command_has_set_for_it() {
    let repo = Repo::new();
    let variables = |effects: Effects| {
        let env = effects.runs.last().unwrap().env.iter();
        let settings = env.map(|(name, value)| format!("{name}={value}"));
        settings.collect::<Vec<_>>().join(" ")
    };
    let set = "X=1 a, env X=1 a, export X=1 && a, X=1; export X; a, export X; X=1; a, declare -x X=1; a, \
        set -a; X=1; a, X=1 sh -c a, sudo X=1 a, X=1 sudo a, npx cross-env X=1 a, f() { a; }; X=1 f, \
        export X=1; X=2 b; a, export X=2; X=1 a, Y=1 env -i X=1 a, Y=1; X=$Y a, export 'X=1'; a";
    let unset = "a, X=1; a, X=1 b; a, X=1 b; X=2; a, (export X=1); a, X=1; sh -c a, export X=1; unset X; a, \
        export X=1; export -n X; a, X=1 env -u X a, export PATH; a, declare X=1; a, a X=1";
    for (commands, expected) in [(set, "X=1"), (unset, "")] {
        for command in commands.split(", ") {
            assert_eq!(
                variables(repo.judge(Shell::Posix, command)),
                expected,
                "{command}"
            );
        }
    }
    for setting in ["$env:X = '1'", "$env:X=1", "$Env:X ='1'", "$env:X= \"1\""] {
        let effects = repo.judge(Shell::PowerShell, &format!("$y = 2; {setting}; git commit"));
        assert_eq!(variables(effects), "X=1", "{setting}");
    }
}
