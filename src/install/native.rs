//! A policy's rules as Claude Code's own deny rules, which hold even where no hook runs.

use crate::effects::Access;
use crate::policy::{On, Otherwise, PathRule, Policy, Rule};
use crate::protocol::Tool;

/// A list in the settings, such as `permissions.deny`, and a text to put in it.
pub type Entry = (String, String);

const DENY: &str = "permissions.deny";

/// The entries, and a sentence for each rule that they cannot express exactly.
pub fn entries(policy: &Policy) -> (Vec<Entry>, Vec<String>) {
    let paths = policy.paths.iter().map(|path| (&path.terms, for_path(path)));
    let rules = policy.rules.iter().map(|rule| (&rule.terms, for_rule(rule)));
    let limits = policy.limits.iter().map(|limit| (&limit.terms, Err("it adds calls up")));
    let (mut entries, mut left_out) = (Vec::new(), Vec::new());
    for (terms, expressed) in paths.chain(rules).chain(limits) {
        match expressed.and_then(|found| {
            if terms.otherwise == Otherwise::Deny { Ok(found) } else { Err("its outcome is not `deny`") }
        }) {
            Ok(found) => entries.extend(found),
            Err(why) => {
                left_out.push(format!("{} has no native form, because {why}. Only the hook enforces it.", terms.name))
            }
        }
    }
    (entries, left_out)
}

fn for_path(rule: &PathRule) -> Result<Vec<Entry>, &'static str> {
    if !rule.unless_command.is_empty() {
        return Err("it exempts commands");
    }
    let mut entries = Vec::new();
    for (start, glob, folders_only) in rule.patterns.plain().ok_or("it uses `!` or braces")? {
        for access in &rule.deny {
            let (tool, list) = if *access == Access::Read { ("Read", "denyRead") } else { ("Edit", "denyWrite") };
            entries.push((DENY.into(), format!("{tool}({start}{glob}{})", if folders_only { "/**" } else { "" })));
            // On Linux the sandbox takes no wildcards, and it spells its paths as a shell does.
            let start =
                [("/", "./"), ("//", "/")].iter().find(|(ours, _)| *ours == start).map_or(start, |(_, theirs)| theirs);
            entries.extend(
                (!glob.contains(['*', '?', '[', '\\']))
                    .then(|| (format!("sandbox.filesystem.{list}"), format!("{start}{glob}"))),
            );
        }
    }
    Ok(entries)
}

fn for_rule(rule: &Rule) -> Result<Vec<Entry>, &'static str> {
    if !rule.chooser.commands.is_empty() {
        return Err("native rules match a command's text, and not what it runs");
    } else if rule.on != On::Call || rule.chooser.when.is_some() || rule.require.is_some() || !rule.needs.is_empty() {
        return Err("it has a condition");
    }
    let full_name = |tool: &crate::policy::ToolPattern| {
        let name = tool.server.as_ref().map_or(tool.name.clone(), |server| format!("mcp__{server}__{}", tool.name));
        (!name.contains('*') && (name.starts_with("mcp__") || Tool::is_built_in(&name)))
            .then(|| (DENY.to_owned(), name))
    };
    let names: Option<Vec<Entry>> = rule.chooser.tools.iter().map(full_name).collect();
    names.filter(|names| !names.is_empty()).ok_or("it does not name each tool with its server")
}
