//! The commits that deleting a branch would leave on no other.

use anyhow::Result;

use super::{Checkout, GitStep};

/// Gives each lost commit as its short id and its subject.
pub fn lost_commits(checkout: &Checkout, step: &GitStep) -> Result<Vec<String>> {
    let command = step.command;
    let is_forced = command.has(&["-D"])
        || (command.has(&["-d", "--delete"]) && command.has(&["-f", "--force"]));
    let names: Vec<&str> = match command.subcommand.as_str() {
        "branch" if is_forced && !command.has(&["-r", "--remotes"]) => {
            command.operands.iter().map(String::as_str).collect()
        }
        "update-ref" if command.has(&["-d"]) => Vec::from_iter(
            command
                .operand(0)
                .and_then(|name| name.strip_prefix("refs/heads/")),
        ),
        _ => return Ok(Vec::new()),
    };
    let (settings, earlier) = (checkout.repository.settings()?, checkout.earlier()?);
    let mut lost = Vec::new();
    for name in &names {
        let full_name = format!("refs/heads/{name}");
        // After a squashed merge the remote's branch is gone, and only this tells that it was pushed.
        let was_pushed = settings.contains(&(format!("branch.{name}.merge"), full_name.clone()));
        let keeps_it = |step: &GitStep| {
            step.command
                .is(&["merge", "push", "tag", "branch", "cherry-pick", "bundle"])
                && !step.command.has(&["-d", "-D", "--delete"])
                && step.command.operands.iter().any(|word| word == name)
        };
        if was_pushed || earlier.iter().any(keeps_it) {
            continue;
        }
        let others = Vec::from_iter(names.iter().map(|name| format!("--exclude={name}")));
        let mut question = vec![
            "log",
            "--no-merges",
            "--format=%H %h %s",
            &full_name,
            "--not",
        ];
        question.extend(others.iter().map(String::as_str));
        question.extend(["--branches", "--remotes", "--tags", "--"]);
        let alone = checkout.repository.lines(&question)?;
        if alone.is_empty() {
            continue;
        }
        // A commit that was rebased or picked lives on under another id.
        let copies = checkout.repository.lines(&["cherry", "HEAD", &full_name])?;
        let commits = alone.iter().filter_map(|line| line.split_once(' '));
        let commits = commits.filter(|(id, _)| !copies.contains(&format!("- {id}")));
        lost.extend(commits.map(|(_, words)| words.to_owned()));
    }
    Ok(lost)
}
