//! Most formatters turn CRLF into LF, which git would show as a change to every line.

use std::path::Path;

use hookgate_core::text::{bom, without_bom};

use super::git;
use crate::workspace::files::{extension, read};

const ASKS_FOR_LF: &str = r#"(?i-u)(endofline|lineending|newlinekind|newline_style|line[-_]endings?|crlf)"?\s*[:=]\s*["']?(lf|unix|false)"#;

/// The formatted text, with CRLF put back where git has it and the project does not ask for LF.
pub fn keep(file: &Path, config: Option<&Path>, before: &[u8], after: Vec<u8>) -> Vec<u8> {
    let count = |ending: &[u8]| memchr::memmem::find_iter(before, ending).count();
    let (crlf, all) = (count(b"\r\n"), count(b"\n"));
    if crlf == 0 || !git_has_crlf(file, 2 * crlf > all) || asks_for_lf(file, config) {
        return after;
    }
    let lines = after
        .split(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.collect::<Vec<_>>().join(&b"\r\n"[..])
}

fn git_has_crlf(file: &Path, is_mostly_crlf: bool) -> bool {
    let question = [
        "--literal-pathspecs",
        "ls-files",
        "--eol",
        "--",
        &file.to_string_lossy(),
    ];
    let listing = git::ask(file.parent().unwrap_or(file), &question, "").unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let columns = listing.split('\t').next().unwrap_or("");
    let is_stored_so =
        columns.starts_with("i/crlf") || (is_mostly_crlf && columns.starts_with("i/mixed"));
    (is_stored_so || columns.contains("eol=crlf")) && !columns.contains("eol=lf")
}

fn asks_for_lf(file: &Path, config: Option<&Path>) -> bool {
    let line_end = ec4rs::properties_of(file)
        .ok()
        .and_then(|properties| properties.get().ok());
    let config = config.map(read).unwrap_or_default();
    // An override counts only if it may be about this type of file.
    let general = config
        .split_once("overrides")
        .filter(|(_, overrides)| !mentions(overrides, extension(file)));
    let asks = |text: &str| {
        regex::bytes::Regex::new(ASKS_FOR_LF).is_ok_and(|asks| asks.is_match(text.as_bytes()))
    };
    line_end == Some(ec4rs::property::EndOfLine::Lf)
        || asks(general.map_or(&config, |(general, _)| general))
}

fn mentions(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|found| found == word)
}

/// Gives `text` the byte order mark of `model`, and the line end that most of `model`'s lines have.
pub fn like(model: &str, text: &str) -> String {
    let is_crlf = 2 * model.matches("\r\n").count() > model.matches('\n').count();
    let plain = without_bom(text).replace("\r\n", "\n");
    bom(model).to_owned()
        + &if is_crlf {
            plain.replace('\n', "\r\n")
        } else {
            plain
        }
}
