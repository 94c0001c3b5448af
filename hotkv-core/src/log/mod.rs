//! Durability: a folder of logs and snapshots. Records are opaque bytes here.
//!
//! - `format`, `file` and `reader` are the bytes of a file, and `folder` is the set of files.
//! - `commit` and `stage` take records to the disk, many writers at a time.
//! - `snapshot` and `compaction` keep the folder small.
//! - `recovery` reads it back, and `repair` salvages it.
//! - `storage` ties these together, on top of a `disk` that tests replace.

mod bell;
mod commit;
mod compaction;
pub(crate) mod disk;
mod error;
mod file;
mod folder;
mod format;
#[cfg(any(test, fuzzing))]
mod harness;
mod mode;
mod reader;
mod recovery;
mod repair;
mod report;
mod snapshot;
mod stage;
mod storage;
#[cfg(test)]
mod tests;

pub(crate) use commit::Log;
pub(crate) use compaction::Source;
pub use error::{Damage, StorageError};
pub(crate) use folder::Folder;
pub(crate) use format::Mark;
#[cfg(fuzzing)]
pub use harness::open_altered_folder;
pub(crate) use mode::Level;
pub use mode::SyncMode;
pub(crate) use recovery::Replay;
pub(crate) use repair::Inspection;
pub use report::Report;
pub(crate) use snapshot::Image;
pub(crate) use stage::Enlistment;
pub(crate) use storage::Storage;

/// A place in a history of writes: the number of record bytes since the history began.
pub(crate) type Position = u64;
