//! A policy's rules as the client's own deny rules, which hold even where no hook runs.

use hookgate_core::policy::{Denied, On, PathRule, Policy, Rule};
use hookgate_core::{Access, Verdict};

use crate::clients::json_text::ListItem;
use crate::clients::{Ban, Client};

/// The entries, and a sentence for each rule that they cannot express exactly.
pub fn entries(client: &dyn Client, policy: &Policy) -> (Vec<ListItem>, Vec<String>) {
    let paths = policy
        .paths
        .iter()
        .map(|path| (&path.terms, for_path(client, path)));
    let rules = policy
        .rules
        .iter()
        .map(|rule| (&rule.terms, for_rule(client, rule)));
    let limits = policy
        .limits
        .iter()
        .map(|limit| (&limit.terms, Err("it adds calls up")));
    let (mut entries, mut left_out) = (Vec::new(), Vec::new());
    for (terms, expressed) in paths.chain(rules).chain(limits) {
        match expressed.and_then(|found| {
            if terms.otherwise == Verdict::Deny {
                Ok(found)
            } else {
                Err("its outcome is not `deny`")
            }
        }) {
            Ok(found) => entries.extend(found),
            Err(why) => left_out.push(format!(
                "{} has no native form, because {why}. Only the hook enforces it.",
                terms.name
            )),
        }
    }
    let has_write_half = |rule: &&PathRule| {
        rule.hides()
            && !rule.deny.contains(&Denied::Read)
            && rule.terms.otherwise == Verdict::Deny
            && for_path(client, rule).is_ok()
    };
    left_out.extend(policy.paths.iter().filter(has_write_half).map(|rule| {
        format!(
            "{} has a native form only for `write`, because programs may still use its files. Only the hook enforces `show`.",
            rule.terms.name
        )
    }));
    (entries, left_out)
}

fn for_path(client: &dyn Client, rule: &PathRule) -> Result<Vec<ListItem>, &'static str> {
    if !rule.unless_command.is_empty() {
        return Err("it exempts commands");
    }
    if rule.only.is_some() {
        return Err("it depends on what git tracks");
    }
    let accesses: &[Access] = match (
        rule.deny.contains(&Denied::Read),
        [true, false].map(|exists| rule.denies_writing(exists)),
    ) {
        (true, [true, true]) => &[Access::Read, Access::Write],
        (false, [true, true]) => &[Access::Write],
        (true, _) => return Err("a native rule against reading also blocks writing"),
        (false, [false, false]) => return Err("programs may still use its files"),
        (false, _) => return Err("a native rule cannot tell creating a file from changing it"),
    };
    let mut entries = Vec::new();
    for (start, glob, folders_only) in rule.patterns.plain().ok_or("it uses `!` or braces")? {
        for &access in accesses {
            let ban = Ban::Path {
                start,
                glob,
                folders_only,
                access,
            };
            entries.extend(
                client
                    .native_entries(&ban)
                    .ok_or("the client has no such rule")?,
            );
        }
    }
    Ok(entries)
}

fn for_rule(client: &dyn Client, rule: &Rule) -> Result<Vec<ListItem>, &'static str> {
    if !rule.chooser.commands.is_empty() {
        return Err("native rules match a command's text, and not what it runs");
    } else if rule.on != On::Call
        || rule.chooser.when.is_some()
        || rule.require.is_some()
        || !rule.needs.is_empty()
    {
        return Err("it has a condition");
    }
    let entries: Option<Vec<_>> = rule
        .chooser
        .tools
        .iter()
        .map(|tool| client.native_entries(&Ban::Tool(tool)))
        .collect();
    let entries = entries
        .filter(|entries| !entries.is_empty())
        .ok_or("it does not name each tool with its server")?;
    Ok(entries.concat())
}
