//! Tests before a commit, for the test command that a project turns out to have.

use std::fs;
use std::path::Path;

/// A file, text that it must hold, the commands that then run the tests, and the files that those depend on.
const TEST_COMMANDS: &[(&str, &str, &[&str], &[&str])] = &[
    (
        "Cargo.toml",
        "",
        &["cargo test", "cargo nextest run"],
        &["*.rs", "Cargo.toml"],
    ),
    (
        "pnpm-lock.yaml",
        "",
        &["pnpm test", "pnpm run test"],
        JAVASCRIPT,
    ),
    ("yarn.lock", "", &["yarn test", "yarn run test"], JAVASCRIPT),
    ("bun.lock", "", &["bun run test", "bun test"], JAVASCRIPT),
    (
        "package.json",
        "",
        &["npm test", "npm run test", "npm t"],
        JAVASCRIPT,
    ),
    ("go.mod", "", &["go test"], &["*.go", "go.mod"]),
    ("pytest.ini", "", &["pytest"], PYTHON),
    ("conftest.py", "", &["pytest"], PYTHON),
    ("tests/conftest.py", "", &["pytest"], PYTHON),
    ("pyproject.toml", "pytest", &["pytest"], PYTHON),
    ("setup.cfg", "pytest", &["pytest"], PYTHON),
    ("requirements.txt", "pytest", &["pytest"], PYTHON),
    ("requirements-dev.txt", "pytest", &["pytest"], PYTHON),
    ("gradlew", "", &["./gradlew test", "./gradlew check"], JAVA),
    (
        "pom.xml",
        "",
        &["mvn test", "mvn verify", "./mvnw test"],
        JAVA,
    ),
    (
        "Makefile",
        "\ntest:",
        &["make test"],
        &["*", "!*.md", "!/docs/", "!/.claude/"],
    ),
];
const JAVASCRIPT: &[&str] = &[
    "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}",
    "package.json",
];
const PYTHON: &[&str] = &["*.py", "pyproject.toml"];
const JAVA: &[&str] = &["*.{java,kt,kts,gradle}", "pom.xml"];

const CASE: &str = r#"
[[case]]
name = "a commit needs tests"
steps = [
  { command = "git commit -m x", expect = "deny", rule = "test-before-commit" },
  { command = "npm test" },
  { command = "git commit -m x" },
]
"#;

/// The command that most likely runs the project's tests.
pub fn suggest(root: &Path) -> Option<String> {
    let read = |name: &str| {
        fs::read(root.join(name))
            .ok()
            .map(|bytes| format!("\n{}", String::from_utf8_lossy(&bytes)))
    };
    let package = read("package.json").and_then(|text| {
        serde_json::from_str::<serde_json::Value>(&text.replace('\u{feff}', "")).ok()
    });
    // `npm init` writes a test script that only fails.
    let has_script = package.is_some_and(|package| {
        package["scripts"]["test"]
            .as_str()
            .is_some_and(|test| !test.contains("no test specified"))
    });
    let mut candidates = TEST_COMMANDS
        .iter()
        .filter(|(.., watched)| *watched != JAVASCRIPT || has_script);
    let found = candidates
        .find(|(file, text, ..)| read(file).is_some_and(|content| content.contains(text)));
    found.map(|(_, _, commands, _)| commands[0].to_owned())
}

/// The policy with the rule for this command, and the cases with one for it.
pub fn add(
    policy: &str,
    cases: &str,
    command: &str,
    _root: &Path,
) -> anyhow::Result<(String, String)> {
    let rule = format!(
        "\n[facts.tests_passed]\ncommand = {command:?}\n\n[rules.test-before-commit]\ncommand = \"git commit\"\nneeds = [\"tests_passed\"]\nreason = \"Run the tests.\"\n"
    );
    Ok((
        format!("{policy}{rule}"),
        format!("{cases}{}", CASE.replace("npm test", command)),
    ))
}
