//! What `log` and `audit` share: their filters and formats.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;
use hookgate_core::{Time, policy, tool};
use hookgate_ledger::Filter;
use hookgate_report::{Csv, Row};

#[derive(clap::Args)]
pub struct Selection {
    /// Only this session: its id, or the eight characters that the table shows
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this tool, named as in a policy
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// From this time, day or span ago: 2026-03-14T12:00:00Z, 2026-03-14, 24h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Up to, and not including, this time, day or span ago
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// Print a JSON array
    #[arg(long)]
    pub json: bool,
    /// Print CSV, whose cells stay text in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

fn time(text: &str) -> Result<Time> {
    policy::time_span(text)
        .and_then(|span| chrono::Utc::now().checked_sub_signed(span))
        .map_or_else(|| hookgate_core::text::time(text), Ok)
}

/// Patterns for the full names that a tool may have in the log.
fn full_names(tool: &str) -> Vec<String> {
    match tool.split_once('/') {
        // A plugin's name may come before the server's, and a connector's title has capitals and spaces.
        Some((server, name)) => {
            let server = tool::spell(server);
            [
                &server,
                &format!("*_{server}"),
                &format!("*_{}", server.replace('-', "_")),
            ]
            .map(|server| tool::full_name(server, name))
            .into()
        }
        None => vec![tool.to_owned(), tool::full_name("*", tool)],
    }
}

impl Selection {
    pub fn filter(&self) -> Filter {
        Filter {
            session: self.session.clone().filter(|id| id.len() != 8),
            short_session: self.session.clone().filter(|id| id.len() == 8),
            tools: self.tool.as_deref().map(full_names).unwrap_or_default(),
            since: self.since,
            until: self.until,
            ..Filter::default()
        }
    }

    pub fn printer<R: Row>(&self) -> Result<Printer> {
        let mut out = BufWriter::new(io::stdout().lock());
        Ok(match (self.json, self.csv) {
            (true, _) => Printer::Json(out, "["),
            (_, true) => Printer::Csv(Box::new(Csv::new(out, R::COLUMNS)?)),
            _ => writeln!(out, "{}", R::HEADING).map(|()| Printer::Table(out))?,
        })
    }
}

type Out = BufWriter<StdoutLock<'static>>;

pub enum Printer {
    Table(Out),
    /// The text is what must be written before the next row.
    Json(Out, &'static str),
    Csv(Box<Csv<Out>>),
}

impl Printer {
    pub fn print(&mut self, row: &impl Row) -> Result<()> {
        match self {
            Self::Table(out) => writeln!(out, "{}", row.line())?,
            Self::Json(out, before) => write!(
                out,
                "{}\n{}",
                std::mem::replace(before, ","),
                serde_json::to_string(row)?
            )?,
            Self::Csv(csv) => csv.write(row)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Table(mut out) => out.flush()?,
            Self::Json(mut out, before) => {
                writeln!(out, "{}]", if before == "[" { "[" } else { "\n" })
                    .and_then(|()| out.flush())?
            }
            Self::Csv(csv) => csv.finish()?,
        }
        Ok(())
    }
}
