//! Tests of the built executable, each in a project and home folder of its own.
#![allow(clippy::unwrap_used, clippy::expect_used)]
#![cfg(unix)]

mod approvals;
mod architecture;
mod budget;
mod cases;
mod check;
mod commands;
mod crashes;
mod doctor;
mod exposure;
mod facts;
mod faults;
mod filter;
mod format;
mod hiding;
mod init;
mod ledger;
mod limits;
mod log;
mod noticing;
mod obligations;
mod paths;
mod payloads;
mod property;
mod replay;
mod settings;
mod shell;
mod stress;
mod support;
mod templates;
mod wiring;
