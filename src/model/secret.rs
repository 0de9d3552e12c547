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
}

pub fn url_password(url: &str) -> Option<&str> {
    let (login, _) = url
        .split_once("://")?
        .1
        .split('/')
        .next()?
        .rsplit_once('@')?;
    Some(login.split_once(':')?.1).filter(|password| !password.is_empty())
}
