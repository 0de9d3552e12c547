//! The clients that run hookgate as a hook. Each has one folder here, and nothing else knows its words.

pub mod claude;
mod codex;
mod copilot;
mod cursor;
mod finding;
mod gemini;
mod hook_lists;
pub mod json_text;
mod limits;
mod opencode;
mod payload;
mod plain;
mod probe;
mod profile;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hookgate_core::{Access, Answer, Event, RequestDetail, Stage, Time, ToolId, ToolPattern};
use hookgate_host::project::Project;

pub use finding::{Findings, Level};
pub use payload::{Payload, recorded_event};
pub use profile::events::part_id;

pub const ALL: &[&dyn Client] = &[
    DEFAULT,
    &codex::PROFILE,
    &gemini::PROFILE,
    &copilot::PROFILE,
    &opencode::PROFILE,
    &cursor::PROFILE,
];
/// Stands for any other harness. It has no settings to wire, so it is not in `ALL`.
pub const PLAIN: &dyn Client = &plain::Plain;
pub const DEFAULT: &dyn Client = &claude::ClaudeCode;

/// The client whose session has made a request.
pub fn of(request: &RequestDetail) -> &'static dyn Client {
    request.client.as_deref().and_then(named).unwrap_or(DEFAULT)
}

pub fn named(id: &str) -> Option<&'static dyn Client> {
    ALL.iter()
        .copied()
        .chain([PLAIN])
        .find(|client| client.id() == id)
}

/// Reads `--agent`: one of the clients that have settings to wire, or else `further`.
pub fn parser(
    further: Option<&dyn Client>,
) -> impl TypedValueParser<Value = &'static dyn Client> + use<> {
    let ids = ALL
        .iter()
        .map(|client| client.id())
        .chain(further.map(Client::id));
    PossibleValuesParser::new(ids).map(|id| named(&id).unwrap_or(DEFAULT))
}

/// The text of the first field with this name, even in JSON that is cut off.
fn text_after<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    json.split_once(&format!("\"{name}\""))?.1.split('"').nth(1)
}

/// A well-formed event whose call cannot be judged, with the cause and the next step.
#[derive(Debug)]
struct Unjudged(&'static str);

impl std::fmt::Display for Unjudged {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.0)
    }
}

/// What a client lets its hooks do. Where it cannot, the gate is stricter.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub asks: bool,
    /// The gate can change a call's input, and the event of its result shows what was sent.
    pub rewrites_input: bool,
    /// A command's output can be filtered on its way, and the model is not shown a file that it has edited.
    pub filters_output: bool,
    /// The client's search tool takes several globs, and so can leave files out.
    pub excludes_files: bool,
    pub reports_exit_codes: bool,
    pub reports_failures: bool,
    pub holds_stops: bool,
    pub ends_runs: bool,
    /// The model can be told something before a call that runs.
    pub warns_model: bool,
    /// The reason for a blocked stop comes back as if the user had typed it.
    pub repeats_stop_reason: bool,
    /// The client also runs the hooks in the default client's settings.
    pub borrows_hooks: bool,
}

impl Abilities {
    const ALL: Self = Self {
        asks: true,
        rewrites_input: false,
        filters_output: true,
        excludes_files: true,
        reports_exit_codes: true,
        reports_failures: true,
        holds_stops: true,
        ends_runs: true,
        warns_model: true,
        repeats_stop_reason: false,
        borrows_hooks: false,
    };
}

/// How a client talks to its hooks, and how they are wired into it. The defaults suit a client with no settings.
pub trait Client: Sync {
    fn name(&self) -> &'static str;
    /// What a policy calls the client.
    fn id(&self) -> &'static str;
    fn abilities(&self) -> Abilities;
    /// What does not hold in this client, whatever the policy.
    fn gaps(&self) -> &'static [&'static str] {
        &[]
    }
    /// Whether this client has sent the event to a hook that was written for the default client.
    fn has_sent(&self, _json: &str) -> bool {
        false
    }
    /// Reads what the client has sent: one event, one for each file of a patch, or none that the gate has a use for.
    fn events<'a>(&self, json: &'a str) -> Result<Vec<Event<'a>>>;
    /// What can be told of an event that may be unreadable: its stage, and the tool that it is about.
    fn peek(&self, json: &str) -> (Stage, Option<ToolId>);
    /// Writes the answer and returns the exit code.
    fn send(&self, answer: &Answer, stage: Stage) -> u8;
    /// The folder that the session started in, where the client tells its hooks.
    fn session_folder(&self) -> Option<PathBuf>;
    /// Whether this process runs somewhere below the client.
    fn is_ancestor(&self) -> bool;
    /// `settings` is a shell word that gives the inline settings which the session ran under. A harness has no such command.
    fn resume_command(&self, session: &str, settings: Option<&str>) -> Option<String>;

    /// What the client would run and read if the event went ahead, with no event of their own.
    fn attached_calls(&self, _event: &Event, _root: &Path) -> Result<Vec<FileCall>> {
        Ok(Vec::new())
    }

    /// Whether this process was started by one of the client's plugins.
    fn is_plugin(&self) -> bool {
        false
    }

    /// Has the shell of every later command run this text first. It is called at a session's start.
    fn run_before_commands(&self, _text: &str) -> Result<()> {
        bail!("{} cannot filter output", self.name())
    }

    /// Whether nothing is left running in the background at this stop.
    fn is_idle(&self, _stop: &Event) -> bool {
        true
    }

    /// The commands that were run and the paths that were edited since a time, if the client has a record.
    fn commands_and_edits(&self, _stop: &Event, _since: Time) -> Option<String> {
        None
    }

    /// Whether the user would see a line at this start of a session.
    fn shows_start_line(&self, _start: &Event) -> bool {
        false
    }

    /// Whether the user has typed the name of the skill that runs this command.
    fn is_started_by_user(&self, _skill_command: &Event) -> bool {
        false
    }

    /// Where the search for a policy starts, given the event's working directory.
    fn start_folder(&self, cwd: Option<&Path>) -> Result<PathBuf> {
        let start = self
            .session_folder()
            .or(cwd.map(Path::to_owned))
            .unwrap_or_else(|| ".".into());
        std::path::absolute(start)
            .context("the working directory is gone. Change to the project's folder.")
    }

    /// Every file in a project that could switch the gate off, from the root.
    fn files_in_project(&self) -> &'static [&'static str] {
        &[]
    }

    /// Every file outside the project that could switch the gate off.
    fn files_elsewhere(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The settings file that a team commits, from the root.
    fn project_file(&self) -> &'static str {
        self.files_in_project().first().unwrap_or(&"")
    }

    fn user_file(&self) -> Option<PathBuf> {
        None
    }

    /// The settings with our hooks, in place of any earlier ones of ours.
    fn wire(&self, settings: &str, _hook: &HookCommand) -> Result<String> {
        Ok(settings.into())
    }

    fn unwire(&self, settings: &str) -> Result<String> {
        Ok(settings.into())
    }

    fn is_wired(&self, _file: &Path) -> bool {
        false
    }

    /// What the user should know of the settings once they are wired, in a project with these formatters.
    fn warnings(&self, _wired: &str, _formatters: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// Whether this file, as it now stands, would switch the gate off or weaken it.
    fn weakens_gate(
        &self,
        _event: &Event,
        _file: &Path,
        _session_folder: &Path,
        _is_wired_for_user: bool,
    ) -> bool {
        false
    }

    /// Finds each way in which the wiring would not give the gate what it needs.
    fn examine(&self, _project: &Project, _needs: &Needs, _findings: &mut Findings) {}

    /// The client's own rules for a ban, if it can say it exactly.
    fn native_entries(&self, _ban: &Ban) -> Option<Vec<json_text::ListItem>> {
        None
    }

    /// Notes how the settings stand at a session's start, so that only what gets worse is refused.
    fn accept_settings(&self, _event: &Event, _session_folder: &Path, _is_wired_for_user: bool) {}

    /// The refusal, if the settings, now that this file has changed, would switch the gate off or weaken it.
    fn refuse_change(
        &self,
        _event: &Event,
        _file: &Path,
        _session_folder: &Path,
        _is_wired_for_user: bool,
    ) -> Option<String> {
        None
    }

    /// What the client's instruction files bring in, which no hook can stop.
    fn imports(&self, _project: &Project) -> Result<Vec<FileCall>> {
        Ok(Vec::new())
    }

    /// What each skill would run and attach.
    fn skill_calls(&self, _project: &Project) -> Result<Vec<FileCall>> {
        Ok(Vec::new())
    }

    /// The project's MCP servers, and the file that lists them.
    fn servers(&self, _project: &Project) -> Option<(Vec<String>, &'static str)> {
        None
    }
}

/// A command or a read that a line of one of the client's files stands for.
pub struct FileCall {
    pub file: PathBuf,
    pub line: usize,
    pub call: hookgate_core::Call<'static>,
}

/// How the hooks start hookgate.
#[derive(Default)]
pub struct HookCommand {
    /// The program is `None` for the project's launcher.
    pub program: Option<String>,
    /// The hooks pass where no policy exists.
    pub if_policy: bool,
    /// The hooks repeat the project's hooks in the local settings.
    pub is_copy: bool,
}

/// How the hooks start hookgate when they can rely on no folder and no environment. Every path is absolute.
pub struct InlineWiring<'a> {
    pub program: &'a str,
    pub gate: &'a [&'a str],
    pub state: &'a str,
}

/// Something that a policy forbids with no condition.
pub enum Ban<'a> {
    Tool(&'a ToolPattern),
    /// `start` is `/`, `~/` or `//`, as in the policy.
    Path {
        start: &'static str,
        glob: &'a str,
        folders_only: bool,
        access: Access,
    },
}

/// The events that a policy must see.
pub struct Needs<'a> {
    pub guards_paths: bool,
    pub has_stop_rules: bool,
    pub hides: bool,
    /// What the output filter must be able to read.
    pub filter_folder: PathBuf,
    /// A fact or a rule rests on what an MCP tool gives back.
    pub awaits_results: bool,
    pub calls: Vec<ChosenTools<'a>>,
    /// The tools whose results a rule judges.
    pub results: Vec<ChosenTools<'a>>,
}

pub struct ChosenTools<'a> {
    /// An empty list chooses every tool.
    pub patterns: &'a [ToolPattern],
    pub only_commands: bool,
}

/// The session of the events that `doctor` sends. They must change nothing in the project.
pub const PROBE_SESSION: &str = "doctor";
