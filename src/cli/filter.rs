//! `hookgate filter`: runs a command with secret values hidden in its output.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

#[cfg(unix)]
use crate::observe::filter::run as filter;

#[derive(clap::Parser)]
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
    filter(&args.command, || {
        super::session_policy(&args.root, &args.session)
    })
}

#[cfg(not(unix))]
fn filter<T>(_: &[OsString], _: impl FnOnce() -> T) -> Result<ExitCode> {
    anyhow::bail!("output cannot be filtered on Windows. Use WSL to hide values.")
}
