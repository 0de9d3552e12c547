//! `HOOKGATE_LEDGER` as a connection's settings. No message here may quote it, since it holds a password.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub name: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let unusable =
            || anyhow!("HOOKGATE_LEDGER is not a usable URL. Write it like postgres://user:password@host/database.");
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        let option = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let others: Vec<&str> = query
            .split('&')
            .filter(|pair| !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert="))
            .collect();
        // A password with a bare `@` or `/` would be taken for a host's name, and shown.
        let is_url =
            (url.starts_with("postgres://") || url.starts_with("postgresql://")) && start.matches('@').count() <= 1;
        let mut config: Config =
            format!("{start}?{}", others.join("&")).parse().ok().filter(|_| is_url).ok_or_else(unusable)?;
        let (host, is_local) = match config.get_hosts().first().ok_or_else(unusable)? {
            Host::Tcp(host) => {
                (host.clone(), host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()))
            }
            #[cfg(unix)]
            Host::Unix(folder) => (folder.display().to_string(), true),
        };
        let roots = option("sslrootcert").map(|file| percent_decode_str(file).decode_utf8_lossy());
        // Across a network the server is verified unless the URL says otherwise.
        let (mode, verifies) = match option("sslmode").unwrap_or(if is_local { "prefer" } else { "verify-full" }) {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, roots.is_some()),
            "require" => (SslMode::Require, roots.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => bail!("HOOKGATE_LEDGER has an unknown sslmode. Use verify-full, require, prefer or disable."),
        };
        config.ssl_mode(mode).application_name("hookgate");
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and cross-compiles everywhere"
        )]
        let provider = Arc::new(ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let tls = match verifies {
            true => builder.with_root_certificates(trusted(roots.as_deref())?),
            false => builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyServer(provider.signature_verification_algorithms))),
        };
        let name =
            format!("{host}:{}/{}", config.get_ports().first().unwrap_or(&5432), config.get_dbname().unwrap_or(""));
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_no_client_auth()), name })
    }
}

fn trusted(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file.filter(|file| *file != "system") {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .ok()
            .context("sslrootcert cannot be read. Name a PEM file.")?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}

/// What libpq does under `prefer` and `require`: it encrypts, and takes the server's word for who it is.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

type Checked<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Checked<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, cert, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, cert, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
