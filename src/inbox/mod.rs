//! The queue as web pages.

mod access;
mod cache;
mod charts;
pub mod demo;
mod figures;
mod form;
mod lists;
mod metrics;
mod overview;
mod pages;
mod request;
mod routes;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};

use self::access::Access;
pub use self::access::secret;
use self::cache::Cache;
use crate::queue::{Opened, Queue};
use crate::sys::locked;

/// How often it looks for requests to remind of, and for new rows.
const INTERVAL: Duration = Duration::from_secs(2);

struct App {
    /// Called for each page, so that a new policy, a restored ledger or a restarted database needs no new inbox.
    open: Box<dyn Fn() -> Result<Opened> + Send + Sync>,
    access: Access,
    cache: Mutex<Option<Cache>>,
}

impl App {
    fn with_cache<T>(
        &self,
        queue: &Queue,
        work: impl FnOnce(&mut Cache) -> Result<T>,
    ) -> Result<T> {
        work(Cache::refresh(&mut locked(&self.cache), queue)?)
    }

    /// A ledger that cannot be read is reported by the next page.
    fn catch_up(&self) {
        if let Ok(opened) = (self.open)() {
            opened.queue().remind();
            let _ = self.with_cache(&opened.queue(), |_| Ok(()));
        }
    }
}

pub struct Options<'a> {
    pub listen: SocketAddr,
    /// Where approvers reach it, if that is elsewhere.
    pub url: Option<&'a str>,
    /// The account that started it.
    pub owner: String,
}

pub fn serve(
    options: Options,
    open: impl Fn() -> Result<Opened> + Send + Sync + 'static,
) -> Result<()> {
    let Options { listen, url, owner } = options;
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let listener = tokio::net::TcpListener::bind(listen).await;
            let listener = listener.with_context(|| {
                format!("{listen} cannot be listened on. Choose another with --listen")
            })?;
            let (access, greeting) = Access::new(listener.local_addr()?, url, owner)?;
            let app = Arc::new(App {
                open: Box::new(open),
                access,
                cache: Mutex::default(),
            });
            app.catch_up();
            writeln!(std::io::stdout(), "{greeting}")?;
            let watcher = app.clone();
            std::thread::Builder::new().spawn(move || {
                loop {
                    std::thread::sleep(INTERVAL);
                    watcher.catch_up();
                }
            })?;
            Ok(axum::serve(listener, routes::router(app)).await?)
        })
}
