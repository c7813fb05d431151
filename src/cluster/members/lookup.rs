//! Where the list of members' addresses comes from.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::Uri;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Address, parse_list};

const PATIENCE: Duration = Duration::from_secs(5);
const LIST_BYTES: usize = 1 << 20;
const MOST_ADDRESSES: usize = 256;
/// The first tries follow each other quickly, so that a lookup that starts with us delays nothing.
const QUICK_TRIES: u32 = 5;
const QUICK_PAUSE: Duration = Duration::from_millis(200);
const UNHEALTHY_AFTER: u32 = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    List(BTreeSet<Address>),
    File(PathBuf),
    AddressServer(Uri),
    Dns(Address),
}

/// Each is named after the setting that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LookupKind {
    Members,
    ClusterConf,
    AddressServer,
    MembersDns,
}

/// The last good list, and what has gone wrong since.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub addresses: BTreeSet<Address>,
    pub problem: Option<String>,
    /// The lookup has been asked at least once.
    pub tried: bool,
    pub unhealthy: bool,
}

impl Lookup {
    pub fn kind(&self) -> LookupKind {
        match self {
            Self::List(_) => LookupKind::Members,
            Self::File(_) => LookupKind::ClusterConf,
            Self::AddressServer(_) => LookupKind::AddressServer,
            Self::Dns(_) => LookupKind::MembersDns,
        }
    }

    fn period(&self) -> Duration {
        Duration::from_secs(match self {
            Self::List(_) => 3600,
            Self::File(_) | Self::Dns(_) => 1,
            Self::AddressServer(_) => 5,
        })
    }

    async fn read(&self, port: u16) -> Result<BTreeSet<Address>> {
        let parse = |text: &[u8]| parse_list(text, port).map_err(|why| anyhow!(why));
        let list = match self {
            Self::List(list) => list.clone(),
            Self::File(path) => parse(&read_settled(path).await?)?,
            Self::AddressServer(url) => parse(&fetch(url).await?)?,
            Self::Dns(name) => {
                let found = tokio::net::lookup_host((&*name.host, name.port)).await?;
                found.map(|socket| Address::new(socket.ip(), name.port)).collect()
            }
        };
        ensure!(!list.is_empty(), "it lists no address");
        ensure!(list.len() <= MOST_ADDRESSES, "it lists more than {MOST_ADDRESSES} addresses");
        Ok(list)
    }

    /// Keeps `listing` up to date, for ever. `port` is for entries that name none.
    pub async fn follow(&self, port: u16, listing: &watch::Sender<Listing>) {
        let (mut failures, mut has_answered) = (0, false);
        loop {
            let read = timeout(PATIENCE, self.read(port)).await.context("no answer").flatten();
            let old = listing.borrow().clone();
            let mut new = Listing { tried: true, ..Listing::default() };
            match read {
                Ok(addresses) => (new.addresses, failures, has_answered) = (addresses, 0, true),
                Err(error) => {
                    failures += 1;
                    new.addresses = old.addresses.clone();
                    new.problem = Some(format!("{self} cannot be used: {error:#}"));
                    new.unhealthy = failures >= UNHEALTHY_AFTER;
                }
            }
            if new != old {
                match &new.problem {
                    Some(problem) => tracing::warn!("{problem}; the list stays as it was"),
                    None => tracing::info!("{self} lists {}", super::in_words(&new.addresses)),
                }
                listing.send_replace(new);
            }
            let hurry = !has_answered && failures < QUICK_TRIES;
            sleep(if hurry { QUICK_PAUSE } else { self.period() }).await;
        }
    }
}

/// Reading by name follows an editor's rename and Kubernetes' swap of links alike. Reading twice
/// passes over a file that is half written.
async fn read_settled(path: &PathBuf) -> Result<Vec<u8>> {
    let mut last = tokio::fs::read(path).await?;
    loop {
        sleep(Duration::from_millis(50)).await;
        let now = tokio::fs::read(path).await?;
        if now == last {
            return Ok(now);
        }
        last = now;
    }
}

async fn fetch(url: &Uri) -> Result<Bytes> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let response = client.get(url.clone()).await?;
    ensure!(response.status().is_success(), "it answers {}", response.status());
    let body = Limited::new(response.into_body(), LIST_BYTES).collect().await;
    Ok(body.map_err(|error| anyhow!(error))?.to_bytes())
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(_) => write!(f, "the setting `members`"),
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::AddressServer(url) => write!(f, "the address server {url}"),
            Self::Dns(name) => write!(f, "the DNS name {}", name.host),
        }
    }
}
