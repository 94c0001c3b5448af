//! One open file, and writing frames to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::File;
use super::error::{Result, StorageError};
use super::format::{FILE_HEADER, FileHeader, FrameBuffer, FrameHeader, FrameKind, Mark};

/// A file whose errors carry its path.
pub(super) struct DataFile {
    file: Box<dyn File>,
    path: PathBuf,
}

impl DataFile {
    pub(super) fn new(file: Box<dyn File>, path: PathBuf) -> Self {
        Self { file, path }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn size(&self) -> Result<u64> {
        self.file.size().map_err(StorageError::io("read", &self.path))
    }

    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read(offset, buffer).map_err(StorageError::io("read", &self.path))
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write(offset, bytes).map_err(StorageError::io("write", &self.path))
    }

    pub(super) fn truncate(&self, size: u64) -> Result<()> {
        self.file.truncate(size).map_err(StorageError::io("truncate", &self.path))
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync().map_err(StorageError::io("sync", &self.path))
    }
}

/// Appends frames to a file.
pub(super) struct FrameWriter {
    /// Shared, so that one thread can sync the file while another writes to it.
    file: Arc<DataFile>,
    header: FileHeader,
    end: u64,
    /// Where the zeros written by [`Self::prepare_space`] end.
    prepared: u64,
    /// What the next frame declares synced. In a log, anything but zero also declares that all
    /// earlier logs are synced.
    pub(super) synced: u64,
}

impl FrameWriter {
    pub(super) fn start(file: DataFile, header: FileHeader) -> Result<Self> {
        file.write(0, &header.encode())?;
        Ok(Self::resume(file, header, FILE_HEADER as u64))
    }

    pub(super) fn resume(file: DataFile, header: FileHeader, end: u64) -> Self {
        Self { file: Arc::new(file), header, end, prepared: end, synced: 0 }
    }

    pub(super) fn file(&self) -> &Arc<DataFile> {
        &self.file
    }

    pub(super) fn number(&self) -> u64 {
        self.header.number
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn is_empty(&self) -> bool {
        self.end == FILE_HEADER as u64
    }

    /// Writes the frame and empties it.
    pub(super) fn write(&mut self, kind: FrameKind, frame: &mut FrameBuffer) -> Result<()> {
        let salt = self.header.salt;
        let header = FrameHeader::new(kind, frame.body(), self.synced, salt);
        let bytes = frame.with_header(header.encode(self.end, salt));
        self.file.write(self.end, bytes)?;
        self.end += bytes.len() as u64;
        frame.clear();
        Ok(())
    }

    pub(super) fn write_mark(&mut self, mark: &Mark) -> Result<()> {
        self.write(FrameKind::Mark, &mut mark.encode())
    }

    pub(super) fn write_seal(&mut self) -> Result<()> {
        self.write(FrameKind::Seal, &mut FrameBuffer::default())
    }

    pub(super) fn drop_prepared_space(&mut self) -> Result<()> {
        if self.prepared > self.end {
            self.file.truncate(self.end)?;
            self.prepared = self.end;
        }
        Ok(())
    }

    /// Keeps zeros written ahead of the frames. Syncing a frame that overwrites them changes none
    /// of the file's metadata, and takes half as long. Space that is only reserved does not help.
    pub(super) fn prepare_space(&mut self) {
        static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
        if self.prepared > self.end {
            return;
        }
        self.prepared = self.end;
        let goal = self.end + self.end.clamp(256, 128 << 10);
        while self.prepared < goal {
            let zeros = &ZEROS[..ZEROS.len().min((goal - self.prepared) as usize)];
            let outcome = self.file.write(self.prepared, zeros);
            self.prepared += zeros.len() as u64;
            if outcome.is_err() {
                // The frames themselves may still fit.
                return;
            }
        }
    }
}
