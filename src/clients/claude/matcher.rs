//! How Claude Code compares a hook's `matcher` with a tool's name.

/// Plain names are exact. Anything else is a regular expression that may match anywhere.
pub fn matches(matcher: &str, tool: &str) -> bool {
    if matches!(matcher, "" | "*") || looks_around(matcher) {
        true
    } else if matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c))
    {
        matcher.split(['|', ',']).any(|name| name.trim() == tool)
    } else {
        regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
    }
}

pub fn takes_all(matcher: &str) -> bool {
    matches!(matcher, "" | "*" | ".*")
}

/// Claude Code's regular expressions can look ahead and behind, and ours cannot.
pub fn looks_around(matcher: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"]
        .iter()
        .any(|start| matcher.contains(start))
}
