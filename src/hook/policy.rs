//! Which policy holds for an event. A session keeps the one that it had when a command changes or removes the file.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use hookgate_core::policy::{Policy, Source};
use hookgate_core::{Action, Answer, Call, Event, EventKind, Stage, Verdict};
use hookgate_host::kept_policy::KeptPolicy;
use hookgate_host::project::{POLICY, Project};
use hookgate_host::session::Session;
use hookgate_host::{git, pathname, policy_files};

use super::{Options, fail_closed};
use crate::clients::Client;
use crate::context::Context;
use crate::gate::Fault;

/// The project and its policy, or else the answer to an event that needs neither.
pub fn find(
    client: &dyn Client,
    events: &[Event],
    options: &Options,
) -> Result<ControlFlow<Answer, (Project, Policy)>> {
    let event = &events[0];
    let start = client.start_folder(event.cwd.as_deref())?;
    let named = options
        .project
        .as_ref()
        .map(std::path::absolute)
        .transpose()?;
    let (project, kept) = match &named {
        Some(root) => project_at(&pathname::tidy(root), event),
        None => (pathname::tidy(&start).ancestors()).find_map(|root| project_at(root, event)),
    }
    .unzip();
    let missing = || match &named {
        Some(root) => Err(anyhow!(
            "there is no {POLICY} in {}. Put it back, or run `hookgate settings` again.",
            root.display()
        )),
        None => Project::require(&start),
    };
    let is_personal = || options.if_policy && policy_files::has_other_layers();
    let project =
        project.or_else(|| is_personal().then(|| Project::at(git::top(&start).unwrap_or(&start))));
    let project = match (project.map_or_else(missing, Ok), &event.kind) {
        (Err(_), EventKind::Start) => return Ok(Break(Answer::default())),
        (Err(_), _) if options.if_policy => return Ok(Break(Answer::default())),
        // A change of settings is judged without the policy, so that a broken one does not let the gate be switched
        // off.
        (_, EventKind::SettingsChange(file)) => {
            let refusal = client.refuse_change(event, file, &start, options.if_policy);
            return Ok(Break(
                refusal
                    .map(|reason| Answer::new(Verdict::Deny, reason))
                    .unwrap_or_default(),
            ));
        }
        (found, _) => found?,
    };
    if let EventKind::Start | EventKind::Resume = event.kind {
        client.accept_settings(event, &start, options.if_policy);
    }
    let policy = match policy_files::in_force(&project, &kept.flatten().unwrap_or_default()) {
        Err(_) if events.iter().all(|event| reads_policy(event, &project)) => {
            return Ok(Break(Answer::default()));
        }
        policy => policy?,
    };
    if !policy.hides() || event.stage != Stage::AfterSuccess {
        fail_closed::set_fault(Fault::on(event, &policy));
    }
    hookgate_ledger::require_shared(&policy)?;
    ensure!(
        !options.shared_ledger || hookgate_ledger::is_shared(),
        "it was wired for the shared ledger, and HOOKGATE_LEDGER has not reached it. Pass that variable on in the application's `env` option."
    );
    Ok(Continue((project, policy)))
}

/// The project, if this folder has a policy or had one in this session. Also gives the kept policy, if that holds in
/// place of the file.
fn project_at(root: &Path, event: &Event) -> Option<(Project, Option<Vec<Source>>)> {
    let kept = Session::new(&event.session, root)
        .ok()
        .and_then(|session| KeptPolicy(&session).in_force(Some(event)));
    (kept.is_some() || Project::has_policy(root)).then(|| (Project::at(root), kept))
}

/// Claude can always read a broken policy, and so help to repair it.
fn reads_policy(event: &Event, project: &Project) -> bool {
    let Some(Action::Read(path)) = event.call().map(|call| &call.action) else {
        return false;
    };
    let file = pathname::absolute(path, event.cwd.as_ref().unwrap_or(&project.root));
    pathname::real(&file) == pathname::real(&project.policy_file())
}

/// Notices when a command changes the policy's files.
pub struct PolicyWatch<'a> {
    context: &'a Context<'a>,
    kept: KeptPolicy<'a>,
}

impl<'a> PolicyWatch<'a> {
    pub fn of(context: &'a Context) -> Option<Self> {
        Some(Self {
            context,
            kept: KeptPolicy(context.session?),
        })
    }

    /// Notes the policy in force, at a session's start and at each prompt.
    pub fn start_turn(&self) {
        // If this fails, only a policy that is deleted later is not kept.
        let _ = self.kept.keep(&self.context.policy.sources);
    }

    /// Notes the policy in force before a command that may change files which it does not name.
    pub fn before_call(&self, call: &Call) {
        // If this fails, a policy that the command changes takes effect.
        let _ = self.kept.keep_for(call, &self.context.policy.sources);
    }

    /// `is_agreed` says whether the user has let this call edit the gate's own files, which counts as their own save.
    pub fn after_call(
        &self,
        call: &Call,
        goes_on: bool,
        is_agreed: impl FnOnce() -> bool,
    ) -> Answer {
        let own = call
            .command()
            .map(|_| self.kept.watch_of(call))
            .filter(|folder| folder.exists());
        if own.is_none() && !(call.may_write() && self.kept.background().exists()) {
            return Answer::default();
        }
        self.end_watch(own, goes_on, call.command().is_none() && is_agreed())
    }

    /// Checks the policy's files at a prompt or a stop, while a command may be running in the background.
    pub fn look_at_background(&self) -> Answer {
        match self.kept.background().exists() {
            true => self.end_watch(None, false, false),
            false => Answer::default(),
        }
    }

    /// Call this at a stop with nothing left running.
    pub fn drop_watches(&self) {
        self.kept.drop_watches();
    }

    fn end_watch(&self, ended: Option<PathBuf>, goes_on: bool, is_agreed: bool) -> Answer {
        let how = if self.context.project.policy_file().exists() {
            "has changed"
        } else {
            "is gone"
        };
        match self
            .kept
            .end_watch(ended, goes_on, is_agreed, &self.context.policy.sources)
        {
            Ok(false) => Answer::default(),
            Ok(true) => Answer::tell_user(format!(
                "hookgate: {POLICY} {how}, and this session keeps the policy that it had. A committed policy is taken up at your next prompt, and any other when you save it again or start a new session."
            )),
            Err(cause) => Answer::tell_user(format!(
                "hookgate cannot tell whether this command has changed the policy: {cause}. Run `hookgate doctor`."
            )),
        }
    }
}
