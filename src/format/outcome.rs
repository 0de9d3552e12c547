//! What became of a file that was to be formatted, and how that is put to Claude or the user.

use std::path::{Path, PathBuf};

use hookgate_core::text;
use hookgate_host::pathname;
use hookgate_host::project::Project;

pub enum Formatted {
    /// The file was left alone, for this reason.
    Skipped(String),
    Unchanged,
    Changed {
        formatter: String,
        lines: String,
        /// Where the earlier text is kept, if the formatter deleted some of it.
        copy: Option<PathBuf>,
    },
    Failed {
        formatter: String,
        cause: String,
    },
    /// The formatter is not installed.
    Missing {
        formatter: String,
        /// The project may not mean to use this formatter.
        is_doubtful: bool,
    },
    /// The formatter is installed, but not as the project needs it. The text tells the user what to do.
    Unusable(String),
}

impl Formatted {
    pub fn describe(&self, project: &Project, file: &Path) -> String {
        let (real, shown) = (pathname::real(file), project.show(&pathname::tidy(file)));
        match self {
            Self::Skipped(why) => format!("{shown} was left alone, because {why}."),
            Self::Unchanged => format!("{shown} needed no change."),
            Self::Changed {
                formatter,
                lines,
                copy,
            } => {
                let kept = copy.as_ref().map_or(String::new(), |copy| {
                    format!(
                        " It removed or merged imports. The earlier text is in {}",
                        copy.display()
                    )
                });
                format!("{formatter} reformatted {shown}: {lines}.{kept}")
            }
            Self::Unusable(advice) => advice.clone(),
            Self::Missing { formatter, .. } => {
                format!(
                    "This project uses {formatter}, which is not installed. Install it to have edits formatted."
                )
            }
            Self::Failed { formatter, cause } => {
                let names = [&real.to_string_lossy(), "<standard input>", "<stdin>"];
                let cause = names
                    .iter()
                    .fold(cause.clone(), |cause, name| cause.replace(name, &shown));
                let is_stack_frame = |line: &str| {
                    line.trim_start_matches("[error]")
                        .trim_start()
                        .starts_with("at ")
                };
                let lines: Vec<String> = cause
                    .lines()
                    .filter(|line| !line.trim().is_empty() && !is_stack_frame(line))
                    .take(12)
                    .map(text::brief)
                    .collect();
                format!(
                    "{formatter} could not format {shown}, which is unchanged: {}",
                    lines.join("\n")
                )
            }
        }
    }
}
