//! Whole-process time of the hooks, each as a ratio to a yardstick that runs interleaved with it.
//! `cargo bench` runs everything, and `cargo bench -- gate` one part.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod filter;
mod format;
mod gate;
mod inbox;
mod replay;
mod restore;
mod sessions;
mod shell;
mod stores;
#[allow(dead_code)]
#[path = "../../tests/cli/support.rs"]
mod support;
mod wired;

use std::process::Command;
use std::time::Instant;

use support::*;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let parts: &[(&str, fn())] = &[
        ("gate", gate::run),
        ("wired", wired::run),
        ("sessions", sessions::run),
        ("restore", restore::run),
        ("shell", shell::run),
        ("stores", stores::run),
        ("inbox", inbox::run),
        ("replay", replay::run),
        ("format", format::run),
        ("filter", filter::run),
    ];
    for (_, run) in parts
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        // A file that was just written is cached in large pages, and starts faster than it will after a restart.
        Repo::empty().sh(&format!(
            "sync '{BINARY}'; dd if='{BINARY}' iflag=nocache count=0 status=none"
        ));
        run();
    }
}

/// Runs once and returns the milliseconds that its process took.
type Contender<'a> = &'a dyn Fn() -> f64;

/// The median of each contender, taking turns in random order, so that a busy moment and the caches that a heavy
/// predecessor has emptied fall on all alike.
fn race<const N: usize>(rounds: usize, contenders: [Contender; N]) -> [f64; N] {
    let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    let (mut random, mut order) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..N));
    for _ in 0..rounds {
        random.shuffle(&mut order);
        order
            .iter()
            .for_each(|index| times[*index].push(contenders[*index]()));
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[rounds / 2]
    })
}

/// Times a command that must succeed.
fn timed(repo: &Repo, command: &mut Command, input: &[u8]) -> f64 {
    let start = Instant::now();
    let output = repo.feed(command, input);
    let elapsed = start.elapsed();
    assert_eq!(output.code, 0, "{output:?}");
    elapsed.as_secs_f64() * 1e3
}

/// A project under plain `init`, with 20 secrets and a changed file, in a session that has started.
fn project() -> Repo {
    let (repo, mut random) = (Repo::empty().on_sqlite(), fastrand::Rng::with_seed(1));
    let key = |number| {
        format!(
            "KEY_{number}={}\n",
            String::from_iter((0..32).map(|_| random.alphanumeric()))
        )
    };
    repo.write(".env", String::from_iter((0..20).map(key)));
    repo.write(".gitignore", ".env\n");
    repo.write("README.md", "A shop.\n");
    repo.write("src/pricing.py", "rate = percent / 10\n");
    repo.sh("git init -q");
    assert_eq!(repo.run(&["init"]).code, 0);
    repo.sh("git add .; git -c user.name=a -c user.email=a@example.com commit -qm Start");
    // A file that was just saved is read again at every look.
    repo.sh("echo 'tax = 0' >> src/pricing.py; sleep 0.1");
    repo.start();
    repo
}

/// A recorded event, in the session that [`project`] has started.
fn in_session(name: &str) -> Value {
    with(&payload(name), json!({"session_id": "s1"}))
}

fn hook(repo: &Repo, event: &Value) -> f64 {
    timed(repo, &mut repo.command(&["hook"]), &repo.wire(event))
}

fn cat(repo: &Repo, event: &Value) -> f64 {
    timed(repo, &mut repo.program("/bin/cat"), &repo.wire(event))
}

fn report(what: &str, time: f64, yardstick: &str, its_time: f64) {
    println!(
        "{what:<52} {time:>8.2} ms {:>7.2} x {yardstick} ({its_time:.2} ms)",
        time / its_time
    );
}

/// Adds the rows that a benchmark has put in to the chain, as those of an earlier format are.
fn chain_all(repo: &Repo) {
    let tables = [
        ("log", "id"),
        ("amounts", "entry"),
        ("requests", "id"),
        ("steps", "id"),
    ];
    for (table, id) in tables {
        repo.execute(&format!(
            "INSERT INTO unchained SELECT '{table}', 0, COALESCE(MAX({id}), 0) FROM {table}"
        ));
    }
    assert_eq!(repo.run(&["ledger", "create"]).code, 0);
}

/// Peak resident memory in MB, from GNU time.
fn peak_memory(repo: &Repo, arguments: &[&str], input: &[u8]) -> f64 {
    let mut time = repo.program("/usr/bin/time");
    let output = repo.feed(
        time.args(["-f", "%M", BINARY])
            .args(arguments)
            .stdout(std::process::Stdio::null()),
        input,
    );
    output
        .stderr
        .lines()
        .last()
        .unwrap()
        .parse::<f64>()
        .unwrap()
        * 1024.0
        / 1e6
}

fn payload(name: &str) -> Value {
    read_source(&format!("tests/payloads/{name}.json"))
        .parse()
        .unwrap()
}
