use std::process::Stdio;

use super::*;

const MEGABYTES: usize = 200;

/// Each is 40 letters and digits, and then `ending`.
fn with_values(count: usize, ending: &str) -> Repo {
    let repo = Repo::with("[paths.secrets]\nmatch = ['.env']\ndeny = ['show']\nreason = 'No.'");
    let mut random = fastrand::Rng::with_seed(1);
    let line = |number| {
        format!(
            "KEY_{number}={}{ending}\n",
            String::from_iter((0..40).map(|_| random.alphanumeric()))
        )
    };
    repo.write(".env", (0..count).map(line).collect::<String>());
    // A file that was just saved is read again at every look.
    repo.sh("sleep 0.1");
    repo.start();
    repo
}

fn arguments<'a>(repo: &'a Repo, file: &'a str) -> [&'a str; 8] {
    [
        "filter",
        "--root",
        repo.root.to_str().unwrap(),
        "--session",
        "s1",
        "--",
        "/bin/cat",
        file,
    ]
}

pub fn run() {
    for (count, ending, kind) in [
        (20, "", "keys"),
        (1000, "", "keys"),
        (20, "!", "passwords"),
        (1000, "!", "passwords"),
    ] {
        let repo = with_values(count, ending);
        repo.write("short", read_source("README.md"));
        let [filtered, plain] = race(
            300,
            [
                &|| timed(&repo, &mut repo.command(&arguments(&repo, "short")), b""),
                &|| timed(&repo, repo.program("/bin/cat").arg("short"), b""),
            ],
        );
        report(
            &format!("Added by the filter, {count} {kind}"),
            filtered - plain,
            "cat",
            plain,
        );
    }
    let repo = with_values(1000, "");
    let text = ["Cargo.lock", "README.md", "tests/cli/support.rs"]
        .map(read_source)
        .concat()
        + &repo.read(".env")[..470];
    for (file, megabytes) in [("tenth", MEGABYTES / 10), ("long", MEGABYTES)] {
        repo.write(file, text.repeat(megabytes * 1_000_000 / text.len()));
        let memory = peak_memory(&repo, &arguments(&repo, file), b"");
        println!("Filter of {megabytes} MB, 1000 values: {memory:.1} MB of memory");
    }
    let [filtered, piped] = race(
        5,
        [
            &|| {
                timed(
                    &repo,
                    repo.command(&arguments(&repo, "long"))
                        .stdout(Stdio::null()),
                    b"",
                )
            },
            &|| {
                timed(
                    &repo,
                    repo.program("sh")
                        .args(["-c", "cat long | cat > /dev/null"]),
                    b"",
                )
            },
        ],
    );
    let rate = MEGABYTES as f64 / filtered * 1e3;
    report(
        &format!("Filter of {MEGABYTES} MB, 1000 values: {rate:.0} MB/s"),
        filtered,
        "cat | cat",
        piped,
    );
}
