//! Runs a command with its output passed through the secrets.
