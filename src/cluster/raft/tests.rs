use std::io;
use std::sync::Arc;

use nacre_storage::{Options, Store};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::{Machine, RaftLog, Types};
use crate::state::State;

struct FreshStore;

fn open() -> io::Result<(TempDir, RaftLog, Machine)> {
    let dir = TempDir::new()?;
    let store = Store::open(Options::new(dir.path().join("data")))?;
    let state = Arc::new(State::open(store.tables().clone())?);
    Ok((dir, RaftLog::new(store.log().clone()), Machine::new(store, state)?))
}

impl StoreBuilder<Types, RaftLog, Machine, TempDir> for FreshStore {
    async fn build(&self) -> Result<(TempDir, RaftLog, Machine), StorageError<Types>> {
        Ok(open().unwrap())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_passes_the_storage_suite_of_openraft() {
    Suite::test_all(FreshStore).await.unwrap();
}
