//! `hookgate filter`: runs a command with secret values hidden in its output.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::locate;
use crate::secrets::filter;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds .claude
    #[arg(long)]
    root: PathBuf,
    /// The session whose policy holds
    #[arg(long, default_value = "")]
    session: String,
    /// What the hooks know of the secret files
    #[arg(long, hide = true, requires = "spool")]
    known: Option<PathBuf>,
    /// The files that a shell has opened for its command's output
    #[arg(long, hide = true, requires = "known")]
    spool: Option<PathBuf>,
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
        Some(Self {
            root: value_of("--root")?.into(),
            session: value_of("--session")?.into_string().ok()?,
            known: Some(value_of("--known")?.into()),
            spool: Some(value_of("--spool")?.into()),
            command: Vec::new(),
        })
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let root = hookgate_host::pathname::tidy(&std::path::absolute(&args.root)?);
    let (project, policy) = locate::session_policy(&root, &args.session);
    match args.spool.as_ref().zip(args.known.as_ref()) {
        #[cfg(unix)]
        Some((spool, known)) => filter::follow(spool, known, &project, policy.ok().as_ref()),
        _ => filter::run(
            &args.command,
            &project,
            policy.inspect_err(filter::warn).ok().as_ref(),
        ),
    }
}
