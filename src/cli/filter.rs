//! `hookgate filter`: runs a command with secret values hidden in its output.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

#[cfg(unix)]
use crate::observe::filter::run as filter;
use crate::sys::pathname;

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

impl Args {
    /// The filter starts with every shell command, so the line that the gate writes for it is read without a parser.
    pub fn as_wired() -> Option<Self> {
        let mut words = std::env::args_os().skip(1);
        words.next().filter(|word| word == "filter")?;
        let mut value_of = |flag: &str| words.next().filter(|word| word == flag).and(words.next());
        let root = value_of("--root")?.into();
        let session = value_of("--session")?.into_string().ok()?;
        let is_wired = words.next().is_none_or(|word| word == "--");
        is_wired.then(|| Self {
            root,
            session,
            command: words.collect(),
        })
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    filter(&args.command, || {
        super::session_policy(
            &pathname::tidy(&std::path::absolute(&args.root)?),
            &args.session,
        )
    })
}

#[cfg(not(unix))]
fn filter<T>(_: &[OsString], _: impl FnOnce() -> T) -> Result<ExitCode> {
    anyhow::bail!("output cannot be filtered on Windows. Use WSL to hide values.")
}
