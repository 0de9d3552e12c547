//! Small helpers for a project's files.

use std::io;
use std::path::Path;

/// The folders from the file's own up to the top of its checkout.
pub fn folders<'a>(file: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors()
        .skip(1)
        .take_while(move |folder| folder.starts_with(top))
}

/// A file's text. A file that cannot be read counts as empty, since most configs are optional.
pub fn read(file: &Path) -> String {
    hookgate_host::read_text(file).unwrap_or_default()
}

/// What follows the last dot in a file's name, even in `.babelrc`. A name with no extension gives `-`.
pub fn extension(file: &Path) -> &str {
    let name = file
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("");
    name.rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| !extension.is_empty())
        .unwrap_or("-")
}

pub fn link(target: &Path, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, name);
    // On Windows, a symbolic link needs a privilege.
    #[cfg(not(unix))]
    return std::fs::hard_link(target, name).or_else(|_| std::fs::copy(target, name).map(drop));
}
