//! A small hash table of positions, of a fixed size.
//!
//! A general table would do, but for three things that matter to a queue: its size is a power of
//! two and a bit, which wastes a sixth of an allocation; removals leave tombstones; and a tag is
//! never in the same cache line as its position.

use triomphe::Arc;
use wide::u8x16;

use crate::bits::Bits;
use crate::types::shared::{make_mut, prefetch};

const SLOTS: usize = 15;
/// Slots in use in the average bucket of a segment that holds what it was made for.
const PLANNED_LOAD: usize = 12;
const VACANT: u8 = 0;

#[derive(Clone)]
pub(super) struct Segment {
    buckets: Arc<[Bucket]>,
    len: usize,
}

#[derive(Clone, Default)]
#[repr(C)]
struct Bucket {
    /// A tag for each slot. The last byte counts the positions that found this bucket full and
    /// went on, so a search that reads 0 there can stop. Once it has reached 255 it stays.
    tags: [u8; SLOTS + 1],
    positions: [u32; SLOTS],
}

impl Bucket {
    #[inline(always)]
    fn slots_tagged(&self, tag: u8) -> Bits {
        let matches = u8x16::from_array(self.tags).simd_eq(u8x16::splat(tag)).to_bitmask();
        Bits(u64::from(matches) & !(1 << SLOTS))
    }

    #[inline]
    fn count_passing(&mut self, change: i8) {
        if self.tags[SLOTS] < u8::MAX {
            self.tags[SLOTS] = self.tags[SLOTS].wrapping_add_signed(change);
        }
    }
}

impl Segment {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        let buckets = std::iter::repeat_n(Bucket::default(), capacity.div_ceil(PLANNED_LOAD));
        Self { buckets: buckets.collect(), len: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Beyond this, too many buckets overflow.
    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buckets.len() * (PLANNED_LOAD + 1)
    }

    pub(super) fn footprint(&self) -> usize {
        size_of::<usize>() + size_of_val(&*self.buckets)
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = u32> {
        let slots = self.buckets.iter().flat_map(|it| it.positions.iter().zip(it.tags));
        slots.filter(|(_, tag)| *tag != VACANT).map(|(position, _)| *position)
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        if let Some(home) = probe(hash, self.buckets.len()).next() {
            prefetch(&self.buckets, home);
        }
    }

    /// The position with this hash that `accepts` is true of.
    #[inline(always)]
    pub(super) fn find(&self, hash: u64, mut accepts: impl FnMut(u32) -> bool) -> Option<u32> {
        for bucket in probe(hash, self.buckets.len()).map(|at| &self.buckets[at]) {
            for slot in bucket.slots_tagged(tag(hash)) {
                if accepts(bucket.positions[slot]) {
                    return Some(bucket.positions[slot]);
                }
            }
            if bucket.tags[SLOTS] == 0 {
                break;
            }
        }
        None
    }

    /// The segment must be below its capacity.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, position: u32) {
        self.len += 1;
        self.replace(hash, 1, |bucket| bucket.slots_tagged(VACANT).next(), (tag(hash), position));
    }

    #[inline]
    pub(super) fn remove(&mut self, hash: u64, position: u32) {
        self.len -= 1;
        self.replace(hash, -1, holding(hash, position), (VACANT, 0));
    }

    pub(super) fn renumber(&mut self, hash: u64, old: u32, new: u32) {
        self.replace(hash, 0, holding(hash, old), (tag(hash), new));
    }

    /// Fills the first slot that `choose` picks, and adds `passing` to the buckets on the way.
    #[inline(always)]
    fn replace(
        &mut self,
        hash: u64,
        passing: i8,
        choose: impl Fn(&Bucket) -> Option<usize>,
        content: (u8, u32),
    ) {
        let buckets = make_mut(&mut self.buckets);
        for at in probe(hash, buckets.len()) {
            let bucket = &mut buckets[at];
            if let Some(slot) = choose(bucket) {
                return (bucket.tags[slot], bucket.positions[slot]) = content;
            }
            bucket.count_passing(passing);
        }
        unreachable!("a segment has room, and every position is indexed under its item's hash");
    }
}

#[inline(always)]
fn holding(hash: u64, position: u32) -> impl Fn(&Bucket) -> Option<usize> {
    move |bucket| bucket.slots_tagged(tag(hash)).find(|&slot| bucket.positions[slot] == position)
}

/// Each of `count` buckets once, from the one where the hash belongs.
#[inline(always)]
fn probe(hash: u64, count: usize) -> impl Iterator<Item = usize> {
    let home = (usize::from(hash as u16) * count) >> 16;
    (home..home + count).map(move |at| if at < count { at } else { at - count })
}

#[inline(always)]
fn tag(hash: u64) -> u8 {
    ((hash >> 43) as u8).max(VACANT + 1)
}
