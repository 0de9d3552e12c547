//! `extends`, `off`, `mode`, `[let]`, the user's layer, and the halves of `write`.

use crate::support::*;

const USER: &str = "../home/.config/hookgate/policy.toml";

fn forbids(name: &str, tool: &str) -> String {
    format!("[rules.{name}]\ntool = '{tool}'\nreason = 'No {tool}.'\n")
}

fn write(repo: &Repo, path: &str) -> Output {
    repo.call(
        "Write",
        json!({"file_path": format!("/repo/{path}"), "content": "x"}),
    )
}

fn commit(repo: &Repo) {
    repo.sh(
        "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a",
    );
}

#[test]
fn an_entry_is_inherited_replaced_or_switched_off() {
    let own = "extends = '../shared/company.toml'\noff = 'two'\n";
    let repo = Repo::with(&(own.to_owned() + &forbids("three", "d")));
    let company = forbids("two", "b") + &forbids("three", "c");
    repo.write(
        "shared/company.toml",
        format!("\u{feff}version = 1\r\nextends = 'base.toml'\r\n{company}"),
    );
    repo.write(
        "shared/base.toml",
        format!("version = 1\n{}", forbids("one", "a")),
    );
    repo.call("a", json!({})).denies("No a. Rule: one");
    repo.call("b", json!({})).passes();
    repo.call("c", json!({})).passes();
    repo.call("d", json!({})).denies("No d. Rule: three");
    bash(&repo, "echo > shared/base.toml").denies_by("hookgate-files");
    repo.run(&["check", "--print"]).prints(
        "# /repo/shared/base.toml:2\n[rules.one]\ntool = 'a'\nreason = 'No a.'\n\n\
         # /repo/.claude/hookgate.toml:4\n[rules.three]\ntool = 'd'\nreason = 'No d.'\n\n",
    );
}

#[test]
fn what_cannot_be_extended_denies_every_call() {
    for (name, cause) in [
        (
            "hookgate:secret",
            "unknown pack `hookgate:secret`. Did you mean `hookgate:secrets`?",
        ),
        (
            "git",
            "there is no file `git`. Did you mean `hookgate:git`?",
        ),
        (
            "hookgate.toml",
            "these policies extend each other in a circle. Remove one of the entries from `extends`.",
        ),
        (
            "https://example.com/a.toml",
            "`extends` fetches nothing. Save that policy as a file, and name its path.",
        ),
        ("gone.toml", "this policy cannot be extended."),
    ] {
        let output = Repo::with(&format!("extends = '{name}'")).call("a", json!({}));
        let (problem, help) = cause
            .split_once(". ")
            .unwrap_or((cause.trim_end_matches('.'), ""));
        let words = format!("{problem} in `extends = '{name}'`. {help}");
        assert!(
            output.code == 2 && output.stderr.contains(&words),
            "{output:?}"
        );
    }
}

#[test]
fn a_misspelt_off_fails_the_check_and_switches_nothing_off() {
    let repo = Repo::with("extends = 'hookgate:secrets'\noff = 'secret'");
    let checked = repo.run(&["check"]);
    assert!(
        checked.code == 1
            && checked
                .stderr
                .starts_with("error: unknown inherited entry `secret`\n")
    );
    repo.call("Read", json!({"file_path": "/repo/.env"}))
        .denies_by("secrets");
    repo.call("Read", json!({"file_path": "/repo/a"})).passes();
}

#[test]
fn warn_mode_softens_only_paths_and_rules_on_calls() {
    let repo = Repo::with(&format!(
        "[gate]\nmode = 'warn'\n{}{}otherwise = 'approve'\n\
         [paths.frozen]\nmatch = '/frozen'\ndeny = 'write'\notherwise = 'ask'\nreason = 'Frozen.'\n\
         [limits.size]\ntool = 'c'\namount = 'input.n'\nmax = 1\nreason = 'Too much.'",
        forbids("one", "a"),
        forbids("two", "b"),
    ));
    repo.call("a", json!({})).tells_claude(
        "PreToolUse",
        "No a. (Only a warning for now. Once the policy is enforced, this is denied.) Rule: one",
    );
    assert_eq!(
        write(&repo, "frozen").json()["hookSpecificOutput"]["permissionDecision"],
        Value::Null
    );
    repo.call("b", json!({})).denies_by("two");
    repo.call("c", json!({"n": 2})).denies_by("size");
    bash(&repo, "rm .claude/hookgate.toml").denies_by("hookgate-files");
    let log = repo.run(&["log", "--json"]).json();
    let would_be = [0, 1, 2].map(|entry| log[entry]["would_be"].clone());
    assert_eq!(would_be, [json!("deny"), json!("ask"), Value::Null]);
}

#[test]
fn no_project_switches_off_replaces_or_softens_the_users_entries() {
    let repo = Repo::with(&format!(
        "off = 'one'\n[gate]\nmode = 'warn'\n{}",
        forbids("two", "c")
    ));
    repo.write(
        USER,
        format!(
            "version = 1\n{}{}",
            forbids("one", "a"),
            forbids("two", "b")
        ),
    );
    repo.call("a", json!({})).denies("No a. Rule: one");
    repo.call("b", json!({})).denies("No b. Rule: user:two");
    assert_eq!(repo.call("c", json!({})).code, 0);
    bash(&repo, "rm ~/.config/hookgate/policy.toml").denies_by("hookgate-files");
    repo.set_policy("");
    let listing = repo.run(&["check", "--print"]).stdout;
    assert!(
        listing.starts_with(
            "# /home/.config/hookgate/policy.toml:2 (the user's policy)\n[rules.one]\n"
        )
    );
}

#[test]
fn each_layer_has_its_own_facts_names_and_sums() {
    let layer = |earner: &str, most: u8| {
        format!(
            "version = 1\n[let]\nmost = '{most}'\n[facts.ready]\ntool = '{earner}'\n\
             [rules.{earner}-first]\ntool = 'pay'\nneeds = 'ready'\nreason = 'Call {earner}.'\n\
             [limits.calls]\ntool = 'pay'\nmax = 'most'\nwithin = 'session'\nreason = 'At most {{max}}.'"
        )
    };
    let repo = Repo::with(&layer("a", 9));
    repo.write(USER, layer("b", 2));
    repo.complete("s/a", json!({}), json!({}));
    repo.call("pay", json!({})).denies_by("b-first");
    repo.complete("s/b", json!({}), json!({}));
    repo.call("pay", json!({})).passes();
    repo.call("pay", json!({})).passes();
    repo.call("pay", json!({}))
        .denies("At most 2. Rule: user:calls");
}

#[test]
fn a_let_is_evaluated_only_where_it_is_used() {
    let repo = Repo::with(
        "[let]\nrefund = \"tool == 'create' ? input : input.parameters\"\ncents = 'refund.amount'\n\
         [limits.size]\ntool = ['create', 'execute']\namount = 'cents'\nmax = 5\nreason = '{cents} is too much.'",
    );
    repo.call("other", json!({})).passes();
    repo.call("create", json!({"amount": 5})).passes();
    repo.call("execute", json!({"parameters": {"amount": 6}}))
        .denies("6 is too much. Rule: size");
    let circle = Repo::with("[let]\na = 'b'\nb = 'a'\n[rules.r]\nwhen = 'a'\nreason = 'No.'");
    assert_eq!(circle.run(&["check"]).code, 1);
    assert_eq!(circle.call("x", json!({})).code, 2);
}

#[test]
fn create_and_change_are_the_halves_of_write() {
    let repo = Repo::with(
        "[paths.full]\nmatch = '/full/'\ndeny = 'create'\nreason = 'Full.'\n\
         [paths.kept]\nmatch = '/kept/'\ndeny = 'change'\nreason = 'Kept.'",
    );
    repo.write("full/old", "");
    repo.write("kept/old", "");
    write(&repo, "full/new").denies("This would create full/new. Full. Rule: full");
    write(&repo, "kept/old").denies("This would change kept/old. Kept. Rule: kept");
    for command in [
        "echo > full/old",
        "rm full/old",
        "rm -f full/new",
        "echo > kept/new",
        "cp full/old kept/new",
    ] {
        bash(&repo, command).passes();
    }
    for (command, rule) in [
        ("cp kept/old full/new", "full"),
        ("mv full/old full/new", "full"),
        ("mv kept/old kept/new", "kept"),
        ("rm -r kept", "kept"),
        ("cp full/old kept", "kept"),
    ] {
        bash(&repo, command).denies_by(rule);
    }
}

#[test]
fn only_asks_git_about_each_file() {
    let repo = Repo::with(
        "[paths.old]\nmatch = '/a/'\ndeny = 'write'\nonly = 'committed'\nreason = 'Old.'\n\
         [paths.loose]\nmatch = ['/b/', '~/c']\ndeny = 'write'\nonly = 'untracked'\nreason = 'Loose.'",
    );
    repo.sh("mkdir a b && touch a/committed b/committed");
    write(&repo, "a/committed").passes();
    write(&repo, "b/committed").denies_by("loose");
    commit(&repo);
    repo.sh("touch a/staged b/staged b/loose && git add a b/staged");
    write(&repo, "a/committed").denies_by("old");
    write(&repo, "b/loose").denies_by("loose");
    bash(&repo, "touch ~/c").denies_by("loose");
    for path in ["a/staged", "a/new", "b/committed", "b/staged"] {
        write(&repo, path).passes();
    }
}
