//! `hookgate restore`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hookgate_core::{Time, text};
use hookgate_host::project::{self, Project};
use hookgate_host::{pathname, stamp};
use serde_json::json;

use super::say;
use crate::clients;
use crate::restore::{self, Content, Store, Version, Versions, stores};

#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders that hold them [default: those of the last command that was reported]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List the versions that are kept, the newest first
    #[arg(long)]
    list: bool,
    /// Print that list as JSON
    #[arg(long, requires = "list")]
    json: bool,
    /// Put back the version with this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["list", "forget"])]
    version: Option<String>,
    /// Leave the files as they are, and erase their versions [default: of all files that were reported]
    #[arg(long, conflicts_with = "list")]
    forget: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // The policy itself may be what has gone.
    let start = pathname::tidy(&clients::DEFAULT.start_folder(None)?);
    let mut above = start.ancestors().map(Project::at);
    let project =
        above.find(|project| stores::exists(project) || Project::has_policy(&project.root));
    let project = project.map_or_else(|| Project::require(&start), Ok)?;
    let cwd = std::env::current_dir()?;
    // A notice names its files from the root, wherever the user is.
    let names = |path: &PathBuf| {
        [
            pathname::aliases(&cwd.join(path)),
            pathname::aliases(&project.root.join(path)),
        ]
    };
    let named: Vec<[Vec<PathBuf>; 2]> = args.paths.iter().map(names).collect();
    let is_under = |names: &[PathBuf], path: &Path| names.iter().any(|name| path.starts_with(name));
    if args.list {
        return list(&project, args.json, |path| {
            named.is_empty() || named.iter().any(|[names, _]| is_under(names, path))
        });
    }
    let mut store = stores::open(&project, None)?;
    let versions = Versions::with_interrupted(&mut store);
    let mut chosen = Vec::new();
    for (path, places) in args
        .paths
        .iter()
        .zip(&named)
        .filter(|_| args.version.is_none())
    {
        let mut found = places
            .iter()
            .map(|names| versions.displaced_last(|path| is_under(names, path)));
        let found = found.find(|found| !found.is_empty());
        ensure!(
            found.is_some() || args.forget,
            "no earlier version of {} is kept. If it is committed, use `git restore`. `hookgate restore --list` shows what is kept.",
            path.display()
        );
        chosen.extend(found.into_iter().flatten());
    }
    if args.forget {
        let reported = if named.is_empty() {
            versions.reported_paths()
        } else {
            Default::default()
        };
        let is_named = |path: &Path| {
            reported.contains(path) || named.iter().any(|[names, _]| is_under(names, path))
        };
        let erased = versions.forget(&store, is_named)?;
        erased.iter().try_for_each(|path| {
            say!(
                "Left {} as it is, and erased its versions.",
                project.show(path)
            )
        })?;
        erased
            .is_empty()
            .then(|| say!("No such version is kept, so nothing was erased."))
            .transpose()?;
        return Ok(ExitCode::SUCCESS);
    } else if let Some(id) = &args.version {
        let unknown = || {
            format!(
                "no version has the id {}. Run `hookgate restore --list` for the ids.",
                text::brief(id)
            )
        };
        chosen.push(versions.with_id(id).with_context(unknown)?);
    } else if named.is_empty() {
        chosen = versions.reported_last();
        if let Some(call) =
            (chosen.first()).and_then(|version| Versions::interrupted_call(&store, version))
        {
            say!(
                "`{call}` was interrupted, so what has changed since is taken for its work. If you changed a file below yourself, `hookgate restore PATH` brings your change back."
            )?;
        }
    }
    if chosen.is_empty() {
        say!("No reported change is left to undo. Name a path, or run `hookgate restore --list`.")?;
    }
    let (time, mut is_done) = (stamp::now(), true);
    for version in chosen {
        is_done &= restore(&mut store, version, time, &project.show(&version.path))?;
    }
    Ok(super::exit_code(is_done))
}

/// Restores one version, and says whether that has worked.
fn restore(store: &mut Store, version: &Version, time: i64, name: &str) -> Result<bool> {
    let words = match version.content {
        _ if version.content.is_at(&version.path) => {
            say!("{name} has that content already.")?;
            return Ok(true);
        }
        Content::Absent => format!("Removed {name}."),
        _ => format!("Restored {name}."),
    };
    let done = restore::put_back(store, &version.path, &version.content, time);
    match &done {
        // A closed pipe must not be taken for a failure to restore.
        Ok(()) => drop(say!("{words}")),
        Err(cause) => writeln!(
            io::stderr(),
            "hookgate: {name} cannot be restored: {cause:#}. See to that and retry, or look for it in git or a backup."
        )?,
    }
    Ok(done.is_ok())
}

fn list(project: &Project, as_json: bool, is_named: impl Fn(&Path) -> bool) -> Result<ExitCode> {
    // A sandbox lets nothing be written in the store's folder, or hides the folder altogether.
    let opened = stores::exists(project)
        .then(|| stores::open(project, None).ok())
        .flatten();
    let versions = match opened {
        Some(mut store) => Versions::with_interrupted(&mut store),
        None => Versions::read(project)?,
    };
    let versions = versions.list(is_named);
    let time = |version: &Version| Time::from_timestamp_nanos(version.time);
    let call = |version: &Version| version.by.as_ref().map(|by| by.text.clone());
    if as_json {
        let root = pathname::real(&project.root);
        let row = |version: &&Version| {
            let path = version.path.strip_prefix(&root).unwrap_or(&version.path);
            let is_kept = !matches!(version.content, Content::Unkept(_));
            json!({"id": version.id(), "path": path, "time": time(version), "call": call(version), "is_kept": is_kept})
        };
        say!(
            "{:#}",
            serde_json::Value::from_iter(versions.iter().map(row))
        )?;
    } else if versions.is_empty() {
        let home = project::state_home()?;
        match home.exists() {
            true => say!("No earlier version is kept."),
            false => say!(
                "No earlier version is kept, or a sandbox hides {}. In that case, run this outside it.",
                home.display()
            ),
        }?;
    }
    for version in versions.iter().filter(|_| !as_json) {
        let note = match version.content {
            Content::Unkept(_) => " (no copy was kept)",
            Content::Absent => " (was not there)",
            _ => "",
        };
        let by = call(version).map_or(String::new(), |call| format!("  before: {call}"));
        say!(
            "{}  {}  {}{note}{by}",
            version.id(),
            time(version).format("%Y-%m-%d %H:%M:%S UTC"),
            project.show(&version.path)
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
