//! The names that expressions can read.
