//! Gates that are killed, or cannot write, never pass a limit or lose a grant.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::support::*;

const POLICY: &str =
    "[limits.total]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 500\nwithin = '24h'\nreason = '{used}'
[rules.gift]\ntool = 'gift'\notherwise = 'approve'\nreason = 'Ask.'";

fn granted() -> Repo {
    let repo = Repo::with(POLICY);
    repo.call("shop/gift", json!({})).denies_by("gift");
    assert_eq!(repo.decide("approve", "req-1", "").code, 0);
    repo
}

fn assert_grant_works_once(repo: &Repo) {
    repo.call("shop/gift", json!({})).passes();
    repo.call("shop/gift", json!({})).denies_by("gift");
}

#[test]
fn gates_killed_at_random_moments() {
    let (repo, mut random) = (granted(), fastrand::Rng::with_seed(1));
    let started = Instant::now();
    repo.gate(&refund(10)).passes();
    let (lifetime, mut passed, mut killed) = (started.elapsed().as_micros() as u64, 1, 0);
    for _ in 0..150 {
        let mut child = repo.command(&["gate"]).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(&repo.wire(&refund(10)))
            .unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..lifetime * 3 / 2)));
        child.kill().unwrap();
        let code = repo.wait(child).code;
        passed += u32::from(code == 0);
        killed += u32::from(code == -1);
    }
    let used: u32 = repo
        .gate(&refund(501))
        .stderr
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        killed > 0 && passed * 10 <= used && used <= 500,
        "{passed} passed, {killed} killed, {used} counted"
    );
    assert_grant_works_once(&repo);
}

#[test]
fn a_full_disk() {
    let repo = granted();
    // With this limit, every write that grows a file fails as it does on a full disk.
    let script = format!("ulimit -f 1; exec '{BINARY}' gate");
    for call in [refund(10), before("shop/gift", json!({}))] {
        let answer = repo.feed(repo.program("sh").args(["-c", &script]), &repo.wire(&call));
        assert!(
            answer.code == 2
                && answer
                    .stderr
                    .ends_with("Check that its disk has room and its folder is writable.\n"),
            "{answer:?}"
        );
    }
    repo.gate(&refund(501)).denies("0 Rule: total");
    assert_grant_works_once(&repo);
}

#[test]
fn a_ledger_that_is_locked_for_a_while() {
    let repo = granted();
    let holder = rusqlite::Connection::open(repo.ledger_file()).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(
        repo.call("shop/gift", json!({}))
            .stderr
            .ends_with("is locked by another process. A retry may work.\n")
    );
    drop(holder);
    assert_grant_works_once(&repo);
}

#[test]
fn a_ledger_that_is_corrupt_for_a_while() {
    let repo = granted();
    rusqlite::Connection::open(repo.ledger_file())
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let whole = std::fs::read(repo.ledger_file()).unwrap();
    let damaged = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    std::fs::write(repo.ledger_file(), &damaged).unwrap();
    assert!(repo.gate(&refund(10)).stderr.contains("is damaged"));
    assert!(repo.run(&["audit"]).stderr.contains("is damaged"));
    assert_eq!(std::fs::read(repo.ledger_file()).unwrap(), damaged);
    std::fs::write(repo.ledger_file(), whole).unwrap();
    assert_grant_works_once(&repo);
}
