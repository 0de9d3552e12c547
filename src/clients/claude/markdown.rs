//! The Markdown files that the client reads by itself.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_core::Call;
use hookgate_core::text::without_bom;

use crate::clients::FileCall;

pub struct Markdown {
    pub file: PathBuf,
    pub text: String,
}

impl Markdown {
    pub fn read(file: PathBuf) -> Option<Self> {
        // Only a regular file is read, since a pipe would never end.
        let bytes = fs::read(Some(&file).filter(|file| file.is_file())?).ok()?;
        // With `read_text`, a UTF-16 mark before UTF-8 text would hide the file's commands and imports.
        let text = without_bom(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");
        Some(Self { file, text })
    }

    /// Where the text after the front matter starts.
    pub fn body_start(&self) -> usize {
        let end = self
            .text
            .strip_prefix("---")
            .and_then(|rest| rest.find("\n---"));
        end.map_or(0, |end| end + "---\n---".len())
    }

    /// A value that the front matter has on its key's line.
    pub fn field(&self, key: &str) -> Option<&str> {
        self.text[..self.body_start()]
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
            .map(|value| value.trim().trim_matches(['"', '\'']))
    }

    /// The call that the text at this position stands for.
    pub fn call_at(&self, at: usize, call: Call<'static>) -> FileCall {
        FileCall {
            file: self.file.clone(),
            line: self.text[..at].matches('\n').count() + 1,
            call,
        }
    }
}

/// Every `.md` file below a folder.
pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
}
