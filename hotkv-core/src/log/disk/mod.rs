//! The few things the log asks of a file system, so that tests can supply one that fails.

mod real;
#[cfg(any(test, fuzzing))]
pub(crate) mod simulated;
pub(super) mod system;

use std::io;

pub(crate) use real::RealDisk;

/// One folder, held for the exclusive use of its opener.
///
/// A file that was created, renamed or removed may be back as it was after a power cut, until
/// [`sync`](Disk::sync) returns.
pub(crate) trait Disk: Send + Sync {
    /// The names of the files.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Creates an empty file, which must not exist.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn open(&self, name: &str, writable: bool) -> io::Result<Box<dyn File>>;
    /// Replaces `to` atomically.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Lets somebody else open the folder.
    fn release(&self);
}

/// An open file.
///
/// A power cut may keep any parts of the changes made since [`sync`](File::sync) last returned.
/// It does not alter bytes that they did not touch.
pub(crate) trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills the whole buffer.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all the bytes. After an error, some of them may have been written.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}
