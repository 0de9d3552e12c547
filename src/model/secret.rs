//! Which variables hold credentials.

use super::text::among;

/// These mark a credential wherever they stand in a name.
const ANYWHERE: &str = "secret secrets token password passwd passphrase pgpassword apikey";
/// These do so only at its end: `GIT_CONFIG_KEY_0` and `SSH_AUTH_SOCK` are none.
const AT_END: &str = "key keys pass pat auth credential credentials headers";

pub fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = || name.split(|c: char| !c.is_ascii_alphanumeric());
    words().any(|word| among(ANYWHERE, word))
        || words().next_back().is_some_and(|word| among(AT_END, word))
        || url_password(value).is_some()
        || value.contains("password=")
}

pub fn url_password(url: &str) -> Option<&str> {
    url_login(url).map(|(_, password)| password)
}

/// The user and the password.
pub fn url_login(url: &str) -> Option<(&str, &str)> {
    let (login, _) = url
        .split_once("://")?
        .1
        .split('/')
        .next()?
        .rsplit_once('@')?;
    login
        .split_once(':')
        .filter(|(_, password)| !password.is_empty())
}

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Naming {
    /// No secret, however random: `GIT_COMMIT`, `TENANT_ID`.
    Public,
    Neutral,
    /// A secret or a setting: `CACHE_KEY`, `TOKEN_LIFETIME`.
    Related,
    Credential,
}

/// These also count at the end of a longer word, as in `PGPASSWORD`.
const CREDENTIALS: &str =
    "secret token password passwd passphrase apikey secretkey accesskey privatekey";
const SHORT_CREDENTIALS: &str =
    "pass pwd pw pat psk pin credential credentials secrets authorization";
const BEFORE_KEY: &str =
    "api secret access private encryption signing master license account app auth client service";
const RELATED: &str = "key keys auth headers salt cookie dsn webhook bearer jwt tokens passwords";
/// These tell one credential from another, and leave it one.
const QUALIFIERS: &str =
    "prod production live staging dev test old new previous value base base64 b64 hex hash";
const PUBLIC: &str = "id ids sha sha1 sha256 commit rev revision ref release build tag version hash digest checksum \
                      fingerprint bucket region host hostname domain arn image name user username email path file \
                      dir sock";

/// Stricter than [`is_credential`], since hiding too much does harm and withholding a variable does not.
pub fn naming(name: &str) -> Naming {
    let spaced = spaced(name);
    let all: Vec<&str> = spaced.split_whitespace().collect();
    let is_qualifier = |word: &str| among(QUALIFIERS, word) || word.parse::<u32>().is_ok();
    let unqualified = all.iter().rposition(|word| !is_qualifier(word));
    let is_credential = |word: &str| {
        among(SHORT_CREDENTIALS, word) || CREDENTIALS.split(' ').any(|end| word.ends_with(end))
    };
    let has = |list| all.iter().any(|word| among(list, word));
    let ends_in = |list| all.last().is_some_and(|word| among(list, word));
    match all[..unqualified.map_or(0, |last| last + 1)] {
        // The shell's working folder, and the fingerprint in Python's images.
        _ if among("PWD GPG_KEY", name) => Naming::Public,
        [.., "public" | "publishable", "key"] => Naming::Public,
        [.., last] if is_credential(last) => Naming::Credential,
        [.., before, "key"] if among(BEFORE_KEY, before) => Naming::Credential,
        [.., "secret", "id"] => Naming::Related,
        _ if ends_in(PUBLIC) => Naming::Public,
        _ if has(RELATED) || all.iter().any(|word| is_credential(word)) => Naming::Related,
        _ => Naming::Neutral,
    }
}

/// `apiKey` and `API_KEY` both give `api key`.
fn spaced(name: &str) -> String {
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
