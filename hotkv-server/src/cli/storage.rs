//! Opening the database that the settings describe.

use std::time::Instant;

use hotkv_core::{Db, StorageError};
use tracing::{error, info, warn};

use crate::{Config, Error};

/// The data folder's name, under `dir`.
pub(super) const DATA_FOLDER: &str = "hotkv-data";

pub(super) fn open(config: &Config) -> Result<Db, Error> {
    let databases = if config.cluster_enabled { 1 } else { config.databases };
    let may_follow = config.replicaof.is_some() || config.cluster_enabled;
    let builder = Db::builder().databases(databases).sync_mode(config.appendfsync);
    let builder = if may_follow { builder.replica() } else { builder };
    if keeps_nothing(config) {
        info!("data is kept in memory only, and is lost when the server stops");
        return Ok(builder.in_memory());
    }
    if !config.appendonly {
        warn!("the log stays on in spite of \"appendonly no\"; use --in-memory to keep nothing");
    }
    let (folder, start) = (config.dir.join(DATA_FOLDER), Instant::now());
    let db = builder.open(&folder).inspect_err(|failure| {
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
