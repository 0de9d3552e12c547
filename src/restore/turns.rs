//! When it was Claude's turn. What changed at any other time is the user's.

use std::fs::Metadata;
use std::io;
use std::time::Duration;

use hookgate_core::Time;
use hookgate_host::session::Session;
use hookgate_host::stamp::{self, Stamp};
use serde::{Deserialize, Serialize};

const TURNS: &str = "turns";
const OPEN: i64 = i64::MAX;
/// The clock that dates files lags by up to this much.
const CLOCK_LAG: Duration = Duration::from_millis(5);

/// The start and the end of each turn, in nanoseconds.
#[derive(Default, Serialize, Deserialize)]
pub struct TurnTimes(Vec<(i64, i64)>);

impl TurnTimes {
    pub(super) fn of(session: &Session) -> Self {
        session.read(TURNS).unwrap_or_default()
    }

    /// Starts a turn at this time, unless one is under way.
    pub(super) fn open(&mut self, time: i64, session: &Session) -> io::Result<()> {
        if self.0.last().is_some_and(|(_, end)| *end == OPEN) {
            return Ok(());
        }
        self.0.push((time, OPEN));
        self.save(time, session)
    }

    /// Ends the turn that is under way, if any.
    pub(super) fn close(&mut self, time: i64, session: &Session) -> io::Result<()> {
        match self.0.last_mut() {
            Some((start, end @ OPEN)) => *end = time.max(*start),
            _ => return Ok(()),
        }
        self.save(time, session)
    }

    /// Extends the last turn until now, even if another hook has ended it.
    pub fn prolong(session: &Session) -> io::Result<()> {
        let (_lock, mut turns, now) = (session.lock()?, Self::of(session), stamp::now());
        turns
            .0
            .last_mut()
            .into_iter()
            .for_each(|(_, end)| *end = now);
        turns.save(now, session)
    }

    /// Waits after saving until the clock that dates files has passed `time`, so that any later change gets a later
    /// time.
    fn save(&self, time: i64, session: &Session) -> io::Result<()> {
        session.write(TURNS, self)?;
        let passed = Duration::from_nanos((stamp::now() - time).try_into().unwrap_or(0));
        std::thread::sleep(CLOCK_LAG.saturating_sub(passed));
        Ok(())
    }

    fn contains(&self, time: i64) -> bool {
        (self.0.iter()).any(|(start, end)| time > *start && time <= *end)
    }

    /// Whether the file was created during one of Claude's turns. A file keeps its time of creation when it is moved.
    pub(super) fn contains_creation(&self, found: &Metadata) -> bool {
        let born = found
            .created()
            .ok()
            .and_then(|born| Time::from(born).timestamp_nanos_opt());
        self.contains(born.unwrap_or(Stamp::from(found).time()))
    }

    /// Whether the user has made the uncommitted part of a file. An untracked file is uncommitted as a whole.
    pub(super) fn is_users(&self, found: &Metadata, is_untracked: bool) -> bool {
        !self.contains(Stamp::from(found).time())
            || (is_untracked && !self.contains_creation(found))
    }
}
