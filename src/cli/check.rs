//! `hookgate check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hookgate_core::text::counted;
use hookgate_host::policy_files;

use super::{exit_code, locate, say};
use crate::clients::{self, Client};
use crate::setup::differences;

#[derive(clap::Args)]
pub struct Args {
    /// The policy to check [default: the nearest .claude/hookgate.toml]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    policy: Option<PathBuf>,
    /// Print each entry in force with its source: packs, other files, and the user's and the system's policies
    #[arg(long)]
    print: bool,
    /// Also list how the policy works differently in this client, or several with commas
    #[arg(long = "agent", value_name = "NAME", value_parser = crate::clients::parser(Some(clients::PLAIN)), value_delimiter = ',', conflicts_with = "print")]
    clients: Vec<&'static dyn Client>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (_, file) = locate::project_and_policy(args.file.as_deref().or(args.policy.as_deref()))?;
    let (policy, mut problems) = policy_files::check(&file)?;
    for problem in &problems {
        writeln!(io::stderr(), "{}\n", policy.sources.annotated(problem))?;
    }
    problems.retain(|problem| !problem.is_note());
    if problems.is_empty() && args.print {
        write!(io::stdout(), "{}", policy_files::listing(&file)?)?;
    } else if problems.is_empty() {
        let parts = [
            counted(policy.paths.len(), "path rule"),
            counted(policy.facts.len(), "fact"),
            counted(policy.rules.len(), "rule"),
            counted(policy.limits.len(), "limit"),
        ];
        say!("{} is valid: {}.", file.display(), parts.join(", "))?;
        for &client in &args.clients {
            match &differences::list(client, &policy)[..] {
                [] => say!("In {} it works as written.", client.name())?,
                lines => say!("\nIn {}:\n- {}", client.name(), lines.join("\n- "))?,
            }
        }
    } else {
        writeln!(
            io::stderr(),
            "{} has {}.",
            file.display(),
            counted(problems.len(), "problem")
        )?;
    }
    Ok(exit_code(problems.is_empty()))
}
