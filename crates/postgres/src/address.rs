//! The settings as the servers to try, each with its own password.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gel_dsn::postgres::{Host, HostType, Password, SslMode};
use hookgate_host::{Deadline, lookup, variable};
use tokio_postgres::config::{self, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{self, PASSED_ON, Settings};
use super::tls;

pub struct Address {
    /// In the order to try them.
    pub servers: Vec<Config>,
    pub tls: MakeRustlsConnect,
    /// Without the user's name and password.
    pub name: String,
    /// What was passed over, and may be why signing in fails.
    pub hints: Vec<String>,
}

impl Address {
    pub fn new(settings: &Settings, deadline: Deadline) -> Result<Self> {
        let hosts = hosts(settings)?;
        let user = (settings.user.as_deref().map(str::to_owned))
            .or_else(|| whoami::username().ok())
            .or_else(|| Some(variable("USER")?.to_str()?.to_owned()))
            .context("HOOKGATE_LEDGER names no user. Add one, or set PGUSER.")?;
        let database = settings.dbname.as_deref().unwrap_or(&user);
        let mode = mode(settings, &hosts);
        let mut shared = passed_on(settings)?;
        shared.user(&user).dbname(database);
        let (mut servers, mut hints) = (Vec::new(), Vec::new());
        for (host, address) in &hosts {
            let mut server = shared.clone();
            server.host(host.0.to_string()).port(host.1);
            server.ssl_mode(match mode {
                _ if is_socket(host) => config::SslMode::Disable,
                SslMode::Disable => config::SslMode::Disable,
                SslMode::Allow | SslMode::Prefer => config::SslMode::Prefer,
                _ => config::SslMode::Require,
            });
            match password(settings, host, database, &user) {
                Ok(Some(password)) => drop(server.password(password)),
                Ok(None) => {}
                Err(hint) => hints = vec![hint],
            }
            let addresses = match (address, &host.0) {
                (Some(address), _) => vec![*address],
                (None, HostType::Hostname(name)) => lookup::addresses(name, deadline),
                _ => Vec::new(),
            };
            let at = |address: &IpAddr| server.clone().hostaddr(*address).clone();
            match addresses.is_empty() {
                true => servers.push(server),
                false => servers.extend(addresses.iter().map(at)),
            }
        }
        let names: Vec<String> = hosts
            .iter()
            .map(|(host, _)| format!("{}:{}", host.0, host.1))
            .collect();
        Ok(Self {
            servers,
            tls: tls::connector(settings, mode, &mut hints)?,
            name: format!(
                "{}/{}",
                names.join(","),
                settings.dbname.as_deref().unwrap_or("")
            ),
            hints,
        })
    }
}

/// Each with its `hostaddr`.
fn hosts(settings: &Settings) -> Result<Vec<(Host, Option<IpAddr>)>> {
    let listed = settings.get_by_name("hostaddr").unwrap_or_default();
    let addresses: Vec<IpAddr> = (listed.split_terminator(',').map(str::parse))
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("HOOKGATE_LEDGER has an unusable hostaddr. Write it as for psql."))?;
    let mut settings = settings.clone();
    let as_host = |address: &IpAddr| Some(HostType::IP(*address, None));
    settings
        .host
        .get_or_insert_with(|| addresses.iter().map(as_host).collect());
    let hosts = (settings.hosts().ok())
        .filter(|hosts| addresses.is_empty() || addresses.len() == hosts.len())
        .context(
            "HOOKGATE_LEDGER has more or fewer ports or addresses than hosts. Give one for each.",
        )?;
    let with_address = |(index, host)| (host, addresses.get(index).copied());
    Ok(hosts.into_iter().enumerate().map(with_address).collect())
}

fn is_socket(host: &Host) -> bool {
    matches!(host.0, HostType::Path(_) | HostType::Abstract(_))
}

/// Unlike in libpq, a server across a network is verified unless the settings say otherwise.
fn mode(settings: &Settings, hosts: &[(Host, Option<IpAddr>)]) -> SslMode {
    let is_local = |(host, address): &(Host, Option<IpAddr>)| match (address, &host.0) {
        (Some(address), _) | (None, HostType::IP(address, _)) => address.is_loopback(),
        (None, HostType::Hostname(name)) => name == "localhost",
        _ => true,
    };
    match settings.sslmode {
        _ if hosts.iter().all(|(host, _)| is_socket(host)) => SslMode::Disable,
        Some(mode) => mode,
        None if hosts.iter().all(is_local) => SslMode::Prefer,
        None => SslMode::VerifyFull,
    }
}

fn passed_on(settings: &Settings) -> Result<Config> {
    let mut text = "application_name=hookgate".to_owned();
    for key in PASSED_ON.split_whitespace() {
        if let Some(value) = settings.get_by_name(key) {
            text += &format!(
                " {key}='{}'",
                value.replace('\\', r"\\").replace('\'', r"\'")
            );
        }
    }
    // The client's own words name the setting, and not its value.
    let mut config: Config = text.parse().map_err(|cause| {
        let cause = anyhow::Error::from(cause);
        anyhow!(
            "HOOKGATE_LEDGER has an {}. Write it as for psql.",
            cause.root_cause()
        )
    })?;
    if let Some(seconds @ 1..) = settings.connect_timeout {
        config.connect_timeout(Duration::from_secs(seconds.try_into()?));
    }
    Ok(config)
}

/// The error says why the password file was passed over.
fn password(
    settings: &Settings,
    host: &Host,
    database: &str,
    user: &str,
) -> Result<Option<String>, String> {
    let mut password = match (&settings.password, &settings.passfile) {
        (Some(password), _) => return Ok(Some(password.to_string())),
        (None, Some(file)) => Password::Passfile(file.to_path_buf()),
        (None, None) => Password::Unspecified,
    };
    // A line may name a socket by its folder, as well as by `localhost`.
    let names = [
        host.clone(),
        Host(HostType::Hostname(host.0.to_string()), host.1),
    ];
    match password.resolve(settings::home().as_deref(), &names, database, user) {
        Ok(None) => Ok(password.password().map(str::to_owned)),
        Ok(Some(warning)) => Err(format!("{warning}.")),
        Err(cause) => Err(format!("The password file cannot be read: {cause}.")),
    }
}
