use std::sync::Arc;

use super::{Anchor, Builder, Store, View, Viewed};
use crate::Result;
use crate::engine::{Engine, SHARDS, reentry};
use crate::keyspace::Database;

/// A database. Clones are cheap, share the data, and can be used from any thread.
///
/// The operations are those of [`Store`]. Dropping the last `Db` or [`Unsynced`](super::Unsynced)
/// closes it.
///
/// ```
/// use hotkv_core::Db;
///
/// let db = Db::in_memory();
/// db.rpush("jobs", ["resize:img-881", "resize:img-882"])?;
/// assert_eq!(db.llen("jobs")?, 2);
/// # Ok::<(), hotkv_core::Error>(())
/// ```
pub type Db = Store<Shared>;

/// The [`Access`](super::Access) of a [`Db`].
#[derive(Clone)]
pub struct Shared {
    owner: Arc<Owner>,
    database: Database,
}

/// Held by handles and not by waits, so that a wait does not keep the database open.
struct Owner([Arc<Anchor>; SHARDS]);

impl Drop for Owner {
    fn drop(&mut self) {
        let engine = Arc::clone(&self.0[0].engine);
        reentry::when_unlocked(move || {
            if let Err(error) = engine.close() {
                tracing::error!(%error, "the database did not close cleanly");
            }
        });
    }
}

impl Viewed for Shared {
    #[inline]
    fn view(&self) -> View<'_> {
        View { anchors: &self.owner.0, database: self.database, transaction: None }
    }
}

impl Db {
    /// Creates an empty database that keeps nothing on disk.
    pub fn in_memory() -> Self {
        Self::builder().in_memory()
    }

    /// Starts choosing options.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        let owner = Owner(std::array::from_fn(|_| Anchor::synced(&engine)));
        Store(Shared { owner: Arc::new(owner), database: 0 })
    }

    /// A handle to another numbered database. A new `Db` works on number 0.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`](crate::Error::NoSuchDatabase).
    pub fn select(&self, index: usize) -> Result<Self> {
        let database = self.engine().database(index)?;
        Ok(Store(Shared { owner: Arc::clone(&self.0.owner), database }))
    }

    /// Closes the database for every handle.
    ///
    /// Waits end with [`Error::Closed`](crate::Error::Closed), and pops that nobody has collected
    /// go back where they came from. Then the log is flushed and the background threads are
    /// joined. Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        self.engine().close()
    }
}
