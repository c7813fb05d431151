//! The first administrator: made once, and given a new password at the word of whoever holds the data folder.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::{Access, Action, Caller, Resource, random};
use crate::model::{Error, Name, Result, Secret, Subject};
use crate::state::{AccountCommand, Outcome};

const PASSWORD_FILE: &str = "admin-password";
/// An operator makes this file, with any content.
const RESET_FILE: &str = "reset-admin-password";

impl Access {
    /// A node with authentication on serves nobody before this has succeeded.
    pub async fn found(&self) -> Result<()> {
        if !self.is_on() || self.has_admin() {
            return Ok(());
        }
        let password = match &self.policy.admin_password {
            Some(given) => given.clone(),
            None => self.file_new_password().await?,
        };
        self.propose_admin(&Caller::server(), &password.0).await.map(drop)
    }

    /// Works only before there is one, and so only while authentication is off. A blank password asks for a random one.
    pub async fn add_first_admin(&self, caller: &Caller, password: &str) -> Result<Secret<String>> {
        let exists = || Error::Exists(Subject::User, Name::FIRST_ADMIN.to_string());
        if self.has_admin() {
            return Err(exists());
        }
        caller.require(Action::Write, Resource::Server)?;
        let password =
            if password.trim().is_empty() { new_password()? } else { Secret(password.to_owned()) };
        match self.propose_admin(caller, &password.0).await? {
            Outcome::Changed => Ok(password),
            _ => Err(exists()),
        }
    }

    /// Goes through Raft like any change, so it works on any node of a running cluster.
    pub async fn reset_admin_if_asked(&self) -> Result<()> {
        let request = self.policy.data_dir.join(RESET_FILE);
        if !fs::try_exists(&request).await.map_err(at(&request))? {
            return Ok(());
        }
        let password = self.file_new_password().await?;
        if self.has_admin() {
            let password = self.passwords.hasher.hash(&password.0).await?;
            self.propose(&Caller::server(), AccountCommand::ResetAdmin { password }).await?;
        } else {
            self.propose_admin(&Caller::server(), &password.0).await?;
        }
        fs::remove_file(&request).await.map_err(at(&request))
    }

    fn has_admin(&self) -> bool {
        self.state.view().accounts.token_key.is_some()
    }

    async fn propose_admin(&self, caller: &Caller, password: &str) -> Result<Outcome> {
        let password = self.passwords.hasher.hash(password).await?;
        self.propose(caller, AccountCommand::Found { password, token_key: Secret(random()?) }).await
    }

    /// It is on disk before it counts, so that a crash cannot leave a password that nobody knows.
    async fn file_new_password(&self) -> Result<Secret<String>> {
        let (password, path) = (new_password()?, self.policy.data_dir.join(PASSWORD_FILE));
        let write = async {
            let mut options = fs::File::options();
            let mut file =
                options.write(true).create(true).truncate(true).mode(0o600).open(&path).await?;
            file.write_all(format!("{}\n", password.0).as_bytes()).await?;
            file.flush().await?;
            file.sync_all().await?;
            fs::File::open(&self.policy.data_dir).await?.sync_all().await
        };
        write.await.map_err(at(&path))?;
        tracing::warn!(
            "the administrator {} gets a new password, which is in {}",
            Name::FIRST_ADMIN,
            path.display()
        );
        Ok(password)
    }
}

fn new_password() -> Result<Secret<String>> {
    Ok(Secret(BASE64.encode(random::<18>()?)))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Internal(format!("{}: {error}", path.display()))
}
