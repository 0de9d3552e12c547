//! curl and wget: where a download lands, and the files that a URL names.

use percent_encoding::percent_decode_str;

use super::copy::last_name;
use super::{Invocation, Use, content};
use crate::shell::exposure::Sources;
use crate::shell::stream::Stream;

/// Marks the program's output, and the files that it has written, as a download.
fn downloads(call: &mut Invocation) {
    call.intake.skips_input = true;
    call.intake.printed.add(&Sources::download());
    for file in content::written_paths(call) {
        let content = Stream::unknown().holding(Sources::download());
        call.shell.overlay.store(&file, content, false);
    }
}

pub fn curl(call: &mut Invocation) {
    let folder = call
        .args
        .value(&["--output-dir"])
        .unwrap_or_else(|| ".".into());
    call.uses_all(
        Use::Write,
        call.args
            .values(&["-o", "--output"])
            .iter()
            .map(|name| format!("{folder}/{name}"))
            .filter(|_| folder != "."),
    );
    for url in [call.args.operands.clone(), call.args.values(&["--url"])].concat() {
        if let Some(file) = url
            .strip_prefix("file://")
            .or_else(|| url.strip_prefix("file:"))
        {
            let how = if call.args.has(&["-T", "--upload-file"]) {
                Use::Write
            } else {
                Use::Read
            };
            call.uses(
                how,
                &percent_decode_str(file.trim_start_matches("localhost")).decode_utf8_lossy(),
            );
        }
        if call.args.has(&["-O", "--remote-name"]) {
            call.uses(
                Use::Write,
                &format!(
                    "{folder}/{}",
                    last_name(url.split('?').next().unwrap_or(""))
                ),
            );
        }
    }
    downloads(call);
}

pub fn wget(call: &mut Invocation) {
    call.shell.effects.is_opaque |=
        call.args
            .has(&["-r", "-m", "-i", "--recursive", "--mirror", "--input-file"]);
    let folder = call
        .args
        .value(&["-P", "--directory-prefix"])
        .unwrap_or_else(|| ".".into());
    let names = call
        .args
        .operands
        .iter()
        .filter(|_| !call.args.has(&["-O", "--output-document", "--spider"]))
        .map(|url| last_name(url));
    call.uses_all(
        Use::Write,
        names
            .map(|name| format!("{folder}/{name}"))
            .collect::<Vec<_>>(),
    );
    downloads(call);
}
