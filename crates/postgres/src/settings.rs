//! A connection's settings, from where libpq takes them: `HOOKGATE_LEDGER`, then a service file, then the `PG`
//! variables. No message here may quote a value, since it could be part of a password.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gel_dsn::postgres::{RawConnectionParameters, parse_postgres_dsn};
use hookgate_core::text::{among, brief, without_bom};
use hookgate_host::variable;
use hookgate_ledger::relay::libpq_variables;
use percent_encoding::percent_decode_str;
use regex::Regex;

pub type Settings = RawConnectionParameters<'static>;

const UNUSABLE: &str =
    "HOOKGATE_LEDGER is not a usable URL. Write it like postgres://user:password@host/database.";

/// The variables that `apply_env` does not know.
const VARIABLES: [(&str, &str); 6] = [
    ("PGHOSTADDR", "hostaddr"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
];

/// Settings that the client reads by itself.
pub const PASSED_ON: &str = "options application_name channel_binding sslnegotiation target_session_attrs \
    load_balance_hosts tcp_user_timeout keepalives keepalives_idle keepalives_interval keepalives_retries";
/// Those that are read here, or change nothing for a ledger.
const OTHERS: &str =
    "hostaddr service client_encoding fallback_application_name sslcompression sslsni krbsrvname";

/// Relative files are taken from `folder`.
pub fn read(text: &str, folder: &Path) -> Result<Settings> {
    let text = text.trim();
    let (mut settings, pairs) = match text.split_once("://") {
        Some(("postgres" | "postgresql", rest)) => url(rest),
        _ => keywords(text).map(|pairs| (Settings::default(), pairs)),
    }
    .context(UNUSABLE)?;
    for (key, value) in pairs {
        // What follows a bare `&` or `?` in a password looks like a setting.
        let is_safe_to_name = !text.contains("password=") && !value.contains('@');
        set(
            &mut settings,
            &key,
            &value,
            "HOOKGATE_LEDGER",
            is_safe_to_name,
        )?;
    }
    let variables: HashMap<String, String> = libpq_variables().collect();
    let service = settings.get_by_name("service").map(Cow::into_owned);
    if let Some(name) = service.as_ref().or(variables.get("PGSERVICE")) {
        for (key, value) in service_settings(name, folder)? {
            if settings.get_by_name(&key).is_none() {
                set(&mut settings, &key, &value, "the service file", true)?;
            }
        }
    }
    settings
        .apply_env(&variables)
        .map_err(|cause| anyhow!("a PG variable is unusable: {cause}. Correct or unset it."))?;
    for (name, key) in VARIABLES {
        if let (Some(value), None) = (variables.get(name), settings.get_by_name(key)) {
            set(&mut settings, key, value, name, true)?;
        }
    }
    let files = [
        &mut settings.passfile,
        &mut settings.sslcert,
        &mut settings.sslkey,
        &mut settings.sslrootcert,
        &mut settings.sslcrl,
    ];
    for file in files.into_iter().flatten() {
        if file.as_os_str() != "system" {
            *file = folder.join(&file).into();
        }
    }
    Ok(settings)
}

fn set(settings: &mut Settings, key: &str, value: &str, source: &str, names: bool) -> Result<()> {
    let (key, value) = match (key, value) {
        (_, "") | ("gssencmode", "disable" | "prefer") => return Ok(()),
        ("ssl", "true") => ("sslmode", "require"),
        ("keepalives_count", _) => ("keepalives_retries", value),
        ("target_session_attrs", "primary") => (key, "read-write"),
        _ => (key, value),
    };
    let is_known =
        Settings::field_names().contains(&key) || among(PASSED_ON, key) || among(OTHERS, key);
    ensure!(is_known || names, UNUSABLE);
    ensure!(
        is_known,
        "{source} has the setting `{}`, which hookgate does not support. Remove it.",
        brief(key)
    );
    match settings.set_by_name(key, value.to_owned().into()) {
        Ok(()) => Ok(()),
        Err(_) if key == "sslmode" => {
            bail!("{source} has an unknown sslmode. Use verify-full, require, prefer or disable.")
        }
        Err(_) => bail!("{source} has an unusable {key}. Write it as for psql."),
    }
}

type Pairs = Vec<(String, String)>;

/// The library is given only the hosts and the database. In the other parts it would take `#` and `+` as a browser does.
fn url(rest: &str) -> Option<(Settings, Pairs)> {
    let (login, rest) = rest
        .split_once('@')
        .filter(|(login, _)| !(login.contains('/') && login.contains('?')))
        .unwrap_or(("", rest));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // A password with a bare `@`, or after `&` with no `?`, would be taken for a name, and shown.
    if place.contains(['@', '&', '=']) {
        return None;
    }
    // Without brackets, it reads a port as part of a socket's folder.
    let place = Regex::new("(?i)(^|,)(%2f[^:,/]*)")
        .ok()?
        .replace_all(place, "$1[$2]");
    let settings = parse_postgres_dsn(&format!("postgres://{place}"))
        .ok()?
        .to_static();
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = [Some(("user", user)), Some(("password", password))]
        .into_iter()
        .chain(options.map(|pair| pair.split_once('=')))
        .map(|pair| pair.map(|(key, value)| (decode(key), decode(value))));
    Some((settings, pairs.collect::<Option<_>>()?))
}

/// `host=db password='it\'s'`
fn keywords(mut text: &str) -> Option<Pairs> {
    let pair = Regex::new(r"^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))\s*").ok()?;
    let (escape, mut pairs) = (Regex::new(r"\\(.)").ok()?, Vec::new());
    while pairs.is_empty() || !text.is_empty() {
        let found = pair.captures(text)?;
        let (whole, [key, value]) = found.extract();
        pairs.push((key.to_owned(), escape.replace_all(value, "$1").into_owned()));
        text = &text[whole.len()..];
    }
    Some(pairs)
}

/// Where libpq looks for the user's files.
pub fn home() -> Option<PathBuf> {
    match cfg!(windows) {
        true => variable("APPDATA").map(|folder| folder.join("postgresql")),
        false => std::env::home_dir(),
    }
}

fn service_settings(name: &str, folder: &Path) -> Result<Pairs> {
    let own = variable("PGSERVICEFILE").or_else(|| Some(home()?.join(".pg_service.conf")));
    let system = variable("PGSYSCONFDIR").map(|folder| folder.join("pg_service.conf"));
    let section = |file: PathBuf| {
        let text = fs::read_to_string(folder.join(file)).ok()?;
        let mut lines = without_bom(&text).lines().map(str::trim);
        lines.find(|line| *line == format!("[{name}]"))?;
        let pairs = lines
            .take_while(|line| !line.starts_with('['))
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once('='));
        Some(
            pairs
                .map(|(key, value)| (key.trim().into(), value.trim().into()))
                .collect(),
        )
    };
    own.into_iter().chain(system).find_map(section).with_context(|| {
        format!(
            "there is no PostgreSQL service `{}`. Define it in ~/.pg_service.conf, or name its file in PGSERVICEFILE.",
            brief(name)
        )
    })
}
