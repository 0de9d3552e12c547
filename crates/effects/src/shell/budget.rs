//! The one limit on the memory and work that a command may take to check, counted in bytes.
//!
//! Whatever can outgrow the command's text is paid for as it is made. Once the budget is overdrawn the command is
//! refused, so from then on anything may be cut short.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_BYTES: usize = 160 << 20;
/// Memory that is given back still costs this part of itself, for the work of filling it.
const WORK_SHARE: usize = 20;
/// What a string takes beyond its text: its header and the allocator's rounding.
pub const STRING_BYTES: usize = 48;

pub fn weight(texts: &[String]) -> usize {
    texts.iter().map(|text| text.len() + STRING_BYTES).sum()
}

/// What checking a command has cost so far. Clones draw on the same account.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    pub fn is_overdrawn(&self) -> bool {
        self.0.load(Relaxed) > MAX_BYTES
    }

    pub fn overdraw(&self) {
        self.0.store(usize::MAX, Relaxed);
    }

    /// Pays for good. Returns false if the budget is overdrawn.
    pub fn spend(&self, bytes: usize) -> bool {
        self.0
            .store(self.0.load(Relaxed).saturating_add(bytes), Relaxed);
        !self.is_overdrawn()
    }

    /// Pays until the lease is dropped.
    pub fn lease(&self, bytes: usize) -> Lease {
        self.spend(bytes);
        Lease {
            budget: self.clone(),
            bytes,
        }
    }

    /// Whether a text may grow to this length, with room left for the copies that its readers make.
    pub fn has_room_for(&self, length: usize) -> bool {
        if length > MAX_BYTES.saturating_sub(self.0.load(Relaxed)) / WORK_SHARE {
            self.overdraw();
        }
        !self.is_overdrawn()
    }

    /// Pays for a text of this length, before it is made.
    pub fn admits(&self, length: usize) -> bool {
        self.has_room_for(length) && self.spend(length)
    }

    /// Pays for each text, and stops at the first that is too much.
    pub fn collect<T: AsRef<str> + Into<String>>(
        &self,
        texts: impl IntoIterator<Item = T>,
    ) -> Vec<String> {
        texts
            .into_iter()
            .take_while(|text| self.admits(text.as_ref().len() + STRING_BYTES))
            .map(T::into)
            .collect()
    }

    /// Like [`str::replace`], whose result can be as long as the product of its inputs.
    pub fn replace(&self, text: &str, from: &str, to: &str) -> String {
        let length = text
            .matches(from)
            .count()
            .saturating_mul(to.len())
            .saturating_add(text.len());
        if self.admits(length) {
            text.replace(from, to)
        } else {
            String::new()
        }
    }
}

/// Memory in use. A clone pays again, as what it stands for has been copied.
pub struct Lease {
    budget: Budget,
    bytes: usize,
}

impl Lease {
    pub fn grow(&mut self, bytes: usize) {
        self.budget.spend(bytes);
        self.bytes += bytes;
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        self.budget.lease(self.bytes)
    }
}

/// What a value has cost is no part of the value.
impl PartialEq for Lease {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Lease {}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.budget.is_overdrawn() {
            self.budget
                .0
                .fetch_sub(self.bytes - self.bytes / WORK_SHARE, Relaxed);
        }
    }
}
