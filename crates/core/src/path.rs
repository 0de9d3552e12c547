//! Paths as text. Nothing here asks the file system.

use std::path::{Component, Path, PathBuf};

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

/// What follows `folder` in `path`, where both are portable. It is empty for the folder itself.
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
