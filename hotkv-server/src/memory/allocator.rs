//! Counts the bytes that the program has allocated.
//!
//! Each thread sums its own allocations and adds them to the total in steps, so that an
//! allocation costs one addition and reading the total one load.

#![expect(unsafe_code, reason = "an allocator is an unsafe trait; this one only forwards")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

/// The total is off by less than this for each thread.
const STEP: usize = 16 * 1024;

static TOTAL: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNREPORTED: Unreported = const { Unreported(Cell::new(0)) };
}

struct Unreported(Cell<isize>);

impl Drop for Unreported {
    fn drop(&mut self) {
        report(self.0.take());
    }
}

#[inline]
fn count(change: isize) {
    let held = UNREPORTED.try_with(|Unreported(sum)| {
        sum.set(sum.get().wrapping_add(change));
        if sum.get().unsigned_abs() >= STEP {
            report(sum.take());
        }
    });
    // A thread that is ending may have lost its sum already.
    held.unwrap_or_else(|_| report(change));
}

#[cold]
fn report(change: isize) {
    let total = TOTAL.fetch_add(change, Relaxed).wrapping_add(change);
    PEAK.fetch_max(total, Relaxed);
    super::release::note_total(total);
}

/// The bytes in use now and at most, if [`Counting`] is the global allocator.
pub(super) fn usage() -> Option<super::Usage> {
    let [used, peak] = [&TOTAL, &PEAK].map(|bytes| bytes.load(Relaxed).try_into().unwrap_or(0));
    (peak > 0).then_some(super::Usage { used, peak })
}

/// An allocator that tells `INFO` and `maxmemory` how much it has handed out.
pub struct Counting<A>(pub A);

// SAFETY: every call goes to `A` with the same arguments, and returns its result. Counting neither
// panics nor uses the global allocator, which the standard library promises of `thread_local!`.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `A` asks for.
        counted(unsafe { self.0.alloc(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let change = size.cast_signed() - layout.size().cast_signed();
        // SAFETY: as above, and the block came from `A`.
        counted(unsafe { self.0.realloc(block, layout, size) }, change)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: as above, and the block came from `A`.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[inline]
fn counted(block: *mut u8, change: isize) -> *mut u8 {
    if !block.is_null() {
        count(change);
    }
    block
}
