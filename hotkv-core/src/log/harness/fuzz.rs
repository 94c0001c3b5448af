//! The body of the `log` fuzz target.

use std::collections::BTreeMap;

use super::workload::{STEPS, Worker};
use super::{SAMPLE, clock, dump, folder, open};
use crate::log::disk::simulated::SimulatedDisk;
use crate::log::format::{FILE_HEADER, FileHeader, FileKind, FrameHeader, FrameKind};
use crate::log::recovery::{self, OnDamage};
use crate::log::{Source, SyncMode};
use crate::{Db, Error, StorageError};

type Files = BTreeMap<String, Vec<u8>>;

/// A few bytes can describe a string of 512 MB, which is only slow to look at.
const MOST_LIVE_BYTES: u64 = 1 << 20;

/// Alters the sample folder as `input` says, and opens it.
///
/// The input is a list of edits, separated by `|`. Some damage the files, and others add frames
/// with good checksums, which mere mutation would never produce.
///
/// # Panics
///
/// If it has found a fault.
pub fn open_altered_folder(input: &[u8]) {
    let mut files: Files = SAMPLE.map(|(name, bytes)| (name.into(), bytes.into())).into();
    input.split(|&byte| byte == b'|').for_each(|edit| _ = alter(&mut files, edit));
    let disk = SimulatedDisk::holding(files.clone());
    let salvaged = recovery::read(&folder(&disk), OnDamage::Salvage, &mut |_| Ok(()));
    match open(&disk, SyncMode::Never, &clock()) {
        Ok(db) => {
            assert!(salvaged.is_ok_and(|it| it.report.is_intact()), "a check disagrees");
            if db.engine().live_bytes() <= MOST_LIVE_BYTES {
                use_and_reopen(&db, &disk).expect("a folder that opens is usable");
            }
        }
        Err(error) => {
            let is_io =
                matches!(&error, Error::Storage(it) if matches!(**it, StorageError::Io { .. }));
            assert!(!is_io, "it has read past the end of a file: {error}");
            assert!(disk.files() == files, "a refused open has changed the folder");
        }
    }
}

fn use_and_reopen(db: &Db, disk: &SimulatedDisk) -> crate::Result<()> {
    let (mut worker, unsynced) = (Worker::new(), db.unsynced());
    STEPS.iter().for_each(|&step| _ = worker.take(step, &db.as_any(), &unsynced));
    drop(worker);
    db.wait_aof(true, 0, crate::Timeout::Never).wait()?;
    let from_logs = disk.after_power_cut(0);
    db.compact()?;
    for disk in [from_logs, disk.after_power_cut(0)] {
        assert_eq!(dump(&open(&disk, SyncMode::Never, &clock())?)?, dump(db)?);
    }
    Ok(())
}

/// An edit is a letter, a byte that picks a file, and the letter's arguments.
fn alter(files: &mut Files, edit: &[u8]) -> Option<()> {
    let (&[action, file], arguments) = edit.split_first_chunk()?;
    let name = files.keys().nth(usize::from(file).checked_rem(files.len())?)?.clone();
    let bytes = files.get_mut(&name)?;
    let place = || arguments.split_first_chunk().map(|(at, rest)| (u16::from_le_bytes(*at), rest));
    match action {
        b'r' => add_frame(bytes, FrameKind::Records, 0, arguments)?,
        b'm' => add_frame(bytes, FrameKind::Mark, 0, arguments)?,
        b's' => add_frame(bytes, FrameKind::Seal, place()?.0.into(), &[])?,
        b'a' => bytes.extend(arguments),
        b't' => bytes.truncate(place()?.0.into()),
        b'w' => {
            let (offset, new) = place()?;
            bytes.iter_mut().skip(offset.into()).zip(new).for_each(|(old, new)| *old = *new);
        }
        b'd' => _ = files.remove(&name),
        b'n' => {
            let number = u64::from(file % 8);
            let header = FileHeader { kind: FileKind::Log, number, salt: number };
            files.insert(format!("{number:010}.log"), header.encode().into());
        }
        _ => {}
    }
    Some(())
}

fn add_frame(file: &mut Vec<u8>, kind: FrameKind, synced: u64, body: &[u8]) -> Option<()> {
    let salt = FileHeader::decode(file.first_chunk::<FILE_HEADER>()?).ok()?.salt;
    file.extend(FrameHeader::new(kind, body, synced, salt).encode(file.len() as u64, salt));
    file.extend(body);
    Some(())
}
