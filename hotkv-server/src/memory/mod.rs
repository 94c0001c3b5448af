//! How much memory is in use, for `maxmemory` and INFO.
//!
//! The program owns its process, and asks its allocator. An embedded server shares a heap that is
//! mostly not its own, so it measures the data instead.

#[cfg(feature = "cli")]
mod allocator;
mod survey;

#[cfg(feature = "cli")]
pub use self::allocator::Counting;
pub(crate) use self::survey::Survey;
use crate::dispatch::{Context, Failure, Outcome};

/// Bytes of memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) used: usize,
    pub(crate) peak: usize,
}

pub(crate) fn usage(cx: &Context) -> Usage {
    #[cfg(feature = "cli")]
    if let Some(usage) = allocator::usage() {
        return usage;
    }
    survey::usage(cx)
}

/// Fails if more than `maxmemory` is in use, and so nothing may grow.
#[inline]
pub(crate) fn check_room(cx: &Context) -> Outcome {
    match cx.session.config.maxmemory {
        limit @ 1.. if usage(cx).used > limit => {
            Err(Failure::coded("OOM", "command not allowed when used memory > 'maxmemory'."))
        }
        _ => Ok(()),
    }
}
