//! Cases that are recordings of events, in JSON, with an `expect` on some of them.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, ensure};

use super::test_run::{Expectation, TestRun, judge};
use crate::clients::claude::Recording;

pub fn run(tests: &mut TestRun, name: &str, file: File) -> Result<()> {
    let mut recording = Recording::new(BufReader::new(file), &tests.project.root);
    let mut simulation = tests.simulation()?;
    while let Some((line, record)) = recording.next().context(name.to_owned())? {
        let (position, text) = (format!("{name}:{line}"), |field: &str| {
            record[field].as_str().map(str::to_owned)
        });
        ensure!(
            record.get("run").is_none(),
            "{position}: `run` steps are not supported, since a test runs nothing. Remove it."
        );
        let has_odd_key = record
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| {
                if key == "expect" {
                    !value.is_string()
                } else {
                    strsim::damerau_levenshtein(key, "expect") <= 2
                }
            });
        ensure!(
            !has_odd_key,
            "{position}: its expectation cannot be read. Write it like \"expect\": \"deny\"."
        );
        let (what, answer) = judge(&mut simulation, &record).context(position.clone())?;
        if let Some(verdict) = text("expect") {
            tests.compare(
                &position,
                &what,
                &Expectation {
                    verdict,
                    rule: text("rule"),
                    reason_has: text("reason_has"),
                    is_recorded: true,
                },
                &answer,
            )?;
        }
    }
    Ok(())
}
