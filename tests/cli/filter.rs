//! `hookgate filter`, and the shell text that puts every command through it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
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
    repo.write("binary.key", format!("{}\n{OTHER}x\n", "\x01".repeat(20)));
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
fn installed(repo: &Repo, program: &Path) -> String {
    let root = repo.base.join("it's a $repo");
    std::os::unix::fs::symlink(&repo.root, &root).unwrap();
    for session in ["s1", "s1", "s2"] {
        let start = event(
            "SessionStart",
            json!({"source": "startup", "session_id": session}),
        );
        let mut gate = repo.program(program);
        gate.arg("gate")
            .env("CLAUDE_ENV_FILE", repo.base.join("start.sh"))
            .env("CLAUDE_PROJECT_DIR", &root);
        assert_eq!(repo.feed(&mut gate, &repo.wire(&start)).code, 0);
    }
    repo.read("../start.sh").trim_end().to_owned()
}

/// Runs a command as the client does: after the hooks' lines, with one regular file for all its output.
fn as_client(repo: &Repo, lines: &str, command: &str) -> (i32, String) {
    repo.write("../output", "");
    let output = File::options()
        .append(true)
        .open(repo.base.join("output"))
        .unwrap();
    let script = format!(
        "true && {lines}\n: && eval '{}' < /dev/null && pwd -P >| ../cwd",
        command.replace('\'', r"'\''")
    );
    let mut shell = repo.program("bash");
    shell
        .args(["-c", &script])
        .stdout(output.try_clone().unwrap())
        .stderr(output);
    (
        shell.status().unwrap().code().unwrap_or(-1),
        repo.read("../output"),
    )
}

#[test]
fn a_command_behaves_as_it_does_without_the_filter() {
    let repo = repo();
    let text = installed(&repo, BINARY.as_ref());
    assert_eq!(text.lines().count(), 2);
    for command in [
        "echo 1; echo 2 >&2; printf 3; exit 3",
        "trap 'echo bye' EXIT; sleep 0 & wait; echo $# $SHLVL; env | grep -ci __hookgate",
        "test -f /dev/fd/1 && test -f /dev/fd/2 && exec echo regular",
        "echo lost; sleep 0.2; echo kept > /dev/stderr; echo more",
        "echo last words; kill $$",
        "seq 600000",
        "printf 'at http://host'",
    ] {
        assert!(
            as_client(&repo, &text, command) == as_client(&repo, ":", command),
            "{command}"
        );
    }
    let (code, output) = as_client(&repo, &text, "cat .env; no-such-program");
    assert_eq!(
        (code, &*output),
        (
            127,
            "API_KEY=[hidden: API_KEY]\nbash: line 2: no-such-program: command not found\n"
        )
    );
}

#[test]
fn other_hooks_lines_run_once_and_their_tokens_are_hidden() {
    let repo = repo();
    let text = installed(&repo, BINARY.as_ref());
    let lines = format!(
        "echo 1 >> runs; PATH=/first:$PATH\n{text}\necho 2 >> runs; export LATE_TOKEN={OTHER}; echo $LATE_TOKEN"
    );
    let (code, output) = as_client(&repo, &lines, "echo ${PATH%%:*} $LATE_TOKEN");
    assert_eq!(
        (code, &*output),
        (0, "[hidden: LATE_TOKEN]\n/first [hidden: LATE_TOKEN]\n")
    );
    assert_eq!(repo.read("runs"), "1\n2\n");
}

#[test]
fn a_daemon_stays_filtered_and_takes_no_room_for_what_was_passed_on() {
    let repo = repo();
    let daemon = "mkfifo go; (read _ < go; seq 2000000; cat .env; until grep -q API ../output; do sleep 0.1; done; \
                  stat -L -c %b /dev/fd/3 > new; mv new blocks) 3>&1 &";
    assert_eq!(
        as_client(&repo, &installed(&repo, BINARY.as_ref()), daemon),
        (0, String::new())
    );
    repo.sh("echo > go");
    repo.sh("until [ -e blocks ]; do sleep 0.1; done");
    assert!(
        repo.read("../output")
            .ends_with("\n2000000\nAPI_KEY=[hidden: API_KEY]\n")
    );
    if cfg!(target_os = "linux") {
        assert!(repo.read("blocks").trim().parse::<u64>().unwrap() * 512 < 3 << 20);
    }
}

#[test]
fn a_shell_that_reads_a_script_is_filtered_too() {
    let repo = repo();
    repo.write(
        "run.sh",
        installed(&repo, BINARY.as_ref()) + "\ncat .env; wait",
    );
    for shell in ["bash", "sh"] {
        repo.feed(repo.program(shell).arg("run.sh"), b"")
            .prints("API_KEY=[hidden: API_KEY]\n");
    }
}

#[test]
fn it_hides_without_its_program_its_state_its_policy_or_the_file() {
    let repo = repo();
    repo.sh(&format!(
        "cp -p '{BINARY}' ../old-hookgate; echo 'PASSWORD=Tr0ub4dor&3' >> .env; cp .env app.log"
    ));
    let text = installed(&repo, &repo.base.join("old-hookgate"));
    repo.sh("rm -r ../old-hookgate ../state .claude/hookgate.toml; ln -sf /dev/null .env");
    let hidden = "API_KEY=[hidden: API_KEY]\nPASSWORD=[hidden: PASSWORD]\n";
    assert_eq!(
        as_client(&repo, &text, "cat app.log; false"),
        (1, hidden.into())
    );
}

#[test]
fn where_it_cannot_hide_the_command_does_not_run() {
    let repo = repo();
    let text = installed(&repo, BINARY.as_ref());
    let known = text
        .split(" --known ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    std::fs::remove_file(known).unwrap();
    let folder = Path::new(known).parent().unwrap().display();
    let refusal = format!(
        "hookgate did not run this command, because it could not have hidden the secrets in its output: {folder} cannot \
         be used from here. If the sandbox hides it, add \"{folder}\" to sandbox.filesystem.allowRead. Else start a new session.\n"
    );
    assert_eq!(as_client(&repo, &text, "touch ran"), (126, refusal));
    assert!(!repo.root.join("ran").exists());
    bash(&repo, "make").passes();
    assert_eq!(
        as_client(&repo, &text, "cat .env").1,
        "API_KEY=[hidden: API_KEY]\n"
    );
    assert!(!std::fs::read_to_string(known).unwrap().contains(&KEY[..8]));
}
