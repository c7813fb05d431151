//! `nacre migrate`.

mod report;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};

use super::client::{self, Connection, Remote};
use super::print::Output;
use super::{login, progress};
use crate::admin::migrate::source::{
    Address, Credentials, Earlier, Failure, Haul, Listed, Source, name,
};
use crate::wire::typed::configs_client::ConfigsClient;
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::{Item, ItemName, ListConfigsRequest};
use report::{Report, Verdict};
use writer::Writer;

/// How many requests the source has to answer at once. It is serving its own clients too.
const READERS: usize = 16;

const EXAMPLES: &str = "\
Examples:
  nacre migrate --from http://nacos:8848 --dry-run
  NACRE_FROM_PASSWORD=... nacre migrate --from http://nacos:8848 --from-user nacos
  nacre migrate --from http://nacos:8848 --prune";

/// Copy a running Nacos or r-nacos into the server; run it again to catch up
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Migrate {
    /// The source, which is only read
    #[arg(long, value_name = "URL")]
    from: Address,
    /// Log in to the source as this administrator, with the password in NACRE_FROM_PASSWORD or typed in
    #[arg(long, value_name = "NAME")]
    from_user: Option<String>,
    /// Only this namespace, and no users. May be repeated, and may name one that the source does not list
    #[arg(long, short, value_name = "NS")]
    namespace: Vec<String>,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Also delete what an earlier run copied and the source no longer has
    #[arg(long)]
    prune: bool,
    /// Let the source win over what was changed in Nacre
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        let report = client::runtime()?.block_on(self.migrate())?;
        self.output.either(&report, || report.to_string())?;
        let count = report.problems();
        ensure!(count == 0, "the copy is not complete; the report lists {count} to look into");
        Ok(())
    }

    async fn migrate(&self) -> Result<Report> {
        let connection = self.remote.connect().await?;
        let credentials = self.from_user.as_ref().map(|user| {
            let whose = format!("{user} at {}", self.from);
            let password = login::password("--from-user", "NACRE_FROM_PASSWORD", &whose);
            password.map(|password| Credentials { user: user.clone(), password })
        });
        let source = Source::open(&self.from, credentials.transpose()?).await?;
        let report = Report::new(&source, &self.from, self.dry_run);
        let mut writer = Writer::new(connection.clone(), self, report);
        let earlier = writer.recall().await?;
        let mut run = Run {
            command: self,
            source: &source,
            earlier: &earlier,
            writer,
            unread: BTreeSet::new(),
        };
        let stopped = "the migration stopped; what was copied stays, and it is safe to run again";
        run.all(connection).await.context(stopped)?;
        Ok(run.writer.report)
    }
}

struct Run<'a> {
    command: &'a Migrate,
    source: &'a Source,
    earlier: &'a Earlier,
    writer: Writer,
    /// What could not be read. Nothing at or below these paths may be taken for deleted.
    unread: BTreeSet<(Kind, Vec<String>)>,
}

impl Run<'_> {
    async fn all(&mut self, connection: Connection) -> Result<()> {
        let (source, earlier, only) = (self.source, self.earlier, &self.command.namespace);
        let (mut namespaces, mut haul) = source.namespaces().await?;
        if !only.is_empty() {
            namespaces = only.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            haul.items.retain(|item| item.name.iter().any(|name| only.contains(&name.path[0])));
        }
        self.writer.take(haul).await?;

        let configs =
            self.list(Kind::Config, &namespaces, async |it| source.configs(it).await).await?;
        let read = async |config: &Listed| (config.name(), source.config(config, earlier).await);
        self.copy("copying configs", &configs, read).await?;

        let services =
            self.list(Kind::Service, &namespaces, async |it| source.services(it).await).await?;
        self.copy("copying services", &services, async |it| {
            (it.name(), source.service(it, earlier).await)
        })
        .await?;

        if only.is_empty() {
            let accounts = source.accounts(&namespaces).await;
            if let Some(haul) = self.settle(name(Kind::User, []), accounts)? {
                self.writer.take(haul).await?;
            }
        }
        self.writer.flush().await?;

        // A second listing shows what has changed meanwhile, and what shifting pages hid.
        let is_listed = |id: &String| !self.unread.contains(&(Kind::Config, vec![id.clone()]));
        let listed: Vec<_> = namespaces.iter().filter(|id| is_listed(id)).cloned().collect();
        let again = self.list(Kind::Config, &listed, async |it| source.configs(it).await).await?;
        for missed in again.iter().filter(|it| !self.writer.has_seen(Kind::Config, &it.path)) {
            self.unread.insert((Kind::Config, missed.path.to_vec()));
        }
        self.remove_what_is_gone(&namespaces).await?;
        if !self.command.dry_run {
            self.compare(connection, &listed, &again).await?;
        }
        Ok(())
    }

    async fn list<T>(
        &mut self,
        kind: Kind,
        namespaces: &[String],
        list: impl AsyncFn(&str) -> Result<Vec<T>, Failure>,
    ) -> Result<Vec<T>> {
        let (bar, mut all) = (progress::steps("listing namespaces"), Vec::new());
        bar.set_length(namespaces.len() as u64);
        for namespace in namespaces {
            let listed = list(namespace).await;
            all.extend(self.settle(name(kind, [&**namespace]), listed)?.unwrap_or_default());
            bar.inc(1);
        }
        Ok(all)
    }

    async fn copy<T>(
        &mut self,
        what: &'static str,
        listed: &[T],
        read: impl AsyncFn(&T) -> (ItemName, Result<Haul, Failure>),
    ) -> Result<()> {
        let bar = progress::steps(what);
        bar.set_length(listed.len() as u64);
        let mut hauls = stream::iter(listed).map(|it| read(it)).buffer_unordered(READERS);
        while let Some((name, haul)) = hauls.next().await {
            if let Some(haul) = self.settle(name, haul)? {
                self.writer.take(haul).await?;
            }
            bar.inc(1);
        }
        Ok(())
    }

    /// One thing that cannot be read is reported, and the others go on.
    fn settle<T>(&mut self, name: ItemName, read: Result<T, Failure>) -> Result<Option<T>> {
        match read {
            Ok(found) => Ok(Some(found)),
            Err(lost @ Failure::Lost(_)) => Err(lost).context("the source was lost"),
            Err(failure) => {
                self.writer.report.add(&name, Verdict::Failed, failure.to_string());
                self.unread.insert((name.kind(), name.path));
                Ok(None)
            }
        }
    }

    async fn remove_what_is_gone(&mut self, namespaces: &[String]) -> Result<()> {
        let is_whole = self.command.namespace.is_empty();
        // Backwards, so that what holds other things goes after them.
        for (kind, path) in self.earlier.cursors.keys().rev() {
            let read_as = match kind {
                Kind::Gray => Kind::Config,
                Kind::Instance => Kind::Service,
                Kind::Binding | Kind::Permission => Kind::User,
                other => *other,
            };
            let is_in_scope = is_whole || (read_as != Kind::User && namespaces.contains(&path[0]));
            let is_unread = || {
                (0..=path.len()).any(|end| self.unread.contains(&(read_as, path[..end].to_vec())))
            };
            if !is_in_scope || self.writer.has_seen(*kind, path) || is_unread() {
                continue;
            }
            let name = ItemName { kind: (*kind).into(), path: path.clone() };
            self.writer.remove(Item { name: Some(name), body: None }).await?;
        }
        self.writer.flush().await
    }

    async fn compare(
        &mut self,
        server: Connection,
        namespaces: &[String],
        there: &[Listed],
    ) -> Result<()> {
        let (mut client, mut here) = (ConfigsClient::new(server), BTreeMap::new());
        // One whose name the server refuses has been reported already.
        for namespace in namespaces.iter().filter(|id| crate::model::Namespace::new(id).is_ok()) {
            let request = ListConfigsRequest { namespace: namespace.clone(), ..Default::default() };
            for config in client::all(client.list(request).await).await? {
                let (key, version) =
                    (config.key.unwrap_or_default(), config.version.unwrap_or_default());
                here.insert([namespace.clone(), key.group, key.data_id], version.md5);
            }
        }
        for config in there {
            // A list without MD5s leaves that of the content that was read.
            let Some(md5) = config.md5.or_else(|| self.writer.md5_read(&config.path)) else {
                continue;
            };
            self.writer
                .report
                .compare(&config.name(), here.get(&config.path) == Some(&md5.to_string()));
        }
        Ok(())
    }
}
