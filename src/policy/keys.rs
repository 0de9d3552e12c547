//! Every key that a policy may hold.

pub const TOP: &[&str] = &["version", "paths", "facts", "rules", "limits"];
pub const PATH: &[&str] = &["match", "deny", "reason", "otherwise"];
pub const FACT: &[&str] = &["tool", "when", "key", "each", "each_key", "value", "keep_on_failure", "expires"];
pub const RULE: &[&str] = &["tool", "when", "needs", "require", "reason", "otherwise"];
pub const LIMIT: &[&str] = &["tool", "when", "amount", "max", "within", "per", "release_when", "reason", "otherwise"];
