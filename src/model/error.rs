//! Why an operation was refused. Each adapter turns these into its own status codes.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("'{0}' is required")]
    Missing(String),
    #[error("'{field}' {reason}")]
    Invalid { field: String, reason: String },
    #[error("{0} {1} does not exist")]
    NotFound(Subject, String),
    #[error("{0} {1} already exists")]
    Exists(Subject, String),
    #[error("{0} {1} is not empty")]
    NotEmpty(Subject, String),
    /// A compare-and-swap lost. Users search their logs for Nacos's wording.
    #[error("Cas publish fail, server md5 may have changed.")]
    Stale,
    #[error("{0}")]
    Denied(String),
    /// A stated limit was reached.
    #[error("{0}")]
    Overloaded(String),
    /// Worth trying again, later or on another node.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{0}")]
    Internal(String),
    /// Someone else has changed it since the caller read it.
    #[error("{0}")]
    Conflict(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Config,
    Version,
    Namespace,
    Service,
    Cluster,
    Instance,
    User,
    Client,
}

impl Error {
    pub fn missing(field: &str) -> Self {
        Self::Missing(field.to_owned())
    }

    /// `reason` completes a sentence that begins with the field's name.
    pub fn invalid(field: &str, reason: impl fmt::Display) -> Self {
        Self::Invalid { field: field.to_owned(), reason: reason.to_string() }
    }

    /// A fault of this node. It is logged here, since the client that hears of it may tell nobody.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!("{cause}");
        Self::Internal(cause.to_string())
    }
}

impl From<nacre_storage::Error> for Error {
    fn from(error: nacre_storage::Error) -> Self {
        use nacre_storage::Error::{BadTables, Closed, NoSpace};
        match error {
            // These pass: sled is rebuilt within seconds, and another node may serve meanwhile.
            BadTables(_) | NoSpace { .. } | Closed => Self::Unavailable(error.to_string()),
            _ => Self::internal(error),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Config => "config",
            Self::Version => "version",
            Self::Namespace => "namespace",
            Self::Service => "service",
            Self::Cluster => "cluster",
            Self::Instance => "instance",
            Self::User => "user",
            Self::Client => "client",
        })
    }
}
