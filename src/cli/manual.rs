//! `hookgate completions`, `man` and `schema`: what shells, `man` and editors need, from the code itself.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;

pub fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hookgate", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with every subcommand's options on it.
pub fn man() -> Result<ExitCode> {
    let (mut command, mut out) = (
        Cli::command().disable_help_subcommand(true),
        io::stdout().lock(),
    );
    command.build();
    let page = Man::new(command.clone());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    for subcommand in command
        .get_subcommands()
        .flat_map(|outer| [outer].into_iter().chain(outer.get_subcommands()))
    {
        let (page, mut text) = (Man::new(subcommand.clone()), Vec::new());
        page.render_synopsis_section(&mut text)?;
        page.render_description_section(&mut text)?;
        page.render_options_section(&mut text)?;
        let title = subcommand.get_bin_name().unwrap_or("").to_uppercase();
        let text = String::from_utf8(text)?.replace(".SH SYNOPSIS", &format!(".SH \"{title}\""));
        write!(
            out,
            "{}",
            text.replace(".SH DESCRIPTION", ".PP")
                .replace(".SH OPTIONS", ".PP")
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn schema() -> Result<ExitCode> {
    io::stdout().write_all(hookgate_core::policy::schema().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
