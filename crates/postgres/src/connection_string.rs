//! Splits the text of `HOOKGATE_LEDGER`, a URL or a list of keywords, into libpq's keywords and their values.

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::host;

pub type Pairs = Vec<(String, String)>;

/// A malformed text gives no reason, since any part of it could be part of a password.
pub fn parse(text: &str) -> Option<Pairs> {
    match text.split_once("://") {
        Some(("postgres" | "postgresql", rest)) => parse_url(rest),
        _ => parse_keywords(text),
    }
}

/// Parses `user:password@host:port/database?key=value`. A URL library would take a password's `#` and a value's `+`
/// as a browser does, and libpq does not.
fn parse_url(text: &str) -> Option<Pairs> {
    let (login, rest) = text
        .split_once('@')
        .filter(|(login, _)| !(login.contains('/') && login.contains('?')))
        .unwrap_or(("", text));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut pairs = parse_location(location)?;
    pairs.push(("user".into(), percent_decoded(user)));
    pairs.push(("password".into(), percent_decoded(password)));
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=')?;
        pairs.push((percent_decoded(key), percent_decoded(value)));
    }
    Some(pairs)
}

/// Parses `host:port,[::1]:port/database`.
fn parse_location(text: &str) -> Option<Pairs> {
    // A password with a bare `@`, or after `&` with no `?`, would be taken for a name, and shown.
    if text.contains(['@', '&', '=']) || has_bad_escape(text) {
        return None;
    }
    // A slash within brackets belongs to a socket's folder.
    let parts = Regex::new(r"^((?:\[[^\]]*\]|[^/\[])*)(?:/+|$)([^#]*)").ok()?;
    let (_, [servers, database]) = parts.captures(text)?.extract();
    let server_parts = Regex::new(r"^(?:\[([^\]]+)\]|([^:]*))(?::|$)(.*)$").ok()?;
    let (mut names, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        let (_, [name, port]) = server_parts.captures(server)?.extract();
        names.push(percent_decoded(name));
        ports.push(percent_decoded(port));
    }
    let (names, ports) = (names.join(","), ports.join(","));
    host::parse_names(&names).ok()?;
    host::parse_ports(&ports).ok()?;
    Some(vec![
        ("host".into(), names),
        ("port".into(), ports),
        ("dbname".into(), percent_decoded(database)),
    ])
}

fn has_bad_escape(text: &str) -> bool {
    let is_byte = |digits: &str| digits != "00" && digits.chars().all(|c| c.is_ascii_hexdigit());
    let mut escapes = text.split('%').skip(1);
    escapes.any(|rest| !rest.get(..2).is_some_and(is_byte))
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Parses `host=db password='it\'s'`.
fn parse_keywords(mut text: &str) -> Option<Pairs> {
    let pair = Regex::new(r"^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))\s*").ok()?;
    let escape = Regex::new(r"\\(.)").ok()?;
    let mut pairs = Vec::new();
    while pairs.is_empty() || !text.is_empty() {
        let (whole, [key, value]) = pair.captures(text)?.extract();
        pairs.push((key.to_owned(), escape.replace_all(value, "$1").into_owned()));
        text = &text[whole.len()..];
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_url_gives_its_hosts_ports_and_database() {
        for (location, expected) in [
            ("", ["", "", ""]),
            (":6/a%20b", ["", "6", "a b"]),
            ("one,two:6/shop", ["one,two", ",6", "shop"]),
            ("[::1]:6,[fe80::1%25eth0]", ["::1,fe80::1%eth0", "6,", ""]),
            ("%2Fsql%2Fa%3Ab:6/shop", ["/sql/a:b", "6", "shop"]),
            ("[/run/sql]/shop", ["/run/sql", "", "shop"]),
        ] {
            let pairs = parse(&format!("postgres://{location}")).unwrap_or_default();
            let values = Vec::from_iter(pairs.iter().take(3).map(|(_, value)| value));
            assert_eq!(values, expected, "{location}");
        }
    }

    #[test]
    fn a_url_that_could_show_part_of_a_password_is_refused() {
        for rest in [
            "me:secret",
            "me:se@cret@db",
            "db&password=secret",
            "db/%zz",
            "[::1",
            "[::1]x",
        ] {
            assert_eq!(parse(&format!("postgres://{rest}")), None, "{rest}");
        }
    }
}
