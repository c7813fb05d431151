//! Who listens to what, in the whole cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Configs;
use super::listeners::{Listeners, Parties};
use crate::access::{Action, Caller, Resource};
use crate::cluster::{self, Cluster, Gathered, NodeId};
use crate::model::{ClientInfo, ConfigKey, Error, Md5, Result};
use crate::state::State;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listening {
    pub key: ConfigKey,
    pub client: Arc<ClientInfo>,
    /// `None` where the client holds no content.
    pub held: Option<Md5>,
    /// Whether that is the version meant for it.
    pub is_current: bool,
}

pub struct Census {
    /// In order of config and client.
    pub listeners: Vec<Listening>,
    /// The nodes that did not answer, whose listeners are missing.
    pub silent: Vec<NodeId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Question {
    Config(ConfigKey),
    Ip(String),
}

impl cluster::Question for Question {
    const NAME: &'static str = "config listeners";
    type Answer = Result<Vec<Listening>>;
}

pub(super) fn answer_peers(cluster: &Cluster, state: &Arc<State>, listeners: &Arc<Listeners>) {
    let state = state.clone();
    cluster.answer_with(listeners, move |listeners, question| {
        here(listeners, state.clone(), question)
    });
}

async fn here(
    listeners: Arc<Listeners>,
    state: Arc<State>,
    question: Question,
) -> Result<Vec<Listening>> {
    let scan = tokio::task::spawn_blocking(move || listeners.answer(&state, &question));
    scan.await.map_err(Error::internal)
}

impl Configs {
    pub async fn listeners_of(&self, caller: &Caller, key: &ConfigKey) -> Result<Census> {
        caller.require(Action::Read, Resource::Config(key))?;
        self.census(Question::Config(key.clone())).await
    }

    /// What the clients at an address listen to, of the configs that the caller may read.
    pub async fn listeners_at(&self, caller: &Caller, ip: &str) -> Result<Census> {
        let mut all = self.census(Question::Ip(ip.to_owned())).await?;
        all.listeners
            .retain(|listening| caller.may(Action::Read, Resource::Config(&listening.key)));
        Ok(all)
    }

    async fn census(&self, question: Question) -> Result<Census> {
        let Gathered { answers, silent } = self.cluster.ask_all(&question).await;
        let mut all = here(self.listening.listeners.clone(), self.state.clone(), question).await?;
        for (_, answer) in answers {
            all.extend(answer?);
        }
        all.sort_by(|a, b| {
            (&a.key, &a.client.ip, a.client.port).cmp(&(&b.key, &b.client.ip, b.client.port))
        });
        Ok(Census { listeners: all, silent })
    }
}

impl Listeners {
    fn answer(&self, state: &State, question: &Question) -> Vec<Listening> {
        let mut all = Vec::new();
        let mut note = |key: &ConfigKey, parties: &Parties, ip: Option<&str>| {
            for party in parties.values().filter(|party| ip.is_none_or(|ip| party.client.ip == ip))
            {
                let Some(held) = party.md5(key) else { continue };
                let (key, client) = (key.clone(), party.client.clone());
                all.push(Listening {
                    is_current: held == party.due(state, &key),
                    key,
                    client,
                    held,
                });
            }
        };
        match question {
            Question::Config(key) => {
                self.by_key.get(key).iter().for_each(|parties| note(key, parties, None))
            }
            Question::Ip(ip) => {
                self.by_key.iter().for_each(|entry| note(entry.key(), &entry, Some(ip)))
            }
        }
        all
    }
}
