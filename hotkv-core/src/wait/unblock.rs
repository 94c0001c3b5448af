use std::fmt;
use std::sync::Weak;

use super::waiter::Pending;
use crate::Error;

/// How an [`Unblocker`] ends a wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unblock {
    /// As if its time were up.
    #[default]
    Timeout,
    /// With [`Error::Unblocked`].
    Error,
}

/// Ends one [`Wait`](crate::Wait) from anywhere, as Redis's `CLIENT UNBLOCK` does.
///
/// ```
/// use hotkv_core::{Db, Timeout, Unblock};
///
/// let db = Db::in_memory();
/// let mut wait = db.blpop(["jobs"], Timeout::Never);
/// let unblocker = wait.unblocker();
/// let worker = std::thread::spawn(move || wait.wait());
///
/// assert!(unblocker.unblock(Unblock::Timeout));
/// assert_eq!(worker.join().unwrap()?, None);
/// # Ok::<(), hotkv_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Unblocker(pub(super) Weak<dyn Pending>);

impl Unblocker {
    /// Ends the wait, even one that has not begun, and returns true: it takes nothing. Returns
    /// false if the wait has already been served, has timed out or was dropped.
    ///
    /// It never blocks, and may be called inside a transaction.
    pub fn unblock(&self, how: Unblock) -> bool {
        let error = (how == Unblock::Error).then_some(Error::Unblocked);
        self.0.upgrade().is_some_and(|waiter| waiter.interrupt(error))
    }
}

impl fmt::Debug for Unblocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unblocker").finish_non_exhaustive()
    }
}
