//! What is hidden of one entry: its value where it stands as the file has it, and its secrets wherever they stand.

use serde::{Deserialize, Serialize};

use super::entries::{self, Entry, Form};
use super::naming::{Naming, is_name_byte};
use super::placeholders::is_placeholder;
use super::random::{is_address, is_path, is_uuid, looks_random};
use super::readings;
use super::shapes::url_login;

pub const MAX_NAME_BYTES: usize = 64;
/// The matcher finds nothing shorter.
pub const LEAST_BYTES: usize = 4;
/// A shorter password is hidden only after its name, since any text may hold it by chance.
const LEAST_BYTES_ALONE: usize = 6;
const LEAST_DIGITS_ALONE: usize = 8;

/// In the files of other programs, these names say what kind of thing an entry is.
#[rustfmt::skip]
const SCHEMA_NAMES: &[&str] = &[
    "kind", "type", "registry", "server", "cluster", "context", "current-context", "namespace", "output", "command",
    "args", "git_protocol", "repository", "index-servers", "credsStore",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Secrecy {
    /// The value is hidden only because a secret file has it, and Claude may write it.
    Setting,
    /// A secret that could also be an ordinary word. It is no secret if the project's committed files have it too.
    Likely,
    Certain,
}

/// Where a text is hidden.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Place {
    Anywhere,
    /// The text is hidden unless it is part of a longer word or number.
    Word,
    After(String),
    /// The text is hidden at a line's end, except for this many bytes at its start.
    Line(usize),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub struct Value {
    /// The name that the marker shows.
    pub name: String,
    /// The text is never stored.
    #[serde(skip)]
    pub text: String,
    pub place: Place,
    pub secrecy: Secrecy,
}

/// Collects the values of one entry.
pub struct Values {
    label: String,
    /// Where settings are expected, a random value under a neutral name may be an id.
    is_among_settings: bool,
    found: Vec<Value>,
}

impl Values {
    pub fn new(label: &str, is_among_settings: bool) -> Self {
        // .npmrc puts a registry's address before the name.
        let label = label.rsplit(':').next().unwrap_or(label);
        let bytes = label.trim_start_matches('-').bytes().take(MAX_NAME_BYTES);
        let label: String = bytes
            .map(|byte| if is_name_byte(byte) { byte.into() } else { '_' })
            .collect();
        Self {
            label: if label.is_empty() {
                "secret".into()
            } else {
                label
            },
            is_among_settings,
            found: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Vec<Value> {
        self.found.sort();
        self.found.dedup();
        self.found
    }

    fn add(&mut self, text: &str, place: Place, secrecy: Secrecy) {
        self.found
            .extend((text.len() >= LEAST_BYTES).then(|| Value {
                name: self.label.clone(),
                text: text.to_owned(),
                place,
                secrecy,
            }));
    }

    /// One reading of an entry in a file under `show`, whatever it looks like.
    pub fn add_as_written(&mut self, entry: &Entry, text: &str, is_dotenv: bool) {
        let Entry { form, name, .. } = entry;
        let naming = Naming::of(name);
        let is_schema = naming == Naming::Identifier || SCHEMA_NAMES.contains(&name.as_str());
        if (is_schema && !is_dotenv) || text.contains("-----BEGIN") {
            return;
        }
        for (number, line) in text.lines().map(str::trim).enumerate() {
            let starts = [line].into_iter().chain(readings::cuts(line));
            match form {
                _ if !line.contains(char::is_alphanumeric) && naming < Naming::Credential => {}
                Form::Comment => {
                    let signs = line.len() - line.trim_start_matches(['#', ';', ' ']).len();
                    self.add(line, Place::Line(signs), Secrecy::Setting);
                }
                Form::Named if number == 0 => starts
                    .filter(|start| !is_harmless(start, naming))
                    .for_each(|start| self.add_after(name, start, Secrecy::Setting)),
                _ => self.add(line, Place::Line(0), Secrecy::Setting),
            }
        }
    }

    fn add_after(&mut self, name: &str, text: &str, secrecy: Secrecy) {
        if text.len() >= LEAST_BYTES {
            return self.add(text, Place::After(name.to_owned()), secrecy);
        }
        // The value is too short to be found by itself.
        for (sign, end) in [("=", ""), (": ", ""), ("=\"", "\""), ("='", "'")] {
            let place = Place::Line(name.len() + sign.trim_end_matches(end).len());
            self.add(&format!("{name}{sign}{text}{end}"), place, secrecy);
        }
    }

    /// The parts of a value that its name or its looks mark as secret.
    pub fn add_secrets(&mut self, name: &str, naming: Naming, value: &str) {
        let value = value.trim();
        if let Some(entries) = entries::json(value) {
            for Entry { name, value, .. } in entries {
                self.add_secrets(&name, Naming::of(&name), &value);
            }
        } else if value.contains("-----BEGIN") {
            self.pem(&value.replace("\\n", "\n").replace("\\r", ""));
        } else {
            for line in value.lines() {
                self.line(name, naming, line.trim());
            }
        }
    }

    fn pem(&mut self, text: &str) {
        let blocks = text.split("-----BEGIN").skip(1);
        let blocks = blocks.filter_map(|block| block.split_once("-----"));
        let is_private = |kind: &str| !kind.contains("CERTIFICATE") && !kind.contains("PUBLIC");
        for (_, body) in blocks.filter(|(kind, _)| is_private(kind)) {
            let body = body.split("-----END").next().unwrap_or("");
            let lines = body.lines().filter(|line| !line.contains(':'));
            let lines = lines.flat_map(str::split_whitespace);
            for line in lines.filter(|line| line.len() >= 8) {
                self.add(line, Place::Anywhere, Secrecy::Certain);
            }
        }
    }

    fn line(&mut self, name: &str, naming: Naming, line: &str) {
        let public_keys = ["ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-"];
        if public_keys.iter().any(|start| line.contains(start)) {
            return;
        }
        let is_list = line.contains("://") || line.to_ascii_lowercase().contains(";password=");
        if !is_list && self.whole(name, naming, line) && !line.contains([' ', ',', ':']) {
            return;
        }
        // A password may hold any of the separators below.
        for (at, _) in line.match_indices("://") {
            if let Some((user, password)) = url_login(&line.as_bytes()[at + 3..], b"\n") {
                let url = &line[at + 3..];
                let longest = url[password.start..].split([' ', ',']).next();
                let longest = longest.and_then(|rest| Some(rest.rsplit_once('@')?.0));
                for password in longest.into_iter().chain([&url[password]]) {
                    self.login(&url[user.clone()], password);
                }
            }
        }
        let words = line
            .split(' ')
            .filter(|word| word.len() < line.len() && !word.contains(['=', ':']));
        for word in words.filter(|_| naming > Naming::Identifier) {
            self.whole(
                "",
                Naming::Neutral,
                word.trim_matches(['.', ',', '"', '\'', '(', ')']),
            );
        }
        for part in line.split([' ', '\t', ',', ';', '&', '?', '"', '\'', '{', '}', '[', ']']) {
            let setting = part.split_once('=');
            match setting.filter(|(_, value)| !value.trim_matches('=').is_empty()) {
                _ if naming == Naming::Identifier && setting.is_none() => {}
                _ if part.contains("://") => self.url(part),
                Some((name, value)) => _ = self.whole(name, Naming::of(name), value),
                None => self.word(naming, part),
            }
        }
    }

    /// A word of a longer value, which may be `user:password`.
    fn word(&mut self, naming: Naming, word: &str) {
        if let Some((user, password)) = word.split_once(':')
            && user.len() > 1
            && (user.bytes()).all(|byte| is_name_byte(byte) || byte == b'@')
            && (naming >= Naming::Related || is_mixed(password))
            && !is_path(word)
            && !password.contains(':')
        {
            self.login(
                user,
                password
                    .rsplit_once('@')
                    .map_or(password, |(start, _)| start),
            );
            self.login(user, password);
        }
        for piece in word.split(':') {
            self.whole("", Naming::Neutral, piece);
        }
    }

    fn login(&mut self, user: &str, password: &str) {
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
        for password in [password, &decoded]
            .into_iter()
            .filter(|text| *text != user)
        {
            let name = if user.is_empty() { "/" } else { user };
            self.whole(name, Naming::Credential, password);
        }
    }

    /// A webhook's or a DSN's key is its user, or a step of its path.
    fn url(&mut self, url: &str) {
        let address = url.split_once("://").map_or(url, |(_, address)| address);
        let (login, address) = address.rsplit_once('@').unwrap_or(("", address));
        let steps = address.split(['/', ':']).skip(1);
        for part in login.split(':').take(1).chain(steps) {
            let is_commit = part.len() == 40 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_id = part != login && (is_uuid(part) || is_commit);
            if part.len() >= 20 && !is_id {
                self.whole("", Naming::Neutral, part);
            }
        }
    }

    /// Whether the value is taken as a secret.
    fn whole(&mut self, name: &str, naming: Naming, value: &str) -> bool {
        let is_random = looks_random(value);
        let is_id = self.is_among_settings && naming == Naming::Neutral;
        let secrecy = match naming {
            Naming::Identifier => return false,
            _ if is_placeholder(name, value) || (is_id && is_uuid(value)) => return false,
            _ if is_random && !is_id => Secrecy::Certain,
            _ if is_random => Secrecy::Likely,
            Naming::Credential if !is_path(value) => Secrecy::Likely,
            Naming::Related if is_mixed(value) && !is_address(value) => Secrecy::Likely,
            _ if looks_like_password(value) => Secrecy::Likely,
            _ => return false,
        };
        for text in [value].into_iter().chain(readings::cuts(value)) {
            let all = |class: fn(&u8) -> bool| text.as_bytes().iter().all(class);
            let secrecy = if text == value {
                secrecy
            } else {
                Secrecy::Likely
            };
            let least = if all(u8::is_ascii_digit) {
                LEAST_DIGITS_ALONE
            } else {
                LEAST_BYTES_ALONE
            };
            if text.len() < least || (text != value && is_placeholder(name, text)) {
                if !name.is_empty() && text.len() >= LEAST_BYTES {
                    self.add_after(name, text, secrecy);
                }
            } else if !is_random && (all(u8::is_ascii_digit) || all(u8::is_ascii_alphabetic)) {
                self.add(text, Place::Word, secrecy);
            } else {
                self.add(text, Place::Anywhere, secrecy);
            }
        }
        true
    }
}

/// A boolean, or a short number under a name that is no credential's.
fn is_harmless(value: &str, naming: Naming) -> bool {
    let booleans = [
        "", "true", "false", "yes", "no", "on", "off", "0", "1", "null",
    ];
    let is_short_number = value.len() <= 6 && value.parse::<f32>().is_ok_and(f32::is_finite);
    booleans.iter().any(|word| value.eq_ignore_ascii_case(word))
        || (is_short_number && naming < Naming::Credential)
}

/// One word that starts like a name, and has digits or symbols too.
fn is_mixed(value: &str) -> bool {
    value.len() >= 8
        && value.bytes().filter(u8::is_ascii_alphabetic).count() >= 3
        && value.contains(|c: char| !c.is_alphabetic() && !"-_.".contains(c))
        && !value.contains([' ', '/', ',', ':'])
        && !value.split('-').next().is_some_and(is_version)
}

fn is_version(text: &str) -> bool {
    let numbers = text.trim_start_matches('v');
    numbers
        .split('.')
        .all(|number| number.len() < 5 && number.parse::<u16>().is_ok())
}

/// People mix letters, digits and symbols in nothing else.
fn looks_like_password(value: &str) -> bool {
    let has = |class: fn(char) -> bool| value.contains(class);
    let has_symbol = has(|c| "!#$%^&*@?~+".contains(c));
    let has_both_cases = has(char::is_uppercase) && has(char::is_lowercase);
    let runs = value
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    is_mixed(value)
        && has(|c| c.is_ascii_digit())
        && (has_symbol || (has_both_cases && runs.count() > 4 && !value.contains(['-', '_', '.'])))
        && !is_address(value)
}
