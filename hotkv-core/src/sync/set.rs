//! Up to 64 mutexes under one guard, which holds any of them and notes which in one word.
//!
//! With a guard for each, an operation would have to search its guards whenever it touched a key.

#![expect(unsafe_code, reason = "a bit stands for each guard")]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

use crossbeam_utils::CachePadded;

use super::real::{FairLock, Token};
use crate::bits::Bits;

pub(crate) struct MutexSet<T, const N: usize>(Box<[CachePadded<Member<T>>; N]>);

/// The lock comes first, to share its cache line with the start of the value.
#[repr(C)]
struct Member<T> {
    lock: FairLock,
    value: UnsafeCell<T>,
}

// SAFETY: a value is reached only through the one `Held` that has its lock.
unsafe impl<T: Send, const N: usize> Sync for MutexSet<T, N> {}

impl<T, const N: usize> MutexSet<T, N> {
    pub(crate) fn new(mut value: impl FnMut() -> T) -> Self {
        const { assert!(N <= u64::BITS as usize) };
        let member = |_| Member { lock: FairLock::new(), value: UnsafeCell::new(value()) }.into();
        Self(Box::new(std::array::from_fn(member)))
    }

    /// A guard that holds nothing yet.
    #[inline(always)]
    pub(crate) fn guard(&self) -> Held<'_, T, N> {
        Held { members: &self.0, bits: 0, tokens: [const { MaybeUninit::uninit() }; N] }
    }
}

/// The mutexes of a set that one thread holds. It is neither `Send` nor `Sync`.
pub(crate) struct Held<'a, T, const N: usize> {
    members: &'a [CachePadded<Member<T>>; N],
    /// A bit is set exactly while that member's lock is held and its token is in `tokens`.
    bits: u64,
    tokens: [MaybeUninit<Token>; N],
}

impl<T, const N: usize> Held<'_, T, N> {
    #[inline(always)]
    pub(crate) fn holds(&self, index: usize) -> bool {
        index < N && self.bits >> index & 1 == 1
    }

    /// Locks one that it does not hold yet.
    #[inline(always)]
    pub(crate) fn lock(&mut self, index: usize) {
        self.keep(index, self.members[index].lock.lock());
    }

    #[inline]
    pub(crate) fn try_lock(&mut self, index: usize) -> bool {
        self.members[index].lock.try_lock().map(|token| self.keep(index, token)).is_some()
    }

    #[inline(always)]
    fn keep(&mut self, index: usize, token: Token) {
        self.tokens[index].write(token);
        self.bits |= 1 << index;
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: the lock is held, and stays so while `self` is borrowed.
        self.holds(index).then(|| unsafe { &*self.members[index].value.get() })
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        // SAFETY: as in `get`, and `self` is borrowed alone.
        self.holds(index).then(|| unsafe { &mut *self.members[index].value.get() })
    }

    #[inline]
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        // SAFETY: as in `get_mut`, and each index comes once.
        Bits(self.bits).map(|index| unsafe { &mut *self.members[index].value.get() })
    }

    #[inline(always)]
    pub(crate) fn unlock(&mut self) {
        for index in Bits(std::mem::take(&mut self.bits)) {
            // SAFETY: the bit was set, so the token is this lock's. It is not read again, since
            // the bit is now clear.
            unsafe { self.members[index].lock.unlock(self.tokens[index].assume_init_read()) }
        }
    }
}

impl<T, const N: usize> Drop for Held<'_, T, N> {
    #[inline]
    fn drop(&mut self) {
        self.unlock();
    }
}

#[cfg(all(test, not(hotkv_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_guard_reaches_only_what_it_holds_and_frees_it_when_dropped() {
        let set = MutexSet::<u32, 64>::new(|| 0);
        let (mut first, mut second) = (set.guard(), set.guard());
        first.lock(0);
        assert!(first.try_lock(63) && !first.try_lock(63));
        first.iter_mut().for_each(|value| *value += 1);
        assert!(!second.try_lock(63) && second.try_lock(5));
        assert_eq!([0, 5, 63, 64].map(|at| first.get(at).copied()), [Some(1), None, Some(1), None]);
        drop(first);
        assert!(second.try_lock(63));
        assert_eq!(second.iter_mut().map(|value| *value).collect::<Vec<_>>(), [0, 1]);
    }
}
