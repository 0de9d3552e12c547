//! The names that one path goes by.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use hookgate_core::policy::{Anchor, Patterns};

pub use hookgate_core::path::{below, portable, tidy};

/// Linux gives up after this many links, so a longer chain opens nothing.
const MAX_LINKS: usize = 40;

/// Makes `text` an absolute path, reading `~` as the home folder. `..` is kept, since what it means depends on links.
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

/// The existing folders and files at which these patterns start.
pub fn starts<'p>(
    patterns: impl Iterator<Item = &'p Patterns>,
    checkout: &Path,
) -> BTreeSet<PathBuf> {
    let mut all = Vec::from_iter(patterns.flat_map(Patterns::starts));
    all.sort_unstable();
    all.dedup();
    let (home, mut existing) = (absolute("~", checkout), BTreeSet::new());
    // Most patterns name what this machine does not have, and many share their first folder.
    let mut first: Option<((Anchor, &str), bool)> = None;
    for (anchor, literal) in all {
        let path = |literal: &str| match anchor {
            Anchor::Root => checkout.join(literal),
            Anchor::Home => home.join(literal),
            Anchor::Top => absolute(&format!("/{literal}"), checkout),
        };
        let key = (
            anchor,
            literal.split_once('/').map_or(literal, |(first, _)| first),
        );
        let is_there = match first {
            Some((known, is_there)) if known == key => is_there,
            _ => {
                first
                    .insert((key, path(key.1).symlink_metadata().is_ok()))
                    .1
            }
        };
        if is_there && (key.1 == literal || path(literal).symlink_metadata().is_ok()) {
            existing.insert(tidy(&path(literal)));
        }
    }
    existing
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

/// What is met on the way down to a path.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain,
    Link,
    Missing,
}

/// Gives [`real`] of each path, but is quicker where they share folders. Each folder is looked at once, and nothing
/// below a missing one.
pub fn all_real(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut seen: BTreeMap<&OsStr, Way> = BTreeMap::new();
    let mut resolved = Vec::new();
    for path in paths {
        let (mut way, mut unseen) = (Way::Plain, Vec::new());
        // With `/` or `/.` left at its end, a link would be followed and not read.
        let trimmed = path.components().as_path();
        for name in trimmed.ancestors().map(Path::as_os_str) {
            if let Some(known) = seen.get(name) {
                way = *known;
                break;
            }
            unseen.push(name);
        }
        for name in unseen.into_iter().rev() {
            if way == Way::Plain && !name.is_empty() {
                way = match fs::read_link(name) {
                    Ok(_) => Way::Link,
                    Err(error) if error.kind() == ErrorKind::NotFound => Way::Missing,
                    Err(_) => Way::Plain,
                };
            }
            seen.insert(name, way);
        }
        let is_dots = |part| matches!(part, Component::CurDir | Component::ParentDir);
        let is_real = !cfg!(windows) && way != Way::Link && !path.components().any(is_dots);
        resolved.push(if is_real { path.clone() } else { real(path) });
    }
    resolved
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lead_to_the_same_place_together_as_alone() {
        let folder = tempfile::tempdir().unwrap();
        let root = real(folder.path());
        fs::create_dir(root.join("plain")).unwrap();
        fs::write(root.join("file"), "").unwrap();
        for (link, target) in [
            ("link", "plain"),
            ("dangling", "missing"),
            ("plain/link", "../file"),
        ] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let names = [
            "plain", "file", "link", "dangling", "missing", "..", ".", "",
        ];
        let mut paths = vec![root.clone()];
        for _ in 0..3 {
            let deeper = paths
                .iter()
                .flat_map(|path| names.map(|name| path.join(name)));
            paths.extend(deeper.collect::<Vec<_>>());
        }
        for _ in 0..2 {
            for (path, together) in paths.iter().zip(all_real(&paths)) {
                assert_eq!(together, real(path), "{path:?}");
            }
            paths.reverse();
        }
        assert_eq!(all_real(&[root.join("link/link")]), [root.join("file")]);
    }
}
