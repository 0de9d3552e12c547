//! `hookgate settings`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hookgate_host::{policy_files, project};
use hookgate_ledger as ledger;

use super::{locate, say};
use crate::clients::{self, InlineWiring};

const MAX_MERGED_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A folder in the project whose policy is to hold [default: this one]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
    /// Check your own settings, and print them with the wiring. `-` reads stdin
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let project = locate::named_project(args.project.as_deref())?;
    // An application that fails to start is better than one that is denied every call.
    hookgate_ledger::require_shared(&policy_files::in_force(&project, &[])?)?;
    let own = args.merge.as_deref().map(read).transpose()?;
    let (program, state) = (std::env::current_exe()?, project::state_home()?);
    let mut gate = vec!["hook", "--project", as_text(&project.root)?];
    // The URL holds a password, and settings may end up on a command line.
    gate.extend(ledger::is_shared().then_some("--shared-ledger"));
    let wiring = InlineWiring {
        program: as_text(&program)?,
        gate: &gate,
        state: as_text(&state)?,
    };
    let settings = clients::claude::inline_settings(&own.unwrap_or_default(), &wiring)?;
    say!("{settings:#}")?;
    Ok(ExitCode::SUCCESS)
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| {
        format!(
            "settings cannot name {}, because it is not UTF-8. Rename it.",
            path.display()
        )
    })
}

fn read(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut take =
        |source: &mut dyn Read| source.take(MAX_MERGED_BYTES + 1).read_to_end(&mut bytes);
    let (name, taken) = if file == Path::new("-") {
        ("stdin".into(), take(&mut io::stdin()))
    } else {
        let taken = std::fs::File::open(file).and_then(|mut open| take(&mut open));
        (file.to_string_lossy(), taken)
    };
    let length = taken.with_context(|| format!("cannot read {name}"))?;
    ensure!(
        length as u64 <= MAX_MERGED_BYTES,
        "{name} holds over 1 MiB. Name a file of settings."
    );
    String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{name} is not UTF-8. Save it as UTF-8."))
}
