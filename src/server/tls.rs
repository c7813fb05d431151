//! TLS on the client ports. New connections use the files as they are now; open ones are left alone.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::door::Door;
use super::settings::Settings;

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Protocol {
    Http,
    Grpc,
}

/// What to do with each accepted socket: a handshake, or nothing.
#[derive(Clone)]
pub struct Tls {
    /// One for each `Protocol`.
    configs: Option<Arc<ArcSwap<[Arc<ServerConfig>; 2]>>>,
    patience: Duration,
}

#[derive(Clone)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

#[derive(PartialEq)]
struct Contents {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    client_ca: Option<Vec<CertificateDer<'static>>>,
}

impl Tls {
    /// Reads the files that the settings name, and follows them until the server stops.
    pub fn start(settings: &Settings, door: &Door) -> Result<Self> {
        let patience = settings.slow_client_timeout;
        let Some((chain, key)) = settings.tls_cert.clone().zip(settings.tls_key.clone()) else {
            return Ok(Self { configs: None, patience });
        };
        let files = Files { chain, key, client_ca: settings.tls_client_ca.clone() };
        let contents = files.read()?;
        let configs = Arc::new(ArcSwap::from_pointee(contents.configs()?));
        let follow = files.follow(contents, configs.clone());
        door.tasks.spawn(door.stopping.clone().run_until_cancelled_owned(follow));
        Ok(Self { configs: Some(configs), patience })
    }

    /// Boxed, so that a plain connection pays for none of it.
    pub async fn accept(
        &self,
        socket: TcpStream,
        protocol: Protocol,
    ) -> io::Result<Either<TcpStream, Box<TlsStream<TcpStream>>>> {
        let Some(configs) = &self.configs else { return Ok(Either::Left(socket)) };
        let acceptor = TlsAcceptor::from(configs.load()[protocol as usize].clone());
        let peer = socket.peer_addr()?;
        match Box::pin(tokio::time::timeout(self.patience, acceptor.accept(socket))).await? {
            Ok(stream) => Ok(Either::Right(Box::new(stream))),
            Err(error) => {
                // Not for a probe that only connects and leaves.
                if error.kind() == io::ErrorKind::InvalidData {
                    tracing::warn!(%peer, %error, "a TLS handshake failed; is the client set up for TLS?");
                }
                Err(error)
            }
        }
    }
}

impl Files {
    fn read(&self) -> Result<Contents> {
        let pem = read_pem(&self.key)?;
        // The parser's own error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&pem).ok().with_context(|| {
            format!("{} holds no unencrypted private key in PEM form", self.key.display())
        })?;
        let client_ca = self.client_ca.as_deref().map(certificates).transpose()?;
        Ok(Contents { chain: certificates(&self.chain)?, key, client_ca })
    }

    /// Compares contents, which also works where the files are swapped by a link, as Kubernetes does.
    async fn follow(self, mut current: Contents, configs: Arc<ArcSwap<[Arc<ServerConfig>; 2]>>) {
        let mut reported = String::new();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let files = self.clone();
            let reload = async {
                let contents = spawn_blocking(move || files.read()).await??;
                if contents != current {
                    configs.store(Arc::new(contents.configs()?));
                    current = contents;
                    tracing::info!("loaded the new TLS files");
                }
                anyhow::Ok(())
            };
            let fault = reload.await.err().map(|error| format!("{error:#}")).unwrap_or_default();
            if !fault.is_empty() && fault != reported {
                tracing::warn!("keeping the earlier TLS certificate: {fault}");
            }
            reported = fault;
        }
    }
}

impl Contents {
    fn configs(&self) -> Result<[Arc<ServerConfig>; 2]> {
        let provider = crate::crypto::provider();
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(authorities) => {
                let mut roots = RootCertStore::empty();
                for authority in authorities {
                    roots
                        .add(authority.clone())
                        .context("tls_client_ca holds a bad certificate")?;
                }
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                builder.with_client_cert_verifier(verifier.build()?)
            }
        };
        let config = builder
            .with_single_cert(self.chain.clone(), self.key.clone_key())
            .context("tls_cert and tls_key are not a usable pair")?;
        Ok(["http/1.1", "h2"].map(|protocol| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        }))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(path)?).collect();
    let found = found.ok().with_context(|| format!("{} is not valid PEM", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no certificate in PEM form", path.display());
    Ok(found)
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
