//! The shared store. Locks are taken by session and by sum, so unrelated customers never wait for each other.

mod address;
mod pool;
mod settings;
mod tls;

use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::TryStreamExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use self::address::Address;
pub use self::pool::serve;
use self::settings::Settings;
use super::{FORMAT_VERSION, SCHEMA};
use crate::model::text;
use crate::sys::Deadline;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

struct Postgres {
    link: Link,
    client: Client,
}

struct Link {
    /// Taken when dropped, so as not to wait for a name lookup that hangs.
    runtime: Option<Runtime>,
    /// Without the user's name and password.
    name: String,
    deadline: Option<Deadline>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.runtime
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

impl Link {
    fn wait<T>(&self, deadline: Option<Deadline>, work: impl Future<Output = T>) -> Result<T> {
        let in_time = async {
            match deadline {
                Some(deadline) => timeout(deadline.left(), work).await.ok(),
                None => Some(work.await),
            }
        };
        let done = self
            .runtime
            .as_ref()
            .and_then(|runtime| runtime.block_on(in_time));
        done.ok_or_else(|| {
            anyhow!(
                "the shared ledger at {} did not answer in time. A retry may work.",
                self.name
            )
        })
    }

    fn explain(&self, error: &Error) -> anyhow::Error {
        let name = &self.name;
        let Some(refusal) = error.as_db_error() else {
            let source = std::error::Error::source(error);
            let cause =
                text::brief(&source.map_or(error.to_string(), |cause| format!("{error}: {cause}")));
            let repair = if is_transient(error) {
                "A retry may work."
            } else if cause.ends_with("password missing") {
                "Ask the user to put it in HOOKGATE_LEDGER, PGPASSWORD or ~/.pgpass, whose line must match and have no byte order mark."
            } else if cause.contains("UnsupportedCertVersion")
                || cause.contains("not valid for any names")
            {
                "Ask the user to give the server a certificate with a subjectAltName."
            } else {
                "Ask the user to check HOOKGATE_LEDGER."
            };
            return anyhow!("the shared ledger at {name} cannot be reached: {cause}. {repair}");
        };
        let repair = match refusal.code().code().get(..2) {
            Some("28" | "3D" | "42") => {
                "Ask the user to check HOOKGATE_LEDGER, and that role's rights."
            }
            _ => "A retry may work.",
        };
        anyhow!(
            "the shared ledger at {name} refused: {}. {repair}",
            text::brief(refusal.message())
        )
    }
}

/// Whether the network failed, and nothing was refused.
fn is_transient(error: &Error) -> bool {
    // A refused certificate arrives as invalid data.
    std::error::Error::source(error).is_none_or(|cause| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|cause| cause.kind() != ErrorKind::InvalidData)
    })
}

fn lock_call(name: &str) -> String {
    let key = Sha256::digest(name)
        .iter()
        .take(7)
        .fold(0_i64, |key, byte| key << 8 | i64::from(*byte));
    format!("SELECT pg_advisory_xact_lock({key})")
}

impl Postgres {
    /// Creates the tables if the database has none.
    fn open(settings: &Settings, deadline: Option<Deadline>) -> Result<Self> {
        let patience = deadline.unwrap_or_else(|| Deadline::after(CONNECT_TIMEOUT));
        let address = Address::new(settings, patience)?;
        let link = Link {
            runtime: Some(Builder::new_current_thread().enable_all().build()?),
            name: address.name,
            deadline,
        };
        let connect = async {
            let mut failures = Vec::new();
            for server in &address.servers {
                match server.connect(address.tls.clone()).await {
                    Ok(connected) => return Ok(connected),
                    Err(error) => failures.push(error),
                }
            }
            // A server that answered says more than one that is down.
            let failure = failures.iter().min_by_key(|error| is_transient(error));
            let failure = failure.map(|error| link.explain(error).to_string());
            let words: Vec<String> = failure.into_iter().chain(address.hints).collect();
            Err(anyhow!(words.join(" ")))
        };
        let (client, connection) = link.wait(Some(patience), connect)??;
        link.runtime
            .as_ref()
            .map(|runtime| runtime.spawn(connection));
        let store = Self { client, link };
        store.require_format().map(|()| store)
    }

    fn require_format(&self) -> Result<()> {
        let version = match self.version()? {
            Some(version) => version,
            None => self.create()?,
        };
        ensure!(
            version <= FORMAT_VERSION,
            "the shared ledger has format version {version}, from a newer hookgate. Upgrade hookgate."
        );
        Ok(())
    }

    fn version(&self) -> Result<Option<i64>> {
        match self.link.wait(
            self.link.deadline,
            self.client
                .query_typed("SELECT version FROM hookgate_format", &[]),
        )? {
            Ok(rows) => rows
                .first()
                .and_then(|row| row.try_get(0).ok())
                .map(Some)
                .ok_or_else(|| super::damaged("it has no format version")),
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
            Err(error) => Err(self.link.explain(&error)),
        }
    }

    fn create(&self) -> Result<i64> {
        let tables = SCHEMA.replace(
            "INTEGER PRIMARY KEY AUTOINCREMENT",
            "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
        );
        let tables = tables.replace(" WITHOUT ROWID", "");
        let format = format!(
            "CREATE TABLE hookgate_format (version BIGINT NOT NULL); INSERT INTO hookgate_format VALUES ({FORMAT_VERSION})"
        );
        // One batch is one transaction. It fails if another process has got there first.
        let created = self.batch(&format!("{}; {format}; {tables}", lock_call("schema")));
        let created = created.map_err(|cause| {
            anyhow!("{cause} It has no tables yet: its owner must run `hookgate ledger create`.")
        });
        self.version()?.map_or(created.map(|()| FORMAT_VERSION), Ok)
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.link
            .wait(self.link.deadline, self.client.batch_execute(sql))?
            .map_err(|error| self.link.explain(&error))
    }

    fn query(
        &self,
        sql: &str,
        parameters: &[Value],
        row: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        // With their types given, a statement takes one round trip.
        let typed = parameters
            .iter()
            .map(|value| -> (Box<dyn ToSql + Sync>, Type) {
                match value {
                    // PostgreSQL's text cannot hold NUL.
                    Value::String(text) => (Box::new(text.replace('\0', "\u{fffd}")), Type::TEXT),
                    Value::Number(number) => (Box::new(number.as_i64()), Type::INT8),
                    _ => (Box::new(None::<String>), Type::UNKNOWN),
                }
            });
        let failed = |error| self.link.explain(&error);
        self.link.wait(self.link.deadline, async {
            let mut rows = std::pin::pin!(
                self.client
                    .query_typed_raw(&sql.replace('?', "$"), typed)
                    .await
                    .map_err(failed)?
            );
            while let Some(found) = rows.try_next().await.map_err(failed)? {
                row(cells(&found))?;
            }
            Ok(())
        })?
    }

    fn begin(&self, session: &str) -> Result<()> {
        // A machine that vanishes must not keep its locks, and an amount must be on disk when its call runs.
        let settings = "SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL synchronous_commit = on";
        self.batch(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; {}",
            lock_call(&format!("session {session}"))
        ))
    }

    fn lock(&self, name: &str) -> Result<()> {
        self.batch(&lock_call(name))
    }
}

fn cells(row: &Row) -> Vec<Value> {
    let cell = |column| {
        row.try_get::<_, i64>(column)
            .map(Value::from)
            .or_else(|_| row.try_get::<_, &str>(column).map(Value::from))
    };
    (0..row.len())
        .map(|column| cell(column).unwrap_or_default())
        .collect()
}
