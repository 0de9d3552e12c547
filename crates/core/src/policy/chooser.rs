//! Which calls a fact, rule or limit is about.

use super::{CommandPattern, Expr};
use crate::{Run, Span, ToolId, ToolPattern};

pub struct Chooser {
    /// An empty list chooses every tool.
    pub tools: Vec<ToolPattern>,
    /// An empty list chooses a call whatever it runs.
    pub commands: Vec<CommandPattern>,
    /// A command in a container or on another machine is chosen too.
    pub remote: bool,
    pub when: Option<Expr>,
    /// Where the `tool` key stands.
    pub span: Span,
}

impl Chooser {
    /// Whether the call is chosen, before `when` narrows the choice.
    pub fn concerns(&self, tool: &ToolId, runs: &[Run]) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches(tool)))
            && (self.commands.is_empty() || runs.iter().any(|run| self.names(run)))
    }

    pub fn names(&self, run: &Run) -> bool {
        self.reaches(run) && self.commands.iter().any(|command| command.matches(run))
    }

    pub fn reaches(&self, run: &Run) -> bool {
        self.remote || !run.is_remote
    }
}
