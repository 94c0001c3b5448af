//! Copy-on-write slices, the pieces that large structures are made of.

use triomphe::Arc;

/// What to leave for the reference count and the allocator's header, so that a slice fills one of
/// the allocator's size classes and does not spill into the next.
pub(super) const OVERHEAD: usize = 16;

/// Padding for a struct around a slice. An enum that holds the struct keeps its tag in the last
/// byte, and so stays 24 bytes long.
#[derive(Clone, Default)]
#[repr(C)]
pub(super) struct Niche(u8, bool);

/// Mutable access to `slice`, which is first copied if a clone shares it.
#[inline(always)]
pub(super) fn make_mut<T: Clone>(slice: &mut Arc<[T]>) -> &mut [T] {
    if !slice.is_unique() {
        unshare(slice);
    }
    Arc::get_mut(slice).expect("a fresh copy is unique")
}

#[cold]
fn unshare<T: Clone>(slice: &mut Arc<[T]>) {
    *slice = slice.iter().cloned().collect();
}
