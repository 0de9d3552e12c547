pub use crate::cli::format::{answer, failed};
