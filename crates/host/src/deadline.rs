use std::time::{Duration, Instant};

/// The moment by which some work must be done.
#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self(Instant::now() + timeout)
    }

    /// All the time that one event may spend on files, programs, expressions and the ledger. It ends soon enough for
    /// the answer to say what was slow.
    pub fn for_event() -> Self {
        Self::after(Duration::from_millis(3500))
    }

    /// A slightly later deadline, so that quick work can still be done when slow work has used up the time.
    pub fn extended(self) -> Self {
        Self(self.0 + Duration::from_millis(400))
    }

    pub fn is_over(self) -> bool {
        Instant::now() > self.0
    }

    pub fn left(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }
}
