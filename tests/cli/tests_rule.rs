//! Tests before a commit, as `init --tests` writes it.
