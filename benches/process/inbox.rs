use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::*;

/// Each has ten entries in the log, and one request.
const CONVERSATIONS: u32 = 100_000;
const PAGES: [&str; 12] = [
    "",
    "requests/req-1",
    "history",
    "history?search=nobody+55107",
    "history?status=revoked",
    "overview",
    "audit",
    "audit?outcome=failed",
    "audit?search=nobody",
    "?search=C-100&sort=largest",
    "history?search=C-1",
    "metrics",
];

pub fn run() {
    compare("SQLite", [1, CONVERSATIONS].map(desk));
    if std::env::var_os("HOOKGATE_TEST_POSTGRES").is_some() {
        compare(
            "PostgreSQL",
            [1, CONVERSATIONS].map(desk).map(stores::to_postgres),
        );
    }
}

fn compare(store: &str, [empty, full]: [Repo; 2]) {
    let started = Instant::now();
    let full = Inbox::start(&full);
    full.time("");
    let queue = started.elapsed().as_secs_f64();
    full.time("overview");
    let seconds = started.elapsed().as_secs_f64();
    let status = std::fs::read_to_string(format!("/proc/{}/status", full.process.id()));
    let peak = status.unwrap_or_default();
    let peak = peak.lines().find(|line| line.starts_with("VmHWM"));
    println!(
        "Inbox on {store}, a million rows: the queue in {queue:.1} s, and all pages in {seconds:.1} s; {}",
        peak.unwrap_or("")
    );
    // The first check of the chain would take one of the two cores.
    while !full.get("audit").contains("Checkpoint") {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    println!(
        "    The chain is checked after {:.1} s",
        started.elapsed().as_secs_f64()
    );
    let empty = Inbox::start(&empty);
    for page in PAGES {
        let [yardstick, time] = race(51, [&|| empty.time(page), &|| full.time(page)]);
        report(&format!("    /{page}"), time, "one conversation", yardstick);
    }
}

/// Copies of one real conversation, over the last 25 days. One request in a hundred is still open.
fn desk(conversations: u32) -> Repo {
    let (repo, large) = (Repo::template("refunds").on_sqlite(), refund(750));
    repo.verify_and_look_up(900.0);
    repo.gate(&large).denies_by("refund-size");
    repo.complete(
        "support/escalate_to_human",
        handoff(),
        json!({"ticket_id": "T-1"}),
    );
    assert_eq!(repo.approvals("approve req-1").code, 0);
    repo.complete(
        "support/process_refund",
        large["tool_input"].clone(),
        json!({"refund_id": "R-1"}),
    );
    let copies = format!(
        "WITH RECURSIVE c(i) AS (SELECT 1 WHERE {conversations} > 1 UNION ALL SELECT i + 1 FROM c WHERE i + 1 < {conversations}),
         n(i, ago) AS (SELECT i, ({conversations} - i) * 21600 FROM c)"
    );
    let detail = r#"replace(replace(detail, '"request":1', '"request":' || (i + 1)), 'C-1', 'C-' || (i + 1))"#;
    repo.execute(&format!(
        "{copies} INSERT INTO log SELECT id + 10 * i, at - ago, 'chat' || i, kind, call_id, tool, fingerprint, verdict, rule,
             reason, policy, start + 10 * i, {detail} FROM n, log WHERE id <= 10;
         {copies} INSERT INTO requests SELECT i + 1, at - ago, 'chat' || i, kind, fingerprint, rule, {detail}, i % 100 = 0,
             NULL FROM n, requests WHERE id = 1;
         {copies} INSERT INTO steps SELECT id + 3 * i, i + 1, at - ago, kind, person, note, entry + 10 * i, fingerprint, detail
             FROM n, steps WHERE request = 1 AND i % 100 <> 0;"
    ));
    chain_all(&repo);
    repo
}

struct Inbox {
    process: std::process::Child,
    host: String,
    cookie: String,
    token: String,
}

impl Inbox {
    fn start(repo: &Repo) -> Self {
        let mut add = repo.program(env!("CARGO_BIN_EXE_hookgate-inbox"));
        let added = repo.feed(add.args(["token", "add", "Scraper", "--metrics"]), b"");
        let mut process = repo
            .program(env!("CARGO_BIN_EXE_hookgate-inbox"))
            .args(["--listen", "127.0.0.1:0"])
            .spawn()
            .unwrap();
        let link = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let (host, path) = link.split_once("//").unwrap().1.split_once('/').unwrap();
        let mut inbox = Self {
            process,
            host: host.into(),
            cookie: String::new(),
            token: added.stdout.lines().last().unwrap().into(),
        };
        inbox.cookie = inbox
            .get(path)
            .split("set-cookie: ")
            .nth(1)
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .into();
        inbox
    }

    fn get(&self, path: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let request = format!(
            "GET /{path} HTTP/1.1\r\nHost: {}\r\nCookie: {}\r\nAuthorization: Bearer {}\r\nConnection: close\r\n\r\n",
            self.host, self.cookie, self.token
        );
        stream
            .write_all(request.as_bytes())
            .and_then(|()| stream.read_to_string(&mut answer))
            .unwrap();
        answer
    }

    fn time(&self, path: &str) -> f64 {
        let started = Instant::now();
        assert!(self.get(path).starts_with("HTTP/1.1 200"), "{path}");
        started.elapsed().as_secs_f64() * 1e3
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.process.kill().unwrap();
    }
}
