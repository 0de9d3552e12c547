//! What `command =` chooses.
