//! The effects of MCP tools, told from the names of the tool and of its arguments. Prose is never a path.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::tools::spellings;
use crate::model::text::among;
use crate::model::{Access, Call, Effects, Extent, Walk};

/// Argument names, in lower case and without `_` or `-`, that hold paths whatever the tool.
const PATH_ARGUMENTS: &str = "path paths file files filepath filepaths filename filenames relativepath absolutepath \
    notebookpath localpath inputpath inputfile targetfile pathinproject directory directorypath dir dirpath";
const OUTPUT_ARGUMENTS: &str = "outputpath outputfile savepath";
/// These are paths only on a tool that moves or copies files: elsewhere `destination` may be an airport.
const SOURCES: &str = "source sourcepath src from oldpath";
const DESTINATIONS: &str = "destination destinationpath dest dst to target newpath";

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    List,
    Read,
    Search,
    Write,
    Edit,
    Delete,
    Move,
    Copy,
}

/// The first word of a tool's name that is found here says what it does. Any other tool is taken to read.
const VERBS: &[(&str, Verb)] = &[
    ("list ls tree info stat exists find glob", Verb::List),
    ("read", Verb::Read),
    ("grep search", Verb::Search),
    ("write create mkdir save append touch chmod", Verb::Write),
    ("edit update replace patch insert modify", Verb::Edit),
    ("delete remove rm", Verb::Delete),
    ("move rename mv", Verb::Move),
    ("copy cp", Verb::Copy),
];

pub fn effects(call: &Call, cwd: &Path, root: &Path) -> Effects {
    let words = words(call.tool.name());
    let mentions = |list: &str| words.iter().any(|word| among(list, word));
    let verb = match words
        .iter()
        .find_map(|word| VERBS.iter().find(|(verbs, _)| among(verbs, word)))
    {
        // The reference server's search_files matches names, not contents.
        _ if call.tool.name() == "search_files" => Verb::List,
        Some((_, Verb::Edit)) if call.input.get("dryRun") == Some(true) => Verb::Read,
        found => found.map_or(Verb::Read, |(_, verb)| *verb),
    };
    let arguments = |names: &str| paths(call, names, cwd, root);
    let folders = "directory dir folder mkdir";
    let everything = || Extent::Tree(Walk::default());
    let mut effects = Effects::default();
    for path in arguments(PATH_ARGUMENTS) {
        match verb {
            Verb::List => {}
            Verb::Read => effects.touch(Access::Read, &path, Extent::File),
            Verb::Search => effects.touch(
                Access::Read,
                &path,
                Extent::Tree(Walk {
                    obeys_git: true,
                    ..Walk::default()
                }),
            ),
            Verb::Copy => effects.touch(Access::Read, &path, everything()),
            Verb::Write if mentions(folders) => effects.touch(Access::Write, &path, Extent::Folder),
            Verb::Write => effects.touch(Access::Write, &path, Extent::File),
            Verb::Edit => [Access::Write, Access::Read]
                .into_iter()
                .for_each(|a| effects.touch(a, &path, Extent::File)),
            Verb::Delete | Verb::Move => effects.touch(Access::Write, &path, everything()),
        }
    }
    for path in arguments(OUTPUT_ARGUMENTS) {
        effects.touch(Access::Write, &path, Extent::File);
    }
    if matches!(verb, Verb::Move | Verb::Copy)
        && (words.len() == 1 || mentions("file files path") || mentions(folders))
    {
        let sources = arguments(SOURCES);
        for source in &sources {
            if verb == Verb::Move {
                effects.touch(Access::Write, source, everything());
            }
            // Under its new name the content would no longer be protected.
            effects.touch(Access::Read, source, everything());
        }
        for destination in arguments(DESTINATIONS) {
            let folder = sources.iter().find(|source| source.is_dir());
            let extent = folder.map_or(Extent::File, |folder| {
                Extent::Mirror(folder.clone(), Walk::default())
            });
            effects.touch(Access::Write, &destination, extent);
        }
    }
    effects
}

/// `readTextFile` and `read_text_file` give the same words.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if c.is_uppercase() && before.is_lowercase() {
            spaced.push('_');
        }
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(['_', '-']).map(str::to_owned).collect()
}

fn paths(call: &Call, wanted: &str, cwd: &Path, root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for name in call.input.names() {
        let plain = name.to_lowercase().replace(['_', '-'], "");
        let may_be_url = wanted == PATH_ARGUMENTS && among("uri url", &plain);
        if !among(wanted, &plain) && !may_be_url {
            continue;
        }
        let values = match call.input.get(name) {
            Some(serde_json::Value::Array(values)) => values,
            one => one.into_iter().collect(),
        };
        for text in values
            .iter()
            .filter_map(|value| value.as_str().or(value["path"].as_str()))
        {
            let text = match text.strip_prefix("file://") {
                Some(url) => {
                    percent_decode_str(url.trim_start_matches("localhost")).decode_utf8_lossy()
                }
                None if may_be_url => continue,
                // The reference server strips these too.
                None => text.trim().trim_matches(['"', '\'']).into(),
            };
            // A server does not follow the session's `cd`, so a relative path may start at either.
            paths.extend(
                [cwd, root]
                    .into_iter()
                    .flat_map(|start| spellings(&text, start)),
            );
            paths.dedup();
        }
    }
    paths
}
