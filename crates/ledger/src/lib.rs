//! Facts, sums, requests and the log, in SQL.
//!
//! [`Ledger`] holds the connection and runs transactions. Each table has a type of its own that borrows the ledger, as in
//! `ledger.log().record(…)`. A job that spans tables is a function, such as [`prune()`].

mod calls;
mod chain;
mod copy;
mod decisions;
mod entry;
mod facts;
mod following;
mod log;
mod losses;
mod marks;
mod origin;
mod payments;
mod prune;
pub mod relay;
mod reports;
mod requests;
mod sqlite;
mod steps;
mod sums;
mod tokens;
mod verify;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::Result;
use hookgate_core::policy::Policy;
use hookgate_core::{Time, text};
use hookgate_host::project::{self, Project};
use hookgate_host::{Deadline, variable};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use copy::copy;
pub use decisions::record_decision;
pub use entry::{Detail, Entry, EntryKind, Place};
pub use following::{Follower, Logged};
pub use origin::Unstarted;
pub use prune::prune;
pub use reports::{Ending, Filter, Summary};
pub use sqlite::upkeep::{accept_loss, back_up, move_to_name};
pub use sqlite::{Lost, was_used};
pub use tokens::Token;
pub use verify::{Checkpoint, Verified, verify};

use self::calls::Calls;
use self::chain::Chain;
use self::facts::Facts;
use self::log::Log;
use self::losses::Losses;
use self::marks::Marks;
use self::origin::{NoteFile, Origin};
use self::payments::Payments;
use self::reports::Reports;
use self::requests::Requests;
use self::sums::Sums;
use self::tokens::Tokens;

/// The format that this hookgate reads and writes.
pub const FORMAT_VERSION: i64 = 1 + MIGRATIONS.len() as i64;
/// Each script brings a ledger from one format to the next.
const MIGRATIONS: &[&str] = &[include_str!("format-2.sql"), include_str!("format-3.sql")];
pub const URL_VARIABLE: &str = "HOOKGATE_LEDGER";
pub const SCHEMA: &str = include_str!("schema.sql");
pub const RIGHTS: &str = include_str!("rights.sql");
pub const ROLES: &str = concat!(include_str!("roles.sql"), include_str!("rights.sql"));

const TABLES: &[&str] = &[
    "log",
    "facts",
    "amounts",
    "releases",
    "marks",
    "requests",
    "request_topics",
    "steps",
    "approvers",
    "request_sessions",
    "payments",
    "sums",
    "origin",
    "chain",
    "digests",
    "unchained",
];
/// How many rows one statement inserts.
const ROWS_AT_ONCE: usize = 500;

/// Whether this process is to use a team's PostgreSQL ledger.
pub fn is_shared() -> bool {
    variable(URL_VARIABLE).is_some()
}

/// Fails if the policy needs the shared ledger and has none, since a total that each machine counts alone is no limit.
pub fn require_shared(policy: &Policy) -> Result<()> {
    anyhow::ensure!(
        !policy.shared_ledger || is_shared(),
        "the policy needs the shared ledger, and HOOKGATE_LEDGER is not set. Set it to the team's postgres:// URL."
    );
    Ok(())
}

/// A project's SQLite ledger. One that was kept by its path stays in use until `ledger create` has moved it to its name.
pub fn file(project: &Project, name: Option<&str>) -> Result<PathBuf> {
    let by_path = project.ledger_file()?;
    let named = name.map(named_file).transpose()?;
    Ok(named
        .filter(|named| was_used(named) || !was_used(&by_path))
        .unwrap_or(by_path))
}

pub fn named_file(name: &str) -> Result<PathBuf> {
    // The notes beside the folder take the folder's name with their own extension, so that name must have no dot.
    Ok(project::state_home()?
        .join(format!("ledger_{}", name.replace('.', "+")))
        .join("ledger.db"))
}

/// The statements that bring a ledger of this format up to date.
pub fn migration(from: i64) -> String {
    let later = (1..)
        .zip(MIGRATIONS)
        .filter(|(version, _)| *version >= from);
    later.map(|(_, sql)| *sql).collect()
}

/// A database. Statements number their parameters `?1`, `?2`. Cells are text, integers or null.
trait Store: Send {
    fn query(
        &self,
        sql: &str,
        parameters: &[Value],
        row: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()>;
    /// Starts a transaction in which no other process changes this session.
    fn begin(&self, session: &str) -> Result<()>;
    /// Keeps other processes away from this name until the transaction ends.
    fn lock(&self, name: &str) -> Result<()>;
    /// Returns once the transactions that are under way have ended.
    fn wait_for_transactions(&self) -> Result<()>;
    /// An expression whose value changes when the ledger is restored from a dump.
    fn place(&self) -> &'static str;
    /// The query for the store's own time, if it is not this machine's.
    fn clock(&self) -> Option<&'static str>;
}

/// Who opens the ledger.
#[derive(Clone, Copy)]
pub enum Caller {
    /// A hook has one deadline for all its statements, and more hooks will follow it.
    Hook(Deadline),
    /// The inbox opens the ledger again and again.
    Inbox,
    Command,
}

impl Caller {
    fn deadline(self) -> Option<Deadline> {
        if let Self::Hook(deadline) = self {
            Some(deadline)
        } else {
            None
        }
    }
}

pub struct Ledger {
    store: Box<dyn Store>,
    /// The rows that the current transaction has written, which its link in the chain will cover.
    unlinked: RefCell<Vec<chain::RowDigest>>,
    /// This machine's note of the last link that it wrote. Only a shared ledger has a note.
    note: Option<NoteFile>,
}

impl Ledger {
    fn new(store: impl Store + 'static) -> Self {
        Self {
            store: Box::new(store),
            unlinked: RefCell::default(),
            note: None,
        }
    }

    /// The shared ledger if there is one, else the project's own. Either is created on first use, but not started.
    pub fn open(project: &Project, name: Option<&str>, caller: Caller) -> Result<Self> {
        Self::shared(caller).unwrap_or_else(|| Self::at(&file(project, name)?, caller))
    }

    pub fn shared(caller: Caller) -> Option<Result<Self>> {
        let url = variable(URL_VARIABLE)?;
        let url = url.to_string_lossy();
        let variables = std::collections::BTreeMap::from_iter(relay::libpq_variables());
        let name = format!(
            "shared_{}.json",
            &text::digest(format!("{url} {variables:?}"))[..16]
        );
        let note = project::state_home().ok().map(|home| NoteFile {
            file: home.join(name),
            since: None.into(),
        });
        Some(relay::Relay::connect(&url, caller).map(|store| Self {
            note,
            ..Self::new(store)
        }))
    }

    pub fn is_shared(&self) -> bool {
        self.store.clock().is_some()
    }

    pub fn at(file: &std::path::Path, caller: Caller) -> Result<Self> {
        sqlite::Sqlite::open(file, caller.deadline()).map(Self::new)
    }

    /// An empty ledger that vanishes when dropped.
    pub fn scratch() -> Result<Self> {
        sqlite::Sqlite::scratch().map(Self::new)
    }

    pub fn calls(&self) -> Calls<'_> {
        Calls { ledger: self }
    }

    pub fn chain(&self) -> Chain<'_> {
        Chain { ledger: self }
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts { ledger: self }
    }

    pub fn log(&self) -> Log<'_> {
        Log { ledger: self }
    }

    pub fn losses(&self) -> Losses<'_> {
        Losses { ledger: self }
    }

    pub fn marks(&self) -> Marks<'_> {
        Marks { ledger: self }
    }

    pub fn origin(&self) -> Origin<'_> {
        Origin { ledger: self }
    }

    pub fn payments(&self) -> Payments<'_> {
        Payments { ledger: self }
    }

    pub fn reports(&self) -> Reports<'_> {
        Reports { ledger: self }
    }

    pub fn requests(&self) -> Requests<'_> {
        Requests { ledger: self }
    }

    pub fn sums(&self) -> Sums<'_> {
        Sums { ledger: self }
    }

    pub fn tokens(&self) -> Tokens<'_> {
        Tokens { ledger: self }
    }

    /// Runs `work` as one transaction. When this returns `Ok`, what it wrote is on disk.
    pub fn transaction<T>(&self, session: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.begin(session)?;
        let done = work().and_then(|value| self.commit().map(|()| value));
        if done.is_err() {
            self.roll_back();
        }
        done
    }

    /// Runs `work` as one transaction, and keeps nothing that it has written.
    pub fn rolled_back<T>(&self, session: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.begin(session)?;
        let done = work();
        self.roll_back();
        done
    }

    fn roll_back(&self) {
        self.unlinked.take();
        // If this fails, closing the connection rolls back too.
        let _ = self.execute("ROLLBACK", &[]);
    }

    fn commit(&self) -> Result<()> {
        let link = self.chain().add_link()?;
        self.execute("COMMIT", &[])?;
        if let Some((note, (link, hash))) = self.note.as_ref().zip(link) {
            note.raise(link, hash);
        }
        Ok(())
    }

    /// Fails if a gate could not lock the ledger, read one of its tables, or count an amount.
    pub fn examine(&self) -> Result<()> {
        let read = |table: &&str| self.execute(&format!("SELECT 1 FROM {table} LIMIT 1"), &[]);
        self.transaction("", || {
            TABLES
                .iter()
                .filter(|table| **table != "approvers")
                .try_for_each(read)
        })?;
        self.may_add_to("payments")
    }

    fn may_add_to(&self, table: &str) -> Result<()> {
        self.execute(
            &format!("INSERT INTO {table} SELECT * FROM {table} WHERE 1 = 0"),
            &[],
        )
    }

    /// The clock that spans are measured by.
    pub fn now(&self) -> Result<Time> {
        let shared = self
            .store
            .clock()
            .map(|sql| self.row::<(i64,)>(sql, &[]))
            .transpose()?
            .flatten();
        let now = shared.map_or_else(|| chrono::Utc::now().timestamp_millis(), |(now,)| now);
        // Tests add seconds, so that they need not sleep. A release build must not, since that would empty every total.
        if cfg!(debug_assertions)
            && let Ok(seconds) = std::env::var("HOOKGATE_TEST_CLOCK")
        {
            return Ok(time(now + i64::from(seconds.parse::<u32>()?) * 1000));
        }
        Ok(time(now))
    }

    fn execute(&self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.store.query(sql, parameters, &mut |_| Ok(()))
    }

    fn insert(&self, table: &str, rows: &[Vec<Value>]) -> Result<()> {
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let width = rows[0].len();
            let places = |row: usize| {
                Vec::from_iter((1..=width).map(|column| format!("?{}", row * width + column)))
                    .join(", ")
            };
            let places = Vec::from_iter((0..rows.len()).map(places)).join("), (");
            self.execute(
                &format!("INSERT INTO {table} VALUES ({places})"),
                &rows.concat(),
            )?;
        }
        Ok(())
    }

    /// Each row as a tuple, or as a struct with its fields in the order of the columns.
    fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: &[Value]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.store.query(sql, parameters, &mut |cells| {
            rows.push(serde_json::from_value(cells.into()).map_err(damaged)?);
            Ok(())
        })?;
        Ok(rows)
    }

    fn row<T: DeserializeOwned>(&self, sql: &str, parameters: &[Value]) -> Result<Option<T>> {
        Ok(self.rows(sql, parameters)?.into_iter().next())
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "the ledger holds a damaged entry: {cause}. Ask the user to restore the ledger from a backup."
    )
}

/// Reads a column that holds JSON.
fn from_json_text<'de, D: serde::Deserializer<'de>, T: DeserializeOwned>(
    column: D,
) -> Result<T, D::Error> {
    serde_json::from_str(&<String as serde::Deserialize>::deserialize(column)?)
        .map_err(serde::de::Error::custom)
}

fn time(milliseconds: i64) -> Time {
    Time::from_timestamp_millis(milliseconds).unwrap_or_default()
}

/// Builds a statement's parameters.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { &[$(serde_json::json!($cell)),*] };
}
use cells;
