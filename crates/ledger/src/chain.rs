//! Writing the hash chain over the log, the sums and the decisions.
//!
//! Each transaction adds one link, whose parent is the newest link that it can see. That takes no lock, so in
//! PostgreSQL two links may share a parent. A checkpoint covers all links, whatever their parents.

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Ledger, cells, entry};

/// How many ids of an earlier format's table one transaction adds to the chain.
const CHAINED_AT_ONCE: i64 = 500;

/// A table that the chain covers.
pub struct Source {
    pub table: &'static str,
    /// The column that numbers its rows. Several rows may share a number.
    pub id: &'static str,
    /// The columns that never change, with `id` first.
    pub columns: &'static str,
}

pub const LOG: Source = Source {
    table: "log",
    id: "id",
    columns: entry::COLUMNS,
};
pub const AMOUNTS: Source = Source {
    table: "amounts",
    id: "entry",
    columns: "entry, name, key, at, amount, running",
};
pub const RELEASES: Source = Source {
    table: "releases",
    id: "entry",
    columns: "entry, name, key, at, amount",
};
pub const REQUESTS: Source = Source {
    table: "requests",
    id: "id",
    columns: "id, at, session, kind, fingerprint, rule, detail",
};
pub const STEPS: Source = Source {
    table: "steps",
    id: "id",
    columns: "id, request, at, kind, person, note, entry, fingerprint, detail",
};
pub const SOURCES: [&Source; 5] = [&LOG, &AMOUNTS, &RELEASES, &REQUESTS, &STEPS];

/// A table's name, a row's id, and its digest, which is empty if the row was removed.
pub type RowDigest = [Value; 3];

/// Hashes cells in a way that both stores agree on.
#[derive(Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, cells: &[Value]) {
        for cell in cells {
            match cell {
                Value::String(text) => {
                    // PostgreSQL's text cannot hold NUL.
                    let text = text.replace('\0', "\u{fffd}");
                    self.0.update(format!("{}\"", text.len()));
                    self.0.update(text);
                }
                other => self.0.update(format!("{other},")),
            }
        }
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..16])
    }

    pub fn of(cells: &[Value]) -> String {
        let mut hasher = Self::default();
        hasher.add(cells);
        hasher.finish()
    }
}

pub struct Chain<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Chain<'_> {
    /// Runs an INSERT or an UPDATE, and has the transaction's link cover its rows. Gives the id of the last.
    pub(super) fn write(
        &self,
        source: &Source,
        sql: &str,
        parameters: &[Value],
    ) -> Result<Option<i64>> {
        self.note_rows(
            source,
            &format!("{sql} RETURNING {}", source.columns),
            parameters,
        )
    }

    fn note_rows(&self, source: &Source, sql: &str, parameters: &[Value]) -> Result<Option<i64>> {
        let mut last = None;
        self.ledger.store.query(sql, parameters, &mut |cells| {
            last = cells[0].as_i64();
            let digest = [
                source.table.into(),
                cells[0].clone(),
                Hasher::of(&cells).into(),
            ];
            self.ledger.unlinked.borrow_mut().push(digest);
            Ok(())
        })?;
        Ok(last)
    }

    /// Has the transaction's link say that these rows no longer stand as they did.
    pub(super) fn note_removal(
        &self,
        source: &Source,
        condition: &str,
        parameters: &[Value],
    ) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM {} WHERE {condition}",
            source.id, source.table
        );
        let ids = self.ledger.rows::<(i64,)>(&sql, parameters)?.into_iter();
        let removals = ids.map(|(id,)| [source.table.into(), id.into(), "".into()]);
        self.ledger.unlinked.borrow_mut().extend(removals);
        Ok(())
    }

    pub(super) fn remove(
        &self,
        source: &Source,
        condition: &str,
        parameters: &[Value],
    ) -> Result<()> {
        self.note_removal(source, condition, parameters)?;
        self.ledger.execute(
            &format!("DELETE FROM {} WHERE {condition}", source.table),
            parameters,
        )
    }

    /// Links what the transaction has written, just before it commits. Returns the new link's id and hash, or `None` if
    /// nothing that the chain covers was written.
    pub(super) fn add_link(&self) -> Result<Option<(i64, String)>> {
        let digests = self.ledger.unlinked.take();
        if digests.is_empty() {
            return Ok(None);
        }
        let newest = self
            .ledger
            .row("SELECT id, hash FROM chain ORDER BY id DESC LIMIT 1", &[])?;
        let (parent, parent_hash): (i64, String) = newest.unwrap_or_default();
        let hash = Hasher::of(&[&[parent_hash.into()], digests.as_flattened()].concat());
        let sql = "INSERT INTO chain (parent, hash) VALUES (?1, ?2) RETURNING id";
        let link = self.ledger.row(sql, cells![parent, hash])?;
        let (link,): (i64,) = link.context("the ledger did not keep the entry. Retry.")?;
        let row = |(position, digest): (i64, RowDigest)| {
            [&[link.into(), position.into()], &digest[..]].concat()
        };
        self.ledger
            .insert("digests", &Vec::from_iter((0..).zip(digests).map(row)))?;
        Ok(Some((link, hash)))
    }

    /// Adds some of an earlier format's rows to the chain. Says whether it found any.
    pub fn add_old_rows(&self) -> Result<bool> {
        let sql = "SELECT source, after_id, last_id FROM unchained";
        if self.ledger.rows::<(String, i64, i64)>(sql, &[])?.is_empty() {
            return Ok(false);
        }
        self.ledger.transaction("", || {
            for (table, after, last) in self.ledger.rows::<(String, i64, i64)>(sql, &[])? {
                let next = last.min(after + CHAINED_AT_ONCE);
                for source in SOURCES.iter().filter(|source| source.table == table) {
                    let Source { id, columns, .. } = source;
                    let sql =
                        format!("SELECT {columns} FROM {table} WHERE {id} > ?1 AND {id} <= ?2");
                    self.note_rows(source, &sql, cells![after, next])?;
                }
                self.ledger.execute(
                    "UPDATE unchained SET after_id = ?2 WHERE source = ?1",
                    cells![table, next],
                )?;
            }
            self.ledger
                .execute("DELETE FROM unchained WHERE after_id >= last_id", &[])
                .map(|()| true)
        })
    }
}
