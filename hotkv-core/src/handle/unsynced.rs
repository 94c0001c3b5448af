use std::sync::Arc;

use super::{Anchor, AnyStore, Db, Store, View, Viewed};
use crate::engine::{Engine, Locked};
use crate::keyspace::OwnedKey;
use crate::wait::{Conclude, Interest, Lane, Request};
use crate::{Result, Timeout, Wait};

/// A handle whose operations never wait for the disk, for async code and for batches.
///
/// It remembers how far it has written and read, and [`sync`](Unsynced::sync) waits for all of that
/// at once. Until then, its results may rest on writes that a crash would lose.
///
/// ```
/// let db = hotkv_core::Db::in_memory();
/// let mut unsynced = db.unsynced();
/// for job in 0..1000 {
///     unsynced.rpush("jobs", [job.to_string()])?;
/// }
/// unsynced.sync().wait()?;
/// # Ok::<(), hotkv_core::Error>(())
/// ```
pub type Unsynced = Store<Deferred>;

/// The [`Access`](super::Access) of an [`Unsynced`].
pub struct Deferred {
    db: Db,
    anchor: Arc<Anchor>,
}

impl Viewed for Deferred {
    #[inline]
    fn view(&self) -> View<'_> {
        View { anchors: std::slice::from_ref(&self.anchor), ..self.db.0.view() }
    }
}

impl Db {
    /// A handle to the same numbered database that does not wait for the disk.
    pub fn unsynced(&self) -> Unsynced {
        let anchor = Anchor::unsynced(&self.0.view().anchor().engine);
        Store(Deferred { db: self.clone(), anchor })
    }
}

impl Unsynced {
    /// Turns to another numbered database.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`](crate::Error::NoSuchDatabase).
    pub fn select(&mut self, index: usize) -> Result<()> {
        self.0.db = self.0.db.select(index)?;
        Ok(())
    }

    /// Waits until all that this handle has written or seen is as durable as the mode promises.
    ///
    /// ```
    /// async fn accept(db: &hotkv_core::Db, job: &str) -> hotkv_core::Result<()> {
    ///     let mut unsynced = db.unsynced();
    ///     unsynced.rpush("jobs", [job])?;
    ///     unsynced.sync().await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::OutcomeUnknown`](crate::Error::OutcomeUnknown) if the log fails first.
    ///
    /// # Cancel safety
    ///
    /// Dropping the wait undoes nothing, and a later one covers the same writes.
    pub fn sync(&mut self) -> Wait<()> {
        self.as_any().sync()
    }
}

impl AnyStore<'_> {
    /// [`Unsynced::sync`], for a view of one. A [`Db`] has nothing to wait for, and inside a
    /// transaction nothing waits.
    ///
    /// ```
    /// fn accept(store: hotkv_core::AnyStore<'_>, job: &str) -> hotkv_core::Result<()> {
    ///     store.rpush("jobs", [job])?;
    ///     store.sync().wait()
    /// }
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Dropping the wait undoes nothing, and a later one covers the same writes.
    pub fn sync(&self) -> Wait<()> {
        let saw = self.0.anchor().stamp().map_or(0, |stamp| stamp.saw);
        self.wait_for(Nothing, Timeout::Now).after(saw)
    }
}

/// The request of a wait that is only for the disk.
pub(crate) struct Nothing;

impl Request for Nothing {
    type Found = ();

    fn keys(&self) -> &[OwnedKey] {
        &[]
    }

    fn interest(&self) -> Interest {
        Interest { key_type: None, lane: Lane::Individual }
    }

    fn attempt(&mut self, _: &mut Locked<'_>) -> Result<Option<()>> {
        Ok(Some(()))
    }
}

impl Conclude for () {
    type Request = Nothing;

    fn conclude(_: Option<()>, _: Option<&Nothing>, _: &Engine) {}
}
