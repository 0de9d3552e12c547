//! A server's host and port, and the lists in which libpq names them.

use std::net::{IpAddr, Ipv6Addr};

use anyhow::{Result, anyhow, ensure};

const DEFAULT_PORT: u16 = 5432;
/// These hosts are tried if the settings name none.
pub const DEFAULT_HOSTS: [&str; 5] = [
    DEFAULT_SOCKET_FOLDER,
    "/run/postgresql",
    "/tmp",
    "/private/tmp",
    "localhost",
];
const DEFAULT_SOCKET_FOLDER: &str = "/var/run/postgresql";

pub struct Host {
    /// The name is a host name, an IP address or a socket's folder.
    pub name: String,
    pub port: u16,
    /// The setting `hostaddr` gives the address to connect to, so that the name is not looked up.
    pub hostaddr: Option<IpAddr>,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        is_socket(&self.name)
    }

    /// Reads the name as an IP address, without the interface that may follow a `%`.
    pub fn ip(&self) -> Option<IpAddr> {
        self.name.split('%').next()?.parse().ok()
    }

    pub fn is_local(&self) -> bool {
        match self.hostaddr.or(self.ip()) {
            Some(address) => address.is_loopback(),
            None => self.is_socket() || self.name == "localhost",
        }
    }
}

fn is_socket(name: &str) -> bool {
    name.starts_with(['/', '@'])
}

/// Splits the setting `host` at its commas. An empty entry stands for the default socket.
pub fn parse_names(list: &str) -> Result<Vec<String>> {
    let parse = |name: &str| {
        ensure!(is_valid_name(name), "Invalid hostname: \"{name}\"");
        Ok(match name {
            "" => DEFAULT_SOCKET_FOLDER.to_owned(),
            _ => name.to_owned(),
        })
    };
    list.split(',').map(parse).collect()
}

fn is_valid_name(name: &str) -> bool {
    let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    if name.contains(['[', ']']) {
        return false;
    }
    match name.split_once('%') {
        _ if is_socket(name) => true,
        Some((address, interface)) => is_ipv6(address) && !interface.is_empty(),
        None => is_ipv6(name) || !name.contains(':'),
    }
}

/// Splits the setting `port` at its commas. An empty entry stands for the default port.
pub fn parse_ports(list: &str) -> Result<Vec<u16>> {
    let parse = |port: &str| match port {
        "" => Ok(DEFAULT_PORT),
        _ => port
            .parse()
            .map_err(|_| anyhow!("Invalid port: \"{list}\"")),
    };
    list.split(',').map(parse).collect()
}
