//! Follows a command's output, and passes it on with the secrets hidden.

mod spool;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hookgate_core::policy::Policy;
use hookgate_host::Deadline;
use hookgate_host::index::{self, Index};
use hookgate_host::project::Project;

#[cfg(unix)]
pub use self::unix::{follow, run};
#[cfg(windows)]
pub use self::windows::run;

use self::spool::{READ_BYTES, Spool};
use super::hider::Hider;
use super::known::Known;

const MAX_BATCH_BYTES: usize = 1 << 20;
/// Output is gathered until the command has been quiet for this long, since `tee` prints a key before it saves it.
const QUIET: Duration = Duration::from_millis(100);
/// No output waits longer than this.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// The pause between two reads of a file that has not grown. It lengthens while the command is quiet.
const LEAST_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Tells the user what is lost when the policy cannot be read.
pub fn warn(cause: &anyhow::Error) {
    let cause = format!("{cause:#}");
    let cause = cause.lines().next().unwrap_or("").trim_end_matches('.');
    let cause = Hider::new(None, &[]).hide(cause, None);
    let _ = writeln!(
        io::stderr(),
        "hookgate: values from files are not hidden in this output: {cause}. Run `hookgate doctor`."
    );
}

struct Filter<'a> {
    project: &'a Project,
    /// Without a policy, no new secret file is found.
    policy: Option<&'a Policy>,
    checkouts: Vec<PathBuf>,
    known: Known,
    hider: Hider,
    spools: Vec<Spool>,
    next_look: Instant,
    /// When the first and the last of the gathered output came.
    batch: Option<(Instant, Instant)>,
    batch_bytes: usize,
    buffer: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Filter<'a> {
    fn new(
        known: Known,
        project: &'a Project,
        policy: Option<&'a Policy>,
        spools: Vec<Spool>,
    ) -> Self {
        let public_names = policy.map_or(&[][..], |policy| &policy.public_names);
        let mut filter = Self {
            project,
            policy,
            checkouts: index::checkouts(project, std::env::current_dir().ok().as_deref()),
            known,
            hider: Hider::new(Some(&project.root), public_names),
            spools,
            next_look: Instant::now(),
            batch: None,
            batch_bytes: 0,
            buffer: vec![0; READ_BYTES],
            output: Vec::new(),
        };
        filter.look_at_files();
        filter
    }

    /// Passes output on until `is_over`, which may wait for as long as it is told, and then passes on the rest.
    fn follow(
        &mut self,
        mut is_over: impl FnMut(&Self, Duration) -> io::Result<bool>,
    ) -> io::Result<()> {
        let mut pause = LEAST_PAUSE;
        while !is_over(self, pause)? {
            let (count, now) = (self.read()?, Instant::now());
            pause = match count {
                0 => (pause + pause / 4).clamp(LEAST_PAUSE, MAX_PAUSE),
                _ if count < READ_BYTES / 2 => LEAST_PAUSE,
                _ => Duration::ZERO,
            };
            if count > 0 {
                self.batch = Some((self.batch.map_or(now, |(first, _)| first), now));
            }
            let is_due = |(first, last)| now >= last + QUIET || now >= first + MAX_WAIT;
            if self.batch.is_some_and(is_due) || self.batch_bytes >= MAX_BATCH_BYTES {
                self.pass_on(false);
            } else if count > 0 && now >= self.next_look {
                // The file that this came from may be gone when the batch is due.
                self.look_at_files();
            }
        }
        // A child that never stops writing must not keep the command from ending.
        let unread = self.spools.iter().map(Spool::unread_bytes);
        let mut left = unread.sum::<io::Result<u64>>()?;
        while let count @ 1.. = self.read()? as u64 {
            if self.batch_bytes >= MAX_BATCH_BYTES {
                self.pass_on(false);
            }
            let Some(rest) = left.checked_sub(count) else {
                break;
            };
            left = rest;
        }
        self.pass_on(true);
        Ok(())
    }

    fn read(&mut self) -> io::Result<usize> {
        let counts = self
            .spools
            .iter_mut()
            .map(|spool| spool.read(&mut self.buffer));
        let count = counts.sum::<io::Result<usize>>()?;
        self.batch_bytes += count;
        Ok(count)
    }

    fn look_at_files(&mut self) {
        let start = Instant::now();
        for (policy, checkout) in self.policy.iter().flat_map(|policy| {
            self.checkouts
                .iter()
                .map(move |checkout| (policy, checkout))
        }) {
            let index = Index::new(policy, self.project, checkout);
            if !self.known.look(&index) {
                self.known
                    .add_found(checkout, &index.refresh(Deadline::for_event()));
            }
        }
        self.hider.update(&self.known, self.policy);
        self.next_look = Instant::now() + (start.elapsed() * 10).clamp(LEAST_PAUSE, MAX_WAIT);
    }

    /// The files are looked at after the output was read, so they hold any value that was saved before it was printed.
    fn pass_on(&mut self, is_end: bool) {
        if self.batch_bytes > 0 {
            self.look_at_files();
        }
        (self.batch, self.batch_bytes) = (None, 0);
        for spool in &mut self.spools {
            spool.pass_on(&self.hider, is_end, &mut self.output);
        }
    }
}
