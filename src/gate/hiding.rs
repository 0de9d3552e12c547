//! Keeps secret values from Claude.

use super::Context;

impl Context<'_> {
    pub(super) fn start_hiding(&self) {
        if self.policy.hides()
            && let Ok(program) = std::env::current_exe()
        {
            let (program, root) = (
                program.to_string_lossy(),
                self.gate.project.root.to_string_lossy(),
            );
            let command = [
                &program,
                "filter",
                "--root",
                &root,
                "--session",
                &self.event.session,
            ];
            let _ = self.gate.agent.install_filter(&command.map(str::to_owned));
        }
    }
}
