//! A certificate for 127.0.0.1 that lasts as long as this process, and clients that trust it alone.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rcgen::{CertificateParams, CertifiedKey, KeyPair, PKCS_ECDSA_P256_SHA256};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

pub const CERTIFICATE_FILE: &str = "cert.pem";
pub const KEY_FILE: &str = "key.pem";

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    let signing_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).expect("ring makes such keys");
    let subject = CertificateParams::new(["127.0.0.1".to_owned()]).expect("the name is an address");
    CertifiedKey { cert: subject.self_signed(&signing_key).expect("the key can sign"), signing_key }
});

static CONNECTOR: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add(IDENTITY.cert.der().clone()).expect("our own certificate parses");
    #[expect(deprecated, reason = "the other provider takes far more to build")]
    let mut provider = ring::default_provider();
    // What the JDK offers first. The library would offer P-384, which costs several times as much.
    provider.kx_groups = vec![ring::kx_group::X25519];
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring serves them")
        .with_root_certificates(roots)
        .with_no_client_auth();
    // Each connection stands for a client of its own, which has no session to resume.
    config.resumption = Resumption::disabled();
    Arc::new(config).into()
});

pub fn write_identity(folder: &Path) -> Result<()> {
    fs::write(folder.join(CERTIFICATE_FILE), IDENTITY.cert.pem())?;
    Ok(fs::write(folder.join(KEY_FILE), IDENTITY.signing_key.serialize_pem())?)
}

pub(super) async fn connect(server: IpAddr, socket: TcpStream) -> Result<TlsStream<TcpStream>> {
    Ok(CONNECTOR.connect(server.into(), socket).await?)
}
