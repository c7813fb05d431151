//! Every node derives the same key pair from the shared secret, and trusts that key alone. TLS
//! carries it as a raw public key (RFC 7250), so there is no certificate to issue or to expire.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};
use ring::pbkdf2;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::ring::sign::any_eddsa_type;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410).
const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const SALT: &[u8] = b"nacre peer key";
/// Whoever connects sees the public key, so each guess at the secret should cost something.
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

pub struct Keys {
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
}

impl Keys {
    pub fn derive(secret: &str) -> Result<Self> {
        let mut seed = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, SALT, secret.as_bytes(), &mut seed);
        let private = any_eddsa_type(&[PKCS8_HEAD, &seed].concat().into())?;
        let public = private.public_key().context("the peer key has no public part")?.into_owned();
        let key = Arc::new(CertifiedKey::new(vec![public.to_vec().into()], private));
        let provider = crate::crypto::provider();
        let pin = Arc::new(Pin { public, algorithms: provider.signature_verification_algorithms });

        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(pin.clone())
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key.clone())));
        server.send_tls13_tickets = 0;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(pin)
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(key)));
        client.resumption = Resumption::disabled();
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }
}

#[derive(Debug)]
struct Pin {
    public: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pin {
    fn check(&self, shown: &CertificateDer<'_>) -> Result<(), Error> {
        if **shown == *self.public { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The part that rustls's two traits have in common.
macro_rules! signed_by_the_pinned_key {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature_with_raw_key(message, &self.public, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }

    signed_by_the_pinned_key!();
}

impl ClientCertVerifier for Pin {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }

    signed_by_the_pinned_key!();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The client trusts the server's key, as an intruder would, and shows the key of `shown`.
    async fn server_accepts(shown: &str) -> bool {
        let (ours, theirs) = (Keys::derive("ours").unwrap(), Keys::derive(shown).unwrap());
        let mut client = ClientConfig::clone(ours.connector.config());
        client.client_auth_cert_resolver =
            theirs.connector.config().client_auth_cert_resolver.clone();
        let (near, far) = tokio::io::duplex(1 << 16);
        let dialling =
            TlsConnector::from(Arc::new(client)).connect("nacre".try_into().unwrap(), near);
        let (_connection, accepted) = tokio::join!(dialling, ours.acceptor.accept(far));
        accepted.is_ok()
    }

    #[tokio::test]
    async fn the_port_admits_only_those_who_know_the_secret() {
        assert!(server_accepts("ours").await);
        assert!(!server_accepts("another").await);
    }
}
