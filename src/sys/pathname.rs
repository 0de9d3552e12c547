//! The names that one path goes by.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Linux gives up after this many links, so a longer chain opens nothing.
const MAX_LINKS: usize = 40;

/// `text` as an absolute path, with `~` for the home folder. `..` is kept, since links give it its meaning.
pub fn absolute(text: &str, cwd: &Path) -> PathBuf {
    if let Some(rest) = text
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']))
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest.trim_start_matches(['/', '\\']));
    }
    match text.as_bytes() {
        // Git Bash writes C:\ as /c/.
        [b'/', drive, b'/', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => {
            PathBuf::from(format!("{}:{}", char::from(*drive), &text[2..]))
        }
        _ => cwd.join(text),
    }
}

/// The path with `.` and `..` removed, without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}

/// The path as written, then after each link on the way. The last is the real one, existing or not.
pub fn aliases(path: &Path) -> Vec<PathBuf> {
    let reversed = |path: &Path| {
        path.components()
            .rev()
            .map(|part| part.as_os_str().into())
            .collect::<Vec<OsString>>()
    };
    let mut names = vec![tidy(path)];
    let (mut real, mut ahead, mut links) = (PathBuf::new(), reversed(path), 0);
    while let Some(part) = ahead.pop() {
        if part == ".." {
            real.pop();
        } else if part != "." {
            real.push(&part);
            if links < MAX_LINKS
                && part != "/"
                && let Ok(target) = fs::read_link(&real)
            {
                links += 1;
                if !ahead.iter().any(|part| part == "..") {
                    names.push(
                        ahead
                            .iter()
                            .rev()
                            .fold(real.clone(), |name, part| name.join(part)),
                    );
                }
                real.pop();
                ahead.extend(reversed(&target));
            }
        }
    }
    // Windows also has short names such as SECRET~1, which are not links.
    if cfg!(windows)
        && let Some((known, long)) = real
            .ancestors()
            .find_map(|known| Some((known, dunce::canonicalize(known).ok()?)))
    {
        real = tidy(&long.join(real.strip_prefix(known).unwrap_or(&real)));
    }
    names.push(real);
    names.dedup();
    names
}

/// Where the path leads, existing or not.
pub fn real(path: &Path) -> PathBuf {
    aliases(path).pop().unwrap_or_else(|| path.to_owned())
}

/// [`real`] for paths that share most of their folders, which are then looked at only once.
pub fn all_real(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut plain: BTreeSet<&OsStr> = BTreeSet::new();
    let mut resolved = Vec::new();
    for path in paths {
        let unseen: Vec<&Path> = path
            .ancestors()
            .take_while(|name| !plain.contains(name.as_os_str()))
            .collect();
        if cfg!(windows)
            || tidy(path) != *path
            || unseen.iter().any(|name| name.read_link().is_ok())
        {
            resolved.push(real(path));
        } else {
            plain.extend(unseen.into_iter().map(Path::as_os_str));
            resolved.push(path.clone());
        }
    }
    resolved
}

/// An absolute path as patterns see it on every platform: `/home/dev/a`, `/c/Users/dev/a`.
pub fn portable(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        from_windows(&text)
    } else {
        text.into_owned()
    }
}

/// Windows ignores a name's stream (`:name`) and its trailing dots and spaces.
fn from_windows(text: &str) -> String {
    let text = text.replace('\\', "/");
    let text = ["//?/UNC/", "//?/", "//./"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
        .unwrap_or(&text);
    let mut portable = String::new();
    for (index, part) in text.split('/').filter(|part| !part.is_empty()).enumerate() {
        let name = part
            .split(':')
            .next()
            .unwrap_or(part)
            .trim_end_matches(['.', ' ']);
        portable.push('/');
        portable.push_str(&if index == 0 && part.ends_with(':') {
            name.to_lowercase()
        } else {
            name.to_owned()
        });
    }
    portable
}

/// What follows `folder` in `path`, both portable. Empty for the folder itself.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_windows_spelling_of_a_file_is_one_path() {
        for spelling in [
            r"C:\repo\.env",
            r"c:/repo/.env",
            r"\\?\C:\repo\.env",
            r"\\.\C:\repo\\.env",
            r"C:\repo\.env. ",
            r"C:\repo\.env::$DATA",
        ] {
            assert_eq!(from_windows(spelling), "/c/repo/.env", "{spelling}");
        }
        assert_eq!(
            from_windows(r"\\?\UNC\files\team\a"),
            from_windows(r"\\files\team\a")
        );
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_below() {
        assert_eq!(below("/repo/a", "/repo"), Some("a"));
        assert_eq!(below("/repo", "/repo"), Some(""));
        assert_eq!(below("/repo2/a", "/repo"), None);
        assert_eq!(below("/a", "/"), Some("a"));
    }
}
