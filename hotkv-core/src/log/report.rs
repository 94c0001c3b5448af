//! What a check or a repair found.

use std::fmt;
use std::path::PathBuf;

use super::error::Damage;

/// The state of a data folder. `Display` gives it as lines of text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The files that hold the data, in the order they are read, with their sizes in bytes.
    pub files: Vec<(PathBuf, u64)>,
    /// How many keys can be loaded, in all databases.
    pub keys: usize,
    /// The file and offset of a tail that a crash left unfinished. Opening the folder drops it.
    pub torn_at: Option<(PathBuf, u64)>,
    /// The size of that tail.
    pub torn_bytes: u64,
    /// What cannot be loaded although it had been synced. A repair loses exactly these parts.
    pub damage: Vec<Damage>,
    /// Where a repair has put the original files.
    pub originals: Option<PathBuf>,
}

impl Report {
    /// Whether the folder could be opened without a repair.
    pub fn is_intact(&self) -> bool {
        self.damage.is_empty()
    }

    pub(super) fn size(&self) -> u64 {
        self.files.iter().map(|(_, size)| size).sum()
    }

    pub(super) fn describe_torn_tail(&self) -> Option<String> {
        let (path, offset) = self.torn_at.as_ref()?;
        let (path, bytes) = (path.display(), self.torn_bytes);
        Some(format!("a torn tail of {bytes} bytes, never synced, at offset {offset} of {path}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, size) in &self.files {
            writeln!(out, "{}: {size} bytes", path.display())?;
        }
        if let Some(tail) = self.describe_torn_tail() {
            writeln!(out, "There is {tail}. Opening the folder drops it.")?;
        }
        for damage in &self.damage {
            match damage.length {
                0 => writeln!(out, "{damage}")?,
                length => writeln!(out, "{damage} ({length} bytes lost)")?,
            }
        }
        let keys = self.keys;
        match &self.originals {
            Some(path) => {
                write!(out, "Repaired, with {keys} keys. The originals are in {}", path.display())
            }
            None if self.is_intact() => write!(out, "Intact, with {keys} keys."),
            None => write!(out, "Damaged. A repair would keep {keys} keys."),
        }
    }
}
