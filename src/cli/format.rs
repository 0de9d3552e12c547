//! `hookgate format`: fails open, and says so.

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use crate::format;
use crate::protocol::{Answer, Wire};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Result<ExitCode> {
    let wire = Wire::read(io::stdin().lock())?;
    let answer = wire.event().and_then(|event| format::on_event(&event));
    let answer =
        answer.unwrap_or_else(|cause| Answer::tell_user(format!("hookgate formatted nothing because {cause:#}")));
    Ok(answer.send(wire.moment()).into())
}
