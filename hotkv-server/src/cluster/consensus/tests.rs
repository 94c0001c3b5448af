use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::*;
use crate::cluster::topology::Keeper;

struct InNewFolder;

impl StoreBuilder<Types, Log, StateMachine, TempDir> for InNewFolder {
    async fn build(&self) -> Result<(TempDir, Log, StateMachine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let log = Log(Folder::open(folder.path()).unwrap());
        let machine = StateMachine::load(log.0.clone(), Box::new(Keeper::new().0)).unwrap();
        Ok((folder, log, machine))
    }
}

#[tokio::test]
async fn the_storage_passes_the_suite_of_openraft() {
    Suite::test_all(InNewFolder).await.unwrap();
}
