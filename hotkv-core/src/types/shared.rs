//! The copy-on-write pieces that large structures are made of.

use prefetch_index::prefetch_index;
use triomphe::Arc;

/// What to leave for the reference count and the allocator's header, so that a slice fills one of
/// the allocator's size classes and does not spill into the next.
pub(super) const OVERHEAD: usize = 16;

/// A size that fills the 64 KiB pages of an allocator such as mimalloc. A power of two leaves no
/// room for the page's header, which then takes the place of a whole piece.
pub(super) const PIECE_BYTES: usize = 7 * 1024;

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

/// Starts fetching an item, which may lie across two cache lines, and the count that a write reads.
#[inline(always)]
pub(super) fn prefetch<T>(slice: &Arc<[T]>, index: usize) {
    for index in [0, index, index + 1] {
        prefetch_index(&**slice, index);
    }
}

/// `Arc::make_mut`, which the compiler does not inline because of the copying.
#[inline(always)]
pub(super) fn edit<T: Clone>(piece: &mut Arc<T>) -> &mut T {
    if piece.is_unique() { Arc::get_mut(piece).expect("it is unique") } else { edit_copy(piece) }
}

#[cold]
#[inline(never)]
fn edit_copy<T: Clone>(piece: &mut Arc<T>) -> &mut T {
    Arc::make_mut(piece)
}

#[cold]
fn unshare<T: Clone>(slice: &mut Arc<[T]>) {
    *slice = slice.iter().cloned().collect();
}
