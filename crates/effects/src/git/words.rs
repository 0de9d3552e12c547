//! What the words of `stash`, `restore` and `clean` name, for both the files that they touch and the state they leave.

use crate::shell::is_known;

/// The operands of `git stash`.
pub struct Stash<'w> {
    /// The action is `push` if the command names none.
    pub action: &'w str,
    /// The operands after the action.
    pub rest: &'w [String],
}

impl<'w> Stash<'w> {
    /// `dashes` is how many of the operands come before `--`.
    pub fn new(operands: &'w [String], dashes: Option<usize>) -> Self {
        match operands.split_first() {
            Some((action, rest)) if dashes != Some(0) => Self { action, rest },
            _ => Self {
                action: "push",
                rest: operands,
            },
        }
    }

    /// Only `push` takes paths. The words after `save` are its message.
    pub fn paths(&self) -> &'w [String] {
        if self.action == "push" {
            self.rest
        } else {
            &[]
        }
    }

    /// The number in `stash@{2}`, for `pop`, `apply` and `drop`.
    pub fn number(&self) -> usize {
        let word = self.rest.first().map_or("0", String::as_str);
        let number = word.trim_matches(|c: char| !c.is_ascii_digit());
        number.parse().unwrap_or(0)
    }
}

/// Where `git restore` puts the files.
pub struct Restore {
    pub in_index: bool,
    pub on_disk: bool,
}

impl Restore {
    /// `has` tells whether the command has any of some options.
    pub fn new(has: impl Fn(&[&str]) -> bool) -> Self {
        let in_index = has(&["-S", "--staged"]);
        Self {
            in_index,
            on_disk: !in_index || has(&["-W", "--worktree"]),
        }
    }
}

/// The words that make git list what a `git clean` with these flags and exclusions would remove.
pub fn clean_question(flags: Vec<String>, excluded: &[impl AsRef<str>]) -> Vec<String> {
    let mut question = vec!["clean".to_owned(), "-n".to_owned()];
    question.extend(flags);
    // Without an unknown exclusion, git names more files and not fewer.
    let known = excluded
        .iter()
        .map(AsRef::as_ref)
        .filter(|pattern| is_known(pattern));
    question.extend(known.map(|pattern| format!("--exclude={pattern}")));
    question
}

/// The file or folder that a line of the answer to [`clean_question`] names.
pub fn cleaned_name(line: &str) -> Option<&str> {
    line.strip_prefix("Would remove ")
}
