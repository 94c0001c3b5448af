//! `math.random`, on the `lrand48` generator so that a seed gives the same numbers as in Redis.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use crate::scripting::bridge::Lua;

/// A stream that carries on from script to script, and one that lasts from `math.randomseed` to the
/// end of the run.
pub struct Random {
    unseeded: Cell<u64>,
    seeded: Cell<Option<u64>>,
}

impl Default for Random {
    fn default() -> Self {
        Self { unseeded: Cell::new(RandomState::new().hash_one(())), seeded: Cell::new(None) }
    }
}

impl Random {
    pub fn forget_seed(&self) {
        self.seeded.set(None);
    }

    /// A number from 0 up to, but not including, 1.
    fn next(&self) -> f64 {
        let step = |state: u64| state.wrapping_mul(0x5_DEEC_E66D).wrapping_add(11) % (1 << 48);
        let state = step(self.seeded.get().unwrap_or(self.unseeded.get()));
        match self.seeded.get() {
            Some(_) => self.seeded.set(Some(state)),
            None => self.unseeded.set(state),
        }
        f64::from((state >> 17) as i32 % i32::MAX) / f64::from(i32::MAX)
    }
}

pub(super) fn random(lua: &mut Lua<'_>) -> usize {
    let fraction = lua.session().random.next();
    let between = |low: f64, high: f64| {
        if low > high {
            lua.raise_argument(lua.argument_count(), "interval is empty");
        }
        (fraction * (high - low + 1.0)).floor() + low
    };
    let bound = |argument| lua.check_number(argument).trunc();
    let number = match lua.argument_count() {
        0 => fraction,
        1 => between(1.0, bound(1)),
        2 => between(bound(1), bound(2)),
        _ => lua.raise("wrong number of arguments"),
    };
    lua.push_number(number);
    1
}

pub(super) fn randomseed(lua: &mut Lua<'_>) -> usize {
    let seed = lua.check_number(1) as i64 as u32;
    lua.session().random.seeded.set(Some(u64::from(seed) << 16 | 0x330E));
    0
}
