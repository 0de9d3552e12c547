//! The files of the `packs` folder, as the build script has parsed them.

use std::borrow::Cow::Borrowed;

use super::document::{Field, Fields, Item, Value};

pub struct Pack {
    /// The name starts with `hookgate:`.
    pub name: &'static str,
    pub text: &'static str,
    pub fields: Fields,
}

include!(concat!(env!("OUT_DIR"), "/packs.rs"));
