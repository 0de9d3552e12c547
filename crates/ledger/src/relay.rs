//! The way to a shared ledger. Only `hookgate-postgres` links a PostgreSQL client and TLS, and every other program asks
//! that relay. Signing in costs several times what a decision does, so the relay stays resident and lends its
//! connections.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use hookgate_host::process::Conversation;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Caller, Store, URL_VARIABLE};

const PROGRAM: &str = "hookgate-postgres";
/// The lock that all transactions share.
pub const ALL_TRANSACTIONS: &str = "transactions";
const CLOCK: &str = "SELECT (EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::BIGINT";

/// Each request is one line of JSON.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The milliseconds that the caller has for all that follows. It gets no reply.
    Deadline(u64),
    /// The caller's working directory, which relative files are taken from. It gets no reply.
    Folder(String),
    /// The relay signs in and does nothing else.
    Open,
    Query(String, Vec<Value>),
    Begin(String),
    Lock(String),
}

/// The relay sends a line of JSON for each row, and then a line for the end.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Row(Vec<Value>),
    Done,
    Failed(String),
}

pub fn send(mut out: impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
}

/// The relay's executable, which lies beside this one.
pub fn program() -> Option<PathBuf> {
    Some(
        std::env::current_exe()
            .ok()?
            .with_file_name(format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX)),
    )
}

struct Channel {
    requests: Box<dyn Write + Send>,
    replies: BufReader<Box<dyn Read + Send>>,
    /// The relay's process, if the relay is this process's own child.
    _child: Option<Conversation>,
}

/// The channel is `None` once a reply has been left unread, so that no later request takes that reply for its own.
pub struct Relay(RefCell<Option<Channel>>);

impl Relay {
    pub fn connect(url: &str, caller: Caller) -> Result<Self> {
        let program = program().filter(|program| program.is_file()).with_context(|| {
            format!("the shared ledger needs {PROGRAM}, which is not beside hookgate. Install hookgate again, whole.")
        })?;
        let command = || {
            let mut command = Command::new(&program);
            command.env(URL_VARIABLE, url).envs(libpq_variables());
            command
        };
        let mut channel =
            resident(url, caller, &mut command()).map_or_else(|| child(&mut command()), Ok)?;
        let folder = std::env::current_dir().unwrap_or_default();
        // If these two messages are lost, so is the first request, which reports the failure.
        let _ = send(
            &mut channel.requests,
            &Request::Folder(folder.to_string_lossy().into()),
        );
        if let Some(deadline) = caller.deadline() {
            let _ = send(
                &mut channel.requests,
                &Request::Deadline(deadline.left().as_millis().try_into()?),
            );
        }
        let relay = Self(RefCell::new(Some(channel)));
        if matches!(caller, Caller::Command) {
            relay.ask(&Request::Open, &mut |_| Ok(()))?;
        }
        Ok(relay)
    }

    fn ask(&self, request: &Request, row: &mut dyn FnMut(Vec<Value>) -> Result<()>) -> Result<()> {
        let silent =
            || anyhow!("the relay to the shared ledger stopped answering. A retry may work.");
        let mut channel = self.0.take().ok_or_else(silent)?;
        send(&mut channel.requests, request).map_err(|_| silent())?;
        let failure = loop {
            let mut line = String::new();
            match channel
                .replies
                .read_line(&mut line)
                .ok()
                .and_then(|_| serde_json::from_str(&line).ok())
            {
                Some(Reply::Row(cells)) => row(cells)?,
                Some(Reply::Done) => break None,
                Some(Reply::Failed(cause)) => break Some(anyhow!(cause)),
                None => bail!(silent()),
            }
        };
        self.0.replace(Some(channel));
        failure.map_or(Ok(()), Err)
    }
}

fn child(command: &mut Command) -> Result<Channel> {
    let mut child = Conversation::start(command).map_err(|cause| {
        anyhow!("{PROGRAM} could not be started: {cause}. Install hookgate again, whole.")
    })?;
    let (requests, replies) = child
        .0
        .stdin
        .take()
        .zip(child.0.stdout.take())
        .context("the relay has no streams")?;
    Ok(Channel {
        requests: Box::new(requests),
        replies: BufReader::new(Box::new(replies)),
        _child: Some(child),
    })
}

#[cfg(not(unix))]
fn resident(_: &str, _: Caller, _: &mut Command) -> Option<Channel> {
    None
}

/// Connects to the resident relay. Returns `None` if the caller wants none, or the relay does not answer at once.
#[cfg(unix)]
fn resident(url: &str, caller: Caller, command: &mut Command) -> Option<Channel> {
    use std::time::Duration;

    use super::FORMAT_VERSION;
    use hookgate_host::resident::Resident;
    use hookgate_host::{Deadline, variable};

    const GREETING_TIMEOUT: Duration = Duration::from_millis(400);

    let is_off = variable("HOOKGATE_RELAY").is_some_and(|setting| setting.as_os_str() == "off");
    if is_off || matches!(caller, Caller::Command) {
        return None;
    }
    // A relay keeps the variables that it started with, so it serves only callers that have the same.
    let variables: std::collections::BTreeMap<_, _> = libpq_variables().collect();
    let (version, home) = (env!("CARGO_PKG_VERSION"), variable("HOME"));
    let resident = Resident::new(&format!(
        "{PROGRAM} {version} {FORMAT_VERSION} {url} {home:?} {variables:?}"
    ))?;
    let (mut stream, _) = resident.connect(command, Deadline::after(Duration::from_secs(1)))?;
    stream
        .set_read_timeout(Some(GREETING_TIMEOUT))
        .and_then(|()| stream.read_exact(&mut [0]))
        .ok()?;
    // The relay's own refusal, which names the database, should come first.
    let timeout = caller
        .deadline()
        .map(|deadline| deadline.left() + GREETING_TIMEOUT);
    stream
        .set_read_timeout(timeout)
        .and_then(|()| stream.set_write_timeout(timeout))
        .ok()?;
    let replies: Box<dyn Read + Send> = Box::new(stream.try_clone().ok()?);
    Some(Channel {
        requests: Box::new(stream),
        replies: BufReader::new(replies),
        _child: None,
    })
}

/// The variables that libpq reads, such as `PGHOST` and `PGPASSWORD`.
pub fn libpq_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter(|(name, value)| name.as_encoded_bytes().starts_with(b"PG") && !value.is_empty())
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

impl Store for Relay {
    fn query(
        &self,
        sql: &str,
        parameters: &[Value],
        row: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        self.ask(&Request::Query(sql.into(), parameters.into()), row)
    }

    fn begin(&self, session: &str) -> Result<()> {
        self.ask(&Request::Begin(session.into()), &mut |_| Ok(()))
    }

    fn lock(&self, name: &str) -> Result<()> {
        self.ask(&Request::Lock(name.into()), &mut |_| Ok(()))
    }

    /// Outside a transaction, the lock is given up as soon as it is got.
    fn wait_for_transactions(&self) -> Result<()> {
        self.lock(ALL_TRANSACTIONS)
    }

    fn place(&self) -> &'static str {
        "(SELECT oid || '/' || 'log'::regclass::oid FROM pg_database WHERE datname = current_database())"
    }

    fn clock(&self) -> Option<&'static str> {
        Some(CLOCK)
    }
}
