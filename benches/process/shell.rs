use super::*;

pub fn run() {
    let repo = Repo::suite("shell");
    repo.set_policy(&read_source("settings-templates/coding/hookgate.toml"));
    let bash = |command: &str| before("Bash", json!({"command": command}));
    for command in [
        "npm test 2>&1 | tail -20",
        "cd src && sed -i 's/key/token/' app.js",
        "git diff",
    ] {
        let [yardstick, time] = race(
            501,
            [&|| cat(&repo, &bash(command)), &|| {
                hook(&repo, &bash(command))
            }],
        );
        report(&format!("Bash: {command}"), time, "cat", yardstick);
    }

    let heredoc = |lines| {
        bash(&format!(
            "cat > a.txt <<EOF\n{}EOF",
            "some $words (and) 'quotes'\n".repeat(lines)
        ))
    };
    let (small, large) = (heredoc(3_800), heredoc(38_000));
    let [small, large] = race(21, [&|| hook(&repo, &small), &|| hook(&repo, &large)]);
    report("Bash: a 1 MB heredoc", large, "a tenth of it", small);

    let script = |lines| {
        bash(&format!(
            "bash <<'E'\n{}E",
            "echo a > b.txt\n".repeat(lines)
        ))
    };
    let (small, large) = (script(500), script(5_000));
    let [small, large] = race(21, [&|| hook(&repo, &small), &|| hook(&repo, &large)]);
    report(
        "Bash: a script of 5,000 lines",
        large,
        "a tenth of it",
        small,
    );

    let tree = Repo::template("coding");
    tree.write("README.md", "Run the migrations first.\n");
    (0..100_000).for_each(|file| {
        tree.write(
            &format!("src/{}/{}/{file}.js", file % 40, file % 50),
            "const port = 3000;\n",
        )
    });
    let grep = || {
        timed(
            &tree,
            tree.program("grep").args(["-r", "migrations", "."]),
            b"",
        )
    };
    let [yardstick, time] = race(7, [&grep, &|| hook(&tree, &bash("grep -r migrations ."))]);
    report(
        "Bash: grep -r over 100,000 files",
        time,
        "that grep",
        yardstick,
    );
}
