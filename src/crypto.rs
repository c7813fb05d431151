//! The ciphers behind every TLS connection.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

#[expect(deprecated, reason = "the other provider takes far more to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
