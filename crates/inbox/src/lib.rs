//! The queue as web pages.

mod access;
mod audit;
mod cache;
mod chain;
mod charts;
mod compare;
mod decision;
mod draft;
mod figures;
mod form;
mod lists;
mod metrics;
mod overview;
mod pages;
mod period;
mod request;
mod routes;
mod runs;
mod trouble;
mod words;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hookgate_approvals::{Opened, Queue};
use hookgate_host::locked;

pub use self::access::secret;

use self::access::Access;
use self::cache::Cache;
use self::chain::Chain;

/// The inbox looks this often for new rows, and for requests to remind of.
const INTERVAL: Duration = Duration::from_secs(2);
/// After the start, the queue waits this long for the whole ledger to be read.
const STARTUP_WAIT: Duration = Duration::from_secs(1);

struct App {
    /// Each page opens the ledger anew, so a new policy, a restored ledger or a restarted database needs no new inbox.
    open: Box<dyn Fn() -> Result<Opened> + Send + Sync>,
    access: Access,
    cache: Mutex<Option<Cache>>,
    started: Instant,
    /// The first reading of the ledger has ended.
    is_ready: AtomicBool,
    chain: Chain,
}

impl App {
    fn with_cache<T>(
        &self,
        queue: &Queue,
        work: impl FnOnce(&mut Cache) -> Result<T>,
    ) -> Result<T> {
        work(Cache::refresh(&mut locked(&self.cache), queue)?)
    }

    /// While a large ledger is still being read, `work` gets a cache of only the pending requests.
    fn with_pending<T>(
        &self,
        queue: &Queue,
        work: impl FnOnce(&mut Cache) -> Result<T>,
    ) -> Result<T> {
        match self.wait_until_ready() {
            true => self.with_cache(queue, work),
            false => work(&mut Cache::of_pending(queue)?),
        }
    }

    fn wait_until_ready(&self) -> bool {
        while !self.is_ready.load(Ordering::Relaxed) && self.started.elapsed() < STARTUP_WAIT {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.is_ready.load(Ordering::Relaxed)
    }

    /// A ledger that cannot be read is reported by the next page.
    fn catch_up(&self) {
        if let Ok(opened) = (self.open)() {
            opened.queue().remind();
            let _ = self.with_cache(&opened.queue(), |_| Ok(()));
        }
        self.is_ready.store(true, Ordering::Relaxed);
    }

    fn check_chain(&self) {
        if self.is_ready.load(Ordering::Relaxed) && self.chain.is_due() {
            let _ = (self.open)().and_then(|opened| self.chain.check(&opened.ledger, None));
        }
    }
}

pub struct Options<'a> {
    pub listen: SocketAddr,
    /// Approvers reach the inbox at this URL, if not where it listens.
    pub url: Option<&'a str>,
    /// The owner is the account that started the inbox.
    pub owner: String,
    pub sign_in_lasts: Duration,
}

pub fn serve(
    options: Options,
    open: impl Fn() -> Result<Opened> + Send + Sync + 'static,
) -> Result<()> {
    let listen = options.listen;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let listener = tokio::net::TcpListener::bind(listen).await;
            let listener = listener.with_context(|| {
                format!("{listen} cannot be listened on. Choose another with --listen")
            })?;
            let (access, greeting) = Access::new(listener.local_addr()?, options)?;
            let app = Arc::new(App {
                open: Box::new(open),
                access,
                cache: Mutex::default(),
                started: Instant::now(),
                is_ready: AtomicBool::new(false),
                chain: Chain::default(),
            });
            writeln!(std::io::stdout(), "{greeting}")?;
            for job in [App::catch_up, App::check_chain] {
                let app = app.clone();
                std::thread::Builder::new().spawn(move || {
                    loop {
                        job(&app);
                        std::thread::sleep(INTERVAL);
                    }
                })?;
            }
            Ok(axum::serve(listener, routes::router(app)).await?)
        })
}
