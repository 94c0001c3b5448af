//! Reading the frames of one file, and finding the next frame after a bad one.

use super::error::{Damage, Result, StorageError};
use super::file::DataFile;
use super::folder::{Folder, Name};
use super::format::{BadHeader, FILE_HEADER, FRAME_HEADER, FileHeader, FrameHeader};

const READ_AHEAD: usize = 256 << 10;

pub(super) struct FrameReader {
    file: DataFile,
    size: u64,
    /// `None` if it is damaged or belongs to another file.
    header: Option<FileHeader>,
    salt: u64,
    /// Where the next frame should start.
    offset: u64,
    window: Vec<u8>,
    window_offset: u64,
}

impl FrameReader {
    pub(super) fn open(folder: &Folder, name: Name) -> Result<Self> {
        let file = folder.open(name, false)?;
        let size = file.size()?;
        let mut bytes = [0; FILE_HEADER];
        if size >= FILE_HEADER as u64 {
            file.read(0, &mut bytes)?;
        }
        let (header, salt) = match FileHeader::decode(&bytes) {
            Ok(header) => ((Name::of(header) == name).then_some(header), header.salt),
            Err(BadHeader::Damaged { salt }) => (None, salt),
            Err(BadHeader::Newer { version }) => {
                return Err(StorageError::NewerFormat { path: file.path().to_owned(), version });
            }
        };
        let offset = size.min(FILE_HEADER as u64);
        Ok(Self { file, size, header, salt, offset, window: Vec::new(), window_offset: 0 })
    }

    pub(super) fn header(&self) -> std::result::Result<FileHeader, Damage> {
        self.header
            .ok_or_else(|| self.damage(0, FILE_HEADER as u64, "the file header is not valid"))
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes back to the start of a frame that was read.
    pub(super) fn rewind(&mut self, offset: u64) {
        self.offset = offset;
    }

    pub(super) fn damage(&self, start: u64, end: u64, reason: impl Into<String>) -> Damage {
        let path = self.file.path().to_owned();
        Damage { path, offset: start, length: end.saturating_sub(start), reason: reason.into() }
    }

    /// The next frame, or `None`, without moving on, if no whole and intact frame starts here.
    pub(super) fn next(&mut self) -> Result<Option<(FrameHeader, &[u8])>> {
        let Some(header) = self.header_at(self.offset)? else { return Ok(None) };
        let start = self.offset + FRAME_HEADER as u64;
        let Some(body) = self.load(start, header.length)? else { return Ok(None) };
        let body = &self.window[body];
        if !header.matches(body, self.salt) {
            return Ok(None);
        }
        self.offset = start + header.length;
        Ok(Some((header, body)))
    }

    /// Moves past the bad frame here to the next intact frame header, or to the end of the file.
    pub(super) fn skip_bad_frame(&mut self) -> Result<()> {
        let known_size = self.header_at(self.offset)?.map(|bad| FRAME_HEADER as u64 + bad.length);
        self.offset = self.size.min(self.offset + known_size.unwrap_or(1));
        while self.offset < self.size && self.header_at(self.offset)?.is_none() {
            self.offset += 1;
        }
        Ok(())
    }

    /// The most that any frame from here on declares synced. Ends the reading.
    pub(super) fn latest_synced(&mut self) -> Result<u64> {
        let mut synced = 0;
        while self.offset < self.size {
            synced = synced.max(self.header_at(self.offset)?.map_or(0, |header| header.synced));
            self.skip_bad_frame()?;
        }
        Ok(synced)
    }

    /// Where the file ends, not counting the zeros that were written ahead of the frames.
    /// The answer is at least `start`.
    pub(super) fn written_end(&mut self, start: u64) -> Result<u64> {
        let mut end = self.size;
        while end > start {
            let from = end.saturating_sub(READ_AHEAD as u64).max(start);
            let Some(bytes) = self.load(from, end - from)? else { break };
            if let Some(last) = self.window[bytes].iter().rposition(|&byte| byte != 0) {
                return Ok(from + last as u64 + 1);
            }
            end = from;
        }
        Ok(start)
    }

    #[inline]
    fn header_at(&mut self, offset: u64) -> Result<Option<FrameHeader>> {
        let bytes = self.load(offset, FRAME_HEADER as u64)?;
        let bytes = bytes.and_then(|bytes| self.window[bytes].first_chunk());
        Ok(bytes.and_then(|bytes| FrameHeader::decode(bytes, offset, self.salt)))
    }

    /// Brings a part of the file into the window, and says where. `None` if the file is too short.
    #[inline]
    fn load(&mut self, offset: u64, length: u64) -> Result<Option<std::ops::Range<usize>>> {
        if offset + length > self.size {
            return Ok(None);
        }
        let window_end = self.window_offset + self.window.len() as u64;
        if offset < self.window_offset || offset + length > window_end {
            let wanted = length.max(READ_AHEAD as u64).min(self.size - offset);
            self.window.resize(wanted as usize, 0);
            self.window_offset = offset;
            self.file.read(offset, &mut self.window)?;
        }
        let start = (offset - self.window_offset) as usize;
        Ok(Some(start..start + length as usize))
    }
}
