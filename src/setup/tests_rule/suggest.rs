//! The command that most likely runs a project's tests.

use std::path::Path;

use hookgate_host::read_text;
use serde_json::Value;

/// Returns `None` unless the project's files point to one command.
pub fn suggest(root: &Path) -> Option<String> {
    let folder = Folder(root);
    let found = [folder.rust(), folder.go(), folder.python(), folder.java()];
    let mut found = found.into_iter().flatten();
    match (found.next(), found.next()) {
        (Some(only), None) => Some(only),
        (Some(_), Some(_)) => None,
        // Beside another language, a package.json is mostly for the front end or for tools.
        (None, _) if folder.has_any(&["pyproject.toml", "setup.py"]) => folder.make(),
        (None, _) => folder.javascript().or_else(|| folder.make()),
    }
}

struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn has(&self, file: &str) -> bool {
        self.0.join(file).is_file()
    }

    fn has_any(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.has(file))
    }

    fn text(&self, file: &str) -> String {
        let text = self.has(file).then(|| read_text(&self.0.join(file)).ok());
        text.flatten().unwrap_or_default()
    }

    fn has_line(&self, file: &str, start: &str) -> bool {
        self.text(file).lines().any(|line| line.starts_with(start))
    }

    fn rust(&self) -> Option<String> {
        // Without the flag, a workspace that is also a package tests only that package.
        let is_both =
            self.has_line("Cargo.toml", "[workspace") && self.has_line("Cargo.toml", "[package");
        let command = if is_both {
            "cargo test --workspace"
        } else {
            "cargo test"
        };
        self.has("Cargo.toml").then(|| command.into())
    }

    fn go(&self) -> Option<String> {
        self.has("go.mod").then(|| "go test ./...".into())
    }

    fn python(&self) -> Option<String> {
        let settings = [
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let is_configured = self.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"]);
        let command = if self.has("tests/runtests.py") {
            "python tests/runtests.py"
        } else if is_configured
            || settings
                .iter()
                .any(|file| self.text(file).contains("pytest"))
        {
            "pytest"
        } else if self.has("manage.py") {
            "python manage.py test"
        } else {
            return None;
        };
        let runner = match () {
            () if self.has("uv.lock") => "uv run ",
            () if self.has("poetry.lock") => "poetry run ",
            () => "",
        };
        Some(format!("{runner}{command}"))
    }

    fn java(&self) -> Option<String> {
        let commands = [
            ("gradlew", "./gradlew test"),
            ("mvnw", "./mvnw test"),
            ("pom.xml", "mvn test"),
        ];
        commands
            .iter()
            .find(|(file, _)| self.has(file))
            .map(|(_, command)| (*command).into())
    }

    fn javascript(&self) -> Option<String> {
        let package: Value = serde_json::from_str(&self.text("package.json")).ok()?;
        // `npm init` writes a script that only fails.
        package["scripts"]["test"]
            .as_str()
            .filter(|script| !script.contains("no test specified"))?;
        let manager = package["packageManager"].as_str().unwrap_or("");
        let command = match () {
            () if manager.starts_with("pnpm")
                || self.has_any(&["pnpm-lock.yaml", "pnpm-workspace.yaml"]) =>
            {
                "pnpm test"
            }
            () if manager.starts_with("yarn") || self.has("yarn.lock") => "yarn test",
            () if self.has_any(&["bun.lock", "bun.lockb"]) => "bun run test",
            () => "npm test",
        };
        Some(command.into())
    }

    fn make(&self) -> Option<String> {
        self.has_line("Makefile", "test:")
            .then(|| "make test".into())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn it_is_right_or_says_nothing() {
        let script = ("package.json", r#"{"scripts": {"test": "x"}}"#);
        let cases: [(&[(&str, &str)], &str); 8] = [
            (
                &[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")],
                "uv run pytest",
            ),
            (
                &[script, ("tests/runtests.py", "")],
                "python tests/runtests.py",
            ),
            (&[script, ("manage.py", "")], "python manage.py test"),
            (&[script, ("pnpm-lock.yaml", "")], "pnpm test"),
            (&[("package.json", "{}"), ("pnpm-lock.yaml", "")], ""),
            (&[("go.mod", "")], "go test ./..."),
            (
                &[("Cargo.toml", "[package]\r\n[workspace]")],
                "cargo test --workspace",
            ),
            (&[("Cargo.toml", ""), ("pytest.ini", "")], ""),
        ];
        for (files, expected) in cases {
            let root = tempfile::tempdir().unwrap();
            fs::create_dir(root.path().join("tests")).unwrap();
            for (name, text) in files {
                fs::write(root.path().join(name), text).unwrap();
            }
            assert_eq!(suggest(root.path()).unwrap_or_default(), expected);
        }
    }
}
