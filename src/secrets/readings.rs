//! What the common loaders make of a value. They agree on little, so each reading counts.

use std::collections::HashMap;

/// Variables that name each other can double a value's length on every line.
const MAX_EXPANDED_BYTES: usize = 16 << 10;

/// The text itself comes first. `earlier` has the variables that the file has set so far.
pub fn of(text: &str, earlier: &HashMap<&str, &str>) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    if !text.contains(['\\', '$', '\'', '"']) {
        return all;
    }
    let changes: [&dyn Fn(&str) -> String; 5] = [
        &|text| text.replace("'\\''", "'").replace("''", "'"),
        &|text| expanded(text, earlier),
        &|text| text.replace("$$", "$"),
        &|text| unescaped(text, |c| "$'\"`\\".contains(c)),
        &|text| unescaped(text, |_| true),
    ];
    for change in changes {
        for index in 0..all.len() {
            let changed = change(&all[index]);
            if !all.contains(&changed) {
                all.push(changed);
            }
        }
    }
    all
}

/// What is left where a loader takes `#` for a comment, or `$` for a variable that is not set.
pub fn cuts(text: &str) -> impl Iterator<Item = &str> {
    let cut = |sign| text.split_once(sign).map(|(start, _)| start);
    ['#', '$'].into_iter().filter_map(cut)
}

fn unescaped(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        plain.push(match chars.next_if(|next| c == '\\' && is_escaped(*next)) {
            Some('n') => '\n',
            escaped => escaped.unwrap_or(c),
        });
    }
    plain
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`. One that is not set is empty.
fn expanded(text: &str, earlier: &HashMap<&str, &str>) -> String {
    let mut parts = text.split('$');
    let mut whole = parts.next().unwrap_or("").to_owned();
    for part in parts {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let bare = part.split_at(part.find(|c| !is_in_name(c)).unwrap_or(part.len()));
        let braced = part.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (reference, after) = braced.unwrap_or(bare);
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        if name.is_empty() || whole.ends_with(['\\', '$']) || whole.len() > MAX_EXPANDED_BYTES {
            whole.extend(["$", part]);
        } else {
            whole.extend([earlier.get(name).copied().unwrap_or(default), after]);
        }
    }
    whole
}
