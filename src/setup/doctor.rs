//! Finds the ways in which a gate is silently off.

use std::collections::BTreeSet;

use anyhow::Result;
use hookgate_core::policy::{Chooser, On, Policy};
use hookgate_core::{ToolId, ToolPattern, text, tool};
use hookgate_host::policy_files;
use hookgate_host::project::Project;

use super::{announcements, ledger, survey};
use crate::clients::{ChosenTools, Client, Findings, Level, Needs};
use crate::replay::Simulation;
use crate::{clients, secrets};

pub fn examine(clients: &[&dyn Client], project: &Project) -> Findings {
    let mut findings = Findings::default();
    let policy = policy(project, &mut findings);
    layers(&policy, &mut findings);
    for client in clients {
        client.examine(project, &needs(&policy), &mut findings);
        if let Err(cause) = attached_calls(*client, project, &policy, &mut findings) {
            let message = format!("Skills and imports were not checked: {cause:#}");
            findings.add(Level::Warning, message, "Run this again.");
        }
    }
    if let Some(message) = survey::unignored_secrets(&policy, project) {
        findings.add(Level::Warning, message, survey::IGNORE_THEM);
    }
    ledger::examine(project, &policy, &mut findings);
    announcements::examine(project, &policy, &mut findings);
    formatters(project, &mut findings);
    for client in clients {
        servers(*client, project, &policy, &mut findings);
    }
    findings
}

/// Reports whether the policy is valid, and returns as much of it as can be read.
fn policy(project: &Project, findings: &mut Findings) -> Policy {
    let checked = policy_files::check(&project.policy_file());
    match checked.as_ref().map(|(policy, problems)| {
        problems
            .iter()
            .find(|problem| !problem.is_note())
            .map(|first| policy.sources.one_line(first))
    }) {
        Ok(None) => findings.ok("The policy is valid."),
        Ok(Some(problem)) => findings.add(
            Level::Error,
            problem,
            "Run `hookgate check`, and fix what it shows.",
        ),
        Err(cause) => findings.add(
            Level::Error,
            cause.to_string(),
            "Then run `hookgate check`.",
        ),
    }
    checked.map_or_else(|_| Policy::default(), |(policy, _)| policy)
}

/// Reports what makes the policy in force stricter or milder than the project's entries say.
fn layers(policy: &Policy, findings: &mut Findings) {
    let places: Vec<_> = policy_files::other_layers().collect();
    // Without a home folder, only the system's policy has a place.
    let owners = ["The user's", "The system's"]
        .into_iter()
        .skip(2usize.saturating_sub(places.len()));
    for (owner, file) in owners.zip(places).filter(|(_, file)| file.exists()) {
        findings.ok(format!(
            "{owner} policy, {}, adds to the project's.",
            file.display()
        ));
    }
    let softened = policy.terms().filter(|terms| terms.would_be.is_some());
    let names: Vec<&str> = softened.map(|terms| terms.name.as_str()).collect();
    if !names.is_empty() {
        findings.add(
            Level::Warning,
            format!(
                "Under `mode = \"warn\"`, these only warn: {}.",
                names.join(", ")
            ),
            "See `hookgate log` for what they would have stopped, then remove that line.",
        );
    }
}

fn needs(policy: &Policy) -> Needs<'_> {
    fn chosen(chooser: &Chooser) -> ChosenTools<'_> {
        ChosenTools {
            patterns: &chooser.tools,
            only_commands: !chooser.commands.is_empty(),
        }
    }
    let is_mcp = |tool: &ToolPattern| !tool::is_built_in(&tool.name);
    Needs {
        guards_paths: !policy.paths.is_empty(),
        has_stop_rules: policy.rules_on(On::Stop).next().is_some(),
        hides: policy.hides(),
        filter_folder: secrets::filter_folder().unwrap_or_default(),
        awaits_results: policy.rules_on(On::Result).next().is_some()
            || policy
                .facts
                .iter()
                .any(|fact| fact.chooser.tools.iter().any(is_mcp)),
        calls: policy.choosers().map(chosen).collect(),
        results: policy
            .rules_on(On::Result)
            .map(|rule| chosen(&rule.chooser))
            .collect(),
    }
}

/// Reports the imports and skills that the policy stops. Only path rules count here, since a rule or a limit may well
/// be met by the time that a skill is used.
fn attached_calls(
    client: &dyn Client,
    project: &Project,
    policy: &Policy,
    findings: &mut Findings,
) -> Result<()> {
    let mut simulation = Simulation::new(clients::DEFAULT, policy, project)?;
    for (calls, level, does, fix) in [
        (
            client.imports(project)?,
            Level::Error,
            "imports a file that no hook can then keep from Claude",
            "Remove the @, or put the name in backticks.",
        ),
        (
            client.skill_calls(project)?,
            Level::Warning,
            "runs or attaches what the policy stops",
            "Change that line. The gate refuses the skill, unless a subagent preloads it.",
        ),
    ] {
        for call in calls {
            let answer = simulation.answer(&hookgate_core::Event::before(
                call.call,
                clients::PROBE_SESSION,
                &project.root,
            ));
            if !answer.verdict.lets_run()
                && policy
                    .paths
                    .iter()
                    .any(|path| path.terms.name == answer.rule)
            {
                let (file, line, rule) = (project.show(&call.file), call.line, answer.rule);
                findings.add(level, format!("{file}:{line} {does} (`{rule}`)."), fix);
            }
        }
    }
    Ok(())
}

fn formatters(project: &Project, findings: &mut Findings) {
    for (name, is_installed) in survey::formatters(&project.root) {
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

fn servers(client: &dyn Client, project: &Project, policy: &Policy, findings: &mut Findings) {
    let Some((known, file)) = client.servers(project) else {
        return;
    };
    let named = |chooser: &Chooser| -> Vec<String> {
        let absent = |tool: &ToolPattern| match &tool.server {
            Some(server) => {
                (!known.iter().any(|name| tool.chooses_server(name))).then(|| server.clone())
            }
            None => (ToolId::parse(&tool.name).server().map(str::to_owned))
                .filter(|name| !name.contains('*') && !known.contains(name)),
        };
        chooser.tools.iter().filter_map(absent).collect()
    };
    let enforcing = policy
        .rules
        .iter()
        .map(|rule| &rule.chooser)
        .chain(policy.limits.iter().map(|limit| &limit.chooser));
    let enforced: BTreeSet<String> = enforcing.flat_map(named).collect();
    for name in policy.choosers().flat_map(named).collect::<BTreeSet<_>>() {
        // With no likely name there, the server may come from a plugin or the user's own settings.
        let meant =
            text::closest(&name, known.iter().map(String::as_str)).filter(|_| !name.contains('*'));
        let fix = meant.map_or(
            format!(
                "Use its name there ({}), unless it is configured elsewhere.",
                known.join(", ")
            ),
            |meant| format!("Did you mean `{meant}`?"),
        );
        findings.add(
            Level::error_if(meant.is_some() && enforced.contains(&name)),
            format!("The policy names the server `{name}`, which is not in {file}."),
            fix,
        );
    }
}
