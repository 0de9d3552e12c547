//! Going on after a ledger has lost entries, which only a person may accept.

use anyhow::{Result, ensure};
use hookgate_core::{Step, StepKind, Time, Verdict};

use super::origin::State;
use super::{Entry, EntryKind, Filter, Ledger, Unstarted, cells};

/// The rule that an accepted loss is logged under.
const RULE: &str = "hookgate-ledger";
/// How many request ids are left out after a restore, since an approver may still hold a lost one.
const SKIPPED_IDS: i64 = 1000;

pub struct Losses<'a> {
    pub(super) ledger: &'a Ledger,
}

impl Losses<'_> {
    /// Puts a restored shared ledger back in use. Returns what it logged, or `None` if nothing was wrong.
    pub fn accept_restore(&self, person: &str) -> Result<Option<String>> {
        let state = self.ledger.origin().state()?;
        ensure!(state != Some(State::Unstarted), Unstarted);
        if state != Some(State::Restored) {
            return Ok(None);
        }
        let reason = "What came after the database's backup is lost, so totals may be too low.";
        self.ledger.transaction("", || {
            let sequence = "pg_get_serial_sequence('requests', 'id')";
            self.ledger.execute(
                &format!("SELECT setval({sequence}, nextval({sequence}) + ?1)"),
                cells![SKIPPED_IDS],
            )?;
            self.record(reason, person).map(|()| Some(reason.into()))
        })
    }

    pub(crate) fn record(&self, reason: &str, person: &str) -> Result<()> {
        self.ledger.origin().trust_from_now()?;
        let now = self.ledger.now()?;
        // An open request may have been paid in the lost entries, so each is closed.
        for mut request in self
            .ledger
            .requests()
            .select("r.is_open = 1 AND r.kind = 'approval'", &[])?
        {
            if request.state().allows(StepKind::Replaced) {
                self.ledger.requests().add_step(
                    &mut request,
                    Step::new(StepKind::Replaced, now),
                    None,
                )?;
            }
        }
        let mut entry = Entry::new(EntryKind::Decision, Verdict::Approved, "", now);
        (entry.rule, entry.reason) = (RULE.into(), reason.into());
        entry.detail.person = Some(person.into());
        self.ledger.log().record(&entry).map(drop)
    }

    /// The entries with which a person accepted a loss.
    pub fn accepted(&self, since: Option<Time>) -> Result<Vec<Entry>> {
        let filter = Filter {
            session: Some(String::new()),
            rule: Some(RULE.into()),
            since,
            ..Filter::default()
        };
        let mut losses = Vec::new();
        self.ledger.reports().each_entry(&filter, &mut |entry, _| {
            losses.push(entry);
            Ok(())
        })?;
        Ok(losses)
    }
}
