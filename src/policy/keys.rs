//! Every key that a policy may hold.

pub const TOP: &[&str] = &["version", "paths", "facts", "rules", "limits", "log", "approvals", "format", "formatters"];
pub const PATH: &[&str] = &["match", "deny", "unless_command", "reason", "otherwise"];
pub const FACT: &[&str] =
    &["tool", "command", "when", "key", "each", "each_key", "value", "keep_on_failure", "expires", "while_unchanged"];
pub const RULE: &[&str] = &["tool", "command", "when", "on", "needs", "require", "reason", "otherwise"];
pub const LIMIT: &[&str] =
    &["tool", "command", "when", "amount", "max", "within", "per", "release_when", "reason", "otherwise"];
pub const LOG: &[&str] = &["mask", "keep"];
pub const APPROVALS: &[&str] = &["expires", "notify"];
pub const FORMAT: &[&str] = &["disable", "exclude", "timeout", "skip_unformatted"];
pub const FORMATTER: &[&str] = &["match", "command"];
