//! Trying a policy without a client: a team's own cases, and recordings of live sessions.

mod cases;
mod scenario;
mod session;
mod simulation;

pub use cases::TestRun;
pub use session::Session;
pub use simulation::Simulation;
