//! What a migration did and what it left, for people and for scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Serialize, Serializer};

use crate::admin::migrate::source::{Address, Source};
use crate::cli::print;
use crate::wire::typed::ItemName;
use crate::wire::typed::item_name::Kind;

/// Beyond this many of one verdict, only `--json` lists them all.
const MOST_LISTED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Added,
    Updated,
    Removed,
    Same,
    Kept,
    Conflict,
    Failed,
    /// By the comparison at the end.
    Differs,
    Note,
}

const COUNTED: [Verdict; 7] = {
    use Verdict::*;
    [Added, Updated, Removed, Same, Kept, Conflict, Failed]
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sort(Kind);

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Entry {
    verdict: Verdict,
    kind: Sort,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
}

#[derive(Serialize)]
pub struct Report {
    source: String,
    product: &'static str,
    dry_run: bool,
    counts: BTreeMap<Sort, BTreeMap<Verdict, u64>>,
    /// All but what is the same, and what a real run added.
    items: BTreeSet<Entry>,
    md5_compared: u64,
    md5_equal: u64,
    notes: Vec<&'static str>,
    /// The configs that are known to differ.
    #[serde(skip)]
    explained: BTreeSet<Vec<String>>,
}

impl Report {
    pub fn new(source: &Source, address: &Address, dry_run: bool) -> Self {
        Self {
            source: address.to_string(),
            product: source.product(),
            dry_run,
            counts: BTreeMap::new(),
            items: BTreeSet::new(),
            md5_compared: 0,
            md5_equal: 0,
            notes: source.blind_spots(),
            explained: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, name: &ItemName, verdict: Verdict, reason: String) {
        let kind = Sort(name.kind());
        if COUNTED.contains(&verdict) {
            *self.counts.entry(kind).or_default().entry(verdict).or_default() += 1;
        }
        if name.kind() == Kind::Config && (Verdict::Kept..=Verdict::Failed).contains(&verdict) {
            self.explained.insert(name.path.clone());
        }
        if verdict != Verdict::Same && (verdict != Verdict::Added || self.dry_run) {
            self.items.insert(Entry { verdict, kind, name: spelled(name), reason });
        }
    }

    pub fn compare(&mut self, name: &ItemName, is_equal: bool) {
        self.md5_compared += 1;
        self.md5_equal += u64::from(is_equal);
        if !is_equal && !self.explained.contains(&name.path) {
            self.add(name, Verdict::Differs, "it changed during the run; run again".to_owned());
        }
    }

    pub fn problems(&self) -> usize {
        let problems = Verdict::Conflict..=Verdict::Differs;
        self.items.iter().filter(|entry| problems.contains(&entry.verdict)).count()
    }
}

/// A path that is too short for its kind stands for a list that could not be read.
fn spelled(name: &ItemName) -> String {
    match (name.kind(), &name.path[..]) {
        (_, []) => "*".to_owned(),
        (Kind::Config | Kind::Service, [namespace]) => format!("{namespace}/*"),
        (Kind::Gray, [key @ .., gray]) => format!("{} {gray}", key.join("/")),
        (Kind::Instance, [key @ .., ip, port]) => format!("{} {ip}:{port}", key.join("/")),
        (Kind::Binding | Kind::Permission, path) => path.join(" "),
        (_, path) => path.join("/"),
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.as_str_name().trim_start_matches("KIND_").to_lowercase())
    }
}

impl Serialize for Sort {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = Vec::from_iter(&self.items);
        for alike in entries.chunk_by(|a, b| a.verdict == b.verdict) {
            let verdict = format!("{:?}", alike[0].verdict).to_lowercase();
            for Entry { kind, name, reason, .. } in alike.iter().take(MOST_LISTED) {
                let joint = if reason.is_empty() { "" } else { ": " };
                writeln!(
                    f,
                    "{verdict:<8} {kind} {}{joint}{}",
                    print::line(name),
                    print::line(reason)
                )?;
            }
            if let more @ 1.. = alike.len().saturating_sub(MOST_LISTED) {
                writeln!(f, "{verdict:<8} {more} more, which --json lists")?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note     {note}"))?;
        let rows = self.counts.iter().map(|(kind, counts)| {
            std::array::from_fn(|column| match column.checked_sub(1) {
                None => kind.to_string(),
                Some(at) => counts.get(&COUNTED[at]).map(u64::to_string).unwrap_or_default(),
            })
        });
        let headings =
            ["KIND", "ADDED", "UPDATED", "REMOVED", "SAME", "KEPT", "CONFLICT", "FAILED"];
        let gap = if entries.is_empty() && self.notes.is_empty() { "" } else { "\n" };
        writeln!(f, "{gap}{}\n", print::table(headings, rows))?;
        let Self { product, source, md5_equal, md5_compared, .. } = self;
        if self.dry_run {
            return write!(f, "A dry run from {product} at {source}; nothing was changed");
        }
        write!(
            f,
            "Copied from {product} at {source}; {md5_equal} of its {md5_compared} configs have the same MD5 here"
        )
    }
}
