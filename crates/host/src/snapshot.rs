//! The one look that an event takes at a tree. Each part is worked out when it is first needed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hookgate_core::policy::Policy;

use super::index::{Found, Index};
use super::status::Status;
use crate::Deadline;
use crate::project::Project;

/// If a walk takes longer than this, the next event's walk goes on where it stopped.
const WALK_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct Snapshot<'a> {
    pub policy: &'a Policy,
    pub project: &'a Project,
    pub deadline: Deadline,
    statuses: RefCell<BTreeMap<PathBuf, Rc<Status>>>,
    protected: RefCell<BTreeMap<PathBuf, Rc<Found>>>,
}

impl<'a> Snapshot<'a> {
    pub fn new(policy: &'a Policy, project: &'a Project, deadline: Deadline) -> Self {
        let (statuses, protected) = Default::default();
        Self {
            policy,
            project,
            deadline,
            statuses,
            protected,
        }
    }

    /// The same look, with more time for the parts that have not been worked out yet.
    pub fn with_deadline(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
    }

    pub fn status(&self, top: &Path) -> Result<Rc<Status>> {
        let mut statuses = self.statuses.borrow_mut();
        if let Some(status) = statuses.get(top) {
            return Ok(status.clone());
        }
        let status = Rc::new(Status::of(top, self.deadline)?);
        Ok(statuses.entry(top.to_owned()).or_insert(status).clone())
    }

    /// The protected files of one checkout, and those outside the project.
    pub fn protected(&self, checkout: &Path) -> Rc<Found> {
        let walk = || {
            let deadline = Deadline::after(self.deadline.left().min(WALK_TIMEOUT));
            Rc::new(Index::new(self.policy, self.project, checkout).refresh(deadline))
        };
        let mut protected = self.protected.borrow_mut();
        protected
            .entry(checkout.to_owned())
            .or_insert_with(walk)
            .clone()
    }
}
