//! Most formatters turn CRLF into LF, which git would show as a change to every line.

use std::path::Path;

use super::choose::read;
use crate::process::{answer, git};

const ASKS_FOR_LF: &str =
    r#"(?i-u)(endofline|lineending|newlinekind|newline_style|line[-_]endings?|crlf)"?\s*[:=]\s*["']?(lf|unix|false)"#;

/// The formatted text, with CRLF put back where git has it and the project does not ask for LF.
pub fn keep(file: &Path, config: Option<&Path>, before: &[u8], after: Vec<u8>) -> Vec<u8> {
    let has_crlf = |text: &[u8]| text.windows(2).any(|pair| pair == b"\r\n");
    if !has_crlf(before) || !git_has_crlf(file) || asks_for_lf(file, config) {
        return after;
    }
    let lines = after.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.collect::<Vec<_>>().join(&b"\r\n"[..])
}

fn git_has_crlf(file: &Path) -> bool {
    let question = ["--literal-pathspecs", "ls-files", "--eol", "--"];
    let listing = answer(git(file.parent().unwrap_or(file)).args(question).arg(file)).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let columns = listing.split('\t').next().unwrap_or("");
    (columns.starts_with("i/crlf") || columns.contains("eol=crlf")) && !columns.contains("eol=lf")
}

fn asks_for_lf(file: &Path, config: Option<&Path>) -> bool {
    let line_end = ec4rs::properties_of(file).ok().and_then(|properties| properties.get().ok());
    line_end == Some(ec4rs::property::EndOfLine::Lf)
        || config
            .zip(regex::bytes::Regex::new(ASKS_FOR_LF).ok())
            .is_some_and(|(config, asks)| asks.is_match(read(config).as_bytes()))
}
