//! The relay's server lends a connection to each caller.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hookgate_host::{Deadline, locked};
use hookgate_ledger::URL_VARIABLE;
use hookgate_ledger::relay::{Reply, Request, send};

use super::Postgres;
use super::settings::Settings;

/// No connection is lent after this age, so a revoked login soon ends. An unused relay exits after it too.
const LIFETIME: Duration = Duration::from_secs(60);
/// A connection that the network has dropped is given up on after this.
const CHECK_TIMEOUT: Duration = Duration::from_millis(400);
/// The limit is low because every machine holds this many of the server's few connections.
const MAX_IDLE: usize = 4;

struct Pool {
    url: String,
    idle: Mutex<Vec<Login>>,
}

struct Login {
    store: Postgres,
    /// Callers in different folders have different settings if those name a file by a relative path.
    settings: Settings,
    since: Instant,
}

impl Login {
    fn is_fresh(&self) -> bool {
        self.since.elapsed() < LIFETIME
    }
}

/// Serves the callers on a socket, or else the one on stdin and stdout.
pub fn serve(socket: Option<&Path>) -> Result<()> {
    let url = std::env::var(URL_VARIABLE)
        .ok()
        .context("hookgate starts this program by itself. Run `hookgate`.")?;
    let pool = Pool {
        url,
        idle: Mutex::default(),
    };
    match socket {
        #[cfg(unix)]
        Some(socket) => {
            let pool = std::sync::Arc::new(pool);
            let lender = pool.clone();
            let answer = move |mut stream: std::os::unix::net::UnixStream| {
                // A caller that is not greeted, or goes away, is its own concern.
                let _ = stream
                    .write_all(b"\n")
                    .and_then(|()| lender.lend(&stream, &stream));
            };
            let tidy = || locked(&pool.idle).retain(Login::is_fresh);
            Ok(hookgate_host::resident::serve(
                socket, LIFETIME, answer, tidy,
            )?)
        }
        _ => Ok(pool.lend(io::stdin().lock(), io::stdout().lock())?),
    }
}

impl Pool {
    /// Takes an idle connection that still works, or else opens a new one.
    fn take(&self, folder: &Path, deadline: Option<Deadline>) -> Result<Login> {
        let settings = Settings::read(&self.url, folder)?;
        let idle = {
            let mut idle = locked(&self.idle);
            let found = idle.iter().rposition(|login| login.settings == settings);
            found.map(|index| idle.remove(index))
        };
        if let Some(mut login) = idle {
            login.store.link.deadline = Some(Deadline::after(CHECK_TIMEOUT));
            if login.store.require_format().is_ok() {
                login.store.link.deadline = deadline;
                return Ok(login);
            }
        }
        Ok(Login {
            store: Postgres::open(&settings, deadline)?,
            settings,
            since: Instant::now(),
        })
    }

    /// Serves one caller. Its connection is closed, which rolls back, unless it ended with nothing under way.
    fn lend(&self, requests: impl Read, replies: impl Write) -> io::Result<()> {
        let mut replies = BufWriter::new(replies);
        let (mut deadline, mut taken, mut in_transaction, mut has_failed) =
            (None, None, false, false);
        let mut folder = PathBuf::new();
        for line in BufReader::new(requests).lines() {
            let request = serde_json::from_str(&line?)?;
            match &request {
                Request::Deadline(milliseconds) => {
                    deadline = Some(Deadline::after(Duration::from_millis(*milliseconds)));
                    continue;
                }
                Request::Folder(callers) => {
                    folder = callers.into();
                    continue;
                }
                Request::Begin(_) => in_transaction = true,
                Request::Query(sql, _) if sql == "COMMIT" || sql == "ROLLBACK" => {
                    in_transaction = false
                }
                _ => {}
            }
            // A connection is taken only at the first request, since a caller that was greeted late has gone.
            let lent = taken.get_or_insert_with(|| {
                self.take(&folder, deadline)
                    .map_err(|cause| format!("{cause:#}"))
            });
            let done = lent
                .as_ref()
                .map_err(String::clone)
                .and_then(|login| carry_out(&login.store, &request, &mut replies));
            has_failed = done.is_err();
            send(
                &mut replies,
                &done.map_or_else(Reply::Failed, |()| Reply::Done),
            )?;
            replies.flush()?;
        }
        let mut idle = locked(&self.idle);
        if !in_transaction && !has_failed && idle.len() < MAX_IDLE {
            idle.extend(taken.into_iter().flatten().filter(Login::is_fresh));
        }
        Ok(())
    }
}

fn carry_out(store: &Postgres, request: &Request, replies: &mut impl Write) -> Result<(), String> {
    let done = match request {
        Request::Query(sql, parameters) => store.query(sql, parameters, &mut |row| {
            Ok(send(&mut *replies, &Reply::Row(row))?)
        }),
        Request::Begin(session) => store.begin(session),
        Request::Lock(name) => store.lock(name),
        Request::Open | Request::Deadline(_) | Request::Folder(_) => Ok(()),
    };
    done.map_err(|cause| format!("{cause:#}"))
}
