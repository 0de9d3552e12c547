//! git's state, and the `git` and `files` packs.
