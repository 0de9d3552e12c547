//! Runs the project's linters and type checkers, and tells Claude only the findings that its turn has added.

mod copy;
mod findings;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hookgate_core::policy::{Check, CheckOn};
use hookgate_core::{Answer, Verdict, text};
use hookgate_host::{Deadline, process, store};
use serde::{Deserialize, Serialize};

use self::findings::{Finding, Versions};
use super::filter::{self, TooSlow};
use super::{Workspace, launch};
use crate::secrets::Secrets;

/// After this many returns in a row, the user takes over.
const MAX_RETURNS: u32 = 3;
const MAX_SHOWN: usize = 20;
/// More would not fit on a command line on Windows.
const MAX_ARGUMENTS: usize = 200;

/// Each changed file of a checkout, with its text when the turn began. A new one has none.
pub type Changes = BTreeMap<String, Option<String>>;

/// What a stop that has sent Claude back leaves for the next.
#[derive(Default, Serialize, Deserialize)]
struct Unfinished {
    changes: Changes,
    returns: u32,
}

/// One run of a check.
#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    /// What it printed, if it failed without naming a line.
    failure: Option<String>,
}

impl Workspace {
    pub(super) fn has_checks(&self, on: CheckOn) -> bool {
        self.policy.checks.iter().any(|check| check.on == on)
    }

    pub(super) fn check_edit(
        &self,
        session: &str,
        top: &Path,
        changes: &Changes,
        deadline: Deadline,
    ) -> Answer {
        let (found, notices) = self.run_checks(CheckOn::Edit, session, top, changes, deadline);
        Answer::tell_model(found).and(notices)
    }

    /// `can_return` is whether the client lets a hook send the model back.
    pub(super) fn check_stop(
        &self,
        session: &str,
        top: &Path,
        mut changes: Changes,
        can_return: bool,
        deadline: Deadline,
    ) -> Result<Answer> {
        let note = self.note_file(session, "checks")?;
        let mut last: Unfinished = store::read(&note).unwrap_or_default();
        self.forget_checks(session);
        changes.append(&mut last.changes);
        let (found, notices) = self.run_checks(CheckOn::Stop, session, top, &changes, deadline);
        let returns = last.returns + 1;
        let answer = if found.is_empty() {
            Answer::default()
        } else if returns > MAX_RETURNS || !can_return {
            Answer::tell_user(format!(
                "Claude finished with findings that it has not fixed. {found}"
            ))
        } else {
            store::write(&note, &Unfinished { changes, returns })?;
            Answer::new(
                Verdict::Deny,
                format!(
                    "{found}\nFix these before you finish. Earlier findings are not listed, and need no fix."
                ),
            )
        };
        Ok(answer.and(notices))
    }

    /// A new prompt starts a new count.
    pub(super) fn forget_checks(&self, session: &str) {
        let _ = self.note_file(session, "checks").map(fs::remove_file);
    }

    /// The new findings in words, and what the user must be told.
    fn run_checks(
        &self,
        on: CheckOn,
        session: &str,
        top: &Path,
        changes: &Changes,
        deadline: Deadline,
    ) -> (String, Answer) {
        let (mut found, mut notices) = (Vec::new(), Vec::new());
        for check in self.policy.checks.iter().filter(|check| check.on == on) {
            let mut tell = |topic: &str, words: String| {
                let is_news = self.is_first(session, &format!("{topic} {}", check.name));
                notices.extend(is_news.then(|| format!("hookgate's check {} {words}", check.name)));
            };
            let mut fall_back = |cause: anyhow::Error| {
                tell(
                    "earlier",
                    format!(
                        "could not be run on the earlier code, so Claude is told only of the lines that it has changed: {cause:#}"
                    ),
                );
            };
            match self.new_findings(check, top, changes, deadline, &mut fall_back) {
                Ok(lines) if lines.is_empty() => {}
                Ok(lines) => found.push(summary(&check.name, lines)),
                Err(cause) => tell("failed", format!("was skipped, because {cause:#}")),
            }
        }
        // A message may quote the code.
        let secrets = Secrets::new(&self.policy, &self.project);
        (
            secrets.hide(&found.join("\n")),
            Answer::tell_user(secrets.hide(&notices.join("\n"))),
        )
    }

    fn new_findings(
        &self,
        check: &Check,
        top: &Path,
        changes: &Changes,
        deadline: Deadline,
        fall_back: &mut dyn FnMut(anyhow::Error),
    ) -> Result<Vec<String>> {
        let is_matched = |name: &&String| {
            check
                .patterns
                .matches(&self.anchors.locate(&top.join(name), false), &self.anchors)
        };
        let names = Vec::from_iter(changes.keys().filter(is_matched));
        let Some(first) = names.first().map(|name| top.join(name)) else {
            return Ok(Vec::new());
        };
        let root = self.project.checkout_of(&first).unwrap_or(top);
        let name = check.command.first().map_or("", String::as_str);
        let program = launch::custom_program(name, &first, top, root).with_context(|| {
            format!("{name} is not installed. Install it, or remove the check from the policy.")
        })?;
        let run = |tree: &Path| {
            self.run_check(
                check,
                &program,
                &tree.join(root.strip_prefix(top).unwrap_or("".as_ref())),
                tree,
                &names,
                deadline,
            )
        };
        let now = run(top)?;
        if now.findings.is_empty() && now.failure.is_none() {
            return Ok(Vec::new());
        }
        let versions = |(name, earlier): (&String, &Option<String>)| {
            let now = fs::read(top.join(name)).unwrap_or_default();
            (
                name.clone(),
                Versions::new(earlier.as_deref().unwrap_or(""), &text::decode(&now)),
            )
        };
        let changed: HashMap<_, _> = changes.iter().map(versions).collect();
        // All that is found in a new file is new.
        let is_in_new_file = |finding: &Finding| changes.get(&finding.file) == Some(&None);
        let has_earlier = !check.takes_files() || names.iter().any(|name| changes[*name].is_some());
        let needs_earlier =
            has_earlier && (now.failure.is_some() || !now.findings.iter().all(is_in_new_file));
        let earlier = needs_earlier.then(|| run(&self.copy_before(top, changes, deadline)?.top));
        let mut new = match (now.failure, earlier) {
            // It passed before, so the turn has broken it.
            (Some(output), Some(Ok(Report { failure: None, .. }))) => {
                return Ok(output.lines().map(str::to_owned).collect());
            }
            (Some(output), _) => bail!(
                "it failed without naming a line. Run `{}` to see why: {}",
                check.command.join(" "),
                text::one_line(&output, 300)
            ),
            (
                None,
                Some(Ok(Report {
                    findings,
                    failure: None,
                })),
            ) => findings::added(now.findings, findings, &changed),
            (None, earlier) => {
                earlier.into_iter().for_each(|earlier| {
                    fall_back(earlier.map_or_else(|cause| cause, |_| anyhow!("it failed there.")))
                });
                let is_changed = |finding: &Finding| {
                    changed
                        .get(&finding.file)
                        .is_some_and(|file| file.has_changed(finding.line))
                        || is_in_new_file(finding)
                };
                now.findings.into_iter().filter(is_changed).collect()
            }
        };
        let is_unread = |finding: &Finding| {
            let place = self.anchors.locate(&top.join(&finding.file), false);
            self.policy
                .paths
                .iter()
                .any(|rule| rule.guards_content() && rule.patterns.matches(&place, &self.anchors))
        };
        new.retain(|finding| !is_unread(finding));
        let line =
            |Finding {
                 file,
                 line,
                 message,
                 ..
             }| format!("{}:{line}: {message}", self.project.show(&top.join(file)));
        Ok(new.into_iter().map(line).collect())
    }

    fn run_check(
        &self,
        check: &Check,
        program: &Path,
        folder: &Path,
        top: &Path,
        names: &[&String],
        deadline: Deadline,
    ) -> Result<Report> {
        let files = names
            .iter()
            .map(|name| top.join(name))
            .filter(|file| file.is_file());
        // With `./`, no name can be taken for an option.
        let files = Vec::from_iter(
            files.map(|file| Path::new(".").join(file.strip_prefix(folder).unwrap_or(&file))),
        );
        let batches = match check.takes_files() {
            true => files.chunks(MAX_ARGUMENTS).collect(),
            false => vec![&files[..0]],
        };
        let mut report = Report::default();
        for batch in batches {
            let mut command = Command::new(program);
            for (index, word) in check.command.iter().enumerate().skip(1) {
                match word.as_str() {
                    Check::FILES => command.args(batch),
                    // A project's ruff may be set to fix what it finds.
                    "check" if check.command[index - 1].ends_with("ruff") => command.args(
                        ["check", "--no-fix", "--no-cache", "--force-exclude"]
                            .into_iter()
                            .filter(|word| {
                                *word == "check" || !check.command.iter().any(|given| given == word)
                            }),
                    ),
                    _ => command.arg(word),
                };
            }
            command.envs([("NO_COLOR", "1"), ("RUSTUP_AUTO_INSTALL", "0")]);
            if top != self.top_of(top).unwrap_or("".as_ref()) {
                // Where all projects share one, the copy's build would be taken for the project's own.
                command.env("CARGO_TARGET_DIR", top.join("target"));
            }
            let timeout = self
                .policy
                .format
                .check_timeout
                .to_std()
                .unwrap_or_default();
            let output = filter::start(
                &mut command,
                folder,
                &process::stream(b"")?,
                timeout.min(deadline.left()),
                None,
            );
            let output = output.map_err(|cause| match cause.is::<TooSlow>() && deadline.is_over() {
                true => anyhow!("the hook's time ran out. Give it fewer files, or run it once yourself to fill its cache."),
                false => cause,
            })?;
            ensure!(
                output.status.code().is_some(),
                "it ended with {}. Run `{}` to see why.",
                output.status,
                check.command.join(" ")
            );
            let printed = [output.stdout, output.stderr].join(&b'\n');
            let printed = String::from_utf8_lossy(&printed);
            let findings = findings::read(&printed, folder, top);
            if findings.is_empty() && !output.status.success() {
                report.failure = Some(
                    Some(printed.trim().to_owned())
                        .filter(|text| !text.is_empty())
                        .unwrap_or(format!("It ended with {}.", output.status)),
                );
            }
            report.findings.extend(findings);
        }
        Ok(report)
    }
}

fn summary(name: &str, lines: Vec<String>) -> String {
    let shown = lines
        .iter()
        .take(MAX_SHOWN)
        .map(|line| text::one_line(line, 300));
    let more = lines.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0);
    let all = std::iter::once(format!("The check {name} has new findings from this turn:"))
        .chain(shown)
        .chain(more.map(|more| format!("And {more} more.")));
    Vec::from_iter(all).join("\n")
}
