//! Strings that hold numbers. A missing key counts as zero, and a key keeps its expiry.

use crate::effect::string::StringChange;
use crate::engine::Locked;
use crate::keyspace::Key;
use crate::number::{self, LongDouble};
use crate::types::string::Str;
use crate::{Access, Error, Result, Store};

fn replace(locked: &mut Locked<'_>, key: Key<'_>, text: &str) -> Result<()> {
    locked.edit_or_create(key, |string: &mut Str, changes| {
        *string = text.as_bytes().into();
        changes.record(StringChange::Replace(string));
        Ok(())
    })
}

impl<A: Access> Store<A> {
    /// Adds to the integer that a string holds, and returns the sum. A missing key counts as zero.
    ///
    /// # Errors
    ///
    /// [`Error::NotAnInteger`] or [`Error::Overflow`].
    pub fn incrby(&self, key: impl AsRef<[u8]>, step: i64) -> Result<i64> {
        self.run(key, |locked, key| {
            let old = locked.read::<Str>(key)?.map_or(Some(0), |text| number::parse_i64(text));
            let sum = old.ok_or(Error::NotAnInteger)?.checked_add(step).ok_or(Error::Overflow)?;
            replace(locked, key, itoa::Buffer::new().format(sum)).map(|()| sum)
        })
    }

    /// Like [`incrby`](Self::incrby), but subtracts.
    pub fn decrby(&self, key: impl AsRef<[u8]>, step: i64) -> Result<i64> {
        let step = step.checked_neg().ok_or(Error::InvalidArgument("decrement would overflow"))?;
        self.incrby(key, step)
    }

    /// Like [`incrby`](Self::incrby) with a step of one.
    pub fn incr(&self, key: impl AsRef<[u8]>) -> Result<i64> {
        self.incrby(key, 1)
    }

    /// Like [`decrby`](Self::decrby) with a step of one.
    pub fn decr(&self, key: impl AsRef<[u8]>) -> Result<i64> {
        self.incrby(key, -1)
    }

    /// Adds to the number that a string holds, and returns the sum. A missing key counts as zero.
    ///
    /// # Errors
    ///
    /// [`Error::NotAFloat`] or [`Error::NotFinite`].
    pub fn incrbyfloat(&self, key: impl AsRef<[u8]>, step: f64) -> Result<f64> {
        let step = LongDouble::from_f64(step).ok_or(Error::NotAFloat)?;
        self.incrbyfloat_exact(key, step).map(LongDouble::to_f64)
    }

    /// Like [`incrbyfloat`](Self::incrbyfloat), in the precision in which the sum is computed.
    pub fn incrbyfloat_exact(&self, key: impl AsRef<[u8]>, step: LongDouble) -> Result<LongDouble> {
        self.run(key, |locked, key| {
            let old = locked.read::<Str>(key)?;
            let old = old.map_or(Some(LongDouble::ZERO), |text| LongDouble::parse(text));
            let sum = old.ok_or(Error::NotAFloat)?.checked_add(step).ok_or(Error::NotFinite)?;
            replace(locked, key, &sum.to_string()).map(|()| sum)
        })
    }
}
