//! Which formatter a file gets, and how to start it.

use std::fs;
use std::path::Path;
use std::process::Command;

use ignore::gitignore::Gitignore;

use super::table::{FORMATTERS, Formatter};

pub struct Choice {
    pub formatter: &'static Formatter,
}

fn folders<'a>(file: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors().skip(1).take_while(move |folder| folder.starts_with(top))
}

pub fn formatter(file: &Path, top: &Path) -> Option<Choice> {
    let extension = file.extension()?.to_str()?;
    let formatter =
        FORMATTERS.iter().find(|formatter| formatter.extensions.split(' ').any(|known| known == extension))?;
    let used = folders(file, top).any(|folder| formatter.signals.iter().any(|signal| shows(folder, signal)));
    let lists = folders(file, top).flat_map(|folder| formatter.ignore_files.iter().map(|name| folder.join(name)));
    let ignored =
        lists.map(|list| Gitignore::new(list).0).any(|list| list.matched_path_or_any_parents(file, false).is_ignore());
    (used && !ignored).then_some(Choice { formatter })
}

fn shows(folder: &Path, signal: &str) -> bool {
    if let Some((name, text)) = signal.split_once(':') {
        return fs::read_to_string(folder.join(name)).is_ok_and(|content| content.contains(text));
    }
    let Some(prefix) = signal.strip_suffix('*') else { return folder.join(signal).exists() };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
}

impl Choice {
    pub fn command(&self, file: &Path, top: &Path) -> Option<Command> {
        let name = self.formatter.name;
        let program = match self.formatter.installed_in {
            Some(home) => folders(file, top).find_map(|folder| which::which(folder.join(home).join(name)).ok())?,
            None => which::which(name).ok()?,
        };
        let mut command = Command::new(program);
        for argument in self.formatter.arguments {
            match *argument {
                "{file}" => command.arg(file),
                "{edition}" => command.arg(rust_edition(file, top)),
                plain => command.arg(plain),
            };
        }
        command.current_dir(file.parent()?);
        Some(command)
    }
}

/// rustfmt never reads Cargo.toml, and without the edition `async fn` is a syntax error.
fn rust_edition(file: &Path, top: &Path) -> String {
    let manifest = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse::<toml::Table>().ok();
    let manifests: Vec<toml::Table> = folders(file, top).filter_map(manifest).collect();
    let inherited = || manifests.iter().find_map(|m| m.get("workspace")?.get("package")?.get("edition")?.as_str());
    let edition = match manifests.iter().find_map(|manifest| manifest.get("package")) {
        Some(package) => package.get("edition").map_or(Some("2015"), |own| own.as_str().or_else(inherited)),
        None => inherited(),
    };
    edition.unwrap_or("2021").to_owned()
}
