//! `hookgate filter`: runs a command with secret values hidden in its output.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds .claude
    #[arg(long)]
    root: PathBuf,
    /// The session whose policy holds
    #[arg(long, default_value = "")]
    session: String,
    /// Without one, the filter reads its standard input
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (_project, _policy) = super::session_policy(&args.root, &args.session)?;
    anyhow::bail!("it cannot start")
}
