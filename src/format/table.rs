//! The formatters that hookgate knows. Each reads the file on stdin and prints the result, so that one
//! that fails cannot damage it.

pub struct Formatter {
    pub name: &'static str,
    pub extensions: &'static str,
    /// Files that show that a project uses it. `*` ends a prefix, and `file:text` looks inside the file.
    pub signals: &'static [&'static str],
    /// Files in gitignore syntax that list what it leaves alone.
    pub ignore_files: &'static [&'static str],
    /// Where a project keeps its own copy. Without one, the program comes from PATH.
    pub installed_in: Option<&'static str>,
    pub arguments: &'static [&'static str],
}

pub const FORMATTERS: &[Formatter] = &[
    Formatter {
        name: "prettier",
        extensions: "js jsx mjs cjs ts tsx mts cts json jsonc json5 css scss less html vue md mdx yaml yml graphql",
        signals: &[".prettierrc*", "prettier.config.*", "package.json:\"prettier\""],
        ignore_files: &[".prettierignore", ".gitignore"],
        installed_in: Some("node_modules/.bin"),
        arguments: &["--ignore-unknown", "--stdin-filepath", "{file}"],
    },
    Formatter {
        name: "rustfmt",
        extensions: "rs",
        signals: &["rustfmt.toml", ".rustfmt.toml", "Cargo.toml"],
        ignore_files: &[],
        installed_in: None,
        arguments: &["--edition", "{edition}"],
    },
];
