//! A certificate for 127.0.0.1 that lasts as long as this process, and clients that trust it alone.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

pub const CERTIFICATE_FILE: &str = "cert.pem";
pub const KEY_FILE: &str = "key.pem";

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("the name is an address")
});

static CONNECTOR: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add(IDENTITY.cert.der().clone()).expect("our own certificate parses");
    #[expect(deprecated, reason = "the other provider takes far more to build")]
    let provider = ring::default_provider();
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
