//! fd, which walks as ripgrep does.

use std::path::Path;

use hookgate_core::Walk;

use super::substitute;
use crate::shell::pattern::Pattern;
use crate::shell::programs::names::{self, Names, Syntax};
use crate::shell::programs::{Invocation, nested};
use crate::shell::stream::Stream;

pub fn fd(call: &mut Invocation) {
    let runs = call
        .args
        .named(&["-x", "--exec", "-X", "--exec-batch"])
        .next()
        .map(|given| given.position);
    let (operands, command) = call
        .args
        .operands
        .split_at(runs.unwrap_or(call.args.operands.len()));
    let (operands, mut command) = (operands.to_vec(), command.to_vec());
    let obeys = !call
        .args
        .has(&["-I", "--no-ignore", "-u", "--unrestricted"]);
    let walk = Walk {
        obeys_git: obeys,
        obeys_dot_ignore: obeys,
        skips_hidden: !call.args.has(&["-H", "--hidden", "-u", "--unrestricted"]),
        max_depth: call
            .args
            .value(&["-d", "--max-depth"])
            .and_then(|depth| depth.parse().ok()),
        globs: call
            .args
            .values(&["-E", "--exclude"])
            .iter()
            .map(|glob| format!("!{glob}"))
            .collect(),
        ..Walk::default()
    };
    let (world, cwd, extensions) = (
        call.shell.world,
        call.cwd.clone(),
        call.args.values(&["-e", "--extension"]),
    );
    let is_glob = call.args.has(&["-g", "--glob"]);
    let found = Stream::of_lines(move || {
        let (pattern, paths) = operands.split_at(operands.len().min(1));
        let (regex, glob) = (
            names::regex(pattern, Syntax::Extended, true),
            Pattern::new(&pattern.concat()),
        );
        let keep = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let matches = if is_glob {
                glob.matches(&name)
            } else {
                regex
                    .as_ref()
                    .is_none_or(|regex| regex.is_match(name.as_bytes()))
            };
            matches
                && (extensions.is_empty()
                    || extensions
                        .iter()
                        .any(|extension| name.ends_with(&format!(".{extension}"))))
        };
        let mut names = Names::new(world);
        for path in paths
            .iter()
            .map(String::as_str)
            .chain(paths.is_empty().then_some(""))
        {
            names.add_walk(
                path,
                &hookgate_host::pathname::real(&cwd.join(path)),
                &walk,
                &keep,
            );
        }
        names.finish()
    });
    call.output = found.clone();
    if !command.is_empty() {
        command.extend((!command.concat().contains("{}")).then(|| "{}".into()));
        call.output = nested::run_each(
            call,
            found
                .text(call.shell.world)
                .lines()
                .map(|name| substitute(&command, name, world)),
        );
    }
}
