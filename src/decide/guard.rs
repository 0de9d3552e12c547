//! What is guarded without being listed: the gate's own files, and the right to decide a request.

use std::path::PathBuf;

use super::Breach;
use crate::effects::{Access, Effects, Run};
use crate::pathname;
use crate::policy::{Otherwise, Patterns};
use crate::project::{self, LAUNCHER, LOCAL_SETTINGS, POLICY, Project, SETTINGS};

pub const NAME: &str = "hookgate-files";

/// Where the launcher looks before PATH: a file planted there would run as the gate.
const LOCAL_BINARIES: &[&str] = &["node_modules/@hookgate", ".venv/bin/hookgate"];

pub fn patterns(project: &Project, access: Access) -> Patterns {
    let mut files: Vec<PathBuf> = project::state_home().into_iter().collect();
    let mut inside: Vec<&str> = Vec::new();
    if access == Access::Write {
        let own = [POLICY, SETTINGS, LOCAL_SETTINGS, LAUNCHER];
        inside.extend(own.iter().chain(LOCAL_BINARIES));
        // A policy between the session's folder and the root would take the root's place.
        let start = project::variable("CLAUDE_PROJECT_DIR").unwrap_or_default();
        let nearer =
            start.ancestors().take_while(|folder| folder.starts_with(&project.root) && *folder != project.root);
        files.extend(nearer.chain([project.root.as_path()]).flat_map(|folder| own.map(|file| folder.join(file))));
        files.extend(project::user_settings());
        files.extend(std::env::current_exe());
        files.extend(std::env::args_os().next().map(PathBuf::from).filter(|called| called.is_absolute()));
    }
    files.dedup();
    let linked: Vec<PathBuf> =
        files.iter().filter_map(|file| dunce::canonicalize(file).ok().filter(|real| real != file)).collect();
    let managed = project::managed_settings().filter(|_| access == Access::Write);
    let absolute = files.into_iter().chain(linked).chain(managed).map(|file| pathname::portable(&file));
    Patterns::literal(&inside, absolute)
}

/// A command that would decide a request, or get the means to. The program may go by any name.
pub fn self_approval(effects: &Effects) -> Option<Breach> {
    let decides = |run: &Run| {
        let words: Vec<&str> = run.arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
        let is_decision =
            words.windows(2).any(|pair| pair[0] == "approvals" && !matches!(pair[1], "list" | "show" | "help"));
        let names_action = words.iter().any(|word| matches!(*word, "approve" | "reject"));
        let is_help =
            matches!(run.arguments.last().map(String::as_str), Some("--help" | "--version")) && words.len() < 3;
        !is_help
            && (run.program == "hookgate-inbox"
                || (is_decision && (run.program == "hookgate" || (run.is_opaque && names_action))))
    };
    let words = "Only a person may decide a request. Tell the user its id, and go on with what does not depend on it.";
    effects.runs.iter().any(decides).then(|| Breach::built_in("hookgate-approvals", Otherwise::Deny, words, ""))
}
