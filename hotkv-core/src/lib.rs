//! Work queues in a library: push jobs onto lists, sorted sets and streams, and let workers sleep
//! until one arrives. It behaves like Redis 7, with no server to run.
//!
//! ```
//! use std::time::Duration;
//! use hotkv_core::Db;
//!
//! let db = Db::in_memory();
//! let worker = std::thread::spawn({
//!     let db = db.clone();
//!     move || db.blpop(["jobs"], Duration::from_secs(5)).wait()
//! });
//!
//! db.rpush("jobs", ["resize:img-881"])?;
//! let job = worker.join().unwrap()?.expect("in time");
//! assert_eq!(job.value, "resize:img-881");
//! # Ok::<(), hotkv_core::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Open a database | [`Db`], [`Builder`] |
//! | Find an operation, by its Redis name | [`Store`] |
//! | Wait, with `.await` or on a thread | [`Wait`], [`Timeout`], [`Unblocker`] |
//! | Make several operations one step | [`Store::atomically`], [`Watch`] |
//! | Write from async code or in batches | [`Unsynced`] |
//! | Keep the data on disk | [`Db::open`], [`SyncMode`], [`Store::wait_aof`], [`Db::backup`] |
//! | See what goes on | [`Store::stats`], [`Store::key_stats`] |
//! | Bring data from Redis | [`rdb`] |
//! | Keep a copy elsewhere | [`Store::wait_replicas`], [`replication`] |
//!
//! The `tokio` feature makes waits count against tokio's cooperative budget, and adds
//! `Builder::tokio_timer`. Waits work on tokio, or any other executor, without it.

mod background;
mod bits;
mod clock;
mod effect;
mod end;
mod engine;
mod error;
pub mod glob;
mod handle;
mod histogram;
mod journal;
mod keyspace;
mod log;
pub mod number;
mod ops;
pub mod rdb;
pub mod replication;
pub mod slot;
mod sync;
mod types;
mod wait;

pub use bytes::Bytes;
pub use clock::ManualClock;
pub use end::End;
pub use error::{Error, Result};
pub use handle::{Access, AnyStore, Builder, Db, LogStatus, Store, Transaction, Unsynced, Watch};
pub use histogram::Histogram;
pub use keyspace::KeyType;
#[cfg(fuzzing)]
#[doc(hidden)]
pub use log::open_altered_folder;
pub use log::{Damage, Report, StorageError, SyncMode};
pub use ops::confirm::Synced;
pub use ops::expiry::{ExpireIf, Expiry, Lifetime};
pub use ops::keys::{Page, Scan};
pub use ops::list::{ListSearch, Side};
pub use ops::list_move_any::Moved;
pub use ops::list_pops::{Popped, PoppedMany};
pub use ops::sort::Sort;
pub use ops::stats::{DatabaseStats, KeyStats, Stats};
pub use ops::stream;
pub use ops::string::{SetExpiry, SetIf, SetOptions};
pub use ops::zset::{
    AddIf, Added, Aggregate, Extreme, PackedRange, PoppedMember, PoppedMembers, Scored, Weighting,
    ZRange,
};
pub use types::string::bitfield::{BitField, BitFieldOp, Overflow};
pub use types::string::bits::{BitOp, BitRange, BitUnit};
pub use types::string::lcs::Lcs;
pub use wait::{Outcome, Timeout, Unblock, Unblocker, Wait};
