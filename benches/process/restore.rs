use super::sessions::git_status;
use super::*;

/// Under the default policy: so many tracked files, 20 to a folder, as many ignored ones, and a few uncommitted.
fn tree(files: usize) -> Repo {
    let repo = Repo::template("coding").on_sqlite();
    for file in 0..files {
        let name = format!("{}/{}/{file}.js", file / 1000, file / 20);
        repo.write(&format!("src/{name}"), format!("{file}\n"));
        repo.write(&format!("data/{name}"), "");
    }
    repo.write(".gitignore", "/data/\n.env\n");
    repo.write(".env", "API_KEY=q8Zr41VxTn7KpW3mYc92LbHd\n");
    (0..200)
        .for_each(|file| repo.write(&format!("db/migrations/{file:04}_step.sql"), "SELECT 1;\n"));
    repo.sh("git init -q; sleep 1; git add .; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a");
    repo.sh("for file in $(seq 0 9); do echo more >> src/0/0/$file.js; echo new > src/new-$file.js; done");
    repo
}

pub fn run() {
    for files in [10_000, 100_000] {
        let repo = tree(files);
        let start = event("SessionStart", json!({"source": "startup"}));
        let mut gate = repo.command(&["hook"]);
        let first = timed(
            &repo,
            gate.env("CLAUDE_ENV_FILE", repo.base.join("env.sh")),
            &repo.wire(&start),
        );
        let command = |text: &str| before("Bash", json!({"command": text}));
        let make = || {
            let call = command("make");
            hook(&repo, &call) + hook(&repo, &success(&call, json!({"stdout": ""})))
        };
        let commit = || {
            let call = command("git add -A && git commit -m a");
            let time = hook(&repo, &call);
            hook(&repo, &failure(&call, "Exit code 1"));
            time
        };
        let [yardstick, prompt, stop, make, commit] = race(
            21,
            [
                &|| git_status(&repo),
                &|| {
                    hook(
                        &repo,
                        &event("UserPromptSubmit", json!({"prompt": "Go on."})),
                    )
                },
                &|| hook(&repo, &event("Stop", json!({}))),
                &make,
                &commit,
            ],
        );
        for (name, time) in [
            ("The first session's start", first),
            ("All hooks of a prompt", prompt),
            ("All hooks of Stop", stop),
            ("All hooks of make", make),
            ("The gate on git add -A && git commit", commit),
        ] {
            report(
                &format!("{name}, {files} files"),
                time,
                "git status",
                yardstick,
            );
        }
    }
}
