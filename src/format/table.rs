//! The formatters that hookgate knows. Each reads the file on stdin and prints the result, so one that fails
//! cannot damage it, and none touches another file.

pub struct Formatter {
    pub name: &'static str,
    /// It is given only files of these types, since some formatters would format anything.
    pub extensions: &'static [&'static str],
    /// Only some versions or plugins handle these types. Any other formatter comes first, and a failure is not
    /// reported.
    pub unusual_extensions: &'static [&'static str],
    /// Files that show that a project uses it. `*` ends a prefix, and `file:text` looks for text in the file,
    /// and `file:=name` for a Python dependency or a pre-commit hook.
    pub configs: &'static [&'static str],
    /// Weaker evidence, written like `configs`. It counts only when no formatter for the file has a config.
    pub hints: &'static [&'static str],
    /// Where a project keeps its own copy, from any folder above the file. `*` and `..` work, and links are followed.
    pub homes: &'static [&'static str],
    /// The names to look for on PATH, if the project has no copy.
    pub on_path: &'static [&'static str],
    /// `{file}` is the file's absolute path. `{edition}` and `{excludes}` come from the project's settings.
    pub arguments: &'static [&'static str],
    /// Files in gitignore syntax that hookgate applies itself, from every folder above the file.
    pub ignore_files: &'static [&'static str],
    /// The key in its TOML config that lists globs to leave alone, where it does not apply those on stdin.
    pub ignore_key: Option<&'static str>,
    /// The words with which the formatter fails when a file is merely not for it.
    pub declines: Option<&'static str>,
}

const PLAIN: Formatter = Formatter {
    name: "",
    extensions: &[],
    unusual_extensions: &[],
    configs: &[],
    hints: &[],
    homes: &[],
    on_path: &[],
    arguments: &[],
    ignore_files: &[],
    ignore_key: None,
    declines: None,
};

/// Where two formatters have a config in the same folder, the first wins.
#[rustfmt::skip]
pub const FORMATTERS: &[Formatter] = &[
    Formatter {
        name: "biome",
        extensions: &[
            "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json", "jsonc", "css", "graphql",
            "gql",
        ],
        unusual_extensions: &["vue", "svelte", "astro", "md", "yaml", "yml", "scss"],
        configs: &["biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc"],
        hints: &["package.json:\"@biomejs/biome\""],
        homes: &[
            "node_modules/@biomejs/biome/../cli-{platform}*/biome",
            "node_modules/.bin/biome",
        ],
        arguments: &["format", "--colors=off", "--stdin-file-path={file}"],
        declines: Some("formatter is currently disabled"),
        ..PLAIN
    },
    Formatter {
        name: "oxfmt",
        extensions: &[
            "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json", "jsonc", "json5", "css",
            "scss", "less", "html", "vue", "md", "mdx", "yaml", "yml", "graphql", "gql",
        ],
        unusual_extensions: &["toml"],
        configs: &[".oxfmtrc.json", ".oxfmtrc.jsonc", "oxfmt.config.*"],
        hints: &["package.json:\"oxfmt\""],
        homes: &["node_modules/.bin/oxfmt"],
        arguments: &["--stdin-filepath={file}"],
        declines: Some("Unsupported file type"),
        ignore_files: &[".prettierignore"],
        ..PLAIN
    },
    Formatter {
        name: "dprint",
        extensions: &[
            "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json", "jsonc", "md", "toml",
            "css", "scss", "less", "html", "vue", "svelte", "astro", "yaml", "yml", "py", "sql",
            "graphql",
        ],
        configs: &[
            "dprint.json",
            "dprint.jsonc",
            ".dprint.json",
            ".dprint.jsonc",
        ],
        homes: &[
            "node_modules/dprint/../@dprint/{platform}*/dprint",
            "node_modules/.bin/dprint",
        ],
        on_path: &["dprint"],
        arguments: &["fmt", "--stdin", "{file}"],
        ..PLAIN
    },
    Formatter {
        name: "prettier",
        extensions: &[
            "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json", "jsonc", "json5", "css",
            "scss", "less", "html", "htm", "vue", "md", "markdown", "mdx", "yaml", "yml", "graphql",
            "gql",
        ],
        unusual_extensions: &[
            "hbs", "handlebars", "webmanifest", "prettierrc", "babelrc", "swcrc", "eslintrc",
            "stylelintrc", "lintstagedrc", "pcss", "postcss", "geojson", "cff", "graphqls", "mjml",
            "code-workspace", "svelte", "astro", "php", "java", "xml", "toml", "sh", "sql",
            "liquid", "twig", "pug", "njk", "erb", "rb", "sol", "prisma",
        ],
        configs: &[
            ".prettierrc*",
            "prettier.config.*",
            "package.json:\"prettier\": {",
            "package.json:\"prettier\": \"@",
            "package.json:\"prettier\": \"./",
            "package.yaml:prettier:",
        ],
        hints: &["package.json:\"prettier\""],
        homes: &["node_modules/.bin/prettier"],
        arguments: &["--ignore-unknown", "--stdin-filepath", "{file}"],
        ignore_files: &[".prettierignore"],
        ..PLAIN
    },
    Formatter {
        name: "ruff",
        extensions: &["py", "pyi", "ipynb"],
        unusual_extensions: &["md"],
        configs: &["ruff.toml", ".ruff.toml", "pyproject.toml:[tool.ruff"],
        hints: &[".pre-commit-config.yaml:=id: ruff-format"],
        homes: &[".venv/bin/ruff", "venv/bin/ruff", ".venv/Scripts/ruff"],
        on_path: &["ruff"],
        arguments: &[
            "format", "--force-exclude", "--no-cache", "--stdin-filename", "{file}", "-",
        ],
        ..PLAIN
    },
    Formatter {
        name: "black",
        extensions: &["py", "pyi"],
        configs: &["pyproject.toml:[tool.black]"],
        hints: &[
            "pyproject.toml:=black",
            "requirements*:=black",
            ".pre-commit-config.yaml:=id: black",
            ".pre-commit-config.yaml:=id: black-jupyter",
        ],
        homes: &[".venv/bin/black", "venv/bin/black", ".venv/Scripts/black"],
        on_path: &["black"],
        arguments: &[
            "-q", "--force-exclude={excludes}", "--stdin-filename", "{file}", "-",
        ],
        ..PLAIN
    },
    Formatter {
        name: "rustfmt",
        extensions: &["rs"],
        configs: &["rustfmt.toml", ".rustfmt.toml"],
        hints: &["Cargo.toml"],
        on_path: &["rustfmt"],
        arguments: &["--color=never", "--edition={edition}"],
        ignore_key: Some("ignore"),
        ..PLAIN
    },
    Formatter {
        name: "gofmt",
        extensions: &["go"],
        configs: &["go.mod", "go.work"],
        on_path: &["gofmt"],
        ..PLAIN
    },
    Formatter {
        name: "clang-format",
        extensions: &[
            "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "c++", "h++", "cppm", "ipp", "cu",
            "cuh", "m", "mm",
        ],
        configs: &[".clang-format", "_clang-format"],
        homes: &[
            ".venv/lib/*/site-packages/clang_format/data/bin/clang-format",
            ".venv/bin/clang-format",
        ],
        on_path: &["clang-format"],
        arguments: &[
            "--style=file", "--fallback-style=none", "--fail-on-incomplete-format",
            "--assume-filename={file}",
        ],
        ..PLAIN
    },
    Formatter {
        name: "shfmt",
        extensions: &["sh", "bash", "bats"],
        hints: &[".editorconfig:sh"],
        on_path: &["shfmt"],
        arguments: &["--apply-ignore", "--filename", "{file}"],
        ..PLAIN
    },
    Formatter {
        name: "taplo",
        extensions: &["toml"],
        configs: &[".taplo.toml", "taplo.toml"],
        on_path: &["taplo"],
        arguments: &["fmt", "--colors=never", "--stdin-filepath", "{file}", "-"],
        ignore_key: Some("exclude"),
        ..PLAIN
    },
    Formatter {
        name: "stylua",
        extensions: &["lua", "luau"],
        configs: &["stylua.toml", ".stylua.toml"],
        on_path: &["stylua"],
        arguments: &["--search-parent-directories", "--stdin-filepath", "{file}", "-"],
        ignore_files: &[".styluaignore"],
        ..PLAIN
    },
    Formatter {
        name: "tofu",
        extensions: &["tf", "tfvars", "tofu", "hcl"],
        hints: &["*"],
        on_path: &["tofu", "terraform"],
        arguments: &["fmt", "-no-color", "-"],
        ..PLAIN
    },
];

/// Prettier needs a plugin for these of its unusual types.
pub const PRETTIER_PLUGINS: &[&str] = &[
    "svelte", "astro", "php", "java", "xml", "toml", "sh", "sql", "liquid", "twig", "pug", "njk",
    "erb", "rb", "sol", "prisma",
];

/// dprint formats what its plugins do. Each entry is a word in a plugin's name, with that plugin's extensions.
pub const DPRINT_PLUGINS: &[(&str, &[&str])] = &[
    (
        "typescript",
        &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    ),
    (
        "oxc",
        &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    ),
    (
        "biome",
        &[
            "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json", "jsonc", "css",
        ],
    ),
    ("json", &["json", "jsonc"]),
    ("markdown", &["md"]),
    ("toml", &["toml"]),
    ("malva", &["css", "scss", "less"]),
    ("markup", &["html", "vue", "svelte", "astro"]),
    ("yaml", &["yaml", "yml"]),
    ("ruff", &["py"]),
    ("sql", &["sql"]),
    ("graphql", &["graphql"]),
];

#[test]
fn a_policy_can_name_each_formatter() {
    let names: Vec<&str> = FORMATTERS.iter().map(|formatter| formatter.name).collect();
    assert_eq!(names, hookgate_core::policy::FORMATTER_NAMES);
}
