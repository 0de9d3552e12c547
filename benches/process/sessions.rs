use super::*;

pub fn run() {
    long_sessions();
    watched_files();
}

/// Under the refunds template, after this many calls. Three in ten are held, and each of those is handed off.
fn session_of(calls: usize) -> Repo {
    let repo = Repo::template("refunds").on_sqlite();
    repo.verify_and_look_up(9000.0);
    // The held refunds count toward their own order, so the timed ones go to another.
    repo.complete(
        "support/lookup_order",
        json!({"order_id": "61002"}),
        order("C-1", 9000.0),
    );
    for number in 0..calls / 10 * 3 {
        repo.gate(&refund(600 + number)).denies_by("refund-size");
        repo.complete(
            "support/escalate_to_human",
            with(&handoff(), json!({"amounts": number})),
            json!({}),
        );
    }
    for number in 0..calls / 10 * 4 {
        repo.complete(
            "support/get_customer",
            json!({"email": number}),
            json!({"customer_id": "C-1", "verified": true}),
        );
    }
    repo
}

fn long_sessions() {
    let (short, long, cents) = (session_of(500), session_of(5000), std::cell::Cell::new(0));
    let pay = |repo| {
        let amount = f64::from(cents.replace(cents.get() + 1) + 1) / 100.0;
        let input = json!({"customer_id": "C-1", "order_id": "61002", "amount": amount});
        hook(repo, &before("support/process_refund", input))
    };
    let [few, many] = race(101, [&|| pay(&short), &|| pay(&long)]);
    report("A refund after 5,000 calls", many, "after 500", few);
    let stop = event("Stop", json!({}));
    let [few, many] = race(101, [&|| hook(&short, &stop), &|| hook(&long, &stop)]);
    report(
        "Stop after 5,000 calls, 1,500 of them held",
        many,
        "after 500",
        few,
    );
}

/// A committed tree of 40,000 files.
pub fn large_tree(policy: &str) -> Repo {
    let repo = Repo::with(policy).on_sqlite();
    (0..40_000).for_each(|file| {
        repo.write(
            &format!("src/{}/{}/{file}.js", file % 40, file % 50),
            format!("{file}\n"),
        )
    });
    repo.sh(
        "git init -q; sleep 1; git add .; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a",
    );
    repo
}

pub fn git_status(repo: &Repo) -> f64 {
    timed(repo, repo.program("git").arg("status"), b"")
}

fn watched_files() {
    let repo = large_tree("[facts.tested]\ncommand = 'npm test'\nwhile_unchanged = '/src/'");
    let tests = |session: usize| {
        let call = before("Bash", json!({"command": "npm test"}));
        hook(
            &repo,
            &with(&call, json!({"session_id": session.to_string()})),
        )
    };
    let at_once = || {
        std::thread::scope(|threads| {
            let running: Vec<_> = (0..8)
                .map(|session| threads.spawn(move || tests(session)))
                .collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .fold(0.0, f64::max)
        })
    };
    let [yardstick, one, eight] = race(11, [&|| git_status(&repo), &|| tests(0), &at_once]);
    report(
        "npm test, watching 40,000 files",
        one,
        "git status",
        yardstick,
    );
    report("The slowest of 8 at once", eight, "one alone", one);
}
