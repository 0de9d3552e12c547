//! The `@path` words by which a prompt, a skill or an instruction file brings in a file.

/// The paths in `@path`, `@"a path"` and `@path#L10-20`, each with its position.
pub fn mentions(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let starts_word = |at: &usize| {
        text[..*at]
            .chars()
            .next_back()
            .is_none_or(|c| !c.is_ascii_graphic() && !c.is_alphanumeric())
    };
    let path = |at: usize| {
        let rest = &text[at + 1..];
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => rest.split(char::is_whitespace).next()?,
        };
        let path = word
            .split('#')
            .next()?
            .trim_end_matches(|c: char| !c.is_alphanumeric());
        (!path.is_empty()).then_some((at, path))
    };
    text.match_indices('@')
        .map(|(at, _)| at)
        .filter(starts_word)
        .filter_map(path)
}
