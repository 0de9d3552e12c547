//! With HOOKGATE_RECORD set, a live session becomes a file of cases.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use hookgate_core::{Answer, Event};
use serde_json::json;

use crate::clients::claude;
use crate::gate::{Gate, Redactor};

pub fn record(file: &Path, event: &Event, answer: &Answer, gate: &Gate) -> Result<()> {
    let root = &gate.files.project.root;
    let mut record = claude::record::of(event);
    Redactor::new(&gate.secrets, gate.files.policy).mask_record(&mut record);
    (record["at"], record["expect"]) = (json!(chrono::Utc::now()), json!(answer.verdict));
    if !answer.rule.is_empty() {
        record["rule"] = answer.rule.as_str().into();
    }
    if answer.used_grant {
        record["granted"] = true.into();
    }
    let mut line = record.to_string();
    for (folder, portable) in [
        (Some(root.to_owned()), "/repo"),
        (std::env::home_dir(), "~"),
    ] {
        let spelt = json!(folder.filter(|folder| folder.parent().is_some()))
            .as_str()
            .map(|folder| json!(folder).to_string());
        if let Some(folder) = spelt.as_deref().map(|spelt| spelt.trim_matches('"')) {
            line = ["/", "\"", " ", "\\"].iter().fold(line, |line, next| {
                line.replace(&format!("{folder}{next}"), &format!("{portable}{next}"))
            });
        }
    }
    let file = root.join(file);
    file.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = File::options().create(true).append(true).open(file)?;
    file.lock()?;
    Ok(file.write_all(format!("{line}\n").as_bytes())?)
}
