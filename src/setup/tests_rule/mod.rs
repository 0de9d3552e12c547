//! The rule that `init --tests COMMAND` writes: tests before a commit.

mod runners;
mod suggest;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::policy::Policy;
use hookgate_core::{Event, EventKind, Run, Stage};
use hookgate_effects::Unset;
use hookgate_host::project::Project;
use hookgate_host::snapshot::Snapshot;
use hookgate_host::{Deadline, pathname};
use regex::Regex;

pub use suggest::suggest;

use crate::clients;
use crate::clients::claude::tools;
use crate::paths::ProjectFiles;

const FACT: &str = "tests_passed";
const RULE: &str = "test-before-commit";
/// The test command follows this heading, so that a later `init` can tell its own text from a team's.
const HEADING: &str = "# Tests before a commit, written for ";

/// The policy with the rule for this command, and the cases with one for it.
pub fn add(policy: &str, cases: &str, command: &str, root: &Path) -> Result<(String, String)> {
    let command = command.trim();
    let earlier = policy
        .lines()
        .find_map(|line| serde_json::from_str::<String>(line.strip_prefix(HEADING)?).ok());
    if earlier.as_deref() == Some(command) {
        return Ok((policy.to_owned(), cases.to_owned()));
    }
    let (policy, cases) = match earlier {
        Some(old) => (
            without(policy, &entries(&old, root)?),
            without(cases, &case(&old)),
        ),
        None => (policy.to_owned(), cases.to_owned()),
    };
    let tables: toml::Table = policy
        .parse()
        .ok()
        .context("the policy is not valid TOML. Run `hookgate check`.")?;
    let has = |table: &str, name: &str| {
        tables
            .get(table)
            .and_then(|table| table.get(name))
            .is_some()
    };
    if has("facts", FACT) || has("rules", RULE) {
        bail!(
            "the policy has its own `{FACT}` or `{RULE}`. Edit them there, or remove both and run this again."
        );
    } else if let Some(name) = ["command", "git"]
        .into_iter()
        .find(|name| has("facts", name) || has("let", name))
    {
        bail!(
            "the policy's own `{name}` hides the one that the rule needs. Rename it and run this again."
        );
    }
    Ok((
        appended(&policy, &entries(command, root)?),
        appended(&cases, &case(command)),
    ))
}

fn in_line_ends_of(file: &str, text: &str) -> String {
    text.replace('\n', if file.contains("\r\n") { "\r\n" } else { "\n" })
}

fn appended(file: &str, text: &str) -> String {
    let gap = if file.is_empty() || file.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    format!("{file}{}", in_line_ends_of(file, &format!("{gap}{text}")))
}

fn without(file: &str, text: &str) -> String {
    file.replacen(&in_line_ends_of(file, text), "", 1)
}

/// Quotes a text for both TOML and CEL. The result never holds three single quotes, which would end the expression.
fn quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace("''", r"'\u0027").replace('\u{7f}', r"\u007f")
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<String> = items
        .into_iter()
        .map(|item| quoted(item.as_ref()))
        .collect();
    format!("[{}]", items.join(", "))
}

/// The programs that must succeed for the command to, without those that only start them.
fn test_runs(command: &str, project: &Project) -> Result<Vec<Run>> {
    let (policy, call) = (Policy::default(), tools::command(command)?);
    let (files, event) = (
        ProjectFiles::new(clients::DEFAULT, &policy, project),
        Event::new(Stage::Other, EventKind::Other),
    );
    let snapshot = Snapshot::new(&policy, project, Deadline::for_event());
    let effects = crate::context::Context::new(&files, &snapshot, &event, None).effects(
        &call,
        &project.root,
        Unset::Unknown,
    )?;
    let is_test = |run: &&Run| {
        effects.proved.contains(&run.id)
            && !run.is_bystander()
            && !effects.runs.iter().any(|inner| run.starts(inner))
    };
    let runs: Vec<Run> = effects.runs.iter().filter(is_test).cloned().collect();
    ensure!(
        !runs.is_empty() && !runs.iter().any(Run::is_dry_run),
        "that command's success would not show that tests have passed. Give one such as `npm test`, with no pipe after it."
    );
    Ok(runs)
}

fn entries(command: &str, root: &Path) -> Result<String> {
    let root = pathname::real(root);
    let runs = test_runs(command, &Project::at(&root))?;
    let mut watched = Vec::new();
    for ending in runs
        .iter()
        .flat_map(|run| runners::of(unversioned(run)).watched.iter().copied())
    {
        watched.extend((!watched.contains(&ending)).then_some(ending));
    }
    let names: Vec<String> = (1..=runs.len())
        .map(|n| {
            if n == 1 {
                FACT.into()
            } else {
                format!("{FACT}_{n}")
            }
        })
        .collect();
    let mut text = format!("\n{HEADING}{}\n", quoted(command));
    for (name, run) in names.iter().zip(&runs) {
        text += &fact(name, run, &root, &watched)?;
    }
    let shown = command.replace('{', "{{").replace('}', "}}");
    let reason = format!(
        "Run `{shown}` from the root on the current code, whole and with no pipe after it, then commit."
    );
    Ok(text
        + &format!(
            r#"[rules.{RULE}]
command = "git commit"
# A commit of other files needs no run. Keep these endings in step with `while_unchanged`.
when = '''
git.staged.size() == 0 ? !command.args.exists(arg, arg in ["--amend", "--allow-empty"])
: git.staged.exists(file, {}.exists(ending, file.endsWith(ending)))
'''
needs = {}
reason = {}
"#,
            list(&watched),
            list(&names),
            quoted(&reason)
        ))
}

fn unversioned(run: &Run) -> &str {
    match run
        .program
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
    {
        "python" => "python",
        _ => &run.program,
    }
}

fn fact(name: &str, run: &Run, root: &Path, watched: &[&str]) -> Result<String> {
    let (program, runner) = (unversioned(run), runners::of(unversioned(run)));
    let is_plain = |c: char| c.is_alphanumeric() || "._-:".contains(c);
    // The pattern takes the subcommands. All other words go in `when`, where any text can be quoted.
    let is_subcommand = |word: &&String| {
        program != "pytest" && word.starts_with(char::is_alphabetic) && word.chars().all(is_plain)
    };
    let mut named: Vec<&str> = run
        .arguments
        .iter()
        .take_while(is_subcommand)
        .map(String::as_str)
        .collect();
    let cosmetic = Regex::new(&format!("^({})$", runners::COSMETIC))?;
    let required: Vec<&String> = run.arguments[named.len()..]
        .iter()
        .filter(|word| !cosmetic.is_match(word))
        .collect();
    let program_pattern = program.replace(|c| !is_plain(c), "*");
    let commands = match named.as_slice() {
        ["test"] | ["run", "test"] if ["npm", "pnpm", "yarn"].contains(&program) => {
            named = vec!["test", "t"];
            ["test", "run test", "t"]
                .map(|words| format!("{program} {words}"))
                .to_vec()
        }
        words => vec![[&[program_pattern.as_str()], words].concat().join(" ")],
    };
    let mut own = [named, required.iter().map(|word| word.as_str()).collect()].concat();
    if program == "pytest" {
        own.extend([".", "tests", "tests/"]);
    }

    let cwd = pathname::real(&run.cwd);
    let folder = cwd
        .strip_prefix(root)
        .ok()
        .context("that command leaves the project. Give one that runs inside it.")?;
    let folder = folder
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/");
    let mut conditions = vec![format!(
        "command.cwd == {}",
        quoted(if folder.is_empty() { "." } else { &folder })
    )];
    if !runner.variable.is_empty() && run.env.iter().all(|(name, _)| name != runner.variable) {
        conditions.push(format!("!has(command.env.{})", runner.variable));
    }
    if !required.is_empty() {
        conditions.push(format!("{}.all(arg, arg in command.args)", list(&required)));
    }
    let harmless = [&[runners::COSMETIC], runner.harmless]
        .concat()
        .join("\"\n  + r\"|");
    conditions.push(format!(
        "command.args.filter(arg, !(arg in {})).map(arg, \" \" + arg).join(\"\").matches(\"^( (\"\n  + r\"{harmless}\"\n  + \"))*$\")",
        list(&own)
    ));
    Ok(format!(
        r#"[facts.{name}]
command = {}
# Only a whole run counts: the command's own words, and options that leave no test out.
when = '''
{}
'''
while_unchanged = {}

"#,
        list(&commands),
        conditions.join("\n&& "),
        list(watched.iter().map(|ending| format!("*{ending}")))
    ))
}

fn case(command: &str) -> String {
    format!(
        r#"
[[case]]
name = "a commit needs tests"
steps = [
  {{ command = "git commit -m x", expect = "deny", rule = "{RULE}" }},
  {{ command = {} }},
  {{ command = "git commit -m x" }},
]
"#,
        quoted(command)
    )
}
