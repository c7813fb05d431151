//! `nacre config export` and `import`.

use std::fs::File;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::json;

use super::apply::refuse_if_any;
use super::read::Choice;
use super::{Session, source};
use crate::cli::client::all;
use crate::cli::print;
use crate::wire::typed::{ExportResponse, ImportRequest, ImportResponse};

const FATES: [&str; 5] = ["created", "overwritten", "unchanged", "skipped", "failed"];

/// Save a namespace's configs as a ZIP archive that Nacos can import too
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nacre config export shop.zip --namespace dev --group SHOP")]
pub struct Export {
    /// The file to write, or - for standard output
    #[arg(value_name = "FILE.zip")]
    file: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

/// Publish the configs of a ZIP archive from Nacre or Nacos
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nacre config import shop.zip --namespace prod --overwrite")]
pub struct Import {
    /// The archive, or - for standard input
    #[arg(value_name = "FILE.zip")]
    file: PathBuf,
    /// Replace the configs that exist and differ
    #[arg(long)]
    overwrite: bool,
    /// Leave the configs that exist as they are
    #[arg(long, conflicts_with = "overwrite")]
    skip_existing: bool,
    /// Import the rest even if some entries cannot be configs
    #[arg(long)]
    force: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

impl Export {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let request = self.choice.request(session);
        let pieces = all(session.client.export(request).await).await?;
        let chunks: Vec<_> = pieces.into_iter().map(|ExportResponse { chunk }| chunk).collect();
        let archive = chunks.concat();
        // One entry is the metadata.
        let configs = zip::ZipArchive::new(std::io::Cursor::new(&archive))?.len().saturating_sub(1);
        ensure!(configs > 0, "there is no config to export; check --namespace and --group");
        if self.file == Path::new("-") {
            stdout().write_all(&archive)?;
            return Ok(stdout().flush()?);
        }
        let name = self.file.display();
        save(&self.file, &archive).with_context(|| format!("cannot write {name}"))?;
        let result = json!({ "configs": configs, "bytes": archive.len() });
        session.output.either(&result, || format!("Exported {configs} to {name}"))
    }
}

/// The file is private to its owner, and an earlier one stays until the new one is whole.
fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.metadata().is_ok_and(|present| !present.is_file()) {
        return Ok(File::create(path)?.write_all(bytes)?);
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

impl Import {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        ensure!(session.scope.group.is_none(), "an archive names its groups; leave out --group");
        let mut request = ImportRequest {
            namespace: session.scope.namespace.clone(),
            archive: Bytes::from(source::bytes(&self.file)?),
            overwrite: !self.skip_existing,
            preview: true,
        };
        let mut entries = all(session.client.import(request.clone()).await).await?;
        ensure!(!entries.is_empty(), "the archive holds no config");
        if !self.dry_run {
            refuse_if_any(&Vec::from_iter(entries.iter().filter_map(|it| self.obstacle(it))))?;
            (request.overwrite, request.preview) = (self.overwrite, false);
            entries = all(session.client.import(request).await).await?;
        }

        let count = |fate| entries.iter().filter(|entry| entry.fate == fate).count();
        session.output.either(&entries, || {
            let counts = FATES.map(|fate| format!("{} {fate}", count(fate))).join(", ");
            let listed = entries.iter().filter(|entry| self.dry_run || entry.fate == "failed");
            let line = |ImportResponse { name, fate, reason }: &ImportResponse| {
                format!("{}\n", print::line(format!("{fate:11} {name}  {reason}").trim_end()))
            };
            let verb = if self.dry_run { "An import would give" } else { "Imported" };
            format!("{}{verb}: {counts}", listed.map(line).collect::<String>())
        })?;
        ensure!(count("failed") == 0, "not every entry could be imported");
        Ok(())
    }

    fn obstacle(&self, ImportResponse { name, fate, reason }: &ImportResponse) -> Option<String> {
        match &**fate {
            "overwritten" if !self.overwrite => {
                Some(format!("{name} exists and differs; pass --overwrite or --skip-existing"))
            }
            "failed" if !self.force => Some(format!("{name}: {reason}; --force imports the rest")),
            _ => None,
        }
    }
}
