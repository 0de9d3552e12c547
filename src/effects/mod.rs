//! What a call would read and write.

mod mcp;
mod tools;
mod walk;

use std::path::{Path, PathBuf};

pub use tools::of;
pub use walk::{GaveUp, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    /// Also creating, moving, deleting and changing the mode.
    Write,
}

#[derive(Default)]
pub struct Effects {
    pub touches: Vec<Touch>,
}

#[derive(Clone)]
pub struct Touch {
    pub access: Access,
    /// Absolute, as written: links and `..` are still in it.
    pub path: PathBuf,
    pub extent: Extent,
}

#[derive(Clone)]
pub enum Extent {
    /// The path alone.
    File,
    /// The path alone, which will be a folder.
    Folder,
    /// The path and, if it is a folder, what this walk finds in it.
    Tree(Walk),
    /// The path, and below it every name that this other folder holds: where a copy or a move lands.
    Mirror(PathBuf, Walk),
}

impl Effects {
    fn touch(&mut self, access: Access, path: &Path, extent: Extent) {
        self.touches.push(Touch { access, path: path.to_owned(), extent });
    }
}
