//! `hookgate format`. As a hook it fails open, and says so.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::{exit_code, say};
use crate::clients::{self, Client};
use crate::format::{self, Formatted, Trigger};
use crate::hook;
use crate::workspace::{self, Workspace};

#[derive(clap::Args)]
pub struct Args {
    /// Files to format. With none, a hook event is read from stdin
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// As a hook, do nothing where no policy exists
    #[arg(long)]
    pub if_policy: bool,
    /// As a hook, the client whose protocol to speak
    #[arg(long = "agent", value_name = "NAME", value_parser = clients::parser(None), conflicts_with = "files")]
    pub client: Option<&'static dyn Client>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.files.is_empty() {
        return Ok(hook::formatting::run(args.client, args.if_policy)?.into());
    }
    let start = clients::DEFAULT.start_folder(None)?;
    let (project, policy) = workspace::load(&start)?;
    let workspace = Workspace::new(&project, &policy, &start);
    let files = args
        .files
        .iter()
        .map(std::path::absolute)
        .collect::<io::Result<Vec<_>>>()?;
    for file in &files {
        ensure!(
            file.is_file(),
            "{} is not a file. Name each file to format.",
            file.display()
        );
    }
    let mut all_well = true;
    for file in &files {
        let formatted = format::format_file(&workspace, file, &Trigger::Request);
        all_well &= !matches!(
            formatted,
            Formatted::Failed { .. }
                | Formatted::Unusable(_)
                | Formatted::Missing {
                    is_doubtful: false,
                    ..
                }
        );
        if !matches!(formatted, Formatted::Unchanged) {
            say!("{}", formatted.describe(&project, file))?;
        }
    }
    Ok(exit_code(all_well))
}
