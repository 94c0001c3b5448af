//! Checking a folder that is not open, and salvaging one that is damaged.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::disk::{RealDisk, system};
use super::error::{Result, StorageError};
use super::folder::Folder;
use super::format::{FileKind, Mark};
use super::recovery::{self, OnDamage, Replay};
use super::report::Report;
use super::snapshot::Image;

/// A folder that has been read as far as it can be, and is still locked.
pub(crate) struct Inspection {
    folder: Folder,
    pub(crate) report: Report,
    mark: Mark,
}

impl Inspection {
    /// Replays whatever can be salvaged. Changes nothing.
    pub(crate) fn of(path: &Path, replay: Replay<'_>) -> Result<Self> {
        let folder = Folder::new(RealDisk::lock(path)?, path);
        let recovered = recovery::read(&folder, OnDamage::Salvage, replay)?;
        if recovered.report.files.is_empty() {
            let error = io::Error::new(io::ErrorKind::NotFound, "it holds no hotkv data");
            return Err(StorageError::io("check", path)(error));
        }
        Ok(Self { folder, report: recovered.report, mark: recovered.mark })
    }

    /// Sets the files aside, and puts the salvaged data in their place.
    pub(crate) fn repair(mut self, salvaged: impl Image) -> Result<Report> {
        self.report.originals = Some(self.keep_originals()?);
        // The data no longer follows from the history that replicas know.
        self.mark.history.clear();
        self.folder.overwrite(FileKind::Snapshot, &self.mark, salvaged)?;
        Ok(self.report)
    }

    fn keep_originals(&self) -> Result<PathBuf> {
        let listing = self.folder.list()?;
        let kept = self.folder.path().join(format!("before-repair-{}", listing.next_number()));
        let keep = || {
            system::create_folders(&kept)?;
            for name in listing.names() {
                let (original, copy) = (self.folder.path_of(name), kept.join(name.to_string()));
                // An interrupted repair may have left a link, and copying onto that would empty
                // the original.
                if copy.exists() {
                    fs::remove_file(&copy)?;
                }
                if fs::hard_link(&original, &copy).is_err() {
                    fs::copy(&original, &copy)?;
                }
                system::sync(&copy)?;
            }
            system::sync(&kept)
        };
        keep().map_err(StorageError::io("copy the files to", &kept))?;
        Ok(kept)
    }
}
