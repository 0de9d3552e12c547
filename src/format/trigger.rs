//! Why a file is being formatted, and what is known of its earlier text.

use super::line_ends::like;

/// A file before Claude changed it.
#[derive(Clone)]
pub enum Earlier {
    Absent,
    Text(String),
    Unknown,
}

/// Why a file is being formatted. `at_start` gives the file as the turn found it.
pub enum Trigger<'a> {
    /// A person has named the file.
    Request,
    Edit {
        /// What the client found in the file.
        original: Option<String>,
        /// The client has kept the file's line ends, and left them out of `original`.
        keeps_line_ends: bool,
        at_start: &'a dyn Fn() -> Earlier,
    },
    Stop {
        /// No call has named the file, so a program chose to write it.
        is_by_program: bool,
        at_start: &'a dyn Fn() -> Earlier,
    },
}

impl Trigger<'_> {
    /// The file before the change that set this off. `text` is what the file holds now.
    pub fn earlier(&self, text: &str) -> Earlier {
        match self {
            Self::Request => Earlier::Absent,
            Self::Edit {
                original: Some(original),
                keeps_line_ends: true,
                ..
            } if !original.contains('\r') => Earlier::Text(like(text, original)),
            Self::Edit {
                original: Some(original),
                ..
            } => Earlier::Text(original.clone()),
            Self::Edit { at_start, .. } => match at_start() {
                Earlier::Unknown => Earlier::Absent,
                known => known,
            },
            Self::Stop { at_start, .. } => at_start(),
        }
    }
}
