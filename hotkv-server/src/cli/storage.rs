//! Opening the database that the settings describe.

use std::path::Path;
use std::time::Instant;

use hotkv_core::{Builder, Db, StorageError};
use tracing::{error, info, warn};

use super::import;
use crate::{Config, Error};

/// The data folder's name, under `dir`.
pub(super) const DATA_FOLDER: &str = "hotkv-data";

pub(super) fn open(config: &Config) -> Result<Db, Error> {
    let databases = if config.cluster_enabled { 1 } else { config.databases };
    let may_follow = config.replicaof.is_some() || config.cluster_enabled;
    let builder = Db::builder().databases(databases).sync_mode(config.appendfsync);
    let builder = if may_follow { builder.replica() } else { builder };
    let folder = (!keeps_nothing(config)).then(|| config.dir.join(DATA_FOLDER));
    if folder.is_none() {
        info!("data is kept in memory only, and is lost when the server stops");
    } else if !config.appendonly {
        warn!("the log stays on in spite of \"appendonly no\"; use --in-memory to keep nothing");
    }
    if let Some(file) = &config.import {
        return import::run(file, config, builder, folder.as_deref());
    }
    if let Some(found) = import::redis_data(config) {
        match &folder {
            Some(folder) if Db::exists_in(folder)? => {}
            Some(_) if config.replicaof.is_none() => return Err(Error::RedisData(found)),
            _ => warn!("{} is Redis's data, and is not loaded; see --import", found.display()),
        }
    }
    match folder {
        Some(folder) => load(builder, &folder),
        None => Ok(builder.in_memory()),
    }
}

fn load(builder: Builder, folder: &Path) -> Result<Db, Error> {
    let start = Instant::now();
    let db = builder.open(folder).inspect_err(|failure| {
        if let hotkv_core::Error::Storage(cause) = failure
            && matches!(**cause, StorageError::Damaged(_))
        {
            error!("{cause}; see what can be saved with: hotkv-server check {}", folder.display());
        }
    })?;
    info!("loaded {} in {:.3} s", folder.display(), start.elapsed().as_secs_f64());
    Ok(db)
}

/// `appendonly no` is not enough, because Redis's stock configuration has it and still keeps data.
fn keeps_nothing(config: &Config) -> bool {
    config.in_memory || (!config.appendonly && config.save.is_empty())
}
