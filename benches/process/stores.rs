use super::*;

const CALLERS: usize = 32;
const EACH: usize = 10;

/// Needs a server: `python3 tests/team/server.py cargo bench -- stores`.
pub fn run() {
    if std::env::var_os("HOOKGATE_TEST_POSTGRES").is_none() {
        return println!("The stores were not compared. Run this under tests/team/server.py.");
    }
    let names = [
        "SQLite, 100,000 rows",
        "SQLite, a million rows",
        "PostgreSQL, 100,000 rows",
        "PostgreSQL, a million rows",
    ];
    let repos = [
        (100_000, false),
        (1_000_000, false),
        (100_000, true),
        (1_000_000, true),
    ]
    .map(|(rows, shared)| filled(rows, shared));
    let each = |rounds, time: &dyn Fn(usize) -> f64| {
        race(rounds, [&|| time(0), &|| time(1), &|| time(2), &|| time(3)])
    };
    let alone = each(101, &|index| hook(&repos[index], &refund(0.01)));
    for (index, repo) in repos.iter().enumerate() {
        report(
            &format!("Refund on {}", names[index]),
            alone[index],
            names[0],
            alone[0],
        );
        let (latency, rate) = crowded(repo);
        println!(
            "    {:.0} a second alone; with {CALLERS} callers {latency:.0} ms and {rate:.0} a second",
            1e3 / alone[index]
        );
    }
    let unrelayed = || {
        timed(
            &repos[2],
            repos[2].command(&["hook"]).env("HOOKGATE_RELAY", "off"),
            &repos[2].wire(&refund(0.01)),
        )
    };
    let [yardstick, unrelayed] = race(51, [&|| hook(&repos[0], &refund(0.01)), &unrelayed]);
    report(
        "Refund on PostgreSQL, with no relay running",
        unrelayed,
        names[0],
        yardstick,
    );
}

fn filled(rows: u32, shared: bool) -> Repo {
    let repo = gate::shop(rows);
    if shared { to_postgres(repo) } else { repo }
}

pub fn to_postgres(mut repo: Repo) -> Repo {
    repo.database = Repo::empty().database;
    assert_eq!(repo.run(&["ledger", "copy"]).stderr, "");
    repo.execute("CHECKPOINT");
    repo
}

/// The median latency and the decisions a second, with each caller on a customer of its own.
fn crowded(repo: &Repo) -> (f64, f64) {
    let call = |caller: usize, tool: &str| {
        let input =
            json!({"customer_id": format!("B-{caller}"), "order_id": caller, "amount": 0.01});
        with(
            &before(tool, input),
            json!({"session_id": format!("caller{caller}")}),
        )
    };
    for (caller, tool) in (0..CALLERS).flat_map(|caller| {
        [
            (caller, "support/get_customer"),
            (caller, "support/lookup_order"),
        ]
    }) {
        let (start, record) = (
            call(caller, tool),
            json!({"customer_id": format!("B-{caller}"), "verified": true, "total": 750}),
        );
        hook(repo, &start);
        hook(repo, &success(&start, record));
    }
    let (started, call) = (Instant::now(), &call);
    let mut times: Vec<f64> = std::thread::scope(|threads| {
        let refunds = |caller| {
            move || {
                (0..EACH)
                    .map(|_| hook(repo, &call(caller, "support/process_refund")))
                    .collect::<Vec<_>>()
            }
        };
        let running: Vec<_> = (0..CALLERS)
            .map(|caller| threads.spawn(refunds(caller)))
            .collect();
        running
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    times.sort_by(f64::total_cmp);
    (
        times[times.len() / 2],
        times.len() as f64 / started.elapsed().as_secs_f64(),
    )
}
