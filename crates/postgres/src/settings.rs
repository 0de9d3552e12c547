//! A connection's settings, from where libpq takes them: `HOOKGATE_LEDGER`, then a service file, then the `PG`
//! variables. No message may quote a value from the first two, since it could be part of a password.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hookgate_core::text::{brief, decode};
use hookgate_host::variable;
use hookgate_ledger::relay::libpq_variables;

use super::connection_string::{self, Pairs};
use super::host;

const UNUSABLE: &str =
    "HOOKGATE_LEDGER is not a usable URL. Write it like postgres://user:password@host/database.";

/// `tokio_postgres::Config` parses these keywords by itself.
pub const CLIENT_KEYWORDS: &[&str] = &[
    "connect_timeout",
    "options",
    "application_name",
    "channel_binding",
    "sslnegotiation",
    "target_session_attrs",
    "load_balance_hosts",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
];
/// This crate reads these keywords.
const OWN_KEYWORDS: &[&str] = &[
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "service",
    "sslmode",
    "ssl_min_protocol_version",
];
/// This crate reads the files that these keywords name.
const FILE_KEYWORDS: &[&str] = &["passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl"];
/// These keywords are accepted and have no effect.
const IGNORED_KEYWORDS: &[&str] = &[
    "client_encoding",
    "fallback_application_name",
    "keylog_filename",
    "krbsrvname",
    "ssl_max_protocol_version",
    "sslcompression",
    "sslpassword",
    "sslsni",
];

/// Each variable supplies its keyword if nothing else has.
const VARIABLES: &[(&str, &str)] = &[
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGPASSFILE", "passfile"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
];

/// The modes are in order of strictness.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for SslMode {
    type Err = anyhow::Error;

    fn from_str(value: &str) -> Result<Self> {
        Ok(match value {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" | "verify_ca" => Self::VerifyCa,
            "verify-full" | "verify_full" => Self::VerifyFull,
            _ => return Err(invalid_value("sslmode", value)),
        })
    }
}

/// Maps libpq's keywords to their values. It has no `Debug`, because it may hold a password.
#[derive(Default, PartialEq)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    /// Relative paths are taken from `folder`.
    pub fn read(text: &str, folder: &Path) -> Result<Self> {
        let variables: HashMap<String, String> = libpq_variables().collect();
        let mut settings = Self::from_connection_string(text.trim())?;
        let service = settings.0.get("service").or(variables.get("PGSERVICE"));
        if let Some(name) = service {
            settings.fill_from_service(read_service(name, folder)?)?;
        }
        settings.fill_from_variables(&variables)?;
        settings.resolve_paths(folder);
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn ssl_mode(&self) -> Option<SslMode> {
        self.get("sslmode")?.parse().ok()
    }

    pub fn requires_tls_1_3(&self) -> bool {
        self.get("ssl_min_protocol_version")
            .is_some_and(|version| version.ends_with("1.3"))
    }

    fn from_connection_string(text: &str) -> Result<Self> {
        let mut settings = Self::default();
        for (key, value) in connection_string::parse(text).context(UNUSABLE)? {
            // What follows a bare `&` or `?` in a password looks like a setting, so its key must not be named.
            let may_be_password = text.contains("password=") || value.contains('@');
            if let Some((key, value)) = canonical(&key, &value) {
                ensure!(is_supported(key) || !may_be_password, UNUSABLE);
                settings.set(key, value, "HOOKGATE_LEDGER")?;
            }
        }
        Ok(settings)
    }

    fn fill_from_service(&mut self, pairs: Pairs) -> Result<()> {
        for (key, value) in pairs {
            if self.get(&key).is_none()
                && let Some((key, value)) = canonical(&key, &value)
            {
                self.set(key, value, "the service file")?;
            }
        }
        Ok(())
    }

    fn fill_from_variables(&mut self, variables: &HashMap<String, String>) -> Result<()> {
        for (name, key) in VARIABLES {
            if self.get(key).is_none()
                && let Some(value) = variables.get(*name)
                && let Some((key, value)) = canonical(key, value)
            {
                validate(key, value).map_err(|cause| {
                    anyhow!("a PG variable is unusable: {cause}. Correct or unset it.")
                })?;
                self.0.insert(key.into(), value.into());
            }
        }
        Ok(())
    }

    fn resolve_paths(&mut self, folder: &Path) {
        for key in FILE_KEYWORDS {
            if let Some(file) = self.0.get_mut(*key).filter(|file| *file != "system") {
                *file = folder.join(&file).to_string_lossy().into_owned();
            }
        }
    }

    /// An error names `source` and the key, but never the value.
    fn set(&mut self, key: &str, value: &str, source: &str) -> Result<()> {
        ensure!(
            is_supported(key),
            "{source} has the setting `{}`, which hookgate does not support. Remove it.",
            brief(key)
        );
        match validate(key, value) {
            Ok(()) => self.0.insert(key.into(), value.into()),
            Err(_) if key == "sslmode" => {
                bail!(
                    "{source} has an unknown sslmode. Use verify-full, require, prefer or disable."
                )
            }
            Err(_) => bail!("{source} has an unusable {key}. Write it as for psql."),
        };
        Ok(())
    }
}

/// Spells a setting as the client knows it. A setting that asks for nothing gives `None`.
fn canonical<'a>(key: &'a str, value: &'a str) -> Option<(&'a str, &'a str)> {
    match (key, value) {
        (_, "") | ("gssencmode", "disable" | "prefer") => None,
        ("ssl", "true") => Some(("sslmode", "require")),
        ("keepalives_count", _) => Some(("keepalives_retries", value)),
        ("target_session_attrs", "primary") => Some((key, "read-write")),
        _ => Some((key, value)),
    }
}

fn is_supported(key: &str) -> bool {
    let lists = [
        CLIENT_KEYWORDS,
        OWN_KEYWORDS,
        FILE_KEYWORDS,
        IGNORED_KEYWORDS,
    ];
    lists.iter().any(|list| list.contains(&key))
}

/// The error quotes the value, so it may be shown only for a variable.
fn validate(key: &str, value: &str) -> Result<()> {
    match key {
        "host" => host::parse_names(value).map(drop),
        "port" => host::parse_ports(value).map(drop),
        "sslmode" => value.parse::<SslMode>().map(drop),
        "connect_timeout" if value.parse::<i64>().is_err() => Err(invalid_value(key, value)),
        "ssl_min_protocol_version" | "ssl_max_protocol_version" if !is_tls_version(value) => {
            bail!("Invalid TLS version: \"{value}\"")
        }
        _ => Ok(()),
    }
}

fn is_tls_version(value: &str) -> bool {
    let value = value.to_lowercase();
    let number = value.strip_prefix("tlsv").or(value.strip_prefix("tls_"));
    matches!(number, Some("1" | "1.1" | "1.2" | "1.3"))
}

fn invalid_value(key: &str, value: &str) -> anyhow::Error {
    anyhow!("Invalid value for parameter \"{key}\": \"{value}\"")
}

/// Finds one of the user's files where libpq looks for it, under the name that it has on this system.
pub fn user_file(on_unix: &str, on_windows: &str) -> Option<PathBuf> {
    match cfg!(windows) {
        true => Some(variable("APPDATA")?.join("postgresql").join(on_windows)),
        false => Some(std::env::home_dir()?.join(on_unix)),
    }
}

fn read_service(name: &str, folder: &Path) -> Result<Pairs> {
    let own =
        variable("PGSERVICEFILE").or_else(|| user_file(".pg_service.conf", ".pg_service.conf"));
    let system = variable("PGSYSCONFDIR").map(|folder| folder.join("pg_service.conf"));
    let read_section = |file: PathBuf| section(&decode(&fs::read(folder.join(file)).ok()?), name);
    own.into_iter().chain(system).find_map(read_section).with_context(|| {
        format!(
            "there is no PostgreSQL service `{}`. Define it in ~/.pg_service.conf, or name its file in PGSERVICEFILE.",
            brief(name)
        )
    })
}

fn section(text: &str, name: &str) -> Option<Pairs> {
    let mut lines = text.lines().map(str::trim);
    lines.find(|line| *line == format!("[{name}]"))?;
    let pairs = lines
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim().into(), value.trim().into()));
    Some(pairs.collect())
}
