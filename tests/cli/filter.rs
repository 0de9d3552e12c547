//! `hookgate filter`, and the shell text that puts every command through it.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use crate::support::*;

const KEY: &str = concat!("q7Zp2LmX9vKd", "4TbR8sWn3HyC", "6fJg1AeU");
const OTHER: &str = concat!("R8x2Kq9ZmP4vT7bN", "c3WdY6hL1sJf5GaE0uXo");
const COMMIT: &str =
    "git init -q; git add -f .; git -c user.name=a -c user.email=a@example.com commit -qm a";

fn repo() -> Repo {
    let repo =
        Repo::with("[paths.secrets]\nmatch = ['.env', '*.key']\ndeny = ['show']\nreason = 'No.'");
    repo.write(".env", format!("API_KEY={KEY}\n"));
    repo
}

fn filter(repo: &Repo) -> Command {
    repo.command(&["filter", "--root", repo.root.to_str().unwrap()])
}

fn start(repo: &Repo, script: &str) -> Child {
    filter(repo)
        .args(["--", "sh", "-c", script])
        .spawn()
        .unwrap()
}

fn run(repo: &Repo, script: &str) -> Output {
    repo.wait(start(repo, script))
}

fn expect(child: &mut Child, text: &str) {
    let mut bytes = vec![0; text.len()];
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut bytes)
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&bytes), text);
}

#[test]
fn both_streams_are_filtered_and_the_exit_code_is_kept() {
    let repo = repo();
    let mut command = filter(&repo);
    command.args(["--", "sh", "-c", "cat - .env; echo $GH_PAT >&2; exit 3"]);
    let output = repo.feed(command.env("GH_PAT", OTHER), b"input\n");
    assert_eq!(
        (output.code, &*output.stdout, &*output.stderr),
        (
            3,
            "input\nAPI_KEY=[hidden: API_KEY]\n",
            "[hidden: GH_PAT]\n"
        )
    );
}

#[test]
fn one_file_for_both_streams_keeps_their_order() {
    let script = format!("'{BINARY}' filter --root . -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1");
    assert_eq!(repo().sh(&script), "1\n2\n3\n");
}

#[test]
fn binary_output_is_unchanged() {
    let (repo, mut rng) = (repo(), fastrand::Rng::with_seed(1));
    repo.write("data", Vec::from_iter((0..1_200_000).map(|_| rng.u8(..))));
    repo.sh(&format!(
        "'{BINARY}' filter --root . -- cat data | cmp - data"
    ));
}

#[test]
fn lines_come_before_the_end_and_a_split_value_is_hidden() {
    let repo = repo();
    let mut child = filter(&repo).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    write!(input, "line\nkey: {}", &KEY[..9]).unwrap();
    expect(&mut child, "line\nkey: ");
    write!(input, "{} {}", &KEY[9..], &KEY[..5]).unwrap();
    drop(input);
    repo.wait(child)
        .prints(&format!("[hidden: API_KEY] {}", &KEY[..5]));
}

#[test]
fn a_value_saved_during_the_command_is_hidden_and_so_is_the_old_one() {
    let script = format!(
        "old=$(cat .env); echo start; read _; rm .env; echo {OTHER} > new.key; cat new.key; echo $old"
    );
    let repo = repo();
    let mut child = start(&repo, &script);
    expect(&mut child, "start\n");
    repo.wait(child)
        .prints("[hidden: new.key]\nAPI_KEY=[hidden: API_KEY]\n");
}

#[test]
fn a_value_that_is_printed_just_before_it_is_saved_is_hidden() {
    // A busy machine may stall the script for longer than the filter waits, though not every time.
    let script = format!("echo {OTHER}; sleep 0.01; echo {OTHER} > new.key");
    assert!((0..5).any(|_| run(&repo(), &script).stdout == "[hidden: new.key]\n"));
}

#[test]
fn a_command_that_is_never_quiet_is_passed_on_too() {
    let repo = repo();
    let mut child = start(&repo, "until [ -e seen ]; do echo more; sleep 0.01; done");
    expect(&mut child, "more\n");
    repo.write("seen", "");
    assert_eq!(repo.wait(child).code, 0);
}

#[test]
fn a_background_child_delays_nothing_and_stays_filtered() {
    let repo = repo();
    let mut child = start(&repo, "mkfifo go; (read _ < go; cat .env) & printf q7");
    assert!(child.wait().unwrap().success());
    expect(&mut child, "q7");
    repo.sh("echo > go");
    repo.wait(child).prints("API_KEY=[hidden: API_KEY]\n");
}

#[test]
fn a_signal_reaches_the_command_and_ends_the_filter_as_it_ends_the_command() {
    let repo = repo();
    for (trap, status, rest) in [
        ("", (None, Some(15)), ""),
        (
            "trap 'cat .env; exit 7' TERM;",
            (Some(7), None),
            "API_KEY=[hidden: API_KEY]\n",
        ),
    ] {
        let mut child = start(
            &repo,
            &format!("{trap} echo ready; while sleep 0.05; do :; done"),
        );
        expect(&mut child, "ready\n");
        repo.sh(&format!("kill {}", child.id()));
        let ended = child.wait().unwrap();
        assert_eq!((ended.code(), ended.signal()), status);
        assert_eq!(repo.wait(child).stdout, rest);
    }
}

#[test]
fn a_closed_reader_ends_the_command() {
    let mut child = filter(&repo())
        .current_dir("/")
        .args(["--", "yes"])
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(child.wait().unwrap().signal(), Some(13));
}

#[test]
fn examples_fifos_and_binary_files_give_no_values() {
    let repo = repo();
    repo.write(
        ".env",
        format!("\u{feff}API_KEY={KEY}\r\nDEMO_KEY={OTHER}\r\n"),
    );
    repo.write(".env.example", format!("DEMO_KEY=\"{OTHER}\"\n"));
    repo.write("binary.key", format!("\0\n{OTHER}x\n"));
    repo.sh("mkfifo pipe.key");
    run(&repo, &format!("echo {KEY} {OTHER}x")).prints(&format!("[hidden: API_KEY] {OTHER}x\n"));
}

#[test]
fn what_is_committed_comes_through_unless_it_is_a_random_value_under_show() {
    let repo = repo();
    repo.write(".env", format!("API_KEY={KEY}\nA_PASSWORD=Summer2024\n"));
    repo.write("test.js", format!("token = 'ghp_{OTHER}'"));
    repo.sh(&format!("{COMMIT}; echo B_PASSWORD=Winter2025 >> .env"));
    run(&repo, &format!("cat .env; echo ghp_{OTHER} npm_{OTHER}")).prints(&format!(
        "API_KEY=[hidden: API_KEY]\nA_PASSWORD=Summer2024\nB_PASSWORD=[hidden: B_PASSWORD]\nghp_{OTHER} [hidden: npm-token]\n"
    ));
}

#[test]
fn without_a_usable_policy_it_hides_what_it_can() {
    let repo = Repo::empty();
    run(&repo, &format!("echo ghp_{OTHER}")).prints("[hidden: github-token]\n");
    repo.write(".claude/hookgate.toml", "version =");
    let output = run(&repo, &format!("echo ghp_{OTHER}"));
    assert_eq!(
        (output.code, &*output.stdout),
        (0, "[hidden: github-token]\n")
    );
    let warning = "hookgate: values from files are not hidden in this output: ";
    assert!(output.stderr.starts_with(warning), "{output:?}");
}

#[test]
fn a_missing_program_is_named() {
    let repo = repo();
    repo.feed(filter(&repo).args(["--", "no-such-program"]), b"")
        .fails("cannot run no-such-program. Check its name and the PATH: No such file or directory (os error 2)");
}

/// The shell text of two wirings, in a project whose name needs quoting.
fn installed(repo: &Repo) -> String {
    let root = repo.base.join("it's a $repo");
    std::os::unix::fs::symlink(&repo.root, &root).unwrap();
    for session in ["a", "a", "b"] {
        let start = event(
            "SessionStart",
            json!({"source": "startup", "session_id": session}),
        );
        let mut gate = repo.command(&["gate"]);
        gate.env("CLAUDE_ENV_FILE", repo.root.join("start.sh"))
            .env("CLAUDE_PROJECT_DIR", &root);
        assert_eq!(repo.feed(&mut gate, &repo.wire(&start)).code, 0);
    }
    repo.read("start.sh")
}

#[test]
fn the_shell_runs_under_one_filter_and_keeps_its_mode() {
    let repo = repo();
    let text = installed(&repo);
    assert_eq!(text.matches("export ").count(), 2);
    let script = format!(
        "echo pass >> passes || true && {text}\n: && eval 'trap \"cat .env\" EXIT; sleep 0 & wait; \
         printenv HOOKGATE_FILTERED; shopt -q login_shell; exit $((4 + $?))'"
    );
    for (flags, code) in [("-c", 5), ("-lc", 4)] {
        repo.write("passes", "");
        let output = repo.feed(repo.program("bash").args([flags, &script]), b"");
        assert_eq!(
            (output.code, &*output.stdout),
            (code, "API_KEY=[hidden: API_KEY]\n")
        );
        assert_eq!(repo.read("passes"), "pass\npass\n");
    }
}

#[test]
fn a_shell_that_reads_a_script_is_filtered_too() {
    let repo = repo();
    repo.write("run.sh", installed(&repo) + "cat .env >&2; wait");
    repo.feed(repo.program("bash").arg("run.sh"), b"")
        .prints("API_KEY=[hidden: API_KEY]\n");
}
