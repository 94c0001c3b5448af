use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::{Access, Gathered, Scope, Store, View, Viewed};
use crate::engine::Locked;
use crate::engine::reentry::Inside;
use crate::{Error, Result};

/// The handle that [`Store::atomically`] gives its closure.
///
/// It has the operations of [`Store`]. Those that could wait answer at once, as if their time
/// were up.
pub type Transaction<'a> = Store<Isolated<'a>>;

/// The [`Access`] of a [`Transaction`].
pub struct Isolated<'a>(View<'a>);

impl Viewed for Isolated<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        self.0
    }
}

/// An open transaction. It is a trait so that a [`View`] need not name the lifetime of the locks.
pub(super) trait Open {
    /// Calls `operation` once, unless it fails.
    fn lend(&self, scope: Scope<'_>, operation: &mut dyn FnMut(&mut Locked<'_>)) -> Result<()>;
}

impl dyn Open + '_ {
    pub(super) fn run<R>(
        &self,
        scope: Scope<'_>,
        operation: impl FnOnce(&mut Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        let (mut operation, mut result) = (Some(operation), None);
        self.lend(scope, &mut |locked| result = operation.take().map(|run| run(locked)))?;
        result.expect("lending runs the operation")
    }
}

struct Held<'a> {
    locked: RefCell<Locked<'a>>,
    /// Its hashes are sorted.
    declared: Scope<'a>,
}

impl Open for Held<'_> {
    fn lend(&self, scope: Scope<'_>, operation: &mut dyn FnMut(&mut Locked<'_>)) -> Result<()> {
        let mut locked = self.locked.try_borrow_mut().map_err(|_| Error::InsideTransaction)?;
        match (self.declared, scope) {
            (Scope::Any, Scope::Any) => {}
            // A waiter's lock is taken after its shards', so they cannot be left until it runs.
            (Scope::Any, Scope::Keys(hashes)) => locked.lock_more(hashes),
            (Scope::Keys(declared), Scope::Keys(hashes))
                if hashes.iter().all(|hash| declared.binary_search(hash).is_ok()) => {}
            (Scope::Keys(_), _) => return Err(Error::UndeclaredKey),
        }
        operation(&mut locked);
        Ok(())
    }
}

impl<A: Access> Store<A> {
    /// Runs `body` as one isolated step on `keys`, and logs what it did as one unit. Waiters are
    /// served after it has ended.
    ///
    /// Like Redis's `MULTI`, it does not roll back: what was done before an error or a panic
    /// stays done. Other users of the keys wait meanwhile, so keep it short.
    ///
    /// ```
    /// let db = hotkv_core::Db::in_memory();
    /// let queued = db.atomically(["jobs"], |tx| {
    ///     if tx.llen("jobs")? >= 100 {
    ///         return Ok(false);
    ///     }
    ///     tx.rpush("jobs", ["resize:img-881"]).map(|_| true)
    /// })?;
    /// assert!(queued?);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The outer result says whether the step ran and is durable. Inside it, any other key gives
    /// [`Error::UndeclaredKey`], and any other handle to the database, or a nested transaction,
    /// gives [`Error::InsideTransaction`].
    pub fn atomically<R>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        body: impl FnOnce(&mut Transaction<'_>) -> R,
    ) -> Result<R> {
        let mut hashes: Gathered<_> =
            keys.into_iter().map(|key| self.key(key.as_ref()).hash).collect();
        hashes.sort_unstable();
        self.0.view().transact(Scope::Keys(&hashes), body)
    }

    /// Like [`atomically`](Self::atomically), for a step that cannot name its keys beforehand or
    /// that works on whole databases. Only one such step runs at a time.
    pub fn atomically_any<R>(&self, body: impl FnOnce(&mut Transaction<'_>) -> R) -> Result<R> {
        self.0.view().transact(Scope::Any, body)
    }
}

impl View<'_> {
    fn transact<R>(
        self,
        declared: Scope<'_>,
        body: impl FnOnce(&mut Transaction<'_>) -> R,
    ) -> Result<R> {
        let mut held = Held { locked: RefCell::new(Locked::new(self.engine())), declared };
        held.locked.get_mut().begin(declared)?;
        let inside = Inside::enter(self.engine())?;
        let mut transaction = Store(Isolated(View { transaction: Some(&held), ..self }));
        let result = catch_unwind(AssertUnwindSafe(|| body(&mut transaction)));
        let deferred = inside.leave();
        let stamp = held.locked.get_mut().finish();
        deferred();
        let result = result.unwrap_or_else(|panic| resume_unwind(panic));
        self.settle(stamp).map(|()| result)
    }
}

impl Transaction<'_> {
    /// Turns to another numbered database for the rest of the transaction. A declared key is
    /// declared in all of them.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDatabase`].
    pub fn select(&mut self, index: usize) -> Result<()> {
        self.0.0.database = self.engine().database(index)?;
        Ok(())
    }
}
