//! Finds a program that the project or the machine has installed. Nothing is ever downloaded.

use std::path::{Path, PathBuf};

use hookgate_host::pathname;

use super::files::folders;

/// Finds a program that the policy names. A bare name is looked for in the project before PATH.
pub fn find(name: &str, file: &Path, top: &Path, root: &Path) -> Option<PathBuf> {
    let own = |folder: &Path| {
        ["node_modules/.bin", ".venv/bin"]
            .iter()
            .find_map(|home| installed(folder, &format!("{home}/{name}")))
    };
    let own = folders(file, top)
        .filter(|_| !name.contains(['/', '\\']))
        .find_map(own);
    own.or_else(|| which::which_in(name, std::env::var_os("PATH"), root).ok())
}

/// The program at the path `home` below a folder. That path may hold `..`, `{platform}`, and `*` after a prefix.
pub fn installed(folder: &Path, home: &str) -> Option<PathBuf> {
    use std::env::consts::{ARCH, OS};
    folder
        .join(home.split('/').next()?)
        .symlink_metadata()
        .ok()?;
    let platform = format!(
        "{}-{}",
        OS.replace("macos", "darwin").replace("windows", "win32"),
        ARCH.replace("x86_64", "x64").replace("aarch64", "arm64")
    );
    let step = |paths: Vec<PathBuf>, part: &str| -> Vec<PathBuf> {
        let Some(prefix) = part.strip_suffix('*') else {
            return paths
                .iter()
                .map(|path| {
                    if part == ".." {
                        pathname::real(&path.join(part))
                    } else {
                        path.join(part)
                    }
                })
                .collect();
        };
        let entries = paths.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut found: Vec<PathBuf> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path())
            .collect();
        // A glibc build sorts before a musl one.
        found.sort();
        found
    };
    home.replace("{platform}", &platform)
        .split('/')
        .fold(vec![folder.to_owned()], step)
        .iter()
        .find_map(|path| which::which(path).ok())
}
