//! Keeps the last check of the hash chain, since a large ledger takes too long to check for each page.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use hookgate_core::Time;
use hookgate_host::locked;
use hookgate_ledger::{Checkpoint, Ledger, Verified};

/// If a check takes no longer than this, each audit gets a new one.
const QUICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Checked {
    pub verified: Verified,
    pub at: Time,
    started: Instant,
    took: Duration,
}

#[derive(Default)]
pub struct Chain(Mutex<Option<Checked>>);

impl Chain {
    pub fn last(&self) -> Option<Checked> {
        locked(&self.0).clone()
    }

    /// Checks take at most a hundredth of the time.
    pub fn is_due(&self) -> bool {
        self.last().is_none_or(|last| {
            last.started.elapsed() > Duration::from_secs(10).max(last.took * 100)
        })
    }

    pub fn check(&self, ledger: &Ledger, earlier: Option<&Checkpoint>) -> Result<Checked> {
        let (started, at) = (Instant::now(), ledger.now()?);
        let checked = Checked {
            verified: hookgate_ledger::verify(ledger, earlier)?,
            at,
            started,
            took: started.elapsed(),
        };
        // A mistyped checkpoint is no finding about the ledger.
        if earlier.is_none() {
            *locked(&self.0) = Some(checked.clone());
        }
        Ok(checked)
    }

    /// Makes a new check if that is quick, and else gives the last one.
    pub fn current(&self, ledger: &Ledger, is_small: bool) -> Result<Option<Checked>> {
        match self.last() {
            last if last.as_ref().map_or(is_small, |last| last.took < QUICK) => {
                self.check(ledger, None).map(Some)
            }
            last => Ok(last),
        }
    }
}
