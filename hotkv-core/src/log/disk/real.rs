//! A folder of the operating system's file system.

use std::fs::{self, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::{Disk, File, system};
use crate::log::error::{Result, StorageError};

/// How much of a removed file is freed at a time.
const FREEING_STEP: u64 = 4 << 20;

pub(crate) struct RealDisk {
    path: PathBuf,
    lock: fs::File,
}

impl RealDisk {
    /// Locks a folder that exists.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        // The program may change its working directory later.
        let absolute = fs::canonicalize(path).map_err(StorageError::io("open", path))?;
        let lock = system::open_lock(&absolute).map_err(StorageError::io("open", path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: absolute, lock }),
            Err(TryLockError::WouldBlock) => Err(StorageError::InUse { path: path.to_owned() }),
            Err(TryLockError::Error(error)) => Err(StorageError::io("lock", path)(error)),
        }
    }

    /// Locks a folder, after creating it and its parents durably if they are missing.
    pub(crate) fn create_and_lock(path: &Path) -> Result<Self> {
        create_folder(path).map_err(StorageError::io("create", path))?;
        Self::lock(path)
    }
}

fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    system::create_folders(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(system::sync)
}

impl Disk for RealDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(system::create_file(&self.path.join(name))?))
    }

    fn open(&self, name: &str, writable: bool) -> io::Result<Box<dyn File>> {
        Ok(Box::new(OpenOptions::new().read(true).write(writable).open(self.path.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        let file = OpenOptions::new().write(true).open(&path);
        fs::remove_file(path)?;
        if let Ok(file) = file {
            // Closing the file frees whatever this leaves.
            let _ = self.free_gradually(&file);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        system::sync_locked_folder(&self.path, &self.lock)
    }

    fn release(&self) {
        // Closing the descriptor is not enough while a forked child holds a copy of it.
        let _ = self.lock.unlock();
    }
}

impl RealDisk {
    /// Freeing a large file at once makes one huge transaction in the file system's journal, and
    /// every sync of the log would wait for it.
    fn free_gradually(&self, file: &fs::File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let mut size = metadata.len();
        // A file with another name is somebody's copy.
        while system::has_no_name(&metadata) && size > FREEING_STEP {
            size -= FREEING_STEP;
            file.set_len(size)?;
            self.sync()?;
        }
        Ok(())
    }
}

impl Drop for RealDisk {
    fn drop(&mut self) {
        self.release();
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        system::read_at(self, offset, buffer)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        system::write_at(self, offset, bytes)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
