//! The linters and type checkers that a project already has, as entries for its policy.

use std::path::Path;

use hookgate_core::text;
use hookgate_host::{read_text, store};

const PYTHON: &[&str] = &["*.py", "*.pyi"];
const SCRIPTS: &[&str] = &[
    "*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts",
];

pub struct Linter {
    pub name: &'static str,
    /// Files in the root that show that the project uses it, each with text that it must hold. `*` ends a prefix.
    signs: &'static [(&'static str, &'static str)],
    patterns: &'static [&'static str],
    command: &'static [&'static str],
}

const LINTERS: &[Linter] = &[
    Linter {
        name: "ruff",
        signs: &[
            ("ruff.toml", ""),
            (".ruff.toml", ""),
            ("pyproject.toml", "[tool.ruff"),
            (".pre-commit-config.yaml", "id: ruff-check"),
        ],
        patterns: PYTHON,
        command: &["ruff", "check", "{files}"],
    },
    Linter {
        name: "mypy",
        signs: &[
            ("mypy.ini", ""),
            (".mypy.ini", ""),
            ("pyproject.toml", "[tool.mypy"),
            ("setup.cfg", "[mypy"),
        ],
        patterns: PYTHON,
        command: &["mypy", "{files}"],
    },
    Linter {
        name: "pyright",
        signs: &[
            ("pyrightconfig.json", ""),
            ("pyproject.toml", "[tool.pyright"),
        ],
        patterns: PYTHON,
        command: &["pyright", "{files}"],
    },
    Linter {
        name: "eslint",
        signs: &[
            ("eslint.config.*", ""),
            (".eslintrc*", ""),
            ("package.json", "\"eslintConfig\""),
        ],
        patterns: SCRIPTS,
        command: &["eslint", "{files}"],
    },
    Linter {
        name: "biome",
        signs: &[("biome.json*", "")],
        patterns: SCRIPTS,
        command: &[
            "biome",
            "lint",
            "--max-diagnostics=none",
            "--no-errors-on-unmatched",
            "{files}",
        ],
    },
    Linter {
        name: "tsc",
        signs: &[("tsconfig.json", "")],
        patterns: &["*.ts", "*.tsx", "*.mts", "*.cts"],
        command: &["tsc", "--noEmit"],
    },
    Linter {
        name: "clippy",
        signs: &[("Cargo.toml", "")],
        patterns: &["*.rs"],
        command: &["cargo", "clippy", "--workspace", "--all-targets", "--quiet"],
    },
    Linter {
        name: "go-vet",
        signs: &[("go.mod", "")],
        patterns: &["*.go"],
        command: &["go", "vet", "./..."],
    },
];

/// The project's linters for which this text of the policy has no entry.
pub fn suggest(root: &Path, policy: &str) -> Vec<&'static Linter> {
    let files = Vec::from_iter(store::entries(root).filter(|entry| entry.path().is_file()));
    let is_shown = |(pattern, sign): &(&str, &str)| {
        let mut named = files
            .iter()
            .filter(|file| text::wildcard(pattern, &file.file_name().to_string_lossy()));
        named.any(|file| read_text(&file.path()).unwrap_or_default().contains(sign))
    };
    let policy: toml::Table = policy.parse().unwrap_or_default();
    let own = policy.get("checks").and_then(toml::Value::as_table);
    let is_written = |linter: &Linter| {
        let program = linter.command[usize::from(matches!(linter.name, "clippy" | "go-vet"))];
        own.into_iter()
            .flatten()
            .any(|(name, check)| name == linter.name || check.to_string().contains(program))
    };
    LINTERS
        .iter()
        .filter(|linter| linter.signs.iter().any(is_shown) && !is_written(linter))
        .collect()
}

/// The policy with an entry for each suggested linter, written in the policy's own line ends.
pub fn add(policy: &str, root: &Path) -> String {
    let entry = |linter: &Linter| {
        let mut command = linter.command.to_vec();
        // A config that only refers to others has no file of its own to check.
        let config = read_text(&root.join("tsconfig.json")).unwrap_or_default();
        if linter.name == "tsc"
            && config.contains("\"references\"")
            && config.replace(' ', "").contains("\"files\":[]")
        {
            command.insert(1, "--build");
        }
        format!(
            "\n[checks.{}]\nmatch = {:?}\ncommand = {command:?}\n",
            linter.name, linter.patterns
        )
    };
    let mut entries: String = suggest(root, policy).into_iter().map(entry).collect();
    if !entries.is_empty() && !policy.ends_with('\n') {
        entries.insert(0, '\n');
    }
    policy.to_owned()
        + &if policy.contains("\r\n") {
            entries.replace('\n', "\r\n")
        } else {
            entries
        }
}
