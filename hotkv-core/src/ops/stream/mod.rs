//! The types that the stream operations of [`Store`] take and return.
//!
//! A stream is a log of entries with growing ids. [`Store::xread`] follows it from any id. A
//! consumer group shares it out instead: [`Store::xreadgroup`] hands each entry to one consumer, and
//! the entry stays *pending* until [`Store::xack`]. What a failed worker leaves pending, another
//! can claim.
//!
//! ```
//! use std::time::Duration;
//! use hotkv_core::Db;
//! use hotkv_core::stream::GroupStart;
//!
//! let db = Db::in_memory();
//! db.xgroup_create("jobs", "workers", GroupStart::End)?;
//! db.xadd("jobs", [("task", "resize")])?;
//!
//! let read = db.xreadgroup("workers", "alice", ["jobs"], Some(10), Duration::from_secs(5));
//! for batch in read.wait()?.unwrap_or_default() {
//!     for job in batch.entries {
//!         assert_eq!(job.fields.get("task"), Some(&b"resize"[..]));
//!         db.xack(&batch.key, "workers", [job.id])?;
//!     }
//! }
//! assert_eq!(db.xpending("jobs", "workers")?.count, 0);
//! # Ok::<(), hotkv_core::Error>(())
//! ```

mod add;
mod claim;
mod group;
mod info;
mod pending;
mod range;
mod read;
mod read_group;
mod remove;
mod visit;

use std::time::{Duration, SystemTime};

pub use self::add::{AddOptions, IdempotenceLimits, NewId};
pub use self::claim::{ClaimOptions, Claimed, DeliveryTime};
pub use self::group::{GroupOptions, GroupStart};
pub use self::info::{ConsumerInfo, GroupDetails, GroupInfo, StreamDetails, StreamInfo};
pub use self::pending::{Holder, Nack, NackOptions, PendingEntry, PendingFilter, PendingSummary};
pub use self::range::Entry;
pub use self::read::{Batch, ReadFrom};
pub use self::read_group::{GroupEntry, GroupRead, GroupReadOptions, Prior};
pub use self::remove::{Deletion, References, Trim};
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::types::stream::Stream;
pub use crate::types::stream::{Fields, StreamId};
use crate::{Access, Error, Result, Store, clock};

impl<A: Access> Store<A> {
    /// Looks at a stream, if there is one, with the time in Unix milliseconds.
    fn read_stream<R>(
        &self,
        key: &[u8],
        read: impl FnOnce(&Stream, u64) -> Result<R>,
    ) -> Result<Option<R>> {
        self.run(key, |locked, key| {
            let now = now(locked.now());
            locked.read(key)?.map(|stream| read(stream, now)).transpose()
        })
    }

    /// Changes a stream, if there is one.
    #[inline]
    fn edit_stream<R>(
        &self,
        key: &[u8],
        edit: impl FnOnce(&mut Stream, &mut Changes<'_, '_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.run(key, |locked, key| locked.edit(key, edit))
    }

    /// Changes a stream that must have `group`. `edit` gives `None` if it does not.
    fn edit_group<R>(
        &self,
        key: &[u8],
        group: &[u8],
        edit: impl FnOnce(&mut Stream, &mut Changes<'_, '_>) -> Option<R>,
    ) -> Result<R> {
        let edited = self.edit_stream(key, |stream, changes| Ok(edit(stream, changes)))?;
        edited.flatten().ok_or_else(|| no_such_key_or_group(key, group, ""))
    }
}

/// Ids are gathered before locking, because an iterator is the user's code.
#[inline]
fn collect_ids(ids: impl IntoIterator<Item = StreamId>) -> Gathered<StreamId> {
    Gathered::from_iter(ids)
}

/// The engine's time in the unsigned form that ids and stamps have.
fn now(unix_millis: i64) -> u64 {
    unix_millis.try_into().unwrap_or(0)
}

fn whole_millis(duration: Duration) -> u64 {
    now(clock::millis(duration))
}

fn system_time(unix_millis: u64) -> SystemTime {
    let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(unix_millis));
    time.unwrap_or(SystemTime::UNIX_EPOCH)
}

#[cold]
fn no_such_group(key: &[u8], group: &[u8]) -> Error {
    let (key, group) = (String::from_utf8_lossy(key), String::from_utf8_lossy(group));
    Error::NoGroup(format!("No such consumer group '{group}' for key name '{key}'").into())
}

#[cold]
fn no_such_key_or_group(key: &[u8], group: &[u8], context: &str) -> Error {
    let (key, group) = (String::from_utf8_lossy(key), String::from_utf8_lossy(group));
    Error::NoGroup(format!("No such key '{key}' or consumer group '{group}'{context}").into())
}
