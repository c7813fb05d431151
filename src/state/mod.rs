//! The replicated state: commands go in through one `apply`, immutable views and a feed of changes come out.

mod accounts;
mod adoption;
mod audit;
mod census;
mod command;
mod configs;
mod contents;
mod describe;
mod edit;
mod grays;
mod locks;
mod namespaces;
mod rows;
mod services;
mod view;

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use bytes::Bytes;
use nacre_storage::{Position, Tables};
use parking_lot::RwLock;
use tokio::sync::watch;

pub use accounts::{AccountChange, AccountCommand};
pub use adoption::{Adoption, Body, Origin, Receipt, Step, Thing, Work};
pub use census::Census;
pub use command::{Command, Outcome, Proposal};
pub use configs::{ConfigCommand, Publish};
pub use contents::{Content, Contents};
pub use locks::LockCommand;
pub use namespaces::NamespaceCommand;
pub use services::ServiceCommand;
pub use view::{Change, View};

use crate::model::Result;
use edit::Edit;

/// A fault of this node's storage. Unlike a refusal, which every node reaches alike, it stops `apply`.
pub type Fault = nacre_storage::Error;

type Observer = Box<dyn Fn(&Change) + Send + Sync>;

pub struct State {
    tables: Tables,
    view: ArcSwap<View>,
    contents: Contents,
    observers: RwLock<Vec<Observer>>,
    accounts_changed: watch::Sender<()>,
}

impl State {
    /// Reads the index of `tables` into memory. Blocks.
    pub fn open(tables: Tables) -> Result<Self, Fault> {
        let view = ArcSwap::from_pointee(View::load(&tables)?);
        Ok(Self {
            contents: Contents::new(tables.clone()),
            tables,
            view,
            observers: RwLock::default(),
            accounts_changed: watch::Sender::default(),
        })
    }

    /// The state right now, without a lock. Clone the `Arc` inside to keep it for long.
    pub fn view(&self) -> Guard<Arc<View>> {
        self.view.load()
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn position(&self) -> Option<Position> {
        self.tables.position()
    }

    /// `observer` hears of each change once it is readable and before it is acknowledged. It must not block.
    pub fn observe(&self, observer: impl Fn(&Change) + Send + Sync + 'static) {
        self.observers.write().push(Box::new(observer));
    }

    pub fn watch_accounts(&self) -> watch::Receiver<()> {
        self.accounts_changed.subscribe()
    }

    /// Applies the log entry at `index`, and gives an answer for each command. Reads no clock and no setting.
    pub fn apply(
        &self,
        proposal: Proposal,
        index: u64,
        meta: Bytes,
    ) -> Result<Vec<Result<Outcome>>, Fault> {
        let mut edit = Edit::new(View::clone(&self.view()), proposal.time_ms);
        let answers =
            proposal.commands.into_iter().map(|command| audit::apply(command, &mut edit)).collect();
        let (view, batch, changes) = edit.finish()?;
        self.tables.commit(batch, Position { index, time_ms: view.time_ms, meta });
        self.show(view, &changes);
        Ok(answers)
    }

    /// Follows the tables after they were replaced whole, and reports what differs. Blocks.
    pub fn reload(&self) -> Result<(), Fault> {
        let view = View::load(&self.tables)?;
        let changes = self.view().changes_to(&view);
        self.show(view, &changes);
        Ok(())
    }

    fn show(&self, view: View, changes: &[Change]) {
        let earlier = self.view.swap(Arc::new(view));
        if !Arc::ptr_eq(&earlier.accounts, &self.view().accounts) {
            self.accounts_changed.send_replace(());
        }
        for observer in self.observers.read().iter() {
            changes.iter().for_each(observer);
        }
    }
}
