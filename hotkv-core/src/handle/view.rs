use std::sync::Arc;

use super::transaction::Open;
use super::{Anchor, Gathered, Viewed};
use crate::Result;
use crate::engine::{Engine, Locked, Scope, shard_of};
use crate::journal::Stamp;
use crate::keyspace::Database;
use crate::wait::{Outcome, Request, Timeout, Wait};

/// The [`Access`](super::Access) of an [`AnyStore`](super::AnyStore).
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// One for each shard, or one for all.
    pub(super) anchors: &'a [Arc<Anchor>],
    pub(super) database: Database,
    pub(super) transaction: Option<&'a dyn Open>,
}

impl Viewed for View<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        *self
    }
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn anchor(self) -> &'a Arc<Anchor> {
        &self.anchors[0]
    }

    #[inline]
    pub(super) fn engine(self) -> &'a Engine {
        &self.anchor().engine
    }

    #[inline]
    pub(super) fn run<R>(
        self,
        scope: Scope<'_>,
        operation: impl FnOnce(&mut Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        if let Some(transaction) = self.transaction {
            return transaction.run(scope, operation);
        }
        let mut locked = Locked::new(self.engine());
        locked.begin(scope)?;
        let result = operation(&mut locked);
        let stamp = locked.finish();
        locked.forget();
        self.settle(stamp.behind(&result))?;
        result
    }

    /// Sees to it that no result reveals a write that is less durable than the mode promises.
    #[inline]
    pub(super) fn settle(self, stamp: Stamp) -> Result<()> {
        self.anchor().settle(stamp, self.anchor().is_synced(), 0)
    }

    #[inline(always)]
    pub(super) fn wait_for<T: Outcome>(self, request: T::Request, timeout: Timeout) -> Wait<T> {
        let shard = request.hashes().next().map_or(0, shard_of);
        let anchor = Arc::clone(self.anchors.get(shard).unwrap_or(self.anchor()));
        let Some(transaction) = self.transaction else {
            return Wait::new(anchor, request, timeout);
        };
        answer_now(transaction, anchor, request)
    }
}

#[inline(never)]
fn answer_now<T: Outcome>(
    transaction: &dyn Open,
    anchor: Arc<Anchor>,
    request: T::Request,
) -> Wait<T> {
    let hashes: Gathered<_> = request.hashes().collect();
    Wait::in_transaction(anchor, request, |begin| transaction.lend(Scope::Keys(&hashes), begin))
}
