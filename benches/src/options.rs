//! The command line, and where programs and scratch data are.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;
use tempfile::TempDir;

use crate::contender::Contender;
use crate::row::Row;

pub const USAGE: &str = "\
Usage: benches/compare [OPTION]... [ROW | GROUP]...
       benches/compare [OPTION]... sweep [SHAPE | FAMILY | COMMAND]...
       benches/compare [OPTION]... soak

  --only NAME,...  Measure only these: hotkv, redis72, redis88, valkey, kevy, crossbeam, sqlite
  --short          One round, a third of the time and a quarter of the data: for tuning
  --rounds N       Take the median of N runs (default 3)
  --seconds S      Length of one timed run (default 0.6)
  --minutes M      Length of the soak (default 20)
  --chart FILE     Draw the rows' ratios to the peers as an SVG file
  --server PATH    Measure this hotkv-server instead of building one
  --build-only     Install and build, so that target/benches/release/compare can be run directly

Peers are installed into target/tools, unless the environment gives their paths:
HOTKV_BENCH_REDIS72, HOTKV_BENCH_REDIS88, HOTKV_BENCH_VALKEY and HOTKV_BENCH_KEVY.
";

#[derive(Default)]
pub struct Options {
    pub rows: Vec<String>,
    pub rounds: usize,
    /// How long one timed run lasts.
    pub duration: Duration,
    /// How long the soak lasts.
    pub soak: Duration,
    pub chart: Option<PathBuf>,
    pub help: bool,
    pub list_needs: bool,
    pub short: bool,
    only: Vec<Contender>,
    server: Option<PathBuf>,
}

impl Options {
    pub fn from_args() -> Result<Self> {
        let mut options = Self::default();
        let (mut rounds, mut seconds) = (None, None);
        let mut minutes = 20.0;
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Value(row) => options.rows.push(row.string()?),
                Long("only") => {
                    let names = parser.value()?.string()?;
                    options.only = names.split(',').map(str::parse).collect::<Result<_>>()?;
                }
                Long("short") => options.short = true,
                Long("rounds") => rounds = Some(parser.value()?.parse()?),
                Long("seconds") => seconds = Some(parser.value()?.parse()?),
                Long("minutes") => minutes = parser.value()?.parse()?,
                Long("chart") => options.chart = Some(parser.value()?.into()),
                Long("server") => options.server = Some(parser.value()?.into()),
                Long("needs") => options.list_needs = true,
                Short('h') | Long("help") => options.help = true,
                _ => return Err(argument.unexpected().into()),
            }
        }
        let (usual_rounds, usual_seconds) = if options.short { (1, 0.2) } else { (3, 0.6) };
        options.rounds = rounds.unwrap_or(usual_rounds);
        options.duration =
            Duration::try_from_secs_f64(seconds.unwrap_or(usual_seconds)).context("--seconds")?;
        options.soak = Duration::try_from_secs_f64(minutes * 60.0).context("--minutes")?;
        ensure!(options.rounds > 0, "--rounds must be at least 1");
        ensure!(!options.duration.is_zero(), "--seconds must be above 0");
        Ok(options)
    }

    /// The contenders of a row that this run measures.
    pub fn contenders_of(&self, row: &Row) -> Vec<Contender> {
        self.among(row.contenders)
    }

    /// Those of these contenders that this run measures.
    pub fn among(&self, contenders: &[Contender]) -> Vec<Contender> {
        let chosen = |contender: &Contender| self.only.is_empty() || self.only.contains(contender);
        contenders.iter().copied().filter(chosen).collect()
    }

    /// How many items to use where a full run has `full`.
    pub fn count(&self, full: usize) -> usize {
        if self.short { full.div_ceil(4) } else { full }
    }

    /// The path of a server, if the user gave one.
    pub fn given_program(&self, server: Contender) -> Option<PathBuf> {
        match server {
            Contender::Hotkv => self.server.clone(),
            peer => {
                env::var_os(format!("HOTKV_BENCH_{}", peer.name().to_uppercase())).map(Into::into)
            }
        }
    }

    /// The path of a server: the given one, or where the `compare` script puts it.
    pub fn program(&self, server: Contender) -> PathBuf {
        self.given_program(server).unwrap_or_else(|| match server {
            Contender::Hotkv => in_checkout("target/release/hotkv-server"),
            Contender::Kevy => in_checkout("target/tools/kevy/bin/kevy"),
            peer => in_checkout(&format!("target/tools/{}/bin/redis-server", peer.name())),
        })
    }
}

/// The absolute form of a path inside the repository.
pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// An empty folder on the checkout's disk. The system's temporary folder may be in memory, where
/// a sync costs nothing.
pub fn scratch_folder() -> Result<TempDir> {
    let parent = in_checkout("target/benches/data");
    fs::create_dir_all(&parent)?;
    Ok(tempfile::tempdir_in(parent)?)
}
