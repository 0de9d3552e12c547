//! How the changes that a call has made are told.

use std::path::{Path, PathBuf};

use hookgate_core::{Answer, Verdict, text};
use hookgate_host::project::Project;

use super::content::Content;

/// What the log gives as the rule where the user's work has gone.
pub const WORK: &str = "hookgate-work";
/// For more files than this, the suggested command names the folder that holds them all.
const MAX_PATHS: usize = 10;

/// The changes under one rule that had the same fate.
pub struct Report {
    pub rule: String,
    pub fate: Fate,
    /// Each file, and what became of it.
    pub files: Vec<(PathBuf, String)>,
}

#[derive(PartialEq)]
pub enum Fate {
    Kept,
    /// The file changed while this command ran in the background, so the change is as likely the user's own save.
    Unclear(String),
    /// There is no copy.
    Lost,
    Restored,
}

impl Report {
    /// The words for Claude and for the user. Those for the user start with `hookgate: `.
    pub fn answer(&self, project: &Project) -> Answer {
        let Self { rule, fate, files } = self;
        let listed = text::list(&Vec::from_iter(
            files.iter().map(|(_, described)| described.clone()),
        ));
        let command = restore_command(project, files.iter().map(|(file, _)| file.as_path()));
        let what = match fate {
            Fate::Unclear(call) => format!("While `{call}` ran in the background, {listed}."),
            _ if rule == WORK => format!("Uncommitted work has gone: {listed}."),
            _ => format!("While a command ran, protected files changed: {listed}."),
        };
        let (for_claude, for_user) = match fate {
            Fate::Unclear(_) => return Answer::tell_user(format!("hookgate: {what} If that was not you, run {command}.")),
            Fate::Kept if rule == WORK => (
                format!("It was the user's. If they did not ask for that, tell them that {command} brings it back."),
                format!("To bring it back, run {command}."),
            ),
            Fate::Kept => (
                format!("Do not undo this, since it may be the user's own save. Tell the user, who can run {command}."),
                format!("If you did not mean this, run {command}."),
            ),
            Fate::Lost => (
                "No copy could be kept. Tell the user, who may find the earlier content in git or a backup.".into(),
                "No copy could be kept, so look for the earlier content in git or a backup.".into(),
            ),
            Fate::Restored => (
                "That has been undone. Do not repeat it: find another way, or ask the user.".into(),
                format!("That has been undone. To have the change after all, run {command}."),
            ),
        };
        Answer {
            notice: format!("hookgate: {what} {for_user}"),
            rule: rule.clone(),
            ..Answer::new(Verdict::Warn, format!("{what} {for_claude} Rule: {rule}"))
        }
    }
}

pub fn describe(project: &Project, file: &Path, earlier: &Content, now: &Content) -> String {
    format!("{} was {}", project.show(file), earlier.how_changed(now))
}

/// The command that restores these files, in backticks and with paths from the root.
pub fn restore_command<'p>(project: &Project, files: impl Iterator<Item = &'p Path>) -> String {
    let (root, mut files) = (project.real_root.clone(), Vec::from_iter(files));
    if files.len() > MAX_PATHS {
        files = Vec::from_iter(
            files[0]
                .ancestors()
                .find(|folder| files.iter().all(|file| file.starts_with(folder))),
        );
    }
    let word = |file: &Path| match file.strip_prefix(&root).unwrap_or(file).to_string_lossy() {
        name if name.is_empty() || name.starts_with('-') => text::quote(&format!("./{name}")),
        name => text::quote(&text::one_line(&name, usize::MAX)),
    };
    format!(
        "`hookgate restore {}`",
        Vec::from_iter(files.into_iter().map(word)).join(" ")
    )
}
