//! Policies that build on others.
