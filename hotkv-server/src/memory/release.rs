//! Gives freed memory back to the system.
//!
//! mimalloc does so only in the course of later allocations, so a server that falls quiet after a
//! backlog would keep all of it.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::Duration;

const WORTH_RELEASING: isize = 8 << 20;
/// Memory that is needed again this soon stays.
const DELAY: Duration = Duration::from_secs(1);

/// The most bytes that were in use since the last release.
static HIGH_WATER: AtomicIsize = AtomicIsize::new(0);
static RELEASER: OnceLock<Thread> = OnceLock::new();

pub(crate) fn start() -> io::Result<()> {
    let releaser = thread::Builder::new().name("hotkv-release".into()).spawn(|| {
        loop {
            thread::park();
            thread::sleep(DELAY);
            HIGH_WATER.store(0, Relaxed);
            mimalloc::collect(true);
        }
    })?;
    RELEASER.get_or_init(|| releaser.thread().clone());
    Ok(())
}

/// Runs inside the allocator, so it must not allocate.
pub(super) fn note_total(total: isize) {
    if HIGH_WATER.fetch_max(total, Relaxed).saturating_sub(total) >= WORTH_RELEASING
        && let Some(releaser) = RELEASER.get()
    {
        releaser.unpark();
    }
}
