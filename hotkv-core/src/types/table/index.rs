//! Maps hashes to the positions of a dense array.
//!
//! Up to eight positions are indexed by one tag byte each, all in one word. Beyond that, linear
//! hashing spreads them over small tables, called segments: the index grows by splitting one
//! segment in two and shrinks by merging two, so a resize never moves more than a few thousand.
//! The splits of one doubling come in quick succession, before the segments that are last in turn
//! outgrow their buckets. So nearly all segments have one size, which the allocator can reuse.
//!
//! A segment uses the lowest 16 bits of a hash and bits 43 to 50, and the bits from 16 up choose
//! the segment. That leaves bits 51 to 56 free to choose a shard.

use super::segment::Segment;

/// How many positions the tags can index.
const MAX_TAGGED: usize = size_of::<u64>();
/// Positions a segment holds on average when a doubling starts: it then takes just under 10 KiB.
const SEGMENT_LOAD: usize = 1600;
/// Positions added between two splits of a doubling.
const SPLIT_INTERVAL: usize = 32;
const SEGMENT_SHIFT: u32 = 16;

/// In every method, `hash_at` gives the hash of the item that is at a position after the change.
#[derive(Clone)]
pub(super) struct HashIndex {
    /// While there are no segments, byte `n` is the tag of position `n`, or 0 if it is vacant.
    tags: u64,
    segments: Vec<Segment>,
    /// The heap bytes of the segments.
    segment_bytes: usize,
}

impl HashIndex {
    pub(super) const fn new() -> Self {
        Self { tags: 0, segments: Vec::new(), segment_bytes: 0 }
    }

    pub(super) fn footprint(&self) -> usize {
        self.segment_bytes + self.segments.capacity() * size_of::<Segment>()
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, mut eq: impl FnMut(usize) -> bool) -> Option<usize> {
        if !self.segments.is_empty() {
            let segment = &self.segments[self.segment_of(hash)];
            return segment.find(hash, |found| eq(found as usize)).map(|found| found as usize);
        }
        const LOW: u64 = u64::from_ne_bytes([0x01; 8]);
        const HIGH: u64 = u64::from_ne_bytes([0x80; 8]);
        // Sets the high bit of each byte that equals the tag. It may flag other taken bytes too.
        let difference = self.tags ^ (tag(hash) * LOW);
        let mut candidates = difference.wrapping_sub(LOW) & !difference & HIGH;
        while candidates != 0 {
            let position = candidates.trailing_zeros() as usize / 8;
            if eq(position) {
                return Some(position);
            }
            candidates &= candidates - 1;
        }
        None
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        if !self.segments.is_empty() {
            self.segments[self.segment_of(hash)].prefetch(hash);
        }
    }

    /// Indexes `position`, the new last one.
    #[inline]
    pub(super) fn push(&mut self, hash: u64, position: usize, hash_at: impl Fn(usize) -> u64) {
        if self.segments.is_empty() && position < MAX_TAGGED {
            self.set_tag(position, tag(hash));
        } else {
            self.push_to_segment(hash, position, &hash_at);
        }
    }

    /// Notes that `position` holds another item.
    #[inline]
    pub(super) fn replace(
        &mut self,
        old_hash: u64,
        hash: u64,
        position: usize,
        hash_at: impl Fn(usize) -> u64,
    ) {
        if self.segments.is_empty() {
            self.set_tag(position, tag(hash));
        } else {
            self.segment_mut(old_hash).remove(old_hash, position as u32);
            self.insert(hash, position as u32, &hash_at);
        }
    }

    /// Forgets the item that was at `position`, and notes that the one at `last` has moved there.
    #[inline]
    pub(super) fn swap_remove(
        &mut self,
        hash: u64,
        position: usize,
        last: usize,
        hash_at: impl Fn(usize) -> u64,
    ) {
        if self.segments.is_empty() {
            self.set_tag(position, (self.tags >> (8 * last)) & 0xff);
            self.set_tag(last, 0);
        } else {
            self.remove_from_segment(hash, position, last, &hash_at);
        }
    }

    #[inline]
    fn set_tag(&mut self, position: usize, tag: u64) {
        self.tags = (self.tags & !(0xff << (8 * position))) | (tag << (8 * position));
    }

    #[inline]
    fn segment_of(&self, hash: u64) -> usize {
        let count = self.segments.len();
        let mask = usize::MAX >> (count | 1).leading_zeros();
        let number = (hash >> SEGMENT_SHIFT) as usize & mask;
        if number < count { number } else { number & (mask >> 1) }
    }

    #[inline]
    fn segment_mut(&mut self, hash: u64) -> &mut Segment {
        let number = self.segment_of(hash);
        &mut self.segments[number]
    }

    #[inline(never)]
    fn push_to_segment(&mut self, hash: u64, position: usize, hash_at: &impl Fn(usize) -> u64) {
        if self.segments.is_empty() {
            self.add_segment(2 * MAX_TAGGED);
            self.insert_all(0..position as u32, hash_at);
        } else if position > split_threshold(self.segments.len()) {
            self.split(hash_at);
        }
        let position = u32::try_from(position).expect("a table holds fewer than 2^32 items");
        self.insert(hash, position, hash_at);
    }

    #[inline(never)]
    fn remove_from_segment(
        &mut self,
        hash: u64,
        position: usize,
        last: usize,
        hash_at: &impl Fn(usize) -> u64,
    ) {
        self.segment_mut(hash).remove(hash, position as u32);
        if position != last {
            let hash = hash_at(position);
            self.segment_mut(hash).renumber(hash, last as u32, position as u32);
        }
        self.shrink(last, hash_at);
    }

    /// Each threshold is well below the one for growing, so that neither undoes the other at once.
    fn shrink(&mut self, len: usize, hash_at: &impl Fn(usize) -> u64) {
        if self.segments.len() > 1 {
            if len < split_threshold(self.segments.len() - 1) / 4 * 3 {
                self.merge(hash_at);
            }
        } else if len <= MAX_TAGGED / 4 {
            *self = Self::new();
            (0..len).for_each(|position| self.set_tag(position, tag(hash_at(position))));
        } else if self.segments[0].capacity() > 8 * len {
            self.rebuild(0, 2 * len, hash_at);
        }
    }

    #[inline]
    fn insert(&mut self, hash: u64, position: u32, hash_at: &impl Fn(usize) -> u64) {
        let number = self.segment_of(hash);
        let len = self.segments[number].len();
        if len == self.segments[number].capacity() {
            let limit = if len < SEGMENT_LOAD { SEGMENT_LOAD } else { usize::MAX };
            self.rebuild(number, limit.min(2 * len), hash_at);
        }
        self.segments[number].insert(hash, position);
    }

    fn insert_all(
        &mut self,
        positions: impl Iterator<Item = u32>,
        hash_at: &impl Fn(usize) -> u64,
    ) {
        // Hashing in a loop of its own lets the cache misses on the items overlap.
        let hashed: Vec<_> = positions.map(|at| (hash_at(at as usize), at)).collect();
        for (hash, position) in hashed {
            self.insert(hash, position, hash_at);
        }
    }

    #[cold]
    fn rebuild(&mut self, number: usize, capacity: usize, hash_at: &impl Fn(usize) -> u64) {
        let fresh = self.allocate(capacity);
        let old = std::mem::replace(&mut self.segments[number], fresh);
        self.redistribute(&old, hash_at);
    }

    /// Adds a segment, which takes over half of the one that has gone longest without a split.
    #[cold]
    fn split(&mut self, hash_at: &impl Fn(usize) -> u64) {
        let count = self.segments.len();
        self.add_segment(SEGMENT_LOAD);
        self.rebuild(count - (1 << count.ilog2()), SEGMENT_LOAD, hash_at);
    }

    #[cold]
    fn merge(&mut self, hash_at: &impl Fn(usize) -> u64) {
        if let Some(last) = self.segments.pop() {
            self.redistribute(&last, hash_at);
        }
        if self.segments.capacity() > 4 * self.segments.len() {
            self.segments.shrink_to(2 * self.segments.len());
        }
    }

    /// Indexes anew the positions of a segment that has been taken out.
    fn redistribute(&mut self, old: &Segment, hash_at: &impl Fn(usize) -> u64) {
        self.segment_bytes -= old.footprint();
        self.insert_all(old.positions(), hash_at);
    }

    fn add_segment(&mut self, capacity: usize) {
        let segment = self.allocate(capacity);
        self.segments.push(segment);
    }

    fn allocate(&mut self, capacity: usize) -> Segment {
        let segment = Segment::with_capacity(capacity);
        self.segment_bytes += segment.footprint();
        segment
    }
}

/// The number of positions beyond which `count` segments get another.
fn split_threshold(count: usize) -> usize {
    let before_doubling = 1 << count.ilog2();
    before_doubling * SEGMENT_LOAD + (count - before_doubling) * SPLIT_INTERVAL
}

/// Never 0, which marks a vacant position.
#[inline]
fn tag(hash: u64) -> u64 {
    (hash & 0x7f) | 0x80
}
