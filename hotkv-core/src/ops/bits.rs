//! Strings as arrays of bits. Bit 0 is the highest bit of the first byte.

use super::string::write;
use crate::engine::Changes;
use crate::handle::Gathered;
use crate::types::string::{Str, bits};
use crate::{Access, BitField, BitFieldOp, BitOp, BitRange, Error, Overflow, Result, Store};

fn apply(operation: BitFieldOp, string: &mut Str, changes: &mut Changes<'_, '_>) -> Option<i64> {
    let field = operation.field();
    let current = field.read(string);
    let (next, result) = operation.evaluate(current)?;
    if next != current {
        let (span, patch) = (field.span(), field.patch(string, next));
        write(string, changes, span.start, &patch[..span.len()]);
    }
    Some(result)
}

impl<A: Access> Store<A> {
    /// One bit of a string. Bit 0 is the highest of the first byte; those past the end are clear.
    ///
    /// # Errors
    ///
    /// [`Error::BitOffset`].
    pub fn getbit(&self, key: impl AsRef<[u8]>, offset: u64) -> Result<bool> {
        let field = BitField::unsigned(1, offset)?;
        self.read_string(key, |string| string.is_some_and(|string| field.read(string) == 1))
    }

    /// Sets or clears one bit, padding the string with zeros, and returns what the bit was.
    ///
    /// # Errors
    ///
    /// [`Error::BitOffset`].
    pub fn setbit(&self, key: impl AsRef<[u8]>, offset: u64, bit: bool) -> Result<bool> {
        let operation = BitFieldOp::Set(BitField::unsigned(1, offset)?, bit.into(), Overflow::Wrap);
        Ok(self.bitfield(key, &[operation])? == [Some(1)])
    }

    /// How many bits of a string are set.
    pub fn bitcount(&self, key: impl AsRef<[u8]>, range: BitRange) -> Result<u64> {
        // The copy shares a long value, and lets the work run without the lock.
        let string = self.read_string(key, |string| string.cloned())?;
        Ok(string.map_or(0, |string| bits::count(&string, range)))
    }

    /// The offset of the first bit that equals `bit`. Unless the range has an end, the string is
    /// taken to go on with clear bits. A missing key has its first clear bit at 0.
    pub fn bitpos(&self, key: impl AsRef<[u8]>, bit: bool, range: BitRange) -> Result<Option<u64>> {
        let string = self.read_string(key, |string| string.cloned())?;
        Ok(string.map_or((!bit).then_some(0), |string| bits::position(&string, bit, range)))
    }

    /// Combines strings bit by bit into `destination`, and returns its length: that of the longest
    /// source, to which zeros pad the others. An empty result deletes `destination`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] for [`BitOp::Not`] without exactly one source.
    pub fn bitop(
        &self,
        operation: BitOp,
        destination: impl AsRef<[u8]>,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let sources: Gathered<_> = sources.into_iter().collect();
        if operation == BitOp::Not && sources.len() != 1 {
            return Err(Error::InvalidArgument(
                "BITOP NOT must be called with a single source key.",
            ));
        }
        let names = [destination.as_ref()].into_iter().chain(sources.iter().map(AsRef::as_ref));
        self.run_many(names, |locked, keys| {
            let sources =
                keys[1..].iter().map(|key| Ok(locked.read(*key)?.cloned().unwrap_or_default()));
            let result = bits::combine(operation, &sources.collect::<Result<Vec<Str>>>()?);
            let len = result.len();
            match len {
                0 => locked.delete(keys[0]).map(drop)?,
                _ => locked.put(keys[0], Str::from(result).into(), None)?,
            }
            Ok(len)
        })
    }

    /// Reads and writes integers within a string, and returns a result for each step: `None` for
    /// one that [failed](Overflow::Fail). The string is padded to hold every field that is written.
    ///
    /// ```
    /// use hotkv_core::{BitField, BitFieldOp, Db, Overflow};
    ///
    /// let db = Db::in_memory();
    /// let add = BitFieldOp::IncrBy(BitField::unsigned(4, 0)?, 10, Overflow::Saturate);
    /// assert_eq!(db.bitfield("attempts", &[add, add])?, [Some(10), Some(15)]);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    pub fn bitfield(
        &self,
        key: impl AsRef<[u8]>,
        operations: &[BitFieldOp],
    ) -> Result<Vec<Option<i64>>> {
        let writes = operations.iter().filter(|operation| operation.writes());
        let Some(len) = writes.map(|operation| operation.field().span().end).max() else {
            return self.read_string(key, |string| {
                let bytes = string.map_or(&[][..], |string| string);
                operations.iter().map(|operation| Some(operation.field().read(bytes))).collect()
            });
        };
        self.run(key, |locked, key| {
            locked.edit_or_create(key, |string: &mut Str, changes| {
                if len > string.len() {
                    write(string, changes, len, &[]);
                }
                Ok(operations.iter().map(|operation| apply(*operation, string, changes)).collect())
            })
        })
    }
}
