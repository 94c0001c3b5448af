//! The handles through which programs use the engine. All are a [`Store`], so each operation is
//! written once, and differ only in their [`View`].

mod anchor;
mod builder;
mod db;
mod durable;
mod gathered;
mod transaction;
mod unsynced;
mod view;
mod watch;

pub(crate) use anchor::Anchor;
pub use builder::Builder;
pub use db::Db;
pub use durable::LogStatus;
pub(crate) use gathered::Gathered;
pub use transaction::Transaction;
pub use unsynced::Unsynced;
pub(crate) use view::View;
pub use watch::Watch;

use crate::Result;
use crate::engine::{Engine, Locked, Scope};
use crate::journal::Position;
use crate::keyspace::{Database, Key, OwnedKey};
use crate::wait::{Keys, Outcome, Timeout, Wait};

/// The operations on a database. Use it as [`Db`], [`Unsynced`] or [`Transaction`], or write code
/// for all three with `Store<impl Access>` or [`AnyStore`].
///
/// Methods have the names and the behaviour of Redis's commands. Keys and values are anything
/// that is `AsRef<[u8]>`.
///
/// # Errors
///
/// Any operation fails with [`Error::WrongType`](crate::Error::WrongType) on a key of another
/// type, and with [`Error::Closed`](crate::Error::Closed) after [`Db::close`]. A write fails with
/// [`Error::ReadOnly`](crate::Error::ReadOnly) on a replica. When the disk fails, results are
/// [`Error::OutcomeUnknown`](crate::Error::OutcomeUnknown) and later writes
/// [`Error::LogFailed`](crate::Error::LogFailed). Methods list only the errors that are their own.
#[derive(Clone)]
pub struct Store<A>(A);

/// A borrowed [`Db`], [`Unsynced`] or [`Transaction`], for code that cannot be generic.
pub type AnyStore<'a> = Store<View<'a>>;

/// How a [`Store`] reaches its data. Only this crate implements it.
#[expect(private_bounds, reason = "the private supertrait seals it")]
pub trait Access: Viewed {}

impl<A: Viewed> Access for A {}

pub(crate) trait Viewed {
    fn view(&self) -> View<'_>;
}

impl<A: Access> Store<A> {
    /// This handle, with its kind erased.
    #[inline]
    pub fn as_any(&self) -> AnyStore<'_> {
        Store(self.0.view())
    }

    /// The number of the database that this handle works on.
    pub fn database(&self) -> usize {
        self.0.view().database.into()
    }

    /// How many numbered databases there are.
    pub fn databases(&self) -> usize {
        self.engine().databases().into()
    }

    /// Whether operations run inside a transaction, where nothing waits.
    pub fn is_transaction(&self) -> bool {
        self.0.view().transaction.is_some()
    }

    pub(crate) fn database_number(&self) -> Database {
        self.0.view().database
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        self.0.view().engine()
    }

    /// The engine, for something that outlives this handle without keeping the database open.
    pub(crate) fn shared_engine(&self) -> std::sync::Arc<Engine> {
        std::sync::Arc::clone(&self.0.view().anchor().engine)
    }

    /// The end of an `Unsynced`'s own last record, or for a `Db` of anybody's.
    pub(crate) fn last_write(&self) -> Position {
        let own = self.0.view().anchor().stamp().map_or(Position::MAX, |stamp| stamp.wrote);
        own.min(self.engine().journal.position())
    }

    #[inline(always)]
    pub(crate) fn key<'k>(&self, bytes: &'k [u8]) -> Key<'k> {
        self.engine().hasher.key(self.0.view().database, bytes)
    }

    #[inline(always)]
    pub(crate) fn owned_key(&self, key: impl AsRef<[u8]>) -> OwnedKey {
        self.key(key.as_ref()).to_owned()
    }

    #[inline(always)]
    pub(crate) fn owned_keys(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Keys {
        let keys: Gathered<_> = keys.into_iter().collect();
        match &*keys {
            [key] => Gathered::One(self.owned_key(key)),
            keys => Gathered::Many(keys.iter().map(|key| self.owned_key(key)).collect()),
        }
    }

    /// Runs an operation on one key.
    #[inline]
    pub(crate) fn run<R>(
        &self,
        key: impl AsRef<[u8]>,
        operation: impl FnOnce(&mut Locked<'_>, Key<'_>) -> Result<R>,
    ) -> Result<R> {
        let key = self.key(key.as_ref());
        self.0.view().run(Scope::Keys(&[key.hash]), |locked| operation(locked, key))
    }

    /// Runs an operation on a fixed number of keys.
    #[inline]
    pub(crate) fn run_on<const N: usize, R>(
        &self,
        keys: [&[u8]; N],
        operation: impl FnOnce(&mut Locked<'_>, [Key<'_>; N]) -> Result<R>,
    ) -> Result<R> {
        let keys = keys.map(|key| self.key(key));
        self.0.view().run(Scope::Keys(&keys.map(|key| key.hash)), |locked| operation(locked, keys))
    }

    /// Runs an operation on any number of keys.
    pub(crate) fn run_many<R>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        operation: impl FnOnce(&mut Locked<'_>, &[Key<'_>]) -> Result<R>,
    ) -> Result<R> {
        let names: Gathered<_> = keys.into_iter().collect();
        let keys: Gathered<_> = names.iter().map(|name| self.key(name.as_ref())).collect();
        let hashes: Gathered<_> = keys.iter().map(|key| key.hash).collect();
        self.0.view().run(Scope::Keys(&hashes), |locked| operation(locked, &keys))
    }

    /// Runs an operation that finds its keys as it goes, or concerns whole databases.
    pub(crate) fn run_any<R>(
        &self,
        operation: impl FnOnce(&mut Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        self.0.view().run(Scope::Any, operation)
    }

    #[inline(always)]
    pub(crate) fn wait_for<T: Outcome>(
        &self,
        request: T::Request,
        timeout: impl Into<Timeout>,
    ) -> Wait<T> {
        self.0.view().wait_for(request, timeout.into())
    }
}

impl AnyStore<'_> {
    /// Switches this view, but not the handle that it came from, to another numbered database.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`](crate::Error::NoSuchDatabase).
    pub fn select(&mut self, index: usize) -> Result<()> {
        self.0.database = self.engine().database(index)?;
        Ok(())
    }
}

impl<A: Access> std::fmt::Debug for Store<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("database", &self.database()).finish_non_exhaustive()
    }
}
