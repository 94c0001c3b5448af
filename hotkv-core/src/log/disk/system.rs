//! What Unix and Windows do differently with files.

#[cfg(unix)]
pub(in crate::log) use self::unix::*;
#[cfg(windows)]
pub(in crate::log) use self::windows::*;

#[cfg(unix)]
mod unix {
    use std::fs::{DirBuilder, File, Metadata, OpenOptions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
    use std::path::Path;

    /// Creates a folder and its parents, for the user alone.
    pub fn create_folders(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Creates a file for the user alone.
    pub fn create_file(path: &Path) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
    }

    /// The folder itself carries its lock, so there is no lock file to go stale or be deleted.
    pub fn open_lock(folder: &Path) -> io::Result<File> {
        File::open(folder)
    }

    /// Makes the changes to a folder's names durable. `lock` is from [`open_lock`].
    pub fn sync_locked_folder(_: &Path, lock: &File) -> io::Result<()> {
        lock.sync_all()
    }

    /// Syncs a file or a folder.
    pub fn sync(path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    pub fn has_no_name(metadata: &Metadata) -> bool {
        metadata.nlink() == 0
    }

    pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(buffer, offset)
    }

    pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }
}

#[cfg(windows)]
mod windows {
    use std::fs::{self, File, Metadata, OpenOptions};
    use std::io::{self, Read, Write};
    use std::os::windows::fs::{FileExt, OpenOptionsExt};
    use std::path::Path;

    /// Without it, a folder cannot be opened.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

    /// Folders and files inherit the permissions of their parent.
    pub fn create_folders(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn create_file(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    /// A folder cannot be locked, so a file in it is.
    pub fn open_lock(folder: &Path) -> io::Result<File> {
        OpenOptions::new().write(true).create(true).truncate(false).open(folder.join("lock"))
    }

    pub fn sync_locked_folder(path: &Path, _: &File) -> io::Result<()> {
        sync(path)
    }

    /// Syncing needs the right to write.
    pub fn sync(path: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?.sync_all()
    }

    /// The standard library does not tell how many links a file has.
    pub fn has_no_name(_: &Metadata) -> bool {
        false
    }

    pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        At(file, offset).read_exact(buffer)
    }

    pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        At(file, offset).write_all(bytes)
    }

    /// A file and an offset in it that no other thread moves.
    struct At<'a>(&'a File, u64);

    impl Read for At<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.seek_read(buffer, self.1).inspect(|&count| self.1 += count as u64)
        }
    }

    impl Write for At<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.seek_write(bytes, self.1).inspect(|&count| self.1 += count as u64)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
}
