//! `hookgate init`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::say;
use crate::install::{self, TEMPLATES};
use crate::project::POLICY;

#[derive(clap::Args)]
pub struct Args {
    /// The policy to start from, if the project has none
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(TEMPLATES.iter().map(|t| t.name)))]
    template: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = install::root(&std::env::current_dir()?);
    let template = TEMPLATES.iter().find(|template| Some(template.name) == args.template.as_deref());
    let had_policy = root.join(POLICY).exists();
    let changes = install::plan(&root, template.unwrap_or(&TEMPLATES[0]))?;
    for change in &changes {
        change.apply()?;
        say!("{} {}", if change.before.is_some() { "Updated" } else { "Created" }, change.file.display())?;
    }
    if let Some(template) = template.filter(|_| had_policy) {
        say!("Kept your {POLICY}. To start from the {} template, delete it and run this again.", template.name)?;
    }
    if changes.is_empty() {
        say!("hookgate is already set up in {}. Nothing changed.", root.display())?;
    } else {
        say!("Next: read {POLICY}, commit the .claude folder, and start Claude Code in {}.", root.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
