//! Checking the hash chain. Rows are streamed, so any size fits in memory.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result};
use hookgate_core::Request;
use serde_json::Value;

use super::chain::{Hasher, SOURCES, Source};
use super::{Ledger, cells};

/// How many breaks are named in a report.
const MAX_BREAKS: usize = 20;

/// Stands for all that a ledger held up to one link.
#[derive(Clone, PartialEq)]
pub struct Checkpoint {
    link: i64,
    hash: String,
}

impl std::fmt::Display for Checkpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}-{}", self.link, self.hash)
    }
}

impl FromStr for Checkpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (link, hash) = text.trim().trim_end_matches('.').split_once('-')?;
            hex::decode(hash).ok().filter(|bytes| bytes.len() == 16)?;
            Some(Self {
                link: link.parse().ok()?,
                hash: hash.to_lowercase(),
            })
        };
        read().context(
            "that is no checkpoint. Give the whole of one that `hookgate audit` has printed.",
        )
    }
}

#[derive(Clone, Default)]
pub struct Verified {
    /// The first few places where the ledger is not as it was written.
    pub breaks: Vec<String>,
    pub break_count: usize,
    /// How many entries `log.keep` has removed.
    pub removed: usize,
    /// There is no checkpoint if anything is broken.
    pub checkpoint: Option<Checkpoint>,
}

impl Verified {
    fn add_break(&mut self, place: String) {
        self.break_count += 1;
        if self.breaks.len() < MAX_BREAKS {
            self.breaks.push(place);
        }
    }
}

/// The digests under one id: those that the chain has, and those of the rows as they stand.
#[derive(Default)]
struct Group {
    id: i64,
    written: BTreeSet<String>,
    found: BTreeSet<String>,
}

impl Group {
    fn compare(&self, source: &Source, verified: &mut Verified) {
        let fault = match (
            self.written.is_subset(&self.found),
            self.found.is_subset(&self.written),
        ) {
            (true, true) => return,
            (true, false) => "added by something other than hookgate",
            (false, true) => "deleted",
            (false, false) => "changed",
        };
        let id = self.id;
        let place = match source.table {
            "log" => format!("entry {id} of the log"),
            "amounts" => format!("an amount that entry {id} has counted"),
            "releases" => format!("an amount that entry {id} has given back"),
            "requests" => format!("request {}", Request::name_for(id)),
            _ => format!("step {id} of the requests' decisions"),
        };
        verified.add_break(format!("{place} was {fault}"));
    }
}

/// Checks every row against the chain. Given an earlier checkpoint, it also checks that nothing up to there was
/// rewritten.
pub fn verify(ledger: &Ledger, earlier: Option<&Checkpoint>) -> Result<Verified> {
    while ledger.chain().add_old_rows()? {}
    let mut verified = Verified::default();
    for source in SOURCES {
        verify_rows(ledger, source, &mut verified)?;
    }
    let checkpoint = verify_links(ledger, earlier, &mut verified)?;
    verified.checkpoint = (verified.break_count == 0).then_some(checkpoint);
    Ok(verified)
}

/// Rows and digests are read in one statement, so that a hook's commit is seen on both sides or on neither.
fn verify_rows(ledger: &Ledger, source: &Source, verified: &mut Verified) -> Result<()> {
    let Source { table, id, columns } = source;
    let nulls = ", NULL".repeat(columns.split(',').count());
    let sql = format!(
        "SELECT row_id, link, position, digest{nulls} FROM digests WHERE source = ?1
         UNION ALL SELECT {id}, NULL, NULL, NULL, {columns} FROM {table} ORDER BY 1, 2, 3"
    );
    let mut group = Group::default();
    ledger.store.query(&sql, cells![table], &mut |cells| {
        let id = cells[0].as_i64().unwrap_or(0);
        if id != group.id {
            std::mem::replace(
                &mut group,
                Group {
                    id,
                    ..Group::default()
                },
            )
            .compare(source, verified);
        }
        match cells[3].as_str() {
            None => drop(group.found.insert(Hasher::of(&cells[4..]))),
            Some("") => {
                verified.removed += usize::from(*table == "log");
                group.written.clear();
            }
            Some(digest) => drop(group.written.insert(digest.into())),
        }
        Ok(())
    })?;
    group.compare(source, verified);
    Ok(())
}

fn verify_links(
    ledger: &Ledger,
    earlier: Option<&Checkpoint>,
    verified: &mut Verified,
) -> Result<Checkpoint> {
    let (last,): (i64,) = ledger
        .row("SELECT COALESCE(MAX(id), 0) FROM chain", &[])?
        .unwrap_or_default();
    // A link with a lower id may not be committed yet.
    ledger.store.wait_for_transactions()?;
    let sql = "SELECT c.id, c.hash, COALESCE(p.hash, ''), d.source, d.row_id, d.digest
               FROM chain c LEFT JOIN chain p ON p.id = c.parent LEFT JOIN digests d ON d.link = c.id
               WHERE c.id <= ?1 ORDER BY c.id, d.position";
    let (mut all, mut up_to_earlier) = (Hasher::default(), Hasher::default());
    let mut close = |(first, hasher): (Vec<Value>, Hasher)| {
        let hash = hasher.finish();
        if first[1] != hash {
            let table = first[3].as_str().unwrap_or("nothing");
            verified.add_break(format!(
                "the chain is broken at link {}, near row {} of {table}",
                first[0], first[4]
            ));
        }
        let link = [first[0].clone(), hash.into()];
        all.add(&link);
        if first[0].as_i64() <= earlier.map(|earlier| earlier.link) {
            up_to_earlier.add(&link);
        }
    };
    let mut current: Option<(Vec<Value>, Hasher)> = None;
    ledger.store.query(sql, cells![last], &mut |cells| {
        current
            .take_if(|(first, _)| first[0] != cells[0])
            .map(&mut close);
        let (_, hasher) = current.get_or_insert_with(|| {
            let mut hasher = Hasher::default();
            hasher.add(&cells[2..3]);
            (cells.clone(), hasher)
        });
        hasher.add(&cells[3..]);
        Ok(())
    })?;
    current.map(close);
    let sql = "SELECT link FROM digests d WHERE NOT EXISTS (SELECT 1 FROM chain WHERE id = d.link) LIMIT 1";
    if let Some((link,)) = ledger.row::<(i64,)>(sql, &[])? {
        verified.add_break(format!("link {link} of the chain was deleted"));
    }
    if let Some(earlier) = earlier.filter(|earlier| earlier.hash != up_to_earlier.finish()) {
        verified.add_break(format!(
            "what the checkpoint {earlier} stands for was rewritten or lost, or is another ledger's"
        ));
    }
    Ok(Checkpoint {
        link: last,
        hash: all.finish(),
    })
}
