//! `HOOKGATE_LEDGER` as a connection's settings. No message here may quote it, since it holds a password.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::ledger::relay::option;

pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub name: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let unusable = || {
            anyhow!(
                "HOOKGATE_LEDGER is not a usable URL. Write it like postgres://user:password@host/database."
            )
        };
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        let others: Vec<&str> = query
            .split('&')
            .filter(|pair| !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert="))
            .collect();
        // A password with a bare `@` or `/`, or after `&` with no `?`, would be taken for a name, and shown.
        let has_stray_option = start
            .rsplit('@')
            .next()
            .is_some_and(|names| names.contains(['&', '=']));
        let is_url = (url.starts_with("postgres://") || url.starts_with("postgresql://"))
            && start.matches('@').count() <= 1
            && !has_stray_option;
        let mut config: Config = format!("{start}?{}", others.join("&"))
            .parse()
            .ok()
            .filter(|_| is_url)
            .ok_or_else(unusable)?;
        let (host, is_local) = match config.get_hosts().first().ok_or_else(unusable)? {
            Host::Tcp(host) => (
                host.clone(),
                host == "localhost"
                    || host
                        .parse()
                        .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
            ),
            #[cfg(unix)]
            Host::Unix(folder) => (folder.display().to_string(), true),
        };
        let roots = option(url, "sslrootcert");
        // Across a network the server is verified unless the URL says otherwise.
        let (mode, verifies) = match option(url, "sslmode").as_deref().unwrap_or(if is_local {
            "prefer"
        } else {
            "verify-full"
        }) {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, roots.is_some()),
            "require" => (SslMode::Require, roots.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => bail!(
                "HOOKGATE_LEDGER has an unknown sslmode. Use verify-full, require, prefer or disable."
            ),
        };
        config.ssl_mode(mode).application_name("hookgate");
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and cross-compiles everywhere"
        )]
        let provider = Arc::new(ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let check = ServerCheck {
            trusted: verifies.then(|| trusted(roots.as_deref())).transpose()?,
            algorithms: provider.signature_verification_algorithms,
        };
        let tls = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(check));
        let name = format!(
            "{host}:{}/{}",
            config.get_ports().first().unwrap_or(&5432),
            config.get_dbname().unwrap_or("")
        );
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls.with_no_client_auth()),
            name,
        })
    }
}

fn trusted(file: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
    let read = |file: &str| {
        CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .ok()
    };
    match file.filter(|file| *file != "system") {
        Some(file) => read(file).context("sslrootcert cannot be read. Name a PEM file."),
        #[cfg(not(target_os = "macos"))]
        None => Ok(rustls_native_certs::load_native_certs().certs),
        // Only Apple's Security framework can read the keychain.
        #[cfg(target_os = "macos")]
        None => {
            let chosen = std::env::var("SSL_CERT_FILE").ok();
            let file = chosen.filter(|file| !file.is_empty());
            let file = file.as_deref().unwrap_or("/etc/ssl/cert.pem");
            read(file).with_context(|| {
                format!("{file} cannot be read. Name a PEM file in sslrootcert or SSL_CERT_FILE.")
            })
        }
    }
}

/// Checks a server as libpq does.
#[derive(Debug)]
struct ServerCheck {
    /// `None` under `prefer` and `require`, which encrypt, and take the server's word for who it is.
    trusted: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Checked<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for ServerCheck {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(server)?;
            // rustls would refuse a self-signed certificate, even one that is itself the trusted one.
            if !trusted.contains(server) {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(trusted.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots,
                    chain,
                    now,
                    self.algorithms.all,
                )?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, cert, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, cert, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
