//! SQL cut down to what it does, so that a pattern cannot be misled by a string or a comment.

/// The words that a statement can start with. Any other text, such as a database's name, is no SQL.
const VERBS: [&str; 28] = [
    "alter", "analyze", "begin", "call", "commit", "copy", "create", "declare", "delete", "do",
    "drop", "exec", "explain", "grant", "if", "insert", "merge", "replace", "revoke", "rollback",
    "select", "set", "show", "start", "truncate", "update", "use", "with",
];

/// Each statement on one line, with `''` for a string and without comments. One in parentheses is listed by itself,
/// and leaves `()` in the other.
pub fn statements(mut text: &str) -> Vec<String> {
    let mut splitter = Splitter::default();
    let mut is_line_start = true;
    while let Some(first) = text.chars().next() {
        let rest = &text[first.len_utf8()..];
        // A client's own commands end with their line: `\c shop`, `.headers on` and `GO`.
        let is_client_command = is_line_start
            && (first == '\\'
                || (first == '.' && splitter.open.is_empty() && splitter.current.is_empty())
                || text
                    .get(..2)
                    .is_some_and(|go| go.eq_ignore_ascii_case("go"))
                    && text[2..].chars().next().is_none_or(|c| "\r\n".contains(c)));
        is_line_start = first == '\n' || (is_line_start && first.is_whitespace());
        text = match first {
            _ if is_client_command => {
                splitter.end();
                line_end(text)
            }
            '-' if rest.starts_with('-') => line_end(text),
            // In PostgreSQL, `#>` is an operator.
            '#' if rest.starts_with(' ') => line_end(text),
            '/' if rest.starts_with('*') => {
                splitter.push(' ');
                rest.split_once("*/").map_or("", |(_, after)| after)
            }
            '\'' => {
                splitter.current.push_str("''");
                after_string(rest)
            }
            '"' | '`' => {
                let (name, after) = rest.split_once(first).unwrap_or((rest, ""));
                let letters = name
                    .chars()
                    .map(|c| if c.is_alphanumeric() { c } else { '_' });
                splitter.current.push('"');
                splitter.current.extend(letters.chain(['"']));
                after
            }
            '$' if dollar_tag(text).is_some() => {
                let tag = dollar_tag(text).unwrap_or_default();
                let body = &text[tag.len()..];
                // The body of `DO` runs at once.
                if splitter.is_in_block || splitter.current.trim().eq_ignore_ascii_case("do") {
                    splitter.is_in_block ^= true;
                    splitter.end();
                    body
                } else {
                    splitter.current.push_str("''");
                    body.split_once(tag).map_or("", |(_, after)| after)
                }
            }
            _ => {
                splitter.push(first);
                rest
            }
        };
    }
    splitter.end();
    splitter.found
}

#[derive(Default)]
struct Splitter {
    found: Vec<String>,
    current: String,
    /// Where each open parenthesis is in `current`.
    open: Vec<usize>,
    is_in_block: bool,
}

impl Splitter {
    fn push(&mut self, letter: char) {
        match letter {
            ';' => return self.end(),
            '(' => self.open.push(self.current.len() + 1),
            ')' => {
                let start = self.open.pop();
                if let Some(start) = start.filter(|start| is_statement(&self.current[*start..])) {
                    self.found.push(self.current[start..].trim().to_owned());
                    self.current.truncate(start);
                }
            }
            _ if !letter.is_whitespace() => {}
            _ if self.current.is_empty() || self.current.ends_with(' ') => return,
            _ => return self.current.push(' '),
        }
        self.current.push(letter);
    }

    fn end(&mut self) {
        self.open.clear();
        let text = std::mem::take(&mut self.current);
        self.found
            .extend(is_statement(&text).then(|| text.trim().to_owned()));
    }
}

fn is_statement(text: &str) -> bool {
    let text = text.trim_start();
    let starts = |verb: &&str| {
        let parts = text.split_at_checked(verb.len());
        parts.is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(verb) && rest.chars().next().is_none_or(|c| c == ' ')
        })
    };
    VERBS.iter().any(starts)
}

fn line_end(text: &str) -> &str {
    text.find('\n').map_or("", |end| &text[end..])
}

/// MySQL escapes a quote with a backslash, and other databases do not. A letter after it tells which is meant.
fn after_string(text: &str) -> &str {
    let mut quotes = text.match_indices('\'').map(|(at, _)| at);
    let is_escaped = |at: &usize| {
        text[..*at].ends_with('\\') && text[at + 1..].starts_with(char::is_alphanumeric)
    };
    quotes
        .find(|at| !is_escaped(at))
        .map_or("", |at| &text[at + 1..])
}

/// The quote that starts the text, such as `$$` or `$body$`.
fn dollar_tag(text: &str) -> Option<&str> {
    let end = text[1..].find(|c: char| !c.is_ascii_alphabetic() && c != '_')? + 1;
    text[end..].starts_with('$').then(|| &text[..=end])
}

#[cfg(test)]
mod tests {
    use super::statements;

    #[test]
    fn strings_and_comments_are_left_out() {
        let cases: &[(&str, &[&str])] = &[
            ("select 'drop table a; x' -- drop\n;", &["select ''"]),
            (
                "/* a; */ DROP\n\tTABLE \"a where b\"",
                &["DROP TABLE \"a_where_b\""],
            ),
            ("select 'it\\'s; drop table a'", &["select ''"]),
            (
                "select 'C:\\'; drop table a",
                &["select ''", "drop table a"],
            ),
            (
                "\\c shop\r\ntruncate a\r\nGO\r\nuse b",
                &["truncate a", "use b"],
            ),
            (".headers on\ndelete from a;", &["delete from a"]),
            (
                "update a set b = (select c from d where e) , f = g(h)",
                &["select c from d where e", "update a set b = () , f = g(h)"],
            ),
            (
                "create function f() as $x$ delete from a; $x$",
                &["create function f() as ''"],
            ),
            (
                "do $$ begin drop table a; end $$",
                &["do", "begin drop table a"],
            ),
            ("postgres://shop/dropped", &[]),
            ("é ( ' $", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(statements(text), *expected, "{text}");
        }
    }
}
