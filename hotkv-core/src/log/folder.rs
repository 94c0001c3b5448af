//! The files of a data folder: their names, and how they appear and disappear safely.
//!
//! Files are numbered. Snapshot `n` takes the place of every file with a lower number, and logs
//! `n`, `n + 1` and so on continue it. The first log, number 1, needs no snapshot.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::disk::{Disk, RealDisk};
use super::error::{Result, StorageError};
use super::file::{DataFile, FrameWriter};
use super::format::{FileHeader, FileKind};

pub(super) const FIRST_LOG: u64 = 1;
const UNFINISHED: &str = ".tmp";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Log(u64),
    Snapshot(u64),
}

impl Name {
    pub(super) fn of(header: FileHeader) -> Self {
        match header.kind {
            FileKind::Log => Self::Log(header.number),
            FileKind::Snapshot | FileKind::Backup => Self::Snapshot(header.number),
        }
    }

    pub(super) fn number(self) -> u64 {
        let (Self::Log(number) | Self::Snapshot(number)) = self;
        number
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.split_once('.')?.0.parse().ok().filter(|n| (1..1 << 63).contains(n))?;
        [Self::Log(number), Self::Snapshot(number)]
            .into_iter()
            .find(|name| name.to_string() == text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Log(number) => write!(formatter, "{number:010}.log"),
            Self::Snapshot(number) => write!(formatter, "{number:010}.snapshot"),
        }
    }
}

/// The files that hold the data now.
pub(super) struct Listing {
    pub(super) snapshot: Option<u64>,
    /// In order.
    pub(super) logs: Vec<u64>,
}

impl Listing {
    pub(super) fn names(&self) -> impl Iterator<Item = Name> {
        self.snapshot.map(Name::Snapshot).into_iter().chain(self.logs.iter().map(|&n| Name::Log(n)))
    }

    /// A number for a snapshot that replaces all of this. It is never that of the first log, so
    /// that an interrupted backup cannot pass for an empty database.
    pub(super) fn next_number(&self) -> u64 {
        self.names().map(Name::number).max().unwrap_or(FIRST_LOG) + 1
    }
}

pub(crate) struct Folder {
    disk: Box<dyn Disk>,
    path: PathBuf,
}

impl Folder {
    /// The path only names the folder in messages.
    pub(crate) fn new(disk: impl Disk + 'static, path: &Path) -> Self {
        Self { disk: Box::new(disk), path: path.to_owned() }
    }

    pub(crate) fn create_and_lock(path: &Path) -> Result<Self> {
        Ok(Self::new(RealDisk::create_and_lock(path)?, path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub(super) fn list(&self) -> Result<Listing> {
        let mut listing = Listing { snapshot: None, logs: Vec::new() };
        for name in self.entries()?.iter().filter_map(|entry| Name::parse(entry)) {
            match name {
                Name::Log(number) => listing.logs.push(number),
                Name::Snapshot(number) => listing.snapshot = listing.snapshot.max(Some(number)),
            }
        }
        listing.logs.retain(|&number| Some(number) >= listing.snapshot);
        listing.logs.sort_unstable();
        Ok(listing)
    }

    pub(super) fn open(&self, name: Name, writable: bool) -> Result<DataFile> {
        let path = self.path_of(name);
        let file = self.disk.open(&name.to_string(), writable);
        Ok(DataFile::new(file.map_err(StorageError::io("open", &path))?, path))
    }

    /// Creates a file that gets its name only once `fill` has succeeded and all of it is synced.
    pub(super) fn create(
        &self,
        kind: FileKind,
        number: u64,
        fill: impl FnOnce(&mut FrameWriter) -> Result<()>,
    ) -> Result<FrameWriter> {
        let header = FileHeader { kind, number, salt: RandomState::new().hash_one(number) };
        let name = Name::of(header);
        let (path, unfinished) = (self.path_of(name), format!("{name}{UNFINISHED}"));
        let attempt = || {
            let file = self.disk.create(&unfinished).map_err(StorageError::io("create", &path))?;
            let mut writer = FrameWriter::start(DataFile::new(file, path.clone()), header)?;
            fill(&mut writer)?;
            writer.file().sync()?;
            let renamed = self.disk.rename(&unfinished, &name.to_string());
            renamed.map_err(StorageError::io("rename a file to", &path))?;
            self.sync()?;
            Ok(writer)
        };
        attempt().inspect_err(|_| {
            // If this fails too, the next `prune` removes the file.
            let _ = self.disk.remove(&unfinished);
        })
    }

    pub(super) fn create_log(&self, number: u64) -> Result<FrameWriter> {
        self.create(FileKind::Log, number, |_| Ok(()))
    }

    /// Removes unfinished files and those numbered below `keep_from`. Other files are not ours.
    pub(super) fn prune(&self, keep_from: u64) -> Result<()> {
        for entry in self.entries()? {
            let is_obsolete = match entry.strip_suffix(UNFINISHED) {
                Some(name) => Name::parse(name).is_some(),
                None => Name::parse(&entry).is_some_and(|name| name.number() < keep_from),
            };
            if is_obsolete {
                let path = self.path.join(&entry);
                self.disk.remove(&entry).map_err(StorageError::io("remove", &path))?;
            }
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.disk.sync().map_err(StorageError::io("sync", &self.path))
    }

    pub(super) fn release(&self) {
        self.disk.release();
    }

    fn entries(&self) -> Result<Vec<String>> {
        self.disk.list().map_err(StorageError::io("list", &self.path))
    }
}
