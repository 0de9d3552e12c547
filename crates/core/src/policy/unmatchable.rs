//! Finds names that are well formed, and yet would never match what their author meant.

use super::{Chooser, PathRule, Policy, Problem};
use crate::path::below;
use crate::{ToolPattern, tool};

/// `outside` holds the project's root and the home folder, as portable paths.
pub fn policy(policy: &Policy, outside: &[String]) -> Vec<Problem> {
    let paths = policy
        .paths
        .iter()
        .filter_map(|rule| absolute_path(rule, outside));
    policy.choosers().flat_map(chooser).chain(paths).collect()
}

fn chooser(chooser: &Chooser) -> Vec<Problem> {
    let mut problems: Vec<_> = chooser.tools.iter().filter_map(misspelt).collect();
    let runs_nothing = |tool: &ToolPattern| {
        tool.server.is_none()
            && tool::is_built_in(&tool.name)
            && !tool::SHELLS.contains(&tool.name.as_str())
    };
    if !chooser.commands.is_empty()
        && !chooser.tools.is_empty()
        && chooser.tools.iter().all(runs_nothing)
    {
        problems.push((
            "that tool runs no command".into(),
            "A call must match both `tool` and `command`. Remove one.".into(),
        ));
    }
    problems
        .into_iter()
        .map(|(message, help)| Problem::new(&chooser.span, message, help))
        .collect()
}

fn misspelt(
    ToolPattern {
        server,
        name,
        is_full_name,
        ..
    }: &ToolPattern,
) -> Option<(String, String)> {
    let is_near = |built_in: &&str| {
        let is_slip = name.starts_with(char::is_uppercase)
            && strsim::damerau_levenshtein(built_in, name) == 1;
        is_slip || built_in.eq_ignore_ascii_case(name)
    };
    if server.is_some() || tool::is_built_in(name) || name.contains('*') || *is_full_name {
        return None;
    }
    let meant = tool::BUILT_INS
        .iter()
        .copied()
        .find(is_near)
        .map(str::to_owned)
        .or_else(|| name.contains("__").then(|| name.replacen("__", "/", 1)))?;
    Some((
        format!("`{name}` is unlikely to be a tool"),
        format!("Did you mean `{meant}`? If an MCP tool has that name, write `*/{name}`."),
    ))
}

/// One slash starts at the project's root, so a pattern that repeats the root's own path, or the home folder's, is a slip.
fn absolute_path(rule: &PathRule, outside: &[String]) -> Option<Problem> {
    // A short path such as /app is as likely to be a folder of the project.
    let repeats = |glob: &String| {
        outside
            .iter()
            .any(|folder| folder.matches('/').count() > 1 && below(glob, folder).is_some())
    };
    let pattern = rule.patterns.anchored_to_root().find(repeats)?;
    let help =
        "One `/` is the project's root. Write the path from there, or start with `~/` or `//`.";
    Some(Problem::new(
        &rule.terms.span,
        format!("`{pattern}` is taken to be inside the project"),
        help,
    ))
}
