//! What the hooks depend on: the ledger, the formatters and the MCP servers' names.

use std::collections::{BTreeSet, HashSet};

use super::{Findings, Level, error_if};
use crate::format::Workspace;
use crate::ledger::Ledger;
use crate::policy::{Chooser, Policy};
use crate::project::Project;
use crate::protocol::Tool;
use crate::text;

const MAX_FILES: usize = 5000;

pub fn ledger(project: &Project, policy: &Policy, findings: &mut Findings) {
    match policy.require_its_ledger().and_then(|()| Ledger::open(project, false)).and_then(|ledger| ledger.examine()) {
        Ok(()) => findings.ok("The ledger works."),
        Err(cause) => findings.add(
            Level::Warning,
            "The calls that need the ledger are denied.",
            format!("See to this: {cause:#}"),
        ),
    }
}

pub fn formatters(project: &Project, findings: &mut Findings) {
    let Ok(workspace) = Workspace::at(&project.root) else { return };
    let (mut kinds, mut found) = (HashSet::new(), BTreeSet::new());
    for entry in ignore::WalkBuilder::new(&project.root).require_git(false).build().flatten().take(MAX_FILES) {
        let file = entry.path();
        if kinds.insert((file.parent().map(ToOwned::to_owned), file.extension().map(ToOwned::to_owned))) {
            found.extend(workspace.wanted_formatter(file));
        }
    }
    for (name, is_installed) in found {
        match is_installed {
            true => findings.ok(format!("{name} is ready to format edits.")),
            false => findings.add(
                Level::Warning,
                format!("This project uses {name}, which is not installed."),
                "Install it, or list it in `[format] disable`.",
            ),
        }
    }
}

/// `None` if the project has no `.mcp.json`.
pub fn server_names(project: &Project) -> Option<Vec<String>> {
    let text = std::fs::read_to_string(project.root.join(".mcp.json")).ok()?;
    let file: serde_json::Value = serde_json::from_str(text::without_bom(&text)).unwrap_or_default();
    Some(file["mcpServers"].as_object().into_iter().flatten().map(|(name, _)| Tool::spell_server(name)).collect())
}

pub fn servers(project: &Project, policy: &Policy, findings: &mut Findings) {
    let Some(known) = server_names(project) else { return };
    let named = |chooser: &Chooser| -> Vec<String> {
        let server = |tool: &crate::policy::ToolPattern| {
            tool.server.clone().or_else(|| Some(tool.name.strip_prefix("mcp__")?.split_once("__")?.0.to_owned()))
        };
        chooser.tools.iter().filter_map(server).filter(|name| !name.contains('*') && !known.contains(name)).collect()
    };
    let enforcing =
        policy.rules.iter().map(|rule| &rule.chooser).chain(policy.limits.iter().map(|limit| &limit.chooser));
    let enforced: BTreeSet<String> = enforcing.flat_map(named).collect();
    for name in policy.choosers().flat_map(named).collect::<BTreeSet<_>>() {
        // With no likely name there, the server may come from a plugin or the user's own settings.
        let meant = text::closest(&name, known.iter().map(String::as_str));
        let fix = meant.map_or(
            format!("Use its name there ({}), unless it is configured elsewhere.", known.join(", ")),
            |meant| format!("Did you mean `{meant}`?"),
        );
        findings.add(
            error_if(meant.is_some() && enforced.contains(&name)),
            format!("The policy names the server `{name}`, which is not in .mcp.json."),
            fix,
        );
    }
}
