//! Finds and runs a formatter from the table. Nothing is ever downloaded.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use hookgate_host::process::stream;

use super::detect::Detected;
use super::table::Formatter;
use crate::workspace::files::{folders, read};
use crate::workspace::programs::installed;
use crate::workspace::runner::{self, TooSlow};

/// The folders that black leaves out, unless the project sets `exclude`.
const BLACK_EXCLUDES: &str =
    r"/(\.direnv|\.eggs|\.nox|\.tox|\.venv|__pypackages__|_build|buck-out|build|dist|venv)/";

/// Finds the project's own copy of the formatter, or else one on PATH. A worktree may use the main checkout's copy.
pub fn program(formatter: &Formatter, file: &Path, top: &Path, main: &Path) -> Option<PathBuf> {
    let twin = main.join(file.strip_prefix(top).ok()?);
    let own = |folder: &Path| {
        formatter
            .homes
            .iter()
            .find_map(|home| installed(folder, home))
    };
    let own = folders(file, top)
        .chain(folders(&twin, main).filter(|_| main != top))
        .find_map(own);
    own.or_else(|| {
        formatter
            .on_path
            .iter()
            .find_map(|name| which::which(name).ok())
    })
}

/// The folder in which the formatter must run to find its config.
fn working_folder<'a>(detected: &'a Detected, file: &'a Path) -> &'a Path {
    let beside = if detected.formatter.name == "rustfmt" {
        file
    } else {
        &detected.config
    };
    beside.parent().unwrap_or(beside)
}

pub fn run(
    detected: &Detected,
    program: &Path,
    file: &Path,
    top: &Path,
    input: &[u8],
    timeout: Duration,
) -> Result<Vec<u8>> {
    let folder = working_folder(detected, file);
    #[cfg(unix)]
    if detected.formatter.name == "prettier"
        && let Some(formatted) = super::worker::format(program, file, input, folder, top, timeout)
    {
        return formatted;
    }
    let mut command = command(detected, program, file, top);
    if detected.formatter.name == "rustfmt" {
        return super::rustfmt::run(&mut command, folder, input, timeout);
    }
    match runner::stdout(&mut command, folder, &stream(input)?, timeout) {
        // clang-format names no line when it fails, and before version 19 it lacks `--fail-on-incomplete-format`.
        // With `--cursor`, every version reports the line.
        Err(error) if detected.formatter.name == "clang-format" && !error.is::<TooSlow>() => {
            let mut again = Command::new(program);
            again
                .args(
                    command
                        .get_args()
                        .filter(|word| *word != "--fail-on-incomplete-format"),
                )
                .arg("--cursor=0");
            after_header(
                &runner::stdout(&mut again, folder, &stream(input)?, timeout)?,
                file,
            )
        }
        done => done,
    }
}

/// Whether a failure says only that the file is not one for this formatter.
pub fn only_declines(detected: &Detected, failure: &anyhow::Error, file: &Path) -> bool {
    let cause = failure.to_string();
    let names_line = cause
        .split(&format!("{}:", file.display()))
        .skip(1)
        .any(|rest| rest.starts_with(char::is_numeric));
    detected
        .formatter
        .declines
        .is_some_and(|words| cause.contains(words))
        || (detected.is_unusual_type && !names_line && !failure.is::<TooSlow>())
}

fn command(detected: &Detected, program: &Path, file: &Path, top: &Path) -> Command {
    let mut command = Command::new(program);
    for argument in detected.formatter.arguments {
        let (start, placeholder) = argument.split_once('{').unwrap_or((argument, ""));
        let mut whole = std::ffi::OsString::from(start);
        match placeholder {
            "file}" => whole.push(file),
            "edition}" => whole.push(rust_edition(file, top, &detected.config)),
            "excludes}" => whole.push(black_excludes(file, top)),
            _ => {}
        }
        command.arg(whole);
    }
    // rustup would fetch a toolchain that the project names, and dprint a plugin. No proxy can be on port 0.
    command.envs([
        ("RUSTUP_AUTO_INSTALL", "0"),
        ("NO_COLOR", "1"),
        ("RUST_LOG", "error"),
    ]);
    if detected.formatter.name == "dprint" {
        command.envs(
            ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"]
                .map(|name| (name, "http://127.0.0.1:0")),
        );
        command.env_remove("NO_PROXY").env_remove("no_proxy");
    }
    command
}

/// The text that follows clang-format's line of JSON, if clang-format could parse all of its input.
fn after_header(printed: &[u8], file: &Path) -> Result<Vec<u8>> {
    let header = printed
        .split_inclusive(|byte| *byte == b'\n')
        .next()
        .unwrap_or(&[]);
    let report: serde_json::Value = serde_json::from_slice(header)?;
    ensure!(
        report["IncompleteFormat"] != true,
        "{}:{}: there is a syntax error on or before this line.",
        file.display(),
        report["Line"]
    );
    Ok(printed[header.len()..].to_vec())
}

fn manifests(name: &str, file: &Path, top: &Path) -> Vec<toml::Table> {
    folders(file, top)
        .filter_map(|folder| read(&folder.join(name)).parse().ok())
        .collect()
}

/// rustfmt never reads Cargo.toml, and without the edition `async fn` is a syntax error.
fn rust_edition(file: &Path, top: &Path, config: &Path) -> String {
    let manifests = manifests("Cargo.toml", file, top);
    let inherited = || {
        manifests
            .iter()
            .find_map(|m| m.get("workspace")?.get("package")?.get("edition")?.as_str())
    };
    let edition = match manifests
        .iter()
        .find_map(|manifest| manifest.get("package"))
    {
        Some(package) => package
            .get("edition")
            .map_or(Some("2015"), |own| own.as_str().or_else(inherited)),
        None => inherited(),
    };
    let configured = || {
        Some(
            read(config)
                .parse::<toml::Table>()
                .ok()?
                .get("edition")?
                .as_str()?
                .to_owned(),
        )
    };
    edition
        .map(str::to_owned)
        .or_else(configured)
        .unwrap_or_else(|| "2021".into())
}

/// black applies only `force-exclude` to a file that it is given, so all its lists go there, and whatever its
/// `include` does not match.
fn black_excludes(file: &Path, top: &Path) -> String {
    let manifests = manifests("pyproject.toml", file, top);
    let settings = manifests
        .iter()
        .find_map(|manifest| manifest.get("tool")?.get("black"));
    let list = |key: &str| {
        settings?
            .get(key)
            .or_else(|| settings?.get(key.replace('-', "_")))?
            .as_str()
            .filter(|list| !list.trim().is_empty())
    };
    let lists = [
        list("exclude").or(Some(BLACK_EXCLUDES)),
        list("extend-exclude"),
        list("force-exclude"),
    ];
    // A list of several lines is in verbose syntax. Flags such as `(?i)` may start only the whole expression.
    let group = |list: &str| {
        let flagged = list
            .trim_start()
            .strip_prefix("(?")
            .and_then(|rest| rest.split_once(')'));
        let (flags, body) = flagged
            .filter(|(flags, _)| flags.chars().all(|c| c.is_ascii_lowercase()))
            .unwrap_or(("", list));
        match (
            flags.replace('x', ""),
            flags.contains('x') || list.contains('\n'),
        ) {
            (flags, true) => format!("(?{flags}x:{body}\n)"),
            (flags, false) => format!("(?{flags}-x:{body})"),
        }
    };
    let any = lists
        .into_iter()
        .flatten()
        .map(group)
        .chain(list("include").map(|list| format!(r"^(?![\s\S]*?{}).", group(list))))
        .collect::<Vec<_>>()
        .join("|");
    // The lists are about the path from the project's root, but black first tries them on the absolute one.
    let absolute = regex::escape(&file.to_string_lossy());
    format!(r"\A(?!(?-x:{absolute})\Z)[\s\S]*?(?:{any})")
}
