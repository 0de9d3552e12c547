//! What is known of each language's test commands.

/// A family of programs that run tests in the same way.
pub struct Runner {
    programs: &'static [&'static str],
    /// The endings of the files that the tests depend on.
    pub watched: &'static [&'static str],
    /// Patterns for the options that leave no test out.
    pub harmless: &'static [&'static str],
    /// The environment variable that adds options which the command line does not show.
    pub variable: &'static str,
}

/// These options are harmless to any program, and are not required even where the team's command has them.
pub const COSMETIC: &str =
    "-v|-vv|-vvv|-q|-qq|-x|--verbose|--quiet|--silent|--|--colou?r(=\\w+)?|--no-color";

const RUNNERS: &[Runner] = &[
    Runner {
        programs: &["cargo"],
        watched: &[".rs", "Cargo.toml"],
        harmless: &[
            "--(workspace|all|all-features|all-targets|release|locked|offline|frozen|no-fail-fast)",
            r"--(no-?capture|show-output|include-ignored)|(-j|--jobs|--test-threads)[= ]?\d+|--features[= ]\S+",
        ],
        variable: "",
    },
    Runner {
        programs: &["go"],
        watched: &[".go", "go.mod"],
        harmless: &[
            r"\./\.\.\.|--?(race|cover|json|failfast)|--?(count|p|parallel)[= ][1-9]\d*",
            r"--?(timeout|shuffle|coverprofile|covermode|coverpkg)[= ]\S+",
        ],
        variable: "GOFLAGS",
    },
    Runner {
        programs: &[
            "pytest",
            "python",
            "tox",
            "nox",
            "coverage",
            "manage.py",
            "runtests.py",
        ],
        watched: &[".py", "pyproject.toml"],
        harmless: &[
            r"-[vqxsl]+|-r\w+|--(exitfirst|ff|no-header|no-cov|cov|disable-warnings|failfast|keepdb|noinput|parallel)",
            r"(-n|--parallel)[= ]?(\d+|auto)|--(tb|maxfail|durations|timeout|verbosity|cov|cov-report|junitxml)[= ]\S+",
            r"-v [0-3]|-p no:cacheprovider",
        ],
        variable: "PYTEST_ADDOPTS",
    },
    Runner {
        programs: &[
            "npm", "pnpm", "yarn", "bun", "node", "jest", "vitest", "mocha", "turbo", "nx",
        ],
        watched: &[
            ".js",
            ".jsx",
            ".mjs",
            ".cjs",
            ".ts",
            ".tsx",
            ".mts",
            ".cts",
            ".vue",
            ".svelte",
            "package.json",
        ],
        harmless: &[
            r"run|-s|-r|--(recursive|run|ci|coverage|bail|runInBand|no-cache|no-watch|watch(All)?=false)",
            r"--(reporters?|maxWorkers)[= ]\S+",
        ],
        variable: "",
    },
    Runner {
        programs: &["gradle", "gradlew", "mvn", "mvnw"],
        watched: &[".java", ".kt", ".kts", ".gradle", "pom.xml"],
        harmless: &[
            "clean|-B|--(batch-mode|offline|info|stacktrace|continue|no-daemon|console=plain)",
        ],
        variable: "",
    },
];

/// This stands for `make test` or a script, which may test anything.
#[rustfmt::skip]
const UNKNOWN: Runner = Runner {
    programs: &[],
    watched: &[
        ".rs", ".go", ".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte",
        ".java", ".kt", ".scala", ".rb", ".php", ".cs", ".swift", ".dart", ".ex", ".exs", ".c",
        ".h", ".cc", ".cpp", ".hpp", ".sh", ".sql", "Makefile", "Cargo.toml", "go.mod",
        "pyproject.toml", "package.json",
    ],
    harmless: &[r"-j ?\d+"],
    variable: "",
};

pub fn of(program: &str) -> &'static Runner {
    RUNNERS
        .iter()
        .find(|runner| runner.programs.contains(&program))
        .unwrap_or(&UNKNOWN)
}
