//! A simple command's assignments, and the redirections around any command.

use std::path::{Path, PathBuf};

use hookgate_core::Exposure;

use super::exposure::untagged;
use super::files::{Use, is_device};
use super::state::{ExitStatus, State};
use super::stream::{Input, Io, Stream};
use super::syntax::{Assignment, Part, Redirect, Word};
use super::{Shell, UNKNOWN, builtins, expand, exposure, files};

pub fn run<'a>(
    shell: &mut Shell<'a>,
    address: usize,
    assignments: &[Assignment],
    words: &[Word],
    redirects: &[Redirect],
    mut state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let before = state.status.clone();
    let arguments = expand::arguments(shell, words, &mut state, io);
    let shadowed: Vec<_> = assignments
        .iter()
        .filter(|_| !arguments.is_empty())
        .map(|Assignment { name, .. }| (name, state.assigned(name), state.export(name, true)))
        .collect();
    let has_substitution = assignments
        .iter()
        .filter_map(Assignment::scalar)
        .flatten()
        .any(|p| matches!(p, Part::Output { .. }));
    assignments
        .iter()
        .for_each(|assignment| expand::assign(shell, assignment, &mut state, io));
    let substituted = std::mem::replace(&mut state.status, before);
    let mut states = redirected(shell, redirects, state, io, |shell, state, io| {
        if arguments.is_empty() {
            // `$(<file)` is the file's content.
            if assignments.is_empty()
                && !redirects.is_empty()
                && redirects.iter().all(Redirect::is_input)
            {
                io.output.append(io.input.stream.clone());
            }
            return vec![state.with(if has_substitution {
                substituted
            } else {
                ExitStatus::success()
            })];
        }
        shell.address = address;
        builtins::run_command(shell, &arguments, state, io)
    });
    for state in &mut states {
        for (name, old, was_exported) in shadowed.iter().rev() {
            state.restore(name, old.clone());
            state.export(name, *was_exported);
        }
    }
    states
}

pub fn redirected<'a>(
    shell: &mut Shell<'a>,
    redirects: &[Redirect],
    mut state: State,
    io: &mut Io<'a>,
    run: impl FnOnce(&mut Shell<'a>, State, &mut Io<'a>) -> Vec<State>,
) -> Vec<State> {
    let mut inner = Io::reading(io.input.clone());
    let mut destination: Option<(PathBuf, bool)> = None;
    let (status, mut exposure) = (state.status.clone(), Exposure::None);
    for redirect in redirects {
        let (operator, descriptor, target) = match redirect {
            Redirect::File {
                operator,
                descriptor,
                target,
            } => (operator.as_str(), *descriptor, target),
            Redirect::Text(text) => {
                let text = expand::one_text(shell, text, &mut state, io);
                let sources = exposure::sources_in(shell.world, &text);
                inner.input = Input::new(Stream::of(text).holding(sources));
                continue;
            }
        };
        for target in expand::arguments(shell, std::slice::from_ref(target), &mut state, io) {
            let is_descriptor = operator.contains('&') && !operator.starts_with('&');
            if is_descriptor
                && (untagged(&target) == UNKNOWN
                    || target.chars().all(|c| c.is_ascii_digit() || c == '-'))
            {
                if operator == ">&" && descriptor < 2 && target == "2" {
                    exposure = exposure.max(Exposure::Prints);
                }
                continue;
            }
            let (cwd, path) = (
                &state.env.cwd,
                shell.overlay.locate(&target, &state.env.cwd),
            );
            if operator.starts_with('<') {
                let first = shell.effects.touches.len();
                files::use_path(
                    shell,
                    if operator == "<>" {
                        Use::Edit
                    } else {
                        Use::Read
                    },
                    &target,
                    cwd,
                    None,
                );
                let mut content = shell.overlay.content(&path);
                content
                    .sources
                    .add(&exposure::take_sources(shell, first, None, |_| true));
                inner.input = Input::new(content);
            } else {
                let appends = operator.ends_with(">>");
                let how = if appends { Use::Append } else { Use::Write };
                files::use_path(shell, how, &target, cwd, None);
                if descriptor < 2 && path != Path::new("/dev/stdout") {
                    exposure = exposure.max(exposure_in(&path));
                    destination = Some((path, appends));
                }
            }
        }
    }
    let states = run(shell, State { status, ..state }, &mut inner);
    exposure::expose(shell, &inner.output.sources, exposure);
    match destination {
        Some((file, appends)) => shell.overlay.store(&file, inner.output, appends),
        None => io.output.append(inner.output),
    }
    states
}

/// What becomes of output that is sent to this path.
fn exposure_in(path: &Path) -> Exposure {
    match path {
        _ if path == Path::new("/dev/null") => Exposure::None,
        _ if is_device(path) => Exposure::Prints,
        _ => Exposure::Copies,
    }
}
