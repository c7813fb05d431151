//! `nacre config apply`.

use std::fs::DirEntry;
use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::json;

use super::source::Source;
use super::{Session, diff};
use crate::cli::client::refused;
use crate::cli::print;
use crate::cli::scope::Scope;
use crate::config::check_write_count;
use crate::model::ConfigKey;
use crate::wire::typed::{ApplyRequest, Config, PublishRequest, ReadConfigsRequest};

const MOST_PROBLEMS_LISTED: usize = 20;
const EXAMPLES: &str =
    "Example, with the files configs/DEFAULT_GROUP/app.yaml and configs/SHOP/cart.json:
  nacre config apply configs --dry-run
  nacre config apply configs --note \"$(git rev-parse --short HEAD)\"";

/// Show how a folder of <group>/<dataId> files differs, and publish all of it or none. Deletes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Apply {
    /// Holds a folder for each group
    dir: PathBuf,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Publish files with broken syntax too
    #[arg(long)]
    force: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

#[derive(Serialize)]
struct Difference {
    group: String,
    data_id: String,
    is_new: bool,
    diff: String,
    #[serde(skip)]
    write: PublishRequest,
}

impl Apply {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let mut problems = Vec::new();
        let files = find(&self.dir, &session.scope, &mut problems)?;
        let keys = files.iter().map(|(key, _)| key.into()).collect();
        let present = session.client.read(ReadConfigsRequest { keys }).await.map_err(refused)?;
        let (mut present, mut differences) = (present.into_inner(), Vec::new());
        for (key, path) in &files {
            let config = present.message().await.map_err(refused)?;
            match self.compare(key, path, &config.context("the server stopped answering")?) {
                Ok(difference) => differences.extend(difference),
                Err(problem) => problems.push(format!("{problem:#}")),
            }
        }
        refuse_if_any(&problems)?;
        ensure!(!files.is_empty(), "{} holds no <group>/<dataId> file", self.dir.display());
        check_write_count(differences.len())
            .context("too many changes for one step; apply one --group at a time")?;

        if !session.output.json {
            let mut out = BufWriter::new(stdout().lock());
            differences.iter().try_for_each(|it| write!(out, "{}", print::lines(&it.diff)))?;
            out.flush()?;
        }
        if !self.dry_run && !differences.is_empty() {
            let publish = differences.iter_mut().map(|it| std::mem::take(&mut it.write)).collect();
            let request = ApplyRequest { publish, remove: Vec::new() };
            session.client.apply(request).await.map_err(refused)?;
        }
        let added = differences.iter().filter(|difference| difference.is_new).count();
        let (changed, same) = (differences.len() - added, files.len() - differences.len());
        let result = json!({ "dry_run": self.dry_run, "changes": differences, "unchanged": same });
        session.output.either(&result, || match self.dry_run {
            true => format!("Would add {added}, change {changed} and leave {same} as they are"),
            false => format!("Applied: {added} added, {changed} changed, {same} unchanged"),
        })
    }

    fn compare(
        &self,
        key: &ConfigKey,
        path: &Path,
        present: &Config,
    ) -> Result<Option<Difference>> {
        let source = Source::read(path)?;
        if present.content.as_ref() == Some(&source.text) {
            return Ok(None);
        }
        let attributes = source.attributes(key, present);
        source.check(&attributes.r#type, self.force)?;
        let heading = diff::heading(key, present);
        Ok(Some(Difference {
            group: key.group().to_owned(),
            data_id: key.name().to_owned(),
            is_new: present.version.is_none(),
            diff: diff::unified([&heading, &source.name], [present.content(), &source.text]),
            write: PublishRequest {
                key: Some(key.into()),
                content: source.text,
                attributes: Some(attributes),
                // What is applied is then the difference that was shown.
                expected_revision: Some(present.version.as_ref().map_or(0, |it| it.revision)),
                note: self.note.clone().unwrap_or_default(),
                gray: None,
            },
        }))
    }
}

pub fn refuse_if_any(problems: &[String]) -> Result<()> {
    if problems.is_empty() {
        return Ok(());
    }
    let listed = problems[..problems.len().min(MOST_PROBLEMS_LISTED)].join("\n");
    match problems.len().saturating_sub(MOST_PROBLEMS_LISTED) {
        0 => bail!("nothing was changed:\n{listed}"),
        more => bail!("nothing was changed:\n{listed}\nand {more} more"),
    }
}

fn find(
    dir: &Path,
    scope: &Scope,
    problems: &mut Vec<String>,
) -> Result<Vec<(ConfigKey, PathBuf)>> {
    let (groups, root) = (entries(dir)?, dir.canonicalize()?);
    let mut files = Vec::new();
    for (group, folder) in groups {
        if group.starts_with('.') || scope.group.as_ref().is_some_and(|only| *only != group) {
            continue;
        }
        let path = folder.path();
        if !path.is_dir() {
            eprintln!("warning: {path:?} is left out, since it is in no group's folder");
            continue;
        }
        let is_linked = folder.file_type()?.is_symlink();
        for (data_id, file) in entries(&path)? {
            let path = file.path();
            if is_litter(&data_id) {
                eprintln!("warning: {path:?} is left out, as a hidden or temporary file");
                continue;
            }
            let key = check_place(&file, is_linked, &root)
                .and_then(|()| Ok(ConfigKey::new(&scope.namespace, &group, &data_id)?));
            match key {
                Ok(key) => files.push((key, path)),
                Err(problem) => problems.push(format!("{}: {problem}", path.display())),
            }
        }
    }
    Ok(files)
}

fn entries(dir: &Path) -> Result<Vec<(String, DirEntry)>> {
    let named = |entry: DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry);
    let all = dir.read_dir().and_then(|all| all.map(|entry| entry.map(named)).collect());
    let mut all: Vec<_> =
        all.with_context(|| format!("cannot read the folder {}", dir.display()))?;
    all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(all)
}

fn is_litter(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~') || ["Thumbs.db", "desktop.ini"].contains(&name)
}

/// A link in a repository must not publish the files of whoever applies it.
fn check_place(file: &DirEntry, is_linked: bool, root: &Path) -> Result<()> {
    let mut kind = file.file_type()?;
    if is_linked || kind.is_symlink() {
        let target = file.path().canonicalize()?;
        ensure!(target.starts_with(root), "a link leads out of the folder");
        kind = target.metadata()?.file_type();
    }
    ensure!(kind.is_file(), "this is no file; a config's path is <group>/<dataId>");
    Ok(())
}
