//! `nacre.v1.Configs`.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Replies, Reply, Typed, config_shapes as shapes, config_watch, each, streamed};
use crate::config::{Destination, Fate, Layout, Policy, Report, Selection, Write};
use crate::model::{Error, Expected, Namespace, Paging, Result, Subject};
use crate::state::Outcome;
use crate::wire::typed::configs_server::Configs;
use crate::wire::typed::get_config_request::Version as Wanted;
use crate::wire::typed::{
    ApplyRequest, CHUNK_BYTES, Config, ConfigKey, ExportResponse, GetConfigRequest, GrayRequest,
    ImportRequest, ImportResponse, ListConfigsRequest, ListGraysRequest, PublishRequest,
    ReadConfigsRequest, RemoveConfigRequest, RollBackRequest, Version, WatchConfigsRequest,
    WriteResponse,
};

#[tonic::async_trait]
impl Configs for Typed {
    type ReadStream = Replies<Config>;
    type ListStream = Replies<Config>;
    type WatchStream = Replies<Config>;
    type HistoryStream = Replies<Version>;
    type ListGraysStream = Replies<Config>;
    type ExportStream = Replies<ExportResponse>;
    type ImportStream = Replies<ImportResponse>;

    async fn get(&self, request: Request<GetConfigRequest>) -> Reply<Config> {
        let GetConfigRequest { key, version } = request.into_inner();
        let (configs, caller, key) = (&self.app.configs, &self.caller, shapes::key(key)?);
        let served = async |given| {
            let audience = shapes::audience(caller.ip(), given);
            configs.get_for(caller, &key, "", || audience.clone()).await
        };
        let found = match version {
            None | Some(Wanted::Main(false)) => served(None).await?,
            Some(Wanted::Audience(given)) => served(Some(given)).await?,
            Some(Wanted::Main(true)) => configs.get(caller, &key).await?,
            Some(Wanted::Gray(name)) => Some(configs.gray(caller, &key, &name).await?),
            Some(Wanted::Revision(revision)) => {
                let (version, content) = configs.version(caller, &key, revision).await?;
                let summary = shapes::summary(&key, Some(&version), None);
                return Ok(Response::new(Config { content: Some(content), ..summary }));
            }
        };
        let found = found.ok_or_else(|| Error::NotFound(Subject::Config, key.to_string()))?;
        Ok(Response::new(shapes::config(&key, Some(found))))
    }

    async fn read(&self, request: Request<ReadConfigsRequest>) -> Reply<Self::ReadStream> {
        let typed = self.clone();
        streamed(stream::iter(request.into_inner().keys).then(move |key| {
            let Typed { app, caller } = typed.clone();
            async move {
                let key = shapes::key(Some(key))?;
                Ok(shapes::config(&key, app.configs.get(&caller, &key).await?))
            }
        }))
    }

    async fn list(&self, request: Request<ListConfigsRequest>) -> Reply<Self::ListStream> {
        let namespace = Namespace::new(&request.get_ref().namespace)?;
        let query = shapes::query(request.into_inner());
        let all = self.app.configs.search(&self.caller, &namespace, query, Paging::ALL).await?;
        each(all.items, |found| shapes::summary(&found.key, Some(&found.head.latest), None))
    }

    async fn watch(&self, request: Request<WatchConfigsRequest>) -> Reply<Self::WatchStream> {
        streamed(config_watch::start(self.clone(), request.into_inner())?)
    }

    async fn history(&self, request: Request<ConfigKey>) -> Reply<Self::HistoryStream> {
        let key = shapes::key(Some(request.into_inner()))?;
        let versions = self.app.configs.history(&self.caller, &key, Paging::ALL).await?.items;
        if versions.is_empty() {
            return Err(Error::NotFound(Subject::Config, key.to_string()).into());
        }
        each(versions, |version| shapes::version(&version))
    }

    async fn publish(&self, request: Request<PublishRequest>) -> Reply<WriteResponse> {
        let (key, draft) = shapes::draft(request.into_inner())?;
        written(self.app.configs.publish(&self.caller, key, draft).await)
    }

    async fn remove(&self, request: Request<RemoveConfigRequest>) -> Reply<WriteResponse> {
        let RemoveConfigRequest { key, expected_revision } = request.into_inner();
        let expected = Expected::revision(expected_revision);
        written(self.app.configs.remove_if(&self.caller, shapes::key(key)?, expected).await)
    }

    async fn apply(&self, request: Request<ApplyRequest>) -> Reply<WriteResponse> {
        let ApplyRequest { publish, remove } = request.into_inner();
        let mut writes = Vec::new();
        for request in publish {
            let (key, draft) = shapes::draft(request)?;
            writes.push((key, Write::Publish(Box::new(draft))));
        }
        for RemoveConfigRequest { key, expected_revision } in remove {
            writes.push((shapes::key(key)?, Write::Remove(Expected::revision(expected_revision))));
        }
        written(self.app.configs.write_all(&self.caller, writes).await)
    }

    async fn roll_back(&self, request: Request<RollBackRequest>) -> Reply<WriteResponse> {
        let RollBackRequest { key, revision, expected_revision } = request.into_inner();
        let (key, expected) = (shapes::key(key)?, Expected::revision(expected_revision));
        written(self.app.configs.roll_back(&self.caller, key, revision, expected).await)
    }

    async fn list_grays(&self, request: Request<ListGraysRequest>) -> Reply<Self::ListGraysStream> {
        let namespace = Namespace::new(&request.get_ref().namespace)?;
        each(self.app.configs.grays_in(&self.caller, &namespace), |(key, gray)| {
            shapes::summary(&key, Some(&gray.head.latest), Some(&gray.target))
        })
    }

    async fn promote_gray(&self, request: Request<GrayRequest>) -> Reply<WriteResponse> {
        let GrayRequest { key, name } = request.into_inner();
        let key = shapes::key(key)?;
        written(self.app.configs.promote(&self.caller, key, &name, Expected::Anything).await)
    }

    async fn stop_gray(&self, request: Request<GrayRequest>) -> Reply<WriteResponse> {
        let GrayRequest { key, name } = request.into_inner();
        written(self.app.configs.stop_gray(&self.caller, shapes::key(key)?, &name).await)
    }

    async fn export(&self, request: Request<ListConfigsRequest>) -> Reply<Self::ExportStream> {
        if request.get_ref().deleted {
            return Err(Error::Unsupported("exporting deleted configs".to_owned()).into());
        }
        let namespace = Namespace::new(&request.get_ref().namespace)?;
        let chosen = Selection::Matching(namespace, shapes::query(request.into_inner()));
        let archive = Bytes::from(self.app.configs.export(&self.caller, chosen, Layout::V2).await?);
        let chunks = archive.chunks(CHUNK_BYTES).map(|chunk| archive.slice_ref(chunk));
        each(chunks.collect(), |chunk| ExportResponse { chunk })
    }

    async fn import(&self, request: Request<ImportRequest>) -> Reply<Self::ImportStream> {
        let ImportRequest { namespace, archive, overwrite, preview } = request.into_inner();
        let policy = if overwrite { Policy::Overwrite } else { Policy::Skip };
        let to = Destination { namespace: Namespace::new(&namespace)?, policy, preview };
        let Report { configs, refused } =
            self.app.configs.import(&self.caller, archive, to).await?;
        let refused = refused.into_iter().map(|entry| (entry.name, ("failed", entry.reason)));
        let taken = configs
            .into_iter()
            .map(|(key, fate)| (format!("{}/{}", key.group(), key.name()), in_words(fate)));
        each(refused.chain(taken).collect(), |(name, (fate, reason))| ImportResponse {
            name,
            fate: fate.to_owned(),
            reason,
        })
    }
}

fn in_words(fate: Fate) -> (&'static str, String) {
    match fate {
        Fate::Created => ("created", String::new()),
        Fate::Overwritten => ("overwritten", String::new()),
        Fate::Unchanged => ("unchanged", String::new()),
        Fate::Skipped => ("skipped", String::new()),
        Fate::Failed(error) => ("failed", error.to_string()),
    }
}

fn written(outcome: Result<Outcome>) -> Reply<WriteResponse> {
    Ok(Response::new(WriteResponse { changed: outcome? == Outcome::Changed }))
}
