//! How a command proves who it is, and checks whom it talks to.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use tonic::{Request, Status};

#[derive(clap::Args)]
pub struct Login {
    /// Log in as this user, with the password in NACRE_PASSWORD or typed in
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// Use TLS, and trust the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A client certificate, for a server that asks for one
    #[arg(long, global = true, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The key of the client certificate
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

/// Adds the user and password to each call.
#[derive(Clone)]
pub struct Authorization(Option<AsciiMetadataValue>);

impl Login {
    pub fn authorization(&self) -> Result<Authorization> {
        let Some(user) = &self.user else { return Ok(Authorization(None)) };
        let password = password("--user", "NACRE_PASSWORD", user)?;
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        let mut value = AsciiMetadataValue::try_from(basic)?;
        value.set_sensitive(true);
        Ok(Authorization(Some(value)))
    }

    pub fn tls(&self) -> Result<Option<ClientTlsConfig>> {
        let read = |path: &Path| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let Some(authority) = &self.tls_ca else { return Ok(None) };
        let mut tls =
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(authority)?));
        if let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) {
            tls = tls.identity(Identity::from_pem(read(chain)?, read(key)?));
        }
        Ok(Some(tls))
    }
}

/// From `variable`, or else typed in.
pub fn password(flag: &str, variable: &str, whose: &str) -> Result<String> {
    if let Ok(password) = std::env::var(variable) {
        return Ok(password);
    }
    ensure!(std::io::stdin().is_terminal(), "{flag} needs a password in {variable}");
    Ok(rpassword::prompt_password(format!("Password of {whose}: "))?)
}

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}
