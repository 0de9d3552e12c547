//! The queue as web pages.

mod access;
mod charts;
pub mod demo;
mod overview;
mod pages;
mod routes;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use self::access::Access;
pub use self::access::secret;
use crate::ledger::Ledger;

struct App {
    root: PathBuf,
    /// Called for each page, so that a restored ledger or a restarted database needs no new inbox.
    open_ledger: Box<dyn Fn() -> Result<Ledger> + Send + Sync>,
    access: Access,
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
    root: PathBuf,
    open_ledger: impl Fn() -> Result<Ledger> + Send + Sync + 'static,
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
            writeln!(std::io::stdout(), "{greeting}")?;
            let app = App {
                root,
                open_ledger: Box::new(open_ledger),
                access,
            };
            Ok(axum::serve(listener, routes::router(Arc::new(app))).await?)
        })
}
