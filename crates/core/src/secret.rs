//! Which variables hold credentials, and what a call may do wrong with one.

/// What the log and the reasons call the rules on secrets that every policy has.
pub const RULE: &str = "hookgate-secrets";

/// What a call would do wrong with a secret. Each variant holds the secret's name, or the marker.
pub enum Misuse {
    /// The call would write or send a secret.
    WritesSecret(String),
    /// The call would write or send a text that only has a token's shape, or that could be an ordinary word.
    MayWriteSecret(String),
    WritesMarker(String),
    /// The call would take a secret out of its file.
    Drops(String),
    /// The call would commit a file into which a program has put a secret.
    Commits {
        name: String,
        file: String,
    },
    /// The call would commit files that were not searched, for this cause.
    CommitsUnsearched(&'static str),
}

/// These mark a credential wherever they stand in a name.
const ANYWHERE: &[&str] = &[
    "secret",
    "secrets",
    "token",
    "password",
    "passwd",
    "passphrase",
    "pgpassword",
    "apikey",
];
/// These mark a credential only at a name's end, so `GIT_CONFIG_KEY_0` and `SSH_AUTH_SOCK` are none.
const AT_END: &[&str] = &[
    "key",
    "keys",
    "pass",
    "pat",
    "auth",
    "credential",
    "credentials",
    "headers",
];

pub fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = || name.split(|c: char| !c.is_ascii_alphanumeric());
    words().any(|word| ANYWHERE.contains(&word))
        || words()
            .next_back()
            .is_some_and(|word| AT_END.contains(&word))
        || has_url_password(value)
        || value.contains("password=")
}

fn has_url_password(url: &str) -> bool {
    let authority = url
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let login = authority.and_then(|authority| authority.rsplit_once('@'));
    login.is_some_and(|(login, _)| {
        login
            .split_once(':')
            .is_some_and(|(_, password)| !password.is_empty())
    })
}
