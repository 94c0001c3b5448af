//! The end of the log on the disk: the file being written, and the syncs that it is owed.

use std::mem;
use std::sync::Arc;

use crate::log::Position;
use crate::log::error::Result;
use crate::log::file::{DataFile, FrameWriter};
use crate::log::format::{FrameBuffer, FrameKind, Mark};

pub(super) struct Output {
    pub(super) file: FrameWriter,
    /// Where the frames written so far end.
    pub(super) mark: Mark,
    /// The bytes in all the logs before `file` that follow the snapshot.
    pub(super) earlier_size: u64,
    /// Earlier logs that still need a sync, oldest first.
    retired: Vec<Arc<DataFile>>,
    /// Whether there are records or marks that no sync has started on.
    has_news: bool,
}

/// A sync. It runs without the lock of [`Output`], so that writes go on meanwhile.
pub(super) struct Flush {
    retired: Vec<Arc<DataFile>>,
    file: Arc<DataFile>,
    end: u64,
    has_news: bool,
}

impl Flush {
    pub(super) fn run(&self) -> Result<()> {
        self.retired.iter().chain([&self.file]).try_for_each(|file| file.sync())
    }
}

impl Output {
    pub(super) fn new(file: FrameWriter, mark: Mark, earlier_size: u64) -> Self {
        // A crash may have left the last frames without a seal.
        let has_news = !file.is_empty();
        Self { file, mark, earlier_size, retired: Vec::new(), has_news }
    }

    pub(super) fn size(&self) -> u64 {
        self.earlier_size + self.file.end()
    }

    /// Writes the records as one frame, and empties the buffer.
    pub(super) fn write_records(&mut self, records: &mut FrameBuffer) -> Result<()> {
        self.mark_start()?;
        let length = records.body().len() as Position;
        self.file.write(FrameKind::Records, records)?;
        (self.mark.position, self.has_news) = (self.mark.position + length, true);
        Ok(())
    }

    pub(super) fn write_history(&mut self, history: Vec<u8>) -> Result<()> {
        (self.mark.history, self.has_news) = (history, true);
        self.file.write_mark(&self.mark)
    }

    pub(super) fn switch_to(&mut self, file: FrameWriter) {
        let old = mem::replace(&mut self.file, file);
        self.earlier_size += old.end();
        self.retired.push(Arc::clone(old.file()));
    }

    pub(super) fn begin_flush(&mut self) -> Flush {
        Flush {
            retired: mem::take(&mut self.retired),
            file: Arc::clone(self.file.file()),
            end: self.file.end(),
            has_news: mem::take(&mut self.has_news),
        }
    }

    /// The next frame will say how much is synced, so that a flaw in that part cannot pass for a
    /// torn tail. If no records are about to be written, a seal says it.
    pub(super) fn end_flush(&mut self, flush: &Flush, appended: Position) -> Result<()> {
        if !Arc::ptr_eq(&flush.file, self.file.file()) {
            self.has_news |= flush.has_news;
            return Ok(());
        }
        self.file.synced = flush.end;
        if flush.has_news && appended == self.mark.position {
            self.mark_start()?;
            self.file.write_seal()?;
        }
        Ok(())
    }

    /// A log is created ahead of its use, and learns where it starts with its first frame.
    fn mark_start(&mut self) -> Result<()> {
        if self.file.is_empty() { self.file.write_mark(&self.mark) } else { Ok(()) }
    }
}
