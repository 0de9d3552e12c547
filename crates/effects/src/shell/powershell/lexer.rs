//! Splits PowerShell into words, and the marks that end or join its statements.

#[derive(PartialEq)]
pub enum Token {
    Word(String),
    /// Commas join the words on either side into one argument.
    Comma,
    Redirect,
    /// The end of a command. `on_success` is true for `&&`.
    End {
        on_success: bool,
    },
    /// A `|`, which is followed by an `End`.
    Pipe,
}

/// Whether the statement so far is one variable, so that `=` needs no spaces around it.
fn is_assignable(before: &[Token], word: Option<&String>) -> bool {
    let (name, before) = match (word, before) {
        (Some(name), before) | (None, [before @ .., Token::Word(name)]) => (name, before),
        _ => return false,
    };
    name.starts_with('$') && matches!(before.last(), None | Some(Token::End { .. }))
}

pub fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut word) = (Vec::new(), None::<String>);
    let mut subexpressions = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let ending = match c {
            '\'' | '"' => {
                let quoted: String = chars.by_ref().take_while(|next| *next != c).collect();
                // A subexpression runs inside double quotes too.
                if let Some((_, code)) = quoted.split_once("$(").filter(|_| c == '"') {
                    let inner = self::tokens(code.split(')').next().unwrap_or(""));
                    subexpressions
                        .push(inner.into_iter().chain([Token::End { on_success: false }]));
                }
                word.get_or_insert_default().push_str(&quoted);
                continue;
            }
            '`' => {
                word.get_or_insert_default()
                    .extend(chars.next().filter(|next| !next.is_whitespace()));
                continue;
            }
            '#' if word.is_none() => chars
                .find(|next| *next == '\n')
                .map(|_| Token::End { on_success: false }),
            '>' => {
                word.take_if(|word| {
                    word.len() == 1 && word.starts_with(|c: char| c.is_ascii_digit() || c == '*')
                });
                chars.next_if_eq(&'>');
                chars
                    .next_if_eq(&'&')
                    .map_or(Some(Token::Redirect), |_| chars.next().and(None))
            }
            // The arguments of `[IO.File]::ReadAllText(…)` follow its name.
            '(' if word.as_ref().is_some_and(|word| word.contains("::")) => None,
            '&' => Some(Token::End {
                on_success: chars.next_if_eq(&'&').is_some(),
            }),
            '|' if chars.next_if_eq(&'|').is_none() => {
                tokens.extend(
                    word.take()
                        .map(Token::Word)
                        .into_iter()
                        .chain([Token::Pipe]),
                );
                Some(Token::End { on_success: false })
            }
            ';' | '\n' | '|' | '(' | ')' | '{' | '}' => Some(Token::End { on_success: false }),
            ',' => Some(Token::Comma),
            '=' if is_assignable(&tokens, word.as_ref()) => Some(Token::Word("=".into())),
            _ if c.is_whitespace() => None,
            _ => {
                word.get_or_insert_default().push(c);
                continue;
            }
        };
        tokens.extend(
            word.take()
                .filter(|word| !word.is_empty())
                .map(Token::Word)
                .into_iter()
                .chain(ending),
        );
    }
    tokens.extend(word.map(Token::Word));
    subexpressions
        .into_iter()
        .rev()
        .flatten()
        .chain(tokens)
        .collect()
}
