//! A ledger's files are lost, damaged or put back from a copy, and no total is forgotten without a person's word.

use std::fs;
use std::path::PathBuf;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use crate::support::*;

const POLICY: &str =
    "[limits.order]\ntool = 'process_refund'\namount = 'input.amount'\nmax = 750\nwithin = '24h'
reason = '{left} is left.'\n[rules.gift]\ntool = 'gift'\notherwise = 'approve'\nreason = 'Ask.'";
const REPAIR: &str = "Ask the user to put its latest files back, or to run `hookgate ledger accept`, which goes on without what was lost.";
const BEHIND: &str = "has lost entries: it ends at 1, and had reached 2";

struct Shop {
    repo: Repo,
    file: PathBuf,
    log: PathBuf,
}

impl Shop {
    /// It has paid 1.
    fn new() -> Self {
        let repo = Repo::with(POLICY).on_sqlite();
        repo.gate(&refund(1)).passes();
        let file = repo.ledger_file();
        let log = file.with_extension("db-wal");
        Self { repo, file, log }
    }

    /// Leaves the write-ahead log behind, as when the last process to have the ledger open is killed.
    fn pay_into_log(&self, amount: u32) {
        let killed = rusqlite::Connection::open(&self.file).unwrap();
        killed
            .set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            .unwrap();
        killed.execute_batch("SELECT 1 FROM log").unwrap();
        self.repo.gate(&refund(amount)).passes();
    }

    fn cause(&self, what: &str) -> String {
        let name = self
            .file
            .to_str()
            .unwrap()
            .replace(self.repo.base.to_str().unwrap(), "");
        format!("the ledger {name} {what}. {REPAIR}")
    }

    /// The gate, the audit and the doctor all say so, and none of them changes the files.
    #[track_caller]
    fn notices(&self, what: &str) {
        let cause = self.cause(what);
        let files = || [&self.file, &self.log].map(|file| fs::read(file).unwrap_or_default());
        let before = files();
        self.repo
            .gate(&refund(398))
            .denies(&format!("hookgate blocked this call because {cause}"));
        self.repo.run(&["audit"]).fails(&cause);
        let doctor = self.repo.run(&["doctor"]).stdout;
        let finding = "error    The calls that need the ledger are denied.";
        assert!(
            doctor.contains(finding) && doctor.contains(&cause),
            "{doctor}"
        );
        assert!(files() == before);
    }

    fn accept(&self) -> Output {
        self.repo.feed(
            self.repo.command(&["ledger", "accept"]).env("USER", "sam"),
            b"",
        )
    }

    #[track_caller]
    fn accepts(&self, loss: &str) {
        self.accept().prints(&format!(
            "The ledger is in use again. {loss}, so totals may be too low. Check them against your own records. \
             Held calls and unused approvals must be asked for again.\n"
        ));
    }

    #[track_caller]
    fn has_left(&self, amount: u32) {
        self.repo
            .gate(&refund(751))
            .denies(&format!("{amount} is left. Rule: order"));
    }
}

#[test]
fn with_no_hook_running_the_one_file_is_whole() {
    let shop = Shop::new();
    shop.repo.gate(&refund(400)).passes();
    assert!(!shop.log.exists());
    let whole = fs::read(&shop.file).unwrap();
    let elsewhere = Shop::new();
    fs::write(&elsewhere.file, whole).unwrap();
    elsewhere.has_left(349);
}

#[test]
fn a_lost_or_damaged_log_is_noticed_until_it_is_back() {
    type Mishap = fn(&[u8]) -> Option<Vec<u8>>;
    let mishaps: [Mishap; 5] = [
        |_| None,
        |_| Some(Vec::new()),
        |log| Some(log[..log.len() - 1].into()),
        |log| Some(vec![0xff; log.len()]),
        |log| Some([&log[..100], &[!log[100]], &log[101..]].concat()),
    ];
    for mishap in mishaps {
        let shop = Shop::new();
        shop.pay_into_log(400);
        let whole = fs::read(&shop.log).unwrap();
        match mishap(&whole) {
            Some(damaged) => fs::write(&shop.log, damaged).unwrap(),
            None => fs::remove_file(&shop.log).unwrap(),
        }
        shop.notices(BEHIND);
        fs::write(&shop.log, whole).unwrap();
        shop.has_left(349);
    }
}

#[test]
fn an_older_copy_is_noticed_and_a_person_can_accept_it() {
    let shop = Shop::new();
    shop.accept()
        .prints("The ledger has lost nothing. Nothing changed.\n");
    let older = fs::read(&shop.file).unwrap();
    shop.repo.gate(&refund(400)).passes();
    fs::write(&shop.file, older).unwrap();
    shop.notices(BEHIND);
    shop.accepts("Entry 2 is lost");
    shop.has_left(749);
    let audit = shop.repo.run(&["audit"]).stderr;
    let note = audit.lines().last().unwrap();
    assert!(
        note.starts_with("This log has a gap, which sam accepted at 2")
            && note.ends_with(". Entry 2 is lost, so totals may be too low."),
        "{audit}"
    );
    assert!(
        shop.repo
            .run(&["log"])
            .stdout
            .contains("a loss of entries by sam")
    );
}

#[test]
fn an_older_copy_under_a_newer_log_is_noticed() {
    let shop = Shop::new();
    let older = fs::read(&shop.file).unwrap();
    shop.repo.gate(&refund(400)).passes();
    shop.pay_into_log(2);
    fs::write(&shop.file, older).unwrap();
    shop.notices("is older than the -wal file beside it");
    shop.accepts("Entries 2 to 3 are lost");
    shop.has_left(749);
}

#[test]
fn a_vanished_ledger_is_noticed() {
    for removal in ["../state/*/ledger.db", "../state/*/"] {
        let shop = Shop::new();
        shop.repo.sh(&format!("rm -r {removal}"));
        shop.notices("has vanished");
        shop.accepts("Entry 1 is lost");
        shop.has_left(750);
    }
}

#[test]
fn an_orphaned_log_is_noticed_and_kept() {
    let shop = Shop::new();
    shop.pay_into_log(400);
    let log = fs::read(&shop.log).unwrap();
    // As release 1 leaves it, with no note of how far it has come.
    shop.repo
        .sh("rm ../state/*/ledger.db ../state/*.committed ../state/*.folded");
    shop.notices("has vanished");
    shop.accepts("An unknown number of entries is lost");
    shop.has_left(750);
    shop.repo.sh("cp ../state/*/ledger.db-wal.* kept");
    assert!(fs::read(shop.repo.root.join("kept")).unwrap() == log);
}

#[test]
fn a_restored_grant_is_not_spent_twice_and_no_request_takes_a_lost_ones_id() {
    let shop = Shop::new();
    let gift = |to: &str| shop.repo.call("shop/gift", json!({"to": to}));
    gift("a").denies_by("gift");
    shop.repo.decide("approve", "req-1", "");
    let older = fs::read(&shop.file).unwrap();
    gift("a").passes();
    gift("b").denies_by("gift");
    fs::write(&shop.file, older).unwrap();
    shop.accepts("Entries 4 to 5 are lost");
    gift("a").denies_by("gift");
    assert_eq!(shop.repo.queue(), ["req-4"]);
}

#[test]
fn a_backup_holds_what_is_only_in_the_log() {
    let shop = Shop::new();
    shop.pay_into_log(400);
    let backup = || shop.repo.run(&["ledger", "backup", "monday's.db"]);
    assert!(backup().stdout.ends_with("ledger.db as monday's.db.\n"));
    backup().fails("monday's.db exists already. Name a new file.");
    #[cfg(unix)]
    assert_eq!(shop.repo.mode("monday's.db"), 0o600);
    shop.repo.sh("rm ../state/*/ledger.db*");
    fs::copy(shop.repo.root.join("monday's.db"), &shop.file).unwrap();
    shop.has_left(349);
    // Its readers still keep no hook waiting.
    shop.pay_into_log(1);
    assert!(shop.log.exists());
}

#[test]
fn claude_may_neither_accept_a_loss_nor_take_a_backup() {
    let repo = Repo::with(POLICY);
    for command in ["hookgate ledger accept", "npx hookgate ledger backup a.db"] {
        bash(&repo, command).denies(
            "Only a person may start a ledger, back it up or accept a loss. Ask the user to run this in their own terminal. \
             Rule: hookgate-files",
        );
    }
    bash(&repo, "hookgate ledger accept --help").passes();
    bash(&repo, "echo hookgate ledger accept").passes();
}
