//! Whether another client would run our hooks, and whether they work.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hookgate_core::Stage;
use hookgate_host::project::Project;
use serde_json::Value;

use super::Profile;
use super::wiring::{is_plugin, line_of};
use crate::clients::json_text::JsonText;
use crate::clients::{Client, Findings, HookCommand, Level, hook_lists, probe};

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn needs_trust(profile: &Profile) -> String {
    format!(
        "{} skips hooks that a teammate has not trusted, and may not say so.",
        profile.name
    )
}

fn read(file: &Path) -> Option<Value> {
    let text = hookgate_host::read_text(file).ok()?;
    match file.extension()?.to_str()? {
        "toml" => toml::from_str(&text).ok(),
        _ => JsonText::parse_with_comments(&text).ok()?.value().ok(),
    }
}

/// The setting in this file that switches hooks off, such as `features.hooks to false`.
pub fn off_switch(profile: &Profile, file: &Path) -> Option<String> {
    let settings = read(file)?;
    let is_set = |(pointer, off): &&(&str, bool)| settings.pointer(pointer) == Some(&(*off).into());
    let (pointer, off) = profile.off_switches.iter().find(is_set)?;
    Some(format!("{} to {off}", pointer[1..].replace('/', ".")))
}

/// The line that runs the gate before every call.
fn gate_line(profile: &Profile, file: &Path) -> Option<String> {
    if is_plugin(profile) {
        let text = std::fs::read_to_string(file).ok()?;
        let quoted = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("const gate = "))?;
        return serde_json::from_str(quoted.trim_end_matches(';')).ok();
    }
    let name = profile.event_name(Stage::BeforeCall)?;
    let settings = read(file)?;
    let mut hooks = hook_lists::hooks(&settings["hooks"][name]);
    hooks.find_map(|(matcher, hook)| {
        let takes_all = matches!(matcher.as_str(), None | Some("" | "*" | ".*"));
        line_of(hook)
            .filter(|line| takes_all && line.contains(" gate "))
            .map(str::to_owned)
    })
}

/// Whether `init` would leave the file as it is, with some choice of its flags.
fn is_current(profile: &Profile, file: &Path, is_users: bool) -> bool {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let own = std::env::current_exe()
        .ok()
        .map(|own| own.to_string_lossy().into_owned());
    [None, Some("hookgate".into()), own]
        .into_iter()
        .any(|program| {
            let hook = HookCommand {
                program,
                if_policy: is_users,
                is_copy: false,
            };
            profile.wire(&text, &hook).is_ok_and(|wired| wired == text)
        })
}

pub fn examine(profile: &Profile, project: &Project, findings: &mut Findings) {
    let (name, init) = (
        profile.name,
        format!("hookgate init --agent {}", profile.id),
    );
    let in_project = profile
        .project_files
        .iter()
        .map(|file| project.root.join(file));
    for file in in_project.chain(profile.user_paths()) {
        if let Some(switch) = off_switch(profile, &file) {
            let message = format!(
                "{} sets {switch}, so {name} runs no hook.",
                project.show(&file)
            );
            findings.add(Level::Error, message, "Remove that key.");
        }
    }
    let files = [
        (Some(project.root.join(profile.project_file())), ""),
        (profile.user_file(), " --user"),
    ];
    let wired = files
        .into_iter()
        .filter_map(|(file, flag)| Some((file.filter(|file| profile.is_wired(file))?, flag)));
    let wired: Vec<_> = wired.collect();
    if wired.is_empty() {
        let message = format!(
            "{} does not wire hookgate into {name}.",
            profile.project_file()
        );
        return findings.add(Level::Error, message, format!("Run `{init}`."));
    }
    if !profile.gates_subfolders && wired.iter().all(|(_, flag)| flag.is_empty()) {
        findings.add(
            Level::Warning,
            format!("A session of {name} that starts in a subfolder has no gate."),
            format!("Start it in the root, or run `{init} --user`."),
        );
    }
    for (file, flag) in wired {
        let (shown, rewire) = (
            project.show(&file),
            format!("Run `{init}{flag}` to restore the wiring."),
        );
        let Some(line) = gate_line(profile, &file) else {
            let message = format!(
                "{shown} cannot be read, or does not run the gate before every call of {name}."
            );
            findings.add(Level::Error, message, rewire);
            continue;
        };
        if !is_current(profile, &file, !flag.is_empty()) {
            let message = format!(
                "The hooks in {shown} are not as `init` writes them, so some rules may not hold."
            );
            findings.add(Level::Warning, message, rewire);
        }
        let mut command = Command::new(probe::SHELL);
        command
            .args(["-c", &line])
            .envs(profile.project_variable.map(|name| (name, &project.root)));
        let event = (profile.command_event)(&probe::forbidden_command(), &project.root);
        match probe::failure(probe::send(command, &project.root, &event, TIMEOUT)) {
            None => findings.ok(format!(
                "The hook in {shown} denied a forbidden call of {name}."
            )),
            Some(failure) => findings.add(
                Level::Error,
                format!("The hook in {shown} does not work: {failure}"),
                probe::fix(&failure, &format!("{init}{flag}")),
            ),
        }
    }
    if let Some(step) = profile.trust {
        findings.add(Level::Warning, needs_trust(profile), step);
    }
}
