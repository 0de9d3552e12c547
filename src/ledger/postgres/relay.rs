//! Signing in to PostgreSQL, and warming a new connection, costs several times what a decision does. So a hook
//! leaves a relay behind, which lends its connections to the next hooks. Without one, a hook connects by itself.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CLOCK, HOOK_TIMEOUT, Postgres, Store};
use crate::{process, project, text};

/// A relay that is stuck, or a connection that the network has dropped, is given up on after this.
const GREETING_TIMEOUT: Duration = Duration::from_millis(400);
/// No connection is lent after this age, so a revoked login soon ends. An unused relay exits after it too.
const LIFETIME: Duration = Duration::from_secs(60);
/// The server's connections are few, and every machine holds this many.
const MAX_IDLE: usize = 4;

/// One line of JSON each way.
#[derive(Serialize, Deserialize)]
enum Order {
    Query(String, Vec<Value>),
    Begin(String),
    Lock(String),
}
type Reply = Result<Vec<Vec<Value>>, String>;

fn send(mut stream: &UnixStream, message: &impl Serialize) -> std::io::Result<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
}

/// One for each URL, in a folder that is private to the user. `None` if relays are off, or cannot be had.
fn socket(url: &str) -> Option<PathBuf> {
    let name = text::digest(format!("{} {url}", env!("CARGO_PKG_VERSION")));
    let socket = project::state_home().ok()?.join("relays").join(&name[..16]);
    let is_off = project::variable("HOOKGATE_RELAY").is_some_and(|setting| setting.as_os_str() == "off")
        || super::address::depends_on_folder(url);
    // A socket's path may be only about 100 bytes long.
    (!is_off && SocketAddr::from_pathname(&socket).is_ok()).then_some(socket)
}

/// Starts a relay for the next hooks, and does not wait for it.
pub fn start(url: &str) -> Option<()> {
    let socket = socket(url)?;
    project::create_private(socket.parent()?).ok()?;
    // The relay inherits this lock as its stdin, so that of many hooks at once only one starts a process.
    let claim = File::create(socket.with_extension("lock")).ok().filter(|claim| claim.try_lock().is_ok())?;
    process::resident(Command::new(std::env::current_exe().ok()?).args(["ledger", "relay"]).stdin(claim)).ok().map(drop)
}

/// A hook's end of the socket.
pub struct Relayed {
    stream: UnixStream,
    deadline: Instant,
}

impl Relayed {
    pub fn connect(url: &str, deadline: Instant) -> Option<Self> {
        let mut stream = UnixStream::connect(socket(url)?).ok()?;
        stream.set_read_timeout(Some(GREETING_TIMEOUT)).and_then(|()| stream.read_exact(&mut [0])).ok()?;
        // The relay's own refusal, which names the database, should come first.
        Some(Self { stream, deadline: deadline + GREETING_TIMEOUT })
    }

    fn ask(&self, order: &Order) -> Result<Vec<Vec<Value>>> {
        let exchange = || -> std::io::Result<Reply> {
            let left = Some(self.deadline.saturating_duration_since(Instant::now()));
            self.stream.set_read_timeout(left).and_then(|()| self.stream.set_write_timeout(left))?;
            send(&self.stream, order)?;
            let mut line = String::new();
            BufReader::new(&self.stream).read_line(&mut line)?;
            Ok(serde_json::from_str(&line)?)
        };
        let reply = exchange().map_err(|_| {
            // A late reply must not be taken for the next one.
            let _ = self.stream.shutdown(std::net::Shutdown::Both);
            anyhow!("the relay to the shared ledger stopped answering. A retry may work.")
        });
        reply?.map_err(|refusal| anyhow!(refusal))
    }
}

impl Store for Relayed {
    fn query(&self, sql: &str, parameters: &[Value], row: &mut dyn FnMut(Vec<Value>) -> Result<()>) -> Result<()> {
        self.ask(&Order::Query(sql.into(), parameters.into()))?.into_iter().try_for_each(row)
    }

    fn begin(&self, session: &str) -> Result<()> {
        self.ask(&Order::Begin(session.into())).map(drop)
    }

    fn lock(&self, name: &str) -> Result<()> {
        self.ask(&Order::Lock(name.into())).map(drop)
    }

    fn clock(&self) -> Option<&'static str> {
        Some(CLOCK)
    }
}

struct Pool {
    url: String,
    /// Each with the time at which it signed in.
    idle: Mutex<Vec<(Postgres, Instant)>>,
}

/// Runs until no hook has come for a while, or its socket is gone.
pub fn serve(url: &str) -> Result<()> {
    let socket = socket(url).context("no relay can run here. Unset HOOKGATE_RELAY, or shorten HOOKGATE_STATE_DIR.")?;
    fs::remove_file(&socket).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    let listener = UnixListener::bind(&socket)?;
    let pool = Arc::new(Pool { url: url.to_owned(), idle: Mutex::default() });
    let last_used = Arc::new(Mutex::new(Instant::now()));
    let (lender, used) = (pool.clone(), last_used.clone());
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            *locked(&used) = Instant::now();
            let pool = lender.clone();
            // A hook that is not greeted connects by itself.
            let _ = thread::Builder::new().spawn(move || pool.lend(&stream));
        }
    })?;
    while locked(&last_used).elapsed() < LIFETIME && socket.exists() {
        thread::sleep(Duration::from_millis(250));
        locked(&pool.idle).retain(|(_, since)| since.elapsed() < LIFETIME);
    }
    // No further hook comes, and one that has just come has time to finish.
    let _ = fs::remove_file(&socket);
    thread::sleep(HOOK_TIMEOUT.saturating_sub(locked(&last_used).elapsed()));
    Ok(())
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// A connection that has just been seen to work, or else a new one.
    fn take(&self, deadline: Instant) -> Result<(Postgres, Instant)> {
        let idle = locked(&self.idle).pop();
        if let Some((mut store, since)) = idle {
            store.link.deadline = Some(Instant::now() + GREETING_TIMEOUT);
            if store.require_format().is_ok() {
                store.link.deadline = Some(deadline);
                return Ok((store, since));
            }
        }
        Ok((Postgres::open(&self.url, Some(deadline))?, Instant::now()))
    }

    /// Serves one hook. Its connection is closed, which rolls back, unless it ended with nothing under way.
    fn lend(&self, mut stream: &UnixStream) -> std::io::Result<()> {
        stream.set_read_timeout(Some(HOOK_TIMEOUT))?;
        stream.write_all(b"\n")?;
        // Not before its first order, since a hook that was greeted late has gone.
        let (deadline, mut taken) = (Instant::now() + HOOK_TIMEOUT, None);
        let (mut in_transaction, mut has_failed) = (false, false);
        for line in BufReader::new(stream).lines() {
            let order = serde_json::from_str(&line?)?;
            let lent = taken.get_or_insert_with(|| self.take(deadline).map_err(|cause| format!("{cause:#}")));
            let reply: Reply = lent.as_ref().map_err(String::clone).and_then(|(store, _)| obey(store, &order));
            has_failed = reply.is_err();
            match &order {
                Order::Begin(_) => in_transaction = true,
                Order::Query(sql, _) if sql == "COMMIT" || sql == "ROLLBACK" => in_transaction = false,
                _ => {}
            }
            send(stream, &reply)?;
        }
        let mut idle = locked(&self.idle);
        if !in_transaction && !has_failed && idle.len() < MAX_IDLE {
            idle.extend(taken.into_iter().flatten().filter(|(_, since)| since.elapsed() < LIFETIME));
        }
        Ok(())
    }
}

fn obey(store: &Postgres, order: &Order) -> Reply {
    let mut rows = Vec::new();
    let done = match order {
        Order::Query(sql, parameters) => store.query(sql, parameters, &mut |row| {
            rows.push(row);
            Ok(())
        }),
        Order::Begin(session) => store.begin(session),
        Order::Lock(name) => store.lock(name),
    };
    done.map(|()| rows).map_err(|cause| format!("{cause:#}"))
}
