//! Reading each new row once, for a process that keeps figures of its own.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::TimeDelta;
use hookgate_core::{Request, Time};

use super::reports::{IS_RELEASED, columns, split};
use super::{Entry, Ledger, cells, time};

/// PostgreSQL commits ids out of order, so a missing one is looked for until no transaction can still hold it.
const MAX_TRANSACTION: TimeDelta = TimeDelta::seconds(60);
const IDS_AT_ONCE: usize = 500;

/// Ids between these two have not been seen.
#[derive(Clone, Copy)]
struct Gap {
    after: i64,
    before: i64,
    /// When the row that ends it was written.
    at: Time,
}

/// What is unread of one table. The last gap has no end.
struct Unread(Vec<Gap>);

impl Unread {
    fn after(id: i64) -> Self {
        Self(vec![Gap {
            after: id,
            before: i64::MAX,
            at: Time::MAX_UTC,
        }])
    }

    /// `read` gets two ids, and reports the id and time of each row between them, in order.
    fn read(
        &mut self,
        now: Time,
        mut read: impl FnMut(i64, i64, &mut dyn FnMut(i64, Time)) -> Result<()>,
    ) -> Result<()> {
        let is_worth_keeping =
            |gap: &Gap| gap.before - gap.after > 1 && now - gap.at < MAX_TRANSACTION;
        for mut gap in std::mem::take(&mut self.0) {
            read(gap.after, gap.before, &mut |id, at| {
                self.0.extend(
                    Some(Gap {
                        before: id,
                        at,
                        ..gap
                    })
                    .filter(is_worth_keeping),
                );
                gap.after = id;
            })?;
            self.0.extend(Some(gap).filter(is_worth_keeping));
        }
        Ok(())
    }
}

/// How far a reader has come. A follower must not be used again after an error.
pub struct Follower {
    log: Unread,
    requests: Unread,
    steps: Unread,
    newest_entry: Option<(i64, Time)>,
}

/// An entry of the log. A result comes with the entry that started its call.
pub struct Logged {
    pub entry: Entry,
    pub start: Option<Entry>,
    pub is_released: bool,
}

impl Default for Follower {
    fn default() -> Self {
        Self {
            log: Unread::after(0),
            requests: Unread::after(0),
            steps: Unread::after(0),
            newest_entry: None,
        }
    }
}

impl Follower {
    /// Returns false if the ledger has been put back to an earlier state.
    pub fn is_on(&self, ledger: &Ledger) -> Result<bool> {
        let Some((id, at)) = self.newest_entry else {
            return Ok(true);
        };
        Ok(ledger.log().entry(id)?.is_some_and(|entry| entry.at == at))
    }

    pub fn read_log(
        &mut self,
        ledger: &Ledger,
        now: Time,
        visit: &mut dyn FnMut(Logged),
    ) -> Result<()> {
        let sql = format!(
            "SELECT {}, {}, {} FROM log l LEFT JOIN log d ON d.id = l.start WHERE l.id > ?1 AND l.id < ?2 ORDER BY l.id",
            columns("l"),
            columns("d"),
            IS_RELEASED.replace("l.id", "l.start"),
        );
        self.log.read(now, |after, before, seen| {
            ledger
                .store
                .query(&sql, cells![after, before], &mut |mut cells| {
                    let is_released = cells.pop().is_some_and(|cell| cell == 1);
                    let (entry, start) = split(cells)?;
                    seen(entry.id, entry.at);
                    self.newest_entry = self.newest_entry.max(Some((entry.id, entry.at)));
                    visit(Logged {
                        entry,
                        start,
                        is_released,
                    });
                    Ok(())
                })
        })
    }

    /// The requests that are new, or have a new step.
    pub fn read_requests(
        &mut self,
        ledger: &Ledger,
        now: Time,
        visit: &mut dyn FnMut(Request),
    ) -> Result<()> {
        let mut changed = BTreeSet::new();
        self.steps.read(now, |after, before, seen| {
            let sql = "SELECT id, at, request FROM steps WHERE id > ?1 AND id < ?2 ORDER BY id";
            for (id, at, request) in ledger.rows::<(i64, i64, i64)>(sql, cells![after, before])? {
                seen(id, time(at));
                changed.insert(request);
            }
            Ok(())
        })?;
        self.requests.read(now, |after, before, seen| {
            ledger.requests().each_where(
                "r.id > ?1 AND r.id < ?2",
                cells![after, before],
                &mut |request| {
                    seen(request.id, request.at);
                    changed.remove(&request.id);
                    visit(request);
                    Ok(())
                },
            )
        })?;
        for ids in Vec::from_iter(changed).chunks(IDS_AT_ONCE) {
            ledger
                .requests()
                .by_ids(ids)?
                .into_iter()
                .for_each(&mut *visit);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_is_committed_late_is_read_once_and_a_lost_id_is_given_up() {
        let (mut unread, start) = (Unread::after(0), Time::UNIX_EPOCH);
        let mut read = |committed: &[i64], seconds| {
            let mut found = Vec::new();
            let rows = |after, before, seen: &mut dyn FnMut(i64, Time)| {
                for id in committed.iter().filter(|id| after < **id && **id < before) {
                    seen(*id, start);
                    found.push(*id);
                }
                Ok(())
            };
            unread
                .read(start + TimeDelta::seconds(seconds), rows)
                .unwrap();
            (found, unread.0.len())
        };
        assert_eq!(read(&[1, 5], 0), (vec![1, 5], 2));
        assert_eq!(read(&[1, 3, 5, 6], 1), (vec![3, 6], 3));
        assert_eq!(read(&[1, 2, 3, 5, 6], 600), (vec![2], 1));
        assert_eq!(read(&[1, 2, 3, 5, 6, 7], 601), (vec![7], 1));
    }
}
