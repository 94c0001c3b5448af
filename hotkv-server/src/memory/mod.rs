//! How much memory is in use, for `maxmemory` and INFO.
//!
//! The program owns its process, and asks its allocator. An embedded server shares a heap that is
//! mostly not its own, so it measures the data instead.

#[cfg(feature = "cli")]
mod allocator;
#[cfg(feature = "cli")]
pub(crate) mod release;
mod survey;

use std::sync::Arc;

use hotkv_core::AnyStore;

#[cfg(feature = "cli")]
pub use self::allocator::Counting;
pub(crate) use self::survey::Survey;
use crate::dispatch::{Context, Failure, Outcome};
use crate::server::Shared;

/// Bytes of memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) used: usize,
    pub(crate) peak: usize,
}

pub(crate) fn usage(server: &Arc<Shared>, store: &AnyStore) -> Usage {
    #[cfg(feature = "cli")]
    if let Some(usage) = allocator::usage() {
        return usage;
    }
    survey::usage(server, store)
}

/// The resident size of the whole process.
pub(crate) fn resident() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

/// Fails if more than `maxmemory` is in use, and so nothing may grow.
#[inline]
pub(crate) fn check_room(cx: &Context) -> Outcome {
    match is_full(cx.server, &cx.store, cx.session.config.maxmemory) {
        true => Err(Failure::coded("OOM", "command not allowed when used memory > 'maxmemory'.")),
        false => Ok(()),
    }
}

#[inline]
pub(crate) fn is_full(server: &Arc<Shared>, store: &AnyStore, limit: usize) -> bool {
    limit > 0 && usage(server, store).used > limit
}
