//! What is known of each language's test commands.

use hookgate_core::text::among;

pub struct Kind {
    programs: &'static str,
    /// The endings of the files that the tests depend on.
    pub watched: &'static str,
    /// Patterns for the options that leave no test out.
    pub harmless: &'static [&'static str],
    /// The variable that adds options unseen.
    pub variable: &'static str,
}

/// Harmless to any program, and not required even where the team's command has them.
pub const COSMETIC: &str =
    "-v|-vv|-vvv|-q|-qq|-x|--verbose|--quiet|--silent|--|--colou?r(=\\w+)?|--no-color";

const KINDS: &[Kind] = &[
    Kind {
        programs: "cargo",
        watched: ".rs Cargo.toml",
        harmless: &[
            "--(workspace|all|all-features|all-targets|release|locked|offline|frozen|no-fail-fast)",
            r"--(no-?capture|show-output|include-ignored)|(-j|--jobs|--test-threads)[= ]?\d+|--features[= ]\S+",
        ],
        variable: "",
    },
    Kind {
        programs: "go",
        watched: ".go go.mod",
        harmless: &[
            r"\./\.\.\.|--?(race|cover|json|failfast)|--?(count|p|parallel)[= ][1-9]\d*",
            r"--?(timeout|shuffle|coverprofile|covermode|coverpkg)[= ]\S+",
        ],
        variable: "GOFLAGS",
    },
    Kind {
        programs: "pytest python tox nox coverage manage.py runtests.py",
        watched: ".py pyproject.toml",
        harmless: &[
            r"-[vqxsl]+|-r\w+|--(exitfirst|ff|no-header|no-cov|cov|disable-warnings|failfast|keepdb|noinput|parallel)",
            r"(-n|--parallel)[= ]?(\d+|auto)|--(tb|maxfail|durations|timeout|verbosity|cov|cov-report|junitxml)[= ]\S+",
            r"-v [0-3]|-p no:cacheprovider",
        ],
        variable: "PYTEST_ADDOPTS",
    },
    Kind {
        programs: "npm pnpm yarn bun node jest vitest mocha turbo nx",
        watched: ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte package.json",
        harmless: &[
            r"run|-s|-r|--(recursive|run|ci|coverage|bail|runInBand|no-cache|no-watch|watch(All)?=false)",
            r"--(reporters?|maxWorkers)[= ]\S+",
        ],
        variable: "",
    },
    Kind {
        programs: "gradle gradlew mvn mvnw",
        watched: ".java .kt .kts .gradle pom.xml",
        harmless: &[
            "clean|-B|--(batch-mode|offline|info|stacktrace|continue|no-daemon|console=plain)",
        ],
        variable: "",
    },
];

/// For `make test` or a script, which may test anything.
const UNKNOWN: Kind = Kind {
    programs: "",
    watched: ".rs .go .py .js .jsx .mjs .cjs .ts .tsx .vue .svelte .java .kt .scala .rb .php .cs .swift .dart .ex .exs \
              .c .h .cc .cpp .hpp .sh .sql Makefile Cargo.toml go.mod pyproject.toml package.json",
    harmless: &[r"-j ?\d+"],
    variable: "",
};

pub fn of(program: &str) -> &'static Kind {
    KINDS
        .iter()
        .find(|kind| among(kind.programs, program))
        .unwrap_or(&UNKNOWN)
}
