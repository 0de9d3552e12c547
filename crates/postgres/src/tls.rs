//! TLS as libpq sets it up: whom to trust, and which certificate to show.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use hookgate_core::text::decode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Settings, SslMode, user_file};

/// A client certificate that cannot be used is added to `hints`, since the server may not ask for one.
pub fn connector(
    settings: &Settings,
    mode: SslMode,
    hints: &mut Vec<String>,
) -> Result<MakeRustlsConnect> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is small and cross-compiles everywhere"
    )]
    let provider = Arc::new(ring::default_provider());
    let files = Files::find(settings, mode);
    let is_verified = mode > SslMode::Require || files.rootcert.is_some();
    let check = ServerCheck {
        trust: is_verified
            .then(|| Trust::new(&files, settings.ssl_mode(), &provider))
            .transpose()?,
        algorithms: provider.signature_verification_algorithms,
    };
    let versions = match settings.requires_tls_1_3() {
        true => &[&rustls::version::TLS13],
        false => rustls::DEFAULT_VERSIONS,
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(check));
    let own = own_certificate(&files, &provider).unwrap_or_else(|cause| {
        hints.push(cause.to_string());
        None
    });
    let mut config = match own {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Default)]
struct Files {
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    rootcert: Option<PathBuf>,
    crl: Option<PathBuf>,
}

impl Files {
    /// A file that the settings do not name is looked for in `~/.postgresql`.
    fn find(settings: &Settings, mode: SslMode) -> Self {
        if mode == SslMode::Disable {
            return Self::default();
        }
        let named = |key: &str| settings.get(key).map(PathBuf::from);
        let default = |name: &str| {
            user_file(&format!(".postgresql/{name}"), name).filter(|file| file.exists())
        };
        // Under `prefer`, only a file that is named makes the client verify the server.
        let default_if_required = |name| default(name).filter(|_| mode >= SslMode::Require);
        Self {
            cert: named("sslcert").or_else(|| default("postgresql.crt")),
            key: named("sslkey").or_else(|| default("postgresql.key")),
            rootcert: named("sslrootcert").or_else(|| default_if_required("root.crt")),
            crl: named("sslcrl").or_else(|| default_if_required("root.crl")),
        }
    }
}

fn read_pem<T: PemObject>(setting: &str, file: &Path) -> Result<Vec<T>> {
    let read = || {
        let bytes = std::fs::read(file).ok()?;
        T::pem_slice_iter(decode(&bytes).as_bytes())
            .collect::<Result<Vec<T>, _>>()
            .ok()
    };
    read().filter(|all| !all.is_empty()).with_context(|| {
        format!(
            "{setting} {} cannot be read. Name a PEM file that is not encrypted.",
            file.display()
        )
    })
}

fn own_certificate(files: &Files, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let Some(certificate) = &files.cert else {
        return Ok(None);
    };
    let chain = read_pem("sslcert", certificate)?;
    let file = files
        .key
        .as_ref()
        .context("sslcert has no key. Name one in sslkey.")?;
    let key: PrivateKeyDer = read_pem("sslkey", file)?.remove(0);
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        anyhow!(
            "sslkey {} is of an unsupported kind. Use RSA, P-256, P-384 or Ed25519.",
            file.display()
        )
    })?;
    // rustls's own check that the two match would refuse the version 1 certificates that `openssl x509 -req` has long made.
    Ok(Some(CertifiedKey::new(chain, key)))
}

#[cfg(not(target_os = "macos"))]
fn system_roots() -> Result<Vec<CertificateDer<'static>>> {
    Ok(rustls_native_certs::load_native_certs().certs)
}

/// Only Apple's Security framework can read the keychain.
#[cfg(target_os = "macos")]
fn system_roots() -> Result<Vec<CertificateDer<'static>>> {
    let file = hookgate_host::variable("SSL_CERT_FILE").unwrap_or("/etc/ssl/cert.pem".into());
    read_pem("SSL_CERT_FILE", &file)
}

#[derive(Debug)]
struct Trust {
    roots: Vec<CertificateDer<'static>>,
    verifier: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl Trust {
    fn new(files: &Files, mode: Option<SslMode>, provider: &Arc<CryptoProvider>) -> Result<Self> {
        let file = files
            .rootcert
            .as_deref()
            .filter(|file| file.as_os_str() != "system");
        let roots = file.map_or_else(system_roots, |file| read_pem("sslrootcert", file))?;
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let revoked = files.crl.as_deref().map(|file| read_pem("sslcrl", file));
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
            .with_crls(revoked.transpose()?.unwrap_or_default())
            .allow_unknown_revocation_status()
            .build()
            .map_err(|cause| {
                anyhow!("no server can be verified: {cause}. Check sslrootcert and sslcrl.")
            })?;
        Ok(Self {
            roots,
            verifier,
            // Anyone can get a certificate from one of the system's roots.
            checks_name: file.is_none() || matches!(mode, None | Some(SslMode::VerifyFull)),
        })
    }
}

/// Checks a server as libpq does.
#[derive(Debug)]
struct ServerCheck {
    /// With no trust, the connection is encrypted and the server's word is taken for who it is.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Checked<T> = Result<T, Error>;

impl ServerCertVerifier for ServerCheck {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        let Some(trust) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        // rustls would refuse a self-signed certificate, even one that is itself the trusted one.
        let checked = match trust.roots.contains(server) {
            true => verify_server_name(&ParsedCertificate::try_from(server)?, name),
            false => trust
                .verifier
                .verify_server_cert(server, chain, name, ocsp, now)
                .map(drop),
        };
        match checked {
            // The name is checked last, so all else has held.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !trust.checks_name => Ok(ServerCertVerified::assertion()),
            checked => checked.map(|()| ServerCertVerified::assertion()),
        }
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
