//! Ids for the calls of a client that gives none.
//!
//! Equal calls may come in the same millisecond, and one call comes once through each wiring. So each wiring's nth
//! delivery of the same event is the nth call.

use std::io;
use std::path::PathBuf;

use hookgate_core::text;
use hookgate_host::session::Session;
use hookgate_host::store;
use serde::{Deserialize, Serialize};

/// How many starts and ends of equal calls are remembered.
const MAX_DELIVERIES: usize = 200;

#[derive(Serialize, Deserialize)]
struct Delivery {
    id: String,
    sent_at: String,
    is_end: bool,
    wirings: Vec<String>,
    /// The call has started, and has neither ended nor been denied.
    is_running: bool,
}

/// The ids of one session's calls with the same tool and input.
pub struct CallIds<'a> {
    session: &'a Session,
    file: PathBuf,
}

impl<'a> CallIds<'a> {
    pub fn new(session: &'a Session, fingerprint: &str) -> Self {
        let file = session.calls().join(fingerprint);
        Self { session, file }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Delivery>) -> T) -> io::Result<T> {
        let _lock = self.session.lock()?;
        let mut all: Vec<Delivery> = store::read(&self.file).unwrap_or_default();
        let changed = change(&mut all);
        all.drain(..all.len().saturating_sub(MAX_DELIVERIES));
        store::overwrite(&self.file, &all).map(|()| changed)
    }

    /// An end belongs to the newest start, since an older one may have been declined by the user.
    pub fn identify(&self, sent_at: &str, is_end: bool, wiring: &str) -> io::Result<String> {
        self.change(|all| {
            let is_same = |known: &&mut Delivery| {
                known.sent_at == sent_at
                    && known.is_end == is_end
                    && !known.wirings.iter().any(|other| other == wiring)
            };
            if let Some(known) = all.iter_mut().find(is_same) {
                known.wirings.push(wiring.into());
                return known.id.clone();
            }
            let unique = format!(
                "{:?} {sent_at} {} {}",
                self.file,
                all.len(),
                std::process::id()
            );
            let mut id = text::digest(unique)[..24].to_owned();
            if let Some(start) = all.iter_mut().rfind(|start| is_end && start.is_running) {
                (start.is_running, id) = (false, start.id.clone());
            }
            all.push(Delivery {
                id: id.clone(),
                sent_at: sent_at.into(),
                is_end,
                wirings: vec![wiring.into()],
                is_running: !is_end,
            });
            id
        })
    }

    pub fn deny(&self, id: &str) -> io::Result<()> {
        self.change(|all| {
            all.iter_mut()
                .filter(|known| known.id == id)
                .for_each(|known| known.is_running = false)
        })
    }
}
