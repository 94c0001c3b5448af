//! A whole database on a simulated disk, for the tests and the fuzz target.

mod fuzz;
pub(super) mod workload;

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub use self::fuzz::open_altered_folder;
use super::disk::simulated::SimulatedDisk;
use super::{Folder, SyncMode};
use crate::engine::Engine;
use crate::{AnyStore, Builder, Bytes, Db, KeyType, ManualClock, Result, ZRange};

const DATABASES: u16 = 2;

/// The files of `tests/data/format-1`.
pub(super) const SAMPLE: [(&str, &[u8]); 2] = [
    ("0000000002.log", include_bytes!("../../../tests/data/format-1/0000000002.log")),
    ("0000000002.snapshot", include_bytes!("../../../tests/data/format-1/0000000002.snapshot")),
];

pub(super) fn folder(disk: &SimulatedDisk) -> Folder {
    Folder::new(disk.clone(), Path::new("data"))
}

/// A clock that starts at the same time in every run.
pub(super) fn clock() -> ManualClock {
    let clock = ManualClock::new();
    clock.set_system_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000));
    clock
}

pub(super) fn options(clock: &ManualClock) -> Builder {
    Db::builder().databases(DATABASES).clock(clock.clone())
}

pub(super) fn open(disk: &SimulatedDisk, mode: SyncMode, clock: &ManualClock) -> Result<Db> {
    Engine::open(&options(clock).sync_mode(mode), folder(disk)).map(Db::new)
}

/// All the data, as text. It comes from the public reads, so it owes nothing to the log's own
/// description of a value, and it does not change with the time.
pub(super) fn dump(db: &Db) -> Result<String> {
    let unsynced = db.unsynced();
    let mut db = unsynced.as_any();
    let mut text = format!("metadata {:?}\n", db.metadata(workload::METADATA)?);
    for database in 0..DATABASES {
        db.select(database.into())?;
        for key in sorted(db.keys("*")?) {
            let (expiry, value) = (db.pexpiretime(&key)?, dump_value(&db, &key)?);
            let _ = writeln!(text, "{database} {key:?} {expiry:?} {value}");
        }
    }
    Ok(text)
}

fn dump_value(db: &AnyStore<'_>, key: &Bytes) -> Result<String> {
    Ok(match db.key_type(key)? {
        None => String::new(),
        Some(KeyType::String) => format!("string {:?}", db.get(key)?),
        Some(KeyType::List) => format!("list {:?}", db.lrange(key, 0, -1)?),
        Some(KeyType::SortedSet) => format!("zset {:?}", db.zrange(key, ZRange::scores(..))?),
        Some(KeyType::Hash) => format!("hash {:?}", sorted(db.hgetall(key)?)),
        Some(KeyType::Set) => format!("set {:?}", sorted(db.smembers(key)?)),
        Some(KeyType::Stream) => dump_stream(db, key)?,
    })
}

fn dump_stream(db: &AnyStore<'_>, key: &Bytes) -> Result<String> {
    let millis = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let stream = db.xinfo_stream_full(key, None)?;
    let (last, deleted) = (stream.info.last_id, stream.info.max_deleted_id);
    let added = stream.info.entries_added;
    let mut lines = vec![format!("stream, last {last}, deleted {deleted}, added {added}")];
    lines.extend(stream.entries.iter().map(|entry| format!("{} {:?}", entry.id, entry.fields)));
    for group in stream.groups {
        let (name, last) = (group.info.name, group.info.last_delivered_id);
        lines.push(format!("group {name:?}, at {last}, read {:?}", group.info.entries_read));
        for (consumer, _) in group.consumers {
            let (seen, active) = (millis(consumer.seen_at), consumer.active_at.map(millis));
            lines.push(format!("consumer {:?}, seen {seen:?}, active {active:?}", consumer.name));
        }
        for entry in group.pending {
            let holder = entry.holder.map(|holder| (holder.consumer, millis(holder.since)));
            lines.push(format!("pending {}, {holder:?}, {} times", entry.id, entry.deliveries));
        }
    }
    Ok(lines.join("\n  "))
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
