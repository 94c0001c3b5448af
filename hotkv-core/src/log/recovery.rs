//! Reading a folder back, and telling a torn tail from damage.
//!
//! Unsynced writes reach the disk in any order, so intact frames may follow a bad one without
//! anything being wrong. A bad frame is damage only if a later frame says that it had been synced.

use std::time::{Duration, Instant};

use super::error::{Damage, Result, StorageError};
use super::file::{DataFile, FrameWriter};
use super::folder::{FIRST_LOG, Folder, Listing, Name};
use super::format::{FILE_HEADER, FileHeader, FrameKind, Mark};
use super::reader::FrameReader;
use super::report::Report;

const BAD_FRAME: &str = "a frame is incomplete or fails its checksum";
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Applies whole records, or says why it cannot.
pub(crate) type Replay<'a> = &'a mut dyn FnMut(&[u8]) -> std::result::Result<(), String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnDamage {
    Stop,
    /// Note it in the report and load what can still be trusted.
    Salvage,
}

/// What reading a folder found.
#[derive(Default)]
pub(super) struct Recovered {
    pub(super) report: Report,
    /// Where the loaded data stands.
    pub(super) mark: Mark,
    pub(super) snapshot_size: u64,
    logs: Vec<LogExtent>,
}

/// The part of a log that stays.
struct LogExtent {
    header: FileHeader,
    end: u64,
    /// Up to here the log is known to be on the disk.
    synced: u64,
}

/// Replays the folder's content. Changes nothing on the disk.
pub(super) fn read(folder: &Folder, on_damage: OnDamage, replay: Replay<'_>) -> Result<Recovered> {
    let listing = folder.list()?;
    let mut recovered = Recovered::default();
    for name in listing.names() {
        // Opening them all first also finds a newer format before any time is spent.
        let size = FrameReader::open(folder, name)?.size();
        recovered.report.files.push((folder.path_of(name), size));
    }
    let mut recovery = Recovery {
        folder,
        on_damage,
        replay,
        recovered,
        has_position: listing.snapshot.is_none(),
        loaded: 0,
        last_progress: (0, Instant::now()),
    };
    if let Some(number) = listing.snapshot {
        recovery.read_snapshot(number)?;
    }
    recovery.read_logs(&listing)?;
    Ok(recovery.recovered)
}

struct Recovery<'a, 'r> {
    folder: &'a Folder,
    on_damage: OnDamage,
    replay: Replay<'r>,
    recovered: Recovered,
    /// False while no intact mark has told where the snapshot stands.
    has_position: bool,
    loaded: u64,
    last_progress: (u64, Instant),
}

impl Recovery<'_, '_> {
    /// A snapshot was synced before it got its name, so any flaw in it is damage.
    fn read_snapshot(&mut self, number: u64) -> Result<()> {
        let mut file = FrameReader::open(self.folder, Name::Snapshot(number))?;
        self.recovered.snapshot_size = file.size();
        if let Err(damage) = file.header() {
            self.damaged(damage)?;
        }
        loop {
            let start = file.offset();
            let is_at_end = start == file.size();
            let outcome = match file.next()? {
                Some((header, body)) => match header.kind {
                    FrameKind::Records => self.apply(body),
                    FrameKind::Mark => decode_mark(body).map(|mark| {
                        self.recovered.mark = mark;
                        self.has_position = true;
                    }),
                    FrameKind::Seal => return Ok(()),
                },
                None if is_at_end => {
                    return self.damaged(file.damage(start, start, "the file is cut short"));
                }
                // Most keys lie within one frame, so the frames that follow are worth having.
                None => file.skip_bad_frame().map(|()| Err(BAD_FRAME.to_owned()))?,
            };
            if let Err(reason) = outcome {
                self.damaged(file.damage(start, file.offset(), reason))?;
            }
        }
    }

    fn read_logs(&mut self, listing: &Listing) -> Result<()> {
        let first = listing.snapshot.unwrap_or(FIRST_LOG);
        let unbroken = listing.logs.iter().zip(first..).take_while(|(n, due)| *n == due).count();
        let (logs, stranded) = listing.logs.split_at(unbroken);
        let has_gap = !stranded.is_empty() || (logs.is_empty() && listing.snapshot.is_some());
        let missing = has_gap.then(|| {
            let name = match listing.snapshot {
                None if logs.is_empty() => Name::Snapshot(stranded[0]),
                _ => Name::Log(first + unbroken as u64),
            };
            let (path, reason) = (self.folder.path_of(name), "the file is missing".to_owned());
            Damage { path, offset: 0, length: 0, reason }
        });
        // Where the logs read so far end. The first one may start before its snapshot.
        let mut position = None;
        let mut end_of_previous = None;
        for (index, &number) in logs.iter().enumerate() {
            let mut file = FrameReader::open(self.folder, Name::Log(number))?;
            let later = &listing.logs[index + 1..];
            let continues = self.read_log(&mut file, &mut position)?;
            let start = file.offset();
            let end = file.written_end(start)?;
            if continues && end == start {
                end_of_previous = Some(file.damage(start, start, "the file is cut short"));
                continue;
            }
            let tail = file.damage(start, end, BAD_FRAME);
            let synced = file.latest_synced()?;
            match end_of_previous.filter(|_| !continues) {
                Some(cut) => self.end_early(cut, synced > 0, Some(tail), later)?,
                None => {
                    let was_synced = synced > start || !continues || self.is_short(position);
                    self.end_early(tail, was_synced, None, later)?;
                }
            }
            return missing.map_or(Ok(()), |missing| self.damaged(missing));
        }
        if let Some(missing) = missing {
            return self.end_early(missing, true, None, stranded);
        }
        match end_of_previous {
            Some(cut) if self.is_short(position) => self.damaged(cut),
            _ => Ok(()),
        }
    }

    /// Whether the logs end before the snapshot's position, up to which they had been synced.
    fn is_short(&self, position: Option<u64>) -> bool {
        position.is_some_and(|end| end < self.recovered.mark.position)
    }

    /// Replays frames up to the first bad one. Returns false, having replayed nothing, if the log
    /// does not start where the data so far ends.
    fn read_log(&mut self, file: &mut FrameReader, position: &mut Option<u64>) -> Result<bool> {
        let mut synced = 0;
        let mut end = file.offset();
        let header = file.header();
        if let Err(damage) = &header {
            self.damaged(damage.clone())?;
        }
        let continues = loop {
            let Some((frame, body)) = file.next()? else { break true };
            let outcome = match (frame.kind, *position) {
                (FrameKind::Seal, _) => Ok(()),
                (FrameKind::Mark, _) => match decode_mark(body) {
                    Ok(mark) if self.is_next(&mark, *position) => {
                        *position = Some(mark.position);
                        self.recovered.mark.history = mark.history;
                        Ok(())
                    }
                    Ok(_) if end == FILE_HEADER as u64 => break false,
                    _ => Err("a mark is out of place".to_owned()),
                },
                (FrameKind::Records, None) => Err("the log does not start with a mark".to_owned()),
                (FrameKind::Records, Some(start)) => {
                    let after = start + body.len() as u64;
                    let in_snapshot = self.recovered.mark.position.saturating_sub(start);
                    *position = Some(after);
                    self.recovered.mark.position = self.recovered.mark.position.max(after);
                    self.apply(body.get(in_snapshot as usize..).unwrap_or_default())
                }
            };
            if let Err(reason) = outcome {
                self.damaged(file.damage(end, file.offset(), reason))?;
            }
            end = file.offset();
            synced = frame.synced;
        };
        file.rewind(end);
        self.recovered.logs.extend(header.map(|header| LogExtent { header, end, synced }));
        Ok(continues)
    }

    fn is_next(&mut self, mark: &Mark, position: Option<u64>) -> bool {
        if !std::mem::replace(&mut self.has_position, true) {
            self.recovered.mark.position = mark.position;
        }
        match position {
            Some(position) => mark.position == position,
            None => mark.position <= self.recovered.mark.position,
        }
    }

    /// The history stops at `flaw`: nothing after it can be applied to the data before it.
    fn end_early(
        &mut self,
        flaw: Damage,
        mut was_synced: bool,
        next: Option<Damage>,
        later: &[u64],
    ) -> Result<()> {
        let mut dropped = Vec::from_iter(next);
        for &number in later {
            let mut file = FrameReader::open(self.folder, Name::Log(number))?;
            let start = file.offset();
            let end = file.written_end(start)?;
            dropped.extend((end > start).then(|| file.damage(start, end, "")));
            was_synced |= file.latest_synced()? > 0;
            match file.header() {
                Ok(header) => self.recovered.logs.push(LogExtent { header, end: start, synced: 0 }),
                Err(damage) => self.damaged(damage)?,
            }
        }
        if !was_synced {
            self.recovered.report.torn_bytes =
                flaw.length + dropped.iter().map(|part| part.length).sum::<u64>();
            self.recovered.report.torn_at = Some((flaw.path, flaw.offset));
            return Ok(());
        }
        self.damaged(flaw)?;
        let reason = "it follows earlier damage";
        dropped.into_iter().try_for_each(|it| self.damaged(Damage { reason: reason.into(), ..it }))
    }

    fn apply(&mut self, records: &[u8]) -> std::result::Result<(), String> {
        self.loaded += records.len() as u64;
        if self.loaded - self.last_progress.0 >= 1 << 20 {
            self.last_progress.0 = self.loaded;
            if self.last_progress.1.elapsed() >= PROGRESS_EVERY {
                self.last_progress.1 = Instant::now();
                let (loaded, total) = (self.loaded >> 20, self.recovered.report.size() >> 20);
                tracing::info!("loading {}: {loaded} of {total} MiB", self.folder.path().display());
            }
        }
        (self.replay)(records)
    }

    fn damaged(&mut self, damage: Damage) -> Result<()> {
        if self.on_damage == OnDamage::Stop {
            return Err(StorageError::Damaged(damage));
        }
        self.recovered.report.damage.push(damage);
        Ok(())
    }
}

fn decode_mark(body: &[u8]) -> std::result::Result<Mark, String> {
    Mark::decode(body).ok_or_else(|| "a mark is not valid".to_owned())
}

impl Recovered {
    /// The bytes in the logs.
    pub(super) fn logs_size(&self) -> u64 {
        self.logs.iter().map(|log| log.end).sum()
    }

    /// Drops the torn tail, makes all that was loaded durable, and returns the log to write to.
    pub(super) fn resume(&self, folder: &Folder) -> Result<FrameWriter> {
        // The last process may have been killed between a rename and its sync.
        folder.sync()?;
        folder.prune(self.logs.first().map_or(0, |log| log.header.number))?;
        let mut last = None;
        for log in &self.logs {
            let file = folder.open(Name::Log(log.header.number), true)?;
            file.truncate(log.end)?;
            write_again(&file, log.synced.max(FILE_HEADER as u64), log.end)?;
            file.sync()?;
            last = Some(FrameWriter::resume(file, log.header, log.end));
        }
        let mut last = last.map_or_else(|| folder.create_log(FIRST_LOG), Ok)?;
        last.synced = last.end();
        Ok(last)
    }
}

/// After a failed sync, Linux still shows the data to readers but never tries to store it again.
fn write_again(file: &DataFile, start: u64, end: u64) -> Result<()> {
    const STEP: usize = 64 << 10;
    let mut buffer = Vec::new();
    for offset in (start..end).step_by(STEP) {
        buffer.resize((end - offset).min(STEP as u64) as usize, 0);
        file.read(offset, &mut buffer)?;
        file.write(offset, &buffer)?;
    }
    Ok(())
}
