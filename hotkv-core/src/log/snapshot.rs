//! Writing a snapshot file, which is how compaction, backup, repair and a full sync all end.

use super::error::{Result, StorageError};
use super::file::FrameWriter;
use super::folder::{Folder, Name};
use super::format::{FILE_HEADER, FileKind, FrameBuffer, FrameKind, Mark};
use super::reader::FrameReader;

const FRAME_SIZE: usize = 64 << 10;
/// A sync of the log queues behind whatever else is on its way to the disk, so little may be.
const SYNC_EVERY: u64 = 1 << 20;

/// All the data at one moment.
pub(crate) trait Image {
    /// Passes on the records that rebuild the data, until `sink` fails.
    fn records(self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

impl Folder {
    /// Writes snapshot `number`, which takes the place of all older files at once. Log `number`
    /// must exist. Returns the snapshot's size.
    pub(super) fn write_snapshot(
        &self,
        kind: FileKind,
        number: u64,
        mark: &Mark,
        image: impl Image,
        keep_going: impl Fn() -> Result<()>,
    ) -> Result<u64> {
        let fill = |file: &mut FrameWriter| {
            file.write_mark(mark)?;
            let mut frame = FrameBuffer::default();
            image.records(&mut |record| {
                frame.push(record);
                if frame.body().len() >= FRAME_SIZE {
                    keep_going()?;
                    file.write(FrameKind::Records, &mut frame)?;
                }
                if file.end() - file.synced >= SYNC_EVERY {
                    file.file().sync()?;
                    file.synced = file.end();
                }
                Ok(())
            })?;
            file.write(FrameKind::Records, &mut frame)?;
            // Twice, because a repair cannot place the logs without it.
            file.write_mark(mark)?;
            file.write_seal()
        };
        Ok(self.create(kind, number, fill)?.end())
    }

    /// Replaces the whole content of a folder that no database has open.
    pub(super) fn overwrite(&self, kind: FileKind, mark: &Mark, image: impl Image) -> Result<()> {
        let number = self.list()?.next_number();
        self.prune(0)?;
        self.create_log(number)?;
        self.write_snapshot(kind, number, mark, image, || Ok(()))?;
        self.prune(number)
    }

    /// Whether it has anything but logs that were never written to.
    pub(crate) fn is_used(&self) -> Result<bool> {
        for name in self.list()?.names() {
            if matches!(name, Name::Snapshot(_))
                || self.open(name, false)?.size()? > FILE_HEADER as u64
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives an unused folder its data. If the process dies meanwhile, the folder is still unused,
    /// and yet cannot be opened as an empty database.
    pub(crate) fn write_first(&self, mark: &Mark, image: impl Image) -> Result<()> {
        if self.is_used()? {
            return Err(StorageError::NotEmpty { path: self.path().to_owned() });
        }
        self.overwrite(FileKind::Snapshot, mark, image).inspect_err(|_| _ = self.prune(u64::MAX))
    }

    /// Writes a backup, in place of an earlier one if nobody has written to that.
    pub(crate) fn write_backup(&self, mark: &Mark, image: impl Image) -> Result<()> {
        for name in self.list()?.names() {
            let file = FrameReader::open(self, name)?;
            let is_untouched = match name {
                Name::Log(_) => file.size() == FILE_HEADER as u64,
                Name::Snapshot(_) => file.header().is_ok_and(|it| it.kind == FileKind::Backup),
            };
            if !is_untouched {
                return Err(StorageError::NotABackup { path: self.path().to_owned() });
            }
        }
        self.overwrite(FileKind::Backup, mark, image)
    }
}
