//! Password hashes, computed off the request threads and only a few at a time.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier, phc};
use tokio::sync::Semaphore;

use super::random;
use crate::model::{Error, PasswordHash, Result, Secret};

pub const LONGEST_PASSWORD: usize = 1024;
/// Each hash takes 19 MiB while it runs.
const MOST_RUNNING: usize = 4;
const MOST_WAITING: usize = 1024;
/// Nacos uses 10, and each step doubles the time.
const HIGHEST_BCRYPT_COST: u32 = 14;

pub(super) struct Hasher {
    waiting: Semaphore,
    running: Arc<Semaphore>,
}

impl Hasher {
    pub fn new() -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |n| n.get() / 2);
        let running = Arc::new(Semaphore::new(half_the_cores.clamp(1, MOST_RUNNING)));
        Self { waiting: Semaphore::new(MOST_WAITING), running }
    }

    pub async fn hash(&self, password: &str) -> Result<PasswordHash> {
        if password.trim().is_empty() {
            return Err(Error::missing("password"));
        }
        if password.len() > LONGEST_PASSWORD {
            let reason = format!("is longer than the limit of {LONGEST_PASSWORD} bytes");
            return Err(Error::invalid("password", reason));
        }
        let (password, salt) = (password.to_owned(), random::<16>()?);
        let hash = self
            .run(move || Argon2::default().hash_password_with_salt(password.as_bytes(), &salt))
            .await?;
        Ok(Secret(hash.map_err(Error::internal)?.to_string().into()))
    }

    /// Without a hash it does the same work, so that the time does not tell which users exist.
    pub async fn verify(&self, password: &str, hash: Option<PasswordHash>) -> Result<bool> {
        let password = password.as_bytes().to_vec();
        self.run(move || match hash {
            Some(Secret(hash)) => match phc::PasswordHash::new(&hash) {
                Ok(hash) if hash.algorithm.as_str().starts_with("argon2") => {
                    Argon2::default().verify_password(&password, &hash).is_ok()
                }
                _ => bcrypt::verify(password, &hash).is_ok_and(|is_right| is_right),
            },
            None => {
                _ = std::hint::black_box(
                    Argon2::default().hash_password_with_salt(&password, &[0; 16]),
                );
                false
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let _place = self.waiting.try_acquire().map_err(|_| {
            Error::Overloaded(format!("the limit of {MOST_WAITING} unfinished logins is reached"))
        })?;
        let turn = self.running.clone().acquire_owned().await.map_err(Error::internal)?;
        // The turn goes with the work, which runs on even if the client leaves.
        let work = move || (work(), drop(turn)).0;
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)
    }
}

/// Takes over a hash from Nacos.
pub fn adopt_bcrypt(hash: &str) -> Result<PasswordHash> {
    match hash.parse::<bcrypt::HashParts>() {
        Ok(parts) if (4..=HIGHEST_BCRYPT_COST).contains(&parts.get_cost()) => {
            Ok(Secret(hash.into()))
        }
        _ => Err(Error::invalid(
            "passwordHash",
            format_args!("must be a bcrypt hash with a cost of 4 to {HIGHEST_BCRYPT_COST}"),
        )),
    }
}
