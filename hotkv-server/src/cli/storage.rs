//! Opening the database that the settings describe.

use hotkv_core::Db;
use tracing::warn;

use crate::{Config, Error};

pub(super) fn open(config: &Config) -> Result<Db, Error> {
    if !keeps_nothing(config) {
        warn!("data is kept in memory only, and is lost when the server stops");
    }
    Ok(Db::builder().databases(config.databases).in_memory())
}

/// `appendonly no` is not enough, because Redis's stock configuration has it and still keeps data.
fn keeps_nothing(config: &Config) -> bool {
    config.in_memory || (!config.appendonly && config.save.is_empty())
}
