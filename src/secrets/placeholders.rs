//! Tells a value that only stands for a secret from a real one.

use super::naming::{self, is_name_byte};
use super::random::is_filler;

/// A value made only of these, and of the words of its own name, is a default or a placeholder.
#[rustfmt::skip]
const STOCK_WORDS: &[&str] = &[
    "true", "false", "yes", "no", "on", "off", "none", "null", "nil", "undefined", "empty", "unset", "enabled",
    "disabled", "required", "optional", "auto", "default", "localhost", "local", "dev", "development", "test", "testing",
    "staging", "prod", "production", "admin", "administrator", "root", "user", "guest", "postgres", "postgresql",
    "mysql", "mariadb", "redis", "mongo", "mongodb", "rabbitmq", "minio", "minioadmin", "elastic", "elasticsearch",
    "password", "passwd", "pass", "pwd", "secret", "token", "key", "api", "my", "the", "bearer", "basic", "string",
    "changeme", "changeit", "changethis", "change", "me", "this", "replace", "replaceme", "with", "your", "goes", "here",
    "example", "sample", "placeholder", "dummy", "todo", "tbd", "fixme", "redacted", "insert", "hidden", "mypassword",
    "yourpassword", "sk", "in",
];

/// Whether the whole value only stands for another: a reference, or words such as `your-key-here`.
pub fn is_placeholder(name: &str, value: &str) -> bool {
    let is_between =
        |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let brackets = [
        ("${", "}"),
        ("$(", ")"),
        ("{", "}"),
        ("<", ">"),
        ("[", "]"),
        ("%", "%"),
        ("`", "`"),
    ];
    let is_variable = |name: &str| {
        name.starts_with(char::is_alphabetic)
            && name.bytes().all(is_name_byte)
            && !name.contains(char::is_lowercase)
    };
    let (lower, name) = (value.to_lowercase(), naming::spaced(name));
    let is_stock = |word: &str| {
        STOCK_WORDS.contains(&word)
            || name.split(' ').any(|own| own == word)
            || (word.len() > 3 && is_filler(word.as_bytes()) && !word.contains(char::is_numeric))
            || word.bytes().all(|byte| byte == b'x')
    };
    brackets.iter().any(is_between)
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.contains("EXAMPLE")
        || lower.split(['-', '_', '.', ' ', '*']).all(is_stock)
}
