//! `hookgate explain`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hookgate_core::policy::Policy;
use hookgate_core::text::{brief, name_of, one_line, quote};
use hookgate_core::{Access, Effects, EventKind, Extent, ToolId};
use hookgate_host::policy_files;
use hookgate_host::project::Project;
use serde_json::{Value, json};

use super::{locate, say};
use crate::clients::claude::{Recording, record};
use crate::clients::{self, Client};
use crate::replay::Simulation;
use crate::secrets::Secrets;

/// How many effects are listed before the rest are only counted.
const MAX_LISTED: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// A shell command, a path, a hook event as JSON, a file that holds one, or `-` for one on stdin
    #[arg(value_name = "COMMAND|PATH|EVENT")]
    subject: String,
    /// The policy to judge it by [default: the nearest .claude/hookgate.toml]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Judge it as in this client
    #[arg(long = "agent", value_name = "NAME", value_parser = crate::clients::parser(Some(clients::PLAIN)), default_value = clients::DEFAULT.id())]
    client: &'static dyn Client,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let start = clients::DEFAULT.start_folder(None)?;
    let (project, policy) = match locate::project_and_policy(args.policy.as_deref()) {
        // Formatting needs no policy.
        Err(_) if is_path(&args.subject) => {
            return formatter(&args.subject, &start).map(|()| ExitCode::SUCCESS);
        }
        found => found?,
    };
    let policy = match args.policy {
        Some(_) => locate::load_policy(&policy, &project)?,
        None => policy_files::in_force(&project, &[])?,
    };
    let (subject, cwd) = (args.subject.as_str(), std::env::current_dir()?);
    let call = |mut record: Value| {
        record::place(&mut record, "explain", &cwd, "");
        record
    };
    let records = match event_in(subject, &project)? {
        Some(record) => vec![record],
        None if is_tool(subject, &policy) => bail!(
            "{subject} is a tool, so give its input too: hookgate explain {}",
            quote(&record::call(subject, json!({})).to_string())
        ),
        None if is_path(subject) => vec![call(record::read(subject)), call(record::write(subject))],
        None => vec![call(record::command(subject))],
    };
    let is_about_path = records.len() > 1;
    let texts = Vec::from_iter(records.iter().map(Value::to_string));
    let mut events = Vec::new();
    for (record, text) in records.into_iter().zip(&texts) {
        if record::is_event(&record) {
            let record = Recording::new(io::empty(), &project.root).event(record);
            events.push(clients::recorded_event(&record)?);
        } else {
            let name = args.client.name();
            ensure!(
                args.client.id() != clients::DEFAULT.id(),
                "this is no {name} event. For another client's event, add `--agent NAME`."
            );
            let unreadable =
                |cause| anyhow!("this is no {name} event: {cause}. Give the whole event.");
            events.extend(args.client.events(text).map_err(unreadable)?);
        }
    }
    for event in events {
        let mut simulation = Simulation::new(args.client, &policy, &project)?;
        let secrets = &simulation.gate.secrets;
        if let EventKind::Before(call) = &event.kind {
            say!("{}", brief(&secrets.hide(&call.summary())))?;
            // An error is the verdict, and is printed as that.
            simulation
                .effects(&event, call, |effects| list(effects, &project, secrets))
                .unwrap_or(Ok(()))?;
        }
        let answer = simulation.answer(&event);
        say!("Verdict: {}", name_of(answer.verdict))?;
        if !answer.text().is_empty() {
            say!("Reason:  {}", one_line(answer.text(), 4000))?;
        }
        if let Some(span) = &answer.span {
            say!(
                "Policy:  {}: {}",
                policy.sources.position(span),
                policy.sources.line(span)
            )?;
        }
        say!("")?;
    }
    if is_about_path {
        formatter(subject, &start)?;
    } else if !policy.facts.is_empty() || !policy.limits.is_empty() {
        say!("Judged as the first call of a session: no fact is held, and no limit is used.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn formatter(path: &str, start: &Path) -> Result<()> {
    let file = hookgate_host::pathname::absolute(path, &std::env::current_dir()?);
    let (project, policy) = crate::workspace::load(start)?;
    let workspace = crate::workspace::Workspace::new(&project, &policy, start);
    Ok(say!(
        "Formatter: {}",
        crate::format::explain(&workspace, &file)
    )?)
}

fn event_in(subject: &str, project: &Project) -> Result<Option<Value>> {
    let first = |source: &mut dyn Read| {
        Recording::new(io::BufReader::new(source), &project.root).next_record()
    };
    if subject == "-" {
        return Ok(Some(
            first(&mut io::stdin())?
                .context("there is no event on stdin. Pipe one in.")?
                .1,
        ));
    }
    let is_json_file = subject.ends_with(".json") || subject.ends_with(".jsonl");
    let record_in = |source: &mut dyn Read| Some(first(source).ok()??.1);
    Ok(match std::fs::File::open(subject) {
        // Any other JSON file is asked about as a path.
        Ok(mut file) if is_json_file => record_in(&mut file).filter(record::is_event),
        _ => record_in(&mut subject.as_bytes()),
    })
}

/// Whether the word names an MCP tool, in full or as the policy does.
fn is_tool(word: &str, policy: &Policy) -> bool {
    let full_name = record::full_name(word);
    let tool = ToolId::parse(&full_name);
    let mut named = policy.choosers().flat_map(|chooser| &chooser.tools);
    tool.is_mcp()
        && !word.contains(char::is_whitespace)
        && !Path::new(word).exists()
        && (word == full_name || named.any(|pattern| pattern.name == tool.name()))
}

/// A word that could be either is a path if it exists or looks like one.
fn is_path(subject: &str) -> bool {
    let is_one_word = !subject.contains(|c: char| c.is_whitespace() || "<>|;&$`()".contains(c));
    Path::new(subject).symlink_metadata().is_ok()
        || (is_one_word && subject.contains(['/', '.', '\\']))
}

fn list(effects: &Effects, project: &Project, secrets: &Secrets) -> io::Result<()> {
    let runs = effects.runs.iter().map(|run| {
        format!(
            "  runs    {}",
            brief(
                secrets
                    .hide(&format!("{} {}", run.program, run.arguments.join(" ")))
                    .replace('\0', "…")
                    .trim_end()
            )
        )
    });
    let touches = effects.touches.iter().map(|touch| {
        let verb = if touch.access == Access::Read {
            "reads "
        } else {
            "writes"
        };
        let is_tree = matches!(touch.extent, Extent::Mirror(..))
            || (matches!(touch.extent, Extent::Tree(_)) && touch.path.is_dir());
        format!(
            "  {verb}  {}{}",
            project.show(&hookgate_host::pathname::tidy(&touch.path)),
            if is_tree { " and files below it" } else { "" }
        )
    });
    let mut lines: Vec<String> = runs.chain(touches).collect();
    lines.dedup();
    lines
        .iter()
        .take(MAX_LISTED)
        .try_for_each(|line| say!("{line}"))?;
    if lines.len() > MAX_LISTED {
        say!("  and {} more", lines.len() - MAX_LISTED)
    } else {
        Ok(())
    }
}
