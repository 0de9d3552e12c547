//! The answer when the gate itself fails.

use hookgate_core::policy::{On, Policy};
use hookgate_core::{Action, Answer, Event, EventKind, Outcome, Shell, Stage, ToolId, Verdict};
use serde_json::Value;

use crate::clients::Client;
use crate::context::Context;

/// What is known of the event that a fault would have to answer.
pub struct Fault {
    pub stage: Stage,
    /// The event is a result that a rule may have to withhold.
    guards_result: bool,
    /// The result with its text removed. A result of one of the client's own tools must keep its shape when it is
    /// withheld.
    emptied: Option<Value>,
}

impl Fault {
    /// An event that has not been read may be a call.
    pub const UNREAD: Self = Self {
        stage: Stage::BeforeCall,
        guards_result: false,
        emptied: None,
    };

    /// Until the policy is read, any MCP tool's result may be guarded.
    pub fn before_policy(stage: Stage, tool: Option<&ToolId>) -> Self {
        Self {
            stage,
            guards_result: stage == Stage::AfterSuccess && tool.is_some_and(ToolId::is_mcp),
            emptied: None,
        }
    }

    /// The event has been read, and the policy has not.
    pub fn without_policy(event: &Event) -> Self {
        Self::guarding(event, |_| true)
    }

    pub fn on(event: &Event, policy: &Policy) -> Self {
        Self::guarding(event, |tool| Self::guards(policy, tool))
    }

    /// Gives the answer, or on an error the answer to that fault.
    pub fn or_answer(answer: anyhow::Result<Answer>, context: &Context) -> Answer {
        answer.unwrap_or_else(|cause| {
            Self::on(context.event, context.policy).answer(&format!("{cause:#}"))
        })
    }

    /// Whether a rule may withhold this tool's results.
    pub fn guards(policy: &Policy, tool: &ToolId) -> bool {
        let mut rules = policy.rules_on(On::Result);
        rules.any(|rule| rule.chooser.concerns(tool, &[]))
    }

    fn guarding(event: &Event, is_guarded: impl Fn(&ToolId) -> bool) -> Self {
        let mut tools = event.results_of().into_iter();
        Self {
            stage: event.stage,
            guards_result: tools.any(|tool| tool.is_mcp() && is_guarded(tool)),
            emptied: None,
        }
    }

    /// Until its secrets are hidden, any result that the filter has not seen is withheld.
    pub fn hiding(self, event: &Event, client: &dyn Client) -> Self {
        let EventKind::After(call, Outcome::Success(response)) = &event.kind else {
            return self;
        };
        let is_hidden_already = matches!(
            call.action,
            Action::Write(_) | Action::Edit(_) | Action::Run(Shell::Posix, _)
        );
        if is_hidden_already && client.abilities().filters_output {
            return self;
        }
        Self {
            guards_result: true,
            emptied: (!call.tool.is_mcp()).then(|| response.emptied()).flatten(),
            ..self
        }
    }

    /// The gate fails closed on a call or a guarded result. Otherwise it only says so: blocking would trap the user.
    pub fn answer(&self, cause: &str) -> Answer {
        // The cause may invite a retry, which could pay twice.
        let caution = match self.stage {
            Stage::AfterSuccess => {
                " The call itself succeeded: repeat it only if that is harmless."
            }
            _ => "",
        };
        let words = |what: &str| format!("hookgate {what} because {cause}{caution}");
        match self.stage {
            Stage::BeforeCall | Stage::SkillCommand => {
                Answer::new(Verdict::Deny, words("blocked this call"))
            }
            _ if self.guards_result => Answer {
                result: self.emptied.clone(),
                ..Answer::new(
                    Verdict::Withheld,
                    words("withheld the result of this call, which did run,"),
                )
            },
            Stage::AfterSuccess | Stage::AfterFailure => {
                Answer::new(Verdict::Warn, words("could not record this result"))
            }
            _ => Answer {
                verdict: Verdict::Warn,
                ..Answer::tell_user(words("is not working"))
            },
        }
    }
}
