//! Tests of the built executable, each in a project and home folder of its own.
#![allow(clippy::unwrap_used, clippy::expect_used)]
#![cfg_attr(not(unix), allow(dead_code))]

mod background;
mod check;
mod facts;
mod faults;
mod held;
mod limits;
mod obligations;
mod property;
mod reconcile;
mod support;
mod support_recipes;
mod templates;

// These rest on sh, links, signals, or Unix's paths and modes.
#[cfg(unix)]
mod agent_sdk;
#[cfg(unix)]
mod announcements;
#[cfg(unix)]
mod approvals;
#[cfg(unix)]
mod architecture;
#[cfg(unix)]
mod budget;
#[cfg(unix)]
mod caches;
#[cfg(unix)]
mod cases;
#[cfg(unix)]
mod chain;
#[cfg(unix)]
mod client_wiring;
#[cfg(unix)]
mod clients;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod conformance;
#[cfg(unix)]
mod crashes;
#[cfg(unix)]
mod defaults;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod exposure;
#[cfg(unix)]
mod expressions;
#[cfg(unix)]
mod filter;
#[cfg(unix)]
mod format;
#[cfg(unix)]
mod git;
#[cfg(unix)]
mod grants;
#[cfg(unix)]
mod hiding;
#[cfg(unix)]
mod init;
#[cfg(unix)]
mod layers;
#[cfg(unix)]
mod ledger;
#[cfg(unix)]
mod log;
#[cfg(unix)]
mod losses;
#[cfg(unix)]
mod money;
#[cfg(unix)]
mod noticing;
#[cfg(unix)]
mod paths;
#[cfg(unix)]
mod payloads;
#[cfg(unix)]
mod recipes;
#[cfg(unix)]
mod releases;
#[cfg(unix)]
mod replay;
#[cfg(unix)]
mod restore;
#[cfg(unix)]
mod rollout;
#[cfg(unix)]
mod runners;
#[cfg(unix)]
mod secrets_pack;
#[cfg(unix)]
mod settings;
#[cfg(unix)]
mod shell;
#[cfg(unix)]
mod simulation;
#[cfg(unix)]
mod stress;
#[cfg(unix)]
mod suites;
#[cfg(unix)]
mod tests_rule;
#[cfg(unix)]
mod totals;
#[cfg(unix)]
mod unasked;
#[cfg(unix)]
mod wiring;
