//! Looks up a password in libpq's password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::host::Host;
use super::settings::{Settings, user_file};

/// An error says why the file was passed over. A default file that is missing is no error.
pub fn password(
    settings: &Settings,
    host: &Host,
    database: &str,
    user: &str,
) -> Result<Option<String>> {
    let named = settings.get("passfile").map(PathBuf::from);
    let default = || user_file(".pgpass", "pgpass.conf").filter(|file| file.is_file());
    match named.or_else(default) {
        Some(file) => Ok(find(&read(&file)?, host, database, user)),
        None => Ok(None),
    }
}

fn read(file: &Path) -> Result<String> {
    let explain = |cause: io::Error| match cause.kind() {
        ErrorKind::NotFound => anyhow!("Password file {file:?} does not exist."),
        ErrorKind::PermissionDenied => anyhow!("Password file {file:?} is not accessible."),
        _ => anyhow!("The password file cannot be read: {cause}."),
    };
    let metadata = file.metadata().map_err(explain)?;
    ensure!(
        metadata.is_file(),
        "Password file {file:?} is not a plain file."
    );
    #[cfg(unix)]
    {
        let mode = std::os::unix::fs::MetadataExt::mode(&metadata);
        ensure!(
            mode & 0o070 == 0,
            "Password file {file:?} has group or world access ({mode:o}); permissions should be u=rw (0600) or less."
        );
    }
    // The file is not decoded, because libpq too takes a byte order mark for part of the first line.
    fs::read_to_string(file).map_err(explain)
}

/// The first line that matches wins, and `*` matches anything.
fn find(text: &str, host: &Host, database: &str, user: &str) -> Option<String> {
    let lines = text.lines().map(str::trim);
    let mut entries = lines
        .filter(|line| !line.starts_with('#'))
        .filter_map(fields);
    let [.., password] = entries.find(|[name, port, line_database, line_user, _]| {
        (name == "*" || names_host(name, host))
            && (port == "*" || port.parse() == Ok(host.port))
            && (line_database == "*" || line_database == database)
            && (line_user == "*" || line_user == user)
    })?;
    Some(password)
}

/// A line may name a socket by its folder, as well as by `localhost`.
fn names_host(name: &str, host: &Host) -> bool {
    name == host.name
        || (name == "localhost" && host.is_socket())
        || host.ip().is_some_and(|ip| name.parse() == Ok(ip))
}

/// Splits a line at its first four colons. A backslash makes the next character plain.
fn fields(line: &str) -> Option<[String; 5]> {
    let mut fields = vec![String::new()];
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' if fields.len() < 5 => fields.push(String::new()),
            '\\' => fields.last_mut()?.extend(chars.next()),
            _ => fields.last_mut()?.push(c),
        }
    }
    fields.try_into().ok()
}
