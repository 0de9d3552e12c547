//! Turns the settings into the servers to try, each with its own password.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, ensure};
use hookgate_host::{Deadline, lookup, variable};
use tokio_postgres::config::{self, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::host::{self, DEFAULT_HOSTS, Host};
use super::settings::{CLIENT_KEYWORDS, Settings, SslMode};
use super::{passfile, tls};

pub struct Address {
    /// The servers are tried in this order.
    pub servers: Vec<Config>,
    pub tls: MakeRustlsConnect,
    /// Messages call the database by this name, which holds no user or password.
    pub name: String,
    /// Each hint names a file that was passed over, which may be why signing in fails.
    pub hints: Vec<String>,
}

impl Address {
    pub fn new(settings: &Settings, deadline: Deadline) -> Result<Self> {
        let hosts = hosts(settings)?;
        let user = user(settings)?;
        let database = settings.get("dbname").unwrap_or(&user);
        let mode = ssl_mode(settings, &hosts);
        let mut common = client_config(settings)?;
        common.user(&user).dbname(database);
        let (mut servers, mut hints) = (Vec::new(), Vec::new());
        for host in &hosts {
            let mut server = common.clone();
            server.host(&host.name).port(host.port);
            server.ssl_mode(match mode {
                _ if host.is_socket() => config::SslMode::Disable,
                SslMode::Disable => config::SslMode::Disable,
                SslMode::Prefer => config::SslMode::Prefer,
                _ => config::SslMode::Require,
            });
            let password = match settings.get("password") {
                Some(password) => Ok(Some(password.to_owned())),
                None => passfile::password(settings, host, database, &user),
            };
            match password {
                Ok(Some(password)) => drop(server.password(password)),
                Ok(None) => {}
                Err(hint) => hints = vec![hint.to_string()],
            }
            servers.extend(for_each_address(server, host, deadline));
        }
        let names = Vec::from_iter(
            hosts
                .iter()
                .map(|host| format!("{}:{}", host.name, host.port)),
        );
        Ok(Self {
            servers,
            tls: tls::connector(settings, mode, &mut hints)?,
            name: format!(
                "{}/{}",
                names.join(","),
                settings.get("dbname").unwrap_or("")
            ),
            hints,
        })
    }
}

/// Pairs each host with its port and its `hostaddr`. A single port serves all the hosts.
fn hosts(settings: &Settings) -> Result<Vec<Host>> {
    let addresses = settings.get("hostaddr").unwrap_or("").split_terminator(',');
    let addresses: Vec<IpAddr> = addresses
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("HOOKGATE_LEDGER has an unusable hostaddr. Write it as for psql."))?;
    let names = match settings.get("host") {
        Some(list) => host::parse_names(list)?,
        None if addresses.is_empty() => DEFAULT_HOSTS.map(String::from).into(),
        None => addresses.iter().map(IpAddr::to_string).collect(),
    };
    let ports = host::parse_ports(settings.get("port").unwrap_or(""))?;
    ensure!(
        (ports.len() == 1 || ports.len() == names.len())
            && (addresses.is_empty() || addresses.len() == names.len()),
        "HOOKGATE_LEDGER has more or fewer ports or addresses than hosts. Give one for each."
    );
    let hosts = names.into_iter().zip(ports.into_iter().cycle()).enumerate();
    let hosts = hosts.map(|(index, (name, port))| Host {
        name,
        port,
        hostaddr: addresses.get(index).copied(),
    });
    Ok(hosts.collect())
}

fn user(settings: &Settings) -> Result<String> {
    let named = settings.get("user").map(str::to_owned);
    named
        .or_else(|| whoami::username().ok())
        .or_else(|| Some(variable("USER")?.to_str()?.to_owned()))
        .context("HOOKGATE_LEDGER names no user. Add one, or set PGUSER.")
}

/// Unlike in libpq, a server across a network is verified unless the settings say otherwise.
fn ssl_mode(settings: &Settings, hosts: &[Host]) -> SslMode {
    match settings.ssl_mode() {
        _ if hosts.iter().all(Host::is_socket) => SslMode::Disable,
        Some(mode) => mode,
        None if hosts.iter().all(Host::is_local) => SslMode::Prefer,
        None => SslMode::VerifyFull,
    }
}

/// Hands the client the settings that it parses by itself.
fn client_config(settings: &Settings) -> Result<Config> {
    let mut text = "application_name=hookgate".to_owned();
    for key in CLIENT_KEYWORDS {
        if let Some(value) = settings.get(key) {
            let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
            text += &format!(" {key}='{escaped}'");
        }
    }
    // The client's error names the setting, and not its value.
    text.parse().map_err(|cause| {
        let cause = anyhow::Error::from(cause);
        anyhow!(
            "HOOKGATE_LEDGER has an {}. Write it as for psql.",
            cause.root_cause()
        )
    })
}

/// Repeats the server for each of its addresses. If none is known here, the client looks the name up.
fn for_each_address(server: Config, host: &Host, deadline: Deadline) -> Vec<Config> {
    let addresses = match host.hostaddr {
        Some(address) => vec![address],
        None if host.is_socket() || host.ip().is_some() => Vec::new(),
        None => lookup::addresses(&host.name, deadline),
    };
    if addresses.is_empty() {
        return vec![server];
    }
    let at = |address| server.clone().hostaddr(address).clone();
    addresses.into_iter().map(at).collect()
}
