//! The effects of MCP tools, told from the names of the tool and of its arguments.

mod arguments;
mod verb;

use std::path::Path;

use hookgate_core::{Access, Call, Effects, Exposure, Extent, Walk};

use self::arguments::Role;
use self::verb::{Name, Verb};
use super::{Context, search_exposure};

const FOLDERS: &[&str] = &["directory", "dir", "folder", "mkdir"];

pub fn effects(call: &Call, context: &Context) -> Effects {
    let name = Name::of(call.tool.name());
    let verb = match name.verb() {
        Verb::Edit if call.input.get("dryRun") == Some(true) => Verb::Read,
        // The reference server's search_files matches names, not contents.
        _ if call.tool.name() == "search_files" && call.input.raw("regex").is_none() => Verb::List,
        verb => verb,
    };
    let mut effects = Effects::default();
    if verb == Verb::List && !call.input.names().any(arguments::is_output) {
        return effects;
    }
    let moves_files = matches!(verb, Verb::Move | Verb::Copy)
        && (name.is_one_word()
            || name.mentions(&["file", "files", "path"])
            || name.mentions(FOLDERS));
    let takes_diff = name.mentions(&["apply", "patch", "diff"]);
    let paths = arguments::paths(call, context, moves_files, takes_diff);
    let everything = || Extent::Tree(Walk::default());
    for (role, path) in &paths {
        // A folder may only be where the tool works, so it stands for itself and not for all below it.
        let itself = || {
            if path.is_dir() {
                Extent::Folder
            } else {
                Extent::File
            }
        };
        match (role, verb) {
            (Role::Output, _) => effects.touch(Access::Write, path, Extent::File),
            (_, Verb::List) => {}
            (_, Verb::Read) => effects.touch(Access::Read, path, Extent::File),
            (_, Verb::Search) => {
                let walk = Walk {
                    obeys_git: true,
                    ..Walk::default()
                };
                let exposure = search_exposure(context.protected, path);
                read(&mut effects, path, Extent::Tree(walk), exposure);
            }
            (Role::Destination, Verb::Move | Verb::Copy) => {
                let folder = paths
                    .iter()
                    .find(|(role, path)| *role != Role::Destination && path.is_dir());
                let extent = folder.map_or(Extent::File, |(_, folder)| {
                    Extent::Mirror(folder.clone(), Walk::default())
                });
                effects.touch(Access::Write, path, extent);
            }
            (_, Verb::Move | Verb::Copy) => {
                if verb == Verb::Move {
                    effects.touch(Access::Write, path, everything());
                }
                // Under its new name the content would no longer be protected.
                read(&mut effects, path, everything(), Exposure::Copies);
            }
            (_, Verb::Delete) => effects.touch(Access::Write, path, everything()),
            (_, Verb::Write) if name.mentions(FOLDERS) => {
                effects.touch(Access::Write, path, Extent::Folder)
            }
            (Role::Subject, Verb::Write) => effects.touch(Access::Write, path, Extent::File),
            (_, Verb::Write | Verb::Edit) => {
                effects.touch(Access::Write, path, itself());
                effects.touch(Access::Read, path, itself());
            }
        }
    }
    effects
}

fn read(effects: &mut Effects, path: &Path, extent: Extent, exposure: Exposure) {
    effects.touch(Access::Read, path, extent);
    if let Some(touch) = effects.touches.last_mut() {
        touch.exposure = exposure;
    }
}
