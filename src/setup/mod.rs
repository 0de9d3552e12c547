//! Puts hookgate into a project, takes it out, and examines what is there.

mod announcements;
mod change;
pub mod checks;
pub mod differences;
pub mod doctor;
mod install;
mod launcher;
mod layout;
mod ledger;
pub mod local;
mod locate;
mod native;
mod plan;
mod receipt;
mod settings;
pub mod survey;
mod templates;
pub mod tests_rule;
mod uninstall;

pub use install::{Options, plan_install};
pub use locate::{is_wired, root, wired};
pub use plan::Plan;
pub use templates::TEMPLATES;
pub use uninstall::plan_uninstall;
