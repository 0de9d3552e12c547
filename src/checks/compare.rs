//! Runs one check on the code as it is and as the turn found it, to learn which findings are new.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use hookgate_core::policy::Check;
use hookgate_core::text;
use hookgate_host::Deadline;

use super::findings::{self, Finding, Versions};
use super::run::{self, Report};
use super::{Changes, copy};
use crate::workspace::{Workspace, files, programs};

#[derive(Default)]
pub struct NewFindings {
    pub lines: Vec<String>,
    /// Why the check could not run on the earlier code. `lines` then has the findings on the changed lines.
    pub earlier_failure: Option<anyhow::Error>,
}

pub fn new_findings(
    workspace: &Workspace,
    check: &Check,
    top: &Path,
    changes: &Changes,
    deadline: Deadline,
) -> Result<NewFindings> {
    let is_matched = |name: &&String| workspace.matcher(&top.join(name))(&check.patterns);
    let names = Vec::from_iter(changes.keys().filter(is_matched));
    let Some(first) = names.first().map(|name| top.join(name)) else {
        return Ok(NewFindings::default());
    };
    let root = workspace.project.checkout_of(&first).unwrap_or(top);
    let name = check.command.first().map_or("", String::as_str);
    let program = programs::find(name, &first, top, root).with_context(|| {
        format!("{name} is not installed. Install it, or remove the check from the policy.")
    })?;
    let run_in = |tree: &Path| {
        let folder = tree.join(root.strip_prefix(top).unwrap_or("".as_ref()));
        run::check(workspace, check, &program, &folder, tree, &names, deadline)
    };
    let now = run_in(top)?;
    if now.findings.is_empty() && now.failure.is_none() {
        return Ok(NewFindings::default());
    }
    let versions = |(name, earlier): (&String, &Option<String>)| {
        let earlier = earlier.as_deref().unwrap_or("");
        (
            name.clone(),
            Versions::new(earlier, &files::read(&top.join(name))),
        )
    };
    let changed: HashMap<_, _> = changes.iter().map(versions).collect();
    // Every finding in a new file is new, so it needs no run on the earlier code.
    let is_in_new_file = |finding: &Finding| changes.get(&finding.file) == Some(&None);
    let has_earlier = !check.takes_files() || names.iter().any(|name| changes[*name].is_some());
    let needs_earlier =
        has_earlier && (now.failure.is_some() || !now.findings.iter().all(is_in_new_file));
    let earlier =
        needs_earlier.then(|| run_in(&copy::make(workspace, top, changes, deadline)?.top));
    let mut earlier_failure = None;
    let new = match (now.failure, earlier) {
        // The check passed before, so the turn has broken it.
        (Some(output), Some(Ok(Report { failure: None, .. }))) => {
            return Ok(NewFindings {
                lines: output.lines().map(str::to_owned).collect(),
                earlier_failure,
            });
        }
        (Some(output), _) => bail!(
            "it failed without naming a line. Run `{}` to see why: {}",
            check.command.join(" "),
            text::one_line(&output, 300)
        ),
        (None, Some(Ok(earlier))) if earlier.failure.is_none() => {
            findings::added(now.findings, earlier.findings, &changed)
        }
        (None, earlier) => {
            earlier_failure =
                earlier.map(|run| run.err().unwrap_or_else(|| anyhow!("it failed there.")));
            let is_changed = |finding: &Finding| {
                changed
                    .get(&finding.file)
                    .is_some_and(|file| file.has_changed(finding.line))
                    || is_in_new_file(finding)
            };
            now.findings.into_iter().filter(is_changed).collect()
        }
    };
    let lines = new
        .iter()
        .filter_map(|finding| line_for(workspace, top, finding));
    Ok(NewFindings {
        lines: lines.collect(),
        earlier_failure,
    })
}

/// The finding as Claude is told it. A finding in a file that Claude may not read is left out.
fn line_for(workspace: &Workspace, top: &Path, finding: &Finding) -> Option<String> {
    let file = top.join(&finding.file);
    let (matches, mut rules) = (workspace.matcher(&file), workspace.policy.paths.iter());
    let is_guarded = rules.any(|rule| rule.guards_content() && matches(&rule.patterns));
    let shown = workspace.project.show(&file);
    (!is_guarded).then(|| format!("{shown}:{}: {}", finding.line, finding.message))
}
