//! Nothing that hookgate remembers gives a stale verdict: each change counts from the next event.

use std::time::Duration;

use crate::support::*;

const KEY: &str = concat!("q7Zp2LmX9vKd", "4TbR8sWn3HyC");
const OTHER_KEY: &str = concat!("Vb6Ne1TqZ8Ls", "0GyK5xMc7RdW");
const POLICY: &str = "extends = 'hookgate:default'\n";

fn repo() -> Repo {
    let repo = Repo::with(POLICY);
    repo.write(".gitignore", ".env*\n!.env.example\n");
    repo.write(".env", format!("API_KEY={KEY}\n"));
    repo.write("src/app.js", "start()\n");
    repo.sh("git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a");
    repo
}

/// Has hookgate remember all that it can. It relies on no file until the file system's clock has ticked.
fn remember(repo: &Repo) {
    std::thread::sleep(Duration::from_millis(50));
    repo.start();
    write(repo, "plain words").passes();
    bash(repo, "ls src").passes();
}

fn write(repo: &Repo, content: &str) -> Output {
    repo.call(
        "Write",
        json!({"file_path": "/repo/src/new.js", "content": content}),
    )
}

fn read(repo: &Repo, file: &str) -> Output {
    repo.call("Read", json!({"file_path": format!("/repo/{file}")}))
}

#[test]
fn a_changed_policy_counts() {
    let repo = repo();
    let rule = |glob| {
        format!("{POLICY}[paths.frozen]\nmatch = ['{glob}']\ndeny = ['read']\nreason = 'Frozen.'\n")
    };
    repo.set_policy(&rule("src/*.ts"));
    remember(&repo);
    read(&repo, "src/app.js").passes();
    // The new policy is as long as the old one.
    repo.set_policy(&rule("src/*.js"));
    read(&repo, "src/app.js").denies_by("frozen");
    bash(&repo, "grep -r start src").denies_by("frozen");
    repo.set_policy(&rule("src/*.ts"));
    read(&repo, "src/app.js").passes();
}

#[test]
fn a_changed_link_counts() {
    let repo = repo();
    repo.sh("ln -s src/app.js current; ln -s src folder");
    remember(&repo);
    read(&repo, "current").passes();
    bash(&repo, "cat folder/hookgate.toml > folder/copy").passes();
    repo.sh("ln -sf .env current; rm folder; ln -s .claude folder");
    read(&repo, "current").denies_by("secrets");
    bash(&repo, "echo > folder/hookgate.toml").denies_by("hookgate-files");
}

#[test]
fn a_changed_or_new_secret_counts() {
    for file in [".env", ".env.local", "src/.env"] {
        let repo = repo();
        remember(&repo);
        write(&repo, OTHER_KEY).passes();
        // The user's key is not the one that Claude has just typed.
        let key = String::from_iter(OTHER_KEY.chars().rev());
        repo.write(file, format!("API_KEY={key}\n"));
        write(&repo, &key).denies_by("hookgate-secrets");
    }
}

#[test]
fn a_value_is_secret_once_the_example_no_longer_shows_it() {
    let repo = repo();
    repo.write(".env.example", format!("API_KEY={KEY}\n"));
    remember(&repo);
    read(&repo, ".env.example").passes();
    repo.write(".env.example", "API_KEY=\n");
    write(&repo, KEY).denies_by("hookgate-secrets");
}

#[test]
fn a_call_is_judged_after_it_ran_if_the_policy_has_changed_meanwhile() {
    let repo = repo();
    remember(&repo);
    let call = bash_event("make check");
    repo.gate(&call).passes();
    repo.set_policy(&format!(
        "{POLICY}[facts.checked]\ncommand = 'make check'\n\
         [rules.ship]\ncommand = 'make ship'\nneeds = ['checked']\nreason = 'Check first.'\n"
    ));
    bash(&repo, "make ship").denies_by("ship");
    repo.gate(&success(&call, json!({"stdout": ""})));
    bash(&repo, "make ship").passes();
}
