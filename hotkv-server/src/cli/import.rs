//! `--import`: starting from a file that Redis saved, and noticing such files without it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use hotkv_core::rdb::{Import, Summary};
use hotkv_core::{Builder, Db};
use tracing::{info, warn};

use crate::{Config, Error};

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Loads the file at `path` into `folder`, or with none into memory alone.
pub(super) fn run(
    path: &Path,
    config: &Config,
    builder: Builder,
    folder: Option<&Path>,
) -> Result<Db, Error> {
    let refusal = |reason| Error::Import { file: path.into(), reason };
    if config.replicaof.is_some() {
        return Err(refusal("a replica gets its data from its primary".into()));
    }
    if config.cluster_enabled {
        return Err(refusal("a node of a cluster must start empty".into()));
    }
    if let Some(folder) = folder
        && Db::exists_in(folder)?
    {
        return Err(refusal(format!(
            "{} already holds a database; leave out --import to serve it, or move it away",
            folder.display()
        )));
    }

    let start = Instant::now();
    let file = Progress::open(path).map_err(Error::doing("read", path.display()))?;
    let import = builder.import(file).map_err(|error| refusal(error.to_string()))?;
    store_libraries(&import, config).map_err(refusal)?;
    report(import.summary(), config);
    let db = match folder {
        Some(folder) => {
            info!("writing {}", folder.display());
            import.open(folder)?
        }
        None => import.in_memory(),
    };
    info!("imported {} in {:.3} s", path.display(), start.elapsed().as_secs_f64());
    Ok(db)
}

/// A file in which Redis, with these settings, would look for its data.
pub(super) fn redis_data(config: &Config) -> Option<PathBuf> {
    let names = [&config.dbfilename, &config.appenddirname, &config.appendfilename];
    names.into_iter().flatten().map(|name| config.dir.join(name)).find(|path| path.exists())
}

#[cfg(feature = "scripting")]
fn store_libraries(import: &Import, config: &Config) -> Result<(), String> {
    crate::scripting::store_libraries(import.db(), &import.summary().libraries, config)
}

#[cfg(not(feature = "scripting"))]
fn store_libraries(import: &Import, _: &Config) -> Result<(), String> {
    match import.summary().libraries[..] {
        [] => Ok(()),
        _ => Err("it has functions, and this server was built without scripting".into()),
    }
}

fn report(summary: &Summary, config: &Config) {
    let Summary { keys, expired_keys, libraries, modules, saved_at, .. } = summary;
    let libraries = libraries.len();
    info!("read {keys} keys and {libraries} function libraries; {expired_keys} keys had expired");
    if !modules.is_empty() {
        warn!("left out the state of these modules: {}", modules.join(", "));
    }
    let Some(saved_at) = *saved_at else { return };
    let age = unix_seconds(SystemTime::now()).saturating_sub(saved_at);
    info!("the file was saved {age} s ago");
    if let Some((log, changed_at)) = newest_redis_log(config)
        && changed_at > saved_at
    {
        warn!("{} has changed since then, so the file may lack later writes", log.display());
    }
}

fn newest_redis_log(config: &Config) -> Option<(PathBuf, u64)> {
    let folder = config.dir.join(config.appenddirname.as_ref()?);
    let changes = fs::read_dir(&folder).ok()?.filter_map(|file| file.ok()?.metadata().ok());
    let latest = changes.filter_map(|metadata| metadata.modified().ok()).max()?;
    Some((folder, unix_seconds(latest)))
}

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// A file that logs how much of it has been read.
struct Progress {
    file: File,
    size: u64,
    done: u64,
    last_report: Instant,
}

impl Progress {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Ok(Self { file, size, done: 0, last_report: Instant::now() })
    }
}

impl Read for Progress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.last_report.elapsed() >= PROGRESS_EVERY {
            self.last_report = Instant::now();
            // A pipe has no size.
            info!("importing: {} of {} MiB", self.done >> 20, self.size.max(self.done) >> 20);
        }
        self.file.read(buffer).inspect(|&count| self.done += count as u64)
    }
}
