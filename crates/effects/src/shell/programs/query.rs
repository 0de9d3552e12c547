//! jq and yq, whose filters decide which files are read.

use hookgate_core::Exposure;

use super::{Invocation, Use};
use crate::shell::is_known;

pub fn jq(call: &mut Invocation) {
    let operands = call.args.operands.clone();
    let is_in_file = call.args.has(&["-f", "--from-file"]);
    let first_file = usize::from(!is_in_file).min(operands.len());
    let filter = operands[..first_file].concat();
    let mut names = filter.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
    let asks_for_input =
        is_in_file || !is_known(&filter) || names.any(|name| ["input", "inputs"].contains(&name));
    if asks_for_input || !call.args.has(&["-n", "--null-input"]) {
        // Only what follows `--args` is text.
        let texts = call.args.named(&["--args", "--jsonargs"]).next();
        let end = texts.map_or(operands.len(), |given| given.position);
        for (index, file) in operands.iter().enumerate().take(end).skip(first_file) {
            if call.args.role(index) == "text" {
                call.uses(Use::Read, file);
            }
        }
    }
    if filter == "empty" {
        call.exposure = Exposure::None;
    }
}

/// An expression may read files too, with `load("file")`, `load_str("file")` and their like.
pub fn yq(call: &mut Invocation) {
    let operands = call.args.operands.clone();
    let files = match operands.split_first() {
        Some((word, rest)) if ["e", "eval", "ea", "eval-all"].contains(&word.as_str()) => rest,
        _ => &operands,
    };
    // Without an expression, it prints the file as it is.
    let has_expression = !call.args.has(&["--expression", "--from-file"])
        && files.first().is_some_and(|word| {
            files.len() > 1 || call.input.is_given || !call.path(word).is_file()
        });
    let how = if call.args.has(&["-i", "--inplace", "--in-place"]) {
        Use::Edit
    } else {
        Use::Read
    };
    call.uses_all(how, files[usize::from(has_expression)..].to_vec());
    for word in call.words {
        let files = word.split("load").skip(1).filter_map(|rest| {
            let rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
            rest.strip_prefix('(')?
                .trim_start()
                .strip_prefix('"')?
                .split('"')
                .next()
        });
        files.for_each(|file| call.uses(Use::Read, file));
    }
}
