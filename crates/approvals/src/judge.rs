//! What the queue asks of the gate, which lies in the crate above it.

use anyhow::Result;
use hookgate_core::{Answer, HeldCall, Hold, Request};
use serde_json::Value;

use crate::Queue;

pub trait Judge: Sync {
    /// Judges the request's call with this input, and stores nothing.
    fn preview(&self, queue: &Queue, request: &Request, input: &Value) -> Result<Preview>;
    /// Judges and counts the granted call, as a retry of it would be. `by` is who will make the call.
    fn claim(&self, queue: &Queue, request: &Request, by: String) -> Result<Answer>;
    /// The command that takes the request's session up again, if its client has one.
    fn resume_command(&self, request: &Request) -> Option<String>;
}

/// How a call would be judged now, if nobody had decided it.
pub struct Preview {
    pub fingerprint: String,
    pub call: HeldCall,
    pub held_by: Vec<Hold>,
    /// What no approval would waive.
    pub denied_by: Vec<Hold>,
}
