//! Which parts of a named value are secret.

use super::formats;
use super::random::{is_address, is_path, is_uuid, looks_random};
use crate::model::secret::{Naming, naming, url_login};
use crate::model::text::among;

const LEAST_BYTES: usize = 4;
pub const MAX_NAME_BYTES: usize = 64;

/// A value made only of these is a default or a setting.
const DEFAULTS: &str = "true false yes no on off none null nil undefined empty unset enabled disabled required \
    optional auto default localhost local dev development test testing staging prod production admin administrator \
    root user guest postgres postgresql mysql mariadb redis mongo mongodb rabbitmq minio minioadmin elastic \
    elasticsearch password pass secret token key api my the bearer basic string";
/// One of these makes a placeholder of a value that is not random.
const PLACEHOLDERS: &str = "changeme changeit changethis change replace replaceme your here example sample \
    placeholder dummy todo tbd fixme redacted insert";

#[derive(Clone)]
pub struct Value {
    /// For the marker.
    pub name: String,
    pub text: String,
    /// A short value or a word is a secret only after this.
    pub after: Option<String>,
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

/// The secrets in an environment variable.
pub fn of_variable(name: &str, value: &str) -> Vec<Value> {
    let naming = naming(name);
    let holds_login = url_login(value).is_some() || value.contains("assword=");
    if naming >= Naming::Related || holds_login {
        Collector::run(name, name, naming, value)
    } else {
        Vec::new()
    }
}

/// The secrets in one entry of a file under `show`. `is_plain` if no entry of that file has a name.
pub fn of_entry(file_name: &str, is_plain: bool, entry: &formats::Entry) -> Vec<Value> {
    let formats::Entry { name, value } = entry;
    match name.as_str() {
        "" if is_plain && !is_address(value) => {
            Collector::run(file_name, file_name, Naming::Credential, value)
        }
        // A marker shows its name, so a name that may itself be a secret is not used.
        _ if name.is_empty() || looks_random(name) => {
            Collector::run(file_name, name, Naming::Neutral, value)
        }
        _ => Collector::run(name, name, naming(name), value),
    }
}

struct Collector {
    label: String,
    found: Vec<Value>,
}

impl Collector {
    fn run(label: &str, name: &str, naming: Naming, value: &str) -> Vec<Value> {
        // .npmrc puts a registry's address before the name.
        let label = label
            .rsplit(':')
            .next()
            .unwrap_or(label)
            .bytes()
            .take(MAX_NAME_BYTES);
        let label: String = label
            .map(|byte| if is_name_byte(byte) { byte.into() } else { '_' })
            .collect();
        let label = if label.is_empty() {
            "secret".into()
        } else {
            label
        };
        let mut collector = Self {
            label,
            found: Vec::new(),
        };
        collector.value(name, naming, value.trim());
        collector.found
    }

    fn add(&mut self, text: &str, after: Option<&str>) {
        self.found.push(Value {
            name: self.label.clone(),
            text: text.to_owned(),
            after: after.map(str::to_owned),
        });
    }

    fn value(&mut self, name: &str, naming: Naming, value: &str) {
        if let Some(entries) = formats::json(value) {
            for entry in entries {
                self.value(&entry.name, self::naming(&entry.name), entry.value.trim());
            }
        } else if value.contains("-----BEGIN") {
            self.pem(&value.replace("\\n", "\n").replace("\\r", ""));
        } else {
            value
                .lines()
                .for_each(|line| self.line(name, naming, line.trim()));
        }
    }

    fn pem(&mut self, text: &str) {
        let blocks = text
            .split("-----BEGIN")
            .filter_map(|block| block.split_once("-----"));
        for (_, body) in
            blocks.filter(|(kind, _)| !kind.contains("CERTIFICATE") && !kind.contains("PUBLIC"))
        {
            let body = body.split("-----END").next().unwrap_or("");
            let lines = body.lines().filter(|line| !line.contains(':'));
            for line in lines
                .flat_map(str::split_whitespace)
                .filter(|line| line.len() >= 8)
            {
                self.add(line, None);
            }
        }
    }

    fn line(&mut self, name: &str, naming: Naming, line: &str) {
        if ["ssh-rsa ", "ssh-ed25519 ", "ecdsa-sha2-"]
            .iter()
            .any(|public_key| line.contains(public_key))
        {
            return;
        }
        let parts = line.split([' ', '\t', ',', ';', '&', '?', '"', '\'', '{', '}', '[', ']']);
        let is_list = line.contains("://") || line.to_ascii_lowercase().contains(";password=");
        if !is_list && self.whole(name, naming, line) && !line.contains([' ', ',']) {
            return;
        }
        // A password may hold any of the separators.
        line.split([' ', ',']).for_each(|url| self.login(url));
        for part in parts {
            match part
                .split_once('=')
                .filter(|(_, value)| !value.trim_matches('=').is_empty())
            {
                _ if part.contains("://") => self.url(naming, part),
                Some((name, value)) => _ = self.whole(name, self::naming(name), value),
                None if naming == Naming::Public => {}
                None => part
                    .split(':')
                    .for_each(|piece| _ = self.whole("", Naming::Neutral, piece)),
            }
        }
    }

    fn login(&mut self, url: &str) {
        if let Some((user, password)) = url_login(url).filter(|(user, password)| user != password) {
            let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
            for password in [password, &decoded] {
                self.whole(
                    if user.is_empty() { "/" } else { user },
                    Naming::Credential,
                    password,
                );
            }
        }
    }

    /// A webhook's or a DSN's key is its user, or a step of its path.
    fn url(&mut self, naming: Naming, url: &str) {
        let address = url.split_once("://").map_or(url, |(_, address)| address);
        let (user, address) = address.rsplit_once('@').unwrap_or(("", address));
        for part in user
            .split(':')
            .take(1)
            .chain(address.split(['/', ':']).skip(1))
        {
            let is_commit = part.len() == 40 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_id = part != user && (is_uuid(part) || is_commit);
            if naming != Naming::Public && part.len() >= 20 && !is_id {
                self.whole("", Naming::Neutral, part);
            }
        }
    }

    /// Whether the value is taken as a secret.
    fn whole(&mut self, name: &str, naming: Naming, value: &str) -> bool {
        if value.len() < LEAST_BYTES || naming == Naming::Public {
            return false;
        }
        let is_random = looks_random(value);
        if is_placeholder(value, is_random) {
            return false;
        }
        let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
        let is_mixed = has(u8::is_ascii_alphabetic)
            && has(|byte| !byte.is_ascii_alphabetic() && !b"-_. ".contains(byte));
        let is_distinctive = value.len() >= if is_mixed { 8 } else { 12 };
        let is_key = ["key", "auth"]
            .iter()
            .any(|end| name.to_ascii_lowercase().ends_with(end))
            && is_mixed
            && value.len()
                >= if value.contains(['-', '_', ':']) {
                    16
                } else {
                    10
                }
            && !value.contains([' ', '/']);
        match naming {
            _ if is_random => self.add(value, None),
            Naming::Related if is_key && !is_address(value) => self.add(value, None),
            Naming::Credential if is_path(value) => return false,
            Naming::Credential if is_distinctive && (is_mixed || !is_address(value)) => {
                self.add(value, None)
            }
            Naming::Credential => self.add(value, Some(name)),
            _ => return false,
        }
        true
    }
}

fn is_placeholder(value: &str, is_random: bool) -> bool {
    let lower = value.to_ascii_lowercase();
    let words = || {
        lower
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
    };
    let is_variable = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let is_reference = [("${", '}'), ("$(", ')'), ("{{", '}')]
        .iter()
        .any(|(open, close)| {
            value
                .split_once(open)
                .is_some_and(|(_, rest)| rest.contains(*close))
        })
        || (value.starts_with('<') && value.ends_with('>'))
        || value.strip_prefix('$').is_some_and(is_variable);
    let is_stand_in = |word: &str| among(PLACEHOLDERS, word) || word.contains("xxx");
    is_reference
        || value.contains("EXAMPLE")
        || value.starts_with("[hidden: ")
        || (!is_random && (words().all(|word| among(DEFAULTS, word)) || words().any(is_stand_in)))
}
