use super::*;

pub fn run() {
    let (repo, edit) = (project(), in_session("PreToolUse.Edit.single"));
    let other = event("Notification", json!({}));
    let plain = Repo::with("[paths.secrets]\nmatch = '.env'\ndeny = 'read'\nreason = 'No.'");
    let [yardstick, direct, idle, one_rule] = race(
        501,
        [
            &|| cat(&repo, &edit),
            &|| hook(&repo, &edit),
            &|| hook(&repo, &other),
            &|| hook(&plain, &edit),
        ],
    );
    report("An event that needs no policy", idle, "cat", yardstick);
    report("Edit, default policy", direct, "cat", yardstick);
    report("Edit, one path rule", one_rule, "cat", yardstick);

    let (small, large) = (shop(0), shop(1_000_000));
    let cent = || refund(0.01);
    let (diskless, memory) = (shop(0), tempfile::tempdir_in("/dev/shm").unwrap());
    diskless.sh(&format!(
        "mv ../state {0}; ln -s {0}/state ..",
        memory.path().display()
    ));
    let [yardstick, few, many, in_memory] = race(
        501,
        [
            &|| cat(&small, &cent()),
            &|| hook(&small, &cent()),
            &|| hook(&large, &cent()),
            &|| hook(&diskless, &cent()),
        ],
    );
    report("Passing refund", few, "cat", yardstick);
    report(
        "Passing refund, ledger in memory",
        in_memory,
        "cat",
        yardstick,
    );
    report(
        "Passing refund, a million rows",
        many,
        "an empty ledger",
        few,
    );

    let write = repo.wire(&before(
        "Write",
        json!({"file_path": "a.txt", "content": "a \"line\"\n".repeat(1_000_000)}),
    ));
    println!(
        "Peak memory, Edit: {:.1} MB",
        peak_memory(&repo, &["hook"], &repo.wire(&edit))
    );
    println!(
        "Peak memory, refund: {:.1} MB",
        peak_memory(&large, &["hook"], &large.wire(&cent()))
    );
    println!(
        "Peak memory, {:.0} MB Write: {:.1} MB",
        write.len() as f64 / 1e6,
        peak_memory(&repo, &["hook"], &write)
    );
    let results = "INSERT INTO log (at, kind, session, call_id, tool, fingerprint, verdict, rule, reason, policy, start, detail)
                   SELECT at, 'result', session, call_id, tool, fingerprint, 'succeeded', '', '', '', id, '{}' FROM log WHERE session <> 's1'";
    rusqlite::Connection::open(large.ledger_file())
        .unwrap()
        .execute_batch(results)
        .unwrap();
    chain_all(&large);
    for arguments in [
        &["log", "--json"][..],
        &["log", "--summary"],
        &["audit", "--csv"],
    ] {
        println!(
            "Peak memory, {} over a million calls: {:.1} MB",
            arguments.join(" "),
            peak_memory(&large, arguments, b"")
        );
    }
    println!(
        "Binary: {:.1} MB",
        std::fs::metadata(BINARY).unwrap().len() as f64 / 1e6
    );
}

/// A session that may refund, in a ledger with this many further log entries and amounts. Half the amounts
/// are in the very sums that the timed refund reads.
pub fn shop(rows: u32) -> Repo {
    let repo = Repo::suite("refunds").on_sqlite();
    repo.verify_and_look_up(750.0);
    let numbers = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 WHERE {rows} > 0 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    );
    let start = chrono::Utc::now().timestamp_millis() - i64::from(rows) - 1000;
    let fill = format!(
        "{numbers} INSERT INTO log (at, kind, session, call_id, tool, fingerprint, verdict, rule, reason, policy, detail)
         SELECT {start} + i, 'call', 'other' || (i / 10), 'call' || i, 'mcp__support__process_refund', 'f', 'pass', '', '', '', '{{}}' FROM n;
         {numbers} INSERT INTO amounts (name, key, at, entry, amount, running)
         SELECT 'customer-day', '\"C-' || CASE i % 2 WHEN 0 THEN 1 ELSE i + 2 END || '\"', {start} + i, i + 100, '0.0002',
                printf('%.4f', CASE i % 2 WHEN 0 THEN i * 0.0001 ELSE 0.0002 END) FROM n;"
    );
    rusqlite::Connection::open(repo.ledger_file())
        .unwrap()
        .execute_batch(&fill)
        .unwrap();
    repo
}
