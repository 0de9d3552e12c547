//! What a name says of its value.

#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Naming {
    /// The value alone is no secret, however random it is: `GIT_COMMIT`, `TENANT_ID`.
    Identifier,
    Neutral,
    /// The value may be a secret or a setting: `CACHE_KEY`, `TOKEN_LIFETIME`.
    Related,
    Credential,
}

/// These also count at the end of a longer word, as in `PGPASSWORD`.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    "secret", "token", "password", "passwd", "passphrase", "apikey", "secretkey", "accesskey", "privatekey",
];
#[rustfmt::skip]
const SHORT_CREDENTIALS: &[&str] = &[
    "pass", "pwd", "pw", "pat", "psk", "pin", "credential", "credentials", "creds", "secrets", "authorization",
    "mnemonic", "phrase", "passcode", "pepper",
];
#[rustfmt::skip]
const BEFORE_KEY: &[&str] = &[
    "api", "secret", "access", "private", "encryption", "signing", "master", "license", "account", "app", "auth",
    "client", "service",
];
#[rustfmt::skip]
const RELATED: &[&str] = &[
    "key", "keys", "auth", "headers", "salt", "cookie", "dsn", "webhook", "bearer", "jwt", "tokens", "passwords", "login",
];
/// These words only tell one credential from another, so a name that has them is still a credential's.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "prod", "production", "live", "staging", "dev", "test", "old", "new", "previous", "value", "base", "base64", "b64",
    "hex", "hash", "local", "backup", "v",
];
#[rustfmt::skip]
const IDENTIFIERS: &[&str] = &[
    "id", "ids", "sha", "sha1", "sha256", "commit", "rev", "revision", "ref", "release", "build", "tag", "version",
    "hash", "digest", "checksum", "fingerprint", "bucket", "region", "host", "hostname", "domain", "arn", "image", "name",
    "user", "username", "email", "path", "file", "dir", "sock", "uuid", "etag", "lineage", "ami",
];
/// Frameworks put the variables with these prefixes into the pages that they serve.
#[rustfmt::skip]
const PUBLIC_PREFIXES: &[&str] = &[
    "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "PLASMO_PUBLIC_", "PUBLIC_", "VITE_", "REACT_APP_", "GATSBY_",
    "VUE_APP_", "NG_APP_", "STORYBOOK_", "REDWOOD_ENV_", "WXT_",
];

impl Naming {
    pub fn of(name: &str) -> Self {
        let spaced = spaced(name);
        let all: Vec<&str> = spaced.split_whitespace().collect();
        let is_qualifier = |word: &str| QUALIFIERS.contains(&word) || word.parse::<u32>().is_ok();
        let unqualified = all.iter().rposition(|word| !is_qualifier(word));
        let is_credential = |word: &str| {
            SHORT_CREDENTIALS.contains(&word) || CREDENTIALS.iter().any(|end| word.ends_with(end))
        };
        let is_related = |word: &&str| RELATED.contains(word) || is_credential(word);
        match all[..unqualified.map_or(0, |last| last + 1)] {
            // These are the shell's working folder, and the fingerprint in Python's images.
            _ if ["PWD", "GPG_KEY"].contains(&name) => Self::Identifier,
            [.., "public" | "publishable", "key"] => Self::Identifier,
            [.., last] if is_credential(last) => Self::Credential,
            [.., before, "key"] if BEFORE_KEY.contains(&before) => Self::Credential,
            [.., "secret", "id"] => Self::Related,
            _ if all.last().is_some_and(|word| IDENTIFIERS.contains(word)) => Self::Identifier,
            _ if all.iter().any(is_related) => Self::Related,
            _ => Self::Neutral,
        }
    }
}

/// A name that also calls its value a secret has most likely got the prefix by mistake.
pub fn has_public_prefix(name: &str) -> bool {
    let words = ["SECRET", "PASSWORD", "PRIVATE"];
    PUBLIC_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        && !words.iter().any(|word| name.contains(word))
}

/// `apiKey` and `API_KEY` both give `api key`.
pub fn spaced(name: &str) -> String {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if !c.is_ascii_alphanumeric() || (previous.is_ascii_lowercase() && !c.is_ascii_lowercase())
        {
            spaced.push(' ');
        }
        spaced.extend(c.is_ascii_alphanumeric().then(|| c.to_ascii_lowercase()));
        previous = c;
    }
    spaced
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}
