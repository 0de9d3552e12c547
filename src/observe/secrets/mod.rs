//! The values that Claude may not see.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;

use crate::policy::Policy;
use crate::sys::Deadline;
use crate::sys::project::Project;

pub struct Secrets;

impl Secrets {
    /// Those of the files under `show`, of the environment, and in the shape of a token.
    pub fn load(_: &Policy, _: &Project, _: Deadline) -> Result<Self> {
        Ok(Self)
    }

    pub fn of_environment() -> Self {
        Self
    }

    /// `file` is the one that the text is from.
    pub fn hide<'t>(&self, text: &'t str, _file: Option<&Path>) -> Cow<'t, str> {
        text.into()
    }

    /// The name of the first secret in the text. `file` is the one that it is to be written to.
    pub fn find(&self, _text: &str, _file: Option<&Path>) -> Option<String> {
        None
    }
}

/// The first `[hidden: NAME]` in the text.
pub fn marker(_text: &str) -> Option<&str> {
    None
}
