//! Copying a SQLite ledger into PostgreSQL.

use anyhow::{Result, anyhow, ensure};

use super::sqlite::upkeep::retire;
use super::{Ledger, ROWS_AT_ONCE, TABLES, Unstarted, cells};

/// Copies every row into an empty shared ledger, or else nothing, and retires `ledger`. Returns the number of rows.
pub fn copy(ledger: &Ledger, shared: &Ledger) -> Result<usize> {
    ensure!(ledger.origin().is_started()?, Unstarted);
    let mut copied = 0;
    let mut is_copied = false;
    // The source stays locked, so that no call counts in it half way.
    let retired = ledger.transaction("", || {
        shared.transaction("", || {
            shared.execute(&format!("LOCK TABLE {}", TABLES.join(", ")), &[])?;
            // `ledger create` may have filled these.
            shared.execute("DELETE FROM origin", &[])?;
            shared.execute("DELETE FROM sums", &[])?;
            for table in TABLES {
                let is_empty = shared
                    .row::<(i64,)>(
                        &format!("SELECT CAST(1 AS BIGINT) FROM {table} LIMIT 1"),
                        &[],
                    )?
                    .is_none();
                ensure!(
                    is_empty,
                    "the shared ledger is already in use. Copy into an empty database."
                );
                let mut rows = Vec::new();
                ledger
                    .store
                    .query(&format!("SELECT * FROM {table}"), &[], &mut |row| {
                        rows.push(row);
                        copied += 1;
                        if rows.len() < ROWS_AT_ONCE {
                            Ok(())
                        } else {
                            shared.insert(table, &std::mem::take(&mut rows))
                        }
                    })?;
                shared.insert(table, &rows)?;
            }
            for (table, last) in
                ledger.rows::<(String, i64)>("SELECT name, seq FROM sqlite_sequence", &[])?
            {
                shared.execute(
                    "SELECT setval(pg_get_serial_sequence(?1, 'id'), ?2)",
                    cells![table, last],
                )?;
            }
            shared.origin().trust_from_now()?;
            retire(ledger)
        })?;
        is_copied = true;
        Ok(())
    });
    retired.map_err(|cause| match is_copied {
        true => anyhow!(
            "{cause:#} It was copied but not retired, so move its folder away, or a grant could be spent in both."
        ),
        false => cause,
    })?;
    shared
        .execute(&format!("ANALYZE {}", TABLES.join(", ")), &[])
        .map(|()| copied)
}
