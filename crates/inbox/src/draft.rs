//! A draft is what a visitor has typed. It is shown again after a refusal or a sign-in, so that nothing is lost.

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub note: String,
    /// The amount is in major units.
    pub amount: String,
    /// The draft has gone into a decision, so the browser can forget it.
    #[serde(skip)]
    pub is_recorded: bool,
}
