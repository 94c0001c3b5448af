//! The products that are compared.

use std::str::FromStr;

use anyhow::{Context, Error};

/// In the order of the tables' columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Hotkv,
    Redis72,
    Redis88,
    Valkey,
    Kevy,
    Crossbeam,
    Sqlite,
}

use Contender::*;

impl Contender {
    const ALL: [Self; 7] = [Hotkv, Redis72, Redis88, Valkey, Kevy, Crossbeam, Sqlite];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Hotkv => "hotkv",
            Redis72 => "redis72",
            Redis88 => "redis88",
            Valkey => "valkey",
            Kevy => "kevy",
            Crossbeam => "crossbeam",
            Sqlite => "sqlite",
        }
    }

    /// The name in a table.
    pub fn title(self) -> &'static str {
        match self {
            Redis72 => "Redis 7.2",
            Redis88 => "Redis 8.8",
            Valkey => "Valkey 9.1",
            Crossbeam => "crossbeam-channel",
            Sqlite => "SQLite",
            Hotkv | Kevy => self.name(),
        }
    }
}

impl FromStr for Contender {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|contender| contender.name() == name);
        found.with_context(|| format!("there is no contender called {name:?}; --help lists them"))
    }
}
