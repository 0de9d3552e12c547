//! The linters and type checkers that a project already has, as entries for its policy.

use std::path::Path;

use hookgate_core::text;

const PYTHON: &[&str] = &["*.py", "*.pyi"];
const SCRIPTS: &[&str] = &[
    "*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts",
];

pub struct Known {
    pub name: &'static str,
    /// Files in the root that show it, each with text that it must hold. `*` ends a prefix.
    signs: &'static [(&'static str, &'static str)],
    patterns: &'static [&'static str],
    command: &'static [&'static str],
}

const KNOWN: &[Known] = &[
    Known {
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
    Known {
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
    Known {
        name: "pyright",
        signs: &[
            ("pyrightconfig.json", ""),
            ("pyproject.toml", "[tool.pyright"),
        ],
        patterns: PYTHON,
        command: &["pyright", "{files}"],
    },
    Known {
        name: "eslint",
        signs: &[
            ("eslint.config.*", ""),
            (".eslintrc*", ""),
            ("package.json", "\"eslintConfig\""),
        ],
        patterns: SCRIPTS,
        command: &["eslint", "{files}"],
    },
    Known {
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
    Known {
        name: "tsc",
        signs: &[("tsconfig.json", "")],
        patterns: &["*.ts", "*.tsx", "*.mts", "*.cts"],
        command: &["tsc", "--noEmit"],
    },
    Known {
        name: "clippy",
        signs: &[("Cargo.toml", "")],
        patterns: &["*.rs"],
        command: &["cargo", "clippy", "--workspace", "--all-targets", "--quiet"],
    },
    Known {
        name: "go-vet",
        signs: &[("go.mod", "")],
        patterns: &["*.go"],
        command: &["go", "vet", "./..."],
    },
];

/// Those that this text of the policy has no entry for.
pub fn suggest(root: &Path, policy: &str) -> Vec<&'static Known> {
    let files =
        Vec::from_iter(hookgate_host::store::entries(root).filter(|entry| entry.path().is_file()));
    let is_shown = |(pattern, words): &(&str, &str)| {
        let mut named = files
            .iter()
            .filter(|file| text::wildcard(pattern, &file.file_name().to_string_lossy()));
        named.any(|file| {
            text::decode(&std::fs::read(file.path()).unwrap_or_default()).contains(words)
        })
    };
    let policy: toml::Table = text::without_bom(policy).parse().unwrap_or_default();
    let own = policy.get("checks").and_then(toml::Value::as_table);
    let is_written = |known: &Known| {
        let program = known.command[usize::from(matches!(known.name, "clippy" | "go-vet"))];
        own.into_iter()
            .flatten()
            .any(|(name, check)| name == known.name || check.to_string().contains(program))
    };
    KNOWN
        .iter()
        .filter(|known| known.signs.iter().any(is_shown) && !is_written(known))
        .collect()
}

/// The policy with an entry for each, in its own line ends.
pub fn add(policy: &str, root: &Path) -> String {
    let entry = |known: &Known| {
        let mut command = known.command.to_vec();
        // A config that only refers to others has no file of its own to check.
        let config = std::fs::read_to_string(root.join("tsconfig.json")).unwrap_or_default();
        if known.name == "tsc"
            && config.contains("\"references\"")
            && config.replace(' ', "").contains("\"files\":[]")
        {
            command.insert(1, "--build");
        }
        format!(
            "\n[checks.{}]\nmatch = {:?}\ncommand = {command:?}\n",
            known.name, known.patterns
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
